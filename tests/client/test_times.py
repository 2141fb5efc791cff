"""Times, dicts and readings through the Python client."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from minortrack import MinorTracker
from minortrack_client import Client, DeliveryError, ServiceError
from tests.client.link import Link

MARCH = 1_773_498_600
TIMES = MARCH + 0.5 * np.arange(1200)
DATES = pd.to_datetime(TIMES, unit="s")


def times_in(client, stream):
    return client.history(stream, points=5000).time


@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        DATES,
        DATES.to_numpy(),
        list(DATES),
        pd.Series(DATES.tz_localize("UTC")),
        [*map(str, DATES)],
    ],
    ids=["seconds", "index", "datetime64", "datetimes", "series", "text"],
)
def test_ways_to_give_times(client, stream, X, times):
    assert client.push(stream, X, times=times, batch_size=500).count == 1200
    assert_array_equal(times_in(client, stream), TIMES)


def test_a_datetime_index_is_used_by_itself(client, stream, X):
    index = DATES.tz_localize("UTC").tz_convert("Asia/Tokyo")
    client.push(stream, pd.DataFrame(X, index), dtype="float32")
    assert_array_equal(times_in(client, stream), TIMES)
    assert client.history(stream, start=5, end=7).sample.tolist() == [5, 6]


ZONES = [date.tz_localize("UTC").tz_convert(f"Etc/GMT+{i % 2}") for i, date in enumerate(DATES)]


@pytest.mark.parametrize("index", [ZONES, [*map(str, ZONES)], DATES.to_period("ms")], ids=type)
def test_so_is_any_other_index_of_dates(client, stream, X, index):
    client.push(stream, pd.DataFrame(X, index))
    assert_array_equal(times_in(client, stream), TIMES)


def test_a_row_of_a_frame_keeps_its_date(client, stream, X):
    with client.producer(stream) as producer:
        for _, row in pd.DataFrame(X, DATES)[:9].iterrows():
            producer.send(row)
    assert_array_equal(times_in(client, stream), TIMES[:9])


def test_a_masked_time_is_refused(client, stream, X):
    with pytest.raises(ServiceError, match="masked"):
        client.push(stream, X, times=np.ma.masked_equal(TIMES, MARCH))


def test_a_frame_names_the_stream_that_it_creates(client, stream, X):
    frame = pd.DataFrame(X, columns=[*"abcdef"])
    client.push(stream, frame[:1000])
    residuals = client.push(stream, frame[1000:][[*"fedcba"]]).residual
    assert client.describe(stream).config.channels == [*"abcdef"]
    assert_array_equal(residuals, MinorTracker().update(X)[1000:])


def test_an_index_that_only_begins_like_dates_is_none(client, stream, X):
    index = [f"{date} (night)" for date in DATES]
    assert client.push(stream, pd.DataFrame(X, index)).n_samples == len(X)


def test_the_loser_of_a_race_to_name_a_stream_does_not_swap_its_channels(client, stream, X):
    def send_after_a_rival():
        with client.producer(stream) as producer:
            client.push(stream, frame)
            producer.send(frame[[*"fedcba"]])

    frame = pd.DataFrame(X, columns=[*"abcdef"])
    with pytest.raises(DeliveryError, match="another order"):
        send_after_a_rival()
    assert client.describe(stream).n_samples == len(X)


def test_labels_that_make_no_names_still_create_a_stream(client, stream, X):
    assert client.push(stream, pd.DataFrame(X, columns=[*"aabbcc"])).n_samples == len(X)


def test_one_producer_mixes_every_kind_in_order(client, stream, X):
    with client.producer(stream) as producer:
        receipts = []
        for i in range(0, 30, 3):
            receipts += [producer.send(X[i]), producer.send(X[i + 1], TIMES[i + 1])]
            named = {f"x{j}": X[i + 2, j] for j in reversed(range(6))}
            receipts.append(producer.send(named | {"time": datetime.fromtimestamp(MARCH, UTC)}))
    residuals = np.concatenate([receipt.result().residual for receipt in receipts])
    assert_array_equal(residuals, MinorTracker().update(X[:30]))
    arrived, timed, named = times_in(client, stream).reshape(10, 3).T
    assert_array_equal([timed, named], [TIMES[1:30:3], [MARCH] * 10])
    assert (arrived >= client.describe(stream).created).all()


def test_dicts_create_a_monitored_stream(client, stream, X):
    result = client.push(stream, pd.DataFrame(X, columns=[*"abcdef"]).to_dict("records"), TIMES)
    assert (result.count, result.alarm.shape) == (1200, (1200,))
    assert_array_equal(times_in(client, stream), TIMES)
    assert (
        client.score(stream, dict(zip("fedcba", X[0, ::-1], strict=True))).residual
        == client.score(stream, X[0]).residual
    )
    with client.producer(stream) as producer:
        client.configure(stream, monitor=None)
        assert "alarm" not in producer.update({"a": 1, "b": pd.NA})


@pytest.mark.parametrize(
    ("samples", "times", "code"),
    [
        ({"a": 1, "c": 2}, None, "unknown_channel"),
        ({"a": 1, "b": "2"}, None, "not_a_number"),
        ({"a": 1, "b": np.inf}, None, "not_finite"),
        ({"a": 1}, None, "missing_value"),
        ({"a": 1, "b": 2, "time": pd.NaT}, None, "invalid_time"),
        ([1, 2], 1000 * MARCH, "invalid_time"),
        ([1, 2], np.datetime64("NaT", "s"), "invalid_time"),
        ([1, 2], [1, 2], "invalid_time"),
    ],
)
def test_send_itself_refuses_and_the_producer_goes_on(client, stream, samples, times, code):
    client.create(stream, 2, channels=["a", "b"])
    with client.producer(stream) as producer:
        with pytest.raises(ServiceError) as refused:
            producer.send(samples, times)
        assert (refused.value.code, producer.update([1, 2]).n_samples) == (code, 1)


def test_a_long_list_is_checked_whole(client, stream):
    with pytest.raises(ServiceError, match="'b' in row 2500"):
        client.push(stream, [{"a": 1}] * 2500 + [{"b": 1}])
    assert stream not in [found.id for found in client.streams()]


def test_readings_and_a_refusal_that_only_the_server_can_make(client, stream):
    with client.producer(stream, period=1, dedupe=True) as producer:
        sent = [{"time": 0, "a": 1}, {"time": 0, "b": 2}, {"time": 600, "a": 3}] * 2
        results = [producer.update(reading) for reading in sent]
        assert [result.count for result in results] == [0, 0, 600, 0, 0, 0]
        assert (results[2].sample[-1], results[5].repeated) == (599, 1)
        client.configure(stream, discover=False)
        producer.send({"time": 601, "c": 1})
        with pytest.raises(ServiceError, match="'c'"):
            producer.flush()
        assert producer.update({"time": 602, "b": 1}).n_samples == 602
    assert client.push(stream, [[1, np.nan], [np.nan, 2]], [602, 605]).sample.tolist() == [
        602,
        603,
        604,
    ]


def test_undelivered_samples_come_back_with_their_times(server, stream):
    def send_over_a_broken_link():
        with client.producer(stream, retry_for=0.3) as producer:
            producer.update({"a": 1, "b": 2})
            link.down = True
            link.cut()
            producer.send([3, 4], MARCH)
            producer.send({"a": 5})

    with (
        Link(server.port) as link,
        Client(link.url) as client,
        pytest.raises(DeliveryError) as failed,
    ):
        send_over_a_broken_link()
    row, named = failed.value.unacknowledged
    assert (row.tolist(), named) == ([3, 4], {"a": 5})
    assert_array_equal(failed.value.times, [MARCH, np.nan])
