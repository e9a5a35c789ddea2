"""`measure_objects`: a table with one row for each object."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelsieve.image.axes import Spacing, matched
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.model.objects import MAX_CLUMP_PIXELS
from pixelsieve.objects.arrays import paired, read_ids, read_objects
from pixelsieve.objects.grid import Grid
from pixelsieve.objects.medians import medians_of
from pixelsieve.objects.regions import box_pixels
from pixelsieve.objects.relations import beside_no_data, main_partners, overlaps
from pixelsieve.objects.tallies import Convexity, Tally, tally
from pixelsieve.progress import Progress, shared_out, silent

if TYPE_CHECKING:
    import pandas as pd

Columns = Iterator[tuple[str, Any]]

_LENGTH_POWERS = {
    "area": 2,
    "volume": 3,
    "equivalent_diameter": 1,
    "axis_major_length": 1,
    "axis_minor_length": 1,
    "perimeter": 1,
    "surface_area": 2,
    "concavity": 1,
    "feret_length": 1,
    "feret_width": 1,
}

PLACE_COLUMNS = (
    "time",
    "id",
    "parent",
    "divided_from",
    "specks_dropped",
    "specks_below",
    *(f"{name}_{axis}" for name in ("centroid", "start", "stop") for axis in "zyx"),
)
"""The numeric columns that identify or locate an object, and do not describe the object."""

_NEARLY_ZERO = 1e-7  # a divisor below this share of the dividend is 0 but for rounding


def length_power(column: str) -> int:
    """Return 1 for a column of lengths, 2 for areas, 3 for volumes, and 0 for any other column."""
    return _LENGTH_POWERS.get(column.partition("_of_")[0], 0)


def measure_objects(
    objects: Any,
    image: Any = None,
    *,
    labels: Any = None,
    parents: Any = None,
    children: Mapping[Any, Any] | None = None,
    class_ids: Sequence[int] | None = None,
    class_name: str = "",
    axes: str | None = None,
    spacing: Spacing = None,
    max_clump_pixels: int = MAX_CLUMP_PIXELS,
    progress: Progress = silent,
) -> "pd.DataFrame":
    """Measure the size, shape and intensity of each object, by scikit-image's definitions.

    Parameters
    ----------
    objects : array or Image
        Object ids, with 0 outside the objects. A lazy array is read in blocks. One plane serves
        all frames of a movie.
    image : array or Image, optional
        The pixels, and the pixel size if `objects` has none.
    labels : array or Image, optional
        Class ids. They add ``area_of_ID`` or ``volume_of_ID``: each object's part in each class.
    parents : array or Image, optional
        Other objects. They add ``parent``: the one that covers most of each object, or 0.
    children : dict, optional
        Other objects by a name. Each adds ``count_of_NAME``: how many lie mostly in each object.
    class_ids
        The classes that get a column. By default they are all that occur in `labels`.
    class_name
        What the column ``class`` says.
    axes, spacing
        As for `label_objects`.
    max_clump_pixels
        The limit that `label_objects` had. An object with a larger box is marked ``too_large``.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    pandas.DataFrame
        A row for each time point and id, in that order. The manual's page on objects describes
        the columns.

    References
    ----------
    .. [1] S. van der Walt et al., "scikit-image: image processing in Python", PeerJ 2:e453, 2014.

    Examples
    --------
    >>> ids = np.array([[1, 1, 0], [0, 0, 2]])
    >>> image = Image(10.0 * ids, "YX", (0.5, 0.5), "µm", channel_names=("DAPI",))
    >>> measure_objects(ids, image)[["id", "area", "unit", "mean_DAPI"]]
       id  area unit  mean_DAPI
    0   1  0.50   µm       10.0
    1   2  0.25   µm       20.0
    """
    import pandas as pd

    objects, image = paired(objects, image, axes, spacing, repeat=True)
    grid = Grid.of(objects)

    def aligned(ids: Any, subject: str) -> Image:
        return matched(ids, objects, f"The {subject} have", repeat=grid.ndim == 2)

    if labels is not None:
        labels = aligned(labels, "labels")
        class_ids = _classes_in(labels) if class_ids is None else class_ids
    if parents is not None:
        parents = aligned(parents, "parents")
    children = {name: aligned(ids, "children") for name, ids in (children or {}).items()}
    sources = [source for source in (labels, image) if source is not None]
    tables = []
    for time, share in shared_out(progress, range(objects.size("T"))):
        sums, hulls = tally(objects, image, sources, time, share)
        beside_gaps = beside_no_data(partial(read_objects, objects, time), sources, time, grid)
        columns = {
            "image": (image or objects).name,
            "time": time,
            "id": sums.ids,
            "class": class_name,
            "unit": grid.unit,
            **dict(_position_columns(sums, grid)),
            **dict(_shape_columns(sums, hulls, grid)),
            "touches_edge": grid.touches_edge(sums.boxes) | np.isin(sums.ids, beside_gaps),
            "too_large": box_pixels(sums.boxes) > max_clump_pixels,
        }
        if image is not None:
            medians = medians_of(objects, image, time, sums.ids, sums.sizes)
            columns |= _intensity_columns(sums, medians, image)
        if labels is not None:
            columns |= _class_columns(objects, labels, class_ids or (), time, sums.ids)
        if parents is not None:
            parent_ids = _parents(objects, parents, time)
            columns["parent"] = parent_ids.reindex(sums.ids, fill_value=0).to_numpy()
        for name, ids in children.items():
            counts = _parents(ids, objects, time).value_counts()
            columns[f"count_of_{name}"] = counts.reindex(sums.ids, fill_value=0).to_numpy()
        tables.append(pd.DataFrame(columns, copy=False))
    return pd.concat(tables, ignore_index=True)


def _classes_in(labels: Image) -> list[int]:
    """Return the class ids that occur in a label image, without no-data, in rising order."""
    class_ids: set[int] = set()
    for time, block in product(range(labels.size("T")), Grid.of(labels).blocks()):
        pixels = labels.read(time, block)
        ids = pixels[0]
        if labels.no_data:
            ids = ids[~labels.no_data.where(Region(time, block), pixels)]
        class_ids.update(map(int, np.unique(ids)))
    return sorted(class_ids)


def _class_columns(
    objects: Image, labels: Image, class_ids: Sequence[int], time: int, ids: np.ndarray
) -> Columns:
    """Yield a column for each class: the area or volume that each object has in that class."""
    grid = Grid.of(objects)
    shared = overlaps(partial(read_objects, objects, time), partial(read_ids, labels, time), grid)
    for class_id in class_ids:
        pixels = shared[shared["other"] == class_id].set_index("id")["pixels"]
        sizes = pixels.reindex(ids, fill_value=0).to_numpy() * grid.pixel
        yield f"{'area' if grid.ndim == 2 else 'volume'}_of_{class_id}", sizes


def _parents(objects: Image, parents: Image, time: int) -> "pd.Series":
    """Return, by object id, the id in `parents` that covers most of the object, if any does."""
    read_parents = partial(read_objects, parents, time)
    shared = overlaps(partial(read_objects, objects, time), read_parents, Grid.of(objects))
    return main_partners(shared).set_index("id")["other"]


def _position_columns(sums: Tally, grid: Grid) -> Columns:
    """Yield the columns of the centroid, in the grid's unit, and of the bounding box, in pixels."""
    axes = list(enumerate("zyx"))[-grid.ndim :]
    for axis, letter in axes:
        yield f"centroid_{letter}", sums.centres[:, axis] * grid.spacing[axis]
    for end, name in enumerate(("start", "stop")):
        for axis, letter in axes:
            yield f"{name}_{letter}", sums.boxes[:, axis, end]


