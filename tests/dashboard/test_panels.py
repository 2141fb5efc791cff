import re

import numpy as np
import pytest
from playwright.sync_api import expect

from minortrack_app.demo import plant
from minortrack_app.demo.sensors import connected_sensors
from tests.dashboard.reading import overflow, painted, panel


def test_relations_eigenvalues_loadings_and_atoms_are_the_servers(page, server, client, junction):
    client.push("junction", junction()[:2000])
    model = client.components("junction")
    page.goto(server.url)

    laws = panel(page, "Laws")
    expect(laws.locator("li")).to_have_text([law.equation for law in client.laws("junction").laws])
    expect(laws).to_contain_text("inflow = left + right ± 0.04")
    expect(laws).to_contain_text("cannot tell apart: inflow, right.")

    relations = panel(page, "Relations")
    expect(relations.locator(".equation")).to_have_text(list(model.equations))
    eigenvalues = np.array(relations.locator(".eigenvalue").all_inner_texts(), float)
    np.testing.assert_allclose(eigenvalues, model.eigenvalues, rtol=0.005)

    loadings = panel(page, "Loadings")
    expect(loadings.locator("tbody th")).to_have_text(list(model.channels))
    for cell, value in zip(loadings.locator("td").all(), model.components.T.flat, strict=True):
        box, bar = cell.bounding_box(), cell.locator(".bar").bounding_box()
        offset = (bar["x"] + bar["width"] / 2 - box["x"]) / box["width"] - 0.5
        assert 4 * offset == pytest.approx(value, abs=0.06)

    usage = np.sort(client.dictionary("junction").usage)[::-1]
    captions = panel(page, "Dictionary atoms").locator("figcaption")
    expect(captions).to_contain_text([f"{share:.0%}" for share in usage])
    expect(panel(page, "Direction cosines")).to_contain_text(re.compile(r"u2\s*(1\.0000|0\.9999)"))


def test_a_fault_is_shaded_and_named_as_it_happens(page, server, client, junction):
    rows = junction()
    rows[1500:1750, 1] += 2
    client.push("junction", rows[:1500])
    page.goto(server.url)
    events = panel(page, "Events")
    expect(events).to_contain_text("None so far")

    client.push("junction", rows[1500:1750])
    expect(page).to_have_title(re.compile("junction: Alarm"))
    expect(page.get_by_role("navigation")).to_contain_text("Alarm")
    expect(events.locator("li")).to_contain_text([re.compile(r"^left.*Ongoing.*from 1,500")])
    read, expected = re.search(r"read ([\d.]+), expected ([\d.]+)", events.inner_text()).groups()
    assert float(read) - float(expected) == pytest.approx(2, abs=0.2)

    client.push("junction", rows[1750:2000])
    expect(panel(page, "Score")).to_contain_text("1,999 at")
    expect(events).not_to_contain_text("Ongoing")
    for title in ("Score", "Residual"):
        x, _ = painted(page, title, "bad-span")
        assert (x.min(), x.max()) == pytest.approx((1500 / 2000, 1760 / 2000), abs=0.015)
    limit = np.median(painted(page, "Score", "bad")[1])
    x, y = painted(page, "Score", "series-0")
    assert y[x < 0.73].max() < limit < y[(x > 0.77) & (x < 0.86)].min()


def test_one_bad_sample_in_a_long_history_stays_visible(page, server, client, junction):
    rows = junction()
    rows[5000, 1] += 2
    rows[19_500, 3] += 1
    client.push("junction", rows)
    page.goto(server.url)
    expect(panel(page, "Residual")).to_contain_text("19,999 at")
    x, y = painted(page, "Residual", "series-0")
    assert x[x > 0.05][y[x > 0.05].argmax()] == pytest.approx(0.25, abs=0.01)

    suspects = panel(page, "Events").locator("strong")
    expect(suspects.first).to_have_text("gauge")
    page.get_by_role("button", name="Strongest").click()
    expect(suspects.first).to_have_text("left")

    with page.expect_response(lambda response: "last=1000&" in response.url):
        page.get_by_role("button", name="1K", exact=True).click()
    x, y = painted(page, "Residual", "series-0")
    assert x[y.argmax()] == pytest.approx(0.5, abs=0.01)


