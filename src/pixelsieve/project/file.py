"""The ``.sieveproj`` file: strokes, classes, settings, a model, and references to the images.

It is a zip of JSON and raw pixels, so loading one runs no code. docs/widgets.md describes it.
"""

import itertools
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from pixelsieve.colours import COLOUR_PATTERN
from pixelsieve.features.library import feature_from_json
from pixelsieve.image.sparse_labels import SIDE, SparseLabels
from pixelsieve.recipes import METHODS
from pixelsieve.storage.archive import Container
from pixelsieve.storage.atomic import replacing

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter

SUFFIX = ".sieveproj"
FORMAT: Final = "pixelsieve-project"

_CONTAINER = Container("project", "project.json", 1 << 30, 16 << 20)
_MODEL = "model.sieve"
_Id = Annotated[int, Field(ge=0, lt=2**32)]
_Shape = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2**31)], ...], Field(min_length=2, max_length=5)
]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class ClassStyle(_Record):
    """What a class is called, and its colour."""

    name: str
    colour: Annotated[str, Field(pattern=COLOUR_PATTERN)]


class Settings(_Record):
    """How to train. `recipes` holds the features of each offered Gabor layer, by its name."""

    method: str = "committee"
    position: bool = False
    match_intensity: bool = False
    zero_is_class: bool = False
    recipes: dict[str, list[dict[str, Any]]] = {}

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


class Reference(_Record):
    """Where a layer came from, and how to recognise it. `relative` starts at the project."""

    name: str
    shape: _Shape
    is_labels: bool = False
    path: str | None = None
    relative: str | None = None
    reader: str | None = None
    sample: tuple[str, str] | None = None
    scale: tuple[float, ...] = ()
    units: tuple[Annotated[str, Field(pattern=r"^\w{1,20}$")], ...] = ()


class Setup(_Record):
    """An image and the layers that go with it. An autosave keeps removed ones, marked as such."""

    image: Reference
    axes: Annotated[str, Field(pattern="^[TCZYX]{2,5}$")] | None = None
    channels: tuple[Reference, ...] = ()
    extras: tuple[Reference, ...] = ()
    mask: Reference | None = None
    is_removed: bool = False

    @property
    def references(self) -> list[Reference]:
        """All of its layers."""
        return [self.image, *self.channels, *self.extras, *filter(None, [self.mask])]


class Result(NamedTuple):
    """A segmentation that the user has corrected: its layer's name, its classes and its labels."""

    name: str
    ids: tuple[int, ...]
    labels: Any


class PaintedImage(NamedTuple):
    """What was painted on an image: any integer arrays to save, and `SparseLabels` when loaded."""

    setup: Setup
    strokes: Any
    mask: Any = None
    result: Result | None = None

    def copied(self) -> "PaintedImage":
        """The same with `SparseLabels` of its own."""
        mask = None if self.mask is None else SparseLabels.of(self.mask)
        result = self.result and self.result._replace(labels=SparseLabels.of(self.result.labels))
        return PaintedImage(self.setup, SparseLabels.of(self.strokes), mask, result)

    @property
    def arrays(self) -> dict[str, Any]:
        """Those that it has, by their folder in the file."""
        found = {
            "strokes": self.strokes,
            "mask": self.mask,
            "result": self.result and self.result.labels,
        }
        return {folder: array for folder, array in found.items() if array is not None}


class Project(NamedTuple):
    """All that is needed to carry on working."""

    images: list[PaintedImage]
    classes: dict[int, ClassStyle]
    settings: Settings
    model: "Segmenter | None" = None


class _Blocks(_Record):
    shape: _Shape
    dtype: Annotated[str, Field(pattern="^u?int(8|16|32|64)$")]
    blocks: list[tuple[int, ...]]


class _Result(_Blocks):
    name: str
    ids: tuple[_Id, ...]


class _Strokes(_Blocks):
    setup: Setup
    mask: _Blocks | None = None
    result: _Result | None = None


class _Manifest(_Record):
    format: Literal["pixelsieve-project"]
    version: int
    classes: Annotated[dict[_Id, ClassStyle], Field(max_length=255)]
    settings: Settings
    images: Annotated[list[_Strokes], Field(max_length=1000)]


