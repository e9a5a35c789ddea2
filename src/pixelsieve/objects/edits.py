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
from pixelsieve.objects.arrays import as_labels
from pixelsieve.objects.grid import Grid
from pixelsieve.objects.pieces import connected
from pixelsieve.objects.regions import region_properties, runs_of

Point = tuple[float, float, float]
"""Pixel coordinates along Z, Y and X. In a 2D image, Z is 0."""

_LEAST_PART = 0.02
"""What a line cuts off becomes an object only if it has this share of the old object's pixels."""


@dataclass(frozen=True)
class _Edit(PlainData):
    """The base of manual edits of objects (split, merge, delete): points and their time point."""

    points: tuple[Point, ...]
    time: int = 0
    least_points: ClassVar[int] = 2

    def __post_init__(self) -> None:
        shapes = {np.shape(point) for point in self.points}
        is_valid = len(self.points) >= self.least_points and shapes == {(3,)}
        if not (is_valid and (np.abs(self.points) < 2**31).all()):
            least = "one" if self.least_points == 1 else "two"
            raise InputError(
                f"The points are {self.points}. Give {least} or more, each as (z, y, x)."
            )
        plain_floats = np.array(self.points, float).tolist()
        object.__setattr__(self, "points", tuple(map(tuple, plain_floats)))


@dataclass(frozen=True)
class Split(_Edit):
    """An edit that cuts an object along a line.

    It cuts the object that has the most pixels under the line. Both ends of the line are extended
    to that object's outline.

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
    """An edit that joins the objects at some points. They all get the id at the first point.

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
    """An edit that removes the objects at some points.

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
    """Split, merge and delete objects, in the order of the edits.

    Objects that no edit touches keep their ids. New objects get ids above the highest so far.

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
    image = as_labels(objects, axes)
    if not in_place:
        image = replace(image, data=np.array(image.data, np.promote_types(image.data.dtype, "u4")))
    edits = list(edits)
    editor = _Editor(image, {edit.time for edit in edits})
    return Edited(image.data, [edit for edit in edits if not editor.apply(edit)])


