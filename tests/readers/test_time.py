"""Each row's time, the order of the rows, and tables with a row for each tag and time."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minortrack_app.readers import ReadError, Recording, source
from minortrack_app.readers.channels import profile

N = 40
TAGS = ["flow", "level", "heat"]
ROWS = np.random.default_rng(3).normal([20, 50, 80], 3, (N, 3)).round(2)
MOMENTS = [datetime(2024, 3, 14, 11, 40, tzinfo=UTC) + timedelta(minutes=i) for i in range(N)]
TIMES = np.array([moment.timestamp() for moment in MOMENTS])


def wide(stamps, name="time"):
    lines = (f"{stamp};{a};{b};{c}\n" for stamp, (a, b, c) in zip(stamps, ROWS, strict=True))
    return f"{name};flow;level;heat\n" + "".join(lines)


def spelled(layout, shift=0):
    return [(moment + timedelta(seconds=shift)).strftime(layout) for moment in MOMENTS]


@pytest.mark.parametrize(
    "text",
    [
        *(
            wide(spelled(layout))
            for layout in (
                *("%F %T", "%FT%TZ", "%F %T.000", "%F %T,000", "%Y/%m/%d %H:%M", "%Y%m%dT%H%M%S"),
                *("%d.%m.%Y %T", "%d.%m.%y %H.%M.%S", "%d/%m/%Y %T", "%m/%d/%y %I:%M:%S %p"),
                *("%d-%b-%y %T", "%b %d, %Y %H:%M", "%a, %d %B %Y %T GMT", "%Y%m%d%H%M%S"),
                *("%Y%m%d:%H%M", "%m.%d.%Y %H:%M", "%T %d/%m/%Y", "%a %b %d %T %Y"),
                *(
                    "%Y年%m月%d日 %T",
                    "%Y_%m_%d_%H_%M_%S",
                    "DT#%F-%T",
                    "%a %b %d %Y %T GMT+0000 (UTC)",
                ),
            )
        ),
        wide(spelled("%FT%T+05:30", 19800)),
        wide(spelled("%d.%m.%Y %T -0800", -28800)),
        wide(spelled("%F %T (UTC+09:00)", 32400)),
        wide(spelled("%d/%m/%Y;%T"), "Date;Time"),
        wide(spelled("%T;%F"), "Time;Date"),
        wide(spelled("2024-01-01T00:00:00Z;%FT%TZ"), "_start;_time"),
        wide(TIMES),
        wide(TIMES.astype(int) * 1000, "at"),
        wide(TIMES.astype(int) * 10**9),
        wide(TIMES / 86400 + 25569),
        wide(spelled("45365;%T"), "Date;Time"),
        wide([f"45365;{share}" for share in TIMES / 86400 % 1], "Date;Time"),
        wide(TIMES / 86400 + 719529),  # MATLAB's datenum
        wide(spelled("%F %T", 7200), "Date Time, GMT+02:00"),
        wide(spelled("%Y;%m;%d;%H;%M;0.0"), "year;month;day;hour;minute;second"),
        wide(spelled("%y;%m;%d;%H;%M"), "YY;MM;DD;hh;mm"),
        wide(spelled("%d;%m;%Y;%H;%M"), "Tag;Monat;Jahr;Stunde;Minute"),
        wide(spelled("%Y;%j;%H%M"), "Year;DOY;HHMM"),
        wide(spelled("%F;%H;%M"), "Date;Hour;Minute"),
    ],
    ids=lambda text: text.splitlines()[1][:32],
)
def test_times_are_unix_seconds(read, text):
    result = read(text)
    assert_array_equal(result.times, TIMES)
    assert_array_equal(result.rows, ROWS)


def test_fractions_of_a_second(read):
    for layout in ("%F %T.%f", "%d.%m.%Y %T,%f"):
        assert_allclose(read(wide(spelled(layout, 0.25))).times, TIMES + 0.25, 0, 1e-6)


@pytest.mark.parametrize("stamps", [np.arange(N) / 10, 36000 + np.arange(N) / 10, spelled("%T")])
def test_a_time_without_a_date_is_not_offered(read, stamps):
    result = read(wide(stamps))
    assert (result.times, result.channels) == (None, TAGS)
    assert "no date" in result.notes["time"]


def test_the_day_and_the_month_are_not_guessed(read, monkeypatch):
    stamps = spelled("03/04/%Y %T")
    assert read(wide(stamps)).times is None
    assert "03/04/2024 may have" in read(wide(stamps)).notes["time"]
    assert_array_equal(read(wide(stamps), date_order="mdy").times, TIMES - 10 * 86400)
    assert_array_equal(read(wide(stamps), date_order="dmy").times, TIMES + 20 * 86400)
    monkeypatch.setattr(source, "CHUNK_BYTES", 300)
    monkeypatch.setattr(profile, "HEAD_BYTES", 0)
    settled_late = read(wide([*stamps[:-1], "03/14/2024 12:19:00"]))
    assert settled_late.times[[0, -1]].tolist() == [TIMES[0] - 10 * 86400, TIMES[-1]]


def test_a_zone_applies_only_to_times_that_give_none(read, tmp_path):
    def times(content):
        return read(content, timezone="Europe/Berlin").times

    def records(layout):
        return "".join(json.dumps({"at": {"t": t}, "a": 1.5}) + "\n" for t in spelled(layout))

    assert_array_equal(times(wide(spelled("%F %T"))), TIMES - 3600)
    assert_array_equal(times(wide(spelled("%F %T"), "Time (UTC)")), TIMES)
    assert_array_equal(times(records("%FT%T")), TIMES - 3600)
    assert_array_equal(times(records("%FT%TZ")), TIMES)
    pyarrow.parquet.write_table(pa.table({"at": MOMENTS, "a": ROWS[:, 0]}), tmp_path / "a.parquet")
    assert_array_equal(times(tmp_path / "a.parquet"), TIMES)
    autumn = "".join(f"2024-10-27 {t},1.5\n" for t in ("01:40", "02:10", "02:40", "02:10", "03:10"))
    assert np.diff(times("time,a\n" + autumn)).tolist() == [1800, 1800, 1800, 3600]


def test_a_row_without_a_time_takes_that_of_the_row_before(read):
    stamps = spelled("%F %T")
    stamps[5:7] = "", "2024-13-45 10:00:00"
    result = read(wide(stamps))
    assert_array_equal(result.times, TIMES[[*range(5), 4, 4, *range(7, N)]])
    assert result.tally.undated == 2


@pytest.mark.parametrize("layout", ["%F %T", "03/04/%Y %T", "%T"])
def test_newest_first_is_read_oldest_first(read, monkeypatch, layout):
    monkeypatch.setattr(source, "CHUNK_BYTES", 500)
    header, *lines = wide(spelled(layout)).splitlines(keepends=True)
    result = read(header + "".join(lines[::-1]))
    assert result.is_newest_first
    assert_array_equal(result.rows, ROWS)
    assert (result.stamps, result.places.tolist()) == (spelled(layout), [*range(N + 1, 1, -1)])


def test_a_period_puts_a_ring_buffer_in_order(read):
    header, *lines = wide(spelled("%F %T")).splitlines(keepends=True)
    text = header + "".join(np.roll(lines, 9))
    assert read(text).tally.steps_back == 1
    assert_array_equal(read(text, period=60).rows, ROWS)


@pytest.mark.parametrize(
    "stamps",
    [
        spelled("%F %T")[:20] + spelled("2000-01-01 %T")[20:],  # the clock was reset
        spelled("%F %T")[:20] + spelled("%F %T", -3600)[20:],  # summer time ended
        spelled("1999-%m-%d %T")[:9]
        + spelled("2004-%m-%d %T")[9:20]
        + spelled("1998-%m-%d %T")[20:],
        spelled("%T", 12 * 3600),  # midnight passed
        np.roll(np.arange(N), 9),  # the board restarted
    ],
)
def test_rows_keep_their_order_where_the_clock_steps_back(read, stamps):
    result = read(wide(stamps))
    assert_array_equal(result.rows, ROWS)
    assert result.tally.steps_back == (result.times is not None)


@pytest.mark.parametrize(
    ("name", "dated", "undated"),
    [
        ("Date;Time", "%F;%T", ";%T"),
        ("Time;Date", "%H:%M;%d.%m.%Y", "%H:%M;"),
        ("time", "%F %T", "%T"),
        ("Date;Hour;Minute", "%F;%H;%M", ";%H;%M"),
        ("year;month;day;hour;minute", "%Y;%m;%d;%H;%M", ";;;%H;%M"),
    ],
)
@pytest.mark.parametrize("dated_rows", [(0, 20), (0,), (20,)], ids=["each day", "once", "late"])
def test_a_date_holds_for_the_rows_below_it(read, monkeypatch, name, dated, undated, dated_rows):
    monkeypatch.setattr(source, "CHUNK_BYTES", 900)
    layouts = (dated if i in dated_rows else undated for i in range(N))
    stamps = [spelled(layout, 12 * 3600)[i] for i, layout in enumerate(layouts)]
    result = read(wide(stamps, name), timezone="Europe/Berlin")
    assert_array_equal(result.times, TIMES + 11 * 3600)
    assert_array_equal(result.rows, ROWS)


def test_labview_dates_its_rows_from_the_start_of_the_segment(read):
    settings = "LabVIEW Measurement\t\nTime\t11:39:58,5\nDate\t2024/03/14\nTime\t12:40:00,000\n"
    text = settings + wide(TIMES - TIMES[0], "X_Value").replace(";", "\t")
    assert_array_equal(read(text, timezone="Europe/Berlin").times, TIMES)


def test_a_turned_text_has_times(read):
    cells = [line.split(";") for line in wide(spelled("%F %T")).splitlines()]
    result = read("\n".join(map(";".join, zip(*cells, strict=True))), transpose=True)
    assert result.channels == TAGS
    assert_array_equal(result.times, TIMES)


def test_a_countdown_does_not_turn_the_file_over(read):
    assert_array_equal(read(wide(range(N, 0, -1), "time to failure")).rows, ROWS)


def long(header, line, by_tag=False, layout="%F %T", lag=0):
    order = sorted(np.ndindex(N, 3), key=lambda pair: pair[::-1] if by_tag else pair)
    stamps = [spelled(layout, lag * k) for k in range(3)]
    cells = ({"t": stamps[k][i], "tag": TAGS[k], "k": k + 1, "v": ROWS[i, k]} for i, k in order)
    return header + "".join(line.format(**row) + "\n" for row in cells)


HISTORIAN = long("Tag,Time,Value,Quality\n", "{tag},{t},{v},192")
INFLUX = "#datatype,string,long,dateTime:RFC3339,double,string,string\n#default,_result,,,,,\n"
INFLUX += ",result,table,_time,_value,_field,_measurement\n"
LONG = {
    "historian": HISTORIAN,
    "with a slip of the pen": HISTORIAN.replace("flow", "FLOW.", 1),
    "sorted by tag": long("Tag,Time,Value,Unit\n", "{tag},{t},{v},u{tag}", by_tag=True, lag=7),
    "each at its own moment": long("time,sensor,temperature\n", "{t},{tag},{v}", lag=7),
    "in other words": long("Merkmal,Zeit,Betrag\n", "{tag},{t},{v}"),
    "in other words and moments": long("ts,what,value,quality\n", "{t},{tag},{v},192", lag=7),
    "melted": long(",time,variable,value\n", "{k}{k},{t},{tag},{v}", by_tag=True),
    "with the value twice": long("Time,TagName,Value,vValue\n", "{t},{tag},{v},{v}"),
    "without names": long("", "{t},{tag},{v}"),
    "states of entities": long("entity_id,state,changed\n", "{tag},{v},{t}", by_tag=True, lag=7),
    "with the tag's number too": long("Time,TagName,Value,TagKey\n", "{t},{tag},{v},4{k}"),
    "dated in parts": long(
        "Year,Month,Day,Hour,Minute,Tag,Value\n", "{t},{tag},{v}", layout="%Y,%m,%d,%H,%M"
    ),
    "influx": long(INFLUX, ",,{k},{t},{v},{tag},tank", by_tag=True, layout="%FT%TZ"),
    "wincc": long(
        '"VarName";"TimeString";"VarValue";"Validity"\n"$RT_OFF$";"14.03.2024 11:00:00";0;2\n',
        '"{tag}";"{t}";{v};1',
        layout="%d.%m.%Y %T",
    )
    + '"$RT_COUNT$";121;;\n',
    "json with a tag": long("", '{{"ts": "{t}", "name": "{tag}", "value": {v}}}'),
    "one tag a json line": long("", '{{"time": "{t}", "{tag}": {v}}}', lag=1),
}


@pytest.mark.parametrize("text", LONG.values(), ids=LONG)
def test_a_long_table_gives_a_channel_for_each_tag(read, text):
    result = read(text)
    assert (result.channels, result.period) == (TAGS, 60)
    assert_array_equal(result.rows, ROWS)
    assert_array_equal(result.times, TIMES)
    assert "60 s (inferred" in result.notes["readings"]


def test_numbered_tags_and_several_values_for_each(read):
    numbered = read(long("time,tagindex,value,quality\n", "{t},10{k},{v},192"))
    assert numbered.channels == ["101", "102", "103"]
    assert_array_equal(numbered.rows, ROWS)
    devices = read(long("time,device_id,a,b\n", "{t},{k},{v},-{v}"))
    assert devices.channels == ["1.a", "2.a", "3.a", "1.b", "2.b", "3.b"]
    assert_array_equal(devices.rows, np.hstack([ROWS, -ROWS]))


def test_numbered_tags_under_any_name(read):
    assert_array_equal(read(long("time,address,data\n", "{t},4000{k},{v}")).rows, ROWS)


def test_numbered_devices_with_several_values(read):
    result = read(long("time,station,a,b\n", "{t},1{k},{v},-{v}"))
    assert_array_equal(result.rows, np.hstack([ROWS, -ROWS]))


@pytest.mark.parametrize(
    ("layout", "width"), [("2024-03-{:02d}", 1), ("2024-03-01 10:00:{:02d}", 3)]
)
def test_a_count_within_each_time_is_no_tag(read, layout, width):
    rows = np.tile(ROWS, (6, 1))[:, :width]
    cells = ([layout.format(1 + i // 48), 1 + i % 48, *row] for i, row in enumerate(rows.tolist()))
    lines = [["time", "period", *TAGS[:width]], *cells]
    assert_array_equal(read("".join(",".join(map(str, line)) + "\n" for line in lines)).rows, rows)


def test_a_large_table_may_be_sorted_by_device(read, small_head):
    result = read(long("time,pump,a,b\n", "{t},{tag},{v},-{v}", by_tag=True))
    order = [result.channels.index(f"{tag}.{value}") for value in "ab" for tag in TAGS]
    assert_array_equal(result.rows[:, order], np.hstack([ROWS, -ROWS]))


@pytest.mark.parametrize("names", ["heat;Gas Sensor", "value;signal", "Iq;Id"])
def test_readings_that_repeat_are_no_tags(read, names):
    rows = np.column_stack([ROWS[:, 0], ROWS[:, 1] // 3])
    lines = (f"{t};{a};{b}\n" for t, (a, b) in zip(spelled("%F %T"), rows, strict=True))
    assert_array_equal(read(f"time;{names}\n" + "".join(lines)).rows, rows)


@pytest.mark.parametrize("second", [np.arange(N) * 60, spelled("%F %T", 600), spelled("%T")])
def test_a_second_column_of_times_is_not_always_a_sensors_own(read, second):
    lines = (
        f"{t};{a};{u};{b}\n" for t, u, (a, b, _) in zip(spelled("%F %T"), second, ROWS, strict=True)
    )
    assert_array_equal(read("time;flow;uptime;level\n" + "".join(lines)).rows, ROWS[:, :2])


def test_a_short_year_that_may_come_first_is_not_guessed(read):
    def days(layout):
        return wide([(MOMENTS[0] + timedelta(i // 8)).strftime(layout) for i in range(N)])

    assert "--date-order" in read(days("%y/%m/%d %T")).notes["time"]
    assert read(days("%y/%m/%d %T"), date_order="ymd").times[0] == TIMES[0]
    assert read(days("%d/%m/%y %T")).times[0] == TIMES[0]


def test_numbered_machines_are_tags(read):
    result = read(long("time,machineID,a,b\n", "{t},{k},{v},-{v}", by_tag=True))
    assert_array_equal(result.rows, np.hstack([ROWS, -ROWS]))


def test_a_label_that_changes_with_the_clock_is_no_tag(read, small_head):
    stamps = spelled("%F %T;CEST")[:30] + spelled("%F %T;CET", -600)[30:]
    assert_array_equal(read(wide(stamps, "time;zone")).rows, ROWS)


def test_times_in_two_units_are_no_clocks_of_their_own(read):
    lines = (f"{100 * i},{a},{100_000 * i},{b}\n" for i, (a, b, _) in enumerate(ROWS))
    assert_array_equal(read("millis,a,micros,b\n" + "".join(lines)).rows, ROWS[:, :2])


def test_the_tags_that_a_stream_expects(read):
    def for_stream(text, *channels):
        return read(text, stream_period=60, stream_channels=channels)

    assert_array_equal(for_stream(HISTORIAN, "Heat", "flow", "LEVEL").rows, ROWS[:, [2, 0, 1]])
    assert for_stream(HISTORIAN, "x0", "x1", "x2").channels == TAGS
    with pytest.raises(ReadError, match="several of the file's tags fit the channel 'a'"):
        for_stream(long("time,device,a,b\n", "{t},{tag},{v},-{v}"), "a", "b")


def paired(paces, lag=0):
    """A column of times before each sensor's, as trend displays export them."""
    stamps = [spelled("%F %T", lag * k)[::pace] for k, pace in enumerate(paces)]
    pairs = [map("{},{}".format, stamps[k], ROWS[::pace, k]) for k, pace in enumerate(paces)]
    lines = (",".join(line) + "\n" for line in zip_longest(*pairs, fillvalue=","))
    return ",".join(f"{tag} time,{tag}" for tag in TAGS) + "\n" + "".join(lines)


