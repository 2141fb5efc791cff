"""Vector registers for kernels: one cache line of reals or of complex numbers at a time.

LLVM vectorises simple loops by itself, but will not hold a tile of sums in registers.
A `Vector` is 8 float64 or 4 complex128, which LLVM lowers to whatever the CPU has.
Arrays that are read this way need rows that are a whole number of vectors: see `padded`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import DTypeLike

VECTOR_BYTES = 64
_DOUBLES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), _DOUBLES)
_INDEX = ir.IntType(32)


def padded(n_rows: int, n_columns: int, dtype: DTypeLike) -> np.ndarray[Any, Any]:
    """Zeros with rows widened to whole vectors, each starting on a cache line."""
    itemsize = np.dtype(dtype).itemsize
    n_lines = -(-n_columns * itemsize // VECTOR_BYTES)
    # Long rows of an even number of lines would crowd each column into a few cache sets.
    row_bytes = (n_lines | 1 if n_lines >= 16 else n_lines) * VECTOR_BYTES
    memory = np.zeros(n_rows * row_bytes + VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % VECTOR_BYTES
    rows = memory[start : start + n_rows * row_bytes]
    return rows.view(dtype).reshape(n_rows, row_bytes // itemsize)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.is_complex = isinstance(dtype, types.Complex)
        super().__init__(f"Vector({dtype})")


register_model(Vector)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _VECTOR))


def operation(define: Any) -> Any:
    """Make a function that emits LLVM code callable from kernels."""
    return intrinsic(define)


@operation
def vector_width(_: Any, matrix: Any) -> Any:
    """How many of the matrix's elements one load takes."""
    count = VECTOR_BYTES * 8 // matrix.dtype.bitwidth
    return types.intp(matrix), lambda context, *_: context.get_constant(types.intp, count)


class _VectorColumns(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("VectorColumns", types.intp)


_FIELDS = [("next", types.EphemeralPointer(types.intp)), ("stop", types.intp), ("step", types.intp)]
register_model(_VectorColumns)(lambda manager, kind: models.StructModel(manager, kind, _FIELDS))


@operation
def vector_columns(_: Any, matrix: Any) -> Any:
    """Iterate over the columns at which a row's vectors start.

    Unlike a `range`, it is never unrolled: on rows of a few vectors that costs more than the work.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = context.make_array(matrix)(context, builder, args[0]).shape
        width = builder.extract_value(shape, 1)
        builder.assume(builder.icmp_signed(">", width, width.type(0)))
        first = cgutils.alloca_once_value(builder, width.type(0))
        count = width.type(VECTOR_BYTES * 8 // matrix.dtype.bitwidth)
        return cgutils.make_anonymous_struct(builder, [first, width, count])

    return _VectorColumns()(matrix), emit


def _next_column(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    pointer, stop, step = cgutils.unpack_tuple(builder, args[0], len(_FIELDS))
    column = builder.load(pointer)
    result.set_valid(builder.icmp_signed("<", column, stop))
    result.yield_(column)
    # An empty instruction hides the trip count, without which LLVM does not unroll.
    unchanged = ir.FunctionType(column.type, [column.type])
    builder.store(builder.asm(unchanged, "", "=r,0", [builder.add(column, step)], False), pointer)


lower_builtin("iternext", _VectorColumns)(iternext_impl(RefType.UNTRACKED)(_next_column))


@operation
def zeros(_: Any, matrix: Any) -> Any:
    """A vector of zeros, of the matrix's number type: -0, which LLVM may drop from a sum."""
    return Vector(matrix.dtype)(matrix), lambda *_: _VECTOR([-0.0] * _DOUBLES)


@operation
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The vector that starts at matrix[row, column]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, matrix, args), align=8)

    return Vector(matrix.dtype)(matrix, types.intp, types.intp), emit


