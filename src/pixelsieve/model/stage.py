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

    def bins(self, plan: Plan, loaded: LoadedRegion, box: Box, is_kept: bool = False) -> np.ndarray:
        """The features' uint8 (features, Z, Y, X) bins in a box of the plan's grid.

        Unless the result `is_kept`, this thread's next call overwrites it.
        """
        shape = len(self.features), *extent(box)
        out = np.empty(shape, np.uint8) if is_kept else _bins.take(shape, np.uint8)
        return plan.run(loaded, box, self.quantiser.sink(out))


@dataclass(frozen=True, eq=False)
class Stage:
    """A classifier and its features.

    Parameters
    ----------
    encoding
        The features and their bins.
    classifier
        Votes on each pixel by those bins.
    pitch
        How far apart the voting pixels may be, in the unit of the features' scales. Where votes
        are smoothed widely, every second or fourth pixel is enough.
    """

    encoding: Encoding
    classifier: PixelClassifier
    pitch: float = 0.0

    def level(self, pixel: PixelSize) -> Triple:
        """How often the image's grid is halved along Z, Y and X to give the voting pixels."""
        y, x = (sum(self.pitch >= stride * size for stride in (2, 4)) for size in pixel[1:])
        return 0, y, x

    def plan(self, pixel: PixelSize) -> Plan:
        """How the features of the voting pixels are computed."""
        return self.encoding.plan(pixel, self.level(pixel))

    def votes(self, bins: np.ndarray) -> np.ndarray:
        """The (classes, Z, Y, X) votes on (features, Z, Y, X) bins."""
        scores = self.classifier.scores(bins.reshape(len(bins), -1, bins.shape[-1]))
        return scores.reshape(len(scores), *bins.shape[1:])
