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
    """The box that covers an array of this shape."""
    return tuple(Span(0, size) for size in shape)


def extent(box: Box) -> tuple[int, ...]:
    """The shape of the array that a box covers."""
    return tuple(stop - start for start, stop in box)


def within(box: Box, outer: Box) -> tuple[slice, ...]:
    """The slices that cut `box` from an array that covers `outer`."""
    return tuple(slice(a - o, b - o) for (a, b), (o, _) in zip(box, outer, strict=True))


def split(box: Box, shape: tuple[int, ...]) -> list[Box]:
    """Cut a box along a grid of cells of this shape, which is anchored at the image's origin."""
    spans = [
        [
            Span(max(edge, start), min(edge + size, stop))
            for edge in range(start - start % size, stop, size)
        ]
        for (start, stop), size in zip(box, shape, strict=True)
    ]
    return list(itertools.product(*spans))


def shares(box: Box, counts: tuple[int, ...]) -> list[Box]:
    """Cut a box into so many nearly equal parts along each axis."""
    edges = (
        [start + (stop - start) * part // count for part in range(count + 1)]
        for (start, stop), count in zip(box, counts, strict=True)
    )
    return list(itertools.product(*(list(map(Span, own, own[1:])) for own in edges)))


def overlap(first: Box, second: Box) -> Box:
    """What two boxes have in common. If that is nothing, its extent is 0 or less along an axis."""
    return tuple(Span(max(a, c), min(b, d)) for (a, b), (c, d) in zip(first, second, strict=True))


def grown(box: Box, margins: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    """A box with margins on both sides, as far as an image of this shape goes."""
    sides = zip(box, margins, shape, strict=True)
    return tuple(Span(max(a - margin, 0), min(b + margin, size)) for (a, b), margin, size in sides)


def hull(*boxes: Box) -> Box:
    """The least box that holds all of these."""
    sides = zip(*boxes, strict=True)
    return tuple(Span(min(a for a, _ in spans), max(b for _, b in spans)) for spans in sides)


class Region(NamedTuple):
    """A box of one time point."""

    time: int
    box: Box
