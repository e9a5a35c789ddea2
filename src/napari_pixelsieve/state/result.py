"""An image's segmentation, and what it was made from."""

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
    """All that decides an image's labels. A result is out of date once any of it has changed."""

    teacher: TrainingRequest | TrainedModel | None
    inputs: ImageInputs | None
    class_bias: Mapping[int, float]
    extra_smoothing: float


UNKNOWN_BASIS = Basis(None, None, {}, 0)


@dataclass(eq=False)
class Result:
    """A segmentation. Its `labels` never change: the image's corrections lie over them.

    The fields are those of `StoredResult`. `basis` is None until the strokes have next been read,
    for a result that comes from a file. `layer` shows it while its image is the current one, and
    `objects_layer` shows its objects.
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
        """A result as a project holds it."""
        basis = None if stored.is_current else UNKNOWN_BASIS
        own = stored.name, stored.ids, stored.labels, stored.method, stored.is_edited
        return cls(*own, basis, review=stored.review)

    @property
    def is_pyramid(self) -> bool:
        """Whether it has several levels, which napari cannot edit."""
        return isinstance(self.labels, list)

    @property
    def finest(self) -> Any:
        """Its labels at full resolution."""
        return self.labels[0] if self.is_pyramid else self.labels

    @property
    def title(self) -> str:
        """What the user calls it."""
        return self.name if self.layer is None else self.layer.name

    def put_out_of_date(self) -> None:
        """Note that nothing in the project gives these labels any more."""
        self.basis = UNKNOWN_BASIS

    def stored(self, is_current: bool) -> StoredResult:
        """What a project holds of it."""
        return StoredResult(
            self.title, self.ids, self.finest, self.method, is_current, self.is_edited, self.review
        )


class ResultMeasurements(NamedTuple):
    """The measurements of a result. They hold for as long as `key` stays the same."""

    result: Result
    key: object
    rows: list[Measurement]
    profile: Profile
    found_specimen: Image | None
