"""What the record of a results folder keeps about each image and each file."""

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
    """An image that has results in the folder.

    Attributes
    ----------
    stem, name
        How its results' names begin, and what tables call it. Neither ever changes.
    path, relative
        Where it was last seen: absolute, and from the output folder.
    content
        Its fingerprint. Version 1 of the record had neither this nor the paths.
    """

    stem: str
    name: str
    path: str = ""
    relative: str = ""
    content: str = ""


@dataclass(frozen=True)
class Geometry:
    """What is needed to measure labels besides their pixels. An editor may not keep it.

    `left_out` names the classes that have no share, and `regions` the ids of the mask.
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
        """Describe some labels, and what is left out of their measurements."""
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
        """Return an image of this geometry that takes no memory."""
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
    """A file in the folder.

    Attributes
    ----------
    file, content
        Its name, and its fingerprint.
    stem
        The `RecordedImage` that it belongs to. Tables and copied labels have none.
    model, task
        The fingerprints of the model, and of all that decided the file.
    project
        Which project exported it, and with which method. A plain batch leaves it empty.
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
    """A file that is not measured. An export names the content that it was `made_from`.

    A plot may bring its numbers along, as `rows` of the folder's `table` of that name.
    """

    kind: Literal["probabilities", "uncertainty", "export", "table"]
    made_from: str = ""
    table: str = ""
    rows: list[dict[str, Cell]] = field(default_factory=list)

    def follows(self, source: _File) -> bool:
        """Whether it was made from a file as that is now."""
        return (self.task, self.made_from) == (source.task, source.content)


@dataclass(frozen=True, kw_only=True)
class LabelsEntry(_File):
    """A file of labels, with its measurements.

    Attributes
    ----------
    pixels
        The fingerprint of the labels as they were written.
    is_changed, has_corrections
        Whether the file now holds other labels, and whether a project's corrections are in them.
    check
        The columns that say how well the model knows the image.
    rows, planes
        Its measurements, and for a stack the pixels of each time point, plane and class.
    earlier_rows
        If an earlier release wrote it: the rows as the model gave them. They are all that
        tells that model, whose fingerprint has changed with its file format.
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
        """Whether the labels are no longer those that the model gave."""
        return self.is_changed or self.has_corrections

    @property
    def change(self) -> str:
        """What tells these labels from those that were written: their content, if it differs."""
        return self.content if self.is_changed else ""

    @property
    def names(self) -> dict[int, str]:
        """The name of each class."""
        return {row.class_id: row.class_name for row in self.rows} | self.geometry.left_out

    def profile(self, name: str = "") -> Profile:
        """Return the pixels by time point and plane."""
        rows = [row for row in self.rows if not row.region]
        names = {row.class_id: row.class_name for row in rows}
        pixels = self.planes or np.reshape([row.pixels for row in rows], (-1, 1, len(names)))
        return Profile.of(self.geometry.blank(name), names, np.array(pixels))


@dataclass(frozen=True, kw_only=True)
class ObjectsEntry(_File):
    """A file of one class's objects.

    Attributes
    ----------
    pixels, is_changed, has_corrections
        As for labels. The corrections are a project's edits of objects.
    labels_change
        The `change` of the labels that they were measured with.
    counts, specks
        Their number at each time point, and what was dropped, if that is known.
    rows_file, columns
        The file beside the record that holds their rows, and the names of its columns.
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
