"""Arrays that a kernel makes for its own use.

numba compiles ``np.empty`` and ``np.zeros`` anew for each type and rank, which takes as long as a
small kernel does. These are written straight into the kernel, and start on a cache line.
"""

from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils

from pixelsieve._compiled.simd import intrinsic

_CACHE_LINE = 64


def _allocator(is_zeroed: bool) -> Any:
    """Make the numba intrinsic ``allocate(shape, dtype)``: ``np.zeros`` or ``np.empty``."""

    @intrinsic
    def allocate(_: Any, shape: Any, dtype: Any) -> Any:
        is_tuple = isinstance(shape, types.BaseTuple)
        kinds = shape if is_tuple else [shape]
        array = types.Array(dtype.dtype, len(kinds), "C")

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[0]) if is_tuple else args[:1]
            pairs = zip(values, kinds, strict=True)
            lengths = [context.cast(builder, *pair, types.intp) for pair in pairs]
            item = context.get_constant(types.intp, array.dtype.bitwidth // 8)
            size, *strides = (
                reduce(builder.mul, lengths[axis:], item) for axis in range(array.ndim + 1)
            )
            memory = context.nrt.meminfo_alloc_aligned(builder, size, _CACHE_LINE)
            data = context.nrt.meminfo_data(builder, memory)
            if is_zeroed:
                cgutils.memset(builder, data, size, 0)
            result = context.make_array(array)(context, builder)
            data = builder.bitcast(data, result.data.type)
            context.populate_array(
                result, data=data, shape=lengths, strides=strides, itemsize=item, meminfo=memory
            )
            return result._getvalue()

        return array(shape, dtype), generate

    return allocate


empty = _allocator(is_zeroed=False)
zeros = _allocator(is_zeroed=True)
"""In a kernel, these work like ``np.empty`` and ``np.zeros``, for integer and float types."""
