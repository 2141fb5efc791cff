"""`push --follow` delivers each row exactly once, whatever happens to the file or the command."""

import gzip
import os
import shutil
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from minortrack import MinorTracker
from tests.client.link import Link, wait_until

HEADER = "time,a,b,c\n"
ROWS = np.random.default_rng(5).normal([10, 20, 30], 1, (20_000, 3)).round(4)


def lines(start, stop, order=(0, 1, 2)):
    stamps = np.datetime64("2024-03-01T00:00:00") + np.arange(start, stop)
    rows = ROWS[start:stop, order]
    return "".join(f"{t},{','.join(map(str, row))}\n" for t, row in zip(stamps, rows, strict=True))


@pytest.fixture
def log(tmp_path, server, client, stream, start):
    class Log:
        path = tmp_path / "log.csv"

        def follow(self, *options, url=server.url):
            self.process = start("push", self.path, "-f", "-s", stream, "--url", url, *options)
            return self.process

        def kill(self):
            self.process.kill()
            self.process.wait()

        def append(self, text, suffix=""):
            with (tmp_path / f"log.csv{suffix}").open("a") as file:
                file.write(text)

        def count(self):
            assert self.process.poll() in (None, -9), self.process.stderr.read()
            return next((s.n_samples for s in client.streams() if s.id == stream), 0)

        def expect(self, n_rows, rows=ROWS):
            """Only these rows, each once and in order, give this model."""
            wait_until(lambda: self.count() >= n_rows)
            model = MinorTracker(center=True, scale=True, missing="impute").partial_fit(
                rows[:n_rows]
            )
            assert self.count() == n_rows
            assert_array_equal(client.components(stream).components, model.components_)

    Log.path.write_text(HEADER + lines(0, 60))
    return Log()


def test_rewriting(log, tmp_path):
    log.follow()
    log.expect(60)
    log.path.write_text(HEADER + lines(60, 160))  # Other rows, and more of them.
    log.expect(160)
    with log.path.open("w", buffering=1) as file:  # The same rows again, slowly, and then more.
        for text in (HEADER, lines(60, 100), lines(100, 170)):
            file.write(text)
            time.sleep(0.2)
    log.expect(170)
    (tmp_path / "new").write_text(HEADER + lines(120, 200))  # A window that slides.
    (tmp_path / "new").replace(log.path)
    log.expect(200)
    edited = lines(150, 151).replace(",", ",1", 1)
    log.path.write_text(HEADER + lines(120, 150) + edited + lines(151, 210))
    log.expect(210)
    os.truncate(log.path, len(HEADER + lines(120, 140)))
    log.append(lines(210, 220))
    log.expect(220)


def test_rotation(log, tmp_path):
    log.follow("--columns", "2-4")
    log.expect(60)
    with log.path.open("a", buffering=1) as writer:  # It reopens late.
        log.path.rename(tmp_path / "elsewhere")
        log.path.write_text("time,c,a,b\n")
        time.sleep(1.3)
        writer.write(lines(60, 70).rstrip())
    log.append(lines(70, 100, order=(2, 0, 1)))
    log.expect(100)

    text = lines(100, 140, order=(2, 0, 1))  # A copy is taken in the middle of a number.
    cut = text.index("\n", 500) - 2
    (tmp_path / "log.csv.1").write_text(log.path.read_text() + text[:cut])
    log.path.write_text(text[cut:])
    log.expect(140)


def test_restarts(log, run, server, stream, tmp_path):
    log.follow()
    log.expect(60)
    again = ("push", log.path, "-f", "-s", stream, "--url", server.url)
    assert "already running" in run(*again, status=3).err
    log.process.terminate()
    assert log.process.wait() == 0
    log.append(lines(60, 110))
    shutil.copy(log.path, tmp_path / "log.csv.bak")
    log.follow()
    log.expect(110)

    log.kill()  # It is rotated twice meanwhile, and the oldest file is compressed.
    (tmp_path / "log.csv.3").write_text(HEADER + lines(900, 950))
    os.utime(tmp_path / "log.csv.3", (0, 0))
    whole = log.path.read_text() + lines(110, 130)
    (tmp_path / "log.csv.2.gz").write_bytes(gzip.compress(whole.encode()))
    log.append(HEADER + lines(130, 150), ".1")
    log.path.write_text("time,b,c,a\n" + lines(150, 180, order=(1, 2, 0)))
    log.follow()
    log.expect(180)

    log.path.write_text("time,a,b,other\n" + lines(180, 190))
    assert "has the channels a, b, c" in log.process.communicate()[1]
    log.path.write_text(HEADER + lines(175, 200))
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    assert "give --start" in run(*again, status=1).err
    log.follow("--start", 5)
    log.expect(200)


