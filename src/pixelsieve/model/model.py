"""A trained model: all that prediction needs, and nothing else."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import FULL, PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.features.intensity import Extra
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.image.boxes import Box, Triple, extent
from pixelsieve.learners.base import PixelClassifier


@dataclass(frozen=True, eq=False)
class Encoding:
    """The selected features and their binning: the way from an image to a classifier's input."""

    features: tuple[Feature, ...]
    quantiser: Quantiser
    channels: int

    @property
    def extras(self) -> list[str]:
        """The names of the extra images that it reads."""
        return [feature.key for feature in self.features if isinstance(feature, Extra)]

    @property
    def is_deep(self) -> bool:
        """Whether any feature extends along Z."""
        return any(feature.depth for feature in self.features)

    def subset(self, columns: np.ndarray) -> "Encoding":
        """The encoding of some of the features."""
        features = tuple(self.features[column] for column in columns)
        return Encoding(features, self.quantiser.subset(columns), self.channels)

    def plan(self, pixel: PixelSize, level: Triple = FULL) -> Plan:
        """How the features are computed on such pixels, for the grid `level`."""
        return plan_for(self.features, self.channels, pixel, level)

    def codes(self, plan: Plan, window: LoadedRegion, box: Box) -> np.ndarray:
        """The uint8 (features, Z, Y, X) codes of a box of the plan's grid."""
        return plan.run(window, box, self.quantiser.sink(extent(box)))


def votes(classifier: PixelClassifier, codes: np.ndarray) -> np.ndarray:
    """The (classes, Z, Y, X) scores of (features, Z, Y, X) codes."""
    scores = classifier.scores(codes.reshape(len(codes), -1, codes.shape[-1]))
    return scores.reshape(len(scores), *codes.shape[1:])


@dataclass(frozen=True, eq=False)
class Model:
    """Features, votes, a factor for each class, and smoothing with the sigma `smoothing`."""

    calibration: Calibration
    encoding: Encoding
    classifier: PixelClassifier
    classes: np.ndarray
    smoothing: float
    weights: np.ndarray

    @property
    def no_data(self) -> int:
        """The id of masked and non-finite pixels: 0, or the type's largest if 0 is a class."""
        return 0 if self.classes[0] else int(np.iinfo(self.label_dtype).max)

    @property
    def label_dtype(self) -> np.dtype:
        """The smallest unsigned type that holds the ids and `no_data`."""
        return np.min_scalar_type(int(self.classes[-1]) + (self.classes[0] == 0))
