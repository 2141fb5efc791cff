"""One table, saved in the ways that people and instruments save it."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from minortrack_app.readers import ReadError, ReadOptions, Recording, source
from minortrack_app.readers.cells import sheets
from minortrack_app.readers.channels import profile

NAMES = ["flow", "pressure", "level"]
ROWS = np.random.default_rng(0).normal([1500, 0, 1100], [300, 2, 150], (40, 3)).round(2)
ROWS[:, 2] = ROWS[:, 2].round()
HEADER = "timestamp,flow,pressure,level,status\n"


def body(delimiter=",", number="{:g}".format, stamp="2024-03-01 10:{:02d}:00", tail=("ok",)):
    lines = [
        [*[stamp.format(i)] * bool(stamp), *map(number, row), *tail] for i, row in enumerate(ROWS)
    ]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def european(value, thousands=""):
    return f"{value:,g}".replace(",", "_").replace(".", ",").replace("_", thousands)


def inserted(line, text=None, at=10):
    lines = (text or CLEAN).splitlines(keepends=True)
    return "".join([*lines[:at], line + "\n", *lines[at:]])


CLEAN = HEADER + body()
SEMICOLONS = HEADER.replace(",", ";")
BARE = body(stamp="", tail=())
LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\t\nChannels\t3\t\t\t\n"
    "Samples\t40\t40\t40\t\nTime\t09:00:01.5\t09:00:02.5\t09:00:03.5\t\n"
    "Y_Unit_Label\tN\tm/s^2\tm/s^2\t\nX0\t0.0\t0.0\t0.0\t\nDelta_X\t0.01\t0.01\t0.01\t\n"
    "***End_of_Header***\t\t\t\t\nX_Value\tflow\tpressure\tlevel\tComment\n"
)

SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "dos end of file": CLEAN + "\x1a",
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "latin-1 text": CLEAN.replace("ok", "°C").encode("latin-1"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", " | "),
    "space after commas": CLEAN.replace(",", ", "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows only": HEADER + body().replace("\n", ",\n"),
    "trailing delimiter in header only": HEADER.replace("\n", ",\n") + body(),
    "decimal commas": SEMICOLONS + body(";", european),
    "decimal commas in quotes": HEADER + body(",", lambda v: f'"{european(v)}"'),
    "decimal commas and spaces": "flow pressure level\n" + body(" ", european, "", ()),
    "comma in the milliseconds": SEMICOLONS + body(";", european, "01.03.2024 10:{:02d}:00,123"),
    "thousands points": SEMICOLONS + body(";", lambda v: european(v, ".")),
    "thousands spaces": SEMICOLONS + body(";", lambda v: european(v, "\u00a0")),
    "thousands commas": HEADER + body(",", '"{:,g}"'.format),
    "typographic minus": HEADER + body(number=lambda v: f"{v:g}".replace("-", "−")),
    "plus signs": HEADER + body(number="{:+.6E}".format),
    "fortran": HEADER + body(number=lambda v: f"{v:.6E}".replace("E", "D")),
    "units in cells": HEADER + body(number="{:g} mV".format),
    "month names": HEADER.replace(",", "\t") + body("\t", stamp="1 Mar 2024 10:{:02d}"),
    "serial dates": HEADER + body(stamp="45352.{:02d}"),
    "epoch under another name": HEADER.replace("timestamp", "at") + body(stamp="17092872{:02d}"),
    "title": "Pump test 7\n\n" + CLEAN,
    "title padded by a spreadsheet": "Pump test 7,,,,\n,,,,\n" + CLEAN,
    "settings": "Site,North\nRate,100\nChannels,3\n\n" + CLEAN,
    "padded settings": "Rate,100,,,\nGain,1,1,2,\n" + CLEAN,
    "long preamble": "".join(f"Setting {k},{k}\n" for k in range(150)) + CLEAN,
    "sections": "[Header]\nModel=X1\n[Data]\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": HEADER + "UTC,l/s,bar,mm,-\n" + body(),
    "settings below the names": HEADER + "Range,2000,10,2000,\n" + body(),
    "groups above the names": "Clock,Pump,,Tank,\n" + CLEAN,
    "dates named in the row of groups": "Time,Pump,,Tank,Note\n,flow,pressure,level,\n" + body(),
    "commented names": "# made by rig 2\n# flow pressure level\n" + BARE.replace(",", " "),
    "aligned columns": "    flow   pressure  level\n" + body(" ", "{:10g}".format, "", ()),
    "ruled off": "flow pressure level\n---- ---- ----\n" + BARE.replace(",", "  "),
    "date and time under one name": "time flow pressure level\n" + body(" ", tail=()),
    "pandas index": ",flow,pressure,level\n" + body(stamp="{}", tail=()),
    "r row names": "flow pressure level\n"
    + "".join(f'"{i}" {line}\n' for i, line in enumerate(BARE.replace(",", " ").splitlines(), 1)),
    "toa5": '"TOA5","rig","CR300","1234","CR300.Std.10","CPU:a.CR3","555","Table1"\n'
    '"TIMESTAMP","RECORD","flow","pressure","level"\n"TS","RN","l/s","bar","mm"\n'
    '"","","Avg","Smp","Smp"\n' + body(stamp='"2024-03-01 10:{0:02d}:00",{0}', tail=()),
    "labview": LABVIEW + body("\t", stamp="0.{:02d}", tail=()),
    "oscilloscope": "Model,MSO\nRecord Length,40,,\nProbe,10,10,10\n,,,\nTIME,flow,pressure,level\n"
    + body(stamp="{}e-6", tail=()),
    "blank rows": inserted("") + "\n\n",
    "row of spaces": inserted("   "),
    "rows of delimiters": inserted(",,,,") + ",,,,\n",
    "comment": inserted("# valve 3 opened, 12:00"),
    "header repeated": inserted(HEADER.strip()),
    "remark": inserted("Logger restarted"),
    "totals": CLEAN + "Total,60000,12.5,44000,\n",
    "statistics": CLEAN + "\nAverage,1500,0.1,1100,\nMax:,2000,4,1400,\n",
    "totals in other words": CLEAN + "Total for 2024,60000,12.5,44000,\nMoyenne,1,2,3,\n",
    "totals without a word": CLEAN + ",{:.2f},{:.2f},{:.0f},\n".format(*ROWS.sum(axis=0)),
    "names of columns that rows leave off": HEADER.replace("\n", ",Stopped,End\n") + body(),
    "space after the sign": HEADER + body(number="{:=+9g}".format),
    "settings as wide as the data": "Channel,Function,Range,Gain,Unit\n101,Temp,Auto,1,C\n" + CLEAN,
    "serial monitor": "Booting...\n"
    + "".join(f"10:00:01.123 -> flow:{a},pressure:{b},level:{c}\n" for a, b, c in ROWS),
    "labels of several words": "".join(
        f"flow = {a} m³/h\tpressure: {b} m/s^2\tlevel: {c} *C\n" for a, b, c in ROWS
    ),
    "labview with a time for each channel": "Samples\t40\t\t40\t\t40\t\n"
    "X_Value\tflow\tX_Value\tpressure\tX_Value\tlevel\tComment\n"
    + "".join(f"{t}\t{a}\t{t}\t{b}\t{t}\t{c}\n" for t, (a, b, c) in enumerate(ROWS)),
    "r rows from the middle": "flow\tpressure\tlevel\n" + body("\t", stamp='"1{:02d}"', tail=()),
    "r rows shuffled": '"",flow,pressure,level\n'
    + "".join(f'"{i * 7 % 40}",{line}\n' for i, line in enumerate(BARE.splitlines())),
    "time zones": HEADER.replace("timestamp", "at") + body(stamp="2024-03-01 10:{:02d}:00 +0100"),
    "milliseconds after a space": HEADER.replace("timestamp", "at")
    + body(stamp="2024-03-01 10:00:00 0{:02d}"),
    "well log": "~Well\nSTRT.M 1670.0 : START\n~A DEPTH flow pressure level\n"
    + body(" ", stamp="1670.{:02d}", tail=()),
    "date in parts": "#YY MM DD hh mm flow pressure level\n"
    + body(" ", stamp="2024 03 01 10 {:02d}", tail=()),
    "labels, some with digits": "site,flow,pressure,level\n"
    + body(stamp="Unit{}", tail=()).replace("Unit0", "North").replace("Unit7", "South"),
    "labview in segments": LABVIEW
    + inserted(LABVIEW[LABVIEW.index("Channels") :], body("\t", stamp="0.{:02d}", tail=())),
    "labview without times": LABVIEW.replace("\t", ",")
    + re.sub("(?m)^(?=.)", ",", body(stamp="", tail=())),
    "numbered by a hash": "#,flow,pressure,level\n" + body(stamp="{}", tail=()),
    "r row names before a date": '"date",flow,pressure,level\n'
    + body(stamp='"1{0:02d}","2024-03-01 10:{0:02d}"', tail=()),
    "zero bytes after a power cut": CLEAN.replace(
        "2024-03-01 10:05", "\0" * 900 + "2024-03-01 10:05"
    ),
    "thousands of blank rows first": HEADER + ",,,,\n" * 5000 + body(),
    "a column of infinities": HEADER + body(tail=("inf",)),
    "long units": HEADER + body(number="{:g} Pascals".format),
    "minus behind": HEADER + body(number=lambda v: f"{abs(v):g}" + "-" * bool(v < 0)),
    "footer": CLEAN + "End of report,,,,\n",
    "a date above the header": "Report,,,,\n14/03/2024,,,,\n,,,,\n" + CLEAN,
    "a row of units with a label": "Name,flow,pressure,level\nUnit,m3/h,%,degC\n" + body(tail=()),
    "settings in a column that rows leave empty": "Name,flow,pressure,level\nSize,40,40,40\n"
    + "Model,A,A,A\nUnit,V,V,V\n"
    + re.sub("(?m)^(?=.)", ",", BARE),
    "marks of direction in dates": CLEAN.replace("-03-", "\u200e-\u200e03\u200e-"),
    "footer with a comma": CLEAN + "\n(c) Water board, 2001-2021\n",
    "en dash for a minus": HEADER + body(number=lambda v: f"{v:g}".replace("-", "\u2013")),
    "a line about the station": "7246,Denver,-7,39.7,-105.1\n" + CLEAN,
    "prose that begins with numbers": "Data:\n3 channels\n40 1 rows each\nof pump\nseven\n\n"
    + "flow pressure level\n"
    + BARE.replace(",", " "),
    "named settings above fewer names": "Source,Site,Zone,Height,Flow unit\nrig,7,-7,1820,l/s\n"
    + "flow,pressure,level,,\n"
    + BARE.replace("\n", ",,\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "line break in text": CLEAN.replace("ok", '"seal\nleaks, a bit"', 3),
    "inch marks": CLEAN.replace("ok", '3" pipe', 3),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_gives_the_clean_result(read, text):
    result = read(text)
    assert result.channels == NAMES
    assert_array_equal(result.rows, ROWS)


@pytest.mark.parametrize("name", ["clean", "line break in text", "totals", "utf-16", "crlf"])
def test_chunk_boundaries_change_nothing(read, monkeypatch, name):
    whole = read(SAME[name])
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)
    for size in (402, 514, 778):
        monkeypatch.setattr(source, "CHUNK_BYTES", size)
        cut = read(SAME[name])
        assert_array_equal(cut.rows, ROWS)
        assert_array_equal(cut.places, whole.places)


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        BARE.replace(",", " "),
        "# flag = -9.99\n*END*\n" + BARE.replace(",", " "),
        body(stamp="20240301"),
        "Pump test 7\n" + BARE,
        body(),
        re.sub("(?m)^(?=.)", "[2024-03-01 10:00:01.123] ", BARE),
        re.sub("(?m)^(?=.)", "2024-03-01 10:00:01 ", BARE),
        re.sub(".+", r"(\g<0>)", BARE),
        BARE.replace("\n", ";\n"),
        body(";", european, "", ()),
    ],
)
def test_no_header_loses_no_row(read, text):
    result = read(text)
    assert not result.named
    assert_array_equal(result.rows, ROWS)


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        ("0,1,2\n" + BARE, {}, ["0", "1", "2"]),
        ("0,1,2,time\n" + body(stamp="", tail=("10:00",)), {}, ["0", "1", "2"]),
        ("Time (UTC+1),400,410,420\n" + body(tail=()), {}, ["400", "410", "420"]),
        ("time,400,410,420\n" + body(tail=()), {}, ["400", "410", "420"]),
        (",101,102,103\n" + body(tail=()), {}, ["101", "102", "103"]),
        ("400,410,420\n" + BARE, {"header": True}, ["400", "410", "420"]),
        ("10cm,3.3V,101A\n" + BARE, {}, ["10cm", "3.3V", "101A"]),
        ("Rate: 100,Gain: 2,Full scale: 5\na,b,c\n" + BARE, {}, ["a", "b", "c"]),
        ("x-axis,1,2,4\nsecond,Volt,Volt,Ampere\n" + body(stamp="{}e-3", tail=()), {}, [*"124"]),
        ("x,y,x\n" + BARE, {}, ["x", "y", "x (2)"]),
        ("a (m) b (m/s) c\n" + BARE.replace(",", " "), {}, ["a (m)", "b (m/s)", "c"]),
        ("a\x1b[31m,b,c\n" + BARE, {}, ["a [31m", "b", "c"]),
        (("a °C,b,c\n" + BARE).encode("cp1252"), {"encoding": "cp1252"}, ["a °C", "b", "c"]),
        ("1,2,3\n4,5,6\na,b,c\n" + BARE, {"skip_lines": 2}, ["a", "b", "c"]),
    ],
)
def test_names(read, text, options, names):
    result = read(text, **options)
    assert result.channels == names
    assert_array_equal(result.rows, ROWS)


@pytest.mark.parametrize(("corner", "label"), [("", ""), (",", "{},"), ("sample,", "S{},")])
def test_numbers_that_rise_across_the_first_line_are_names(read, corner, label):
    axis, spectra = [f"{428 + 1.5 * j}" for j in range(12)], np.hstack([ROWS] * 4)
    lines = (label.format(i) + ",".join(map(str, row)) + "\n" for i, row in enumerate(spectra))
    result = read(corner + ",".join(axis) + "\n" + "".join(lines))
    assert result.channels == axis
    assert_array_equal(result.rows, spectra)


def test_rows_that_all_rise_across_have_no_names(read):
    rows = np.sort(np.hstack([ROWS + k / 8 for k in range(4)]))
    assert_array_equal(read("".join(",".join(map(str, r)) + "\n" for r in rows)).rows, rows)


@pytest.mark.parametrize(("top", "lead"), [("", "2024-03-01 10:00,"), ("# a,b,c,d,e,f,g,h\n", "")])
def test_a_first_row_may_rise_across(read, top, lead):
    rows = [[20.5 + j for j in range(8)], *np.hstack([ROWS] * 3)[:, :8].tolist()]
    text = top + "".join(lead + ",".join(map(str, row)) + "\n" for row in rows)
    assert read(text).rows.tolist() == rows


def test_a_first_row_may_count_from_0(read):
    assert read("a,b\n0,1\n0.5,1.5\n").rows.tolist() == [[0, 1], [0.5, 1.5]]


def test_a_tag_whose_decimal_commas_show_late_is_not_left_out(read):
    whole = "".join(f"{1_700_000_000 + i};pump;{i % 2}\n" for i in range(3000))
    with pytest.raises(ReadError, match=r"'9,65'.*--decimal"):
        read("time;tag;value\n" + whole + "1700000000;flow;9,65\n1700000001;flow;9,7\n")


def test_lines_may_begin_with_the_word_time(read):
    text = "".join(f"Time: {i} ms  T: {a} C  H: {b} %\n" for i, (a, b, _) in enumerate(ROWS))
    assert_array_equal(read(text).rows, ROWS[:, :2])


def test_a_first_cell_may_be_a_historians_state(read):
    assert_array_equal(read("a,b,c\nNo Data,1,2\n" + BARE).rows, [[np.nan, 1, 2], *ROWS])


def test_a_series_of_pandas_loses_its_header_and_no_row(read):
    result = read(",0\n" + "".join(f"{1821 + i},{v:.0f}\n" for i, v in enumerate(ROWS[:, 2])))
    assert (result.channels, result.rows.tolist()) == (["0"], ROWS[:, 2:].tolist())


def test_thousands_of_rows_may_have_only_their_times(read):
    result = read(HEADER + "2024-03-01 09:00:00,,,,\n" * 2500 + body())
    assert result.channels == NAMES
    assert_array_equal(result.rows, [*[[np.nan] * 3] * 2500, *ROWS])


def test_a_first_row_of_a_historians_states_is_a_row(read):
    result = read("a,b,c\n1.5,Bad Input,I/O Timeout\n" + BARE)
    assert_array_equal(result.rows, [[1.5, np.nan, np.nan], *ROWS])


def test_reports_what_it_leaves_out(read):
    result = read("Pump test\n" + inserted(",,,,") + "Total,1,2,3,\n")
    assert result.left_out == {"timestamp": "time", "status": "text"}
    assert result.tally.first_skipped == {
        "title or header line": 1,
        "blank row": 12,
        "summary row": 44,
    }
    assert result.places.tolist() == [*range(3, 12), *range(13, 44)]
    assert result.stamps[-1] == "2024-03-01 10:39:00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data"),
        (HEADER, "no line holds a number"),
        (
            inserted("2024-03-01 10:00:00,12,Frozen,3,ok", inserted("2024-03-01,Dry run,1,3,ok")),
            "line 11, column 'pressure'.*--missing Frozen --missing 'Dry run'",
        ),
        (inserted("2024-03-01 10:00:00,about 12,1,3,ok", at=1), "line 2, column 'flow'"),
        (inserted("2024-03-01 10:00:00,(12.5),1,3,ok"), "line 11, column 'flow'.*or use --exclude"),
        (inserted("2024-03-01 10:00:00,inf,1,3,ok"), "line 11, column 'flow'.*beyond"),
        (inserted("2024-03-01 10:00:00,1,2,3,4,ok"), "line 11 has 6 cells, not 5"),
        (inserted('2024-03-01 10:00:00,"1,2,3,ok'), "line 11 has 2 cells"),
        (CLEAN + "2024-03-01 11:00:00,15", "line 42 has 2 cells"),
        (inserted("timestamp,level,flow,pressure,status"), "line 11 names other columns"),
        ("a,b\n" + BARE, "2 names.*3 cells.*--skip-lines 1 if"),
        ("tank,site=north a=1.5,b=2i 1714982400000000000\n" * 9, "line protocol"),
        ("a;b\n1,234;5\n2,345;6\n", "'1,234' in column 'a'.*--decimal"),
        ("a;b\n998;5\n1.002;7\n", "'1.002' in column 'a'.*--decimal"),
        ("a;b\n998;5,5\n1,002;7,5\n", "'1,002' in column 'a'.*--decimal"),
        ("1,2,3,4\n" * 9 + "Restart\n" + BARE, "line 1 has 4 cells, not 3"),
        (np.arange(40, 40_000, 40, "<i2").tobytes(), "binary file"),
        ("a,b,c\n0.1,OL,OL\n" + BARE, "line 2, column 'b'"),
        ("a,b,c\n<LOD,1,2\n" + BARE, "line 2, column 'a'"),
        (HEADER + "2024-03-01 09:00:00,1\n" + body(), "line 2 has 2 cells"),
        (BARE + "no,time,kind,at,by,level\n" + "1,10:00,High,Pump,Al,7\n" * 19, "a larger table"),
        ("inf,1,2\n" + BARE, "line 1, column 'column 1'"),
        ("a,b\n" + "1,25,3,75\n2,5,4,25\n" * 5, "2 names.*4 cells.*--decimal ,"),
        ("level\n1,25\n2,5\n3,75\n", "--decimal ,"),
        (b"\x00\x01\x02\x03" * 100, "binary file"),
        (b"ULog\x01\x12\x35" + ROWS.tobytes(), "binary file"),
        (ROWS.astype("f4").tobytes(), "binary file"),
        (np.random.default_rng(0).integers(120, 136, 900, "u1").tobytes(), "binary file"),
        ("name,state\nA1,on\nB2,off\n", "no line holds a number"),
    ],
)
def test_names_the_cause(read, text, message):
    with pytest.raises(ReadError, match=message):
        read(text)


@pytest.mark.parametrize(("mark", "first"), [(",", 1.234), (".", 1234)])
def test_decimal_option_settles_an_ambiguous_file(read, mark, first):
    assert read("a;b\n1,234;5\n2,345;6\n", decimal=mark).rows[0].tolist() == [first, 5]


def test_one_row_without_a_line_end(read):
    assert read("a,b\n1.5,2").rows.tolist() == [[1.5, 2]]


@pytest.mark.parametrize("first", ["NaN,NaN,NaN", "Bad,Bad,Bad", "Bad,,n/a"])
def test_a_first_row_without_values_is_no_header(read, first):
    result = read(f"{first}\n{BARE}", missing=("Bad",))
    assert_array_equal(result.rows, [[np.nan] * 3, *ROWS])


def test_garbled_names_get_a_hint(read):
    assert "--encoding" in read(("a °C,b,c\n" + BARE).encode("cp1252")).notes["names"]
    assert not read("a °C,b,c\n" + BARE).notes


def test_a_units_prefix_may_change(read, monkeypatch):
    assert read("a,b\n1.25 kW,1\n891 W,2\n2 MW,4\n").rows[:, 0].tolist() == [1250, 891, 2e6]
    monkeypatch.setattr(source, "CHUNK_BYTES", 200)
    late = read("a,b\n" + "12 mV,1.5\n" * 50 + "1.5 V,2.5\n")
    assert late.rows[-2:, 0].tolist() == [12, 1500]


def test_one_column(read):
    titled = read("Sample rate: 100 Hz\nvolt\n1.5\n2.5\n3.5\n")
    assert (titled.channels, titled.rows.tolist()) == (["volt"], [[1.5], [2.5], [3.5]])
    assert read("level\n1,25\n2,5\n", decimal=",").rows.tolist() == [[1.25], [2.5]]
    assert read("1.5\n-2\n1e3\n").rows.tolist() == [[1.5], [-2], [1000]]


def test_a_late_change_of_notation_is_not_misread(read, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 200)
    with pytest.raises(ReadError, match=r"line 102.*'1,234'.*--decimal"):
        read("a;b\n" + "1;7\n2;5\n" * 50 + "1,234;6\n")


def test_good_rows_come_before_the_error_of_a_bad_one(tmp_path):
    (tmp_path / "a.csv").write_text(inserted("2024-03-01 10:00:00,x,1,3,ok"))
    batches = Recording(tmp_path / "a.csv").batches()
    assert_array_equal(next(batches).rows, ROWS[:9])
    with pytest.raises(ReadError, match="line 11"):
        next(batches)


def test_bad_rows_can_be_skipped_and_are_counted(read):
    result = read(inserted("1,2", inserted("2024-03-01 10:00:00,x,1,3,ok")), skip_bad_rows=True)
    assert_array_equal(result.rows, ROWS)
    assert result.tally.skipped == {"bad row": 2}


def test_compressed(read):
    packed = gzip.compress(CLEAN.encode())
    assert_array_equal(read(packed, "data.csv.gz").rows, ROWS)
    with pytest.raises(ReadError, match="damaged"):
        read(packed[:-20], "data.csv.gz")


@pytest.mark.parametrize("labelled", [False, True])
def test_transposed(read, monkeypatch, labelled):
    monkeypatch.setattr(sheets, "_PIECE", 20)
    lines = [
        [name] * labelled + [european(v) for v in row]
        for name, row in zip(NAMES, ROWS.T, strict=True)
    ]
    text = "Pump test\n" + "".join(";".join(line) + "\n" for line in lines)
    result = read(text, transpose=True)
    assert_array_equal(result.rows, ROWS)
    assert (result.channels == NAMES) == labelled
    with pytest.raises(ReadError, match=r"line 5 has 3 cells, not 4[01]"):
        read(text + "1;2;3\n", transpose=True)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("texts") / "data.txt"


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 3), min_size=1, max_size=8),
    delimiter=st.sampled_from([",", ";", "\t", " "]),
)
def test_every_float_is_read_exactly(scratch, rows, delimiter):
    scratch.write_text("".join(delimiter.join(map(repr, row)) + "\n" for row in rows))
    [batch] = Recording(scratch, ReadOptions(missing=("none",))).batches()
    assert_array_equal(batch.rows, rows)


@given(st.lists(st.sampled_from([*'12,;.\t "\n\n-e#[{', "a", "NaN", "3.5,4\n"]), max_size=40))
def test_any_text_is_read_or_refused(scratch, pieces):
    scratch.write_text("".join(pieces))
    try:
        opened = Recording(scratch)
        widths = {batch.rows.shape[1] for batch in opened.batches()}
    except ReadError:
        return
    assert widths == {len(opened.channels)}
