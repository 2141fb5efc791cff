"""Streams for property tests."""

import numpy as np
from hypothesis import strategies as st


@st.composite
def wild_streams(draw, widths=(1, 2, 3, 5, 9, 20), gaps=False):
    """Stretches of noise, silence and stuck or copied channels, at any accepted magnitude."""
    n, is_complex = draw(st.sampled_from(widths)), draw(st.booleans())
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    exponents = st.sampled_from([0, 0, 0, -320, -160, -100, -12, 6, 12, 99])
    stretches = []
    for _ in range(draw(st.integers(1, 5))):
        length = draw(st.sampled_from([1, 5, 40, 300, 700]))
        rows = rng.uniform(-1, 1, (length, n, 2)) @ [1, 1j if is_complex else 0]
        kind = draw(st.sampled_from(["noise", "silent", "stuck", "copied", "dead", "graded"]))
        some = rng.random(n) < 0.5
        if kind == "silent":
            rows[:] = 0
        elif kind == "stuck":
            rows[:, some] = rows[0, some]
        elif kind == "copied":
            rows[:, some] = rows[:, :1]
        elif kind == "dead":
            rows[:, some] = 0
        elif kind == "graded":
            rows *= 10 ** rng.uniform(-draw(st.sampled_from([10, 40, 200])), 0, n)
        rows *= 10.0 ** draw(exponents)
        if gaps:
            rows[rng.random(rows.shape) < draw(st.sampled_from([0, 0.1, 0.9]))] = np.nan
        stretches.append(rows)
    return np.vstack(stretches)
