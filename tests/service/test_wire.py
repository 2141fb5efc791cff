import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minortrack_client import wire

leaves = st.floats(allow_nan=False) | st.integers(-(2**70), 2**70)
nested = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3), max_leaves=12)
regular = st.lists(st.integers(1, 3), max_size=4).map(lambda shape: np.ones(shape).tolist())


def outcome(decode):
    try:
        rows = decode()
    except wire.ServiceError as error:
        return error.code
    return rows.dtype, rows.tolist()


@settings(max_examples=400)
@given(nested | regular, st.sampled_from([None, 1, 2, 3]), st.booleans())
def test_the_quick_decoder_agrees_with_the_careful_one(value, dim, is_complex):
    quick = outcome(lambda: wire.decode_text(json.dumps(value), dim, is_complex))
    assert quick == outcome(lambda: wire.to_rows(value, dim, is_complex))


@pytest.mark.parametrize("dtype", wire.DTYPES)
def test_both_encodings_round_trip(dtype):
    is_complex = wire.DTYPES[dtype].kind == "c"
    rows = np.arange(-3, 3).reshape(2, 3) * (1 + 2j if is_complex else 1)
    assert (wire.decode_binary(wire.encode_binary(rows, dtype), 3, dtype) == rows).all()
    assert (wire.decode_text(wire.dumps(rows), 3, is_complex) == rows).all()
    assert (wire.decode_text(wire.dumps(rows.T), 2, is_complex) == rows.T).all()


def test_the_documented_bytes():
    frame = bytes.fromhex("01 00 02 00 03 00 ff ff 00 00 00 01")
    assert wire.decode_binary(frame, 3, "int16").tolist() == [[1, 2, 3], [-1, 0, 256]]
