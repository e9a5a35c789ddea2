"""A trained model: all that prediction needs, and nothing else."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.features.base import plan_for
from pixelsieve.features.graph import FULL, PixelSize
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.image.boxes import Triple
from pixelsieve.model.blend import Blend
from pixelsieve.model.probe import Probe
from pixelsieve.model.stage import Encoding, Stage
from pixelsieve.threshold.threshold import Threshold

STAGE_NAMES = ("selected", "narrow")
"""What users are told of the features that each stage reads."""

PROBE_NAME = "pretrained"
THRESHOLD_NAME = "threshold"


@dataclass(frozen=True, eq=False)
class Model:
    """Stages that vote on each pixel, and the blend that makes class scores of their votes.

    Parameters
    ----------
    calibration
        What is frozen about intensities and pixel sizes.
    stages
        The classifier on the selected features, then that on the narrow ones if there is one.
        There is none if the threshold decides all.
    blend
        How far each class trusts each voter at each scale: the stages, then the probe.
    classes
        The class ids, in rising order.
    probe
        The classifier on pretrained features, if they were offered and kept.
    threshold
        What decides between the classes that brightness or colour alone tells apart, if any.
    last_bias
        The analyst's bias for each class, to add once the threshold and the blend are joined.
    """

    calibration: Calibration
    stages: tuple[Stage, ...]
    blend: Blend
    classes: np.ndarray
    probe: Probe | None = None
    threshold: Threshold | None = None
    last_bias: np.ndarray | None = None

    def adjusted(self, bias: np.ndarray, extra_smoothing: float) -> "Model":
        """Add a bias for each class to the scores, and blur them once more."""
        blend = replace(self.blend, extra_smoothing=extra_smoothing)
        if self.threshold is None:
            return replace(self, blend=replace(blend, bias=blend.bias + bias))
        threshold = replace(self.threshold, extra_smoothing=extra_smoothing)
        return replace(self, blend=blend, threshold=threshold, last_bias=bias)

    @property
    def voter_names(self) -> list[str]:
        """What users are told of each of the blend's voters."""
        return [*STAGE_NAMES[: len(self.stages)], *([PROBE_NAME] if self.probe else [])]

    def levels(self, pixel: PixelSize) -> tuple[Triple, ...]:
        """The grid on which each voter votes."""
        return (*(stage.level(pixel) for stage in self.stages), *([FULL] if self.probe else []))

    @cached_property
    def encoding(self) -> Encoding:
        """The features of all stages and then those of the threshold, each once."""
        rows = {
            feature: (centre, width)
            for own in (stage.encoding for stage in self.stages)
            for feature, centre, width in zip(
                own.features, own.quantiser.centres, own.quantiser.widths, strict=True
            )
        }
        for feature in self.threshold.features if self.threshold else ():
            rows.setdefault(feature, (0, 1))  # a threshold reads no bins
        centres, widths = np.array(list(rows.values()), np.float32).T.copy()
        return Encoding(tuple(rows), Quantiser(centres, widths), self.calibration.channels)

    @property
    def is_deep(self) -> bool:
        """Whether a pixel's label depends on other planes."""
        is_threshold_deep = self.threshold is not None and self.threshold.is_deep
        return self.encoding.is_deep or self.blend.widest_z_sigma > 0 or is_threshold_deep

    @property
    def encoding_channels(self) -> list[int]:
        """The channels that the features read."""
        if self.probe:
            return list(range(self.calibration.channels))
        read = plan_for(self.encoding.features, self.calibration.channels).inputs
        return sorted(key for key in read if isinstance(key, int))

    @property
    def is_by_threshold(self) -> np.ndarray:
        """For each class, whether the threshold alone decides where it is."""
        if self.threshold is None or self.threshold.has_exceptions:
            return np.zeros(len(self.classes), bool)
        groups = np.array(self.threshold.groups)
        return np.bincount(groups)[groups] == 1

    def columns(self, stage: Stage) -> list[int]:
        """Where a stage's features stand in `encoding`."""
        places = {feature: place for place, feature in enumerate(self.encoding.features)}
        return [places[feature] for feature in stage.encoding.features]

    @property
    def no_data(self) -> int:
        """The id of masked and non-finite pixels: 0, or the type's largest if 0 is a class."""
        return 0 if self.classes[0] else int(np.iinfo(self.label_dtype).max)

    @property
    def label_dtype(self) -> np.dtype:
        """The smallest unsigned type that holds the ids and `no_data`."""
        return np.min_scalar_type(int(self.classes[-1]) + (self.classes[0] == 0))
