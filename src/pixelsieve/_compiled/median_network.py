"""The median of a window for `LANES` pixels at once, from a sorting network."""

import itertools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from pixelsieve._compiled.simd import LANES, Vector, address, intrinsic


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


@intrinsic(prefer_literal=True)
def median(_: Any, lines: Any, x: Any, rows: Any, columns: Any) -> Any:
    """Return a vector of the medians of `LANES` windows, each of `rows` x `columns` values.

    The first window starts at ``lines[0, x]``, and each further one a column later. The size must
    be a constant. LLVM drops the comparisons that the middle value does not depend on.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = types.UniTuple(types.int64, 2)
        word = ir.IntType(64)
        kind = context.get_value_type(signature.return_type)

        def loaded(row: int, column: int) -> Any:
            at = context.make_tuple(builder, index, [word(row), builder.add(args[1], word(column))])
            place = address(context, builder, (lines, index), (args[0], at), kind)
            return builder.load(place, align=4)

        window = itertools.product(range(rows.literal_value), range(columns.literal_value))
        values = list(itertools.starmap(loaded, window))
        for i, j in comparisons(len(values)):
            pair = values[i], values[j]
            values[i] = builder.select(builder.fcmp_ordered("<", *pair), *pair)
            values[j] = builder.select(builder.fcmp_ordered(">", *pair), *pair)
        return values[len(values) // 2]

    return Vector(LANES)(lines, types.int64, rows, columns), generate
