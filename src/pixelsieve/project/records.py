"""What a project holds: images, their strokes and results, the classes and the settings."""

import itertools
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from pixelsieve.colours import COLOUR_PATTERN
from pixelsieve.features.library import feature_from_json
from pixelsieve.image.image import MICROMETRES
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.image.view import View
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.recipes import METHODS

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

MAX_IMAGES = 10_000

ClassId = Annotated[int, Field(ge=0, lt=2**32)]
Shape = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2**31)], ...], Field(min_length=2, max_length=5)
]
_Pixel = tuple[int, int, int]
_Axes = Annotated[str, Field(pattern="^[TCZYX]{2,5}$")]
_Unit = Annotated[str, Field(pattern=f"^({'|'.join(MICROMETRES)})$")]
_Spacing = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1, max_length=3)]


class ManifestPart(BaseModel):
    """A checked, immutable part of the project's manifest."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class ClassStyle(ManifestPart):
    """What a class is called, and its colour."""

    name: str
    colour: Annotated[str, Field(pattern=COLOUR_PATTERN)]


class Settings(ManifestPart):
    """How to train.

    `families` names the groups of built-in filters that are candidates, or is None for the
    method's own. `recipes` holds the features of each offered Gabor layer, by its name.
    `view` is the level and the channels at which the project reads its files.
    """

    method: str = "committee"
    position: bool = False
    match_intensity: bool | Literal["auto"] = "auto"
    zero_is_class: bool = False
    families: tuple[str, ...] | None = None
    recipes: dict[str, list[dict[str, Any]]] = {}
    view: View = View()

    @field_validator("method")
    @classmethod
    def _is_known(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(f"the method {method!r} is not known")
        return method

    @field_validator("recipes")
    @classmethod
    def _are_features(cls, recipes: dict[str, list[dict[str, Any]]]) -> Any:
        for entry in itertools.chain(*recipes.values()):
            feature_from_json(entry)
        return recipes


class Study(ManifestPart):
    """What holds for all of a project's images, and does not decide how the model is trained.

    Attributes
    ----------
    key
        What tells this project's results from others in a results folder.
    spacing, units
        The pixel size of the images that state none, as `with_default_spacing` takes it.
    objects
        The class whose separated objects are counted and exported.
    object_selection
        The `selection` of the `ObjectClassifier` that learns from examples.
    """

    key: str = ""
    spacing: _Spacing | None = None
    units: _Unit = "µm"
    objects: ClassId | None = None
    object_selection: Literal["wrapper", "prism"] = "wrapper"


class Example(ManifestPart):
    """An object that the analyst has given a kind, by a pixel along Z, Y and X.

    `values` are its measurements in `unit`, so that it teaches while its image is not in view.
    They are empty if no object lies there.
    """

    time: int
    point: _Pixel
    kind: str
    unit: str = ""
    values: dict[str, float | None] = {}


class ObjectEdit(ManifestPart):
    """A `Split`, a `Merge` or a `Delete` of `pixelsieve.objects.edits`."""

    action: Literal["split", "merge", "delete"]
    points: Annotated[tuple[_Pixel, ...], Field(min_length=1)]
    time: int
    through: Literal["Z", "Y", "X"] = "Z"

    @model_validator(mode="after")
    def _check_points(self) -> "ObjectEdit":
        if self.action != "delete" and len(self.points) < 2:
            raise ValueError(f"a {self.action} needs two points")
        return self


class ObjectMarks(ManifestPart):
    """The edits of one class's objects in one image, in order, and its examples."""

    edits: tuple[ObjectEdit, ...] = ()
    examples: tuple[Example, ...] = ()


class Spots(ManifestPart):
    """A spot check as `SpotCheck.to_dict` gives it.

    `labels` is the fingerprint of what it was drawn from, and `axes` are those of its points. The
    first `seen` points have been shown.
    """

    check: dict[str, list[Any]]
    axes: _Axes
    labels: str
    seen: Annotated[int, Field(ge=0)] = 0

    @property
    def answered(self) -> int:
        """How many points have an answer."""
        return sum(answer is not None for answer in self.check["answers"])


