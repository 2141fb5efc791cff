"""The JavaScript producer and its example, run by Node against a real server."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minortrack import MinorTracker
from tests.client.link import Link, wait_until

FOLDER = Path(__file__).parents[2] / "clients" / "javascript"

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node 20 or later")


@pytest.fixture(scope="module")
def node():
    probe = subprocess.run(["node", "-p", "typeof WebSocket"], capture_output=True, text=True)
    return ["node", *["--experimental-websocket"] * ("undefined" in probe.stdout)]


def script(body):
    module = (FOLDER / "minortrack.mjs").as_uri()
    return ["--input-type=module", "-e", f'import {{ Producer }} from "{module}";\n{body}']


def test_the_example_finds_its_balance(node, server, client, stream):
    command = [*node, FOLDER / "example.mjs", server.url, stream]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    assert "After 2000 samples" in output
    relation = client.components(stream).relations[0]
    assert_allclose(relation / relation[0], [1, -1, -1], atol=0.01)


def test_exactly_once_over_a_link_that_keeps_breaking(node, server, client, stream, X):
    with Link(server.port) as link:
        body = f"""
            const producer = new Producer("{link.url}", "{stream}"), replies = [];
            for (const row of {json.dumps(X[:300].tolist())}) {{
              replies.push(producer.send(Float64Array.from(row)));
              await new Promise((resume) => setTimeout(resume, 2));
            }}
            console.log((await Promise.all(replies)).filter((reply) => reply.duplicate).length);
            producer.close();"""
        link.mute = True
        with subprocess.Popen([*node, *script(body)], stdout=subprocess.PIPE) as process:
            wait_until(lambda: any(s.id == stream and s.n_samples for s in client.streams()))
            for down in (True, False, False):
                link.cut()
                link.mute, link.down = False, down
                time.sleep(0.1)
            duplicates = int(process.communicate(timeout=60)[0])
    assert duplicates > 0
    assert client.describe(stream).n_samples == 300
    expected = MinorTracker().partial_fit(X[:300]).components_
    assert_array_equal(client.components(stream).components, expected)


def test_refusals(node, server, stream):
    body = f"""
        const producer = new Producer("{server.url}", "{stream}", {{ maxUnanswered: 3 }});
        const sent = [[1, 2], [1], [1, Infinity], [3, 4], [5, 6]].map((row) => producer.send(row));
        const outcomes = await Promise.allSettled(sent);
        console.log(outcomes.map(({{ value, reason }}) => reason?.code ?? value.n_samples).join());
        producer.close();"""
    output = subprocess.run([*node, *script(body)], capture_output=True, text=True, timeout=60)
    assert output.stdout.strip() == "1,wrong_width,not_finite,2,buffer_full"


def test_dated_readings(node, server, client, stream):
    body = f"""
        const producer = new Producer("{server.url}", "{stream}", {{ period: 2, dedupe: true }});
        const sent = [[0, "a"], [1, "b"], [4, "a"], [4, "a"], [NaN, "a"]].map(([seconds, tag]) =>
          producer.send({{ time: new Date(1e12 + 1000 * seconds), [tag]: 1 }}));
        const outcomes = await Promise.allSettled(sent);
        console.log(outcomes.map(({{ value, reason }}) => reason?.code ?? value.readings).join());
        producer.close();"""
    output = subprocess.run([*node, *script(body)], capture_output=True, text=True, timeout=60)
    assert output.stdout.strip() == "1,1,1,0,invalid_time"
    assert client.history(stream).time.tolist() == [1e9, 1e9 + 2]


def test_a_slow_reply_is_waited_for_and_a_frozen_server_is_not(node, server, stream, X):
    rows = json.dumps(X[:200].tolist())
    with Link(server.port) as link:
        link.bytes_per_second = len(rows) / 2
        body = f"""
            const producer = new Producer("{link.url}", "{stream}", {{ timeout: 1, retryFor: 0 }});
            console.log((await producer.send({rows})).count);
            await new Promise((resume) => process.stdin.once("data", resume));
            console.log(await producer.send({rows}).catch((error) => error.code));
            process.exit();"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*node, *script(body)], **pipes) as process:
            assert process.stdout.readline() == "200\n"
            with server.frozen():
                assert process.communicate("go", timeout=30)[0] == "unreachable\n"
