"""The one tiled predictor, for arrays in memory, lazy arrays and clusters.

A *region* is read from the image in one piece, with its halo. It is then worked through in
*tiles*, one for each thread. The result does not depend on either.
"""

import math
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pixelsieve._compiled.threads import thread_count, thread_map
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.inputs import FeatureInput, LoadedRegion
from pixelsieve.image.boxes import Region, Triple, extent, hull, split, whole, within
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.image.no_data import NoData
from pixelsieve.model.blend import StageMaps, stage_boxes, winners
from pixelsieve.model.familiarity import UNCHECKED, Check
from pixelsieve.model.model import Model
from pixelsieve.progress import Progress, silent

Output = Literal["labels", "probabilities", "uncertainty"]

TILE = 512
_TILE_PIXELS = 1 << 18
_DEEP_TILE = (32, 256, 256)
_REGION_PIXELS = 1 << 24
_DEEP_REGION = (64, 512, 512)
_LEAST_TILE_PIXELS = 1 << 14
_DEEP_MAPS = 256  # planes times classes in a deep tile
_FEW_CLASSES = 6  # their maps fit in memory in larger tiles, of which less is halo


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model bound to one checked image. It can be pickled if the image can.

    `check` says how familiar the image is, and which exposure is undone in `source`.

    `cache` keeps each tile's binned features, for models that share an `Encoding`. It must be safe
    to use from several threads, and belong to one image.
    """

    model: Model
    source: FeatureInput
    cache: MutableMapping[Any, np.ndarray] | None = None
    check: Check = UNCHECKED

    def result_type(self, output: Output) -> tuple[int, np.dtype]:
        """The number of channels of an output, and its type."""
        channels = len(self.model.classes) if output == "probabilities" else 1
        return channels, self.model.label_dtype if output == "labels" else np.dtype(np.float32)

    def result_shape(self, output: Output) -> tuple[int, ...]:
        """The shape of an output for the whole image, along the axes of `wrap`."""
        classes = (len(self.model.classes),) if output == "probabilities" else ()
        return classes + self.source.image.label_shape

    def wrap(self, output: Output, data: Any) -> Image:
        """An array for an output, with the image's geometry. Probabilities have C first."""
        image = self.source.image
        if output == "probabilities":
            axes = "C" + image.label_axes
            return replace(image, data=data, axes=axes, channel_names=None, no_data=None)
        marked = NoData((self.model.no_data,) * 2) if output == "labels" else None
        return replace(image.like(data), no_data=marked)

    def regions(self, shape: Triple | None = None) -> list[Region]:
        """Regions that cover the image: cells of `shape`, or of a size that bounds the memory."""
        image = self.source.image
        boxes = split(whole(image.volume), shape or self.region_shape)
        return [Region(time, box) for time in range(image.size("T")) for box in boxes]

    @property
    def region_shape(self) -> Triple:
        """A ZYX shape that is large enough for the halo to cost little."""
        _, height, width = self.source.image.volume
        if self.model.encoding.is_deep:
            return _DEEP_REGION
        side = math.isqrt(_REGION_PIXELS)
        return max(1, _REGION_PIXELS // (min(height, side) * min(width, side))), side, side

    def reads(self, region: Region) -> Region:
        """The part of the image on which a region's result depends."""
        volume = self.source.image.volume
        features, blending = self._plans()
        boxes = stage_boxes(blending, region.box, volume)
        needed = [plan.input_box(box, volume) for plan, box in zip(features, boxes, strict=False)]
        if probe := self.model.probe:
            needed.append(probe.viewing.input_box(boxes[-1], volume, self.source.pixel))
        return Region(region.time, hull(*needed, region.box))

    def run(
        self, region: Region, outputs: Sequence[Output] = ("labels",), progress: Progress = silent
    ) -> list[np.ndarray]:
        """The outputs for one region, each as a CZYX array."""
        types = [self.result_type(output) for output in outputs]
        results = [np.empty((count, *extent(region.box)), dtype) for count, dtype in types]
        for box, parts in self._finished([region], outputs, progress):
            for result, part in zip(results, parts, strict=True):
                result[(slice(None), *within(box.box, region.box))] = part
        return results

    def compute(self, output: Output = "labels", progress: Progress = silent) -> np.ndarray:
        """One output for the whole image, in the image's own axis order."""
        return self.compute_all([output], progress)[output].data

    def compute_all(
        self, outputs: Sequence[Output], progress: Progress = silent
    ) -> dict[Output, Image]:
        """Several outputs from one pass over the whole image."""
        results = {
            output: self.wrap(
                output, np.empty(self.result_shape(output), self.result_type(output)[1])
            )
            for output in outputs
        }
        for tile, parts in self._finished(self.regions(), outputs, progress):
            for result, part in zip(results.values(), parts, strict=True):
                result.data[result.index(*tile)] = from_czyx(part, result.axes)
        return results

    def _finished(
        self, regions: list[Region], outputs: Sequence[Output], progress: Progress
    ) -> Iterator[tuple[Region, list[np.ndarray]]]:
        total = sum(math.prod(extent(region.box)) for region in regions)
        plans, shape, done = self._plans(), self._tile_shape(total), 0

        def tiles() -> Iterator[tuple[LoadedRegion, Region]]:
            for region in regions:
                loaded = self.source.read(self.reads(region))
                yield from ((loaded, Region(region.time, box)) for box in split(region.box, shape))

        def finish(job: tuple[LoadedRegion, Region]) -> tuple[Region, list[np.ndarray]]:
            loaded, tile = job
            scores, gaps = self._scores(plans, loaded, tile), loaded.missing(tile.box)
            return tile, [self._output(output, scores, gaps) for output in outputs]

        for tile, parts in thread_map(finish, tiles()):
            done += math.prod(extent(tile.box))
            progress(done / total, "Segmenting")
            yield tile, parts

    def _tile_shape(self, total: int) -> Triple:
        """Equal tiles of about the usual size, and enough of them to keep every core busy."""
        if self.cache is not None:
            return 1, TILE, TILE
        is_deep = self.model.encoding.is_deep
        depth, height, width = volume = self.source.image.volume
        planes = max(1, _TILE_PIXELS // (height * width))
        length = 2 * TILE if len(self.model.classes) <= _FEW_CLASSES else TILE
        deep = (max(4, min(_DEEP_TILE[0], _DEEP_MAPS // len(self.model.classes))), *_DEEP_TILE[1:])
        usual = deep if is_deep else (planes, length, length)
        if max(volume) > 4 * TILE:
            return usual
        counts = [max(1, round(size / side)) for size, side in zip(volume, usual, strict=True)]
        least = _LEAST_TILE_PIXELS << min(s.level(self.source.pixel)[1] for s in self.model.stages)
        axis = 0 if planes > 1 and depth > 1 and not is_deep else 1
        while (tiles := math.prod(counts)) % thread_count() and total > tiles * least:
            if tiles > 4 * thread_count() or counts[axis] >= volume[axis]:
                break
            counts[axis] += 1
        # Along an axis with several regions, other tiles would be cut into slivers at their edges.
        sides = zip(volume, counts, usual, self.region_shape, strict=True)
        z, y, x = (
            side if is_deep and size > most else -(-size // count)
            for size, count, side, most in sides
        )
        return z, y, x

    def _plans(self) -> tuple[list[Plan], Plan]:
        """The plans of each stage's features, and of the blend."""
        stages, pixel = self.model.stages, self.source.pixel
        blending = self.model.blend.plan(pixel, self.model.levels(pixel))
        return [stage.plan(pixel) for stage in stages], blending

    def _scores(
        self, plans: tuple[list[Plan], Plan], loaded: LoadedRegion, tile: Region
    ) -> np.ndarray:
        (features, blending), maps = plans, []
        boxes = stage_boxes(blending, tile.box, loaded.volume)
        for stage, plan, box in zip(self.model.stages, features, boxes, strict=False):
            key = stage.encoding, plan, tile.time, box
            bins = None if self.cache is None else self.cache.get(key)
            if bins is None:
                bins = stage.encoding.bins(plan, loaded, box)
                if self.cache is not None:
                    self.cache[key] = bins
            maps.append(self.model.blend.maps(stage.votes(bins)))
        if probe := self.model.probe:
            votes = probe.votes(loaded, boxes[-1], self.source.pixel, self.cache is not None)
            maps.append(self.model.blend.maps(votes))
        return blending.values(StageMaps(maps, boxes, loaded.volume), tile.box)

    def _output(self, output: Output, scores: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
        if output == "labels":
            result = winners(scores, self.model.classes.astype(self.model.label_dtype))[None]
        else:
            result = self.model.blend.probabilities(scores)
        if output == "uncertainty":
            best, second = np.zeros_like(result[0]), np.zeros_like(result[0])
            for share in result:
                second = np.maximum(second, np.minimum(best, share))
                best = np.maximum(best, share)
            result = (1 - best + second)[None]
        if gaps is not None:
            result[:, gaps] = self.model.no_data if output == "labels" else 0
        return result
