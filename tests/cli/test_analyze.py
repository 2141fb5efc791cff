"""The commands that need no server."""

import csv
import re
import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from minortrack import MinorTracker
from minortrack_app.cli import analysis
from minortrack_app.readers import source


def test_defaults_find_the_balance_in_mixed_units(run, plant):
    report = run("analyze", plant.save(plant.lines[:1501]), "--json").json
    assert (report["n_samples"], report["channels"]) == (1500, plant.channels)
    assert report["input"]["left_out"] == {"time": "time", "shift": "text"}
    relations = np.array(report["relations"]) * report["scale"]
    balance = np.array([1, -1, -1, 0]) * report["scale"]
    combination = np.linalg.lstsq(relations.T, balance)[0] @ relations
    assert_allclose(combination, balance, atol=0.02)


def test_the_alarm_is_placed_in_the_file_and_blames_the_sensor(run, plant):
    report = run("analyze", plant.path, "--json", "--fail-on-alarm", status=5).json
    [event] = [e for e in report["alarms"] if e["end"] is None and e["signal"] == "alarm"]
    assert event["suspect"] == "flow_b"
    assert 1500 <= event["start"] <= 1503
    assert plant.lines[event["from"] - 1].startswith(event["when"])
    assert event["from"] == event["start"] + 2
    text = run("analyze", plant.path).out
    for words in ("1,600 rows", "time (time); shift (text)", "centred, scaled", "flow_b (", "≈"):
        assert words in text
    assert "inside the warm-up" not in text


def test_laws_lead_and_are_those_of_the_normal_rows(run, plant):
    lines = [line + ",7.5" for line in plant.lines[:1501] + plant.lines[1501:] * 20]
    path = plant.save([lines[0].replace("7.5", "setpoint"), *lines[1:]])
    laws = [law["equation"] for law in run("analyze", path, "--json").json["laws"]]
    assert laws == [
        "pressure = 500·flow_b + 100000 ± 40",
        "flow_in = flow_a + flow_b ± 0.09",
        "setpoint = 7.5",
    ]
    text = run("analyze", path).out
    assert text.index(laws[1]) < text.index("Constant: setpoint = 7.5") < text.index("≈")
    assert "cannot tell apart: flow_in, flow_a." in text


def test_the_output_has_the_values_that_a_faulty_sensor_should_have_given(run, plant, tmp_path):
    lines = [plant.lines[0].replace("flow_a", "=a"), *plant.lines[1:]]
    lines[8] = lines[8].replace(f",{plant.rows[7, 0]},", ",,")
    text = run("analyze", plant.save(lines), "--output", tmp_path / "out.csv").out
    assert re.search(r"flow_in = =a \+ flow_b ± [\d.]+ is off by −[01]\.\d", text)
    with (tmp_path / "out.csv").open() as file:
        names, *cells = csv.reader(file)
    assert names[-4:] == [f"{name}_reconciled" for name in ("flow_in", "'=a", "flow_b", "pressure")]
    mended = np.array([row[-4:] for row in cells], float)
    assert (mended != plant.rows).sum(axis=0).tolist() == [1, 0, 100, 0]
    assert_allclose(mended[1500:, 2], plant.rows[1500:, 2] - 1, atol=0.25)
    assert mended[7, 0] == pytest.approx(plant.rows[7, 0], abs=0.3)


def test_a_logger_that_starts_with_zeros_does_not_bend_the_laws(run, plant):
    rows = [plant.channels, *np.zeros((600, 4)), *plant.rows[:1500]]
    path = plant.save([",".join(map(str, row)) for row in rows])
    law = run("analyze", path, "--json").json["laws"][0]
    assert law["equation"] == "pressure = 500·flow_b + 100000 ± 40"


def test_gaps_do_not_blur_the_laws(run, plant):
    rows = np.where(np.random.default_rng(0).random((1500, 4)) < 0.2, np.nan, plant.rows[:1500])
    path = plant.save([",".join(map(str, row)) for row in [plant.channels, *rows]])
    balance = run("analyze", path, "--json").json["laws"][1]
    assert balance["terms"] == {"flow_in": 1, "flow_a": -1, "flow_b": -1}
    assert balance["deviation"] == pytest.approx(0.05 * np.sqrt(3), rel=0.1)


def test_constant_columns_do_not_crowd_out_the_relations(run, plant):
    lines = [plant.lines[0] + ",a,b,c,d"] + [line + ",0,0,1,7.5" for line in plant.lines[1:]]
    report = run("analyze", plant.save(lines), "--json").json
    assert report["input"]["constant"] == [*"abcd"]
    assert (np.linalg.norm(np.array(report["components"])[:, :4], axis=1) > 0.99).sum() == 2


def test_says_which_relations_are_loose_and_of_which_samples(run, plant):
    text = run("analyze", plant.save(plant.lines[:1501]), "--components", 3).out
    assert "Relations in about the last 1,000 samples" in text
    assert ["?" in line for line in text.splitlines() if "≈" in line] == [False, False, True]


