import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minortrack_client import wire

leaves = st.floats(-1e300, 1e300) | st.integers(-(2**70), 2**70)
nested = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3), max_leaves=12)
regular = st.lists(st.integers(1, 3), max_size=4).map(lambda shape: np.ones(shape).tolist())


def numpy_rows(value, dim, is_complex):
    """What numpy makes of a well-formed frame, or None."""
    try:
        rows = np.array(value, float)
    except ValueError:
        return None
    if (
        not rows.size
        or rows.ndim - is_complex not in (1, 2)
        or (is_complex and rows.shape[-1] != 2)
    ):
        return None
    rows = rows @ [1, 1j] if is_complex else rows
    rows = rows[:, None] if rows.ndim == 1 == dim else np.atleast_2d(rows)
    return rows.tolist() if dim in (None, rows.shape[1]) else None


def refusal(decode, *arguments):
    with pytest.raises(wire.ServiceError) as caught:
        decode(*arguments)
    return caught.value.code, caught.value.message


@settings(max_examples=400)
@given(nested | regular, st.sampled_from([None, 1, 2, 3]), st.booleans())
def test_the_decoder_agrees_with_numpy(value, dim, is_complex):
    try:
        rows = wire.decode_text(json.dumps(value), dim, is_complex).tolist()
    except wire.ServiceError:
        rows = None
    assert rows == numpy_rows(value, dim, is_complex)


def test_too_many_samples_are_refused_before_parsing():
    assert len(wire.decode_text("[[1,2],[3,4]]", 2, False, 2)) == 2
    assert refusal(wire.decode_text, "[[1,2],[3,4],[5,oops", 2, False, 2)[0] == "too_large"
    assert refusal(wire.Objects, "[" + '{"a":1},' * 100_001)[0] == "too_large"


def test_a_large_frame_names_its_bad_value():
    frame = "[" + "[1]," * 90_000 + '["x"]]'
    assert refusal(wire.decode_text, frame, 1)[1].startswith("row 90000, column 0 is a string")


@pytest.mark.parametrize("shape", [(20_000,), (20_000, 1), (7000, 3), (9000, 2), (3000, 3, 2)])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_frame_is_decoded_as_a_small_one_is(shape, indent):
    value = np.random.default_rng(0).normal(size=shape).tolist()
    is_complex, dim = shape[-1] == 2, 3 if 3 in shape else 1
    frame = json.dumps(value, indent=indent)
    assert wire.decode_text(frame, dim, is_complex).tolist() == numpy_rows(value, dim, is_complex)
    assert refusal(wire.decode_text, frame[:-1] + ",]", dim, is_complex)[0] == "invalid_json"


@pytest.mark.parametrize("dtype", wire.DTYPES)
def test_timed_rows_round_trip(dtype):
    rows = np.arange(6).reshape(2, 3)
    frame = wire.encode_binary(rows, dtype, [1.5, 1e9])
    assert frame.startswith(struct.pack("<d", 1.5) + wire.encode_binary(rows[0], dtype))
    assert [part.tolist() for part in wire.decode_timed(frame, 3, dtype)] == [
        rows.tolist(),
        [1.5, 1e9],
    ]
    assert refusal(wire.decode_timed, frame[8:], 3, dtype)[0] == "partial_row"
    for time in (np.nan, np.inf, 1.7e12):
        frame = wire.encode_binary(rows, dtype, [0, time])
        assert refusal(wire.decode_timed, frame, 3, dtype)[0] == "invalid_time"


@pytest.mark.parametrize(
    "time",
    ["2026-03-14T14:30:00Z", "2026-03-14 14:30", "2026-03-14T15:30:00.000000000+01:00", 1773498600],
)
def test_ways_to_write_a_time(time):
    assert wire.Objects(json.dumps({"a": 1, "time": time})).times.tolist() == [1773498600]


@pytest.mark.parametrize(
    ("frame", "code", "words"),
    [
        ('[{"a": 1}, {"flow_n": 1}]', "unknown_channel", "'flow_n' in row 1"),
        ('{"flow": {"inn": 1}}', "unknown_channel", "the nearest is 'flow.in'"),
        ('{"a": 1, "flow": {"in": "2"}}', "not_a_number", "'flow.in' in row 0 is a string"),
        ('{"a": true}', "not_a_number", "'a' in row 0 is a boolean"),
        ('{"a": [1, 2]}', "wrong_shape", "'a' in row 0 is a list"),
        ('{"flow.in": 1, "flow": {"in": 2}}', "wrong_shape", "'flow.in' twice"),
        ('[{"a": 1}, [2]]', "wrong_shape", "row 1"),
        ('{"a":' * 900 + "1" + "}" * 900, "not_a_number", "an object"),
        ('{"time": 5}', "empty_frame", "no values"),
        ('{"a": 1, "time": 1773498600000}', "invalid_time", "milliseconds"),
        ('{"a": 1, "time": "1712011200000"}', "invalid_time", "as a number"),
        ('{"a": 1, "time": "14/03/2026"}', "invalid_time", "14/03/2026"),
        ('{"a": 1, "time": "0001-01-01T00:00:00Z"}', "invalid_time", "1653"),
        ('{"a": 1, "time": true}', "invalid_time", "True"),
        ('{"a": 1, "time": NaN}', "invalid_time", "nan"),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_object_is_named(frame, code, words):
    got, message = refusal(lambda: wire.Objects(frame).rows(["a", "flow.in"]))
    assert got == code
    assert words in message


def test_objects_of_complex_numbers():
    rows = wire.Objects('{"b": [1, 2], "a": null}').rows(["a", "b", "c"], is_complex=True)
    np.testing.assert_array_equal(rows, [[np.nan, 1 + 2j, np.nan]])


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