def test_sensors_with_a_column_of_times_each_are_aligned(read):
    result = read(paired([1, 1, 4]))
    assert (result.channels, result.period) == (TAGS, 60)
    assert_array_equal(result.rows, np.column_stack([ROWS[:, :2], ROWS[::4, 2].repeat(4)]))
    assert_array_equal(result.times, TIMES)


def test_the_times_of_one_scan_may_differ(read):
    result = read(paired([1, 1, 1], lag=20))
    assert result.period is None
    assert_array_equal(result.rows, ROWS)


def test_a_column_for_each_type_of_value(read):
    text = long("t_stamp,tagid,intvalue,floatvalue,dataintegrity\n", "{t},{k},,{v},192")
    result = read(re.sub(r",1,,(\S+),", r",1,\1,,", text))
    assert result.channels == ["1", "2", "3"]
    assert_array_equal(result.rows, ROWS)


def test_a_state_beside_other_values_is_missing_and_not_held(read):
    text = long("time,device_id,a,b\n", "{t},{k},{v},-{v}")
    result = read(text.replace(f",{ROWS[5, 0]},", ",Bad Input,"))
    assert np.argwhere(np.isnan(result.rows)).tolist() == [[5, 0]]


def test_an_address_is_a_tag_and_no_date(read):
    assert_array_equal(read(long("instance,time,value\n", "10.0.0.{k}:80,{t},{v}")).rows, ROWS)