def save_project(project: Project, path: str | os.PathLike[str]) -> None:
    """Write a project. An old file stays whole until the new one is."""
    target = Path(path).absolute()
    parts, entries = {}, []
    for number, image in enumerate(map(PaintedImage.copied, project.images)):
        described = {}
        for folder, labels in image.arrays.items():
            described[folder], parts[f"{folder}/{number}"] = _packed(labels)
        if image.result:
            described["result"] |= {"name": image.result.name, "ids": image.result.ids}
        setup = _with_references(image.setup, _anchored, target.parent)
        entries.append(
            _Strokes.model_validate({"setup": setup, **described.pop("strokes"), **described})
        )
    if project.model is not None:
        parts[_MODEL] = project.model.to_bytes()
    manifest = _Manifest(
        format=FORMAT,
        version=_CONTAINER.version,
        classes=project.classes,
        settings=project.settings,
        images=entries,
    )
    parts[_CONTAINER.manifest] = manifest.model_dump_json(exclude_none=True).encode()
    content = _CONTAINER.pack(parts, target.name)
    with replacing(target) as temporary:
        temporary.write_bytes(content)


def load_project(path: str | os.PathLike[str]) -> Project:
    """Read a project. A damaged, foreign or newer one raises `InputError`."""
    source = Path(path).absolute()
    with _CONTAINER.unpacked(source, source.name) as parts:
        manifest = _Manifest.model_validate_json(parts[_CONTAINER.manifest])
        images = [_image(entry, n, parts, source.parent) for n, entry in enumerate(manifest.images)]
        model = None
        if _MODEL in parts:
            from pixelsieve.segmenter import Segmenter

            model = Segmenter.from_bytes(parts[_MODEL], f"The model in {source.name}")
    return Project(images, manifest.classes, manifest.settings, model)


def _packed(labels: SparseLabels) -> tuple[dict[str, Any], bytes]:
    places, stored = sorted(labels.blocks), labels.dtype.newbyteorder("<")
    content = b"".join(labels.blocks[place].astype(stored).tobytes() for place in places)
    return {"shape": labels.shape, "dtype": stored.name, "blocks": places}, content


def _image(entry: _Strokes, number: int, parts: dict[str, bytes], folder: Path) -> PaintedImage:
    mask, result = entry.mask, entry.result
    return PaintedImage(
        _with_references(entry.setup, _located, folder),
        _unpacked(entry, parts[f"strokes/{number}"]),
        mask and _unpacked(mask, parts[f"mask/{number}"]),
        None
        if result is None
        else Result(result.name, result.ids, _unpacked(result, parts[f"result/{number}"])),
    )


def _unpacked(entry: _Blocks, content: bytes) -> SparseLabels:
    strokes = SparseLabels(entry.shape, entry.dtype)
    sides = zip(entry.shape, strokes.block_shape, strict=True)
    grid = [range(math.ceil(size / side)) for size, side in sides]
    for place in entry.blocks:
        if not all(n in numbers for n, numbers in zip(place, grid, strict=True)):
            raise ValueError(f"the block {place} lies outside its image")
    pixels = np.frombuffer(content, strokes.dtype.newbyteorder("<")).reshape(-1, SIDE, SIDE)
    for place, block in zip(entry.blocks, pixels, strict=True):
        strokes.blocks[place] = block.reshape(strokes.block_shape)
    return strokes


def _with_references(
    setup: Setup, change: Callable[[Reference, Path], Reference], folder: Path
) -> Setup:
    return Setup(
        image=change(setup.image, folder),
        axes=setup.axes,
        is_removed=setup.is_removed,
        channels=tuple(change(reference, folder) for reference in setup.channels),
        extras=tuple(change(reference, folder) for reference in setup.extras),
        mask=setup.mask and change(setup.mask, folder),
    )


def _anchored(reference: Reference, folder: Path) -> Reference:
    relative = None
    with suppress(ValueError):  # there is no way from one Windows drive to another
        relative = reference.path and Path(os.path.relpath(reference.path, folder)).as_posix()
    return reference.model_copy(update={"relative": relative})


def _located(reference: Reference, folder: Path) -> Reference:
    """The file that has moved with the project, or else the one at the old place."""
    if reference.relative and (folder / reference.relative).exists():
        moved = os.path.normpath(folder / reference.relative)
        return reference.model_copy(update={"path": moved})
    return reference
