import pytest

from tests.service.helpers import close_code, exchange, failure, plant, receive

X = plant(100)


@pytest.fixture
def stream(new_stream):
    """Producer p has sent frames 0, 1 and 2, of one sample each."""
    made = new_stream(dim=4)
    with made.socket(producer="p") as socket:
        for row in X[:3]:
            exchange(socket, row)
    return made


def test_resent_frames_are_not_applied_again(stream, new_stream):
    with stream.socket(producer="p", first=1) as socket:
        for row in X[1:5]:
            socket.send(row.tobytes())
        replies = [receive(socket) for _ in range(4)]
    assert [(reply["frame"], reply.get("duplicate"), reply["count"]) for reply in replies] == [
        (1, True, 0),
        (2, True, 0),
        (3, None, 1),
        (4, None, 1),
    ]
    assert replies[0]["incarnation"] == stream.get()["incarnation"]
    once = new_stream(dim=4)
    once.push(X[:5])
    assert stream.models() == once.models()


def test_producers_have_their_own_marks(stream):
    assert stream.get("/producers/q")["mark"] is None
    assert stream.push(X[:1], producer="q")["n_samples"] == 4
    assert stream.push(X[:1], producer="q")["duplicate"]
    assert [stream.get(f"/producers/{name}")["next_frame"] for name in "pq"] == [3, 1]


def test_an_invalid_frame_uses_up_its_number(stream):
    with stream.socket(producer="p", first=3) as socket:
        assert "duplicate" not in exchange(socket, "[1]")
    assert stream.get("/producers/p")["mark"] == 3
    with stream.socket(producer="p", first=3) as socket:
        again = exchange(socket, "[1]")
    assert (again["duplicate"], again["error"]["code"]) == (True, "wrong_width")


@pytest.mark.parametrize(("producer", "first"), [("p", 4), ("new", 1)])
def test_a_gap_is_refused(stream, producer, first):
    with stream.socket(producer=producer, first=first) as socket:
        assert exchange(socket, X)["error"]["code"] == "gap"
        assert close_code(socket) == 1008
    assert stream.get()["n_samples"] == 3


def test_a_new_connection_displaces_the_old(stream):
    with stream.socket(producer="p", first=3) as old:
        exchange(old, X[3])
        with stream.socket(producer="p", first=4) as new:
            assert close_code(old) == 1008
            assert exchange(new, X[4])["n_samples"] == 5


def test_marks_survive_a_reset_and_travel_in_snapshots(stream, new_stream):
    assert stream.post("/reset")["n_samples"] == 0
    copy = new_stream()
    copy.call("PUT", "/snapshot", content=stream.call("GET", "/snapshot").content)
    for each in (stream, copy):
        assert each.push(X, producer="p", first=2)["duplicate"]
        assert each.push(X, producer="p", first=3)["n_samples"] == len(X)


def test_a_client_cannot_resume_into_a_stream_made_anew(stream):
    query = {"producer": "p", "incarnation": stream.get()["incarnation"]}
    for method, body in (("DELETE", None), ("PUT", {"dim": 4})):
        stream.call(method, json=body).raise_for_status()
        response = stream.call("POST", "/samples", json=[1, 2, 3, 4], params=query)
        assert failure(response) == (409, "wrong_incarnation")
