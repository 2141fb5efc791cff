"""What a stream's page shows of its model, for every kind of stream."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.reading import button, overflow, painted, panel, readout

CLIPPED = """(all) => all
  .filter((e) => getComputedStyle(e).overflow !== "visible" && !e.closest(".chart, svg"))
  .filter((e) => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight)
  .map((e) => e.outerHTML)"""


def test_relations_eigenvalues_loadings_and_atoms_are_the_servers(page, server, client, junction):
    client.push("junction", junction()[:2000])
    model = client.components("junction")
    page.goto(f"{server.url}/#junction")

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
    # An equation's first term is positive, so that channel's bar must be.
    leads = [model.channels.index(text.split("·")[1].split()[0]) for text in model.equations]
    turned = model.components.T * np.sign(model.components[range(len(leads)), leads])
    for cell, value in zip(loadings.locator("td").all(), turned.flat, strict=True):
        box, bar = cell.bounding_box(), cell.locator(".bar").bounding_box()
        offset = (bar["x"] + bar["width"] / 2 - box["x"]) / box["width"] - 0.5
        assert 4 * offset == pytest.approx(value, abs=0.06)

    usage = np.sort(client.dictionary("junction").usage)[::-1]
    captions = panel(page, "Dictionary atoms").locator("figcaption")
    expect(captions).to_contain_text([f"{share:.0%}" for share in usage])
    expect(panel(page, "Direction cosines")).to_contain_text(re.compile(r"u2\s*(1\.0000|0\.9999)"))


def test_from_the_warm_up_to_a_reset_and_a_new_stream(page, server, client, junction):
    rows, main = junction(), page.get_by_role("main")
    page.goto(f"{server.url}/#junction")
    expect(panel(page, "Residual")).to_contain_text("Waiting for samples")
    expect(panel(page, "Relations")).to_contain_text("Warming up")
    client.push("junction", rows[:1])
    expect(main).to_contain_text("after 499 more samples")
    expect(panel(page, "Score")).to_contain_text("Scores begin after the warm-up")
    client.push("junction", rows[1:600])
    expect(panel(page, "Score").locator("canvas")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    titles = page.locator(".panel h2")
    expect(titles).to_contain_text(["Events", "Laws", "Score", "Direction cosines", "Relations"])

    client.reset("junction")
    expect(panel(page, "Score").locator("canvas")).to_be_hidden()
    client.delete("junction")
    client.create("junction", 2, dictionary=None)
    expect(titles).to_have_count(5)


def test_an_array_keeps_its_spacing_and_plots_its_bearings(page, server, client):
    rng = np.random.default_rng(0)
    signal, noise = (rng.normal(size=(3000, 2 * n)).view(complex) for n in (1, 6))
    cosines = np.cos(np.radians(np.repeat([90, 60], 1500)))[:, np.newaxis]
    rows = signal * np.exp(0.5j * np.pi * cosines * np.arange(6)) + 0.001 * noise
    client.create("array", 6, dtype="complex", tracker={"memory": 50})
    page.goto(f"{server.url}/#array")
    directions = panel(page, "Directions")
    expect(directions).to_contain_text("Directions need positions")
    button(page, "Set spacing…").click()
    page.get_by_role("spinbutton").fill("0.25")
    page.keyboard.press("Enter")
    expect(directions).to_contain_text("0.25 wavelengths apart")

    client.push("array", rows)
    page.reload()
    expect(directions.locator(".headline")).to_have_text("60.0°")
    expect(readout(page, "Bearings")).to_contain_text("60.0°")
    x, y = painted(page, "Bearings", "series-0")
    assert np.median(y[x < 0.45]) == pytest.approx(0.8, abs=0.05)  # The axis is from 50° to 100°.


def test_names_stay_text_and_whole_on_a_phone(page, server, client, junction):
    stream, names = "W" * 128, ["<b>in</b>", "<img src=x>", "W" * 64 + "1", "W" * 64 + "2"]
    rows = junction(stream, names)[:1000]
    rows[900:, 1] += 2
    client.push(stream, rows)
    page.set_viewport_size({"width": 320, "height": 640})
    for address, last in [("", "Streams"), (f"{stream}/events/0", "Score"), (stream, "Loadings")]:
        page.goto(f"{server.url}/#{address}")
        expect(panel(page, last).locator(".body")).to_be_visible()
        expect(page.get_by_role("main")).to_contain_text(names[1])
        expect(page.locator("main img")).to_have_count(0)
        assert overflow(page) == 0
        assert page.locator("main *:visible").evaluate_all(CLIPPED) == []
    expect(panel(page, "Loadings").locator("tbody th")).to_have_text(names)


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
    page.goto(f"{server.url}/#odd")
    expect(readout(page, "Residual")).to_contain_text("599")
    expect(page.get_by_text("Loading…").filter(visible=True)).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile("NaN|undefined|Infinity|null"))
    assert painted(page, "Residual", "series-0").shape[1] > 200
    assert overflow(page) == 0
    if "monitor" in config:
        panel(page, "Events").get_by_role("link").first.click()
        expect(readout(page, "x0")).to_contain_text("Sample 599")
        assert painted(page, "x0", "series-1").shape[1] > 200


def test_a_large_dictionary_waits_to_be_asked_for(page, server, client):
    client.create("wide", 320, dictionary={"sparsity": 1}, tracker={"stride": 64})
    client.push("wide", np.random.default_rng(0).normal(size=(700, 320)))
    page.goto(f"{server.url}/#wide")
    atoms = panel(page, "Dictionary atoms")
    expect(atoms).to_contain_text("204,800 numbers")
    atoms.get_by_role("button", name="Load").click()
    expect(atoms.locator("figure")).to_have_count(12)
