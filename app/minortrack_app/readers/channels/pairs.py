"""Complex channels that a file holds as two real columns each: I and Q."""

import re
from collections.abc import Sequence

import numpy as np

from minortrack_app.readers.options import ReadError
from minortrack_app.readers.table import Array

_PART = re.compile(r"(?i)(?<![a-z])(?:(i|re|real)|q|im|imag)(?![a-z])")


def pair_up(names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Each channel's name, and the indices of its I and Q: by their names, or else as neighbours.

    >>> pair_up(["Q1", "Q2", "I1", "I2"])
    {'I1+Q1': (2, 0), 'I2+Q2': (3, 1)}
    """
    if len(names) % 2:
        raise ReadError(
            f"--iq needs an I and a Q for each channel, and there are {len(names)} columns; "
            "--columns picks them"
        )
    pairs = _named_pairs(names) or [(j, j + 1) for j in range(0, len(names), 2)]
    return {f"{names[i]}+{names[q]}": (i, q) for i, q in pairs}


def look_like_pairs(names: Sequence[str], values: Array) -> bool:
    """Whether columns are named as I and Q; or are unrelated pairs of equal power.

    >>> look_like_pairs(["ant_re", "ant_im"], np.empty((0, 2)))
    True
    """
    if _named_pairs(names):
        return True
    if len(names) % 2 or len(values) < 1000:
        return False
    centred = values - values.mean(axis=0)
    i, q = centred[:, 0::2], centred[:, 1::2]
    with np.errstate(all="ignore"):
        improper = np.abs(((i + 1j * q) ** 2).mean(axis=0)) / (i * i + q * q).mean(axis=0)
    return bool((improper < 0.1).all())


def _named_pairs(names: Sequence[str]) -> list[tuple[int, int]]:
    """Empty unless every name is one part of a pair."""
    parts: dict[tuple[str, bool], int] = {}
    for j, name in enumerate(names):
        if found := _PART.search(name):
            parts[name[: found.start()] + "*" + name[found.end() :], bool(found[1])] = j
    pairs = [(j, parts.get((stem, False), -1)) for (stem, is_i), j in parts.items() if is_i]
    return pairs if 2 * len(pairs) == len(names) and all(q >= 0 for _, q in pairs) else []
