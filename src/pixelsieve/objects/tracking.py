"""`track_objects`: keep each object's id from one time point to the next, by overlap."""

import itertools
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.objects.arrays import as_labels, read_objects
from pixelsieve.objects.grid import Grid
from pixelsieve.objects.relations import main_partners, overlaps
from pixelsieve.objects.separation import output_for
from pixelsieve.progress import Progress, silent

DAUGHTER_SHARE = 0.25
"""An object counts as a daughter only if this share of its pixels lies where the mother was."""


def track_objects(
    objects: Any,
    *,
    axes: str | None = None,
    out: Any = None,
    return_divisions: bool = False,
    progress: Progress = silent,
) -> Any:
    """Give an object the same id at all time points.

    Each object continues the object of the time point before that it overlaps most. If several
    continue the same object, that object has divided, and they get new ids. If objects merge, the
    one with the largest overlap goes on. An object that overlaps none gets a new id.

    Parameters
    ----------
    objects : array or Image
        Object ids, such as those of `label_objects`. A lazy array is read in blocks.
    axes
        Letters of TZYX, such as "TYX". They are needed unless `objects` is an `Image` or 4D.
    out : array, optional
        Where to write the ids, as for `label_objects`. It must not be `objects` itself.
    return_divisions
        Whether to return the divisions too.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    tracked : array of uint32
        The same objects, with ids that count from 1 in the order in which they appear.
    divisions : dict
        Only with `return_divisions`: for each daughter's id, that of her mother.

    Examples
    --------
    >>> frames = np.array([[[7, 7, 7, 7, 0, 9]], [[1, 1, 0, 2, 0, 3]]])
    >>> tracked, divisions = track_objects(frames, axes="TYX", return_divisions=True)
    >>> tracked[:, 0].tolist(), divisions
    ([[1, 1, 1, 1, 0, 2], [3, 3, 0, 4, 0, 2]], {3: 1, 4: 1})
    """
    objects = as_labels(objects, axes)
    if "T" not in objects.axes:
        raise InputError(
            f"The objects have the axes {objects.axes}, and so no time. Give `axes`, such as 'TYX'."
        )
    if out is objects.data:
        raise InputError("`out` is the array of the objects themselves. Give another one.")
    result = replace(objects, data=output_for(objects, out))
    new_ids = itertools.count(1)
    tracks: dict[int, int] = {}
    divisions: dict[int, int] = {}
    for time in range(objects.size("T")):
        progress(time / objects.size("T"), "Tracking the objects")
        earlier = tracks
        tracks = {}
        ids, predecessors, mothers = _links(objects, time)
        for object_id in ids:
            if object_id in predecessors:
                tracks[object_id] = earlier[predecessors[object_id]]
            else:
                tracks[object_id] = next(new_ids)
        divisions |= {tracks[object_id]: earlier[mother] for object_id, mother in mothers.items()}
        _write(objects, time, tracks, result)
    return (result.data, divisions) if return_divisions else result.data


def _links(objects: Image, time: int) -> tuple[list[int], dict[int, int], dict[int, int]]:
    """Link one time point's objects to those of the time point before, by overlap.

    Return the ids at `time`, and two dicts from such an id to an earlier id. The first has the
    objects that continue an earlier object, and the second has the daughters of a division.
    """
    now = partial(read_objects, objects, time)
    before = partial(read_objects, objects, max(time - 1, 0))
    shared = overlaps(now, before, Grid.of(objects))
    sizes = shared.groupby("id")["pixels"].sum().to_dict()
    if time == 0:
        return list(sizes), {}, {}
    followers: dict[int, dict[int, int]] = defaultdict(dict)
    for object_id, earlier, pixels in main_partners(shared).to_numpy().tolist():
        followers[earlier][object_id] = pixels
    predecessors: dict[int, int] = {}
    mothers: dict[int, int] = {}
    for earlier, overlap_of in followers.items():
        daughters = [
            object_id
            for object_id, pixels in overlap_of.items()
            if pixels >= DAUGHTER_SHARE * sizes[object_id]
        ]
        if len(daughters) > 1:
            mothers |= dict.fromkeys(daughters, earlier)
        else:
            predecessors[max(overlap_of, key=overlap_of.__getitem__)] = earlier
    return list(sizes), predecessors, mothers


def _write(objects: Image, time: int, tracks: dict[int, int], result: Image) -> None:
    """Copy one time point into `result`, with each object id replaced by its track's id.

    `tracks` maps object ids to track ids. Its keys must be in rising order.
    """
    object_ids = np.array([0, *tracks], np.int64)
    track_ids = np.array([0, *tracks.values()], np.uint32)
    for block in Grid.of(objects).blocks():
        tracked = track_ids[np.searchsorted(object_ids, read_objects(objects, time, block))]
        result.data[result.index(time, block)] = from_czyx(tracked[None], result.axes)
