"""What `analyze` tells of a file's missing values and its order."""

import pytest

from minortrack_app.readers import source
from minortrack_app.readers.channels import profile


@pytest.mark.parametrize("raw", ["32767", "I/O Timeout", "#N/A"])
def test_a_long_run_of_missing_values_is_an_event_that_quotes_them(run, plant, raw):
    rows = [line.split(",") for line in plant.lines[:1501]]
    for row in rows[1001:1301]:
        row[3] = raw
    path = plant.save([",".join(row) for row in rows])
    [event] = [e for e in run("analyze", path, "--json").json["alarms"] if e["signal"] == "sensor"]
    assert (event["suspect"], event["from"], event["raw_value"]) == ("flow_b", 1002, raw)
    assert f"the file says '{raw}'" in run("analyze", path).out


def test_a_large_file_with_the_newest_first_gives_the_same_events(run, plant, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 9000)
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)

    def events(path):
        return [(e["start"], e["when"]) for e in run("analyze", path, "--json").json["alarms"]]

    expected = events(plant.path)
    assert expected
    assert events(plant.save([plant.lines[0], *plant.lines[:0:-1]])) == expected


def test_names_that_are_numbers_do_not_read_as_numbers_in_an_equation(run, plant):
    lines = ["time,1,2,3,4.5,shift", *(line + ",7" for line in plant.lines[1:1500])]
    report = run("analyze", plant.save([lines[0] + ",6", *lines[1:]]), "--json").json
    equations = [law["equation"] for law in report["laws"]]
    assert "[6] = 7" in equations
    assert any(equation.startswith("[1] = [2] + [3] ±") for equation in equations)
    assert all("[" in equation for equation in report["equations"])
