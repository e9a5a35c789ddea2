"""Corrections to objects: split one with a line, merge several, or delete one.

An edit holds places rather than ids, so it applies again after a new segmentation.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, Span, extent, hull, whole
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.model.objects import MAX_CLUMP_PIXELS, PlainData
from pixelsieve.objects.arrays import paired
from pixelsieve.objects.grid import Grid
from pixelsieve.objects.pieces import connected
from pixelsieve.objects.regions import region_properties, runs_of

Point = tuple[float, float, float]
"""Pixel coordinates along Z, Y and X. In a 2D image, Z is 0."""

_CRUMB = 0.02
"""What a line cuts off is an object only if it has this share of the pixels."""


@dataclass(frozen=True)
class _Edit(PlainData):
    points: tuple[Point, ...]
    time: int = 0
    least_points: ClassVar[int] = 2

    def __post_init__(self) -> None:
        shapes = {np.shape(point) for point in self.points}
        is_valid = len(self.points) >= self.least_points and shapes == {(3,)}
        if not (is_valid and (np.abs(self.points) < 2**31).all()):
            raise InputError(
                f"The points are {self.points}. "
                f"Give {('one', 'two')[self.least_points - 1]} or more, each as (z, y, x)."
            )
        object.__setattr__(self, "points", tuple(map(tuple, np.array(self.points, float).tolist())))


@dataclass(frozen=True)
class Split(_Edit):
    """Cut the object that lies most under a line. The line's ends go on until they leave it.

    Parameters
    ----------
    points
        The line's corners, in one plane.
    time
        The time point.
    through
        The axis that the plane is seen along. The cut goes through all of the object that way.
    """

    through: Literal["Z", "Y", "X"] = "Z"
    action: Literal["split"] = "split"


@dataclass(frozen=True)
class Merge(_Edit):
    """Make one object of those at some points. It takes the id at the first.

    Parameters
    ----------
    points
        One in each object.
    time
        The time point.
    """

    action: Literal["merge"] = "merge"


@dataclass(frozen=True)
class Delete(_Edit):
    """Remove the objects at some points.

    Parameters
    ----------
    points
        One in each object.
    time
        The time point.
    """

    action: Literal["delete"] = "delete"
    least_points: ClassVar[int] = 1


Edit = Split | Merge | Delete


class Edited(NamedTuple):
    """The `objects` after edits, and the edits that found nothing to change: the `missed` ones."""

    objects: Any
    missed: list[Edit]


def apply_edits(
    objects: Any, edits: Iterable[Edit], *, axes: str | None = None, in_place: bool = False
) -> Edited:
    """Apply edits in order. Other objects keep their ids, and new ones follow the highest.

    Parameters
    ----------
    objects : array or Image
        Object ids.
    edits
        `Split`, `Merge` and `Delete`. pydantic reads and writes a ``list[Edit]`` as JSON.
    axes
        Letters of TZYX. Bare ids are taken as YX, ZYX or TZYX.
    in_place
        Whether to change the array itself, which may be on disk, rather than a copy in memory.

    Returns
    -------
    Edited
        The array, and the edits that missed.

    Examples
    --------
    >>> cut = Split(((0, 0, 2), (0, 1, 2)))
    >>> apply_edits(np.ones((2, 6), int), [cut]).objects
    array([[2, 2, 2, 1, 1, 1],
           [2, 2, 2, 1, 1, 1]])
    """
    image, _ = paired(objects, None, axes, None)
    if not in_place:
        image = replace(image, data=np.array(image.data, np.promote_types(image.data.dtype, "u4")))
    edits = list(edits)
    editor = _Editor(image, {edit.time for edit in edits})
    return Edited(image.data, [edit for edit in edits if not editor.apply(edit)])


class _Editor:
    """Changes an image of ids, and knows in which boxes each id lies at some time points."""

    def __init__(self, image: Image, times: set[int]) -> None:
        self._image, self._last = image, 0
        self._places: dict[int, np.ndarray] = {}
        for time in range(image.size("T")) if times else ():
            rows = []
            for block in Grid.of(image).blocks():
                runs = runs_of(image.read(time, block)[0])
                names, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
                boxes = region_properties(runs, len(names)).placed(block).boxes
                rows.append(np.column_stack([names, boxes.reshape(-1, 6)]))
                self._last = max(self._last, int(names.max(initial=0)))
            if time in times:
                self._places[time] = np.concatenate(rows)

    def apply(self, edit: Edit) -> bool:
        if edit.time not in self._places:
            return False
        if isinstance(edit, Split):
            return self._split(edit)
        points = np.rint(edit.points).astype(int)
        found = [int(self._ids_at(edit.time, point[None]).max(initial=0)) for point in points]
        names = list(dict.fromkeys(filter(None, found)))
        target = names.pop(0) if names and isinstance(edit, Merge) else 0
        for name in names:
            self._rename(edit.time, name, target)
        return bool(names)

    def _rename(self, time: int, name: int, target: int) -> None:
        for box in self._boxes(time, name):
            ids = self._image.read(time, box)[0]
            self._write(time, box, np.where(ids == name, target, ids))
        places = self._places[time]
        places[places[:, 0] == name, 0] = target

    def _split(self, edit: Split) -> bool:
        from scipy import ndimage

        time, points = edit.time, np.array(edit.points)
        under = self._ids_at(time, _line(points, whole(self._image.volume)))
        names, counts = np.unique(under[under > 0], return_counts=True)
        if not len(names):
            return False
        name = int(names[counts.argmax()])
        box = hull(*self._boxes(time, name))
        if math.prod(extent(box)) > MAX_CLUMP_PIXELS:
            raise InputError(
                f"The object {name} spans more than {MAX_CLUMP_PIXELS:,} pixels, and is too large "
                "to split. Paint a border into the labels instead."
            )
        ids = self._image.read(time, box)[0]
        own = ids == name
        wall = _wall(points, box, own, "ZYX".index(edit.through))
        parts, _ = connected(own & ~wall, by_corners=False)
        # Only what lies against the wall can be cut off. The rest goes with its nearest part.
        sides = np.unique(parts[ndimage.binary_dilation(wall & own) & (parts > 0)])
        sizes = np.bincount(parts.ravel())[sides]
        sides = sides[np.argsort(-sizes, kind="stable")][: (sizes >= _CRUMB * own.sum()).sum()]
        if len(sides) < 2:
            return False
        new = np.zeros(parts.max() + 1, ids.dtype)
        new[sides] = [name, *range(self._last + 1, self._last + len(sides))]
        nearest = ndimage.distance_transform_edt(
            new[parts] == 0, return_distances=False, return_indices=True
        )
        self._write(time, box, np.where(own, new[parts[tuple(nearest)]], ids))
        rows = [(other, *np.ravel(box)) for other in new[sides[1:]]]
        self._places[time] = np.concatenate([self._places[time], np.array(rows, np.int64)])
        self._last += len(rows)
        return True

    def _boxes(self, time: int, name: int) -> list[Box]:
        rows = self._places[time][self._places[time][:, 0] == name, 1:]
        return [tuple(Span(*span) for span in box) for box in rows.reshape(-1, 3, 2).tolist()]

    def _ids_at(self, time: int, pixels: np.ndarray) -> np.ndarray:
        """The ids at those of the (n, 3) pixels that lie in the image."""
        pixels = pixels[((pixels >= 0) & (pixels < self._image.volume)).all(axis=1)]
        if not len(pixels):
            return np.zeros(0, int)
        low = pixels.min(axis=0)
        box = tuple(map(Span, low.tolist(), (pixels.max(axis=0) + 1).tolist()))
        return np.asarray(self._image.read(time, box)[0][tuple((pixels - low).T)])

    def _write(self, time: int, box: Box, ids: np.ndarray) -> None:
        self._image.data[self._image.index(time, box)] = from_czyx(ids[None], self._image.axes)


def _line(points: np.ndarray, box: Box) -> np.ndarray:
    """The pixels of a line within a box, from its start to its end, as an (n, 3) array."""
    low, high = np.transpose(box)
    pixels = [np.empty((0, 3))]
    for start, stop in itertools.pairwise(points):
        axis = int(np.abs(stop - start).argmax())
        if way := (stop - start)[axis]:  # two samples to a pixel, where that axis is in the box
            ends = np.clip([start[axis], stop[axis]], low[axis] - 1, high[axis])
            steps = np.linspace(ends[0], ends[1], 2 + int(2 * np.ptp(ends)))
            pixels.append(start + np.outer((steps - start[axis]) / way, stop - start))
    rounded = np.rint(np.concatenate(pixels))
    return np.asarray(rounded[((rounded >= low) & (rounded < high)).all(axis=1)].astype(int))


def _wall(points: np.ndarray, box: Box, own: np.ndarray, axis: int) -> np.ndarray:
    """Where a line cuts an object that is seen along an axis, with its ends drawn out."""
    shadow = np.asarray(own.any(axis=axis, keepdims=True))
    points = points - [start for start, _ in box]
    points[:, axis] = 0
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
    wall, bounds = np.zeros_like(shadow), whole(shadow.shape)
    wall[tuple(_line(points, bounds).T)] = True
    for end, before in [points[[0, 1]], points[[-1, -2]]] if len(points) > 1 else ():
        far = end + (end - before) / np.abs(end - before).max() * max(shadow.shape)
        onward = _line(np.array([end, far]), bounds)
        wall[tuple(onward[np.logical_and.accumulate(shadow[tuple(onward.T)])].T)] = True
    return np.broadcast_to(wall, own.shape)