class _Editor:
    """Applies edits to an image of object ids, in place.

    For each of the given `times`, it keeps a table with rows (id, z0, z1, y0, y1, x0, x1): the
    boxes in which each object lies. So an edit reads only the boxes of its objects.
    """

    def __init__(self, image: Image, times: set[int]) -> None:
        self._image = image
        self._highest_id = 0
        self._boxes_by_time: dict[int, np.ndarray] = {}
        if not times:
            return
        for time in range(image.size("T")):  # the highest id may be at any time point
            rows = []
            for block in Grid.of(image).blocks():
                runs = runs_of(image.read(time, block)[0])
                ids, runs[:, 0] = np.unique(runs[:, 0], return_inverse=True)
                boxes = region_properties(runs, len(ids)).placed(block).boxes
                rows.append(np.column_stack([ids, boxes.reshape(-1, 6)]))
                self._highest_id = max(self._highest_id, int(ids.max(initial=0)))
            if time in times:
                self._boxes_by_time[time] = np.concatenate(rows)

    def apply(self, edit: Edit) -> bool:
        """Apply one edit, and return whether it changed any object."""
        if edit.time not in self._boxes_by_time:
            return False
        if isinstance(edit, Split):
            return self._split(edit)
        points = np.rint(edit.points).astype(int)
        at_points = [int(self._ids_at(edit.time, point[None]).max(initial=0)) for point in points]
        object_ids = [object_id for object_id in dict.fromkeys(at_points) if object_id]
        new_id = 0
        if object_ids and isinstance(edit, Merge):
            new_id = object_ids.pop(0)
        for object_id in object_ids:
            self._relabel(edit.time, object_id, new_id)
        return bool(object_ids)

    def _relabel(self, time: int, old_id: int, new_id: int) -> None:
        """Give all pixels of one object another id, or 0 to delete the object."""
        for box in self._boxes(time, old_id):
            ids = self._image.read(time, box)[0]
            self._write(time, box, np.where(ids == old_id, new_id, ids))
        table = self._boxes_by_time[time]
        table[table[:, 0] == old_id, 0] = new_id

    def _split(self, edit: Split) -> bool:
        """Cut the object under a line. The largest part keeps the id. Return whether it was cut."""
        from scipy import ndimage

        time = edit.time
        points = np.array(edit.points)
        under = self._ids_at(time, _line(points, whole(self._image.volume)))
        candidates, counts = np.unique(under[under > 0], return_counts=True)
        if not len(candidates):
            return False
        object_id = int(candidates[counts.argmax()])
        box = hull(*self._boxes(time, object_id))
        if math.prod(extent(box)) > MAX_CLUMP_PIXELS:
            raise InputError(
                f"The object {object_id} spans more than {MAX_CLUMP_PIXELS:,} pixels, and is too "
                "large to split. Paint a border into the labels instead."
            )
        ids = self._image.read(time, box)[0]
        mask = ids == object_id
        wall = _wall(points, box, mask, "ZYX".index(edit.through))
        parts, _ = connected(mask & ~wall, by_corners=False)

        # Only what lies against the wall can be cut off. The rest goes with its nearest part.
        sides = np.unique(parts[ndimage.binary_dilation(wall & mask) & (parts > 0)])
        sizes = np.bincount(parts.ravel())[sides]
        count = np.count_nonzero(sizes >= _LEAST_PART * mask.sum())
        if count < 2:
            return False
        largest_first = sides[np.argsort(-sizes, kind="stable")]
        new_ids = range(self._highest_id + 1, self._highest_id + count)
        id_of_part = np.zeros(parts.max() + 1, ids.dtype)
        id_of_part[largest_first[:count]] = [object_id, *new_ids]
        nearest = ndimage.distance_transform_edt(
            id_of_part[parts] == 0, return_distances=False, return_indices=True
        )
        self._write(time, box, np.where(mask, id_of_part[parts[tuple(nearest)]], ids))

        rows = np.array([(new_id, *np.ravel(box)) for new_id in new_ids], np.int64)
        self._boxes_by_time[time] = np.concatenate([self._boxes_by_time[time], rows])
        self._highest_id += len(new_ids)
        return True

    def _boxes(self, time: int, object_id: int) -> list[Box]:
        """Return boxes that together hold all pixels of an object."""
        table = self._boxes_by_time[time]
        rows = table[table[:, 0] == object_id, 1:]
        return [tuple(Span(*span) for span in box) for box in rows.reshape(-1, 3, 2).tolist()]

    def _ids_at(self, time: int, pixels: np.ndarray) -> np.ndarray:
        """Return the object ids at (n, 3) ZYX pixels. Pixels outside the image are skipped."""
        pixels = pixels[((pixels >= 0) & (pixels < self._image.volume)).all(axis=1)]
        if not len(pixels):
            return np.zeros(0, int)
        low = pixels.min(axis=0)
        box = tuple(map(Span, low.tolist(), (pixels.max(axis=0) + 1).tolist()))
        return np.asarray(self._image.read(time, box)[0][tuple((pixels - low).T)])

    def _write(self, time: int, box: Box, ids: np.ndarray) -> None:
        self._image.data[self._image.index(time, box)] = from_czyx(ids[None], self._image.axes)


def _line(points: np.ndarray, box: Box) -> np.ndarray:
    """Return the ZYX pixels of a polyline that lie in a box, from start to end, as (n, 3)."""
    low, high = np.transpose(box)
    pixels = [np.empty((0, 3))]
    for start, stop in itertools.pairwise(points):
        axis = int(np.abs(stop - start).argmax())
        way = (stop - start)[axis]
        if way:  # Take two samples for each pixel along the longest axis, within the box.
            ends = np.clip([start[axis], stop[axis]], low[axis] - 1, high[axis])
            steps = np.linspace(ends[0], ends[1], 2 + int(2 * np.ptp(ends)))
            pixels.append(start + np.outer((steps - start[axis]) / way, stop - start))
    rounded = np.rint(np.concatenate(pixels))
    return np.asarray(rounded[((rounded >= low) & (rounded < high)).all(axis=1)].astype(int))


def _wall(points: np.ndarray, box: Box, mask: np.ndarray, axis: int) -> np.ndarray:
    """Return the pixels of a box that a polyline cuts, in all planes along `axis`.

    `mask` is the object in the box. Each end of the line is extended until it leaves the object's
    projection along `axis`.
    """
    projection = np.asarray(mask.any(axis=axis, keepdims=True))
    points = points - [start for start, _ in box]
    points[:, axis] = 0
    has_moved = np.append(True, np.diff(points, axis=0).any(axis=1))
    points = points[has_moved]
    bounds = whole(projection.shape)
    wall = np.zeros_like(projection)
    wall[tuple(_line(points, bounds).T)] = True
    if len(points) > 1:
        for end, before in (points[[0, 1]], points[[-1, -2]]):
            far = end + (end - before) / np.abs(end - before).max() * max(projection.shape)
            onward = _line(np.array([end, far]), bounds)
            is_still_inside = np.logical_and.accumulate(projection[tuple(onward.T)])
            wall[tuple(onward[is_still_inside].T)] = True
    return np.broadcast_to(wall, mask.shape)
