"""What the painted planes look like: what later images are matched to, and compared with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.mixture import Mixture, Rows, rounded
from pixelsieve.dataset.patches import TEXTURES, Patches

LEAST_PATCHES = 4
MAX_PROFILES = 16

_LEVELS = np.array([0.002, 0.02, *np.linspace(0.05, 0.95, 10), 0.98, 0.998])
EXTREMES, ENDS, BODY = np.s_[..., [0, -1]], np.s_[..., [1, -2]], np.s_[..., 2:-2]
"""Where a profile holds all but the rarest values, the range, and ten even quantiles."""
LOW, MIDDLE, HIGH = 3, 7, 10
"""Where it holds the quantiles 0.15, 0.55 and 0.85."""


def profile_of(patches: Patches) -> np.ndarray:
    """The (traits, levels) quantiles of some patches."""
    ordered = np.sort(patches.traits, axis=1)
    return ordered[:, np.rint(_LEVELS * (ordered.shape[1] - 1)).astype(int)]


class PaintedPlane(NamedTuple):
    """A plane that was learnt from, and the gain and offset of each channel that were undone."""

    time: int
    z: int
    fingerprint: int
    gains: tuple[float, ...]
    offsets: tuple[float, ...]


@dataclass(frozen=True)
class Appearance:
    """The painted planes' patches, in standardised values.

    Parameters
    ----------
    channels
        The channels that are described: those that the model's features read.
    mixture
        The distribution of the patches' traits.
    profiles
        The traits' quantiles in all planes together, and then in each of a few.
    area
        The median number of pixels with data in a plane.
    painted
        The planes that are known again by their fingerprints.
    confidence
        How sure the model is of them, from 0 to 1. None if images are judged without that.
    """

    channels: tuple[int, ...]
    mixture: Mixture
    profiles: tuple[Rows, ...]
    area: float
    painted: tuple[PaintedPlane, ...]
    confidence: float | None = None

    @classmethod
    def of(
        cls,
        planes: Sequence[Patches],
        channels: Sequence[int],
        painted: Sequence[PaintedPlane],
        confidence: float | None = None,
    ) -> "Appearance | None":
        """Describe planes of one exposure. None if they are too small or too flat for that."""
        planes = [plane for plane in planes if plane.traits.shape[1] >= LEAST_PATCHES]
        if not planes:
            return None
        pooled = Patches(np.hstack([plane.traits for plane in planes]), 0)
        described = [pooled, *planes] if len(planes) > 1 else planes
        profiles = tuple(rounded(profile_of(one).clip(-1e6, 1e6)) for one in described)
        area = float(np.median([plane.area for plane in planes]))
        mixture = Mixture.of(pooled.traits, len(channels))
        return cls(tuple(channels), mixture, profiles, round(area, 1), tuple(painted), confidence)

    def check(self, channels: int) -> None:
        """Raise ValueError unless the parts fit together, and suit a model of so many channels."""
        count = len(self.channels)
        self.mixture.check(count)
        exposures = np.array([(one.gains, one.offsets) for one in self.painted], float)
        if not (
            count == len(set(self.channels) & set(range(channels))) > 0
            and np.shape(self.profiles)[1:] == (2 * count + len(TEXTURES), len(_LEVELS))
            and np.abs(self.profiles).max() <= 1e6
            and self.area > 0
            and 0 <= (self.confidence or 0) <= 1
            and exposures.shape[1:] == (2, count)
            and exposures[:, 0].min() > 1e-20
            and np.abs(exposures).max() < 1e20
            and min(min(one.time, one.z) for one in self.painted) >= 0
        ):
            raise ValueError("its description of the training images is not valid")

    @cached_property
    def quantiles(self) -> np.ndarray:
        """`profiles` as a (profiles, traits, levels) array."""
        return np.array(self.profiles)

    @cached_property
    def known(self) -> dict[int, PaintedPlane]:
        """`painted` by fingerprint."""
        return {plane.fingerprint: plane for plane in self.painted}
