"""Computes a threshold's values on the parts of the training images that it is learnt from.

Those parts are the painted pixels, and a few square *windows*.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.dataset.samples import Samples, Site
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import PixelSize
from pixelsieve.image.boxes import Region, Span, Triple, extent, grown, hull, whole
from pixelsieve.image.surround import Surround, find_surround
from pixelsieve.threshold.scene import Scene
from pixelsieve.threshold.threshold import Threshold
from pixelsieve.threshold.unpainted import unpainted_parts

_SIDE = 112  # of a window, in pixels
_GRID = 3  # windows along each side of the plane; those in the corners show uneven light
_SMALL_PLANE = 400 * 400  # the windows together would be about as large
_MOST_PAINTED = 12  # windows around paint, which show the rare classes
_PLANES = 3  # on either side of a painted plane, if cores extend along Z


class WindowValues(NamedTuple):
    """The brightness or colour values that a threshold reads in a patch of a training image.

    `values` has the shape (colour axes, Z, Y, X). `light` is the uneven illumination, if that is
    undone. `valid` is False at masked and no-data pixels. `rows` and `columns` are the patch's Y
    and X coordinates in the image, scaled from -1 to 1.
    """

    values: np.ndarray
    light: np.ndarray | None
    valid: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


Planner = Callable[[int, PixelSize, bool], Plan]
"""`Threshold.plan` or `Threshold.values_plan`."""


class TrainingImages:
    """Computes a threshold's values and scores on the training images, and caches what it reads.

    `left_out` may hold a mask for each patch of `windows`, of pixels that are not valid there.
    """

    def __init__(self, data: TrainingSet) -> None:
        self.data = data
        self.left_out: list[np.ndarray] = []
        self._surrounds: dict[int, Surround | None] = {}
        self._scenes: dict[tuple[int, Region], Scene] = {}
        self._windows: dict[Hashable, list[WindowValues]] = {}

    def windows(self, threshold: Threshold) -> list[WindowValues]:
        """Compute the values to threshold in patches all over a painted plane, and on strokes."""

        def window(place: tuple[int, Region]) -> WindowValues:
            image, (time, box) = place
            planes = _PLANES if threshold.is_deep else 0
            volume = self.data.sources[image].image.volume
            box = grown(box, (planes, 0, 0), volume)
            region = Region(time, box)
            plan, scene = self._read(threshold.values_plan, image, region, self._scenes.get(place))
            self._scenes[place] = scene
            maps = plan.values(scene, box)
            light = None if threshold.shading is None else maps[-1]
            rows, columns = (2 * np.arange(*box[axis]) / volume[axis] - 1 for axis in (1, 2))
            return WindowValues(maps[: len(threshold.mix)], light, scene.valid(box), rows, columns)

        key = threshold if threshold.shading else threshold.sigma  # only the light needs the tones
        if key not in self._windows:
            places = dict.fromkeys(_places(self.data))
            self._windows[key] = list(thread_map(window, places))
        windows = self._windows[key]
        if not self.left_out:
            return windows
        pairs = zip(windows, self.left_out, strict=True)
        return [one._replace(valid=one.valid & ~part) for one, part in pairs]

    def unpainted(self, threshold: Threshold) -> list[np.ndarray]:
        """Mark what shows no painted class in each patch. The list is empty if nothing does."""
        values = [np.where(one.valid, one.values, np.nan) for one in self.windows(threshold)]
        return unpainted_parts(values, self.painted_values(threshold, self.data.samples))

    def at_paint(self, planner: Planner, samples: Samples, steps: np.ndarray) -> np.ndarray:
        """Sample filtered images at each painted pixel, moved by each of (3, steps) ZYX offsets.

        `planner` makes the plan that computes them: the blurred brightness, or each class's score.
        The result has the shape (filtered images, steps, pixels).
        """

        def values(site: Site) -> np.ndarray:
            margins = tuple(np.abs(steps).max(axis=1).tolist())
            box = grown(site.region.box, margins, self.data.sources[site.image].image.volume)
            region = Region(site.region.time, box)
            points = np.array(samples.within(site.rows, region))[:, None] + steps[..., None]
            points = points.clip(0, np.reshape(extent(box), (3, 1, 1)) - 1)
            plan, scene = self._read(planner, site.image, region)
            results = plan.values_at(scene, box, list(points.reshape(3, -1)))
            return results.reshape(len(results), -1, len(site.rows))

        parts = list(thread_map(values, samples.sites))
        rows = np.concatenate([site.rows for site in samples.sites])
        return np.concatenate(parts, axis=2)[..., np.argsort(rows)]

    def painted_values(self, threshold: Threshold, samples: Samples) -> np.ndarray:
        """Compute the (colour axes, pixels) values that are thresholded, at the painted pixels."""
        values = self.at_paint(threshold.values_plan, samples, np.zeros((3, 1), int))
        return values[: len(threshold.mix), 0]

    def _read(
        self, planner: Planner, image: int, region: Region, scene: Scene | None = None
    ) -> tuple[Plan, Scene]:
        """Return a threshold's filter steps and a region's pixels, from `scene` if it has them."""
        source = self.data.sources[image]
        if image not in self._surrounds:
            self._surrounds[image] = find_surround(source.image)
        plan = planner(source.channels, source.pixel, False)
        box = plan.input_box(region.box, source.image.volume)
        if scene is None or hull(box, scene.box) != scene.box:
            scene = Scene.of(source.read(Region(region.time, box)), box, self._surrounds[image])
        return planner(source.channels, source.pixel, scene.has_gaps), scene


def _places(data: TrainingSet) -> Iterator[tuple[int, Region]]:
    """List the patches on which a threshold is measured, as (image index, region of a plane)."""
    samples = data.samples
    for label in range(min(len(data.classes), _MOST_PAINTED)):
        rows = np.flatnonzero(samples.labels == label)
        row = rows[len(rows) // 2]
        image = int(samples.images[row])
        time, z, y, x = samples.points[:, row].tolist()
        volume = data.sources[image].image.volume
        centres = [(y, x)]
        if label == 0:
            centres += product(*(np.linspace(0, size, _GRID, dtype=int) for size in volume[1:]))
        for centre in centres:
            yield image, Region(time, (Span(z, z + 1), *_square(centre, volume)))


def _square(centre: tuple[int, int], volume: Triple) -> tuple[Span, ...]:
    """Return the Y and X spans of a window around `centre`. A small plane is taken whole."""
    if volume[1] * volume[2] <= _SMALL_PLANE:
        return whole(volume[1:])
    spans = []
    for middle, size in zip(centre, volume[1:], strict=True):
        start = max(0, min(int(middle) - _SIDE // 2, size - _SIDE))
        spans.append(Span(start, min(start + _SIDE, size)))
    return tuple(spans)
