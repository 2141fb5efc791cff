import re
from collections import Counter

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from minortrack.dictionary import KPCADictionary
from minortrack.tracker import MinorTracker
from minortrack_app.streams.storage import container
from minortrack_client import wire
from tests.service.helpers import Remote, failure, plant

X = plant(3000)
STANDARD = {"center": True, "scale": True}


@pytest.fixture
def stream(new_stream):
    made = new_stream(dim=4, channels=["a", "b", "sum", "other"], tracker=STANDARD)
    made.push(X)
    return made


def test_creating_is_idempotent_and_stores_resolved_defaults(new_stream):
    stream = new_stream(dim=16)
    config = stream.get()["config"]
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (config["tracker"]["n_components"], config["dictionary"]["n_atoms"]) == (4, 32)
    for same in ({"dim": 16}, {"dim": 16, "tracker": {"memory": 1000}}, config):
        assert stream.call("PUT", json=same).status_code == 200
    assert stream.call("PUT", content='{"dim": 16}', headers=as_curl_sends).is_success
    different = stream.call("PUT", json={"dim": 16, "tracker": {"center": True}})
    assert failure(different) == (409, "conflict")
    assert "tracker.center" in different.text


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{}", "dim"),
        ('{"dim": true}', "dim"),
        ('{"dim": NaN}', "dim"),
        ('{"dim": 2', "not valid JSON"),
        ('{"dim": 2, "traker": {}}', "traker"),
        ('{"dim": 2, "\\ud800": {}}', "error"),
        ('{"dim": 2, "channels": ["a"]}', "1 names"),
        ('{"dim": 2, "channels": ["a", "a"]}', "twice"),
        ('{"dim": 2, "tracker": {"forget": 0.99}}', "memory"),
        ('{"dim": 2, "tracker": {"memory": NaN}}', "memory"),
        ('{"dim": 2, "tracker": {"n_components": 3}}', "n_components"),
        ('{"dim": 2, "tracker": {"weights": [[1], 2]}}', "tracker"),
        ('{"dim": 2, "missing": "error", "tracker": {"missing": "impute"}}', "whole stream"),
        ('{"dim": 200, "monitor": {"warmup": 50}}', "warm"),
        ('{"dim": 100000}', "max_dim"),
        ('{"dim": 1024, "window": 1024}', "max_dim"),
        ('{"dim": 2, "dictionary": {"n_atoms": 10000}}', "max_atoms"),
    ],
)
def test_a_bad_configuration_is_named(new_stream, body, words):
    stream = new_stream()
    response = stream.call("PUT", content=body)
    assert failure(response)[0] == 422
    assert words in response.text
    assert stream.call("GET").status_code == 404


def test_streams_are_listed_in_pages_and_deleted(server):
    made = [Remote(server, f"zz-{n}", dim=2) for n in range(3)]
    first = server.http.get("/v1/streams", params={"after": "zz", "limit": 2}).json()
    rest = server.http.get("/v1/streams", params={"after": first["next"]}).json()
    assert [s["id"] for s in first["streams"] + rest["streams"]] == ["zz-0", "zz-1", "zz-2"]
    assert rest["next"] is None
    assert [made[0].call("DELETE").status_code for _ in range(2)] == [204, 404]


def test_a_query_before_the_model_is_ready_says_so(new_stream):
    stream = new_stream(dim=4)
    stream.push(X[:2])
    assert stream.get()["state"] == "warming_up"
    for path in ("/components", "/direction-cosines", "/dictionary"):
        assert failure(stream.call("GET", path)) == (409, "not_ready")
    for path in ("/score", "/encode"):
        assert failure(stream.call("POST", path, json=[1, 2, 3, 4])) == (409, "not_ready")
    bare = new_stream(dim=4, dictionary=None)
    assert "sparse_error" not in bare.push(X)
    for method, path in (("GET", "/dictionary"), ("GET", "/alarms"), ("POST", "/rebaseline")):
        assert failure(bare.call(method, path)) == (409, "not_enabled")


def test_components_are_the_librarys_and_spell_out_the_relation(stream):
    tracker, got = MinorTracker(**STANDARD).partial_fit(X), stream.get("/components")
    for name in ("components", "relations", "eigenvalues", "state_matrix", "mean", "scale"):
        assert got[name] == getattr(tracker, f"{name}_").tolist()
    left, constant = got["equations"][0].split(" ≈ ")
    assert re.fullmatch(r"0\.57\d·a \+ 0\.57\d·b − 0\.57\d·sum", left)
    written = np.array(re.findall(r"[\d.]+", left), float) * [1, 1, -1]
    assert float(constant.replace("−", "-")) == pytest.approx(np.mean(X[:, :3] @ written), abs=1e-3)
    misfit = X @ got["relations"][0] - got["constants"][0]
    assert np.sqrt(np.mean(misfit**2)) == pytest.approx(got["deviations"][0], rel=0.1)


def test_complex_relations_hold_as_documented(new_stream):
    rows = X + 1j * X[::-1]
    rows[:, 2] = 2j * rows[:, 0] + 3 + 0.01 * rows[:, 3]
    stream = new_stream(dim=4, dtype="complex", tracker={"center": True})
    stream.push(rows + 0.01 * plant(3000, seed=1), dtype="complex128")
    got = stream.get("/components")
    relation, constant = wire.from_pairs(got["relations"][0]), wire.from_pairs(got["constants"])[0]
    misfit = (rows + 0.01 * plant(3000, seed=1)) @ relation.conj() - constant
    assert np.sqrt(np.mean(abs(misfit) ** 2)) == pytest.approx(got["deviations"][0], rel=0.1)
    assert stream.post("/direction-cosines", {"reference": got["components"]})["cosines"] == [1, 1]


