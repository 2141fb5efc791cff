"""From a stream's configuration to the library's estimators."""

from typing import Any

from minortrack.dictionary import KPCADictionary
from minortrack.estimator import StreamingEstimator
from minortrack.monitor import Monitor
from minortrack.tracker import MinorTracker, SignalTracker
from minortrack_app.pipeline.bearings import resolve_array
from minortrack_app.pipeline.config import Params, StreamConfig
from minortrack_client.wire import ServiceError

_CLASSES: dict[str, type[StreamingEstimator]] = {
    "tracker": MinorTracker,
    "dictionary": KPCADictionary,
    "monitor": Monitor,
}


def resolve(config: StreamConfig) -> StreamConfig:
    """Check a configuration and work out its defaults, which a later release may choose anew.

    >>> resolve(StreamConfig(dim=16)).tracker["n_components"]
    4
    """
    given = {part: getattr(config, part) for part in _CLASSES if getattr(config, part) is not None}
    missing = _missing(config, given)
    given = {part: params | {"missing": missing} for part, params in given.items()}
    if config.subspace == "signal" and given["tracker"].pop("missing") != "error":
        message = 'a signal tracker fills no gaps, so it needs "missing": "error", and no period'
        raise ServiceError("invalid_config", message)
    resolved = {part: _resolve_part(part, params, config) for part, params in given.items()}
    array = resolve_array(config, resolved["tracker"]["memory"])
    return config.model_copy(
        update={"channels": config.channel_names, "missing": missing, "array": array, **resolved}
    )


def start(part: str, config: StreamConfig) -> Any:
    """That estimator of a resolved configuration, or None if it is off."""
    params = getattr(config, part)
    if params is None:
        return None
    dtype = complex if config.is_complex else float
    return _class_of(part, config)(**params).start(config.width, dtype)


def _class_of(part: str, config: StreamConfig) -> type[StreamingEstimator]:
    return SignalTracker if (part, config.subspace) == ("tracker", "signal") else _CLASSES[part]


def _missing(config: StreamConfig, parts: dict[str, Params]) -> Any:
    """It holds for the whole stream, wherever it is given."""
    given = [params["missing"] for params in parts.values() if "missing" in params]
    if "missing" in config.model_fields_set or not given:
        given.append(config.missing)
    if any(value != given[0] for value in given):
        message = "missing holds for the whole stream, but is given with different values"
        raise ServiceError("invalid_config", message)
    return given[0]


def _resolve_part(part: str, params: Params, config: StreamConfig) -> Params:
    known = _class_of(part, config)().get_params()
    for name in params.keys() - known:
        message = f"{part} has no parameter {name!r}; it has {', '.join(known)}"
        raise ServiceError("invalid_config", message)
    try:
        return _class_of(part, config)(**params).resolve_params(config.width)
    except (ValueError, TypeError, OverflowError) as error:
        raise ServiceError("invalid_config", f"{part}: {error}") from None
