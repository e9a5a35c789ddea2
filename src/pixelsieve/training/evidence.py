"""What the stages say at each scale: on the paint, on held-out paint, and around it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.dataset.samples import CELL, Samples
from pixelsieve.dataset.strokes import scrambled
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import plan_for
from pixelsieve.features.derivatives import GradientMagnitude
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import Graph, PixelSize
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, Span, Triple, extent, grown, hull, whole
from pixelsieve.model.blend import StageMaps, map_node, smoothed
from pixelsieve.model.stage import Stage
from pixelsieve.progress import Progress

_ROWS, _SITES = 6000, 24  # in all; each class gets its share
_CELLS = 4
_MARGIN = 16  # pixels around the paint in which the stages vote
_Z_MARGIN = 3  # the same in planes, if the blend reaches along Z
_GRID_STEP = 7
_EDGES = (GradientMagnitude(2),)


class Evidence(NamedTuple):
    """Blurred margins as (stages, sigmas, classes, pixels), from which a blend is chosen.

    Parameters
    ----------
    samples, folds
        A bounded sample of the labelled pixels, and the fold in which each is held out.
    painted
        The final stages' margins at those pixels.
    held_out
        The margins there of the stages that were trained without the pixel's fold. For a pixel
        that is never held out, they are those of `painted`.
    around
        The final stages' margins on an even grid of points, in some of the painted cells.
    held_around
        The folds' margins on such grid points, close to the pixels that each held out.
    painted_edges, around_edges
        The image's gradient magnitude at the pixels of `painted` and of `around`.
    around_points, held_points
        Where those grid points lie, as `located` gives it. The second has the fold as a sixth row.
    widest_z_sigma
        The widest blur along Z, as in `Blend`.
    """

    samples: Samples
    folds: np.ndarray
    painted: np.ndarray
    held_out: np.ndarray
    around: np.ndarray
    held_around: np.ndarray
    painted_edges: np.ndarray
    around_edges: np.ndarray
    around_points: np.ndarray
    held_points: np.ndarray
    widest_z_sigma: float


class _Visit(NamedTuple):
    """A region in which one fold's stages vote, or the final ones if `fold` is None."""

    fold: int | None
    image: int
    region: Region
    rows: np.ndarray
    has_grid: bool


def gather_evidence(
    data: TrainingSet,
    folds: np.ndarray,
    final: Sequence[Stage],
    fold_stages: Mapping[int, Sequence[Stage]],
    sigmas: tuple[float, ...],
    widest_z_sigma: float,
    by_plane: bool,
    progress: Progress,
) -> Evidence:
    """Run the final stages around the strokes, and each fold's around those that it held out."""
    rows = some_rows(data.samples, len(data.classes), by_plane)
    samples, folds = data.samples.subset(rows), folds[rows]
    visits = [*_final_visits(data, samples), *_fold_visits(data, samples, folds, list(fold_stages))]

    def run(visit: _Visit) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        source, region = data.sources[visit.image], visit.region
        points = np.array(samples.within(visit.rows, region))
        if visit.has_grid:
            points = np.hstack([points, _grid(source, region)])
        stages = final if visit.fold is None else fold_stages[visit.fold]
        planes = _Z_MARGIN if widest_z_sigma else 0
        voted = Region(region.time, grown(region.box, (planes, 0, 0), source.image.volume))
        shift = np.array([[region.box[0].start - voted.box[0].start], [0], [0]])
        maps = blurred_margins(stages, sigmas, widest_z_sigma, source, voted, points + shift)
        corner = np.array([[visit.image, region.time, *(start for start, _ in region.box)]]).T
        grid = corner + np.pad(points[:, len(visit.rows) :], ((2, 0), (0, 0)))
        if visit.fold is not None:
            return maps, None, np.pad(grid, ((0, 1), (0, 0)), constant_values=visit.fold)
        plan = plan_for(_EDGES, source.channels, source.pixel)
        (edges,) = plan.values_at(source.read_for(plan, region), region.box, list(points))
        return maps, edges, grid

    painted = np.zeros((len(final), len(sigmas), len(data.classes), len(rows)), np.float32)
    held_out, painted_edges = painted.copy(), np.zeros(len(rows), np.float32)
    around, held_around, around_edges = [], [painted[..., :0]], []
    around_points, held_points = [], [np.empty((6, 0), int)]
    for done, (visit, (maps, edges, grid)) in enumerate(
        zip(visits, thread_map(run, visits), strict=True), 1
    ):
        count = len(visit.rows)
        held_out[..., visit.rows] = maps[..., :count]  # the final stages come first
        if edges is None:
            held_around.append(maps[..., count:])
            held_points.append(grid)
        else:
            painted[..., visit.rows], painted_edges[visit.rows] = maps[..., :count], edges[:count]
            around.append(maps[..., count:])
            around_edges.append(edges[count:])
            around_points.append(grid)
        progress(done / len(visits), "Estimating the accuracy")
    return Evidence(
        samples,
        folds,
        painted,
        held_out,
        np.concatenate([*around, painted[..., :1]], -1),  # a mask may hide all grid points
        np.concatenate(held_around, -1),
        painted_edges,
        np.concatenate([*around_edges, painted_edges[:1]]),
        np.hstack([*around_points, located(samples)[:, :1]]),
        np.hstack(held_points),
        widest_z_sigma,
    )


