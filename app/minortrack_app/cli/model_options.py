"""The model's options, which `push` and `analyze` share, and their defaults for a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from minortrack_app.cli.command import CommandError
from minortrack_app.pipeline.defaults import monitor_params, named_config

if TYPE_CHECKING:
    from minortrack_app.readers import Recording

Config = dict[str, Any]

_PLACES = {
    None: ["window", "hop"],
    "tracker": ["n_components", "center", "scale", "memory", "method", "solver", "stride"],
    "dictionary": ["n_atoms", "sparsity"],
    "monitor": ["warmup", "lags", "false_alarm_rate"],
}
"""Where in a stream's configuration each option belongs."""


def _option(description: str, *names: str, default: str | bool = False, **more: Any) -> Any:
    panel = "Model"
    return typer.Option(
        *names, help=description, show_default=default, rich_help_panel=panel, **more
    )


@dataclass(frozen=True)
class ModelOptions:
    """None stands for an option that was not given."""

    n_components: Annotated[
        int | None,
        _option("Relations to find.", "--components", default="up to 4", min=1),
    ] = None
    center: Annotated[
        bool | None, _option("Remove each channel's mean.", default="on for real data")
    ] = None
    scale: Annotated[
        bool | None, _option("Divide each channel by its deviation.", default="on for real data")
    ] = None
    memory: Annotated[
        str | None,
        _option("Samples to remember, or 'all'.", default="1000 or more", metavar="N"),
    ] = None
    method: Annotated[Literal["wpast", "past"] | None, _option("The tracker.", default="wpast")] = (
        None
    )
    solver: Annotated[
        Literal["direct", "gradient"] | None, _option("Its solver.", default="direct")
    ] = None
    stride: Annotated[
        int | None, _option("Update the components every this many samples.", default="1", min=1)
    ] = None
    window: Annotated[
        int | None, _option("Join this many samples into one vector.", default="1", min=1)
    ] = None
    hop: Annotated[
        int | None, _option("Samples from one vector to the next.", default="1", min=1)
    ] = None
    monitor: Annotated[bool | None, _option("Raise alarms.", default="on")] = None
    warmup: Annotated[
        int | None,
        _option("Samples at the start that count as normal.", default="500 or more", min=1),
    ] = None
    lags: Annotated[
        int | None, _option("Earlier samples that the monitor also sees.", default="0", min=0)
    ] = None
    false_alarm_rate: Annotated[
        float | None, _option("The share of normal samples that may alarm.", default="0.01")
    ] = None
    dictionary: Annotated[bool | None, _option("Keep a sparse dictionary.", default="on")] = None
    n_atoms: Annotated[
        int | None,
        _option("Its size.", "--atoms", default="twice the channels", min=1),
    ] = None
    sparsity: Annotated[int | None, _option("Atoms for each sample.", default="up to 3", min=1)] = (
        None
    )

    def __post_init__(self) -> None:
        for part in ("monitor", "dictionary"):
            if getattr(self, part) is False and self._given(part):
                raise CommandError(
                    f"--no-{part} cannot go with {_flag(*self._given(part).popitem())}"
                )
        self._given("tracker")

    def config(self, recording: "Recording") -> Config:
        """A new stream's configuration."""
        dim, span = len(recording.channels), (self.window or 1) * ((self.lags or 0) + 1)
        config = named_config(recording.channels, recording.is_complex, span)
        tracker = config["tracker"]
        suits = config["monitor"] is not None or bool(self._given("monitor"))
        monitored = suits if self.monitor is None else self.monitor
        monitor = monitor_params(dim * span) | self._given("monitor")
        if (constant := min(len(recording.constant), 32)) and not (self.window or recording.live):
            # Each takes up a component, which must not be at the cost of the real relations.
            tracker["n_components"] = constant + min(4, (dim - constant) // 2)
        return config | {
            "missing": "impute" if recording.has_gaps or recording.live else "error",
            **self._given(None),
            "tracker": tracker | self._given("tracker"),
            "dictionary": None if self.dictionary is False else self._given("dictionary"),
            "monitor": monitor if monitored else None,
        }

    def conflicts(self, config: Config) -> Iterator[str]:
        """The given options that an existing stream's configuration does not agree with."""
        for part in _PLACES:
            settings = config[part] if part else config
            if part in ("monitor", "dictionary") and getattr(self, part) is (settings is None):
                yield f"{_flag(part, settings is None)} (it has {_flag(part, bool(settings))})"
            for key, value in self._given(part).items():
                if settings is None:
                    yield f"{_flag(key, value)} (it has no {part})"
                elif key not in settings:
                    yield f"{_flag(key, value)} (its {part} has no such setting)"
                elif settings[key] != value:
                    yield f"{_flag(key, value)} (it has {_flag(key, settings[key])})"

    def _given(self, part: str | None) -> Config:
        given = {key: value for key in _PLACES[part] if (value := getattr(self, key)) is not None}
        if "memory" in given:
            given["memory"] = _samples(given.pop("memory"))
        if given.get("memory") == "auto":
            del given["memory"]
        return given


def _samples(text: str) -> int | str | None:
    if text.lower() in ("all", "none", "auto"):
        return "auto" if text.lower() == "auto" else None
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise CommandError(f"--memory takes a number of samples, or 'all'; got {text!r}") from None


def _flag(key: str, value: Any) -> str:
    name = key.removeprefix("n_").replace("_", "-")
    if isinstance(value, bool):
        return f"--{'' if value else 'no-'}{name}"
    return f"--{name} {'all' if value is None else value}"
