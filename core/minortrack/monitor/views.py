"""Three views of a sample. Each gives every column a residual, whose variance is about 1.

With z the standardised sample, R its correlation matrix and C = R⁻¹:

- LEVEL is (R + εI)^(-1/2) z. Its squares add up to Hotelling's T², with a floor under each
  eigenvalue. It sees channels that leave their range together, as they do with wear.
- RELATIONS is (Cz)ⱼ / √Cⱼⱼ: column j's residual when it is regressed on the others. C weighs
  each direction by 1/λ, so the minor components decide it.
- CHANGE is the difference from the sample before. It sees what is abrupt, even within range.
"""

from typing import Any, NamedTuple

import numpy as np

from minortrack.covariance.conditioning import condition, marginalize
from minortrack.monitor.model import Model
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel, large_step, routine, step
from minortrack.numerics.products import TILE_ROWS, multiply
from minortrack.numerics.rows import energy, set_row
from minortrack.samples import Array

LEVEL, RELATIONS, CHANGE = range(3)
N_VIEWS = 3

FARTHEST = 1e9  # deviations; a wilder value is read as this, so that all results stay finite

# Pumps start and set points step, so one column's jump counts for at most this many of its usual
# changes. A fault that jolts many columns at once still stands out.
LARGEST_CHANGE = 10.0

_TILE = 2 * TILE_ROWS


class Tile(NamedTuple):
    """A few complete samples, or one with gaps, set against a model."""

    standard: Array  # (tile, d) z, with missing values at their conditional mean
    gradient: Array  # (tile, d) Cz
    whitened: Array  # (tile, d)
    is_missing: Array  # (d,)
    inverse_residual: Array  # (d,) 1 / √Cⱼⱼ, of `marginal` if there are gaps
    marginal: Array  # (d, d) the precision of the columns that are present, if some are not
    gaps: Array  # (d,) working space
    factor: Array  # (d + 1, d) working space


@routine
def new_tile(model: Model) -> Tile:
    d, width = model.precision.shape
    rows = empty((3 * _TILE + 2 * d + 1, width), model.precision.dtype)
    rows[:_TILE, d:] = 0
    products = rows[_TILE : 2 * _TILE], rows[2 * _TILE : 3 * _TILE]
    marginal, factor = rows[3 * _TILE : 3 * _TILE + d], rows[3 * _TILE + d :]
    flags, gaps = empty((d,), np.bool_), empty((d,), np.intp)
    return Tile(
        rows[:_TILE],
        products[0],
        products[1],
        flags,
        empty((d,), np.float64),
        marginal,
        gaps,
        factor,
    )


@large_step
def compare(model: Model, X: Array, first: int, stop: int, tile: Tile) -> int:
    """Fill in `tile` for some rows of X[first:stop], and return how many it took."""
    d, count, n_gaps = X.shape[1], 0, 0
    while count < min(stop - first, _TILE) and not n_gaps:
        for j in range(d):
            z = (X[first + count, j] - model.mean[j]) * model.inverse_scale[j]
            tile.standard[count, j] = z
            n_gaps += (model.inverse_scale[j] == 0) | (not energy(z) <= FARTHEST**2)
        count += 1
    if n_gaps and count > 1:  # that row needs a tile to itself
        count, n_gaps = count - 1, 0

    for j in range(d):
        tile.is_missing[j], tile.inverse_residual[j] = False, model.inverse_residual[j]
    if n_gaps:
        _mend(model, X, first, tile)
    multiply(tile.gradient, tile.standard, model.precision, count)
    multiply(tile.whitened, tile.standard, model.whitener, count)
    return count


@large_step
def _mend(model: Model, X: Array, i: int, tile: Tile) -> None:
    """Bound a row's wild values, and fill its gaps from the other columns."""
    n_gaps = 0
    for j in range(X.shape[1]):
        tile.is_missing[j] = np.isnan(X[i, j]) or model.inverse_scale[j] == 0
        z = _bounded(X[i, j] - model.mean[j], model.inverse_scale[j], FARTHEST)
        tile.standard[0, j] = 0 if tile.is_missing[j] else z
        tile.gaps[n_gaps] = j
        n_gaps += tile.is_missing[j]
    set_row(tile.factor, 0, 1.0, tile.standard, 0)
    condition(model.precision, tile.gaps, n_gaps, tile.factor, 0)
    marginalize(tile.marginal, model.precision, n_gaps, tile.factor, 0)
    set_row(tile.standard, 0, 1.0, tile.factor, 0)
    for j in range(X.shape[1]):
        tile.inverse_residual[j] = 1 / np.sqrt(max(tile.marginal[j, j].real, 1e-3))


@step
def _bounded(difference: Any, inverse_scale: float, most: float) -> Any:
    size = max(abs(difference.real), abs(difference.imag))
    return difference * (inverse_scale if size * inverse_scale <= most else most / size)


@step
def residual(tile: Tile, t: int, view: int, j: int) -> Any:
    """Column j's residual in the level view or in that of the relations."""
    return tile.whitened[t, j] if view == LEVEL else tile.gradient[t, j] * tile.inverse_residual[j]


@step
def change(model: Model, value: Any, previous: Any, j: int) -> Any:
    """Column j's residual in the view of change. It is NaN if either value is."""
    return _bounded(value - previous, model.inverse_change[j], LARGEST_CHANGE)


@kernel
def residuals_of(model: Model, X: Array) -> Array:
    """The residuals of consecutive rows, by view, row and column. NaN marks what is missing."""
    tile, out = new_tile(model), np.full((N_VIEWS, *X.shape), np.nan, X.dtype)
    first = 0
    while first < len(X):
        count = compare(model, X, first, len(X), tile)
        for i in range(first, first + count):
            for j in range(X.shape[1]):
                if not tile.is_missing[j]:
                    out[LEVEL, i, j] = residual(tile, i - first, LEVEL, j)
                    out[RELATIONS, i, j] = residual(tile, i - first, RELATIONS, j)
                    if i:
                        out[CHANGE, i, j] = change(model, X[i, j], X[i - 1, j], j)
        first += count
    return out
