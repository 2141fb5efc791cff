"""JSON Lines, NumPy, Parquet and audio files, and files that grow."""

import json
import tracemalloc
import wave
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from minortrack_app.readers import ReadError, ReadOptions, Recording, recording, source, table

ROWS = np.random.default_rng(2).normal(size=(50, 3))


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(table, "BLOCK_VALUES", 64)
    monkeypatch.setattr(source, "CHUNK_BYTES", 1000)


def lines(make):
    return "".join(json.dumps(make(*row)) + "\n" for row in ROWS.tolist())


OBJECTS = lines(
    lambda a, b, c: {"time": "2024-03-01T10:00:00Z", "a": a, "b": b, "c": c, "ok": True}
)
ARRAYS = lines(lambda *row: row)


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        (OBJECTS, ["a", "b", "c"]),
        ("\ufeff// rig 2\n" + OBJECTS.replace("\n", "\r\n\n"), ["a", "b", "c"]),
        (
            lines(lambda a, b, c: {"a": str(a), "b": b, "c": c if c > 0 else str(c)}),
            ["a", "b", "c"],
        ),
        (lines(lambda a, b, c: {"m": {"a": a}, "v": [b, c]}), ["m.a", "v[0]", "v[1]"]),
        (ARRAYS, ["column 1", "column 2", "column 3"]),
    ],
)
def test_json_lines(read, text, channels):
    result = read(text, "data.jsonl")
    assert result.channels == channels
    assert_array_equal(result.rows, ROWS)


def test_json_keys_may_move_be_absent_or_come_late(read):
    result = read(OBJECTS + '{"c": 3, "a": 1, "new": 5}\n{"a": null, "b": NaN, "c": 2}\n')
    assert_array_equal(result.rows[50:], [[1, np.nan, 3], [np.nan, np.nan, 2]])
    assert result.left_out["new"] == "first appears on line 51"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OBJECTS + '{"a": 1, "b"', "line 51 is not JSON"),
        (OBJECTS + '{"a": "high", "b": 1, "c": 2}', "line 51, column 'a': 'high'"),
        (OBJECTS + '{"a": true, "b": 1, "c": 2}', "line 51, column 'a'"),
        (OBJECTS + '{"a": [1, 2], "b": 1, "c": 2}', "51"),
        (OBJECTS + "[1, 2, 3]", "51"),
        (ARRAYS + "[1, 2]", "line 51 has 2 values, not 3"),
        (ARRAYS + "[1, 2, 3, 4]", "line 51 has 4 values, not 3"),
        (json.dumps(ROWS.tolist()), "jq -c"),
        (json.dumps([{"a": 1}, {"a": 2}], indent=1), "jq -c"),
    ],
)
def test_bad_json(read, text, message):
    with pytest.raises(ReadError, match=message):
        read(text)


@pytest.mark.parametrize("gap", ["null", "NaN"])
def test_json_that_starts_with_a_gap(read, gap):
    assert_array_equal(read(f"[{gap}, 1, 2]\n{ARRAYS}").rows, [[np.nan, 1, 2], *ROWS])


def test_bad_json_lines_can_be_skipped(read):
    result = read(ARRAYS + "[1, 2]\n[1, 2, \n" + ARRAYS, skip_bad_rows=True)
    assert_array_equal(result.rows, [*ROWS, *ROWS])


@pytest.mark.parametrize(
    "array",
    [ROWS, np.asfortranarray(ROWS), ROWS.astype(">f4"), (ROWS * 99).astype("i2"), ROWS * (1 + 2j)],
)
def test_npy(read, tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "t.npz", turned=array.T)
    assert_array_equal(read(tmp_path / "a.npy").rows, array)
    assert_array_equal(read(tmp_path / "t.npz", transpose=True).rows, array)


