"""Shares out the work on a region among the threads.

First each stage votes, in *pieces* that do not overlap. Then the votes are blended in *tiles*, each
of which reads the pieces around it. So no pixel is voted on twice for the sake of the blur.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Box, extent, overlap, shares, within

_LEAST_PIXELS = 20_000  # on its own grid; a smaller part is mostly halo and Python
_ENOUGH_PARTS = 4  # for each thread; with so many, it matters little that one thread gets fewer

# Parts for filters along Z: their side, their least and most planes, and their features' bytes.
_DEEP_SIDE = 256
_DEEP_PLANES = (8, 32)
_DEEP_BINS = 32 << 20


def even_parts(box: Box, side: int, threads: int) -> list[Box]:
    """Cut a box into equal parts of about `side` squared pixels, enough to keep threads busy."""
    depth, height, width = extent(box)
    planes = max(1, side * side // (height * width))
    counts = _counts(box, (planes, side, side))
    axis = 0 if depth > counts[0] else 1
    return _for_threads(box, counts, axis, threads)


def deep_parts(box: Box, features: int, threads: int) -> list[Box]:
    """Cut a box into parts for 3D filters: as deep as the memory for so many `features` allows."""
    depth, height, width = extent(box)
    least, most = _DEEP_PLANES
    counts = _counts(box, (depth, _DEEP_SIDE, _DEEP_SIDE))
    planes = _DEEP_BINS * math.prod(counts) // (features * height * width)
    counts[0] = math.ceil(depth / min(max(planes, least), most))
    return _for_threads(box, counts, 1, threads)


def _counts(box: Box, shape: tuple[int, ...]) -> list[int]:
    """Count how many parts of about this ZYX shape fit along each axis of a box."""
    return [max(1, round(size / length)) for size, length in zip(extent(box), shape, strict=True)]


def _for_threads(box: Box, counts: list[int], axis: int, threads: int) -> list[Box]:
    """Cut a box into ZYX `counts` of parts, or more along `axis` so that threads share evenly."""
    sizes = extent(box)
    parts = math.prod(counts)
    while parts % threads and parts < _ENOUGH_PARTS * threads:
        if counts[axis] == sizes[axis] or math.prod(sizes) < (parts + 1) * _LEAST_PIXELS:
            break
        counts[axis] += 1
        parts = math.prod(counts)
    return shares(box, tuple(counts))


class Piece:
    """One classifier's votes in a box. The first thread that asks for them computes them.

    `votes` is a function of the box, or the votes themselves.
    """

    def __init__(self, box: Box, votes: Callable[[Box], np.ndarray] | np.ndarray) -> None:
        self.box = box
        self._votes = votes
        self._lock = threading.Lock()

    def votes(self) -> np.ndarray:
        """Return the (classes, Z, Y, X) votes, after computing them if no thread has done so."""
        with self._lock:
            if not isinstance(self._votes, np.ndarray):
                self._votes = self._votes(self.box)
            return self._votes

    def touches(self, box: Box) -> bool:
        """Tell whether this piece's box overlaps another box."""
        return all(a < d and c < b for (a, b), (c, d) in zip(self.box, box, strict=True))


def in_order(
    pieces: Sequence[Sequence[Piece]],
    tiles: Iterable[tuple[Callable[[list[list[Piece]]], Any], Sequence[Box]]],
    threads: int,
) -> Iterator[Callable[[], Any]]:
    """Order a region's jobs for threads, so that a tile is finished after the votes that it needs.

    `pieces` holds, for each classifier, the boxes whose votes are to be computed. Each of `tiles`
    is a function, with the box of votes that it needs from each classifier, and is called with the
    pieces that touch those boxes. Pieces start earlier, one for each thread at a time, and their
    votes are freed when their last tile is done.
    """
    jobs: deque[Callable[[], Any]] = deque()
    waiting: deque[Callable[[], Any]] = deque()
    started = [0] * len(pieces)
    for finish, boxes in tiles:
        near = []
        for stage, (of_stage, box) in enumerate(zip(pieces, boxes, strict=False)):
            places = [place for place, piece in enumerate(of_stage) if piece.touches(box)]
            stop = max(started[stage], (places[-1] // threads + 1) * threads)
            jobs += [piece.votes for piece in of_stage[started[stage] : stop]]
            near.append([of_stage[place] for place in places])
            started[stage] = stop
        waiting.append(partial(_after_votes, finish, near))
        if len(waiting) > threads:
            jobs.append(waiting.popleft())
    jobs += waiting
    return (jobs.popleft() for _ in range(len(jobs)))  # a job that was handed out is not kept


def _after_votes(finish: Callable[[list[list[Piece]]], Any], pieces: list[list[Piece]]) -> Any:
    """Call the function that finishes a tile, once the classifiers' votes for it are computed.

    The thread that was given a box of votes may not have started it yet. Then this thread computes
    it. That must not happen inside `finish`, because both use the thread's one buffer.
    """
    for of_stage in pieces:
        for piece in of_stage:
            piece.votes()
    return finish(pieces)


def assemble(pieces: Iterable[Piece], box: Box, out: np.ndarray) -> None:
    """Copy one classifier's votes in a box to `out`, from the tiles (`pieces`) that cover it."""
    for piece in pieces:
        if piece.touches(box):
            part = overlap(piece.box, box)
            out[:, *within(part, box)] = piece.votes()[:, *within(part, piece.box)]