def test_a_sensor_that_replaces_another_is_not_held(read):
    lines = (f"{t},{'1.5,' if i < 20 else ',2.5'}\n" for i, t in enumerate(spelled("%F %T")))
    assert np.isnan(read("time,old,new\n" + "".join(lines)).rows).sum() == N


def test_tags_may_differ_only_in_case(read):
    assert read(HISTORIAN.replace("level", "Flow")).channels == ["flow", "Flow", "heat"]


def test_options_override_what_is_inferred(read):
    assert_array_equal(read(HISTORIAN, period=120).rows, ROWS[1::2])
    assert_array_equal(read(HISTORIAN, columns=("heat", "flow")).rows, ROWS[:, [2, 0]])
    assert read(HISTORIAN, period=0).channels == ["Value", "Quality"]
    stale = read(HISTORIAN, period=30, max_age=10).rows
    assert_array_equal(stale[::2], ROWS)
    assert np.isnan(stale[1::2]).all()
    odd = long("time,what,raw,scaled\n", "{t},{tag},7,{v}", by_tag=True, lag=7)
    assert_array_equal(read(odd, tag_column=("what",), value_column=("scaled",)).rows, ROWS)


def test_a_reading_holds_until_the_next_but_a_bad_one_is_missing(read):
    lines, expected = HISTORIAN.splitlines(), ROWS.copy()
    lines[4] = lines[4].replace(",192", ",0")
    lines[8] = lines[8].replace(str(ROWS[2, 1]), "I/O Timeout")
    del lines[11]
    expected[1, 0] = expected[2:4, 1] = np.nan
    result = read("\n".join(lines))
    assert_array_equal(result.rows, expected)
    cell = result.batches[0].cell
    assert (cell(1, 0), cell(3, 1)) == ("bad quality: 0", "I/O Timeout")