def test_npy_of_one_channel_or_of_records(read, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(50))
    assert_array_equal(read(tmp_path / "a.npy").rows[:, 0], np.arange(50))
    stamps = np.arange(50).astype("datetime64[s]")
    np.save(tmp_path / "b.npy", np.rec.fromarrays([stamps, *ROWS.T], names="at,a,b,c"))
    result = read(tmp_path / "b.npy")
    assert (result.channels, result.left_out) == (["a", "b", "c"], {"at": "time"})
    assert_array_equal(result.rows, ROWS)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 3, 4)), r"shape \(2, 3, 4\)"),
        (np.array([{}]), "Python objects"),
        (np.array(["1.5"]), "not numbers"),
        (np.zeros((0, 3)), "no data"),
        (np.array([[1, 2], [3, np.inf]]), "row 2, column 'column 2'"),
    ],
)
def test_bad_npy(read, tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ReadError, match=message):
        read(tmp_path / "a.npy")


def test_parquet(read, tmp_path):
    columns = {
        "at": np.arange(50).astype("datetime64[s]"),
        "a": ROWS[:, 0],
        "site": pa.array(["north"] * 50).dictionary_encode(),
        "v": ROWS[:, 1:].tolist(),
        "n": [None, *range(49, 0, -2), *range(24)],
    }
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pa.table(columns), path, row_group_size=7)
    result = read(path)
    assert result.channels == ["a", "v[0]", "v[1]", "n"]
    assert result.left_out == {"at": "time", "site": "text"}
    assert_array_equal(result.rows, np.column_stack([ROWS, np.array(columns["n"], float)]))
    with pytest.raises(ReadError, match="damaged"):
        read(path.read_bytes()[:-30])


def test_wav(read, tmp_path):
    counts = (ROWS * 5000).astype("<i2")
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((3, 2, 8000, 0, "NONE", ""))
        file.writeframes(counts.tobytes())
    result = read(tmp_path / "a.wav")
    assert result.sample_rate == 8000
    assert_array_equal(result.rows, counts / 32768)


def test_a_workbook_is_named_as_one(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    with pytest.raises(ReadError, match="save the sheet as CSV"):
        read(tmp_path / "a.xlsx")


def test_following_a_file_through_half_lines_and_rotation(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("a,b\n1.5,2\n3.5,")
    batches = Recording(path, ReadOptions(follow=True)).batches()
    assert next(batches).rows.tolist() == [[1.5, 2]]
    with path.open("a") as file:
        file.write("45\n")
    assert next(batches).rows.tolist() == [[3.5, 45]]
    path.rename(tmp_path / "old.csv")
    path.write_text("a,b\n5.5,6\n")
    assert next(batches).rows.tolist() == [[5.5, 6]]


def test_a_live_column_that_starts_late_is_reported(tmp_path):
    (tmp_path / "log.csv").write_text("a,b,c\n1.5,2,\n")
    opened = Recording(tmp_path / "log.csv", ReadOptions(follow=True))
    with (tmp_path / "log.csv").open("a") as file:
        file.write("2.5,3,7\n")
    batches = opened.batches()
    assert [next(batches).rows.tolist() for _ in range(2)] == [[[1.5, 2]], [[2.5, 3]]]
    assert opened.left_out["c"].startswith("empty at first")


def test_a_file_that_grows_after_its_check_gives_only_checked_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "KEPT_BYTES", 0)
    (tmp_path / "a.jsonl").write_text(ARRAYS)
    opened = Recording(tmp_path / "a.jsonl")
    (tmp_path / "a.jsonl").write_text(ARRAYS + "[1, 2")
    assert_array_equal(np.vstack([batch.rows for batch in opened.batches()]), ROWS)


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(recording, "KEPT_BYTES", 0)
    peaks = []
    for repeats in (100, 100, 1000):  # the first run pays for imports
        (tmp_path / "a.csv").write_text(ARRAYS.replace("[", "").replace("]", "") * repeats)
        tracemalloc.start()
        count = sum(len(batch.rows) for batch in Recording(tmp_path / "a.csv").batches())
        peaks.append(tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes())
        tracemalloc.stop()
        assert count == 50 * repeats
    assert peaks[2] < 1.5 * peaks[1]
