"""An event's page, and what an operator does."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.reading import button, drag, painted, panel, readout


def test_an_old_event_opens_sample_by_sample(page, server, client, junction):
    rows = junction()
    rows[1500:1560, 1] += 2
    client.push("junction", rows)
    page.goto(f"{server.url}/#junction")
    panel(page, "Events").get_by_role("link").click()
    expect(page).to_have_url(f"{server.url}/#junction/events/0")
    expect(page.get_by_role("heading", level=1)).to_have_text("Alarm: left")
    broken = panel(page, "Broken laws").locator(".equation")
    expect(broken).to_have_text([law.equation for law in client.alarm("junction", 0).laws])
    expect(broken.first).to_contain_text("left")

    drag(page, "left", 0.2, 0.5)
    expect(page).to_have_url(re.compile(r"events/0\?start=14\d\d&end=15\d\d$"))
    last = int(page.url[-4:]) - 1
    expect(readout(page, "left")).to_contain_text(f"Sample {last:,} at")
    expected, read = map(float, readout(page, "left").locator("b").all_inner_texts())
    assert (read, expected) == pytest.approx((rows[last, 1], rows[last, 1] - 2), abs=0.06)

    with page.expect_download() as download:
        button(page, "Download CSV").click()
    assert download.value.suggested_filename == "junction-event-0.csv"
    table = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [float(row["left"]) for row in table] == rows[1450:1600, 1].tolist()

    page.get_by_role("link", name="Zoom out").click()
    expect(readout(page, "left")).to_contain_text("Sample 1,599 at")
    page.get_by_role("link", name="Show in history").click()
    expect(readout(page, "Residual")).to_contain_text(re.compile(r"to 1,[78]\d\d, until"))
    x, _ = painted(page, "Residual", "bad-span")
    assert 0.3 < x.min() < x.max() < 0.7


def test_a_sensor_without_values_shows_what_it_should_have_read(page, server, client, junction):
    rows = junction()[:900]
    rows[700:, 3] = np.nan
    client.create("gaps", 4, missing="impute", monitor={})
    client.push("gaps", rows)
    page.goto(f"{server.url}/#gaps/events/0")
    expect(page).to_have_title("Ongoing: gaps, event 0 · minortrack")
    expect(page.locator(".heading")).to_contain_text(re.compile("Sensor fault: x3.*gave no values"))
    expected, read = readout(page, "x3").locator("b").all_inner_texts()
    assert (float(expected), read) == (pytest.approx(100 + 2 * rows[799, 1], abs=0.3), "none")


def test_an_operator_acts_and_the_history_marks_it(page, server, client, junction):
    rows = junction()
    rows[800:, 1] += 2
    client.push("junction", rows[:900])
    page.goto(f"{server.url}/#junction")
    events, dialog = panel(page, "Events"), page.get_by_role("dialog")
    expect(events.locator("li")).to_have_text([re.compile("^left read.*Ongoing")])
    button(page, "Acknowledge").click()
    expect(events).to_contain_text("Acknowledged")

    client.push("junction", rows[900:1000])
    button(page, "Sensitivity…").click()
    expect(dialog.get_by_role("combobox")).to_have_value("0.01")
    dialog.get_by_role("combobox").select_option(label="1 in 1,000")
    button(dialog, "Apply").click()
    expect(panel(page, "Score")).to_contain_text("1 in 1,000")
    assert client.describe("junction").config["monitor"]["false_alarm_rate"] == 0.001

    client.push("junction", rows[1000:1100])
    for answer in ("Cancel", "Accept"):
        button(page, "Accept new normal…").click()
        button(dialog, answer).click()
    expect(page).to_have_title("Normal: junction · minortrack")
    client.push("junction", rows[1100:1200])
    expect(panel(page, "Score").locator("li")).to_contain_text(
        ["new normal before sample 1,100", "before sample 1,000", "event 0 before sample 900"]
    )
    expect(panel(page, "Score").locator("li")).to_have_count(3)
    expect(readout(page, "Score")).to_contain_text("1,199")
    x, y = painted(page, "Score", "action")
    assert set(np.round(1200 * x[y < 0.1], -1)) == {900, 1000, 1100}

    button(page, "Accept new normal…").click()
    client.delete("junction")
    button(dialog, "Accept").click()
    expect(dialog).to_contain_text("There is no stream junction.")
