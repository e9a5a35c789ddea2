"""How a compiled plan calls the kernels of its steps, without coming back to Python.

All step kernels have one signature, ``kernel(outs, ins, numbers, weights)``, so that one loop can
call any of them by its address. `outs` and `ins` point to records of `RECORD` integers, one for
each ZYX array. `numbers` and `weights` point to the step's integer and float32 constants.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numba
from llvmlite import ir
from numba import types

from pixelsieve._compiled.jit import Kernel
from pixelsieve._compiled.simd import intrinsic

ADDRESS, SHAPE, STRIDES, ORIGIN, RECORD = 0, 1, 4, 6, 9
"""A record: an address, three lengths, the bytes per plane and per row, and where it starts."""

Pointer = Any

_INTEGERS = types.CPointer(types.int64)
_SIGNATURE = types.void(_INTEGERS, _INTEGERS, _INTEGERS, types.CPointer(types.float32))


class StepKernel(Kernel):
    """A step's kernel, which only `call` can run."""

    @cached_property
    def address(self) -> int:
        """That of the kernel itself, as its C wrapper swallows exceptions."""
        name = self.compiled.native_name.removeprefix("cfunc.")
        return self.compiled._library.get_pointer_to_function(name)


def step_kernel(function: Callable[..., None]) -> StepKernel:
    """Mark a function as a step's kernel. Like `kernel`, it is compiled on first use and cached."""
    return StepKernel(function, partial(numba.cfunc, _SIGNATURE))


@intrinsic
def call(_: Any, kernel: Any, outs: Any, ins: Any, numbers: Any, weights: Any) -> Any:
    """Call the step kernel at an address, and pass on its error. All arguments are addresses."""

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
    array, size = types.Array(dtype, 3, "A"), dtype.bitwidth // 8

    @intrinsic
    def view(_: Any, records: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = ir.IntType(64)
            record = builder.gep(args[0], [builder.mul(args[1], word(RECORD))])
            fields = [builder.load(builder.gep(record, [word(i)])) for i in range(ORIGIN)]
            shape, strides = fields[SHAPE:STRIDES], [*fields[STRIDES:], word(size)]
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
"""The same as YZX."""
byte_view = _viewer(types.uint8, (0, 1, 2))


@intrinsic
def corner(_: Any, outs: Any, ins: Any, axis: Any, before: Any, stride: Any) -> Any:
    """Where in the inputs a window that starts `before` the first output pixel begins."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        field = [builder.add(args[2], args[2].type(ORIGIN))]
        own, other = (builder.load(builder.gep(records, field)) for records in args[:2])
        return builder.sub(builder.sub(builder.mul(own, args[4]), args[3]), other)

    return types.int64(outs, ins, *[types.int64] * 3), generate
