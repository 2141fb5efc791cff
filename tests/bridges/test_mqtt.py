"""`minortrack mqtt`, between a real Mosquitto and a real server."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minortrack import MinorTracker
from minortrack_app.bridges.mqtt.payloads import Decoder
from minortrack_app.bridges.mqtt.topics import Topics
from tests.bridges.conftest import READ_TOKEN
from tests.bridges.mosquitto import PASSWORD, USERNAME, Mosquitto
from tests.client.link import Link, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("mosquitto"), reason="needs mosquitto")

SHIPPED = (Path(__file__).parents[2] / "deploy" / "mosquitto.conf").read_text().splitlines()
ROWS = np.random.default_rng(1).normal([10, 20, 30], 1, (900, 3)).round(4)


@pytest.fixture
def broker(tmp_path, monkeypatch):
    """With the shipped settings, but for where it listens and keeps its files."""
    monkeypatch.setenv("MINORTRACK_MQTT_USERNAME", USERNAME)
    monkeypatch.setenv("MINORTRACK_MQTT_PASSWORD", PASSWORD)
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    local = ("listener", "password_file", "persistence_location")
    settings = [line for line in SHIPPED if not line.startswith(local)]
    with Mosquitto(tmp_path, *settings, tls=(certificate, key)) as broker:
        broker.certificate = certificate
        yield broker


@pytest.fixture
def bridge(start, broker, client):
    def bridge(*options, address=broker.url):
        process = start("mqtt", address, *options)
        # A kept session's messages may arrive, and be logged, before the subscription is granted.
        assert any("Subscribed" in line for line in process.stderr)
        return process

    return bridge


def count(client, stream):
    return next((found.n_samples for found in client.streams() if found.id == stream), 0)


def assert_learned(client, stream, rows, **options):
    wait_until(lambda: count(client, stream) >= len(rows))
    assert count(client, stream) == len(rows)
    assert_array_equal(
        client.components(stream).components, MinorTracker(**options).partial_fit(rows).components_
    )


def objects(start, stop, timed=True):
    for i in range(start, stop):
        fields = dict(zip("abc", ROWS[i], strict=True)) | ({"time": 1.7e9 + i} if timed else {})
        yield "plant/line", json.dumps(fields)


NAMED = {"center": True, "scale": True, "missing": "impute"}


def test_a_fleet_with_every_kind_of_payload(bridge, broker, client, stream):
    broker.publish([("site/arrays/data", "[9, 9, 9]")], retain=True)
    tls = ("--broker-ca-file", broker.certificate)
    address = f"mqtts://127.0.0.1:{broker.tls_port}"
    process = bridge("--topic", "site/+/#", "-s", stream + "-{1}", *tls, address=address)
    good = [
        ("site/objects/data", json.dumps({"x": {"a": a, "b": b}, "c": c, "unit": "bar"}))
        for a, b, c in ROWS[:50]
    ]
    bad = [
        "",
        "{",
        b"\xff\xfe",
        "null",
        '"text"',
        "{}",
        "[]",
        "[1]",
        "7",
        '[{"c": 1}, 2]',
        "[" * 9000,
    ]
    bad += ['{"c": "high"}', '{"c": 1e999}', '{"c": 1e200}', '{"d": 1}', '{"c": 1, "time": "noon"}']
    bad += ['{"\\ud800": 1}', '{"c": 1, "time": NaN}', '{"c": ' * 300 + "1" + "}" * 300]
    broker.publish([*good[:20], *(("site/objects/bad", text) for text in bad), *good[20:]])
    broker.publish([("site/arrays/data", text) for text in ("oops", "[NaN, 1]")])
    broker.publish(("site/arrays/data", json.dumps(row.tolist())) for row in ROWS[:40])
    broker.publish([("site/arrays/data", json.dumps(ROWS[40:60].tolist()))])
    assert_learned(client, f"{stream}-objects", ROWS[:50], **NAMED)
    assert client.describe(f"{stream}-objects").config.channels == ["x.a", "x.b", "c"]
    assert_learned(client, f"{stream}-arrays", ROWS[:60])
    process.terminate()
    out, err = process.communicate()
    assert out == f"Stored 91 messages, refused {len(bad) + 2}, and left out 1 retained\n"
    assert "Refused 'oops' on 'site/arrays/data'" in err
    assert "'unit' is not a number" in err
    assert process.returncode == 0


def test_a_topic_for_each_tag(bridge, broker, client, stream):
    bridge("--topic", "plant/#", "-s", stream, "--period", 0.1)
    readings = [("plant/flow", "30.5"), ("plant/tank/level", '{"value": 2, "unit": "m"}')]
    readings += [("plant/running", "true")]

    def has_run():
        broker.publish(readings)
        return count(client, stream) > 12

    wait_until(has_run)
    assert client.describe(stream).config.channels == ["flow", "tank.level", "running"]
    assert_allclose(client.components(stream).mean, [30.5, 2, 1], rtol=0.3)


def test_killing_the_bridge_the_server_or_the_broker_loses_nothing(
    bridge, broker, server, client, stream
):
    options = ("--topic", "plant/#", "-s", stream, "--client-id", "kept")
    with Link(server.port) as link:
        process = bridge(*options, "--url", link.url)
        broker.publish(objects(0, 100))
        wait_until(lambda: b'"n_samples":100' in link.relayed)
        link.mute = True  # The server stores some of these, and the bridge does not hear so.
        broker.publish(objects(100, 300))
        wait_until(lambda: count(client, stream) > 100)
        process.kill()
    broker.publish(objects(300, 400))
    broker.kill_and_start()
    process = bridge(*options)
    assert_learned(client, stream, ROWS[:400], **NAMED)

    server.kill()  # The bridge holds these through the broker's restart, and gets them again.
    broker.publish(objects(400, 600, timed=False))
    broker.kill_and_start()
    assert any("Subscribed" in line for line in process.stderr)
    broker.publish(objects(600, 700))
    server.start()
    assert_learned(client, stream, ROWS[:700], **NAMED)

    client.delete(stream)
    broker.publish(objects(700, 900))
    assert_learned(client, stream, ROWS[700:], **NAMED)


def test_events_and_conditions_go_back_to_the_broker(bridge, broker, client, stream, plant):
    heard = []
    with broker.client() as listener:
        listener.on_message = lambda _, __, m: heard.append((m.topic, json.loads(m.payload)))
        listener.subscribe("plant/out/#", 1)
        process = bridge("--topic", "plant/#", "-s", stream, "--publish", "plant/out")
        rows = [dict(zip(plant.channels, row, strict=True)) for row in plant.rows]
        broker.publish([("plant/in", json.dumps(rows[i : i + 20])) for i in range(0, 1600, 20)])
        condition = f"plant/out/{stream}/condition", {"stream": stream, "condition": "alarm"}
        wait_until(lambda: condition in heard and count(client, stream) == len(rows))
    events = [body["event"] for topic, body in heard if topic == f"plant/out/{stream}/event"]
    assert [(e["suspect"], e["end"]) for e in events if e["signal"] == "alarm"][-1] == (
        "flow_b",
        None,
    )
    process.terminate()
    assert "Stored 80 messages, refused 0" in process.communicate()[0]


def test_refused_logins_end_it_and_show_no_secret(run, start, bridge, broker, client, stream):
    options = ("--topic", "plant/#", "-s", stream)
    wrong = broker.url.replace("//", "//plant:wrong-horse@")
    message = run("mqtt", wrong, *options, status=1).err
    assert "refused the login" in message
    assert "horse" not in message + run("mqtt", f"{wrong}x", *options, status=2).err
    untrusted = start("mqtt", f"mqtts://127.0.0.1:{broker.tls_port}", *options)
    assert "--broker-ca-file" in untrusted.communicate()[1]

    options += ("--client-id", "kept")  # Nothing that the server did not take is acknowledged.
    process = bridge(*options, "--token", READ_TOKEN)
    broker.publish(objects(0, 20))
    assert "may only read" in process.communicate()[1]
    assert start("mqtt", broker.url, *options, "--url", f"{client.url}/wrong").wait() == 1
    bridge(*options)
    assert_learned(client, stream, ROWS[:20], **NAMED)


def test_a_devices_own_key_for_the_time():
    def decode(config, **fields):
        return Decoder(config, print).decode(json.dumps(fields).encode(), "level", 7.0)

    assert decode(None, value=3, timestamp=1_700_000_000_500) == [{"level": 3, "time": 1.7e9 + 0.5}]
    assert decode(None, t=21.5, rh=40) == [{"t": 21.5, "rh": 40, "time": 7.0}]
    config = {"dim": 1, "dtype": "real", "channels": ["ts"], "period": None}
    assert decode(config, ts=1.7e9) == [{"ts": 1.7e9, "time": 7.0}]


def test_topics():
    route = Topics(["site/+/+/#"], "{2}.{1}").route
    assert route("site/north/pump/seal/wear") == ("pump.north", "seal.wear")
    assert route("site/north/pump") == ("pump.north", "pump")
    assert len({route(f"site/{name}/pump").stream for name in ("a b", "a-b", "a%b", "aäb")}) == 4
    for filters, stream in [(["a/#/b"], "s"), (["a+"], "s"), (["a/+"], "{2}"), (["a/+"], "s/{1}")]:
        with pytest.raises(ValueError, match=r"filter|wildcard"):
            Topics(filters, stream)