def test_kills_with_a_frame_in_flight(log, server):
    with Link(server.port) as link:
        log.follow(url=link.url)
        log.expect(60)
        wait_until(lambda: b'"n_samples":60' in link.relayed)
        link.mute = True  # The server gets the frame, and the command does not hear so.
        log.append(lines(60, 80))
        log.expect(80)
        log.kill()
        link.mute = False

        log.append(lines(80, 90))
        log.follow(url=link.url)
        log.expect(90)
        wait_until(lambda: b'"n_samples":90' in link.relayed)
        link.down = True  # The server does not get the frame, and its file is gone afterwards.
        link.cut()
        log.append(lines(90, 100))
        assert any("trying again" in line for line in log.process.stderr)
        log.kill()
    log.path.write_text(HEADER + lines(100, len(ROWS)))
    for n_rows in (2000, 6000):
        log.follow("--rate", 10_000)
        wait_until(lambda n=n_rows: log.count() > n)
        log.kill()
    log.follow()
    log.expect(len(ROWS))


def test_rows_that_look_alike_are_all_sent(log, tmp_path):
    rows = np.random.default_rng(0).integers(0, 3, (400, 3))
    rows[200:] = np.vstack([rows[:100], rows[:100] + 1])
    text = [f"{a} {b} {c}\r\n" for a, b, c in rows]
    log.path.write_text("".join(text[:100]), "utf-16")
    log.follow()
    log.expect(100, rows)
    log.kill()
    log.path.write_text("".join(text[:200]), "utf-16")
    log.follow()
    log.expect(200, rows)
    log.path.rename(tmp_path / "log-1.csv")
    log.path.write_text("".join(text[200:]), "utf-16")
    log.expect(400, rows)


def test_a_stream_of_readings_gets_each_line_of_a_long_table(log, client, stream):
    client.create(stream, 3, channels=[*"abc"], period=10)
    readings = [(10 * i + 5, "abc"[i % 2], ROWS[i, 0]) for i in range(40)]
    readings.insert(20, (readings[19][0] - 1, "c", 50.0))  # It is older than the line above it.
    text = [f"{1_773_498_600 + time},{tag},{value}\n" for time, tag, value in readings]
    log.path.write_text("time,tag,value\n" + "".join(text[:20]))
    log.follow()
    wait_until(lambda: log.count() == 19)
    log.kill()
    log.append("".join(text[20:]))
    log.follow()
    wait_until(lambda: log.count() == 39)
    assert client.describe(stream).n_imputed == 1 + 19  # b's first sample, and c's until its line


def test_a_log_with_unclear_dates_is_not_used_up(log, client, stream):
    client.create(stream, 3, channels=[*"abc"], period=1)
    log.path.write_text(HEADER + lines(0, 60).replace("2024-03-01T", "03/01/2024 "))
    assert "--date-order" in log.follow().communicate()[1]
    log.follow("--date-order", "mdy")
    wait_until(lambda: log.count() == 59)


def test_a_long_table_keeps_its_period(log):
    def readings(start, stop):
        cells = [line.split(",") for line in lines(start, stop).splitlines()]
        return "".join(
            f"{row[0]},{tag},{row[j]}\n" for row in cells for j, tag in enumerate("abc", 1)
        )

    log.path.write_text("time,tag,value\n" + readings(0, 41))
    log.follow()
    log.expect(40)
    log.kill()
    log.append("".join(readings(i, i + 1) for i in range(42, 200, 2)))  # Now half as often.
    log.follow()
    log.expect(198, np.vstack([ROWS[:40], ROWS[40:200:2].repeat(2, axis=0)]))
