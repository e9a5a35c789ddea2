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
_DEEP_PIECE = (32, 256, 256)


def even_parts(box: Box, side: int, threads: int, is_deep: bool = False) -> list[Box]:
    """Cut a box into equal parts of about `side` squared pixels, and enough to keep threads busy.

    For filters that extend along Z, the parts are deep, whatever `side` is.
    """
    sizes = depth, height, width = extent(box)
    usual = _DEEP_PIECE if is_deep else (max(1, side * side // (height * width)), side, side)
    counts = [max(1, round(size / length)) for size, length in zip(sizes, usual, strict=True)]
    axis = 0 if depth > counts[0] and not is_deep else 1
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