def _shape_columns(sums: Tally, hulls: Convexity, grid: Grid) -> Columns:
    """Yield the name and the values of each column of size and shape, in the grid's unit."""
    ndim = grid.ndim
    sizes = sums.sizes * grid.pixel
    radii = (sizes / grid.ball(1)) ** (1 / ndim)
    scatters = (sums.scatters * np.outer(grid.spacing, grid.spacing))[:, -ndim:, -ndim:]
    variances = np.linalg.eigvalsh(scatters).clip(0) / sums.sizes[:, None]
    minor, major = 2 * np.sqrt((ndim + 2) * variances[:, [0, -1]].T)
    ball_surfaces = ndim * sizes / radii  # in a plane, the perimeter of the disc of equal area
    # Like the other shapes, it is that of the visible piece. Without its cuts it could exceed 1.
    sphericity = _ratio(ball_surfaces, sums.outlines + sums.cuts)
    yield "pixels", sums.sizes
    yield "area" if ndim == 2 else "volume", sizes
    yield "equivalent_diameter", 2 * radii
    yield "axis_major_length", major
    yield "axis_minor_length", minor
    yield "aspect_ratio", _ratio(major, minor)
    yield "feret_length", hulls.ferets[:, 0]
    yield "feret_width", hulls.ferets[:, 1]
    yield "perimeter" if ndim == 2 else "surface_area", sums.outlines
    yield "roundness", sphericity**2 if ndim == 2 else sphericity
    yield "solidity", sums.sizes / hulls.sizes
    yield "concavity", hulls.concavities


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return `above` / `below`, with NaN where `below` is 0 or only a rounding error."""
    is_defined = below > _NEARLY_ZERO * above
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=is_defined))


def _intensity_columns(sums: Tally, medians: np.ndarray, image: Image) -> Columns:
    """Yield each channel's mean, standard deviation, sum, minimum, maximum and median column."""
    for channel, name in enumerate(_channel_names(image)):
        has_data = sums.counts[:, channel] > 0
        counts = np.where(has_data, sums.counts[:, channel], np.nan)
        yield f"mean_{name}", sums.sums[:, channel] / counts
        yield f"std_{name}", np.sqrt(sums.squares[:, channel] / counts)
        yield f"sum_{name}", sums.sums[:, channel]
        yield f"min_{name}", np.where(has_data, sums.lows[:, channel], np.nan)
        yield f"max_{name}", np.where(has_data, sums.highs[:, channel], np.nan)
        yield f"median_{name}", medians[:, channel]


def _channel_names(image: Image) -> list[str]:
    """Return a unique name for each channel. A name that repeats gets the channel's number."""
    count = image.size("C")
    unnamed = ["intensity"] if count == 1 else [f"channel_{n}" for n in range(1, count + 1)]
    stated = image.channel_names or unnamed
    names = [name or default for name, default in zip(stated, unnamed, strict=True)]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
