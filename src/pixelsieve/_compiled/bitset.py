"""Vectors of `PIXELS` bits for numba kernels, as portable LLVM IR.

A `Bits` value is `WORDS` uint64, on which ``& | ^ + << >>`` act side by side. A number stands for
the same value in every word. As in `simd`, nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import true_bit
from numba.extending import models, register_model

from pixelsieve._compiled.simd import define_operator, intrinsic, repeat

WORDS = 8
PIXELS = 64 * WORDS
HALF = 4 * WORDS
"""The bytes in half a vector."""

_WORDS = ir.VectorType(ir.IntType(64), WORDS)
_HALF = ir.VectorType(ir.IntType(64), WORDS // 2)


class Bits(types.Type):
    """The numba type of a SIMD vector of 512 bits, one for each pixel of a block."""


_bits = Bits("Bits")


@register_model(Bits)
class _BitsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORDS)


def _wordwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make the LLVM code generator of an operator on two bit vectors, or one and a number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def as_bits(value: Any, kind: Any) -> Any:
            if kind == _bits:
                return value
            return repeat(builder, context.cast(builder, value, kind, types.int64), WORDS)

        return emit(builder, *map(as_bits, args, signature.args))

    return generate


for _symbol, _emit in {
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.add: ir.IRBuilder.add,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.lshr,
}.items():
    define_operator(_symbol, Bits, _wordwise(_emit))


def _data(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, args[0]).data


def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return an LLVM pointer to the row ``args[1]`` of the array ``args[0]``."""
    rows = builder.bitcast(_data(context, builder, signature, args), _WORDS.as_pointer())
    return builder.gep(rows, [args[1]])


def _halves(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return two LLVM pointers into the array ``args[0]``, at the flat indices ``args[1:3]``."""
    data = _data(context, builder, signature, args)
    return [builder.bitcast(builder.gep(data, [at]), _HALF.as_pointer()) for at in args[1:3]]


def _picked(builder: Any, first: Any, second: Any, words: range) -> Any:
    """Join two LLVM vectors end to end, and return a vector of the elements at `words`."""
    order = ir.VectorType(ir.IntType(32), len(words))(list(words))
    return builder.shuffle_vector(first, second, order)


@intrinsic
def filled(_: Any, word: Any) -> Any:
    """Return a 512-bit vector that repeats a 64-bit `word`: 0 clears all bits, -1 sets all."""
    return _bits(types.int64), lambda _, builder, __, args: repeat(builder, args[0], WORDS)


@intrinsic
def get(_: Any, array: Any, row: Any) -> Any:
    """Read one row of a C-ordered (rows, WORDS) array of uint64, as a bit vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, signature, args), align=8)

    return _bits(array, types.int64), generate


@intrinsic
def put(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write a bit vector to one row of a C-ordered (rows, WORDS) array of uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature, args), align=8)

    return types.none(array, types.int64, _bits), generate


@intrinsic
def get_halves(_: Any, array: Any, first: Any, second: Any) -> Any:
    """Read a bit vector from a uint8 array: one half from each of two flat indices."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low, high = (builder.load(at, align=1) for at in _halves(context, builder, signature, args))
        return _picked(builder, low, high, range(WORDS))

    return _bits(array, types.int64, types.int64), generate


@intrinsic
def put_halves(_: Any, array: Any, first: Any, second: Any, value: Any) -> Any:
    """Write a bit vector to a uint8 array: one half at each of two flat indices."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        halves = range(WORDS // 2), range(WORDS // 2, WORDS)
        for at, words in zip(_halves(context, builder, signature, args), halves, strict=True):
            builder.store(_picked(builder, args[3], args[3], words), at, align=1)

    return types.none(array, types.int64, types.int64, _bits), generate


@intrinsic
def has_any(_: Any, value: Any) -> Any:
    """Return 1 if any bit of a bit vector is set, and 0 otherwise."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = ir.IntType(PIXELS)
        is_set = builder.icmp_unsigned("!=", builder.bitcast(args[0], number), number(0))
        return builder.zext(is_set, ir.IntType(64))

    return types.int64(_bits), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of the lowest bit that is set in an integer, which must not be 0."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(*args, true_bit)
