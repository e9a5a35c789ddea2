"""Short vectors for numba kernels, as portable LLVM IR.

numba vectorises only innermost loops, so a filter's running sum would go through memory once per
tap. A `Vector` holds `LANES` float32 values in registers, on whatever instructions the CPU has.
It supports ``+ - * /`` with vectors and scalars, and the functions below.

Nothing here checks bounds: `load` and `store` touch `LANES` neighbours along the last axis,
which must be contiguous. Arrays from `padded` have room for that after their last element.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # numba's type stubs count the typing context as an argument

LANES = 16
"""The number of values in a vector. Each has its own lane."""
WIDE = 2 * LANES
"""The lanes of a wide vector, for short loops in which one vector would not keep the CPU busy."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)


def padded(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Return an uninitialised array with spare zeros after its end, so SIMD loads may overrun."""
    size = math.prod(shape)
    buffer: np.ndarray = np.empty(size + LANES, dtype)
    buffer[size:] = 0
    return buffer[:size].reshape(shape)


class Vector(types.Type):
    """The numba type of a vector of `lanes` float32 values."""

    def __init__(self, lanes: int) -> None:
        super().__init__(f"Vector{lanes}")
        self.lanes = lanes


_vector, _wide = Vector(LANES), Vector(WIDE)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.lanes))


def repeat(builder: Any, value: Any, count: int) -> Any:
    """Return an LLVM vector that holds `value` in each of `count` lanes."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def _shuffled(builder: Any, values: Any, order: list[int]) -> Any:
    """Return an LLVM vector of the lanes of `values` whose indices `order` lists."""
    return builder.shuffle_vector(values, values, ir.VectorType(ir.IntType(32), len(order))(order))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, lanes: int = LANES) -> Any:
    """Broadcast a number to an LLVM vector of float32. A vector is returned as it is."""
    if isinstance(kind, Vector):
        return value
    return repeat(builder, context.cast(builder, value, kind, types.float32), lanes)


def _as_stored(builder: Any, values: Any, array: Any) -> Any:
    """Convert an LLVM vector of floats to the element type of `array`: float32 or uint8."""
    if array.dtype != types.uint8:
        return values
    words = builder.fptosi(values, ir.VectorType(ir.IntType(32), LANES))
    return builder.trunc(words, ir.VectorType(ir.IntType(8), LANES))


def address(context: Any, builder: Any, kinds: Any, args: Any, target: Any) -> Any:
    """Return an LLVM pointer to the element ``args[0][args[1]]``, cast to point to a `target`.

    `args` holds an array and a tuple of integers, and `kinds` holds their numba types.
    """
    array, index = kinds[:2]
    indices = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index, strict=True)
    ]
    data = context.make_array(array)(context, builder, args[0])
    row = cgutils.get_item_pointer(
        context, builder, array, data, [*indices[:-1], indices[0].type(0)]
    )
    return builder.bitcast(builder.gep(row, indices[-1:]), target.as_pointer())


def _loader(kind: Vector) -> Any:
    """Make the numba intrinsic ``load(array, index)``, which reads a SIMD vector of this `kind`."""

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            place = address(context, builder, signature.args, args, context.get_value_type(kind))
            return builder.load(place, align=4)

        return (kind(array, index), generate) if array.dtype == types.float32 else None

    return load


load, load_wide = _loader(_vector), _loader(_wide)
"""``load(array, index)`` is the vector that starts at ``array[index]``, for a float32 array."""


@intrinsic
def pointer(_: Any, array: Any, index: Any) -> Any:
    """Return a pointer to ``array[index]``. It is quicker to index than the array is."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return address(context, builder, signature.args, args, context.get_data_type(array.dtype))

    return types.CPointer(array.dtype)(array, index), generate


@intrinsic
def advanced(_: Any, start: Any, count: Any) -> Any:
    """Return the pointer that lies `count` elements after the pointer `start`."""
    return start(start, types.intp), lambda _, builder, __, args: builder.gep(args[0], args[1:])


@intrinsic
def load_at(_: Any, start: Any, index: Any) -> Any:
    """Read a vector of 32 floats from ``start[index]`` on, where `start` is a pointer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(_wide).as_pointer()
        return builder.load(builder.bitcast(builder.gep(args[0], args[1:]), kind), align=4)

    return _wide(start, types.intp), generate


@intrinsic
def doubled(_: Any, value: Any) -> Any:
    """Return a 32-lane vector that holds each lane of `value` twice: a, a, b, b and so on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffled(builder, args[0], [lane // 2 for lane in range(WIDE)])

    return _wide(_vector), generate


@intrinsic
def evens(_: Any, value: Any) -> Any:
    """Return the vector of the lanes 0, 2, 4 and so on of a 32-lane vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffled(builder, args[0], list(range(0, WIDE, 2)))

    return _vector(_wide), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector to an array, from ``array[index]`` on. For uint8, it is rounded down."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = _as_stored(builder, args[2], array)
        builder.store(values, address(context, builder, signature.args, args, values.type), align=1)

    known = array.dtype in (types.float32, types.uint8)
    return (types.none(array, index, value), generate) if known else None


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make the LLVM code generator of a lane-wise operation on two vectors, or one and a number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        lanes = signature.return_type.lanes
        return emit(builder, *(_as_vector(context, builder, *pair, lanes) for pair in pairs))

    return generate


