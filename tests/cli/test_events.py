"""The commands that show a stream's events, and act on them."""

import re

import numpy as np


def test_a_change_is_shown_until_it_is_acknowledged(
    run, server, client, plant, stream, monkeypatch
):
    monkeypatch.setenv("MINORTRACK_URL", server.url)
    client.create(stream, 4, channels=plant.channels, missing="impute", monitor={})
    client.push(stream, np.vstack([plant.rows, *[plant.rows[1500:]] * 9]))
    assert re.search(rf"{stream} .* CHANGED +1\n", run("streams").out)
    shown = run("show", stream).out
    event = re.search(r"(\d+) +alarm +1,50\d .* persisted .* flow_b", shown)[1]
    assert f"minortrack acknowledge {stream}" in shown
    assert "event 99 does not exist" in run("acknowledge", stream, 99, status=1).err
    run("acknowledge", stream, event)
    shown = run("show", stream).out
    assert "OFF BASELINE" in shown
    assert "persisted, acknowledged" in shown

    client.push(stream, plant.rows[1500:] * [1, 1, 1, np.nan])
    assert re.search(r"sensor .* ongoing .* pressure: no values", run("show", stream).out)
    assert run("acknowledge", stream, "--json").json["n_pending"] == 0
