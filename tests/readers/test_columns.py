"""Which columns become channels, and which values count as missing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from minortrack_app.readers import ReadError, Recording, source
from minortrack_app.readers.channels import profile

N = 60
NOISE = np.random.default_rng(1).normal(20, 1, (2, N)).round(3)
COUNT = np.arange(N)


def table(**columns):
    columns = {"a": NOISE[0], **columns}
    rows = zip(*columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [columns, *rows])


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Time (s)", COUNT * 0.01, "time"),
        ("t", COUNT**1.5, "time"),
        ("SampleTimeFine", COUNT * 16667, "time"),
        ("stamp_ms", 1_700_000_000_000 + COUNT**2, "time"),
        ("when", [f"10:{i:02d}:00" for i in COUNT], "time"),
        ("Hour", COUNT % 24, "part of a date"),
        ("RECORD", COUNT * 2, "counter"),
        ("k", COUNT + 5, "counter"),
        ("v[0].t", 1_700_000_000 + COUNT, "time"),
        ("LoggerID", [7000] * N, "identifier"),
        ("anomaly", 1.0 * (COUNT > 30), "label"),
        ("shift", ["day", "night"] * 30, "text"),
        ("is_training", ["true", "false"] * 30, "label"),
        ("energy_wh", 1.5e9 + NOISE[1].cumsum(), None),
        ("Target", 60 + COUNT // 15 * 5, None),
        ("temps", 20 + COUNT * 0.01, None),
        ("spare", [""] * N, "empty"),
        ("millis", COUNT % 40 * 100 + 3, "time"),  # the board restarted
        ("seconds_elapsed", COUNT * 0.01, "time"),
        ("Dauer (s)", NOISE[1].cumsum(), "time"),
        ("T", COUNT * 0.5, "time"),
        ("loggingSample(N)", COUNT, "counter"),
        ("PacketCounter", COUNT % 32, "counter"),
        ("sensor_id", COUNT % 3, "identifier; it varies, so the rows may mix sources"),
        ("T", 90 - 70 * 0.95**COUNT, None),
        ("t [degC]", 20 + COUNT * 0.5, None),
        ("Energy (Wh)", 1.5e9 + NOISE[1].cumsum(), None),
        ("HR", 60 + COUNT % 7, None),
        ("DD", COUNT * 77 % 360, None),
        ("Mo", COUNT % 7, None),
        ("Encoder count", (COUNT % 7 + 5).cumsum(), None),
        ("Target", 1500 + COUNT // 20 * 100, None),
        ("id", COUNT % 7 - 3, None),
        ("Cycle time (s)", 30 + COUNT // 20, None),
        ("Humid", [45] * N, None),
        ("Residence time", NOISE[1], None),
        ("T", np.sort(NOISE[1].round(1)), None),
        ("Id", NOISE[1], None),
        ("mm", COUNT % 3, None),
        ("valve", 1 * (COUNT > 30), None),
        ("total flow", NOISE[1].cumsum(), None),
        ("stuck", [5.0] * N, None),
    ],
)
def test_what_is_a_channel(read, name, values, reason):
    result = read(table(**{name: values}))
    assert result.left_out.get(name) == reason
    assert result.channels == ["a"] + [name] * (reason is None)


@pytest.mark.parametrize(
    ("options", "channels"),
    [
        ({"columns": ("c,a",)}, ["c", "a"]),
        ({"columns": ("FLOW IN", "1")}, ["flow_in", "a"]),
        ({"columns": ("2-3",)}, ["flow_in", "flow_out"]),
        ({"columns": ("time",)}, ["time"]),
        ({"exclude": ("flow*",)}, ["a", "c"]),
    ],
)
def test_choosing_columns(read, options, channels):
    columns = {"flow_in": NOISE[1], "flow_out": -NOISE[1], "c": -NOISE[0], "time": COUNT}
    result = read(table(**columns), **options)
    assert result.channels == channels
    assert_array_equal(result.rows.T, [{"a": NOISE[0], **columns}[name] for name in channels])
    assert len(result.left_out) == 5 - len(channels)


def test_a_named_sweep_is_a_channel(read):
    text = "".join(f"{k / 10},{current}\n" for k, current in enumerate(NOISE[0]))
    assert read("voltage,current\n" + text).channels == ["voltage", "current"]
    assert read(text).channels == ["column 2"]


def test_only_the_first_column_that_rises_is_a_clock(read):
    text = "".join(f"{k / 10},{k**1.5},{level}\n" for k, level in enumerate(NOISE[0]))
    assert read(text).channels == ["column 2", "column 3"]


def test_on_and_off_are_1_and_0(read):
    is_on = COUNT % 3 == 1
    result = read(table(pump=np.where(is_on, "ON", "OFF"), valve=~is_on))
    assert_array_equal(result.rows[:, 1:].T, [is_on, ~is_on])
    with pytest.raises(ReadError, match="'OFF' is not a number"):
        read(table(heat=np.where(is_on, "OFF", NOISE[1].astype(str))))


def test_what_comes_after_the_head_is_judged_as_it_comes(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 300)
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)
    cells = {45: "-9999", 50: "Bad Input", 59: "Bad Input"}
    (tmp_path / "a.csv").write_text(table(b=[cells.get(i, b) for i, b in enumerate(NOISE[1])]))
    opened = Recording(tmp_path / "a.csv")
    assert opened.has_gaps
    assert opened.n_rows == pytest.approx(N, rel=0.2)
    for _ in range(2):
        rows = np.vstack([batch.rows for batch in opened.batches()])
        assert_array_equal(rows[:, 1], np.where(np.isin(COUNT, [*cells]), np.nan, NOISE[1]))
        assert (opened.n_rows, opened.tally.missing_codes) == (N, {-9999})


def test_an_unknown_column_lists_the_known(read):
    with pytest.raises(ReadError, match="--exclude: no column is called 'z'; there are 'a', 'b'"):
        read(table(b=NOISE[1]), exclude=("z",))


def test_matching_a_streams_names(tmp_path):
    (tmp_path / "a.csv").write_text(table(b=NOISE[1], c=NOISE[1] * 2))
    opened = Recording(tmp_path / "a.csv")
    assert not opened.match(["a", "z"])
    assert opened.match(["B", "a"])
    assert_array_equal(np.vstack([batch.rows for batch in opened.batches()]).T, NOISE[::-1])


def test_a_column_that_starts_late_is_a_channel(read, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 150)
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)
    result = read(table(b=[""] * 50 + [*NOISE[1, 50:]]))
    assert_array_equal(result.rows[:, 1], np.where(COUNT < 50, np.nan, NOISE[1]))


@pytest.mark.parametrize(
    ("cell", "missing"),
    [
        *[(cell, ()) for cell in ("", "NaN", "NAN", "n/a", "#DIV/0!", "-9999", "-127", "9999.9")],
        *[(cell, ()) for cell in ("-3.4028235E+38", "+9.9E+37", "-7999", "-nan(ind)", "#NV")],
        *[(cell, ()) for cell in ("Bad Input", "I/O Timeout", "No Data", "Comm Fail", "#ERROR")],
        ("Dry run", ("Dry run",)),
        ("0.0", ("0",)),
        ("-INF", ("-INF",)),
    ],
)
def test_missing_values(read, cell, missing):
    gaps = COUNT % 20 == 0
    result = read(table(b=np.where(gaps, cell, NOISE[1].astype(str))), missing=missing)
    assert_array_equal(result.rows[:, 1], np.where(gaps, np.nan, NOISE[1]))
    assert result.has_gaps
    assert result.tally.missing_values == 3
    assert result.batches[0].cell(20, 1) == cell


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        (np.where(COUNT % 2, -100, 0), ()),  # a two-level setpoint
        (np.clip(NOISE[1] * 100 - 2050, -100, None).round(), ()),  # a sensor at its stop
        (np.where(COUNT < 50, NOISE[1], -200), ()),  # a sensor that fails to its rail
        (np.where(COUNT % 20, NOISE[1], -9999), ("none",)),
    ],
)
def test_round_values_that_are_data(read, values, missing):
    assert_array_equal(read(table(b=values), missing=missing).rows[:, 1], values)


@pytest.mark.parametrize(
    ("code", "values"),
    [(-9999, COUNT * 77 % 60 * 80), (-999, COUNT * 77 % 60 * 25), (-99, COUNT % 40), (-9999, 0)],
)
def test_nines_beside_a_wide_or_a_still_channel(read, code, values):
    result = read(table(b=np.where(COUNT % 20, values, code)))
    assert_array_equal(result.rows[:, 1], np.where(COUNT % 20, values, np.nan))


def test_a_round_code_counts_where_channels_share_it(read):
    text = table(b=np.where(COUNT % 20, NOISE[1], -200), c=np.where(COUNT % 30, NOISE[1], -200))
    assert np.isnan(read(text).rows).sum(axis=0).tolist() == [0, 3, 2]
    assert np.isnan(read(text, columns=("b",)).rows).sum() == 3


def test_one_channels_code_is_anothers_reading(read):
    pressure = 999 + COUNT * 7 % 20
    result = read(table(wind=np.where(COUNT % 20, NOISE[1], 999), pressure=pressure))
    assert_array_equal(result.rows[:, 1:].T, [np.where(COUNT % 20, NOISE[1], np.nan), pressure])


def test_air_quality(read, data_dir):
    pandas = pytest.importorskip("pandas")
    path = data_dir / "exports" / "AirQualityUCI.csv"
    expected = pandas.read_csv(path, sep=";", decimal=",", na_values=[-200, "-200,0"])
    expected = expected.dropna(how="all").iloc[:, 2:15]
    for options in ({}, {"missing": ("-200",)}):
        result = read(path, **options)
        assert result.channels == list(expected.columns)
        assert_array_equal(result.rows, expected)


def test_campbell_and_imu(read, data_dir):
    for name, header, columns in (("campbell_toa5", 4, range(4, 33)), ("imu", 1, range(1, 10))):
        path = data_dir / "exports" / f"{name}.csv"
        expected = np.loadtxt(
            path, delimiter=",", skiprows=header, usecols=columns, encoding="utf8"
        )
        assert_array_equal(read(path).rows, expected)


def test_skab(read, data_dir):
    paths = sorted((data_dir / "skab").glob("*/*.csv"))
    assert len(paths) == 35
    for path in paths:
        expected = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 9))
        assert_array_equal(read(path).rows, expected)


def test_tennessee_eastman(read, data_dir):
    folder = data_dir / "tep"
    assert_array_equal(
        read(folder / "d00.dat", transpose=True).rows.T, np.loadtxt(folder / "d00.dat")
    )
    for path in sorted(folder.glob("*_te.dat"))[::4]:
        assert_array_equal(read(path).rows, np.loadtxt(path))