def test_a_live_long_table(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 1000)
    lines = (HISTORIAN + "spare,2024-03-14 12:19:00,1,192\n").encode().splitlines(keepends=True)
    opened = Recording(tmp_path, feed=lines)
    assert_array_equal(np.vstack([batch.rows for batch in opened.batches()]), ROWS)
    assert opened.left_out == {"spare": "first appears on line 122"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (long("tag,value\n", "{tag},{v}"), "row for each tag need a column of times"),
        (long("time,tag,value\n", "{t},{tag},{v}", layout="%F"), "no interval; give --period"),
        (long("time,value,quality\n", "{t},{v},192"), "no column names the tag"),
        (HISTORIAN.replace(",192", ",Good").replace(",26.12", ",about 26"), "'about 26' is not"),
        (HISTORIAN + ",2024-03-14 12:19:00,1,192\n", "line 122 has no tag"),
        (HISTORIAN + "flow,soon,1,192\n", "line 122 has no time"),
    ],
)
def test_a_long_table_is_refused_by_name(read, text, message):
    with pytest.raises(ReadError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("product id", [*"ABC"] * 14),
        ("grade", [*"ABC"] * 14),
        ("batch name", ["x"] * 20 + ["y"] * 20),
        ("sensor", [3, 4, 5, 4] * 10),
    ],
)
@pytest.mark.parametrize("layout", ["%F %T", "%F %H:00"])
def test_a_label_beside_a_wide_table_is_no_tag(read, name, labels, layout):
    result = read(wide(map("{};{}".format, spelled(layout), labels), f"time;{name}"))
    assert result.period is None
    assert_array_equal(result.rows[:, -3:], ROWS)


def test_batches_that_each_start_at_0_are_no_tags(read):
    result = read(wide([f"{1 + i // 10};{i % 10}" for i in range(N)], "batch_id;time"))
    assert (result.channels, result.period) == (TAGS, None)
    assert_array_equal(result.rows, ROWS)
