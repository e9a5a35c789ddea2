"""The one tiled predictor, for arrays in memory, lazy arrays and clusters.

A *region* is read from the image at once, with its *halo*: the margin that the filters need.
Threads then work through it in pieces and tiles (see `tiling`). The result depends on none of these
cuts.
"""

import math
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import Any, Literal

import numpy as np

from pixelsieve._compiled.simd import padded
from pixelsieve._compiled.threads import thread_map, usable_threads
from pixelsieve._compiled.workspace import Workspace
from pixelsieve.exposure.confidence import ScoreSample
from pixelsieve.exposure.examination import UNEXAMINED, Examination
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.inputs import FeatureInput, LoadedRegion
from pixelsieve.image.boxes import (
    Box,
    Region,
    Span,
    Triple,
    extent,
    grown,
    hull,
    split,
    whole,
    within,
)
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.image.no_data import NoData
from pixelsieve.image.surround import Surround, find_surround
from pixelsieve.model.blend import StageMaps, stage_boxes, winners
from pixelsieve.model.familiarity import Check, check_of, is_telling
from pixelsieve.model.model import Model
from pixelsieve.model.stage import Stage
from pixelsieve.model.tiling import Piece, deep_parts, even_parts, in_order
from pixelsieve.progress import Progress, silent
from pixelsieve.threshold.joining import joined, joining_margin
from pixelsieve.threshold.scene import Scene
from pixelsieve.threshold.threshold import Threshold

Output = Literal["labels", "probabilities", "uncertainty"]

TILE = 512
"""About so many pixels along each side are blended at once."""

_REGION_PIXELS = 1 << 24
# A model that reaches along Z takes the first of these shapes that reads few enough bytes.
_DEEP_REGIONS = ((64, 512, 512), (64, 256, 512), (64, 256, 256), (32, 256, 256))
_DEEP_REGION_BYTES = 384 << 20  # with the halo
_READ_AHEAD_BYTES = 128 << 20  # a larger region is finished before the next is read
_FEW_CLASSES = 6  # their votes fit in memory in larger pieces, of which less is halo
_JOBS_AHEAD = 8  # for each thread, as a piece may take as long as so many tiles

_blend_scores = Workspace()
_threshold_scores = Workspace()