@operation
def load_clipped(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """As `load`, from a matrix that is not padded: lanes past the row's end are zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = context.make_array(matrix)(context, builder, args[0]).shape
        left = builder.trunc(builder.sub(builder.extract_value(shape, 1), args[2]), _INDEX)
        owners = [i * 64 // matrix.dtype.bitwidth for i in range(_DOUBLES)]
        positions = ir.VectorType(_INDEX, _DOUBLES)(owners)
        mask = builder.icmp_signed("<", positions, _broadcast(builder, left))
        operands = [_address(context, builder, matrix, args), _INDEX(8), mask, _VECTOR(None)]
        kind = ir.FunctionType(_VECTOR, [operand.type for operand in operands])
        name = "llvm.masked.load.v8f64.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    return Vector(matrix.dtype)(matrix, types.intp, types.intp), emit


@operation
def element(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column], without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, matrix, args))

    return matrix.dtype(matrix, types.intp, types.intp), emit


@operation
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Write a vector to where `load` reads it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, matrix, args), align=8)

    return types.void(matrix, types.intp, types.intp, lanes), emit


@operation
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


@operation
def weighted(_: Any, lanes: Any, weights: Any) -> Any:
    """Each lane times the real part of its weight."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real_parts = [i & ~1 if weights.is_complex else i for i in range(_DOUBLES)]
        return builder.fmul(args[0], shuffle(builder, args[1], real_parts))

    return lanes(lanes, weights), emit


@operation
def add_energy(_: Any, total: Any, lanes: Any) -> Any:
    """total + |lanes|², lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, vector = args
        if not lanes.is_complex:
            return _fma(builder, vector, vector, result)
        squares = builder.fmul(vector, vector)
        sums = builder.fadd(squares, _swap_parts(builder, squares))
        real_lanes = [_DOUBLES if i % 2 else i for i in range(_DOUBLES)]
        return builder.fadd(result, shuffle(builder, sums, real_lanes, _VECTOR([0.0] * _DOUBLES)))

    return total(total, lanes), emit


@operation
def add_inner(_: Any, total: Any, left: Any, right: Any) -> Any:
    """Add left · conj(right) to partial sums, which only `inner_sum` can read.

    Complex ones are half for the real part and half for the imaginary, whose signs can wait.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, a, b = args
        if not total.is_complex:
            return _fma(builder, a, b, result)
        crossed, half = _swap_parts(builder, a), _DOUBLES // 2
        low, high = (range(i, i + half) for i in (0, half))
        a_low, a_high = (
            shuffle(builder, a, [*part, *(_DOUBLES + i for i in part)], crossed)
            for part in (low, high)
        )
        b_low, b_high = (shuffle(builder, b, [*part, *part]) for part in (low, high))
        products = _fma(builder, a_high, b_high, builder.fmul(a_low, b_low))
        return builder.fadd(result, products)  # one add for a sum to wait on

    return total(total, left, right), emit


@operation
def inner_sum(_: Any, total: Any) -> Any:
    """The inner product that `add_inner` has gathered."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not total.is_complex:
            return _sum(builder, args[0], range(_DOUBLES))
        half = _DOUBLES // 2
        signed = builder.fmul(args[0], _VECTOR([1.0] * half + [1.0, -1.0] * (half // 2)))
        parts = [_sum(builder, signed, range(i, i + half)) for i in (0, half)]
        return cgutils.make_anonymous_struct(builder, parts)

    return total.dtype(total), emit


@operation
def any_missing(_: Any, lanes: Any) -> Any:
    """Whether any lane is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_nan = builder.fcmp_unordered("uno", args[0], args[0])
        bits = builder.bitcast(is_nan, ir.IntType(_DOUBLES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(lanes), emit


@operation
def any_above(_: Any, left: Any, right: Any) -> Any:
    """Whether any lane of `left` has a greater real part than its lane of `right`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(_DOUBLES))
        real_parts = bits.type(0x55 if left.is_complex else 0xFF)
        return builder.icmp_unsigned("!=", builder.and_(bits, real_parts), bits.type(0))

    return types.boolean(left, right), emit


@operation
def horizontal_sum(_: Any, lanes: Any) -> Any:
    """The sum of all lanes that hold real numbers, such as energies."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _sum(builder, args[0], range(_DOUBLES))

    return types.float64(lanes), emit


def _pointer(context: Any, builder: Any, matrix: Any, args: Any) -> Any:
    array = context.make_array(matrix)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, matrix, array, args[1:3])


def _address(context: Any, builder: Any, matrix: Any, args: Any) -> Any:
    return builder.bitcast(_pointer(context, builder, matrix, args), _VECTOR.as_pointer())


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _sum(builder: Any, vector: Any, places: range) -> Any:
    """The sum of some of a vector's numbers, always added in the same order."""
    while (half := len(places) // 2) > 0:
        low, high = (shuffle(builder, vector, part) for part in (places[:half], places[half:]))
        vector, places = builder.fadd(low, high), range(half)
    return builder.extract_element(vector, _INDEX(0))


def shuffle(builder: Any, vector: Any, order: Any, more: Any = None) -> Any:
    """Emit the elements of a vector, or of two, in another order."""
    mask = ir.VectorType(_INDEX, len(order))(list(order))
    return builder.shuffle_vector(vector, more or vector, mask)


def _broadcast(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, _DOUBLES)(None), scalar, _INDEX(0))
    return shuffle(builder, vector, [0] * _DOUBLES)


def _swap_parts(builder: Any, vector: Any) -> Any:
    return shuffle(builder, vector, [i ^ 1 for i in range(_DOUBLES)])


def _times_i(builder: Any, vector: Any) -> Any:
    # Flipping the sign bit leaves the multipliers free for the product.
    bits = ir.VectorType(ir.IntType(64), _DOUBLES)
    swapped = builder.bitcast(_swap_parts(builder, vector), bits)
    return builder.bitcast(builder.xor(swapped, bits([1 << 63, 0] * (_DOUBLES // 2))), _VECTOR)
