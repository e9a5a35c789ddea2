"""Decides whether a model may blur across the planes of a stack."""

import math
from collections.abc import Sequence

import numpy as np

from pixelsieve.dataset.samples import Site
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import Feature
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, extent, grown

MOST_PLANES = 2  # the widest sigma along Z; a wider one gains little, and needs a deep halo
_SITES = 4  # so many painted places are compared with their neighbouring planes
_SURROUNDINGS = (1, 64, 64)  # with this ZYX margin
_TOLERANCE = 3  # planes may differ as if they lay this many times as far apart as the spacing says


def widest_z_sigma(data: TrainingSet, candidates: Sequence[Feature]) -> float:
    """Return the sigma of the widest blur along Z that a model may use, in in-plane pixels.

    It is 0 if no 3D filter is offered. It is 0 too if neighbouring planes differ much more than the
    spacing implies, as do thick slices without a spacing, or unrelated pictures.
    """
    if not any(feature.depth for feature in candidates):
        return 0.0
    sites = data.samples.sites[:_SITES]
    variances = [_variances(data.sources[site.image], site) for site in sites]
    along_z, in_plane = np.sum(variances, axis=0)
    return MOST_PLANES * data.calibration.pixel[0] if along_z < in_plane else 0.0


def _variances(source: FeatureInput, site: Site) -> np.ndarray:
    """Return two variances for one painted area: of pixel differences along Z, and in the plane.

    In the plane, the pixels are a fixed multiple (`_TOLERANCE`) of the Z spacing apart.
    """
    box = grown(site.region.box, _SURROUNDINGS, source.image.volume)
    loaded = source.read(Region(site.region.time, box))
    values = np.empty((source.channels, *extent(box)), np.float32)
    for channel, out in enumerate(values):
        loaded.fill(channel, False, box, out)
    longer = 3 if values.shape[3] >= values.shape[2] else 2
    step = math.ceil(_TOLERANCE * source.pixel[0] / source.pixel[longer - 1])
    step = max(1, min(step, values.shape[longer] // 2))
    lines = np.moveaxis(values, longer, 0)
    along_z = np.diff(values, axis=1).var(axis=(2, 3)).mean()
    in_plane = (lines[step:] - lines[:-step]).var() if len(lines) > 1 else 0.0
    return np.array([along_z, in_plane])