def test_direction_cosines(stream):
    assert stream.get("/direction-cosines")["angles_deg"][0] < 0.01
    got = stream.post("/direction-cosines", {"reference": [[1, 0, 0, 0], [0, 0, 0, 2]]})
    assert got["cosines"][0] == pytest.approx(0.5, abs=0.02)
    for bad in ([[1, 0, 0, 0]], [[1, 0], [0, 1]], [[0] * 4] * 2, [[None] * 4] * 2, "x"):
        assert failure(stream.call("POST", "/direction-cosines", json={"reference": bad}))[0] == 422


def test_residuals_are_those_of_the_replies(stream):
    reply, got = stream.push(X[:50]), stream.get("/residuals", limit=50)
    assert (got["residual"], got["sparse_error"]) == (reply["residual"], reply["sparse_error"])
    assert got["sample"] == list(range(3000, 3050))
    assert got["summary"]["residual"]["std"] == pytest.approx(np.std(reply["residual"]))


def test_scoring_and_encoding_learn_nothing(stream):
    tracker, dictionary = MinorTracker(**STANDARD), KPCADictionary()
    dictionary.update(tracker.update_and_standardize(X)[1])
    before, rows = stream.models(), X[:20]
    assert stream.post("/score", rows.tolist())["residual"] == tracker.residuals(rows).tolist()
    codes, atoms = stream.post("/encode", rows.tolist()), stream.get("/dictionary")["atoms"]
    assert atoms == dictionary.components_.tolist()
    coded = np.einsum("it,itn->in", codes["values"], np.array(atoms)[codes["indices"]])
    np.testing.assert_allclose(codes["reconstruction"], coded * tracker.scale_ + tracker.mean_)
    assert np.abs(codes["reconstruction"] - rows).mean() < 0.3
    assert stream.models() == before


def test_history_is_bounded_and_keeps_a_spike(new_stream):
    rows = plant(60_000)
    rows[1234, 2] += 30
    stream = new_stream(dim=4, tracker=STANDARD)
    replies = [stream.push(part) for part in np.split(rows, 20)]
    spike = replies[0]["residual"][1234]
    history = stream.get("/history", points=100)
    assert len(history["sample"]) == 100
    assert history["residual"][np.searchsorted(history["sample"], 1234)] == spike
    assert len(history["cosines"]["sample"]) > 5
    assert history["cosines"]["sample"][0] < 100, "also within a first frame"
    assert min(history["cosines"]["values"][0]) > 0.999
    assert stream.get("/history", last=10)["sample"] == list(range(59_990, 60_000))
    assert stream.get()["rate"] > 1000


def test_a_snapshot_carries_on_bit_for_bit(stream, new_stream):
    saved, copy = stream.call("GET", "/snapshot").content, new_stream()
    assert copy.call("PUT", "/snapshot", content=saved).status_code == 201
    assert copy.push(X) == stream.push(X)
    assert copy.get("/residuals") == stream.get("/residuals")
    assert failure(copy.call("PUT", "/snapshot", content=saved)) == (409, "conflict")
    replaced = copy.call("PUT", "/snapshot", content=saved, params={"replace": True})
    assert replaced.json()["n_samples"] == len(X)


def test_a_bad_snapshot_replaces_nothing(stream):
    saved, before = stream.call("GET", "/snapshot").content, stream.models()
    header, arrays, _ = container.unpack(saved)
    for bad in (
        b"",
        saved[:-100],
        saved[:5000] + bytes([saved[5000] ^ 1]) + saved[5001:],
        saved[:10] + b"\x63\x00" + saved[12:],
        container.pack(header | {"marks": {"p": "x"}}, arrays),
        container.pack(header | {"config": {"dim": 5}}, arrays),
        container.pack(header, arrays | {"models/counts": np.array([-5, 0])}),
        container.pack(header, {name: array * 0 + np.nan for name, array in arrays.items()}),
        container.pack(header, {}),
    ):
        response = stream.call("PUT", "/snapshot", content=bad, params={"replace": True})
        assert failure(response) == (422, "invalid_snapshot")
    assert stream.models() == before


def test_a_reset_stream_is_as_new(stream, new_stream):
    stream.post("/reset")
    assert stream.models() == new_stream(dim=4, tracker=STANDARD).models()
    assert stream.get("/history")["sample"] == stream.get("/residuals")["residual"] == []


def test_a_thousand_channels(new_stream):
    stream = new_stream(dim=1024)
    assert stream.push(np.random.default_rng(0).normal(size=(3, 1024)))["count"] == 3
    stream.call("DELETE")


def test_every_error_has_one_shape(server):
    assert failure(server.http.get("/nowhere")) == (404, "not_found")
    assert failure(server.http.post("/v1/streams")) == (405, "method_not_allowed")
    assert failure(server.http.get("/v1/streams/a%0Ab")) == (422, "invalid_request")
    assert failure(server.http.get("/v1/streams/a%0A")) == (422, "invalid_request")
    assert failure(server.http.post("/v1/streams/a/samples", content=b"\xff")) == (
        422,
        "invalid_json",
    )


def test_metrics_count_frames_samples_and_refusals(server, stream):
    def read():
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        return Counter({(s.name, *s.labels.values()): s.value for f in families for s in f.samples})

    before = read()
    for _ in range(2):
        stream.push(X[:7], producer="p")
    stream.call("POST", "/samples", json=[1])
    risen = read() - before
    assert risen["minortrack_frames_total",] == 3
    assert (
        risen["minortrack_samples_total",] == risen["minortrack_stream_samples", stream.name] == 7
    )
    assert risen["minortrack_duplicate_frames_total",] == 1
    assert risen["minortrack_refused_frames_total", "wrong_width"] == 1
