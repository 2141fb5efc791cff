"""A law, its equation, and what a set of laws can tell about the sensors."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minortrack.samples import Array

# A deviation is printed as the next of these, so that it holds and seldom changes.
_DEVIATION_STEPS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9, 10)


class Law(NamedTuple):
    """A linear law in physical units: `x @ coefficients = constant ± deviation`.

    Attributes
    ----------
    coefficients : ndarray of shape (n,)
        As `equation` prints them, and exactly 0 for a channel that is not in the law.
    constant : float or complex
    deviation : float
        The root mean square of `residuals` on the learned samples, in the target's units.
    target : int
        The channel that the law is solved for. Its coefficient is 1.
    channels : tuple of str
        The names of all n channels.
    """

    coefficients: Array
    constant: float | complex
    deviation: float
    target: int
    channels: tuple[str, ...]

    @property
    def terms(self) -> dict[str, float | complex]:
        """The coefficients that are not 0, by channel name, the target's first."""
        order = sorted(np.flatnonzero(self.coefficients), key=lambda j: j != self.target)
        return {self.channels[j]: self.coefficients[j].item() for j in order}

    @property
    def equation(self) -> str:
        """The law as text, such as `flow_in = flow_a + flow_b ± 0.4`."""
        (target, _), *others = self.terms.items()
        right = [(-value, name) for name, value in others]
        right += [(self.constant, "")] if self.constant or not right else []
        right.sort(key=lambda term: _is_negative(term[0]))
        bound = f" ± {format_number(round_up(self.deviation))}" if self.deviation else ""
        return f"{format_name(target)} = {format_sum(right)}{bound}"

    def residuals(self, X: ArrayLike) -> Array:
        """How far each row's target lies above what the law says.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,) or ()
            NaN where one of the law's own channels is missing.
        """
        used, rows = self.coefficients != 0, np.asarray(X)
        if rows.shape[-1:] != used.shape:
            raise ValueError(f"expected rows of {len(used)} values; got shape {rows.shape}")
        residuals: Array = rows[..., used] @ self.coefficients[used] - self.constant
        return residuals

    def __repr__(self) -> str:
        return f"Law({self.equation!r})"

    def __str__(self) -> str:
        return self.equation


class Coverage(NamedTuple):
    """Where another meter would help.

    Attributes
    ----------
    unchecked : list of str
        The channels that are in no law, so that no law would show their faults.
    indistinguishable : list of list of str
        Groups of channels whose faults break the same laws in the same proportions.
    """

    unchecked: list[str]
    indistinguishable: list[list[str]]


def law_coverage(laws: Sequence[Law], channels: Sequence[str] | None = None) -> Coverage:
    """Which sensors no law checks, and which the laws cannot tell apart.

    Parameters
    ----------
    laws : sequence of Law
        As `find_laws` returns them.
    channels : sequence of str, optional
        All the channels' names. They are needed only if there may be no laws.

    Returns
    -------
    Coverage

    Examples
    --------
    >>> law = Law(np.array([1.0, -1.0, 0.0]), 0.0, 0.1, 0, ("a", "b", "c"))
    >>> law_coverage([law])
    Coverage(unchecked=['c'], indistinguishable=[['a', 'b']])
    """
    if not laws:
        return Coverage(list(channels or ()), [])
    names = channels or laws[0].channels
    signatures = np.array([law.coefficients for law in laws]).T
    groups: dict[int, list[str]] = {}
    for j in np.flatnonzero(signatures.any(axis=1)).tolist():
        first = next((k for k in groups if _are_parallel(signatures[j], signatures[k])), j)
        groups.setdefault(first, []).append(names[j])
    unchecked = [name for name, column in zip(names, signatures, strict=True) if not column.any()]
    return Coverage(unchecked, [group for group in groups.values() if len(group) > 1])


def _are_parallel(a: Array, b: Array) -> bool:
    if ((a == 0) != (b == 0)).any():
        return False
    ratios = a[a != 0] / b[a != 0]
    return bool(np.allclose(ratios, ratios[0], rtol=0.02, atol=0))


def format_sum(terms: Iterable[tuple[complex, str]]) -> str:
    """A sum of coefficients times names. A term without a name is a plain number.

    >>> format_sum([(-1, "a"), (2.5, "b"), (-3, "")])
    '−a + 2.5·b − 3'
    """
    parts = []
    for value, name in terms:
        sign, size = ("−", -value) if _is_negative(value) else ("+", value)
        number, name = format_number(size), format_name(name)
        parts += [sign, number if not name else name if size == 1 else f"{number}·{name}"]
    return parts[0].strip("+") + " ".join(parts[1:])


def format_name(name: str) -> str:
    """A channel's name, in brackets if it could be taken for a number.

    >>> format_name("101"), format_name("101 (V)")
    ('[101]', '101 (V)')
    """
    return f"[{name}]" if re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", name) else name


def format_number(value: complex) -> str:
    """The shortest text that reads back as exactly this number."""
    real, imaginary = (
        repr(float(part) + 0).removesuffix(".0") for part in (value.real, value.imag)
    )
    text = f"({real}+{imaginary}j)".replace("+-", "-") if value.imag else real
    return text.replace("-", "−").replace("e−", "e-")


def round_to(value: complex, digits: int) -> complex:
    """Keep so many significant digits. A complex number's parts end at the same place."""
    if not value:
        return 0.0
    places = digits - 1 - math.floor(math.log10(abs(value)))
    real, imaginary = (round(float(part), places) for part in (value.real, value.imag))
    return complex(real, imaginary) if imaginary else real


def round_up(deviation: float) -> float:
    """A positive deviation as it is printed.

    >>> round_up(0.34), round_up(105)
    (0.4, 120.0)
    """
    exponent = math.floor(math.log10(deviation))
    steps = (float(f"{step}e{exponent}") for step in _DEVIATION_STEPS)
    return next(step for step in steps if step >= deviation)


def _is_negative(value: complex) -> bool:
    return bool(not value.imag and value.real < 0)
