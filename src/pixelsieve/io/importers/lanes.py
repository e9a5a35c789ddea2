"""Which image of an ilastik project is which file. ilastik calls each of its images a lane."""

import filecmp
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pixelsieve.errors import InputError


class Lane(NamedTuple):
    """One image of a project: what ilastik calls it, where it was, and whether it has strokes."""

    nickname: str
    source: Path | None
    is_painted: bool


def chosen(project: Path, lanes: list[Lane], name: str | None, index: int | None) -> int:
    """The lane with this index, or else with this image's name, or else the only painted one."""
    listed = ", ".join(f"{i} ({lane.nickname})" for i, lane in enumerate(lanes[:20]))
    if index is not None:
        candidates = [index] if 0 <= index < len(lanes) else []
    elif name is None:
        candidates = [i for i, lane in enumerate(lanes) if lane.is_painted] or [0]
    else:
        scores = [_likeness(lane, Path(name.strip("'"))) for lane in lanes]
        if not any(scores):
            raise InputError(
                f"{project} has no image named like {name}. Its images are {listed}. "
                "Give the image its original name, or choose one by its index."
            )
        candidates = [i for i, score in enumerate(scores) if score == max(scores)]
    if len(candidates) != 1:
        raise InputError(f"Choose one of the images in {project} by its index: {listed}.")
    return candidates[0]


def assigned(project: Path, lanes: list[Lane], images: Sequence[Path]) -> list[int | None]:
    """For each image, the painted lane whose path is most like its own, if there is one."""
    pairs = [
        (score, lane_number, number)
        for lane_number, lane in enumerate(lanes)
        for number, image in enumerate(images)
        if (score := _likeness(lane, image.absolute())) and not _is_another(lane.source, image)
    ]
    found: dict[int, int] = {}
    for _, tied in itertools.groupby(sorted(pairs, reverse=True), lambda pair: pair[0]):
        taken = set(found.values())
        for _, lane, number in [p for p in tied if p[1] not in taken and p[2] not in found]:
            if number in found or lane in found.values():
                raise InputError(
                    f"Cannot tell which strokes of {project} belong to {images[number]}: several "
                    "images have that name. Put them in folders named as in the project."
                )
            found[number] = lane
    indices = (found.get(number) for number in range(len(images)))
    return [i if i is not None and lanes[i].is_painted else None for i in indices]


def _likeness(lane: Lane, image: Path) -> int:
    """0 for another name, 1 for the same but for its ending, and more for each equal part."""
    own, linked = ([part.casefold() for part in p.parts] for p in (image, lane.source or Path()))
    depth = _dataset_depth(linked)
    if depth and not _dataset_depth(own):  # "a.h5" stands for its only dataset
        linked, depth = linked[:-depth], 0
    pairs = zip(reversed(own), reversed(linked), strict=False)
    shared = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
    if shared > depth:
        return 1 + shared
    names = {lane.nickname.casefold(), *(_stem(part) for part in linked[-1 - depth :][:1])}
    is_other_dataset = depth and _dataset_depth(own)
    file = own[-1 - _dataset_depth(own)] if own else ""
    return int(not is_other_dataset and bool(names & {file, _stem(file)}))


def _dataset_depth(parts: list[str]) -> int:
    """How many of a path's last parts lie inside an HDF5 file."""
    inside = (n for n, part in enumerate(reversed(parts)) if part.endswith((".h5", ".hdf5")))
    return next(inside, 0)


def _stem(name: str) -> str:
    return Path(name).stem.removesuffix(".ome")


def _is_another(source: Path | None, image: Path) -> bool:
    """Whether the painted file is still there, and `image` is a namesake with other contents."""
    if (
        source is None
        or source.suffix != image.suffix
        or not (source.is_file() and image.is_file())
    ):
        return False
    return not source.samefile(image) and not filecmp.cmp(source, image, shallow=False)
