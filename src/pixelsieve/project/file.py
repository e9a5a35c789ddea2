"""Read and write the ``.sieveproj`` file: a zip of JSON and raw pixels. Loading one runs no code.

The JSON part is the *manifest*. Each label array is a part of its own, with only those blocks of
pixels that hold something. docs/stored-files.md describes the layout.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import numpy as np
from pydantic import Field, field_validator

from pixelsieve.image.sparse_labels import SIDE, SparseLabels
from pixelsieve.io.paths import is_present
from pixelsieve.model.adjustments import MAX_BIAS, Adjustments
from pixelsieve.project.records import (
    MAX_IMAGES,
    ClassId,
    ClassStyle,
    LayerReference,
    ManifestPart,
    Marks,
    Project,
    Settings,
    Setup,
    Shape,
    StoredImage,
    StoredResult,
    Study,
)
from pixelsieve.storage.archive import Container
from pixelsieve.storage.atomic import replacing

SUFFIX = ".sieveproj"
FORMAT: Final = "pixelsieve-project"

_MODEL = "model.sieve"
_ARRAY_FIELDS = ("shape", "dtype", "blocks")


class _Blocks(ManifestPart):
    """The shape and type of a sparse label array in a project, and its stored blocks' positions."""

    shape: Shape
    dtype: Annotated[str, Field(pattern="^u?int(8|16|32|64)$")]
    blocks: list[tuple[int, ...]]


class _Result(ManifestPart):
    """A saved segmentation's name, class ids and state, as ``project.json`` describes them."""

    name: str
    ids: tuple[ClassId, ...]
    labels: _Blocks
    method: str | None = None
    is_current: bool = True
    is_edited: bool = False
    review: str = ""


class _Image(ManifestPart):
    """One image's settings, strokes, mask and results, as ``project.json`` describes them."""

    setup: Setup
    strokes: _Blocks | None = None
    mask: _Blocks | None = None
    corrections: _Blocks | None = None
    specimen: _Blocks | None = None
    result: _Result | None = None
    kept: tuple[_Result, ...] = ()
    marks: Marks = Marks()


class _Manifest(ManifestPart):
    """The content of a project file's ``project.json``: its classes, settings and images."""

    format: Literal["pixelsieve-project"]
    version: int
    classes: Annotated[dict[ClassId, ClassStyle], Field(max_length=255)]
    settings: Settings
    adjustments: Adjustments = Adjustments()
    images: Annotated[list[_Image], Field(max_length=MAX_IMAGES)]
    current: Annotated[int, Field(ge=0)] = 0
    study: Study = Study()

    @field_validator("adjustments")
    @classmethod
    def _are_in_range(cls, given: Adjustments) -> Adjustments:
        return given.checked(given.named_classes)


def _from_version_1(manifest: dict[str, Any], parts: dict[str, bytes]) -> None:
    """Convert a project file's JSON from format version 1 to version 2, in place.

    Version 1 had strokes for every image, and kept only the results that had corrections.
    """
    manifest["settings"].setdefault("match_intensity", False)
    for image in manifest["images"]:
        image["strokes"] = {field: image.pop(field) for field in _ARRAY_FIELDS}
        setup = image["setup"]
        setup["is_unused"] = setup.pop("is_removed", False)
        setup["file_axes"] = setup.get("axes")
        if result := image.get("result"):
            result["labels"] = {field: result.pop(field) for field in _ARRAY_FIELDS}
            result["is_edited"] = True


def _from_version_2(manifest: dict[str, Any], parts: dict[str, bytes]) -> None:
    """Convert a project file's JSON from format version 2 to version 3, in place.

    The object classifier's feature selection moves to "study", and class biases are clipped.
    """
    adjustments = manifest.setdefault("adjustments", {})
    manifest["study"] = {"object_selection": adjustments.pop("object_selection", "wrapper")}
    biases = adjustments.get("class_bias", {})
    biases.update({label: max(-MAX_BIAS, min(bias, MAX_BIAS)) for label, bias in biases.items()})


_MIGRATIONS = (_from_version_1, _from_version_2)
_MOST_BYTES = 1 << 30  # of all parts, unpacked
_MOST_MANIFEST_BYTES = 16 << 20
_CONTAINER = Container("project", "project.json", _MOST_BYTES, _MOST_MANIFEST_BYTES, _MIGRATIONS)


def save_project(project: Project, path: str | os.PathLike[str]) -> None:
    """Write a project. An existing file is replaced only once the new one is complete.

    Parameters
    ----------
    project
        Its images are stored as references, by their absolute and their relative path.
    path
        By convention it ends in ``.sieveproj``.
    """
    target = Path(path).absolute()
    parts: dict[str, bytes] = {}
    images = [
        _packed_image(image, number, parts, target.parent)
        for number, image in enumerate(project.images)
    ]
    if project.model is not None:
        parts[_MODEL] = project.model.to_bytes()
    manifest = _Manifest(
        format=FORMAT,
        version=_CONTAINER.version,
        classes=project.classes,
        settings=project.settings,
        adjustments=project.adjustments,
        images=images,
        current=project.current,
        study=project.study,
    )
    parts[_CONTAINER.manifest] = manifest.model_dump_json(exclude_none=True).encode()
    content = _CONTAINER.pack(parts, target.name)
    with replacing(target) as temporary:
        temporary.write_bytes(content)


