"""How a compiled plan calls the kernels of its steps, without coming back to Python.

All step kernels have one signature, ``kernel(outs, ins, numbers, weights)``, so that one loop can
call any of them by its address. `outs` and `ins` point to one record for each output and input. A
record is a row of integers that describes a ZYX array. `numbers` and `weights` point to the step's
integer and float32 constants.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numba
from llvmlite import ir
from numba import types

from pixelsieve._compiled.jit import Kernel
from pixelsieve._compiled.simd import intrinsic

# Where each field of a record begins.
ADDRESS = 0  # of the array's first element
SHAPE = 1  # three lengths
STRIDES = 4  # the bytes from one plane to the next, and from one row to the next
ORIGIN = 6  # the ZYX position of the first element in the whole image
RECORD = 9  # the length of a record

Pointer = Any

_INTEGERS = types.CPointer(types.int64)
_SIGNATURE = types.void(_INTEGERS, _INTEGERS, _INTEGERS, types.CPointer(types.float32))


class StepKernel(Kernel):
    """The compiled function of a filter step. Only compiled code can run it, with `call`."""

    @cached_property
    def address(self) -> int:
        """The memory address of the kernel's machine code.

        It is not that of numba's C wrapper, which would swallow exceptions.
        """
        name = self.compiled.native_name.removeprefix("cfunc.")
        return self.compiled._library.get_pointer_to_function(name)


def step_kernel(function: Callable[..., None]) -> StepKernel:
    """Decorate a filter step's function, so that it is compiled on first use and cached."""
    return StepKernel(function, partial(numba.cfunc, _SIGNATURE))


@intrinsic
def call(_: Any, kernel: Any, outs: Any, ins: Any, numbers: Any, weights: Any) -> Any:
    """Call a compiled filter step, and pass on its error. All arguments are memory addresses."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds = [context.get_value_type(kind) for kind in _SIGNATURE.args]
        pointers = list(map(builder.inttoptr, args[1:], kinds))
        convention = context.call_conv
        kind = convention.get_function_type(types.void, _SIGNATURE.args)
        callee = builder.inttoptr(args[0], kind.as_pointer())
        status, _ = convention.call_function(builder, callee, types.void, _SIGNATURE.args, pointers)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.none(*[types.int64] * 5), generate


def _viewer(dtype: Any, order: tuple[int, int, int]) -> Any:
    """Make the numba intrinsic ``view(records, number)``, which gives a 3D array of `dtype`.

    Each record holds the address, shape and strides of a ZYX array. `order` permutes the axes.
    """
    array = types.Array(dtype, 3, "A")
    size = dtype.bitwidth // 8

    @intrinsic
    def view(_: Any, records: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = ir.IntType(64)
            record = builder.gep(args[0], [builder.mul(args[1], word(RECORD))])
            fields = [builder.load(builder.gep(record, [word(i)])) for i in range(ORIGIN)]
            shape = fields[SHAPE:STRIDES]
            strides = [*fields[STRIDES:], word(size)]
            result = context.make_array(array)(context, builder)
            data = builder.inttoptr(fields[ADDRESS], result.data.type)
            shape, strides = ([values[axis] for axis in order] for values in (shape, strides))
            context.populate_array(
                result, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
            )
            return result._getvalue()

        return array(records, types.int64), generate

    return view


view = _viewer(types.float32, (0, 1, 2))
"""``view(records, number)`` is the float32 array that a record describes."""
upright_view = _viewer(types.float32, (1, 0, 2))
"""Like `view`, with the axes in the order YZX."""
byte_view = _viewer(types.uint8, (0, 1, 2))
"""Like `view`, for an array of uint8."""


@intrinsic
def corner(_: Any, outs: Any, ins: Any, axis: Any, before: Any, stride: Any) -> Any:
    """Return the index in the input, along `axis`, where the first output pixel's window begins.

    The window begins `before` pixels before the pixel, and output pixels are `stride` input pixels
    apart. The index is negative if the window begins outside the input.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        field = [builder.add(args[2], args[2].type(ORIGIN))]
        out_origin, in_origin = (builder.load(builder.gep(records, field)) for records in args[:2])
        return builder.sub(builder.sub(builder.mul(out_origin, args[4]), args[3]), in_origin)

    return types.int64(outs, ins, *[types.int64] * 3), generate
