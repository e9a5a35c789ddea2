"""Collects the stages' blurred margins: at painted pixels, at held-out ones, and around them.

A *visit* runs one set of stages on one region. The *grid* is a regular set of points around the
strokes, which stands for the unpainted image.
"""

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

# So many painted pixels and sites are used in all. Each class gets its share, but at least so many.
_ROWS = 6000
_SITES = 24
_LEAST_CLASS_ROWS = 100
_LEAST_CLASS_SITES = 8
_LEAST_SHARES = 4  # with fewer classes, no class gets more rows than with so many

_CELLS = 4  # in so many painted cells, the final stages vote on a grid
_GRID_STEP = 7  # in pixels
_MARGIN = 16  # pixels around the paint in which the stages vote
_Z_MARGIN = 3  # the same in planes, if the blend reaches along Z
_EDGES = (GradientMagnitude(2),)


class Evidence(NamedTuple):
    """The classifiers' outputs at and around the strokes, from which their weights are chosen.

    The outputs are margins (each class's lead over the next), blurred with several sigmas. Their
    arrays have the shape (classifiers, sigmas, classes, pixels).

    Parameters
    ----------
    samples, folds
        A bounded sample of the labelled pixels, and the fold in which each is held out.
    painted
        The final classifiers' margins at those pixels.
    held_out
        The margins there of the classifiers that were trained without the pixel's fold. For a pixel
        that is never held out, they are those of `painted`.
    around
        The final classifiers' margins on an even grid of points, around some of the strokes.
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
    """A region to classify with one cross-validation fold's classifiers, or the final (None)."""

    fold: int | None
    image: int
    region: Region
    rows: np.ndarray
    has_grid: bool


class _Visited(NamedTuple):
    """Class leads and gradient magnitudes in one region: at painted pixels, then on a grid.

    `grid` holds the grid's (5, n) image indices and TZYX positions. `edges`, the gradient
    magnitudes, is None for the classifiers of a cross-validation fold.
    """

    margins: np.ndarray
    edges: np.ndarray | None
    grid: np.ndarray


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
    """Run the classifiers at and around the strokes, and blur their outputs with each sigma.

    The `final` classifiers run on a sample of all strokes. Each fold's classifiers run on the
    strokes that they were trained without. `by_plane` is as in `some_rows`.
    """
    rows = some_rows(data.samples, len(data.classes), by_plane)
    samples = data.samples.subset(rows)
    folds = folds[rows]
    visits = [*_final_visits(data, samples), *_fold_visits(data, samples, folds, list(fold_stages))]

    def run(visit: _Visit) -> _Visited:
        stages = final if visit.fold is None else fold_stages[visit.fold]
        return _visited(visit, stages, sigmas, widest_z_sigma, data.sources[visit.image], samples)

    painted = np.zeros((len(final), len(sigmas), len(data.classes), len(rows)), np.float32)
    held_out = painted.copy()
    painted_edges = np.zeros(len(rows), np.float32)
    around = []
    around_edges = []
    around_points = []
    held_around = [painted[..., :0]]
    held_points = [np.empty((6, 0), int)]
    results = zip(visits, thread_map(run, visits), strict=True)
    for done, (visit, (margins, edges, grid)) in enumerate(results, 1):
        count = len(visit.rows)
        held_out[..., visit.rows] = margins[..., :count]  # a fold overwrites the final stages
        if edges is None:
            held_around.append(margins[..., count:])
            held_points.append(np.vstack([grid, np.full(grid.shape[1], visit.fold)]))
        else:
            painted[..., visit.rows] = margins[..., :count]
            painted_edges[visit.rows] = edges[:count]
            around.append(margins[..., count:])
            around_edges.append(edges[count:])
            around_points.append(grid)
        progress(done / len(visits), "Estimating the accuracy")
    # One painted pixel joins the grid, as a mask may hide all grid points.
    return Evidence(
        samples=samples,
        folds=folds,
        painted=painted,
        held_out=held_out,
        around=np.concatenate([*around, painted[..., :1]], -1),
        held_around=np.concatenate(held_around, -1),
        painted_edges=painted_edges,
        around_edges=np.concatenate([*around_edges, painted_edges[:1]]),
        around_points=np.hstack([*around_points, located(samples)[:, :1]]),
        held_points=np.hstack(held_points),
        widest_z_sigma=widest_z_sigma,
    )


def _visited(
    visit: _Visit,
    stages: Sequence[Stage],
    sigmas: tuple[float, ...],
    widest_z_sigma: float,
    source: FeatureInput,
    samples: Samples,
) -> _Visited:
    """Classify one region. Return the blurred class leads at its painted pixels and on a grid."""
    region = visit.region
    points = np.array(samples.within(visit.rows, region))
    if visit.has_grid:
        points = np.hstack([points, _grid(source, region)])
    planes = _Z_MARGIN if widest_z_sigma else 0
    voted = Region(region.time, grown(region.box, (planes, 0, 0), source.image.volume))
    shift = np.array([[region.box[0].start - voted.box[0].start], [0], [0]])
    margins = blurred_margins(stages, sigmas, widest_z_sigma, source, voted, points + shift)
    corner = np.array([[visit.image, region.time, *(start for start, _ in region.box)]]).T
    grid = corner + np.pad(points[:, len(visit.rows) :], ((2, 0), (0, 0)))
    if visit.fold is not None:
        return _Visited(margins, None, grid)
    plan = plan_for(_EDGES, source.channels, source.pixel)
    (edges,) = plan.values_at(source.read_for(plan, region), region.box, list(points))
    return _Visited(margins, edges, grid)


