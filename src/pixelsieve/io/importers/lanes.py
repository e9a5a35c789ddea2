"""Match the images of an ilastik project to files. ilastik calls each of its images a *lane*."""

import filecmp
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pixelsieve.errors import InputError

_MOST_LISTED = 20  # lanes in a message
_SAME_STEM = 1  # the similarity of two names that differ in their ending


class Lane(NamedTuple):
    """One image of an ilastik project: its name there, its path, and whether it has strokes."""

    nickname: str
    source: Path | None
    is_painted: bool


def chosen(project: Path, lanes: list[Lane], name: str | None, index: int | None) -> int:
    """Return the index of the image to import from an ilastik project, or ask the user to choose.

    It is `index` if that is given, or else the image called `name`, or else the only painted image.
    """
    listed = ", ".join(f"{i} ({lane.nickname})" for i, lane in enumerate(lanes[:_MOST_LISTED]))
    if index is not None:
        candidates = [index] if 0 <= index < len(lanes) else []
    elif name is None:
        candidates = [i for i, lane in enumerate(lanes) if lane.is_painted] or [0]
    else:
        scores = [_similarity(lane, Path(name.strip("'"))) for lane in lanes]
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
    """Return each image file's index in an ilastik project, or None if it has no strokes there.

    Files are paired with the project's images, `lanes`, by their paths, the most similar first.
    """
    pairs = []
    for lane_index, lane in enumerate(lanes):
        for image_index, image in enumerate(images):
            score = _similarity(lane, image.absolute())
            if score and not _is_another(lane.source, image):
                pairs.append((score, lane_index, image_index))
    lane_of: dict[int, int] = {}
    for _, tied in itertools.groupby(sorted(pairs, reverse=True), lambda pair: pair[0]):
        taken = set(lane_of.values())
        free = [
            (lane, image) for _, lane, image in tied if lane not in taken and image not in lane_of
        ]
        for lane_index, image_index in free:
            if image_index in lane_of or lane_index in lane_of.values():
                raise InputError(
                    f"Cannot tell which strokes of {project} belong to {images[image_index]}: "
                    "several images have that name. Put them in folders named as in the project."
                )
            lane_of[image_index] = lane_index
    painted = {image: lane for image, lane in lane_of.items() if lanes[lane].is_painted}
    return [painted.get(image_index) for image_index in range(len(images))]


def _similarity(lane: Lane, image: Path) -> int:
    """Score how alike an image's path is to the path that an ilastik project links to.

    The score is 0 for another name, 1 for a name with another ending, and 1 more for each equal
    part at the end of the paths.
    """
    given = [part.casefold() for part in image.parts]
    linked = [part.casefold() for part in (lane.source or Path()).parts]
    given_depth = _dataset_depth(given)
    depth = _dataset_depth(linked)
    if depth and not given_depth:  # "a.h5" stands for its only dataset
        linked = linked[:-depth]
        depth = 0
    pairs = zip(reversed(given), reversed(linked), strict=False)
    shared = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
    if shared > depth:
        return _SAME_STEM + shared
    if depth and given_depth:  # another dataset
        return 0
    names = {lane.nickname.casefold()}
    if linked:
        names.add(_stem(linked[-1 - depth]))
    file = given[-1 - given_depth] if given else ""
    return _SAME_STEM if names & {file, _stem(file)} else 0


def _dataset_depth(parts: list[str]) -> int:
    """Count the last parts of a path that lie inside an HDF5 file, as ``raw`` in ``a.h5/raw``."""
    inside = (n for n, part in enumerate(reversed(parts)) if part.endswith((".h5", ".hdf5")))
    return next(inside, 0)


def _stem(name: str) -> str:
    return Path(name).stem.removesuffix(".ome")


def _is_another(source: Path | None, image: Path) -> bool:
    """Return whether `image` differs in content from `source`, the file painted in ilastik.

    It is False if the two cannot be compared: one is missing, or their endings differ.
    """
    if source is None or source.suffix != image.suffix:
        return False
    if not (source.is_file() and image.is_file()):
        return False
    return not source.samefile(image) and not filecmp.cmp(source, image, shallow=False)