_Finished = tuple[Region, list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Predictor:
    """Segments one checked image with one model, whole or region by region.

    It can be pickled if the image can.

    `examination` holds how the image compares with the training images, and which exposure is
    undone in `source`.

    `cache` keeps each tile's binned features, for models that share their features and bins. It
    must be safe to use from several threads, and belong to one image.

    `surround` holds the corners of a reconstruction outside the scanned cylinder, which a threshold
    leaves out.
    """

    model: Model
    source: FeatureInput
    cache: MutableMapping[Any, np.ndarray] | None = None
    examination: Examination = UNEXAMINED
    surround: Surround | None = None

    @property
    def is_stranger(self) -> bool:
        """Whether the image is unlike all training images. Unlike `check`, it segments nothing."""
        return self.examination.is_stranger

    @property
    def check(self) -> Check:
        """How like the training images the image is, and whether its result needs review.

        Reading it segments a sample of the image, unless those pixels were predicted already.
        """
        if self.examination.confidence is None or not is_telling(self.model):
            return check_of(self.examination)
        for region in self._sample.unseen:
            self.run(region, ())
        return check_of(self.examination, self.model.blend.probabilities(self._sample.scores))

    def found_surround(self) -> Surround | None:
        """Return the corners of the image outside a scanned cylinder, or None if it has none."""
        return self.surround if self.model.threshold else find_surround(self.source.image)

    @cached_property
    def _sample(self) -> ScoreSample:
        """The class scores at a sample of pixels, which every prediction fills in for `check`."""
        return ScoreSample(self.source.image, len(self.model.classes))

    def result_type(self, output: Output) -> tuple[int, np.dtype]:
        """Return the channel count and data type of the labels, probabilities or uncertainty."""
        channels = len(self.model.classes) if output == "probabilities" else 1
        dtype = self.model.label_dtype if output == "labels" else np.dtype(np.float32)
        return channels, dtype

    def result_shape(self, output: Output) -> tuple[int, ...]:
        """Return the shape of the whole labels, uncertainty, or probabilities (classes first)."""
        classes = (len(self.model.classes),) if output == "probabilities" else ()
        return classes + self.source.image.label_shape

    def wrap(self, output: Output, data: Any) -> Image:
        """Make an `Image` of a predicted array, with the input image's axes and pixel size.

        Probabilities have the class axis first, as C.
        """
        image = self.source.image
        if output == "probabilities":
            axes = "C" + image.label_axes
            return replace(image, data=data, axes=axes, channel_names=None, no_data=None)
        marked = NoData((self.model.no_data,) * 2) if output == "labels" else None
        return replace(image.like(data), no_data=marked)

    def regions(self, shape: Triple | None = None) -> list[Region]:
        """Cut the image into regions of the ZYX `shape`, by default one that bounds the memory."""
        image = self.source.image
        boxes = split(whole(image.volume), shape or self.region_shape)
        return [Region(time, box) for time in range(image.size("T")) for box in boxes]

    @property
    def region_shape(self) -> Triple:
        """The default ZYX shape of a region: so large that the filters' margins cost little."""
        _, height, width = self.source.image.volume
        if self.model.is_deep:
            fitting = (one for one in _DEEP_REGIONS if self._bytes_read(one) <= _DEEP_REGION_BYTES)
            return next(fitting, _DEEP_REGIONS[-1])
        side = math.isqrt(_REGION_PIXELS)
        planes = max(1, _REGION_PIXELS // (min(height, side) * min(width, side)))
        return planes, side, side

    def reads(self, region: Region) -> Region:
        """Return the larger region of the image that has to be read to predict `region`."""
        volume = self.source.image.volume
        pixel = self.source.pixel
        probe = self.model.probe
        threshold = self.model.threshold
        boxes = self._voted_boxes(region.box)
        stages = zip(self.model.stages, boxes, strict=False)  # the last box may be the probe's
        needed = [stage.plan(pixel).input_box(box, volume) for stage, box in stages]
        if probe:
            needed.append(probe.viewing.input_box(boxes[-1], volume, pixel))
        if threshold:
            plan = threshold.plan(self.source.channels, pixel, False)
            needed.append(plan.input_box(self._scored_box(region.box), volume))
        return Region(region.time, hull(*needed, region.box))

    def _scored_box(self, box: Box) -> Box:
        """Return the box in which class scores are needed, to give the result in `box`."""
        if self.model.threshold is None:
            return box
        margin = joining_margin(self.model.threshold, self.source.pixel)
        return grown(box, margin, self.source.image.volume)

    def _voted_boxes(self, box: Box) -> list[Box]:
        """Return, for each classifier, the box of its votes that the result in `box` needs."""
        if not self.model.stages:
            return []
        return stage_boxes(self._blending(), self._scored_box(box), self.source.image.volume)

    def run(
        self, region: Region, outputs: Sequence[Output] = ("labels",), progress: Progress = silent
    ) -> list[np.ndarray]:
        """Predict a region's `outputs` (labels, probabilities, uncertainty), as CZYX arrays."""
        types = [self.result_type(output) for output in outputs]
        results = [np.empty((count, *extent(region.box)), dtype) for count, dtype in types]
        for tile, parts in self._finished([region], outputs, progress):
            for result, part in zip(results, parts, strict=True):
                result[:, *within(tile.box, region.box)] = part
        return results

    def compute(self, output: Output = "labels", progress: Progress = silent) -> np.ndarray:
        """Predict the whole image's labels, probabilities or uncertainty, in its axis order."""
        return self.compute_all([output], progress)[output].data

    def compute_all(
        self, outputs: Sequence[Output], progress: Progress = silent
    ) -> dict[Output, Image]:
        """Predict any of labels, probabilities and uncertainty in one pass, each as an `Image`."""
        results = {}
        for output in outputs:
            _, dtype = self.result_type(output)
            results[output] = self.wrap(output, np.empty(self.result_shape(output), dtype))
        for tile, parts in self._finished(self.regions(), outputs, progress):
            for result, part in zip(results.values(), parts, strict=True):
                result.data[result.index(*tile)] = from_czyx(part, result.axes)
        return results

    def _bytes_read(self, shape: tuple[int, ...]) -> int:
        """Count the bytes that are read for a region of this shape in the middle of the image."""
        image = self.source.image
        sides = zip(image.volume, shape, strict=True)
        box = tuple(Span(max(size - n, 0) // 2, min((size + n) // 2, size)) for size, n in sides)
        pixels = math.prod(extent(self.reads(Region(0, box)).box))
        return pixels * image.size("C") * np.dtype(image.data.dtype).itemsize

    def _finished(
        self, regions: list[Region], outputs: Sequence[Output], progress: Progress
    ) -> Iterator[_Finished]:
        """Predict some regions on all threads, and yield each finished tile with its outputs."""
        total = sum(math.prod(extent(region.box)) for region in regions)
        done = 0
        is_large = len(regions) > 1 and self._bytes_read(extent(regions[0].box)) > _READ_AHEAD_BYTES
        groups = [[region] for region in regions] if is_large else [regions]
        for group in groups:
            threads = math.ceil(usable_threads() / len(group))
            jobs = (job for region in group for job in self._jobs(region, outputs, threads))
            for result in thread_map(call, jobs, _JOBS_AHEAD):
                if isinstance(result, tuple):  # the job was a tile, and not a piece
                    done += math.prod(extent(result[0].box))
                    yield result
                progress(done / total, "Segmenting")

    def _jobs(
        self, region: Region, outputs: Sequence[Output], threads: int
    ) -> Iterator[Callable[[], Any]]:
        """Read a region, and list the functions that threads have to call to predict it."""
        loaded = self.source.read(self.reads(region))
        side = 2 * TILE if len(self.model.classes) <= _FEW_CLASSES else TILE
        pieces = []
        for stage, box in zip(self.model.stages, self._voted_boxes(region.box), strict=False):
            vote = partial(self._votes, stage, stage.plan(self.source.pixel), loaded, region.time)
            if stage.encoding.is_deep:
                parts = deep_parts(box, len(stage.encoding.features), threads)
            else:
                parts = even_parts(box, side >> stage.level(self.source.pixel)[2], threads)
            pieces.append([Piece(part, vote) for part in parts])
            side = TILE  # the narrow stage has little halo, and is quicker within the CPU's cache
        tiles = []
        for tile in self._tiles(region.box, threads):
            finish = partial(self._tile, loaded, Region(region.time, tile), outputs, self._sample)
            tiles.append((finish, self._voted_boxes(tile)))
        return in_order(pieces, tiles, usable_threads())

    def _tiles(self, box: Box, threads: int) -> list[Box]:
        """Cut a box into the tiles in which votes are blurred and summed: thick ones for 3D."""
        threshold = self.model.threshold
        if self.model.blend.widest_z_sigma or (threshold and threshold.is_deep):
            return deep_parts(box, len(self.model.classes), threads)
        return even_parts(box, TILE, threads)

    def _blending(self) -> Plan:
        """Return the filter steps that blur the classifiers' votes and sum them to class scores."""
        pixel = self.source.pixel
        return self.model.blend.plan(pixel, self.model.levels(pixel))

    def _votes(
        self, stage: Stage, plan: Plan, loaded: LoadedRegion, time: int, box: Box
    ) -> np.ndarray:
        """Compute a classifier's (classes, Z, Y, X) votes in a box, from cached features if any."""
        if self.cache is None:
            return stage.votes(stage.encoding.bins(plan, loaded, box))
        key = stage.encoding, plan, time, box
        bins = self.cache.get(key)
        if bins is None:
            bins = stage.encoding.bins(plan, loaded, box, is_kept=True)
            self.cache[key] = bins
        return stage.votes(bins)

    def _tile(
        self,
        loaded: LoadedRegion,
        tile: Region,
        outputs: Sequence[Output],
        sample: ScoreSample,
        pieces: list[list[Piece]],
    ) -> _Finished:
        """Compute one tile's class scores from the votes around it, and from those its outputs."""
        box = self._scored_box(tile.box)
        threshold = self.model.threshold
        if threshold is None:
            scores = self._blended(loaded, tile.box, pieces)
        else:
            scores = self._thresholded(threshold, loaded, box)
            if self.model.stages:
                forests = self._blended(loaded, tile.box, pieces)
                scores = joined(threshold, scores, forests, self.source.pixel)
            if self.model.last_bias is not None:
                scores += self.model.last_bias[:, None, None, None]
        if box != tile.box:
            with_margin = scores
            scores = padded((len(scores), *extent(tile.box)))
            scores[...] = with_margin[:, *within(tile.box, box)]
        gaps = loaded.missing(tile.box)
        sample.note(tile, scores, gaps)
        return tile, [self._output(output, scores, gaps) for output in outputs]

    def _blended(self, loaded: LoadedRegion, box: Box, pieces: list[list[Piece]]) -> np.ndarray:
        """Sum the classifiers' blurred votes to scores. This thread's next call overwrites them."""
        probe = self.model.probe
        if probe:
            voted = self._voted_boxes(box)[-1]
            votes = probe.votes(loaded, voted, self.source.pixel, self.cache is not None)
            pieces = [*pieces, [Piece(voted, votes)]]
        maps = StageMaps(pieces, loaded.volume, self.model.blend.vote_weights)
        scored = self._scored_box(box)
        scores = _blend_scores.take((len(self.model.classes), *extent(scored)))
        return self._blending().values(maps, scored, scores)

    def _thresholded(self, threshold: Threshold, loaded: LoadedRegion, box: Box) -> np.ndarray:
        """Compute the threshold's scores in a box. This thread's next call overwrites them."""
        plan = partial(threshold.plan, self.source.channels, self.source.pixel)
        scene = Scene.of(loaded, plan(False).input_box(box, loaded.volume), self.surround)
        scores = _threshold_scores.take((len(self.model.classes), *extent(box)))
        return plan(scene.has_gaps).values(scene, box, scores)

    def _output(self, output: Output, scores: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
        """Turn class scores into one CZYX output, and mark the pixels without data (`gaps`)."""
        if output == "labels":
            result = winners(scores, self.model.classes.astype(self.model.label_dtype))[None]
        elif output == "probabilities":
            result = self.model.blend.probabilities(scores)
        else:
            result = _uncertainty(self.model.blend.probabilities(scores))[None]
        if gaps is not None:
            result[:, gaps] = self.model.no_data if output == "labels" else 0
        return result


def _uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """Return 1 minus the lead of each pixel's most probable class over the second."""
    best = np.zeros_like(probabilities[0])
    second = np.zeros_like(probabilities[0])
    for probability in probabilities:
        second = np.maximum(second, np.minimum(best, probability))
        best = np.maximum(best, probability)
    return 1 - best + second