def load_project(path: str | os.PathLike[str]) -> Project:
    """Read a project of this release or an earlier one.

    Parameters
    ----------
    path
        A ``.sieveproj`` file. A damaged, foreign or newer one raises `InputError`.

    Returns
    -------
    Project
        If its images were moved together with it, their paths are updated.
    """
    source = Path(path).absolute()
    with _CONTAINER.unpacked(source, source.name) as parts:
        manifest = _Manifest.model_validate_json(parts[_CONTAINER.manifest])
        images = [
            _unpacked_image(entry, number, parts, source.parent)
            for number, entry in enumerate(manifest.images)
        ]
        model = None
        if _MODEL in parts:
            from pixelsieve.segmenter import Segmenter

            model = Segmenter.from_bytes(parts[_MODEL], f"The model in {source.name}")
    return Project(
        images,
        manifest.classes,
        manifest.settings,
        model,
        manifest.adjustments,
        manifest.current,
        manifest.study,
    )


def _packed_image(image: StoredImage, number: int, parts: dict[str, bytes], folder: Path) -> _Image:
    """Add an image's strokes, mask and results to the zip's `parts`. Return their description.

    `folder` holds the project, and paths are stored relative to it.
    """

    def result(stored: StoredResult, part: str) -> dict[str, Any]:
        return stored._asdict() | {"labels": _packed(stored.labels, part, parts)}

    fields: dict[str, Any] = {"setup": _with_references(image.setup, _with_relative_path, folder)}
    for name, array in image.painted.items():
        fields[name] = _packed(array, f"{name}/{number}", parts)
    if image.result:
        fields["result"] = result(image.result, f"result/{number}")
    fields["kept"] = [result(one, f"kept/{number}/{k}") for k, one in enumerate(image.kept)]
    fields["marks"] = image.marks
    return _Image.model_validate(fields)


def _packed(array: Any, part: str, parts: dict[str, bytes]) -> dict[str, Any]:
    """Store a label array's non-empty blocks in ``parts[part]``. Return a dict of its layout."""
    labels = SparseLabels.of(array)
    places = sorted(labels.blocks)
    dtype = np.dtype(np.uint8) if labels.dtype.kind == "b" else labels.dtype.newbyteorder("<")
    parts[part] = b"".join(labels.blocks[place].astype(dtype).tobytes() for place in places)
    return {"shape": labels.shape, "dtype": dtype.name, "blocks": places}


def _unpacked_image(
    entry: _Image, number: int, parts: dict[str, bytes], folder: Path
) -> StoredImage:
    """Rebuild an image's strokes, mask and results from its JSON `entry` and the zip's `parts`."""

    def array(name: str) -> SparseLabels | None:
        blocks = getattr(entry, name)
        return None if blocks is None else _unpacked(blocks, parts[f"{name}/{number}"])

    def result(stored: _Result, part: str) -> StoredResult:
        return StoredResult(**dict(stored))._replace(labels=_unpacked(stored.labels, parts[part]))

    return StoredImage(
        _with_references(entry.setup, _with_present_path, folder),
        strokes=array("strokes"),
        mask=array("mask"),
        corrections=array("corrections"),
        result=None if entry.result is None else result(entry.result, f"result/{number}"),
        kept=tuple(result(one, f"kept/{number}/{k}") for k, one in enumerate(entry.kept)),
        marks=entry.marks,
        specimen=array("specimen"),
    )


def _unpacked(entry: _Blocks, content: bytes) -> SparseLabels:
    """Rebuild a label array from its description and the bytes of its blocks."""
    labels = SparseLabels(entry.shape, entry.dtype)
    sides = zip(entry.shape, labels.block_shape, strict=True)
    grid = [range(math.ceil(size / side)) for size, side in sides]
    for place in entry.blocks:
        if not all(index in indices for index, indices in zip(place, grid, strict=True)):
            raise ValueError(f"the block {place} lies outside its image")
    pixels = np.frombuffer(content, labels.dtype.newbyteorder("<")).reshape(-1, SIDE, SIDE)
    for place, block in zip(entry.blocks, pixels, strict=True):
        labels.blocks[place] = block.reshape(labels.block_shape)
    return labels


def _with_references(
    setup: Setup, change: Callable[[LayerReference, Path], LayerReference], folder: Path
) -> Setup:
    """Return an image's setup with ``change(reference, folder)`` applied to each layer's source."""
    changed = {
        "image": change(setup.image, folder),
        "channels": tuple(change(reference, folder) for reference in setup.channels),
        "extras": tuple(change(reference, folder) for reference in setup.extras),
        "mask": setup.mask and change(setup.mask, folder),
    }
    return setup.model_copy(update=changed)


def _with_relative_path(reference: LayerReference, folder: Path) -> LayerReference:
    """Return a layer's file reference with its path relative to the project's `folder` added.

    A missing file keeps its old relative path, because it may yet be copied there.
    """
    if reference.relative and not is_present(Path(reference.path or reference.relative)):
        return reference
    relative = None
    with suppress(ValueError):  # no relative path leads from one Windows drive to another
        relative = reference.path and Path(os.path.relpath(reference.path, folder)).as_posix()
    return reference.model_copy(update={"relative": relative})


def _with_present_path(reference: LayerReference, folder: Path) -> LayerReference:
    """Update a layer's absolute path, if its file has moved with the project's `folder`."""
    moved = Path(os.path.normpath(folder / (reference.relative or "")))
    if reference.relative and is_present(moved):
        return reference.model_copy(update={"path": str(moved)})
    return reference
