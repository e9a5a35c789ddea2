"""What the record of a results folder keeps about each image and each file.

The fields of these classes are the keys in the stored record, so their names must not change. A
*fingerprint* is a short digest, as `fingerprints.py` describes.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.image.surround import Surround
from pixelsieve.measurement.classes import Measurement
from pixelsieve.measurement.profiles import Profile
from pixelsieve.model.objects import Specks

Cell = bool | int | float | str | None


@dataclass(frozen=True)
class RecordedImage:
    """The name, path and checksum that a results folder stores about one input image.

    Attributes
    ----------
    stem, name
        How the file names of its results begin, and what tables call it. Neither ever changes.
    path, relative
        Where the image was last seen: as an absolute path, and relative to the results folder.
    content
        The checksum of its file. Version 1 of the folder's log had neither this nor the paths.
    """

    stem: str
    name: str
    path: str = ""
    relative: str = ""
    content: str = ""


@dataclass(frozen=True)
class Geometry:
    """The axes, pixel size and other metadata that are needed to measure a file of labels.

    The results folder stores them, because a program in which the user corrects the labels may drop
    them.

    Attributes
    ----------
    no_data
        The lowest and the highest id that stand for pixels without data.
    surround
        The corners around a CT scan's circle, which are not measured.
    has_orientation
        Whether the image's file states its orientation in space.
    specimen_void
        The class of the pores and the air, if only the inside of the specimen is measured.
    left_out, regions
        The names of the classes that no fraction counts, and of the mask's regions, by id.
    """

    axes: str
    shape: tuple[int, ...]
    spacing: tuple[float | None, ...] | None = None
    units: str | None = None
    time_step: float | None = None
    no_data: tuple[float, float] | None = None
    surround: Surround | None = None
    has_orientation: bool = False
    specimen_void: int | None = None
    left_out: dict[int, str] = field(default_factory=dict)
    regions: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: Image, surround: Surround | None = None) -> Self:
        """Return a label image's axes, shape and pixel size, and any corners of a CT scan."""
        return cls(
            labels.axes,
            labels.label_shape,
            labels.spacing,
            labels.units,
            labels.time_step,
            labels.no_data.values if labels.no_data else None,
            surround,
            labels.placement.affine is not None,
        )

    def blank(self, name: str) -> Image:
        """Return an image of zeros with these axes, shape and pixel size, which takes no memory."""
        return Image(
            np.broadcast_to(np.uint8(0), self.shape),
            self.axes,
            self.spacing,
            self.units,
            name,
            time_step=self.time_step,
            no_data=NoData(self.no_data) if self.no_data else None,
        )


@dataclass(frozen=True, kw_only=True)
class _File:
    """What a results folder's log stores about each output file: its checksum and its origin.

    Attributes
    ----------
    file, content
        The file's name, and the checksum of its bytes.
    stem
        The prefix of its image's result files. It is empty for tables, and for copied-in labels.
    model, task
        A hash of the model, and a hash of the model, the input files and the options together.
    project
        The id of the project that exported the file, with its segmentation method, or else empty.
    """

    file: str
    content: str
    stem: str = ""
    model: str = ""
    task: str = ""
    project: str = ""

    def __post_init__(self) -> None:
        if self.file.strip(".") == "" or Path(self.file).name != self.file:
            raise ValueError(f"{self.file!r} is not the name of a file in the folder")


@dataclass(frozen=True, kw_only=True)
class PlainEntry(_File):
    """The log entry of an unmeasured output file: probabilities, uncertainty, export or table.

    Attributes
    ----------
    made_from
        For an export, the checksum of the labels or objects from which it was made.
    table, rows
        For a plot, the name of the table that lists its numbers, and its rows in that table.
    """

    kind: Literal["probabilities", "uncertainty", "export", "table"]
    made_from: str = ""
    table: str = ""
    rows: list[dict[str, Cell]] = field(default_factory=list)

    def follows(self, source: _File) -> bool:
        """Return whether this exported file is up to date with the labels or objects `source`."""
        return (self.task, self.made_from) == (source.task, source.content)


@dataclass(frozen=True, kw_only=True)
class LabelsEntry(_File):
    """The log entry of a label image in a results folder, with its classes' measurements.

    Attributes
    ----------
    pixels
        The checksum of the class ids as the batch wrote them.
    is_changed
        Whether the file now holds other ids than the batch wrote.
    has_corrections
        Whether the batch wrote them with a project's corrections.
    check
        The table's columns that compare the image with the training images, by their names.
    rows
        The measurements of the classes.
    planes
        For a stack, the pixel counts by time point, plane and class.
    earlier_rows
        The rows as the model gave them, if an earlier release wrote the file. Only they identify
        that model, because a model's hash changes with its file format.
    """

    kind: Literal["labels"] = "labels"
    pixels: str = ""
    is_changed: bool = False
    has_corrections: bool = False
    geometry: Geometry
    check: dict[str, Cell] = field(default_factory=dict)
    rows: list[Measurement]
    planes: list[list[list[int]]] = field(default_factory=list)
    earlier_rows: list[Measurement] = field(default_factory=list)

    @property
    def is_edited(self) -> bool:
        """Whether the labels were corrected by hand, in their file or in a project."""
        return self.is_changed or self.has_corrections

    @property
    def change(self) -> str:
        """The file's checksum if the user edited its labels after the batch, and otherwise ""."""
        return self.content if self.is_changed else ""

    @property
    def names(self) -> dict[int, str]:
        """The name of each class, by its id."""
        return {row.class_id: row.class_name for row in self.rows} | self.geometry.left_out

    def profile(self, name: str = "") -> Profile:
        """Return each class's pixel count by time point and plane. `name` is the image's name."""
        rows = [row for row in self.rows if not row.region]
        names = {row.class_id: row.class_name for row in rows}
        pixels = self.planes or np.reshape([row.pixels for row in rows], (-1, 1, len(names)))
        return Profile.of(self.geometry.blank(name), names, np.array(pixels))


@dataclass(frozen=True, kw_only=True)
class ObjectsEntry(_File):
    """The log entry of an image of one class's object ids in a results folder.

    Attributes
    ----------
    pixels, is_changed, has_corrections
        As in `LabelsEntry`. The corrections are a project's edits of objects.
    labels_change
        The checksum of the edited class labels in which the objects were measured, or "".
    counts
        The number of objects at each time point.
    specks
        The objects that were dropped as too small, if that is known.
    rows_file, columns
        The hidden file that holds a row for each object, and its columns' names.
    """

    kind: Literal["objects"] = "objects"
    pixels: str
    is_changed: bool = False
    has_corrections: bool = False
    class_id: int
    labels_change: str = ""
    counts: list[int]
    specks: Specks | None = None
    rows_file: str
    columns: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        if Path(self.rows_file).name != self.rows_file:
            raise ValueError(f"{self.rows_file!r} is not the name of a file in the folder")


Entry = PlainEntry | LabelsEntry | ObjectsEntry
