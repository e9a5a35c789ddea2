"""An image's segmentation, what it was made from, and its measurements."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from napari.layers import Labels

from napari_pixelsieve.layers.result_layer import ResultLayer
from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest
from pixelsieve.image import Image, ImageInputs
from pixelsieve.measurement import Measurement, Profile
from pixelsieve.project import StoredResult


class Basis(NamedTuple):
    """What a segmentation was computed from. It is out of date once any of this has changed.

    `training` is the strokes and settings that give the model, or else the loaded model itself.
    """

    training: TrainingRequest | TrainedModel | None
    inputs: ImageInputs | None
    class_bias: Mapping[int, float]
    extra_smoothing: float


UNKNOWN_BASIS = Basis(None, None, {}, 0)
"""It equals no real basis, so a result that has it is out of date."""


@dataclass(eq=False)
class Result:
    """A segmentation of an image. The user's corrections are kept apart from its `labels`.

    Attributes
    ----------
    ids
        The ids of its classes.
    labels
        An array of class ids. For a very wide image, a list of arrays from fine to coarse.
    method
        The training method's title, or the model file's name. None for labels read from a file.
    is_edited
        Whether corrections by hand are part of `labels`.
    basis
        What the labels were made from. A result that was opened has None, and counts as up to
        date, until the strokes have next been read.
    layer, objects_layer
        The layers of the labels and of their objects, while the image is the current one.
    review
        A warning that the image differs from the training images, or "".
    """

    name: str
    ids: tuple[int, ...]
    labels: Any
    method: str | None = None
    is_edited: bool = False
    basis: Basis | None = None
    layer: ResultLayer | None = None
    review: str = ""
    objects_layer: Labels | None = None

    @classmethod
    def of(cls, stored: StoredResult) -> "Result":
        """Make a segmentation `Result` from its record in a project file."""
        return cls(
            stored.name,
            stored.ids,
            stored.labels,
            stored.method,
            stored.is_edited,
            basis=None if stored.is_current else UNKNOWN_BASIS,
            review=stored.review,
        )

    @property
    def is_pyramid(self) -> bool:
        """Whether the labels have several resolutions. napari cannot paint in such labels."""
        return isinstance(self.labels, list)

    @property
    def finest(self) -> Any:
        """The array of labels at full resolution."""
        return self.labels[0] if self.is_pyramid else self.labels

    @property
    def title(self) -> str:
        """The name of the segmentation's layer, which the user may have changed, or else `name`."""
        return self.name if self.layer is None else self.layer.name

    def put_out_of_date(self) -> None:
        """Mark the segmentation as out of date, whatever the strokes and the settings are."""
        self.basis = UNKNOWN_BASIS

    def release_layers(self) -> None:
        """Detach the segmentation from its napari layers, and keep the name that its layer had."""
        self.name = self.title
        self.layer = None
        self.objects_layer = None

    def stored(self, is_current: bool) -> StoredResult:
        """Return the segmentation's record for a project file. `is_current` means up to date."""
        return StoredResult(
            self.title, self.ids, self.finest, self.method, is_current, self.is_edited, self.review
        )


class ResultMeasurements(NamedTuple):
    """The size, fraction and object count of each class in a segmentation, as `rows`.

    `key` holds all that they depend on, so they are out of date once it differs. `profile` has the
    classes' shares in each plane. `found_specimen` is the specimen's mask, if one was asked for.
    """

    result: Result
    key: object
    rows: list[Measurement]
    profile: Profile
    found_specimen: Image | None
