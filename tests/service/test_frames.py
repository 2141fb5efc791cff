"""The push websocket, with a plain websocket client."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus

from minortrack.dictionary import KPCADictionary
from minortrack.embedding import embed
from minortrack.tracker import MinorTracker
from minortrack_client import wire
from tests.service.helpers import close_code, cut, exchange, failure, plant, receive

X = plant(1500)


def pipelined(stream, frames, **query):
    with stream.socket(**query) as socket:
        for frame in frames:
            socket.send(frame)
        return [receive(socket) for _ in frames]


def joined(replies, name):
    return [value for reply in replies for value in reply[name]]


def test_replies_hold_what_the_library_computes(new_stream):
    parts = cut(X, 200)
    frames = [
        part.tobytes() if i % 2 else json.dumps(part.tolist()) for i, part in enumerate(parts)
    ]
    replies = pipelined(new_stream(), frames)
    assert list(replies[0]) == ["frame", "count", "n_samples", "residual", "sparse_error"]
    assert [reply["frame"] for reply in replies] == list(range(len(parts)))
    assert [reply["n_samples"] for reply in replies] == np.cumsum(list(map(len, parts))).tolist()
    assert joined(replies, "residual") == MinorTracker().update(X).tolist()
    assert joined(replies, "sparse_error") == KPCADictionary().update(X).tolist()


@pytest.mark.parametrize(
    "config",
    [
        {"tracker": {"center": True, "scale": True}, "monitor": {"warmup": 200, "lags": 1}},
        {"window": 3, "hop": 2, "tracker": {"stride": 7, "method": "past"}},
    ],
)
def test_any_cutting_gives_the_same_model(new_stream, config):
    whole, pieces, singles = (new_stream(dim=4, **config) for _ in range(3))
    whole.push(X)
    with pieces.socket() as socket:
        for part in cut(X, 100):
            exchange(socket, part)
    pipelined(singles, [json.dumps(row) for row in X.tolist()], reply="count")
    assert whole.models() == pieces.models() == singles.models()


@pytest.mark.parametrize("dtype", ["float32", "int16", "complex64", "complex128"])
def test_a_binary_frame_creates_a_stream_of_its_kind(new_stream, dtype):
    rows = (100 * (X + 1j * X[::-1] if "complex" in dtype else X)).astype(dtype)
    stream = new_stream()
    (reply,) = pipelined(stream, [rows.tobytes()], dim=4, dtype=dtype)
    assert reply["residual"] == MinorTracker().update(rows).tolist()
    assert stream.get()["config"]["dtype"] == ("complex" if "complex" in dtype else "real")


def test_depth_decides_what_a_list_is(new_stream):
    frames = ["[[1, 2], [3, 4]]", "[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]", "[1, 2]", bytes(32)]
    replies = pipelined(new_stream(dim=2, dtype="complex"), frames)
    assert [reply.get("count") for reply in replies] == [1, 2, None, None]
    assert {reply["error"]["code"] for reply in replies[2:]} == {"wrong_dtype"}
    replies = pipelined(new_stream(), ["[1, 2, 3]", "[[1], [2]]"], dim=1, reply="count")
    assert replies[1] == {"frame": 1, "count": 2, "n_samples": 5}


INVALID = [
    ("[1, 2, 3]", "wrong_width", "row 0 has 3 values; this stream has 4"),
    ("[[1, 2, 3, 4], [1, 2]]", "wrong_width", "row 1 has 2 values"),
    ("[[1, 2, 3, 4], 5]", "wrong_shape", "row 1"),
    ("[[[1, 2, 3, 4]]]", "wrong_shape", "is a list"),
    ('{"samples": [1, 2, 3, 4]}', "wrong_shape", "'samples' in row 0 is a list"),
    ("5", "wrong_shape", "JSON list"),
    ("[1, 2, NaN, 4]", "missing_value", 'missing="impute"'),
    ("[1, null, 3, 4]", "missing_value", "column 1"),
    ("[1, 2, 3, -Infinity]", "not_finite", "column 3"),
    ("[1, 2, 3, 1e999]", "not_finite", "infinity"),
    ("[1, 2, 3, 1e101]", "out_of_range", "1e+100"),
    (f"[1, 2, 3, {10**400}]", "not_finite", "infinity"),
    ('[1, "2", 3, 4]', "not_a_number", "a string"),
    ("[1, 2, true, 4]", "not_a_number", "a boolean"),
    ("[1, 2, 3, 4", "invalid_json", "JSON"),
    ("[" * 100_000, "invalid_json", "JSON"),
    ("", "invalid_json", "JSON"),
    ("[]", "empty_frame", "no samples"),
    (b"", "empty_frame", "no samples"),
    (bytes(40), "partial_row", "32 bytes"),
    (np.array([[1, 2, 3, 4], [1, np.inf, 3, 4]]), "not_finite", "row 1, column 1"),
]


def test_an_invalid_frame_is_named_and_changes_nothing(new_stream):
    stream = new_stream(dim=4)
    with stream.socket() as socket:
        exchange(socket, X)
        before = stream.models()
        for number, (frame, code, words) in enumerate(INVALID, 1):
            reply = exchange(socket, frame)
            assert reply["frame"] == number
            assert (reply["error"]["code"], reply["error"]["retryable"]) == (code, False)
            assert words in reply["error"]["message"]
        assert stream.models() == before
        assert exchange(socket, X[:1])["n_samples"] == len(X) + 1


def test_only_a_valid_frame_creates_a_stream(new_stream):
    stream = new_stream()
    frames = [X.tobytes(), "[1, null]", "[[1], [2, 3]]", json.dumps([0] * 5000)]
    codes = [reply["error"]["code"] for reply in pipelined(stream, frames)]
    assert codes == ["dim_required", "missing_value", "wrong_width", "limit_exceeded"]
    assert failure(stream.call("GET")) == (404, "not_found")
    assert pipelined(stream, ["[", "[1, 2]"], producer="p")[1]["n_samples"] == 1


numbers = st.floats() | st.integers() | st.floats(-10, 10)
rows = st.lists(numbers, min_size=3, max_size=3)
anything = st.recursive(numbers | st.none() | st.booleans() | st.text(), st.lists, max_leaves=8)
frames = st.one_of(
    (rows | st.lists(rows) | anything).map(json.dumps),
    st.text(),
    st.binary(),
    st.binary(min_size=48, max_size=48),
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(frames, max_size=20), st.sampled_from(["error", "impute"]))
def test_refused_frames_leave_no_trace(new_stream, frames, missing):
    config = {"dim": 3, "missing": missing, "monitor": {"warmup": 50}}
    tried, clean = new_stream(**config), new_stream(**config)
    frames = [X[:60, :3].tobytes(), *frames]
    replies = pipelined(tried, frames)
    assert [reply["frame"] for reply in replies] == list(range(len(frames)))
    assert not any(
        None in reply.get(name, []) for reply in replies for name in ("residual", "score")
    )
    assert all(wire.STATUS[reply["error"]["code"]] == 422 for reply in replies if "error" in reply)
    pipelined(clean, [f for f, reply in zip(frames, replies, strict=True) if "error" not in reply])
    assert tried.models() == clean.models()


def test_missing_values_are_filled_and_counted(new_stream):
    stream = new_stream(dim=4, missing="impute", tracker={"center": True, "n_components": 1})
    assert "imputed" not in stream.push(X)
    (reply,) = pipelined(stream, ["[[11, 21, null, 0], [11, NaN, 37, 0]]"])
    assert reply["imputed"] == stream.get()["n_imputed"] == 2
    assert max(reply["residual"]) < 1e-3


def test_windows_reach_across_frames(new_stream):
    signal = X[:, :1].copy()
    stream = new_stream(dim=1, window=8, hop=3)
    replies = pipelined(stream, [part.tobytes() for part in cut(signal, 400)])
    assert joined(replies, "residual") == MinorTracker().update(embed(signal, 8, 3)).tolist()
    counts = [len(reply["residual"]) for reply in replies]
    assert [reply["first_vector"] for reply in replies] == np.cumsum([0, *counts[:-1]]).tolist()
    assert stream.get("/residuals", limit=2)["sample"] == [1495, 1498]
    assert stream.get("/components")["channels"][-2:] == ["x0[t-1]", "x0[t]"]


def test_a_client_may_send_much_before_it_reads(new_stream):
    replies = pipelined(new_stream(dim=4), [X[:256].tobytes()] * 2000)
    assert replies[-1]["n_samples"] == 512_000


def test_frames_sent_before_a_close_are_applied(new_stream):
    stream = new_stream(dim=4)
    with stream.socket("/subscribe") as subscriber:
        with stream.socket() as socket:
            for row in X:
                socket.send(row.tobytes())
        while receive(subscriber)["n_samples"] < len(X):
            pass
    assert stream.get()["n_samples"] == len(X)


def test_a_deleted_stream_is_not_made_again_by_an_open_socket(new_stream):
    stream = new_stream()
    with stream.socket() as socket:
        exchange(socket, "[1, 2]")
        stream.call("DELETE")
        assert exchange(socket, "[1, 2]")["error"]["code"] == "wrong_incarnation"
        assert close_code(socket) == 1008
    assert stream.call("GET").status_code == 404


@pytest.mark.parametrize("query", [{"dtype": "int8"}, {"dim": 0}, {"first": -1}, {"producr": "p"}])
def test_a_bad_parameter_refuses_the_handshake(new_stream, query):
    with pytest.raises(InvalidStatus) as refused, new_stream().socket(**query):
        pass
    assert refused.value.response.status_code == 422
    assert next(iter(query)) in json.loads(refused.value.response.body)["error"]["message"]
