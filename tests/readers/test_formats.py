"""Every format but text tables, and files that grow."""

import json
import sys
import tracemalloc
import wave
from datetime import datetime

import h5py
import nptdms
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import soundfile
from numpy.testing import assert_array_equal
from scipy.io import savemat

from minortrack_app.readers import ReadError, Recording, source, table
from minortrack_app.readers.cells import jsonl
from minortrack_app.readers.channels import profile

ROWS = np.random.default_rng(2).normal(size=(50, 3))
SECONDS = np.arange(50)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(table, "BLOCK_VALUES", 64)
    monkeypatch.setattr(source, "CHUNK_BYTES", 1000)


def lines(make):
    return "".join(json.dumps(make(*row)) + "\n" for row in ROWS.tolist())


OBJECTS = lines(
    lambda a, b, c: {"time": "2024-03-01T10:00:00Z", "a": a, "b": b, "c": c, "site": "north"}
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
        (lines(lambda *row: ["10:00, Monday", *row]), ["column 2", "column 3", "column 4"]),
        (lines(lambda *row: ['[a] "b"', *row]), ["column 2", "column 3", "column 4"]),
        (lines(lambda a, b, c: [a, [b, c]]), ["column 1", "[1][0]", "[1][1]"]),
        (lines(lambda *row: {"s": [{"v": v} for v in row]}), ["s[0].v", "s[1].v", "s[2].v"]),
    ],
)
def test_json_lines(read, text, channels):
    result = read(text, "data.jsonl")
    assert result.channels == channels
    assert_array_equal(result.rows, ROWS)


@pytest.mark.parametrize(
    "make",
    [
        lambda *row: row,
        lambda a, b, c: ["2024-03-01T10:00:00Z", a, None if b > 1 else b, c],
        lambda a, b, c: [[a, b], [c, c]],
        lambda a, b, c: {"m": {"a": a}, "v": [b, c], "tags": ["hot", "wet"][: int(a + 2)]},
    ],
)
def test_regular_json_is_not_read_line_by_line(read, monkeypatch, make):
    monkeypatch.setattr(jsonl, "_column", None)
    assert_array_equal(read(lines(make)).rows[:, 0], ROWS[:, 0])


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
        (ARRAYS + '{"a": 1}', "line 51 is not nested as"),
        (ARRAYS + "[1, [2, 3]]", "line 51 has 2 values, not 3"),
        (ARRAYS + "[1, 2, 3", "line 51 is not JSON"),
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


def test_a_list_keeps_its_leading_nulls(read):
    result = read('{"v": [null, null, 1]}\n' + lines(lambda *row: {"v": row}))
    assert_array_equal(result.rows, [[np.nan, np.nan, 1], *ROWS])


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
        (np.array(1.5), r"shape \(\)"),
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


def test_audio_is_known_by_its_content(read, tmp_path):
    counts = (ROWS * 5000).astype("i2")
    for kind in ("wav", "flac"):
        soundfile.write(tmp_path / f"a.{kind}", counts, 8000)
    flac = (tmp_path / "a.flac").read_bytes()
    for content in (
        (tmp_path / "a.wav").read_bytes(),
        b"ID3\x03\0\0\0\0\0\x10" + bytes(16) + flac,
        flac[:22] + bytes(4) + flac[26:],  # its length is not stated
    ):
        assert_array_equal(read(content, "a.raw").rows, counts / 32768)


def test_npy_with_many_fields_arrays_in_fields_and_codes(read, tmp_path):
    fields = [("v", "f4", 3), *((f"sensor number {j}", "f4") for j in range(500))]
    records = np.ones(50, fields)
    records["v"] = ROWS
    records["v"][::10, 1] = -999.9
    np.save(tmp_path / "a.npy", records)
    result = read(tmp_path / "a.npy")
    assert result.channels[2:4] == ["v[2]", "sensor number 0"]
    assert_array_equal(result.rows[:, :3], np.where(records["v"] < -999, np.nan, records["v"]))


