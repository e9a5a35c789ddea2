"""Sets of `PIXELS` pixels for numba kernels, one bit each, as portable LLVM IR.

A `Bits` value supports ``& | ^``. In memory it is a row of `WORDS` uint64. As in `simd`, nothing
checks bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from pixelsieve._compiled.simd import address, intrinsic, repeat

WORD = 64
WORDS = 8
PIXELS = WORD * WORDS

_WORDS = ir.VectorType(ir.IntType(WORD), WORDS)
_BYTES = ir.VectorType(ir.IntType(8), WORD)


class Bits(types.Type):
    """The numba type of `PIXELS` bits."""


_bits = Bits("Bits")


@register_model(Bits)
class _BitsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORDS)


def _overload(symbol: Any, emit: Any) -> None:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _bits(_bits, _bits), lambda context, builder, signature, args: emit(builder, *args)

    @overload(symbol, strict=False)
    def implement(left: Any, right: Any) -> Any:
        return (lambda left, right: operation(left, right)) if left == right == _bits else None


_overload(operator.and_, ir.IRBuilder.and_)
_overload(operator.or_, ir.IRBuilder.or_)
_overload(operator.xor, ir.IRBuilder.xor)


@intrinsic
def get(_: Any, array: Any, index: Any) -> Any:
    """The set that starts at ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature.args, args, _WORDS), align=8)

    return _bits(array, index), generate


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a set from ``array[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature.args, args, _WORDS), align=8)

    return types.none(array, index, _bits), generate


@intrinsic
def is_empty(_: Any, value: Any) -> Any:
    """Whether a set has no pixel."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = ir.IntType(PIXELS)
        return builder.icmp_unsigned("==", builder.bitcast(args[0], number), number(0))

    return types.boolean(_bits), generate


@intrinsic
def at_most(_: Any, array: Any, index: Any, keep: Any, limit: Any) -> Any:
    """A uint64 whose bit i tells whether ``byte & keep <= limit`` for the i-th from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(address(context, builder, signature.args, args, _BYTES), align=1)
        values = builder.and_(values, repeat(builder, args[2], WORD))
        bits = builder.icmp_unsigned("<=", values, repeat(builder, args[3], WORD))
        return builder.bitcast(bits, ir.IntType(WORD))

    return types.uint64(array, index, types.uint8, types.uint8), generate


@intrinsic
def add_where(_: Any, array: Any, index: Any, word: Any, amount: Any) -> Any:
    """Add `amount` to the i-th byte from ``array[index]`` on wherever bit i of `word` is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = address(context, builder, signature.args, args, _BYTES)
        bits = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), WORD))
        added = builder.and_(builder.sext(bits, _BYTES), repeat(builder, args[3], WORD))
        builder.store(builder.add(builder.load(place, align=1), added), place, align=1)

    return types.none(array, index, types.uint64, types.uint8), generate
