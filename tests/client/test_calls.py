"""The REST calls, subscriptions, tokens and TLS."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minortrack import KPCADictionary, MinorTracker
from minortrack_client import AsyncClient, Client, ServiceError
from tests.client.link import Link, Proxy
from tests.server import Server


def test_both_clients_have_the_same_methods():
    def methods(kind):
        public = [name for name in vars(kind) if not name.startswith("_")]
        return {name: [*inspect.signature(getattr(kind, name)).parameters] for name in public}

    assert methods(Client) == methods(AsyncClient)


def test_the_client_imports_none_of_the_server():
    heavy = "{'numba', 'sklearn', 'fastapi', 'minortrack', 'minortrack_app'}"
    code = f"import sys, minortrack_client; assert not {heavy} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("dim", [2, 6])  # in JSON, two real values look like a complex one
def test_queries_give_arrays(client, stream, X, is_complex, dim):
    X = (X + 1j * X[::-1] if is_complex else X)[:, :dim]
    tracker, dictionary = MinorTracker(), KPCADictionary()
    residuals = tracker.update(X)
    dictionary.update(X)
    client.push(stream, X, results=False)

    found = client.components(stream)
    for name in ("components", "relations", "eigenvalues", "state_matrix", "mean", "scale"):
        assert_array_equal(found[name], getattr(tracker, f"{name}_"), strict=True)
    assert_allclose(client.direction_cosines(stream).cosines, tracker.direction_cosines())
    assert_allclose(client.direction_cosines(stream, found.components).cosines, 1)
    assert_array_equal(client.residuals(stream, limit=5).residual, residuals[-5:])
    assert client.history(stream, points=10).residual.max() == residuals.max()
    assert_array_equal(client.dictionary(stream).atoms, dictionary.components_)
    assert_allclose(client.score(stream, X[:2].real).residual, tracker.residuals(X[:2].real))
    codes = client.encode(stream, X[:2])
    assert_allclose(codes.values, dictionary.encode(X[:2])[1])
    assert_allclose(codes.reconstruction, dictionary.reconstruct(X[:2]))


def test_a_data_frames_columns_are_matched_by_name(client, stream, X):
    pandas = pytest.importorskip("pandas")
    client.create(stream, 3, channels=[*"abc"])
    shuffled = pandas.DataFrame(X[:, :3], columns=[*"abc"])[[*"cab"]]
    tracker = MinorTracker()
    assert_array_equal(client.push(stream, shuffled).residual, tracker.update(X[:, :3]))
    assert_allclose(client.score(stream, shuffled.iloc[0]).residual, tracker.residuals(X[:1, :3]))


def test_series_and_nullable_values(client, stream, X):
    pandas = pytest.importorskip("pandas")
    client.create(stream, 3, channels=[*"abc"], missing="impute")
    X = X[:, :3].copy()
    X[[1000, 1150, 1199], 1] = np.nan
    frame = pandas.DataFrame(X, columns=[*"abc"]).astype("Float64")[[*"cab"]]
    assert frame.loc[1000, "b"] is pandas.NA
    with client.producer(stream) as producer:
        with pytest.raises(ServiceError, match="the labels are c, A, b"):
            producer.send(frame.rename(columns={"a": "A"}).iloc[0])
        parts = [frame[:1100], [row for _, row in frame[1100:-1].iterrows()], frame.iloc[-1]]
        residuals = np.concatenate([producer.update(part).residual for part in parts])
    assert_array_equal(residuals, MinorTracker(missing="impute").update(X))


def test_the_labels_that_create_a_stream_set_the_order(client, stream, X):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=[*"abcdef"])
    with client.producer(stream) as producer:
        producer.send(frame[:-1])
        last = producer.update(frame.iloc[-1][::-1]).residual
    assert_array_equal(last, client.push(f"{stream}-whole", frame).residual[-1:])


@pytest.mark.parametrize(
    ("variables", "methods"),
    [
        ({"HTTPS_PROXY": "{}"}, set()),
        ({"HTTP_PROXY": "{}"}, {"GET", "CONNECT"}),
        ({"ALL_PROXY": "{}"}, {"GET", "CONNECT"}),
        ({"HTTP_PROXY": "{}", "NO_PROXY": "127.0.0.1"}, set()),
    ],
)
def test_calls_and_websockets_take_one_route(server, stream, X, monkeypatch, variables, methods):
    monkeypatch.setattr("minortrack_client.connection._is_loopback", lambda host: False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Proxy(server.port) as proxy:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(proxy.url))
        with Client(server.url) as client:
            assert client.push(stream, X).n_samples == 1200
    assert set(proxy.methods) == methods


def test_a_subscriber_outlasts_quiet_and_notices_silence(server, client, stream):
    client.create(stream, 2)
    with Client(server.url, timeout=1) as brief, brief.subscribe(stream, retry_for=0) as messages:
        with pytest.raises(TimeoutError):
            messages.receive(timeout=1.5)
        with server.frozen(), pytest.raises(ServiceError, match="silent"):
            messages.receive(timeout=30)


def test_applications(client, stream):
    rng = np.random.default_rng(0)
    positions = np.column_stack([np.arange(4) / 2, np.zeros(4)])
    steering = np.exp(2j * np.pi * positions[:, 0] * np.cos(np.radians(60)))
    signal = np.exp(0.3j * np.arange(2000)) + rng.normal(0, 0.01, 2000)
    client.push(stream, np.outer(signal, steering) + rng.normal(0, 0.01, (2000, 4)))
    assert_allclose(client.directions(stream, positions, n_sources=1).azimuth_deg, [60], atol=0.5)
    assert_allclose(client.beamformer(stream, positions, 60).weights.conj() @ steering, 1)

    client.create(f"{stream}-tone", 1, window=8)
    client.push(f"{stream}-tone", signal.real)
    assert_allclose(client.tones(f"{stream}-tone", 1, 2 * np.pi).frequencies, [0.3], atol=1e-3)
    assert_allclose(
        client.denoise(f"{stream}-tone", signal.real).signal[:, 0], signal.real, atol=0.1
    )

    client.push(f"{stream}-line", np.outer(signal, [1, 2j]) + rng.normal(0, 1e-3, (2000, 2)))
    assert_allclose(
        client.regression(f"{stream}-line", target="x1", fit_intercept=False).coef, [2j], atol=1e-3
    )


def test_a_streams_life(client, stream, X, tmp_path):
    created = client.create(stream, 6, tracker={"center": True})
    assert client.create(stream, **created.config).incarnation == created.incarnation
    client.push(stream, X)
    client.export_snapshot(stream, tmp_path / "saved")
    copy = client.import_snapshot(f"{stream}-copy", tmp_path / "saved").id
    assert_array_equal(client.components(copy).components, client.components(stream).components)
    assert client.reset(stream).n_samples == 0
    client.delete(copy)
    assert {stream, copy} & {found.id for found in client.streams()} == {stream}
    assert client.health().status == "ok"
    assert "# TYPE" in client.metrics()


def test_every_page_is_fetched(client, stream, monkeypatch):
    for k in range(5):
        client.create(f"{stream}-{k}", 2)
    whole = [found.id for found in client.streams()]
    monkeypatch.setattr("minortrack_client.client.PAGE", 2)
    assert [found.id for found in client.streams()] == whole


def test_errors_carry_their_codes(client, stream, tmp_path):
    client.create(stream, 2)
    for call, code in [
        (lambda: client.components(stream), "not_ready"),
        (lambda: client.create(stream, 3), "conflict"),
        (lambda: client.export_snapshot("absent", tmp_path / "saved"), "not_found"),
        (lambda: client.delete(f"{stream}/../{stream}"), "invalid_request"),
        (lambda: client.subscribe("absent").__enter__(), "not_found"),
    ]:
        with pytest.raises(ServiceError) as caught:
            call()
        assert caught.value.code == code
    assert not list(tmp_path.iterdir())


def test_subscribing(server, client, stream, X):
    client.create(stream, 6, monitor={"warmup": 300})
    X[1000:, 2] += 50
    with Link(server.port) as link, Client(link.url) as far, far.subscribe(stream) as messages:
        with pytest.raises(TimeoutError):
            messages.receive(timeout=0.01)
        link.cut()
        assert messages.receive().type == "reconnected"
        pushed = client.push(stream, X)
        alarms = client.alarms(stream, "alarm", limit=1)
        client.rebaseline(stream)
        client.delete(stream)
        seen = list(messages)
    assert seen[-1].type == "deleted"
    assert_array_equal(np.concatenate([m.score for m in seen if m.type == "results"]), pushed.score)
    assert [(event.suspect, event.end) for event in alarms] == [("x2", None)]
    assert alarms[0].id in [message.event.id for message in seen if message.type == "event"]


def test_tokens_and_tls(tmp_path, X):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tokens = {"token": "w" * 32, "read_token": "r" * 32}
    with Server(tmp_path / "data", ssl_certfile=certificate, ssl_keyfile=key, **tokens) as server:
        with Client(server.url, token=tokens["token"], verify=certificate) as client:
            assert client.push("pump", X).n_samples == 1200
        for options, code in [
            ({"token": tokens["token"]}, "untrusted"),
            ({"verify": certificate}, "unauthorized"),
            ({"token": tokens["read_token"], "verify": certificate}, "forbidden"),
        ]:
            with Client(server.url, **options) as client, pytest.raises(ServiceError) as caught:
                client.push("pump", X)
            assert caught.value.code == code