def test_parquet_durations_tensors_and_lists_that_start_null(read, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_VALUES", 600)
    rows = np.tile(ROWS, (30, 1))
    columns = {
        "since": np.arange(1500).astype("timedelta64[ns]") * 1001,
        "t3": pa.FixedShapeTensorArray.from_numpy_ndarray(rows),
        "late": [None] * 1400 + rows[1400:, :2].tolist(),
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    result = read(tmp_path / "a.parquet")
    assert result.channels == ["t3[0]", "t3[1]", "t3[2]", "late[0]", "late[1]"]
    assert_array_equal(result.rows[1400:], rows[1400:, [0, 1, 2, 0, 1]])


@pytest.mark.parametrize("kind", [pa.list_(pa.string()), pa.large_list(pa.large_string())])
def test_parquet_lists_of_numerals_of_labels_and_of_nothing(read, tmp_path, kind):
    columns = {
        "v": pa.array(ROWS.astype(str).tolist(), kind),
        "labels": pa.array([["hot", "wet"][: i % 3] for i in range(50)], kind),
        "empty": pa.array([[]] * 50, pa.list_(pa.float64())),
        "absent": pa.array([None] * 50, kind),
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    text = "".join(json.dumps(record) + "\n" for record in pa.table(columns).to_pylist())
    for result in (read(tmp_path / "a.parquet"), read(text)):
        assert result.left_out == {"labels": "text", "empty": "empty", "absent": "empty"}
        assert_array_equal(result.rows, ROWS)


def test_workbook(read, tmp_path):
    rows = ROWS.round(3)
    rows[:, 2] = np.where(rows[:, 2] > 0, 998, 1.002)  # no thousands mark, in a sheet
    book = openpyxl.Workbook()
    book.active.append(["Made by rig", 2])
    book.active["Z900"] = "a stray cell makes no table"
    sheet = book.create_sheet("Log")
    for row in [[], [None, "Pump test"], [None, "when", "a", "b", "c", "on"]]:
        sheet.append(row)
    for i, row in enumerate(rows.tolist()):
        sheet.append([None, datetime(2024, 3, 1, 0, i), *row, i % 3 == 0])
    sheet.append([None, "Average", 1, 2, 3])
    book.save(tmp_path / "a.xlsx")
    result = read(tmp_path / "a.xlsx")
    assert result.channels == ["a", "b", "c", "on"]
    assert_array_equal(result.rows, np.column_stack([rows, np.arange(50) % 3 == 0]))
    assert_array_equal(result.times, 1709251200 + 60 * np.arange(50))
    assert (result.places[0], result.notes["not read"]) == (4, "'Sheet' (see --dataset)")
    with pytest.raises(ReadError, match="one of the sheets 'Sheet', 'Log'"):
        read(tmp_path / "a.xlsx", dataset=("Data",))


def test_matlab(read, tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"readings": ROWS * 1j, "fs": 100, "site": "north"})
    assert_array_equal(read(path).rows, ROWS * 1j)
    savemat(path, {"log": {"t": np.arange(50) / 10, "a": ROWS[:, :1], "v": ROWS[:, 1:]}})
    assert read(path).channels == ["a", "v[0]", "v[1]"]
    assert_array_equal(read(path).rows, ROWS)
    savemat(path, {"before": ROWS.T, "after": -ROWS.T})
    with pytest.raises(ReadError, match=r"'before' \(3, 50\), 'after'.*--dataset"):
        read(path)
    assert_array_equal(read(path, dataset=("after",), transpose=True).rows, -ROWS)


def test_matlab_4(read, tmp_path):
    savemat(
        tmp_path / "a.mat", {"Tinterval": 0.1, **dict(zip("ABC", ROWS.T, strict=True))}, format="4"
    )
    assert read(tmp_path / "a.mat").channels == [*"ABC"]
    assert_array_equal(read(tmp_path / "a.mat").rows, ROWS)


def test_matlab_signals_run_along_their_times(read, tmp_path):
    times, signals = np.arange(50) / 10, np.zeros(3, [("values", "O")])
    for j in range(3):
        signals[j] = (ROWS[:, j],)
    for variables in ({"t": times, "x": ROWS.T}, {"scope": {"time": times, "signals": signals}}):
        savemat(tmp_path / "a.mat", variables)
        assert_array_equal(read(tmp_path / "a.mat").rows, ROWS)


def test_hdf5_times_may_lie_a_group_up(read, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"time": 1.7e9 + np.arange(50), "rig/a": ROWS[:, 0], "rig/v": ROWS[:, 1:]})
    assert_array_equal(read(tmp_path / "a.h5").times, 1.7e9 + np.arange(50))


def sensor_groups(path, times, group="plant/FT{}"):
    with h5py.File(path, "w") as file:
        for j, own in enumerate(times):
            values = ROWS[:, j] if own is None else np.resize(ROWS[:, j], len(own))
            file[f"{group.format(j)}/value"] = values
            if own is not None:
                file[f"{group.format(j)}/time"] = 1.7e9 + own
        file["settings/gains"] = [1, 2, 4]
        file["settings/offsets"] = [0, 0, 1]
    return path


@pytest.mark.parametrize(
    "times", [[None] * 3, [SECONDS] * 3, [SECONDS + 0.2 * j for j in range(3)]]
)
def test_hdf5_with_a_group_for_each_sensor(read, tmp_path, times):
    result = read(sensor_groups(tmp_path / "a.h5", times))
    assert result.channels == ["FT0", "FT1", "FT2"]
    assert_array_equal(result.rows, ROWS)
    assert_array_equal(result.times, None if times[0] is None else 1.7e9 + SECONDS)
    assert result.notes["not read"].startswith("'settings/gains', 'settings/offsets' (")


def test_hdf5_sensors_keep_their_own_pace(read, tmp_path):
    result = read(sensor_groups(tmp_path / "a.h5", [SECONDS, SECONDS, SECONDS[::5]]))
    assert_array_equal(result.rows, np.column_stack([ROWS[:, :2], ROWS[:10, 2].repeat(5)]))


@pytest.mark.parametrize(("group", "lag"), [("run {}", 0), ("day{}", 86400)])
def test_hdf5_runs_are_no_sensors(read, tmp_path, group, lag):
    with pytest.raises(ReadError, match="--dataset"):
        read(sensor_groups(tmp_path / "a.h5", [SECONDS, SECONDS + lag], group))


def test_tdms_waveforms_have_times_and_may_be_cut_short(read, tmp_path):
    timing = {"wf_increment": 0.5, "wf_start_time": np.datetime64("2024-03-01T00:00:00")}
    columns = {"a": ROWS[:, 0].copy(), "b": ROWS[:48, 1].copy()}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("rig", *c, timing) for c in columns.items()])
    result = read(tmp_path / "a.tdms")
    assert_array_equal(result.times, 1709251200 + np.arange(50) / 2)
    assert_array_equal(result.rows[:, 1], [*ROWS[:48, 1], np.nan, np.nan])


