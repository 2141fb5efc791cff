"""Where a row of correlations peaks, found without a branch.

Each magnitude gives up its lowest bits to its column number, so a plain maximum carries the
position along. Magnitudes that agree to eleven figures count as tied, and the first one wins.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from minortrack.numerics.jit import step
from minortrack.numerics.simd import Vector, add_scaled, load, shuffle, vector_width, zeros
from minortrack.samples import Array

_COLUMN_BITS = 0xFFFF
_MAGNITUDE_BITS = (2**63 - 1) ^ _COLUMN_BITS
_WORD = ir.IntType(64)


@step
def strongest_column(
    correlations: Array, i: int, gram: Array, rows: Array, values: Array, count: int
) -> int:
    """The argmax of |correlations[i] - Σ values[i, s] · gram[rows[i, s]]|, over s < count."""
    width = vector_width(gram)
    left_peaks = right_peaks = zeros(gram)
    for j in range(0, gram.shape[1], 2 * width):
        k = min(j + width, gram.shape[1] - width)  # two loads at a time hide the sums' latency
        left, right = load(correlations, i, j), load(correlations, i, k)
        for s in range(count):
            left = add_scaled(left, -values[i, s], load(gram, rows[i, s], j))
            right = add_scaled(right, -values[i, s], load(gram, rows[i, s], k))
        left_peaks = _raise_peaks(left_peaks, left, j)
        right_peaks = _raise_peaks(right_peaks, right, k)
    return min(_peak_column(left_peaks, right_peaks), gram.shape[1] - 1)  # type: ignore[no-any-return]


def _define_raise_peaks(_: Any, peaks: Vector, lanes: Vector, column: Any) -> Any:
    """The larger, lane by lane, of `peaks` and the numbered magnitudes of `lanes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        highest, values, first = args
        size = values.type.count
        words = ir.VectorType(_WORD, size)
        if lanes.is_complex:
            squares = builder.fmul(values, values)
            values = builder.fadd(squares, shuffle(builder, squares, [i ^ 1 for i in range(size)]))
        firsts = shuffle(builder, builder.insert_element(words(None), first, _WORD(0)), [0] * size)
        numbers = words([_COLUMN_BITS - (i >> lanes.is_complex) for i in range(size)])
        magnitudes = builder.and_(builder.bitcast(values, words), words([_MAGNITUDE_BITS] * size))
        keys = builder.or_(magnitudes, builder.sub(numbers, firsts))
        return _larger(builder, builder.bitcast(keys, values.type), highest)

    return peaks(peaks, lanes, types.int64), emit


def _define_peak_column(_: Any, left: Vector, right: Vector) -> Any:
    """The column number that the highest of all peaks carries."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        peaks = _larger(builder, *args)
        while half := peaks.type.count // 2:
            low, high = (shuffle(builder, peaks, range(i, i + half)) for i in (0, half))
            peaks = _larger(builder, low, high)
        return builder.and_(builder.not_(builder.bitcast(peaks, _WORD)), _WORD(_COLUMN_BITS))

    return types.int64(left, right), emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_raise_peaks: Any = intrinsic(_define_raise_peaks)
_peak_column: Any = intrinsic(_define_peak_column)
