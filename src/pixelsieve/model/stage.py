"""One classifier of a model, with the features that it reads and the grid that it votes on."""

from dataclasses import dataclass

import numpy as np

from pixelsieve._compiled.workspace import Workspace
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import FULL, PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.features.intensity import Extra
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.image.boxes import Box, Triple, extent
from pixelsieve.learners.base import PixelClassifier

_bins = Workspace()


@dataclass(frozen=True, eq=False)
class Encoding:
    """Some features, and how their values are binned to the bytes that a classifier reads."""

    features: tuple[Feature, ...]
    quantiser: Quantiser
    channels: int

    @property
    def extras(self) -> list[str]:
        """The names of the extra images that the features read."""
        return [feature.key for feature in self.features if isinstance(feature, Extra)]

    @property
    def is_deep(self) -> bool:
        """Whether any feature extends along Z."""
        return any(feature.depth for feature in self.features)

    def subset(self, columns: np.ndarray) -> "Encoding":
        """Return the encoding of the features at these indices."""
        features = tuple(self.features[column] for column in columns)
        return Encoding(features, self.quantiser.subset(columns), self.channels)

    def plan(self, pixel: PixelSize, level: Triple = FULL) -> Plan:
        """Return the filter steps that compute the features, on an image halved `level` times."""
        return plan_for(self.features, self.channels, pixel, level)

    def bins(self, plan: Plan, loaded: LoadedRegion, box: Box, is_kept: bool = False) -> np.ndarray:
        """Compute the features in a box, quantised to uint8, as (features, Z, Y, X).

        Unless the result `is_kept`, this thread's next call overwrites it.
        """
        shape = len(self.features), *extent(box)
        out = np.empty(shape, np.uint8) if is_kept else _bins.take(shape, np.uint8)
        return plan.run(loaded, box, self.quantiser.sink(out))


@dataclass(frozen=True, eq=False)
class Stage:
    """One of a model's pixel classifiers, with the features that it reads.

    Parameters
    ----------
    encoding
        The features and their bins.
    classifier
        Votes on each pixel by those bins.
    pitch
        How far apart the classified pixels may be, in pixels of the training image. Where votes are
        smoothed widely, every second or fourth pixel is enough.
    """

    encoding: Encoding
    classifier: PixelClassifier
    pitch: float = 0.0

    def level(self, pixel: PixelSize) -> Triple:
        """Return how often the image is halved along Z, Y and X before this classifier runs."""

        def halvings(size: float) -> int:
            if self.pitch >= 4 * size:
                return 2
            return 1 if self.pitch >= 2 * size else 0

        return 0, halvings(pixel[1]), halvings(pixel[2])

    def plan(self, pixel: PixelSize) -> Plan:
        """Return the filter steps that compute this classifier's features, at its resolution."""
        return self.encoding.plan(pixel, self.level(pixel))

    def votes(self, bins: np.ndarray) -> np.ndarray:
        """Classify (features, Z, Y, X) binned features, and return (classes, Z, Y, X) votes."""
        scores = self.classifier.scores(bins.reshape(len(bins), -1, bins.shape[-1]))
        return scores.reshape(len(scores), *bins.shape[1:])
