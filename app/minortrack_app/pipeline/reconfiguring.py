"""How a live stream's configuration may change: by a patch, or by the channels that it finds."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from minortrack.monitor import parameters as monitor_parameters
from minortrack_app.pipeline.config import ArrayConfig, StreamConfig
from minortrack_app.pipeline.defaults import named_config
from minortrack_app.pipeline.estimators import resolve
from minortrack_client.wire import ServiceError

Fields = dict[str, Any]

RETUNABLE = {"tracker": ["memory"], "monitor": sorted(monitor_parameters.RETUNABLE)}
"""The parameters that each model's `retune` takes."""

_CHANGEABLE = [
    *["channels", "max_age", "discover", "dictionary", "monitor", "array"],
    *(f"array.{name}" for name in ArrayConfig.model_fields),
    *(f"{part}.{name}" for part, names in RETUNABLE.items() for name in names),
]


def validated(fields: Mapping[str, Any]) -> StreamConfig:
    try:
        return StreamConfig.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        message = ": ".join(
            [*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")]
        )
        raise ServiceError("invalid_config", message) from None


def patched(config: StreamConfig, patch: Fields) -> StreamConfig:
    """A resolved configuration with some keys replaced. Refuses what would need relearning."""
    before = config.model_dump()
    asked = validated(_merged(before, patch))
    for name in differences(before, asked.model_dump()):
        if name not in _CHANGEABLE:
            part, remedy = name.partition(".")[0], "create the stream anew"
            if part in ("monitor", "dictionary"):
                remedy = f"turn the {part} off, and then on with the new value"
            message = f"{name} cannot change in a live stream; {remedy}"
            raise ServiceError("invalid_config", message)
    return resolve(asked)


def widened(config: StreamConfig, new_channels: list[str]) -> StreamConfig:
    """With more channels. What was left to the defaults follows them to the new width."""
    usual = resolve(validated(named_config(config.channel_names, config.is_complex)))
    chosen = _changes(usual.model_dump(), config.model_dump())
    wider = named_config(config.channel_names + new_channels, config.is_complex)
    return validated(_merged(wider, chosen))


def differences(before: Fields, after: Fields) -> list[str]:
    """The keys of two configurations that differ, a model's parameters as "tracker.memory"."""
    names = []
    for key, value in _changes(before, after).items():
        is_model = isinstance(value, dict) and before[key] is not None
        names += [f"{key}.{name}" for name in value] if is_model else [key]
    return names


def _changes(before: Fields, after: Fields) -> Fields:
    """The smallest patch from one to the other."""
    return {
        key: _changes(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
        for key, new in after.items()
        if new != (old := before.get(key))
    }


def _merged(fields: Fields, patch: Fields) -> Fields:
    return fields | {
        key: old | new
        if isinstance(old := fields.get(key), dict) and isinstance(new, dict)
        else new
        for key, new in patch.items()
    }
