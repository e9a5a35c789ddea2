"""The median of a window for `LANES` pixels at once, from sorting networks.

Neighbouring windows share their columns, so those are sorted first, once for all. Sorting a
window's rows then keeps its columns sorted, and rules out the values near two of its corners.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from pixelsieve._compiled.simd import LANES, Vector, address, intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WORD = ir.IntType(64)


def comparisons(count: int) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of a sorting network for `count` values (Batcher's merge exchange).

    Putting each pair in order, one after another, sorts any list.

    >>> list(comparisons(3))
    [(0, 2), (0, 1), (1, 2)]
    """
    bits = [1 << n for n in reversed(range((count - 1).bit_length()))]
    for bit in bits:
        passes = [(bit, 0)] + [(larger - bit, bit) for larger in bits if larger > bit]
        for gap, wanted in passes:
            yield from ((i, i + gap) for i in range(count - gap) if i & bit == wanted)


def _sorted(builder: Any, vectors: list[Any]) -> list[Any]:
    """Sort LLVM vectors lane by lane. LLVM drops the comparisons whose results are not used."""
    values = list(vectors)
    for i, j in comparisons(len(values)):
        pair = values[i], values[j]
        values[i] = builder.select(builder.fcmp_ordered("<", *pair), *pair)
        values[j] = builder.select(builder.fcmp_ordered(">", *pair), *pair)
    return values


def _place(context: Any, builder: Any, kind: Any, array: Any, row: int, column: Any) -> Any:
    """Return an LLVM pointer to the vector that starts at ``array[row, column]``."""
    index = types.UniTuple(types.int64, 2)
    at = context.make_tuple(builder, index, [_WORD(row), column])
    return address(context, builder, (kind, index), (array, at), _VECTOR)


@intrinsic(prefer_literal=True)
def sort_columns(_: Any, lines: Any, out: Any, x: Any, rows: Any) -> Any:
    """Write `LANES` columns of `lines` to `out`, each sorted. `rows` must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        numbers = range(rows.literal_value)
        places = [_place(context, builder, lines, args[0], row, args[2]) for row in numbers]
        values = [builder.load(place, align=4) for place in places]
        for row, value in enumerate(_sorted(builder, values)):
            builder.store(value, _place(context, builder, out, args[1], row, args[2]), align=4)

    return types.none(lines, out, types.int64, rows), generate


@intrinsic(prefer_literal=True)
def median(_: Any, lines: Any, x: Any, rows: Any, columns: Any) -> Any:
    """Return a vector of the medians of `LANES` windows, each of `rows` x `columns` values.

    The columns of `lines` must be sorted. The first window starts at ``lines[0, x]``, and each
    further one a column later. The size must be a constant, and odd.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        height = rows.literal_value
        width = columns.literal_value
        middle = (height * width + 1) // 2
        starts = [builder.add(args[1], _WORD(column)) for column in range(width)]
        candidates = []
        for row in range(height):
            places = [_place(context, builder, lines, args[0], row, start) for start in starts]
            values = [builder.load(place, align=4) for place in places]
            for column, value in enumerate(_sorted(builder, values)):
                not_above = (row + 1) * (column + 1)
                not_below = (height - row) * (width - column)
                if max(not_above, not_below) <= middle:
                    candidates.append(value)
        return _sorted(builder, candidates)[len(candidates) // 2]

    return Vector(LANES)(lines, types.int64, rows, columns), generate
