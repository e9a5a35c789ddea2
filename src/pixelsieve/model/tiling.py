"""How the work on a region is shared out among the threads.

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
_DEEP_SIDE, _DEEP_PLANES = 256, (8, 32)  # the least and the most
_DEEP_BINS = 32 << 20


def even_parts(box: Box, side: int, threads: int) -> list[Box]:
    """Cut a box into equal parts of about `side` squared pixels, enough to keep threads busy."""
    depth, height, width = extent(box)
    counts = _counts(box, (max(1, side * side // (height * width)), side, side))
    return _for_threads(box, counts, 0 if depth > counts[0] else 1, threads)


def deep_parts(box: Box, features: int, threads: int) -> list[Box]:
    """The same for filters along Z. The parts are as deep as the memory for their bins allows."""
    (depth, height, width), (least, most) = extent(box), _DEEP_PLANES
    counts = _counts(box, (depth, _DEEP_SIDE, _DEEP_SIDE))
    planes = _DEEP_BINS * math.prod(counts) // (features * height * width)
    counts[0] = math.ceil(depth / min(max(planes, least), most))
    return _for_threads(box, counts, 1, threads)


def _counts(box: Box, shape: tuple[int, ...]) -> list[int]:
    return [max(1, round(size / length)) for size, length in zip(extent(box), shape, strict=True)]


def _for_threads(box: Box, counts: list[int], axis: int, threads: int) -> list[Box]:
    """A box's parts, with more along one axis if that gives each thread equally many."""
    sizes = extent(box)
    while (parts := math.prod(counts)) % threads and parts < 4 * threads:
        if counts[axis] == sizes[axis] or math.prod(sizes) < (parts + 1) * _LEAST_PIXELS:
            break
        counts[axis] += 1
    return shares(box, tuple(counts))


class Piece:
    """A stage's votes in a box of its grid. The first thread that asks for them computes them.

    `votes` is a function of the box, or the votes themselves.
    """

    def __init__(self, box: Box, votes: Callable[[Box], np.ndarray] | np.ndarray) -> None:
        self.box, self._votes, self._lock = box, votes, threading.Lock()

    def votes(self) -> np.ndarray:
        """As (classes, Z, Y, X)."""
        with self._lock:
            if not isinstance(self._votes, np.ndarray):
                self._votes = self._votes(self.box)
            return self._votes

    def touches(self, box: Box) -> bool:
        """Whether it has any pixel of a box."""
        return all(a < d and c < b for (a, b), (c, d) in zip(self.box, box, strict=True))


def in_order(
    pieces: Sequence[Sequence[Piece]],
    tiles: Iterable[tuple[Callable[[list[list[Piece]]], Any], Sequence[Box]]],
    threads: int,
) -> Iterator[Callable[[], Any]]:
    """The jobs for each stage's pieces, and for tiles that each need a box of each stage.

    A tile is called with the pieces that touch its boxes. Those start earlier, one for each thread
    at a time, and their votes are let go when their last tile is.
    """
    jobs: deque[Callable[[], Any]] = deque()
    waiting: deque[Callable[[], Any]] = deque()
    started = [0] * len(pieces)
    for finish, boxes in tiles:
        near = []
        for stage, (own, box) in enumerate(zip(pieces, boxes, strict=False)):
            places = [place for place, piece in enumerate(own) if piece.touches(box)]
            stop = max(started[stage], (places[-1] // threads + 1) * threads)
            jobs += [piece.votes for piece in own[started[stage] : stop]]
            near.append([own[place] for place in places])
            started[stage] = stop
        waiting.append(partial(finish, near))
        if len(waiting) > threads:
            jobs.append(waiting.popleft())
    jobs += waiting
    return (jobs.popleft() for _ in range(len(jobs)))


def assemble(pieces: Iterable[Piece], box: Box, out: np.ndarray) -> None:
    """Write the votes in a box to `out`, from pieces that cover it."""
    for piece in pieces:
        if piece.touches(box):
            part = overlap(piece.box, box)
            out[:, *within(part, box)] = piece.votes()[:, *within(part, piece.box)]
