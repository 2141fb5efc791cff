"""New arrays for kernels. numpy's functions would be compiled again for each type and rank."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.npydecl import parse_dtype
from numba.np.arrayobj import populate_array

from minortrack.numerics.simd import VECTOR_BYTES, operation


@operation
def empty(_: Any, shape: Any, dtype: Any) -> Any:
    """As `np.empty`, for a shape that is a tuple. The array starts on a cache line."""
    return _allocation(shape, dtype, is_zeroed=False)


@operation
def zeroed(_: Any, shape: Any, dtype: Any) -> Any:
    """As `empty`, filled with zeros."""
    return _allocation(shape, dtype, is_zeroed=True)


def _allocation(shape: Any, dtype: Any, *, is_zeroed: bool) -> Any:
    array_type = types.Array(parse_dtype(dtype), len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, args[0])
        itemsize = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
        strides = [context.get_constant(types.intp, itemsize)]
        for length in reversed(lengths):
            strides.insert(0, builder.mul(length, strides[0]))
        n_bytes = strides.pop(0)
        memory = context.nrt.meminfo_alloc_aligned(builder, n_bytes, VECTOR_BYTES)
        data = context.nrt.meminfo_data(builder, memory)
        if is_zeroed:
            cgutils.memset(builder, data, n_bytes, 0)
        array = context.make_array(array_type)(context, builder)
        data = builder.bitcast(data, array.data.type)
        return populate_array(array, data, lengths, strides, strides[-1], memory)._getvalue()

    return array_type(types.UniTuple(types.intp, len(shape)), dtype), emit
