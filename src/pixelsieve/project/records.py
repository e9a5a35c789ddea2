"""What a project holds: images, their strokes and results, the classes and the settings.

The fields of each `ManifestPart` are keys in the project's file, so their names must not change.
"""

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
    """The base of all that a project stores as JSON. Values are validated, and cannot change."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class ClassStyle(ManifestPart):
    """What a class is called, and its colour."""

    name: str
    colour: Annotated[str, Field(pattern=COLOUR_PATTERN)]


class Settings(ManifestPart):
    """The user's choices for training a project's model.

    Attributes
    ----------
    method
        A key of `METHODS`.
    position, match_intensity, zero_is_class
        As for `Segmenter`.
    families
        The groups of built-in filters to choose from, or None for the method's own filters.
    recipes
        For the name of each Gabor layer that is offered to the model, its filters as JSON.
    view
        The resolution and the channels at which the project reads its files.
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
    """The settings that hold for all of a project's images, and do not affect training.

    Attributes
    ----------
    key
        An id that tags this project's files in a results folder.
    spacing, units
        The pixel size of the images that state none, as `with_default_spacing` takes it.
    objects
        The class whose separated objects are counted and exported.
    object_selection
        How the `ObjectClassifier` selects features when it learns from example objects.
    """

    key: str = ""
    spacing: _Spacing | None = None
    units: _Unit = "µm"
    objects: ClassId | None = None
    object_selection: Literal["wrapper", "prism"] = "wrapper"


class Example(ManifestPart):
    """An object whose `kind` the user has named, to teach the classifier of objects.

    `time` and `point` (Z, Y, X) give a pixel of the object. `values` are its measurements in
    `unit`, so that it can be learnt from while its image is closed. They are empty if no object
    lies there.
    """

    time: int
    point: _Pixel
    kind: str
    unit: str = ""
    values: dict[str, float | None] = {}


class ObjectEdit(ManifestPart):
    """One edit by hand: split, merge or delete the objects at `points` (Z, Y, X) and `time`.

    It is the stored form of a `Split`, a `Merge` or a `Delete` of `pixelsieve.objects.edits`.
    """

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
    """The user's splits, merges and deletions of one class's objects, and its example objects."""

    edits: tuple[ObjectEdit, ...] = ()
    examples: tuple[Example, ...] = ()


class Spots(ManifestPart):
    """A stored spot check: random points at which the user names the true class.

    `check` is what `SpotCheck.to_dict` gives, and `axes` are the axes of its points. `labels` is
    the checksum of the labels from which they were drawn. The first `seen` points have been shown.
    """

    check: dict[str, list[Any]]
    axes: _Axes
    labels: str
    seen: Annotated[int, Field(ge=0)] = 0

    @property
    def answered(self) -> int:
        """The number of spot-check points at which the user has named the class."""
        return sum(answer is not None for answer in self.check["answers"])


class Marks(ManifestPart):
    """The user's object edits, example objects, spot check and region names for one image.

    `objects` is keyed by class id. `regions` has a name for each id of the image's mask.
    """

    objects: dict[ClassId, ObjectMarks] = {}
    spots: Spots | None = None
    regions: dict[ClassId, str] = {}

    def __bool__(self) -> bool:
        has_objects = any(marks.edits or marks.examples for marks in self.objects.values())
        return bool(self.spots or has_objects)


class ChannelDisplay(ManifestPart):
    """The contrast limits, colour map and gamma with which the viewer shows one channel."""

    contrast_limits: tuple[float, float]
    colormap: str
    gamma: Annotated[float, Field(gt=0)]


class LayerReference(ManifestPart):
    """Where a napari layer came from, so that it can be recognised or opened again.

    `path` is absolute, and `relative` starts at the project's folder. `reader` is the plugin that
    read the file, and `sample` names the plugin and the key of sample data. `shape` is None for a
    file that was never opened. `scale` and `units` have one value for each of the layer's axes.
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
    """How one image of a project is opened, and which other layers go with it.

    Attributes
    ----------
    image, channels, extras, mask
        The layers of the image, of its separate channels, of extra features, and of its mask.
    axes, file_axes
        The axes that the user gave for the layer, and those of the whole image with its channels.
    looks
        The contrast and colour map of each channel.
    is_unused
        Whether the image's strokes are left out of training.
    digest
        The `pixel_digest` of the image, which tells whether its file has been replaced.
    shares_mask
        Whether its mask serves all images that have none.
    has_study_spacing
        Whether its pixel size is the project's, and not its own.
    is_forced
        Whether it is segmented even if it is very different from the training images.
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
    """A saved segmentation of one image, without the corrections that were painted over it.

    Attributes
    ----------
    ids
        The class ids that `labels` may hold.
    method
        The title of the method that made it, or None if it was opened from a file.
    is_current
        Whether the project's present strokes and settings gave it.
    is_edited
        Whether earlier corrections have become part of `labels`.
    review
        Why the user should check it, or empty.
    """

    name: str
    ids: tuple[int, ...]
    labels: Any
    method: str | None = None
    is_current: bool = True
    is_edited: bool = False
    review: str = ""


class StoredImage(NamedTuple):
    """One image of a project, with its strokes, mask, corrections and saved segmentations.

    The arrays may be any integer arrays when saving, and are `SparseLabels` when loaded.
    `corrections` holds the corrected id plus 1, and 0 where there is none. `kept` are older results
    that the user asked to keep. `specimen` holds the corrections of the specimen's outline.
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
        """Whether the image has anything painted, a result, edits of objects or a spot check."""
        return bool(self.painted or self.result or self.marks)

    @property
    def painted(self) -> dict[str, Any]:
        """The image's strokes, mask, corrections and specimen arrays that exist, by name."""
        names = "strokes", "mask", "corrections", "specimen"
        arrays = {name: getattr(self, name) for name in names}
        return {name: array for name, array in arrays.items() if array is not None}

    def copied(self) -> "StoredImage":
        """Return a copy with its painted arrays copied. Empty ones become None, except a mask."""
        fields: dict[str, Any] = {}
        for name, array in self.painted.items():
            copy = SparseLabels.of(array)
            fields[name] = copy if copy.blocks or name == "mask" else None
        return self._replace(**fields)


class Project(NamedTuple):
    """A saved session: images, strokes, classes, settings and model. `current` indexes `images`."""

    images: list[StoredImage]
    classes: dict[int, ClassStyle]
    settings: Settings
    model: "Segmenter | None" = None
    adjustments: Adjustments = Adjustments()
    current: int = 0
    study: Study = Study()