def _binary(emit: Callable[..., Any]) -> Any:
    """Make a numba intrinsic of two SIMD vectors, for which `emit` writes the LLVM code."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return (_wide if _wide in (left, right) else _vector)(left, right), _elementwise(emit)

    return operation


def _unary(name: str) -> Any:
    """Make an intrinsic that applies the LLVM function `name`, such as "sqrt", to each lane."""

    @intrinsic
    def operation(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(_FLOATS, [_FLOATS])
            symbol = f"llvm.{name}.v{LANES}f32"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

        return _vector(_vector), generate

    return operation


def define_operator(symbol: Any, family: type, generate: Callable[..., Any]) -> None:
    """Let kernels use an operator, such as ``operator.add``, on the numba types of `family`.

    One of the operands may be a number. `generate` writes the instructions. numba's ``overload``
    would compile a function for each pair of types.
    """

    @type_callable(symbol)
    def result_type(_: Any) -> Callable[..., Any]:
        return lambda left, right: next((k for k in (left, right) if isinstance(k, family)), None)

    lower_builtin(symbol, family, family)(generate)
    for number in (types.Number, types.Boolean):
        lower_builtin(symbol, family, number)(generate)
        lower_builtin(symbol, number, family)(generate)


for _symbols, _emit in {
    (operator.add, operator.iadd): ir.IRBuilder.fadd,
    (operator.sub, operator.isub): ir.IRBuilder.fsub,
    (operator.mul, operator.imul): ir.IRBuilder.fmul,
    (operator.truediv,): ir.IRBuilder.fdiv,
}.items():
    for _symbol in _symbols:
        define_operator(_symbol, Vector, _elementwise(_emit))

# Both give their second argument where the first is NaN.
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
sqrt = _unary("sqrt")
absolute = _unary("fabs")


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return a SIMD vector whose elements all equal the number `value`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value)

    return _vector(value), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Return the sum of a vector's lanes. They are always added in the same order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = args[0]
        width = LANES
        while width > 1:
            width //= 2
            others = _shuffled(builder, values, [lane ^ width for lane in range(LANES)])
            values = builder.fadd(values, others)
        return builder.extract_element(values, ir.IntType(32)(0))

    return types.float32(_vector), generate


@intrinsic
def store_first(_: Any, array: Any, index: Any, value: Any, count: Any) -> Any:
    """Write only the first `count` lanes of a vector, so that nothing past a row's end changes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = _as_stored(builder, args[2], array)
        number = args[3]
        place = address(context, builder, signature.args, args, values.type)
        full = builder.icmp_signed(">=", number, number.type(LANES))
        with builder.if_else(full, likely=True) as (whole, part):
            with whole:
                builder.store(values, place, align=1)
            with part, cgutils.for_range(builder, number) as lane:
                first = builder.bitcast(place, values.type.element.as_pointer())
                element = builder.extract_element(values, lane.index)
                builder.store(element, builder.gep(first, [lane.index]))

    known = array.dtype in (types.float32, types.uint8)
    return (types.none(array, index, _vector, types.intp), generate) if known else None


# 1 in the lanes where the comparison holds, 0 in the others.
less = _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), _FLOATS))
equal = _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("==", a, b), _FLOATS))


@intrinsic
def any_at_most(_: Any, left: Any, right: Any) -> Any:
    """Tell whether ``left <= right`` in at least one lane of two vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        bits = builder.fcmp_ordered("<=", *(_as_vector(context, builder, *pair) for pair in pairs))
        word = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(bits, word), word(0))

    return types.boolean(left, right), generate


@_binary
def lesser(builder: Any, left: Any, right: Any) -> Any:
    """Return the lane-wise minimum of two vectors without negative values.

    Use it in place of `minimum` where the result is stored over one of the arguments. LLVM would
    turn that use of `minimum` into a masked store, which is very slow on AMD CPUs.
    """
    words = ir.VectorType(ir.IntType(32), LANES)
    kind = ir.FunctionType(words, [words, words])
    least = cgutils.get_or_insert_function(builder.module, kind, f"llvm.smin.v{LANES}i32")
    bits = [builder.bitcast(value, words) for value in (left, right)]
    return builder.bitcast(builder.call(least, bits), _FLOATS)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return the vector ``left * right + addend``, in one instruction where the CPU has one.

    CPUs round it differently, so use it only for numbers that need no rounding.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        pairs = zip(args, signature.args, strict=True)
        return builder.call(fused, [_as_vector(context, builder, *pair) for pair in pairs])

    return _vector(left, right, addend), generate
