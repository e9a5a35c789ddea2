"""Boxes of pixels along Z, Y and X, and the arithmetic on them."""

import itertools
from typing import NamedTuple

Triple = tuple[int, int, int]


class Span(NamedTuple):
    """A half-open range of indices along one axis."""

    start: int
    stop: int


Box = tuple[Span, ...]
"""A region of one time point, as spans along Z, Y and X. A 2D image has one plane."""


def whole(shape: tuple[int, ...]) -> Box:
    """Return the box, a (start, stop) for each axis, that covers a whole array of this shape."""
    return tuple(Span(0, size) for size in shape)


def extent(box: Box) -> tuple[int, ...]:
    """Return the shape of a box: its number of pixels along each axis."""
    return tuple(stop - start for start, stop in box)


def within(box: Box, outer: Box) -> tuple[slice, ...]:
    """Return the slices that cut `box` out of an array that covers the box `outer`."""
    return tuple(
        slice(start - corner, stop - corner)
        for (start, stop), (corner, _) in zip(box, outer, strict=True)
    )


def split(box: Box, shape: tuple[int, ...]) -> list[Box]:
    """Cut a box into smaller boxes, along a grid of cells of this shape that starts at index 0."""
    spans = [
        [
            Span(max(edge, start), min(edge + size, stop))
            for edge in range(start - start % size, stop, size)
        ]
        for (start, stop), size in zip(box, shape, strict=True)
    ]
    return list(itertools.product(*spans))


def shares(box: Box, counts: tuple[int, ...]) -> list[Box]:
    """Cut a box into nearly equal boxes. `counts` gives their number along each axis."""
    edges = (
        [start + (stop - start) * part // count for part in range(count + 1)]
        for (start, stop), count in zip(box, counts, strict=True)
    )
    return list(itertools.product(*(list(map(Span, cuts, cuts[1:])) for cuts in edges)))


def overlap(first: Box, second: Box) -> Box:
    """Return the box that two boxes share. If there is none, a side has a length of 0 or less."""
    return tuple(Span(max(a, c), min(b, d)) for (a, b), (c, d) in zip(first, second, strict=True))


def grown(box: Box, margins: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    """Return a box with margins added on both sides, but not beyond an image of this shape."""
    sides = zip(box, margins, shape, strict=True)
    return tuple(Span(max(a - margin, 0), min(b + margin, size)) for (a, b), margin, size in sides)


def hull(*boxes: Box) -> Box:
    """Return the smallest box that contains all the given boxes."""
    sides = zip(*boxes, strict=True)
    return tuple(Span(min(a for a, _ in spans), max(b for _, b in spans)) for spans in sides)


class Region(NamedTuple):
    """A part of an image: a time point, and a box with a (start, stop) along each of Z, Y and X."""

    time: int
    box: Box
