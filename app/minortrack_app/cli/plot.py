"""The pictures: an analysis, as its series and its components; and bearings over time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minortrack_app.cli.command import CommandError

try:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
except ImportError as error:
    raise CommandError("--plot needs the plot extra: pip install matplotlib") from error

if TYPE_CHECKING:
    from minortrack_app.cli.analysis import Results
    from minortrack_app.readers.table import Array

_POINTS = 2000
_PANELS = {
    "residual": ("residual", None),
    "score": ("score (alarm)", "alarm"),
    "baseline_score": ("score (off baseline)", "off_baseline"),
}


class Plot:
    """Keeps the largest value of each run of samples, so a file of any length fits."""

    def __init__(self, n_samples: int) -> None:
        self._run = -(-n_samples // _POINTS)
        self._peaks: dict[str, Array] = {}

    def add(self, results: "Results") -> None:
        runs, starts = np.unique(results.samples // self._run, return_index=True)
        for name, values in results.values.items():
            peaks = self._peaks.setdefault(name, np.full(_POINTS, np.nan))
            if len(runs):
                peaks[runs] = np.fmax(peaks[runs], np.maximum.reduceat(values, starts))

    def save(self, path: Path, title: str, report: dict[str, Any]) -> None:
        series = [name for name in _PANELS if name in self._peaks]
        with _figure(path, title, height=3.5 + 1.8 * len(series)) as figure:
            grid = figure.add_gridspec(2, height_ratios=[1.8 * len(series), 3.2])
            top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
            panels = top.subplots(len(series), sharex=True, squeeze=False)[:, 0]
            for axes, name in zip(panels, series, strict=True):
                self._draw_series(axes, name)
            panels[-1].set_xlabel("sample")
            _draw_components(bottom.subplots(), report)

    def _draw_series(self, axes: Any, name: str) -> None:
        label, flag = _PANELS[name]
        known = np.flatnonzero(~np.isnan(self._peaks[name]))
        samples, values = known * self._run, self._peaks[name][known]
        axes.plot(samples, np.where(values > 0, values, np.nan), linewidth=0.8)
        axes.set(ylabel=label, xlim=(0, samples[-1] + 1))
        if flag:
            axes.axhline(1, color="tab:red", linewidth=0.8, linestyle="--")
            on, height = self._peaks[flag][known] > 0, axes.get_xaxis_transform()
            axes.fill_between(
                samples, on, step="mid", transform=height, color="tab:red", alpha=0.15, linewidth=0
            )
            axes.set_ylim(bottom=0)
        elif (values > 0).any():
            axes.set(yscale="log", ylim=np.percentile(values[values > 0], [2, 100]) * [0.5, 2])
            axes.yaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()


def save_bearings(path: Path, title: str, tracks: list[dict[str, Any]]) -> None:
    labels = {"azimuth_deg": "azimuth (°)", "elevation_deg": "elevation (°)", "power": "power (dB)"}
    first = tracks[0] if tracks else {"azimuth_deg": [], "time": None}
    names = [name for name in labels if first.get(name) is not None]
    when = "sample" if first["time"] is None else "time"
    with _figure(path, title, height=2.5 + 1.8 * len(names)) as figure:
        heights = [2, 1, 1][: len(names)]
        panels = figure.subplots(len(names), sharex=True, squeeze=False, height_ratios=heights)
        for axes, name in zip(panels[:, 0], names, strict=True):
            for track in tracks:  # Dots, as an azimuth wraps around and a track may skip looks.
                values = 10 * np.log10(track[name] + 1e-300) if name == "power" else track[name]
                axes.plot(track[when], values, ".", markersize=4)
            axes.set_ylabel(labels[name])
            axes.grid(alpha=0.3)
        panels[-1, 0].set_xlabel("time (s)" if when == "time" else when)


@contextmanager
def _figure(path: Path, title: str, height: float) -> Iterator[Figure]:
    # Names are the user's: no TeX in them, and no complaint about a glyph that a font lacks.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(11, height), layout="constrained")
        figure.suptitle(title)
        yield figure
        figure.savefig(path, dpi=110)


def _draw_components(axes: Any, report: dict[str, Any]) -> None:
    components, names = report["components"], report["channels"]
    loadings = abs(components) if np.iscomplexobj(components) else components
    image = axes.imshow(loadings, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    step = 1 + len(names) // 70
    axes.set_xticks(range(0, len(names), step), [name[:24] for name in names[::step]])
    axes.tick_params("x", labelrotation=90 if len(names) > 6 else 0, labelsize=8)
    axes.set_yticks(range(len(loadings)), [f"λ = {value:.3g}" for value in report["eigenvalues"]])
    axes.set_title("minor components", fontsize=10)
    axes.figure.colorbar(image, ax=axes, pad=0.01)