def test_matlab_7_3_stores_its_arrays_turned(read, tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["z"] = np.rec.fromarrays([ROWS.T, -ROWS.T], names="real,imag")
        file["note"] = np.full((500, 1), 65, "u2")
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_array_equal(read(tmp_path / "a.mat").rows, ROWS * (1 - 1j))


def test_hdf5(read, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["rig/time"] = [f"2024-03-01T00:{i:02d}:00Z" for i in range(50)]
        file.update({"rig/a": ROWS[:, 0], "rig/v": ROWS[:, 1:], "gains": [1, 2, 4], "rate": 5})
    result = read(tmp_path / "a.h5")
    assert (result.channels, result.times[1]) == (["a", "v[0]", "v[1]"], 1709251260)
    assert_array_equal(result.rows, ROWS)
    assert "'gains'" in result.notes["not read"]
    assert_array_equal(read(tmp_path / "a.h5", dataset=("*/v", "*/a")).rows, ROWS[:, [1, 2, 0]])


def test_tdms(read, tmp_path):
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        for rows in np.split(ROWS, 2):
            columns = zip("abc", rows.T.copy(), strict=True)
            pace = {"wf_increment": 0.01}
            writer.write_segment([nptdms.ChannelObject("rig", *pair, pace) for pair in columns])
    result = read(tmp_path / "a.tdms")
    assert (result.channels, result.sample_rate) == (["a", "b", "c"], 100)
    assert_array_equal(result.rows, ROWS)


@pytest.mark.parametrize(
    "start", [b"PK\3\4", b"\xd0\xcf\x11\xe0", b"MATLAB 5.0", b"\x89HDF", b"TDSm", b"RIFF", b"PAR1"]
)
def test_a_damaged_file_is_called_so(read, start):
    with pytest.raises(ReadError, match=r"damaged|holds no array"):
        read(start + ROWS.tobytes())


def test_a_format_whose_library_is_absent_names_the_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ReadError, match=r"pip install 'minortrack\[hdf5\]'"):
        read(b"\x89HDF" + bytes(99))


def test_a_live_column_that_starts_late_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 20)
    opened = Recording(tmp_path, feed=[b"a,b,c\n1.5,2,\n", b"2.5,3,7\n"])
    batches = opened.batches()
    assert [next(batches).rows.tolist() for _ in range(2)] == [[[1.5, 2]], [[2.5, 3]]]
    assert opened.left_out["c"].startswith("empty at first")


