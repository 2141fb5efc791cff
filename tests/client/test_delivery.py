"""Samples arrive exactly once, and results are those of the library."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from minortrack import MinorTracker
from minortrack.embedding import embed
from minortrack_client import AsyncClient, Client, DeliveryError, ServiceError
from tests.client.link import Link, wait_until
from tests.server import Server


@pytest.mark.parametrize("batch_size", [None, 1, 77])
@pytest.mark.parametrize("is_complex", [False, True])
def test_push_gives_the_librarys_results(client, stream, X, batch_size, is_complex):
    X = X + 1j * X[::-1] if is_complex else X
    tracker = MinorTracker()
    result = client.push(stream, X, batch_size=batch_size)
    assert (result.count, result.n_samples) == (1200, 1200)
    assert_array_equal(result.residual, tracker.update(X))
    assert_array_equal(result.sample, np.arange(1200))
    assert_array_equal(client.components(stream).components, tracker.components_)


def test_small_sends_share_frames_and_keep_their_own_results(client, stream, X):
    reused = np.empty(6)
    with client.producer(stream) as producer:
        receipts = []
        for row in X:
            reused[:] = row
            receipts.append(producer.send(reused))
    assert_array_equal([r.result().residual[0] for r in receipts], MinorTracker().update(X))
    assert client.producer_mark(stream, producer.name).next_frame < 600


def test_windows_across_sends(client, stream, X):
    client.create(stream, 1, window=8, hop=3)
    with client.producer(stream, batch_size=50) as producer:
        receipts = [producer.send(part) for part in np.split(X[:, 0], [2, 9, 10, 333])]
    results = [receipt.result() for receipt in receipts]
    assert [result.sample.tolist() for result in results[:3]] == [[], [7], []]
    residuals = np.concatenate([result.residual for result in results])
    assert_array_equal(residuals, MinorTracker().update(embed(X[:, :1], 8, 3)))


def test_asyncio(server, stream, X):
    async def main():
        async with AsyncClient(server.url) as client:
            async with client.producer(stream, buffer_bytes=2000) as producer:
                first = await producer.update(X[0])
                receipts = [await producer.send(rows) for rows in np.array_split(X[1:], 50)]
                results = [first, *await asyncio.gather(*receipts)]
            return results, await client.describe(stream)

    results, description = asyncio.run(main())
    assert description.n_samples == 1200
    assert_array_equal(np.concatenate([r.residual for r in results]), MinorTracker().update(X))


def test_threads_share_a_producer(client, stream, X):
    with client.producer(stream) as producer, ThreadPoolExecutor(4) as pool:
        samples = list(pool.map(lambda row: producer.update(row).sample[0], X[:200]))
    assert sorted(samples) == list(range(200))


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_narrow_wire_types(client, stream, X, dtype):
    X = (100 * X).astype(dtype)
    assert_array_equal(client.push(stream, X, dtype=dtype).residual, MinorTracker().update(X))


def test_lost_replies_are_marked_and_nothing_is_applied_twice(server, client, stream, X):
    with Link(server.port) as link, Client(link.url) as far, far.producer(stream) as producer:
        producer.update(X[:400])
        link.mute = True
        unanswered = producer.send(X[400:800])
        wait_until(lambda: client.describe(stream).n_samples == 800)
        link.cut()
        link.mute = False
        last = producer.update(X[800:])
    assert unanswered.result().lost.tolist() == [True] * 400
    assert np.isnan(unanswered.result().residual).all()
    assert not last.lost.any()
    assert_array_equal(last.residual, MinorTracker().update(X)[800:])


def test_a_link_that_keeps_breaking(server, client, stream, X):
    with (
        Link(server.port) as link,
        Client(link.url) as far,
        far.producer(stream, batch_size=3) as producer,
    ):
        for rows in np.array_split(X, 30):
            producer.send(rows)
            time.sleep(0.01)
            link.cut()
    assert client.describe(stream).n_samples == 1200
    assert_array_equal(
        client.components(stream).components, MinorTracker().partial_fit(X).components_
    )


def test_a_killed_server(server, client, stream, X):
    with client.producer(stream, batch_size=1) as producer:
        producer.send(X[:800])
        wait_until(lambda: producer.acknowledged > 0)
        server.kill()
        producer.send(X[800:])
        server.start()
    assert client.describe(stream).n_samples == 1200
    assert_array_equal(
        client.components(stream).components, MinorTracker().partial_fit(X).components_
    )


def test_a_frozen_server_is_given_up_with_the_socket_full(server, stream, X):
    X = np.tile(X, (170, 1))

    def deliver(client):
        with client.producer(stream, retry_for=0.5) as producer:
            producer.update(X[0])
            with server.frozen():
                producer.send(X).result(timeout=30)

    with Client(server.url, timeout=1) as client, pytest.raises(DeliveryError) as caught:
        deliver(client)
    assert (caught.value.code, caught.value.acknowledged) == ("unreachable", 1)
    assert_array_equal(caught.value.unacknowledged, X)


def test_a_link_that_falls_silent_is_replaced(server, client, stream, X, caplog):
    with Link(server.port) as link, Client(link.url, timeout=1) as far:
        with far.producer(stream) as producer:
            producer.update(X[:400])
            link.mute = True
            producer.send(X[400:])
            wait_until(lambda: "the server was silent for 1 s" in caplog.text)
            link.mute = False
        assert client.describe(stream).n_samples == 1200


def test_a_reply_that_takes_longer_than_the_timeout_is_waited_for(server, stream, X, caplog):
    with Link(server.port) as link, Client(link.url, timeout=1) as far:
        link.bytes_per_second = X.nbytes / 2
        result = far.push(stream, X, retry_for=0)
    assert_array_equal(result.residual, MinorTracker().update(X))
    assert not caplog.text


def test_a_disk_that_fills_and_clears(tmp_path, X, caplog):
    with Server(tmp_path, max_disk_mb=4) as server, Client(server.url) as client:
        client.create("pump", 6)
        with pytest.raises(DeliveryError) as caught:
            client.push("ballast", np.tile(X, (200, 1)), batch_size=500, retry_for=0)
        assert caught.value.code == "storage_full"
        caplog.clear()
        X = np.tile(X, (30, 1))
        with client.producer("pump", batch_size=500) as producer:
            producer.send(X)
            wait_until(lambda: "trying again" in caplog.text)
            client.delete("ballast")
        assert client.describe("pump").n_samples == len(X)
        assert_array_equal(
            client.components("pump").components, MinorTracker().partial_fit(X).components_
        )


def test_a_full_buffer_makes_send_wait(server, stream, X):
    with Link(server.port) as link, Client(link.url) as far:
        with far.producer(stream, buffer_bytes=X[:100].nbytes) as producer:
            link.down = True
            producer.send(X[:100])
            waiting = threading.Thread(target=producer.send, args=(X[100:],))
            waiting.start()
            waiting.join(0.2)
            assert waiting.is_alive()
            with pytest.raises(TimeoutError):
                producer.flush(timeout=0.01)
            link.down = False
            waiting.join()
        assert producer.acknowledged == 1200


def test_giving_up_hands_the_samples_back(server, stream, X):
    def deliver(link, far):
        with far.producer(stream, retry_for=0.1) as producer:
            producer.update(X[:100])
            link.down = True
            link.cut()
            producer.send(X[100:])

    with (
        Link(server.port) as link,
        Client(link.url) as far,
        pytest.raises(DeliveryError, match="gave up") as caught,
    ):
        deliver(link, far)
    assert caught.value.acknowledged == 100
    assert_array_equal(caught.value.unacknowledged, X[100:])


@pytest.mark.parametrize("ending", [SystemExit, KeyboardInterrupt, ValueError])
def test_what_was_sent_is_delivered_however_the_block_ends(client, stream, X, ending):
    def deliver():
        with client.producer(stream) as producer:
            producer.send(X)
            raise ending

    with pytest.raises(ending):
        deliver()
    assert client.describe(stream).n_samples == 1200


def test_a_named_producer_goes_on_after_its_restart(client, stream, X):
    client.push(stream, X[:600], name="sensor", batch_size=100)
    result = client.push(stream, X[600:], name="sensor", batch_size=100)
    assert (result.n_samples, result.lost.any()) == (1200, False)


def test_two_clients_with_one_name_lose_nothing_silently(client, stream, X):
    def deliver():
        with client.producer(stream, name="twin") as late:
            client.push(stream, X[:10], name="twin")
            late.send(X[10:20])

    with pytest.raises(DeliveryError, match="another client") as caught:
        deliver()
    assert_array_equal(caught.value.unacknowledged, X[10:20])


def test_no_resuming_into_a_stream_made_anew(client, stream, X):
    def deliver():
        with client.producer(stream) as producer:
            producer.update(X[:10])
            client.delete(stream)
            client.create(stream, 6)
            producer.send(X[10:20])

    with pytest.raises(DeliveryError) as caught:
        deliver()
    assert caught.value.code == "wrong_incarnation"
    assert client.describe(stream).n_samples == 0


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ([1, 2, 3], "wrong_width"),
        ([[1, 2], [3]], "wrong_width"),
        ([1, np.nan], "missing_value"),
        (np.ma.array([1, 2], mask=[0, 1]), "missing_value"),
        (np.array([1, np.inf], "f4"), "not_finite"),
        ([1, -1e101], "out_of_range"),
        (["1", "2"], "not_a_number"),
        ([True, False], "not_a_number"),
        ([1j, 2], "wrong_dtype"),
        (np.zeros((2, 2, 2)), "wrong_shape"),
    ],
)
def test_bad_samples_are_refused_at_once_and_the_producer_goes_on(client, stream, bad, code):
    client.create(stream, 2)
    with client.producer(stream) as producer:
        with pytest.raises(ServiceError) as caught:
            producer.send(bad)
        assert caught.value.code == code
        assert producer.update([1, 2]).n_samples == 1


def test_a_bad_last_row_stops_a_push_before_it_starts(client, stream, X):
    client.create(stream, 6)
    X[-1, 2] = np.nan
    with pytest.raises(ServiceError, match="row 1199, column 2"):
        client.push(stream, X, batch_size=10)
    assert client.describe(stream).n_samples == 0
