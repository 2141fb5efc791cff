"""From a stream's configuration to the library's estimators."""

from typing import Any

from minortrack.dictionary import KPCADictionary
from minortrack.estimator import StreamingEstimator
from minortrack.monitor import Monitor
from minortrack.tracker import MinorTracker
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
    resolved = {
        part: _resolve_part(part, params | {"missing": missing}, config.width)
        for part, params in given.items()
    }
    array = resolve_array(config, resolved["tracker"]["memory"])
    return config.model_copy(
        update={"channels": config.channel_names, "missing": missing, "array": array, **resolved}
    )


def start(part: str, config: StreamConfig) -> Any:
    """That estimator of a resolved configuration, or None if it is off."""
    params = getattr(config, part)
    if params is None:
        return None
    return _CLASSES[part](**params).start(config.width, complex if config.is_complex else float)


def _missing(config: StreamConfig, parts: dict[str, Params]) -> Any:
    """It holds for the whole stream, wherever it is given."""
    given = [params["missing"] for params in parts.values() if "missing" in params]
    if "missing" in config.model_fields_set or not given:
        given.append(config.missing)
    if any(value != given[0] for value in given):
        message = "missing holds for the whole stream, but is given with different values"
        raise ServiceError("invalid_config", message)
    return given[0]


def _resolve_part(part: str, params: Params, width: int) -> Params:
    known = _CLASSES[part]().get_params()
    for name in params.keys() - known:
        message = f"{part} has no parameter {name!r}; it has {', '.join(known)}"
        raise ServiceError("invalid_config", message)
    try:
        return _CLASSES[part](**params).resolve_params(width)
    except (ValueError, TypeError, OverflowError) as error:
        raise ServiceError("invalid_config", f"{part}: {error}") from None
