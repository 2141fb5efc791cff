"""The plots over time: their axis, their colours, and zooming."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.reading import button, drag, painted, panel, readout

MARCH = 1773498600  # 2026-03-14 14:30:00 UTC


def test_plots_run_on_the_sensors_time_and_zoom_together(page, server, client, junction):
    rows = junction()[:2000]
    rows[1500:1600, 1] += 2
    times = MARCH + np.r_[:1000, 3000:4000]  # The logger was off for half of the time.
    client.push("junction", rows, times=times)
    page.goto(f"{server.url}/#junction")
    latest = "Maximum of samples 1,995 to 1,999, until 2026-03-15 00:36:39 GMT+9"
    expect(readout(page, "Score")).to_contain_text(latest)
    x, _ = painted(page, "Residual", "bad-span")
    assert (x.min(), x.max()) == pytest.approx((3500 / 4000, 3605 / 4000), abs=0.01)

    drag(page, "Score", 0.85, 0.925)
    expect(page).to_have_url(re.compile(r"#junction\?start=\d+&end=\d+$"))
    start, end = map(int, re.findall(r"=(\d+)", page.url))
    assert (start, end) == pytest.approx((1400, 1700), abs=8)
    page.reload()
    for title in ("Score", "Residual", "Dictionary error"):
        expect(readout(page, title)).to_contain_text(f"Sample {end - 1:,} at")
        x, _ = painted(page, title, "bad-span")
        assert x.min() == pytest.approx((1500 - start) / (end - start), abs=0.01)

    page.go_back()
    expect(readout(page, "Residual")).to_contain_text(latest)
    page.get_by_label("Time zone").select_option("UTC")
    expect(readout(page, "Residual")).to_contain_text("2026-03-14 15:36:39 UTC")
    expect(panel(page, "Events")).to_contain_text("2026-03-14 15:28:20 UTC")


def test_a_long_healthy_history_is_calm_in_light_and_dark(page, server, client, junction):
    assert client.push("junction", junction()).alarm.sum() > 20
    page.goto(f"{server.url}/#junction")
    expect(readout(page, "Score")).to_contain_text(re.compile("Maximum of samples .* to 19,999"))
    for scheme, background in [("light", "rgb(244, 245, 248)"), ("dark", "rgb(14, 17, 23)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)
        assert painted(page, "Score", "series-0").shape[1] > 200
        for colour in ("bad", "bad-span", "warn-span"):
            assert painted(page, "Score", colour).size == 0


def test_one_bad_sample_in_a_long_history_stays_visible(page, server, client, junction):
    rows = junction()
    rows[5000, 1] += 2
    rows[19_500, 3] += 1
    client.push("junction", rows)
    page.goto(f"{server.url}/#junction")
    expect(readout(page, "Residual")).to_contain_text("19,999")
    x, y = painted(page, "Residual", "series-0")
    assert x[x > 0.05][y[x > 0.05].argmax()] == pytest.approx(0.25, abs=0.01)

    suspects = panel(page, "Events").locator("strong")
    expect(suspects.first).to_have_text("gauge")
    button(page, "Strongest").click()
    expect(suspects.first).to_have_text("left")

    with page.expect_response(lambda response: "last=1000&" in response.url):
        button(page, "1K").click()
    x, y = painted(page, "Residual", "series-0")
    assert x[y.argmax()] == pytest.approx(0.5, abs=0.01)


def test_pause_holds_the_moment_and_the_heading_stays_true(page, server, client, junction):
    rows = junction()
    client.push("junction", rows[:1600])
    page.goto(f"{server.url}/#junction")
    button(page, "Pause").click()
    client.push("junction", rows[1600:1700])
    expect(page.locator(".heading")).to_contain_text("1,700 samples")
    button(page, "1K").click()
    expect(readout(page, "Residual")).to_contain_text("1,597 to 1,599")
    button(page, "Resume").click()
    expect(readout(page, "Residual")).to_contain_text("1,697 to 1,699")

    button(page, "Pause").click()
    client.delete("junction")
    expect(page).to_have_title("Not found: junction · minortrack")
    expect(page.locator(".heading")).to_have_text("junctionNot found")
    expect(page.locator(".panel")).to_have_count(0)