def test_a_checked_file_is_not_parsed_again(tmp_path, monkeypatch, small_head):
    monkeypatch.setattr(table, "MEMORY_BYTES", 1000)
    (tmp_path / "a.jsonl").write_text(ARRAYS)
    opened = Recording(tmp_path / "a.jsonl")
    opened.check()
    (tmp_path / "a.jsonl").unlink()
    assert_array_equal(np.vstack([batch.rows for batch in opened.batches()]), ROWS)


@pytest.mark.parametrize("room", [0, 2000, 1 << 30])
def test_a_file_that_grows_after_its_check_gives_only_checked_rows(
    tmp_path, monkeypatch, small_head, room
):
    monkeypatch.setattr(profile, "MOST_KEPT", room)
    (tmp_path / "a.jsonl").write_text(ARRAYS)
    opened = Recording(tmp_path / "a.jsonl")
    opened.check()
    (tmp_path / "a.jsonl").write_text(ARRAYS + "[1, 2")
    assert_array_equal(np.vstack([batch.rows for batch in opened.batches()]), ROWS)


@pytest.mark.parametrize("room", [0, 1 << 30])
@pytest.mark.parametrize("last", ["[1, 2, 1e200]", '[1, 2, "high"]', "[1, 2"])
def test_a_check_finds_a_bad_last_row(tmp_path, monkeypatch, small_head, room, last):
    monkeypatch.setattr(profile, "MOST_KEPT", room)
    (tmp_path / "a.jsonl").write_text(ARRAYS + last)
    opened = Recording(tmp_path / "a.jsonl")
    with pytest.raises(ReadError, match="line 51"):
        opened.check()


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)
    peaks = []
    for repeats in (100, 100, 1000):  # the first run pays for imports
        (tmp_path / "a.csv").write_text(ARRAYS.replace("[", "").replace("]", "") * repeats)
        tracemalloc.start()
        count = sum(len(batch.rows) for batch in Recording(tmp_path / "a.csv").batches())
        peaks.append(tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes())
        tracemalloc.stop()
        assert count == 50 * repeats
    assert peaks[2] < 1.5 * peaks[1]