def test_a_historians_row_for_each_tag_gives_a_channel_for_each(run, plant):
    lines = [f"{tag},10:00:{i:02d},{i * 7 % 11},192" for i in range(60) for tag in ("FT", "PT")]
    path = plant.save(["Tag,Time,Value,Quality", *lines])
    text = run("analyze", path).out
    assert "FT, PT" in text
    assert "every 1 s (inferred" in text


def test_options_reach_the_models(run, plant):
    options = "--components 1 --no-scale --memory all --no-monitor --atoms 5 --exclude pressure"
    report = run("analyze", plant.path, "--json", *options.split()).json
    expected = MinorTracker(1, center=True, memory=None).fit(plant.rows[:, :3])
    assert_array_equal(report["components"], expected.components_)
    assert (report["monitor"], report["config"]["dictionary"]["n_atoms"]) == (None, 5)


def test_formats_chunks_and_standard_input_agree(run, plant, tmp_path, monkeypatch):
    whole = run("analyze", plant.path, "--json").json
    np.save(tmp_path / "plant.npy", plant.rows)
    assert (
        run("analyze", tmp_path / "plant.npy", "--json").json["components"] == whole["components"]
    )
    assert run("analyze", "-", "--json", stdin=plant.path.read_bytes()).json == whole
    monkeypatch.setattr(source, "CHUNK_BYTES", 3000)
    assert run("analyze", plant.path, "--json").json == whole


def test_the_strongest_events_are_kept(run, plant, monkeypatch):
    lines = plant.lines[:1501]
    for size, row in zip([9, 2, 7, 3, 4, 5], range(600, 1500, 150), strict=True):
        for number in range(row, row + 30):
            cells = lines[number].split(",")
            cells[3] = str(float(cells[3]) + size)
            lines[number] = ",".join(cells)
    arguments = ("analyze", plant.save(lines), "--json", "--fail-on-alarm")
    every = run(*arguments).json
    monkeypatch.setattr(analysis, "KEPT_EVENTS", 4)
    monkeypatch.setattr(source, "CHUNK_BYTES", 3000)
    few = run(*arguments).json
    assert few["monitor"]["events"] == len(every["alarms"]) >= 6
    assert len(few["alarms"]) == 4
    for event in sorted(every["alarms"], key=lambda event: -event["peak"])[:2]:
        assert event in few["alarms"]


def test_a_normal_file_is_the_baseline_with_its_columns_matched_by_name(run, plant):
    turned = [",".join(line.split(",")[::-1]) for line in plant.lines[:1401]]
    normal = plant.save(turned, "normal.csv")
    today = plant.save(plant.lines[:1] + plant.lines[1481:])
    assert run("analyze", today, "--json").json["monitor"]["watched"] == 0
    arguments = ("analyze", today, "--baseline", normal)
    report = run(*arguments, "--json", "--fail-on-alarm", status=5).json
    assert (report["n_samples"], report["monitor"]["watched"]) == (120, 120)
    assert report["config"]["monitor"]["warmup"] == 1400
    assert report["alarms"]
    for event in report["alarms"]:
        assert 20 <= event["start"] <= 23
        assert (event["from"], event["suspect"]) == (event["start"] + 2, "flow_b")
    assert "against normal.csv" in run(*arguments).out
    healthy = plant.save(plant.lines[:1] + plant.lines[1401:1501], "healthy.csv")
    run("analyze", healthy, "--baseline", normal, "--fail-on-alarm")


def test_a_change_inside_the_warm_up_is_reported_and_fails_the_run(run, plant):
    path = plant.save(plant.lines[:1] + plant.lines[1301:1501] + plant.lines[1501:] * 8)
    report = run("analyze", path, "--json", "--fail-on-alarm", status=5).json
    first = report["alarms"][0]
    assert (first["in_warmup"], first["suspect"]) == (True, "flow_b")
    assert first["from"] == pytest.approx(202, abs=10)
    for law in report["laws"]:  # They are those of the rows before it.
        weights = [law["terms"].get(name, 0) for name in plant.channels]
        assert abs(np.mean(plant.rows[:1500] @ weights) - law["constant"]) < law["deviation"] / 2
    assert len(first["laws"]) == len(report["laws"]) == 2
    text = run("analyze", path).out
    assert f"A change began inside the warm-up, at line {first['from']}" in text
    assert "0 samples in alarm" not in text


def test_rows_of_a_warm_up_that_had_to_start_again_do_not_count_as_watched(run, plant):
    lines = [line.partition(",")[2] for line in plant.lines[:1501]]
    report = run("analyze", plant.save(lines[:1] + lines[1:2] * 500 + lines[1:]), "--json").json
    assert (report["monitor"]["watched"], report["alarms"]) == (1000, [])


