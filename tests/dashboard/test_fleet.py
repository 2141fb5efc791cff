"""The first screen, the addresses, and the tab's title."""

import re
import shlex
import time

from playwright.sync_api import expect

from tests.dashboard.reading import button, panel

HIDE = """Object.defineProperty(document, "hidden", { value: true });
document.dispatchEvent(new Event("visibilitychange"));"""


def test_an_empty_server_shows_a_first_sample_that_works(page, server, client):
    page.goto(server.url)
    expect(page.get_by_text(f"minortrack push data.csv --url {server.url}")).to_be_visible()
    _, url, *_, body = shlex.split(page.locator("pre").first.inner_text())
    server.http.post(url, content=body).raise_for_status()
    expect(panel(page, "Streams").locator("li")).to_have_text([re.compile("Warming up.*pump")])
    expect(page.get_by_text("No streams yet")).to_be_hidden()


def test_alarms_come_first_and_are_counted_found_and_acknowledged(page, server, client, junction):
    for number in range(52):
        client.create(f"site:{number:02}", 2)
    for name in ("zone:a", "zone:b"):
        rows = junction(name)[:700]
        rows[650:, 1] += 2
        client.push(name, rows)
    page.goto(server.url)
    names, events = panel(page, "Streams").locator("strong"), panel(page, "Unacknowledged events")
    counts = page.get_by_role("navigation", name="Conditions").get_by_role("link")
    expect(page).to_have_title("2 in alarm · minortrack")
    expect(counts).to_have_text(["2 Alarm", "52 Warming up", "54 All"])
    expect(names).to_have_text(["zone:a", "zone:b", *(f"site:{n:02}" for n in range(48))])

    page.get_by_role("link", name="Next").click()
    expect(names).to_have_count(4)
    expect(names.first).to_be_in_viewport()
    counts.first.click()
    expect(names).to_have_text(["zone:a", "zone:b"])
    expect(events.locator("li")).to_have_text([re.compile(f"zone:{z}left read") for z in "ba"])
    button(events, "Acknowledge").first.click()
    expect(events.locator("li")).to_have_text([re.compile("zone:a")])
    assert [s.id for s in client.streams() if s.n_unacknowledged] == ["zone:a"]

    counts.last.click()
    page.get_by_role("searchbox").fill("SITE:5")
    expect(names).to_have_text(["site:50", "site:51"])
    expect(events).to_contain_text("None.")
    names.first.click()
    expect(page).to_have_title("Warming up: site:50 · minortrack")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("SITE:5")
    expect(names).to_have_count(2)


def test_a_silent_stream_says_since_when(page, server, client):
    client.create("dead", 2)
    client.push("dead", [[1.0, 2.0]])
    time.sleep(1.1)
    client.push("dead", [[2.0, 1.0]])
    in_tokyo = time.gmtime(round(client.describe("dead").updated, 3) + 9 * 3600)
    since = time.strftime("No data since %Y-%m-%d %H:%M:%S GMT+9", in_tokyo)
    page.goto(server.url)
    expect(page).to_have_title("1 silent · minortrack")
    page.get_by_text(since).click()
    expect(page).to_have_title("Silent: dead · minortrack")
    expect(page.get_by_role("main")).to_contain_text(since)


def test_a_hidden_tab_keeps_a_true_title(page, server, client, junction):
    rows = junction()[:700]
    rows[650:, 1] += 2
    client.push("junction", rows[:600])
    page.goto(f"{server.url}/#junction")
    expect(page).to_have_title("Normal: junction · minortrack")
    with page.expect_response("**/junction"):
        page.evaluate(HIDE)
    client.push("junction", rows[600:])
    expect(page).to_have_title("Alarm: junction · minortrack")


def test_any_address_works_or_says_why_not(page, server, client, junction):
    junction("line:1")
    for address, title in {
        "line%3A1": "Warming up: line:1",
        "nobody": "Not found: nobody",
        "line:1/alarms": "Warming up: line:1",
        "..": "Not found: ..",
        "%": "Unavailable: %",
        "line:1?start=9&end=x&last=-1": "Warming up: line:1",
        "line:1/events/3": "Not found: line:1, event 3",
        "?condition=constructor": "1 stream, no alarms",
    }.items():
        page.goto(f"{server.url}/#{address}")
        expect(page).to_have_title(f"{title} · minortrack")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
