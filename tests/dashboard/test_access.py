"""Tokens, a proxy, other sites, and a server that goes away."""

import contextlib
import sqlite3
import subprocess

import pytest
from playwright.sync_api import expect

from minortrack_client import Client
from tests.cluster.programs import Program, free_ports
from tests.dashboard.conftest import create_junction
from tests.dashboard.reading import button, panel
from tests.server import Server

PROXY = """
pid {folder}/pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/pem;
        ssl_certificate_key {folder}/pem;
        location /plant/ {{
            proxy_pass {url}/;
            proxy_set_header Host $http_host;
            proxy_buffering off;
        }}
    }}
}}
"""


@contextlib.contextmanager
def behind_nginx(folder, server):
    """Yields the server's address, with TLS and under a sub-path."""
    (port,) = free_ports(1)
    config = PROXY.format(folder=folder, port=port, url=server.url)
    nginx = Program("nginx", ["-e", "stderr", "-g", "daemon off;"], folder, config, port)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout pem -out pem"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    with nginx:
        yield f"https://127.0.0.1:{port}/plant/"


def push_a_fault(client):
    rows = create_junction(client)[:700]
    rows[650:, 1] += 2
    client.push("junction", rows)


def enter(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_tokens_an_outage_and_a_quarantine_behind_a_proxy(page, tmp_path):
    addresses, main = [], page.get_by_role("main")
    page.on("request", lambda request: addresses.append(request.url))
    with (
        Server(tmp_path / "data", token="may-write", read_token="may-read") as server,
        behind_nginx(tmp_path / "nginx", server) as url,
        Client(server.url, token="may-write") as client,
    ):
        push_a_fault(client)
        page.goto(f"{url}#junction/events/0")
        expect(page).to_have_title("Locked · minortrack")
        enter(page, "wrong")
        expect(page.get_by_text("did not accept")).to_be_visible()
        enter(page, "may-read")
        expect(button(page, "Acknowledge")).to_be_disabled()
        with page.expect_download():
            button(page, "Download CSV").click()
        page.get_by_role("link", name="junction").click()
        page.reload()
        expect(main).to_contain_text("This token may only read.")
        for name in ("Acknowledge", "Sensitivity…", "Accept new normal…"):
            expect(button(page, name)).to_be_disabled()

        button(page, "Forget token").click()
        expect(page.get_by_text("This server needs a token")).to_be_visible()
        assert "junction" not in page.content()
        enter(page, "may-write")
        button(page, "Acknowledge").click()
        expect(panel(page, "Score")).to_contain_text("Acknowledged event 0")

        server.kill()
        expect(page).to_have_title("Disconnected · minortrack")
        expect(page.get_by_role("alert")).to_contain_text("What you see is from")
        expect(panel(page, "Residual").locator("canvas")).to_be_visible()

        path = server.data_dir / "journal.sqlite3"
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE entries SET data = x'00'")
        server.start()
        expect(page).to_have_title("Quarantined: junction · minortrack")
        expect(main).to_contain_text("minortrack export junction")
        expect(page.get_by_role("alert")).to_have_count(0)

        page.get_by_role("link", name="API").click()
        expect(try_out(page, "/healthz")).to_contain_text('"ok"')
    assert all(each.startswith(url) and "may-" not in each for each in addresses)


def try_out(page, path):
    """Send the reference's prefilled request, and return where the response appears."""
    block = page.locator(".opblock").filter(has=page.locator(f'[data-path$="{path}"]'))
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    for field in block.get_by_placeholder("stream_id").all():
        field.fill("pump")
    block.get_by_role("button", name="Execute").click()
    return block.locator(".live-responses-table")


def test_the_references_prefilled_requests_work_or_say_why_not(page, server, client):
    example = server.http.get("/openapi.json").json()["components"]["schemas"]["StreamConfig"]
    server.http.put("/v1/streams/pump", json=example["examples"][0]).raise_for_status()
    client.push("pump", create_junction(client)[:100, :3])
    page.goto(f"{server.url}/docs")
    expect(try_out(page, "/regression")).to_contain_text('"coef"')
    expect(try_out(page, "/directions")).to_contain_text("complex")


ANOTHER_SITE = """async (url) => {
  const act = `${url}/v1/streams/junction/alarms/0/acknowledge`;
  await fetch(act, { method: "POST", mode: "no-cors" });
  await fetch(act, { method: "POST", mode: "no-cors", referrerPolicy: "no-referrer" });
  document.body.append(Object.assign(document.createElement("iframe"), { src: url }));
  await new Promise((loaded) => (document.querySelector("iframe").onload = loaded));
  window.opened = open(`${url}/#junction/events/0`);
}"""


def test_no_other_site_can_act_frame_or_steer_the_page(browser, server, client):
    push_a_fault(client)
    with browser.new_context() as context:
        other, statuses = context.new_page(), []
        other.on("response", lambda r: r.request.method == "POST" and statuses.append(r.status))
        other.goto(f"http://localhost:{server.port}/healthz")  # Another name is another site.
        with context.expect_page() as opened:
            other.evaluate(ANOTHER_SITE, server.url)
        expect(button(opened.value, "Acknowledge")).to_be_enabled()
        assert other.evaluate("opened.closed")  # It has lost its hold on the window.
        expect(other.frame_locator("iframe").locator(".brand")).to_have_count(0)
    assert statuses == [403, 403]
    assert client.alarm("junction", 0).acknowledged is None


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_both_pages_allow_only_their_own_scripts(server, path):
    policy = server.http.get(path).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