def test_a_late_report_is_placed_in_the_chunk_where_its_event_began(run, plant, monkeypatch):
    lines = plant.lines[:1] + plant.lines[1:1501] * 3 + plant.lines[1501:] * 9
    path = plant.save([line.partition(",")[2] for line in lines])
    whole = run("analyze", path, "--json", "--fail-on-alarm", status=5).json["alarms"]
    assert (whole[-1]["from"], whole[-1]["outcome"]) == (4502, "persisted")
    monkeypatch.setattr(source, "CHUNK_BYTES", 500)
    assert run("analyze", path, "--json").json["alarms"] == whole


def test_a_baseline_that_does_not_fit_is_refused(run, plant):
    renamed = plant.save([plant.lines[0].replace("flow_a", "other"), *plant.lines[1:]])
    assert "no column 'flow_a'" in run("analyze", plant.path, "--baseline", renamed, status=3).err
    short = plant.save(plant.lines[:20], "short.csv")
    assert "19 rows of" in run("analyze", plant.path, "--baseline", short, status=2).err
    options = ("--baseline", short, "--warmup", 100)
    assert "--warmup" in run("analyze", plant.path, *options, status=2).err


def test_results_and_plot(run, plant, tmp_path):
    lines = [line.replace("flow_a", "$a_{$ 流量") for line in plant.lines]
    lines[7] = "=1+2" + lines[7][19:]
    path = plant.save(lines)
    run("analyze", path, "-o", tmp_path / "out.csv", "--plot", tmp_path / "out.png")
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    residuals = MinorTracker(center=True, scale=True).update(plant.rows)
    assert_array_equal([float(row["residual"]) for row in rows], residuals)
    assert (rows[-1]["line"], rows[-1]["time"]) == ("1601", "2024-03-01 10:26:39")
    assert rows[6]["time"] == "'=1+2"
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_one_signal_in_windows(run, tmp_path):
    noise = np.random.default_rng(0).normal(0, 1e-3, 3000)
    np.save(tmp_path / "tone.npy", np.sin(0.3 * np.arange(3000)) + noise)
    assert "--window" in run("analyze", tmp_path / "tone.npy", status=3).err
    options = ("--window", 8, "--hop", 2, "-o", tmp_path / "out.parquet", "--json")
    report = run("analyze", tmp_path / "tone.npy", *options).json
    assert_allclose(np.array(report["components"]) @ np.exp(0.3j * np.arange(8)), 0, atol=1e-2)
    samples = pyarrow.parquet.read_table(tmp_path / "out.parquet")["sample"]
    assert samples.to_pylist() == list(range(7, 3000, 2))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--components 9", 2, "n_components"),
        ("--warmup 5", 2, "too short"),
        ("--memory long", 2, "--memory"),
        ("--no-monitor --lags 2", 2, "--no-monitor cannot go with --lags 2"),
        ("--encoding morse", 2, "--encoding"),
        ("--delimiter ;;", 2, "--delimiter"),
        ("--output {}", 2, "overwrite"),
        ("--columns speed", 3, "no column is called 'speed'"),
        ("--columns shift,flow_a", 3, "line 2, column 'shift'"),
        ("--window 500", 3, "too few"),
    ],
)
def test_errors(run, plant, options, status, words):
    result = run(
        "analyze", plant.path, "--json", *options.format(plant.path).split(), status=status
    )
    assert words in result.err
    assert words in result.json["error"]["message"]


def test_a_missing_file(run, tmp_path):
    assert "No such file" in run("analyze", tmp_path / "absent.csv", status=3).err


@pytest.mark.parametrize(
    "table", ["{}", "x,y\n{}", "name,x (m),y (m)\n{}", "mic;X [mm];Y [mm];Z [mm]\n{}"]
)
def test_locate(run, tmp_path, table):
    positions = 0.03 * np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    advances = positions @ [np.cos(np.radians(70)), np.sin(np.radians(70))] / 343
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(0, 0.1, 16000))
    shifts = np.exp(2j * np.pi * np.outer(advances, np.fft.rfftfreq(16000, 1 / 16000)))
    soundfile.write(tmp_path / "a.wav", np.fft.irfft(spectrum * shifts).T, 16000)
    row = {"{": "{1},{2}", "x": "{1},{2}", "n": "m{0},{1},{2}", "m": "{0};{3:g};{4:g};0"}[table[0]]
    rows = [row.format(i, *place, *1000 * place) for i, place in enumerate(positions)]
    (tmp_path / "mics.csv").write_text(table.format("\n".join(rows)))
    arguments = ("locate", tmp_path / "a.wav", "--positions", tmp_path / "mics.csv")
    assert_allclose(run(*arguments, "--json").json["azimuth_deg"], [70], atol=1)
    assert "azimuth" in run(*arguments).out
    assert "4 microphones" in run(*arguments, "--columns", "1-3", status=3).err


def test_help_imports_nothing_heavy():
    code = """if True:
        import sys
        from minortrack_app.cli import app
        app(["push", "--help"], standalone_mode=False)
        assert not {"numpy", "numba", "sklearn", "fastapi", "httpx", "pyarrow"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