def test_an_array_shows_its_source_for_the_spacing_given(page, server, client):
    rng = np.random.default_rng(0)
    signal, noise = (rng.normal(size=(1000, 2 * n)).view(complex) for n in (1, 6))
    client.create("array", 6, dtype="complex")
    client.push("array", signal * np.exp(0.25j * np.pi * np.arange(6)) + 0.001 * noise)
    page.goto(server.url)
    directions = panel(page, "Directions")
    expect(directions.locator(".headline")).to_have_text(f"{np.degrees(np.arccos(0.25)):.1f}°")
    directions.get_by_role("spinbutton").fill("0.25")
    page.keyboard.press("Enter")
    expect(directions.locator(".headline")).to_have_text("60.0°")


def test_names_stay_text_and_fit_a_phone(page, server, client, junction):
    names = ["<b>in</b>", "<img src=x>", "a &amp; 'b' \"c\"", "W" * 64]
    rows = junction("W" * 128, names)[:1000]
    rows[900:, 1] += 2
    client.push("W" * 128, rows)
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(server.url)
    expect(panel(page, "Loadings").locator("tbody th")).to_have_text(names)
    expect(panel(page, "Events").locator("strong").first).to_have_text(names[1])
    expect(panel(page, "Relations")).to_contain_text(names[0])
    expect(panel(page, "Score").locator("canvas")).to_be_visible()
    expect(page.locator("main b, main img")).to_have_count(0)
    assert overflow(page) == 0


def test_charts_follow_the_system_into_the_dark(page, server, client, junction):
    client.push("junction", junction()[:1000])
    page.goto(server.url)
    expect(panel(page, "Residual")).to_contain_text("999 at")
    for scheme, background in [("light", "rgb(244, 245, 248)"), ("dark", "rgb(14, 17, 23)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)
        assert painted(page, "Residual", "series-0").shape[1] > 200


@pytest.mark.parametrize(
    ("dim", "size", "config"),
    [
        (1, 1, {"window": 16, "hop": 2, "monitor": {"warmup": 100}}),
        (3, 1e99, {"dictionary": None}),
        (3, 1e-100, {}),
        (3, 1 + 1j, {"dtype": "complex", "window": 2, "monitor": {"warmup": 100}}),
        (60, 1, {"tracker": {"n_components": 20}}),
    ],
)
def test_every_kind_of_stream_fills_its_panels(page, server, client, dim, size, config):
    rows = size * np.random.default_rng(0).normal(size=(600, dim))
    rows[-20:, 0] += size * 5
    client.create("odd", dim, **config)
    client.push("odd", rows)
    page.goto(server.url)
    expect(panel(page, "Residual")).to_contain_text("599 at")
    expect(page.locator(".placeholder:visible")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile("NaN|undefined|Infinity|null"))
    assert painted(page, "Residual", "series-0").shape[1] > 200
    assert overflow(page) == 0


def test_a_large_dictionary_waits_to_be_asked_for(page, server, client):
    client.create("wide", 320, dictionary={"sparsity": 1}, tracker={"stride": 64})
    client.push("wide", np.random.default_rng(0).normal(size=(700, 320)))
    page.goto(server.url)
    atoms = panel(page, "Dictionary atoms")
    expect(atoms).to_contain_text("204,800 numbers")
    atoms.get_by_role("button", name="Load").click()
    expect(atoms.locator("figure")).to_have_count(12)


def test_the_demo_opens_on_its_plant_with_one_event_for_each_fault(page, server, client):
    with connected_sensors(client, pace=0) as sensors:
        sensors.run(70)
    page.goto(server.url)
    alarms = panel(page, "Events").locator("li.bad strong")
    expect(alarms).to_have_count(len(client.alarms(plant.STREAM, signal="alarm")))