def located(samples: Samples) -> np.ndarray:
    """Return a (5, pixels) array: each training pixel's image index, and its T, Z, Y and X."""
    return np.vstack([samples.images, samples.points])


def blurred_margins(
    stages: Sequence[Stage],
    sigmas: tuple[float, ...],
    widest_z_sigma: float,
    source: FeatureInput,
    region: Region,
    points: np.ndarray,
) -> np.ndarray:
    """Classify a region, blur each class's lead over the next, and read it at some ZYX points.

    The result has the shape (classifiers, sigmas, classes, points). Votes are mirrored at the
    region's sides. The region has to start at a multiple of 4 along Y and X.
    """
    levels = tuple(stage.level(source.pixel) for stage in stages)
    votes = []
    for stage, level in zip(stages, levels, strict=True):
        box = tuple(Span(a >> n, -(-b >> n)) for (a, b), n in zip(region.box, level, strict=True))
        plan = stage.plan(source.pixel)
        loaded = source.read_for(plan, Region(region.time, box))
        votes.append(stage.votes(stage.encoding.bins(plan, loaded, box)))
    depth, height, width = extent(region.box)
    inputs = StageMaps.of(votes, (depth, height, width))
    classes = len(votes[0])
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
    """Build the filter steps that blur each classifier's map of each class with each sigma."""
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
    """Return the indices of a random subset of each class's training pixels, in a few regions.

    With `by_plane`, each plane of a region counts as a region of its own. Regions are chosen by
    their positions, so that more strokes leave most of them the same.
    """
    places = located(samples)
    places[3:] //= np.array(CELL[1:])[:, None]
    if not by_plane:
        for site in samples.sites:
            places[2, site.rows] = site.region.box[0].start
    site_keys = scrambled(np.dot([1 << 48, 1 << 36, 1 << 24, 1 << 12, 1], places))
    most_sites = max(_SITES // classes, _LEAST_CLASS_SITES)
    most_rows = max(_ROWS // max(classes, _LEAST_SHARES), _LEAST_CLASS_ROWS)
    kept = []
    for label in range(classes):
        rows = np.flatnonzero(samples.labels == label)
        highest_key = np.unique(site_keys[rows])[:most_sites][-1]
        rows = rows[site_keys[rows] <= highest_key]
        kept.append(rows[np.argsort(scrambled(rows))[:most_rows]])
    return np.sort(np.concatenate(kept))


def _final_visits(data: TrainingSet, samples: Samples) -> Iterator[_Visit]:
    """List the regions in which the final classifiers run: the surroundings of all strokes.

    For a few of those, they also run on a grid of points all over the strokes' tile, in one plane.
    """
    gridded = np.argsort(scrambled(np.arange(len(samples.sites))))[:_CELLS]
    for number, (image, (time, box), rows) in enumerate(samples.sites):
        volume = data.sources[image].image.volume
        region = _surroundings(Region(time, box), volume)
        if number not in gridded:
            yield _Visit(None, image, region, rows, has_grid=False)
            continue
        plane = Span(box[0].start, box[0].start + 1)
        corner = [start - start % side for (start, _), side in zip(box, CELL, strict=True)]
        spans = [Span(a, min(a + n, size)) for a, n, size in zip(corner, CELL, volume, strict=True)]
        cell = Region(time, hull((plane, *spans[1:]), (plane, *region.box[1:])))
        if box[0] == plane:
            yield _Visit(None, image, cell, rows, has_grid=True)
        else:
            yield _Visit(None, image, cell, rows[:0], has_grid=True)
            yield _Visit(None, image, region, rows, has_grid=False)


def _fold_visits(
    data: TrainingSet, samples: Samples, folds: np.ndarray, numbers: list[int]
) -> Iterator[_Visit]:
    """List the regions in which each fold's classifiers run: around the strokes it held out."""
    for fold in numbers:
        rows = np.flatnonzero(folds == fold)
        if not len(rows):
            continue
        for image, region, in_site in samples.subset(rows).sites:
            volume = data.sources[image].image.volume
            yield _Visit(fold, image, _surroundings(region, volume), rows[in_site], has_grid=True)


def _surroundings(region: Region, volume: Triple) -> Region:
    """Grow a region by a margin in the plane, and let it start at a multiple of 4."""
    planes, *spans = grown(region.box, (0, _MARGIN, _MARGIN), volume)
    return Region(region.time, (planes, *(Span(start - start % 4, stop) for start, stop in spans)))


def _grid(source: FeatureInput, region: Region) -> np.ndarray:
    """Return the (3, n) ZYX points of an even grid in a region, without masked and no-data ones."""
    is_point = np.zeros(extent(region.box), bool)
    is_point[:, _GRID_STEP // 2 :: _GRID_STEP, _GRID_STEP // 2 :: _GRID_STEP] = True
    gaps = source.missing(region)
    if gaps is not None:
        is_point &= ~gaps
    return np.array(np.unravel_index(np.flatnonzero(is_point), is_point.shape))