def located(samples: Samples) -> np.ndarray:
    """The (5, rows) index of each row's image, and its place along T, Z, Y and X."""
    return np.vstack([samples.images, samples.points])


def blurred_margins(
    stages: Sequence[Stage],
    sigmas: tuple[float, ...],
    widest_z_sigma: float,
    source: FeatureInput,
    region: Region,
    points: np.ndarray,
) -> np.ndarray:
    """The (stages, sigmas, classes, points) margins at ZYX points within a region.

    Votes are mirrored at the region's sides. It has to start at a multiple of 4 along Y and X.
    """
    votes, levels = [], tuple(stage.level(source.pixel) for stage in stages)
    for stage, level in zip(stages, levels, strict=True):
        box = tuple(Span(a >> n, -(-b >> n)) for (a, b), n in zip(region.box, level, strict=True))
        plan = stage.plan(source.pixel)
        loaded = source.read_for(plan, Region(region.time, box))
        votes.append(stage.votes(stage.encoding.bins(plan, loaded, box)))
    depth, height, width = extent(region.box)
    inputs, classes = StageMaps.of(votes, (depth, height, width)), len(votes[0])
    labels = range(1 if classes == 2 else 0, classes)  # two classes' margins mirror each other
    blurring = _blurring(labels, sigmas, widest_z_sigma, source.pixel, levels)
    values = blurring.values_at(inputs, whole(inputs.volume), list(points))
    values = values.reshape(len(stages), len(sigmas), len(labels), points.shape[1])
    return np.concatenate([-values, values], axis=2) if classes == 2 else values


@lru_cache(maxsize=16)
def _blurring(
    labels: range,
    sigmas: tuple[float, ...],
    widest_z_sigma: float,
    pixel: PixelSize,
    levels: tuple[Triple, ...],
) -> Plan:
    graph = Graph(labels.stop, pixel)
    terms = product(enumerate(levels), sigmas, labels)
    return Plan(
        graph,
        [
            smoothed(map_node(graph, stage, label, level), sigma, widest_z_sigma)
            for (stage, level), sigma, label in terms
        ],
    )


def some_rows(samples: Samples, classes: int, by_plane: bool) -> np.ndarray:
    """An even sample of each class's rows, from a bounded number of sites, or of their planes.

    Sites are drawn by their places, so that more paint leaves most of them the same.
    """
    places = located(samples)
    places[3:] //= np.array(CELL[1:])[:, None]
    for site in () if by_plane else samples.sites:
        places[2, site.rows] = site.region.box[0].start
    sites = scrambled(np.dot([1 << 48, 1 << 36, 1 << 24, 1 << 12, 1], places))
    kept = []
    for label in range(classes):
        rows = np.flatnonzero(samples.labels == label)
        rows = rows[sites[rows] <= np.unique(sites[rows])[: max(_SITES // classes, 8)][-1]]
        kept.append(rows[np.argsort(scrambled(rows))[: max(_ROWS // max(classes, 4), 100)]])
    return np.sort(np.concatenate(kept))


def _final_visits(data: TrainingSet, samples: Samples) -> Iterator[_Visit]:
    """Each site, with a grid all over its cell for a few of them. Those take one plane of it."""
    gridded = np.argsort(scrambled(np.arange(len(samples.sites))))[:_CELLS]
    for number, (image, (time, box), rows) in enumerate(samples.sites):
        volume = data.sources[image].image.volume
        region = _surroundings(Region(time, box), volume)
        if number in gridded:
            plane = Span(box[0].start, box[0].start + 1)
            corner = [start - start % side for (start, _), side in zip(box, CELL, strict=True)]
            spans = [
                Span(a, min(a + n, size)) for a, n, size in zip(corner, CELL, volume, strict=True)
            ]
            cell = hull((plane, *spans[1:]), (plane, *region.box[1:]))
            yield _Visit(
                None, image, Region(time, cell), rows if box[0] == plane else rows[:0], True
            )
        if number not in gridded or extent(box)[0] > 1:
            yield _Visit(None, image, region, rows, False)


def _fold_visits(
    data: TrainingSet, samples: Samples, folds: np.ndarray, numbers: list[int]
) -> Iterator[_Visit]:
    for fold in numbers:
        rows = np.flatnonzero(folds == fold)
        for image, region, own in samples.subset(rows).sites if len(rows) else ():
            volume = data.sources[image].image.volume
            yield _Visit(fold, image, _surroundings(region, volume), rows[own], True)


def _surroundings(region: Region, volume: Triple) -> Region:
    planes, *spans = grown(region.box, (0, _MARGIN, _MARGIN), volume)
    return Region(region.time, (planes, *(Span(start - start % 4, stop) for start, stop in spans)))


def _grid(source: FeatureInput, region: Region) -> np.ndarray:
    """The ZYX points of an even grid within a region, where there is data."""
    is_point = np.zeros(extent(region.box), bool)
    is_point[:, _GRID_STEP // 2 :: _GRID_STEP, _GRID_STEP // 2 :: _GRID_STEP] = True
    if (gaps := source.missing(region)) is not None:
        is_point &= ~gaps
    return np.array(np.unravel_index(np.flatnonzero(is_point), is_point.shape))
