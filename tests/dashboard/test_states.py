import contextlib
import re
import sqlite3

from playwright.sync_api import expect

from tests.dashboard.reading import panel
from tests.server import Server


def test_from_no_streams_through_the_warm_up_to_deletion(page, server, client, junction):
    page.goto(server.url)
    expect(page.get_by_text(f"minortrack push data.csv --url {server.url}")).to_be_visible()

    rows, main = junction(), page.get_by_role("main")
    expect(panel(page, "Residual")).to_contain_text("Waiting for samples")
    expect(panel(page, "Relations")).to_contain_text("Warming up")
    client.push("junction", rows[:1])
    expect(main).to_contain_text("after 499 more samples")
    client.push("junction", rows[1:200])
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "200")
    expect(panel(page, "Score")).to_contain_text("Scores begin after the warm-up")
    expect(page.get_by_role("navigation")).to_contain_text(re.compile(r"Warming up[\d.]+/s"))

    client.push("junction", rows[200:600])
    expect(page).to_have_title(re.compile("Normal"))
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect(panel(page, "Score").locator("canvas")).to_be_visible()

    client.reset("junction")
    expect(panel(page, "Score").locator("canvas")).to_be_hidden()
    client.create("other", 2)
    client.delete("junction")
    expect(main.locator(".banner")).to_contain_text("junction")
    expect(page.locator(".panel")).to_have_count(0)
    client.create("junction", 2, dictionary=None)
    expect(page.locator(".panel")).to_have_count(4)


def test_pause_holds_the_view(page, server, client, junction):
    rows = junction()
    client.push("junction", rows[:600])
    page.goto(server.url)
    expect(panel(page, "Residual")).to_contain_text("599 at")
    page.get_by_role("button", name="Pause").click()
    client.push("junction", rows[600:700])
    for _ in range(2):
        page.wait_for_event("response", lambda response: "/v1/streams?" in response.url)
    expect(panel(page, "Residual")).to_contain_text("599 at")
    page.get_by_role("button", name="Resume").click()
    expect(panel(page, "Residual")).to_contain_text("699 at")


def test_many_streams_are_paged_and_each_has_an_address(page, server, client):
    for number in range(52):
        client.create(f"site:{number:02}", 2)
    page.goto(f"{server.url}/#site:51/events/3")
    title, links = page.get_by_role("heading", level=1), page.locator("nav a")
    expect(title).to_have_text("site:51")
    expect(links).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(links).to_contain_text(["site:50", "site:51"])
    links.first.click()
    expect(title).to_have_text("site:50")
    page.go_back()
    expect(title).to_have_text("site:51")
    page.get_by_role("button", name="Previous").click()
    expect(links).to_have_count(50)


def test_a_token_an_outage_and_a_quarantine(page, tmp_path):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    with Server(tmp_path, token="may-write", read_token="may-read") as server:
        server.http.post("/v1/streams/pump/samples", json=[[1, 2], [2, 1]])
        page.goto(server.url)
        refusal, main = page.get_by_text("did not accept"), page.get_by_role("main")
        expect(page.get_by_text("This server needs a token")).to_be_visible()
        expect(refusal).to_be_hidden()
        for token in ("wrong", "may-read"):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(refusal).to_be_visible(visible=token == "wrong")
        page.reload()
        expect(main).to_contain_text("2 samples")

        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("What you see is from")
        expect(main).to_contain_text("2 samples")
        expect(panel(page, "Residual").locator("canvas")).to_be_visible()

        path = tmp_path / "journal.sqlite3"
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE entries SET data = x'00'")
        server.start()
        expect(main).to_contain_text("Quarantined")
        expect(main).to_contain_text("minortrack export pump")
        expect(page.get_by_role("alert")).to_have_count(0)

        page.get_by_role("button", name="Forget token").click()
        expect(page.get_by_text("This server needs a token")).to_be_visible()
        assert "pump" not in page.content()
    assert all(url.startswith(server.url) and "may-read" not in url for url in addresses)


def test_the_rest_reference_works_with_no_other_host(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(server.url)
    page.get_by_role("link", name="API").click()
    page.get_by_text("/healthz", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
    assert all(url.startswith(server.url) for url in addresses)


def test_both_pages_allow_only_their_own_scripts(server):
    for path in ("/", "/docs"):
        policy = server.http.get(path).headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert "unsafe" not in policy
