"""Vector registers for kernels: one cache line of reals or of complex numbers at a time.

LLVM vectorises simple loops by itself, but will not hold a tile of sums in registers.
A `Lanes` value is 8 float64 or 4 complex128, which LLVM lowers to whatever the CPU has.
Arrays that are read this way need rows that are a whole number of lanes: see `padded`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike

_BYTES = 64
_DOUBLES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), _DOUBLES)
_INDEX = ir.IntType(32)


def padded(n_rows: int, n_columns: int, dtype: DTypeLike) -> np.ndarray[Any, Any]:
    """Zeros with rows widened to whole lanes, each starting on a cache line."""
    itemsize = np.dtype(dtype).itemsize
    row_bytes = -(-n_columns * itemsize // _BYTES) * _BYTES
    memory = np.zeros(n_rows * row_bytes + _BYTES, np.uint8)
    start = -memory.ctypes.data % _BYTES
    rows = memory[start : start + n_rows * row_bytes]
    return rows.view(dtype).reshape(n_rows, row_bytes // itemsize)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.is_complex = isinstance(dtype, types.Complex)
        super().__init__(f"Lanes({dtype})")


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _VECTOR))


def _operation(define: Any) -> Any:
    return intrinsic(define)


@_operation
def lane_count(_: Any, matrix: Any) -> Any:
    """How many of the matrix's elements one load takes."""
    count = _BYTES * 8 // matrix.dtype.bitwidth
    return types.intp(matrix), lambda context, *_: context.get_constant(types.intp, count)


@_operation
def zeros(_: Any, matrix: Any) -> Any:
    """Lanes of zero, of the matrix's number type."""
    return Lanes(matrix.dtype)(matrix), lambda *_: _VECTOR([0.0] * _DOUBLES)


@_operation
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The lanes that start at matrix[row, column]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, matrix, args), align=8)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), emit


@_operation
def element(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column], without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, matrix, args))

    return matrix.dtype(matrix, types.intp, types.intp), emit


@_operation
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Write lanes to where `load` reads them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, matrix, args), align=8)

    return types.void(matrix, types.intp, types.intp, lanes), emit


@_operation
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor · lanes, for a real or complex scalar factor."""
    is_complex = isinstance(factor, types.Complex)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, scalar, vector = args
        if not is_complex:
            return _fma(builder, _broadcast(builder, scalar), vector, result)
        real, imag = (_broadcast(builder, builder.extract_value(scalar, i)) for i in (0, 1))
        return _fma(builder, imag, _times_i(builder, vector), _fma(builder, real, vector, result))

    return total(total, factor if is_complex else types.float64, lanes), emit


@_operation
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left · conj(right), lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, a, b = args
        if not total.is_complex:
            return _fma(builder, a, b, result)
        real = _shuffle(builder, b, [i & ~1 for i in range(_DOUBLES)])
        imag = _shuffle(builder, b, [i | 1 for i in range(_DOUBLES)])
        return _fma(
            builder, builder.fneg(imag), _times_i(builder, a), _fma(builder, real, a, result)
        )

    return total(total, left, right), emit


@_operation
def lane_sum(_: Any, lanes: Any) -> Any:
    """The sum of all lanes, always added in the same order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, width = args[0], _DOUBLES
        while width > 1 + lanes.is_complex:
            width //= 2
            low, high = (_shuffle(builder, vector, range(i, i + width)) for i in (0, width))
            vector = builder.fadd(low, high)
        parts = [builder.extract_element(vector, _INDEX(i)) for i in range(width)]
        return cgutils.make_anonymous_struct(builder, parts) if lanes.is_complex else parts[0]

    return lanes.dtype(lanes), emit


def _pointer(context: Any, builder: Any, matrix: Any, args: Any) -> Any:
    array = context.make_array(matrix)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, matrix, array, args[1:3])


def _address(context: Any, builder: Any, matrix: Any, args: Any) -> Any:
    return builder.bitcast(_pointer(context, builder, matrix, args), _VECTOR.as_pointer())


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _shuffle(builder: Any, vector: Any, order: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(list(order)))


def _broadcast(builder: Any, scalar: Any) -> Any:
    return _shuffle(
        builder, builder.insert_element(_VECTOR(None), scalar, _INDEX(0)), [0] * _DOUBLES
    )


def _times_i(builder: Any, vector: Any) -> Any:
    swapped = _shuffle(builder, vector, [i ^ 1 for i in range(_DOUBLES)])
    return builder.fmul(swapped, _VECTOR([-1.0, 1.0] * (_DOUBLES // 2)))
