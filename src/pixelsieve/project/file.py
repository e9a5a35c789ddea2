"""The ``.sieveproj`` file: a zip of JSON and raw pixels, so loading one runs no code.

docs/stored-files.md describes it.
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
    shape: Shape
    dtype: Annotated[str, Field(pattern="^u?int(8|16|32|64)$")]
    blocks: list[tuple[int, ...]]


class _Result(ManifestPart):
    name: str
    ids: tuple[ClassId, ...]
    labels: _Blocks
    method: str | None = None
    is_current: bool = True
    is_edited: bool = False
    review: str = ""


class _Image(ManifestPart):
    setup: Setup
    strokes: _Blocks | None = None
    mask: _Blocks | None = None
    corrections: _Blocks | None = None
    specimen: _Blocks | None = None
    result: _Result | None = None
    kept: tuple[_Result, ...] = ()
    marks: Marks = Marks()


class _Manifest(ManifestPart):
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
    """Version 1 had strokes for every image, and kept only results with corrections in them."""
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
    """Version 2 had adjustments of its own, and allowed a larger bias than any model takes."""
    adjustments = manifest.setdefault("adjustments", {})
    manifest["study"] = {"object_selection": adjustments.pop("object_selection", "wrapper")}
    biases = adjustments.get("class_bias", {})
    biases.update({label: max(-MAX_BIAS, min(bias, MAX_BIAS)) for label, bias in biases.items()})


_MIGRATIONS = (_from_version_1, _from_version_2)
_CONTAINER = Container("project", "project.json", 1 << 30, 16 << 20, _MIGRATIONS)


def save_project(project: Project, path: str | os.PathLike[str]) -> None:
    """Write a project. An old file stays whole until the new one is.

    Parameters
    ----------
    project
        Its images are stored as references, by their absolute and their relative path.
    path
        By convention it ends in ``.sieveproj``.
    """
    target = Path(path).absolute()
    parts: dict[str, bytes] = {}

    def packed(array: Any, part: str) -> dict[str, Any]:
        labels = SparseLabels.of(array)
        places, stored = sorted(labels.blocks), labels.dtype.newbyteorder("<")
        stored = np.dtype(np.uint8) if stored.kind == "b" else stored
        parts[part] = b"".join(labels.blocks[place].astype(stored).tobytes() for place in places)
        return {"shape": labels.shape, "dtype": stored.name, "blocks": places}

    def result(one: StoredResult, part: str) -> dict[str, Any]:
        return one._asdict() | {"labels": packed(one.labels, part)}

    images = [
        _Image.model_validate(
            {
                "setup": _with_references(image.setup, _anchored, target.parent),
                **{name: packed(array, f"{name}/{n}") for name, array in image.painted.items()},
                "result": image.result and result(image.result, f"result/{n}"),
                "kept": [result(one, f"kept/{n}/{k}") for k, one in enumerate(image.kept)],
                "marks": image.marks,
            }
        )
        for n, image in enumerate(project.images)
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
        Its references lead to the files that have moved with it, where there are any.
    """
    source = Path(path).absolute()
    with _CONTAINER.unpacked(source, source.name) as parts:
        manifest = _Manifest.model_validate_json(parts[_CONTAINER.manifest])
        images = [_image(entry, n, parts, source.parent) for n, entry in enumerate(manifest.images)]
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


def _image(entry: _Image, n: int, parts: dict[str, bytes], folder: Path) -> StoredImage:
    def array(name: str) -> SparseLabels | None:
        blocks = getattr(entry, name)
        return blocks and _unpacked(blocks, parts[f"{name}/{n}"])

    def result(one: _Result, part: str) -> StoredResult:
        return StoredResult(**dict(one))._replace(labels=_unpacked(one.labels, parts[part]))

    return StoredImage(
        _with_references(entry.setup, _located, folder),
        array("strokes"),
        array("mask"),
        array("corrections"),
        None if entry.result is None else result(entry.result, f"result/{n}"),
        tuple(result(one, f"kept/{n}/{k}") for k, one in enumerate(entry.kept)),
        entry.marks,
        array("specimen"),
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
    setup: Setup, change: Callable[[LayerReference, Path], LayerReference], folder: Path
) -> Setup:
    changed = {
        "image": change(setup.image, folder),
        "channels": tuple(change(reference, folder) for reference in setup.channels),
        "extras": tuple(change(reference, folder) for reference in setup.extras),
        "mask": setup.mask and change(setup.mask, folder),
    }
    return setup.model_copy(update=changed)


def _anchored(reference: LayerReference, folder: Path) -> LayerReference:
    """Add the way from the project to a file. A missing file may yet arrive where it was."""
    if reference.relative and not is_present(Path(reference.path or reference.relative)):
        return reference
    relative = None
    with suppress(ValueError):  # there is no way from one Windows drive to another
        relative = reference.path and Path(os.path.relpath(reference.path, folder)).as_posix()
    return reference.model_copy(update={"relative": relative})


def _located(reference: LayerReference, folder: Path) -> LayerReference:
    """The file that has moved with the project, or else the one at the old place."""
    moved = Path(os.path.normpath(folder / (reference.relative or "")))
    if reference.relative and is_present(moved):
        return reference.model_copy(update={"path": str(moved)})
    return reference