class Marks(ManifestPart):
    """The analyst's work on an image that is not paint. `regions` names the ids of its mask."""

    objects: dict[ClassId, ObjectMarks] = {}
    spots: Spots | None = None
    regions: dict[ClassId, str] = {}

    def __bool__(self) -> bool:
        return bool(self.spots or any(x.edits or x.examples for x in self.objects.values()))


class ChannelDisplay(ManifestPart):
    """How the viewer shows one channel."""

    contrast_limits: tuple[float, float]
    colormap: str
    gamma: Annotated[float, Field(gt=0)]


class LayerReference(ManifestPart):
    """Where a layer came from, and how to recognise it.

    `relative` starts at the project. `shape` is None for a file that was never opened.
    """

    name: str
    shape: Shape | None = None
    is_labels: bool = False
    path: str | None = None
    relative: str | None = None
    reader: str | None = None
    sample: tuple[str, str] | None = None
    scale: tuple[float, ...] = ()
    units: tuple[Annotated[str, Field(pattern=r"^\w{1,20}$")], ...] = ()


class Setup(ManifestPart):
    """An image and the layers that go with it.

    `axes` are those that the user gave for its layer, and `file_axes` those of the whole image,
    with the channels. The strokes of an image that `is_unused` do not train the model.
    `digest` tells whether its pixels are still those that were worked on. If it `shares_mask`, its
    mask serves all images that have none. If it `has_study_spacing`, its pixel size is the
    project's. One that `is_forced` is segmented although the model does not know it.
    """

    image: LayerReference
    axes: _Axes | None = None
    file_axes: _Axes | None = None
    channel_count: int | None = None
    channels: tuple[LayerReference, ...] = ()
    extras: tuple[LayerReference, ...] = ()
    mask: LayerReference | None = None
    looks: tuple[ChannelDisplay, ...] = ()
    is_unused: bool = False
    digest: str = ""
    shares_mask: bool = False
    has_study_spacing: bool = False
    is_forced: bool = False


class StoredResult(NamedTuple):
    """A segmentation, without the corrections that lie over it.

    `method` is the title of what made it, or None if it came from a file. It `is_current` if the
    project's strokes and settings gave it. If it `is_edited`, corrections are part of its labels.
    `review` says why it needs a look, if it does.
    """

    name: str
    ids: tuple[int, ...]
    labels: Any
    method: str | None = None
    is_current: bool = True
    is_edited: bool = False
    review: str = ""


class StoredImage(NamedTuple):
    """An image's part of a project: any integer arrays to save, and `SparseLabels` when loaded.

    `corrections` holds the corrected id plus 1, and 0 where there is none. `kept` are older
    results that the user asked to keep. `specimen` holds the corrections of the specimen.
    """

    setup: Setup
    strokes: Any = None
    mask: Any = None
    corrections: Any = None
    result: StoredResult | None = None
    kept: tuple[StoredResult, ...] = ()
    marks: Marks = Marks()
    specimen: Any = None

    @property
    def has_work(self) -> bool:
        """Whether there is anything to lose."""
        return bool(self.painted or self.result or self.marks)

    @property
    def painted(self) -> dict[str, Any]:
        """The arrays that were painted by hand, by their field."""
        names = "strokes", "mask", "corrections", "specimen"
        arrays = {name: getattr(self, name) for name in names}
        return {name: array for name, array in arrays.items() if array is not None}

    def copied(self) -> "StoredImage":
        """The same with a copy of what was painted. Empty strokes and corrections become None."""
        copies = {name: SparseLabels.of(array) for name, array in self.painted.items()}
        fields: dict[str, Any] = {
            name: copy if copy.blocks or name == "mask" else None for name, copy in copies.items()
        }
        return self._replace(**fields)


class Project(NamedTuple):
    """All that is needed to carry on working. `current` is the index of the image in view."""

    images: list[StoredImage]
    classes: dict[int, ClassStyle]
    settings: Settings
    model: "Segmenter | None" = None
    adjustments: Adjustments = Adjustments()
    current: int = 0
    study: Study = Study()
