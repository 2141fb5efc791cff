"""From a message's payload to samples that a producer takes."""

from collections.abc import Callable, Mapping
from typing import Any

from minortrack_client import ServiceError, wire
from minortrack_client.wire.arrays import Array

MAX_PAYLOAD_BYTES = 1 << 24

_NUMBERS = frozenset({int, float, type(None)})

Object = dict[str, Any]


class Decoder:
    """Reads the payloads of one stream.

    Parameters
    ----------
    config : mapping or None
        The stream's configuration, or None if it has yet to be created.
    note : callable
        Is given the key of each field that is left out.

    Attributes
    ----------
    has_readings : bool
        Whether a payload has been the reading of a single tag.
    """

    def __init__(self, config: Mapping[str, Any] | None, note: Callable[[str], None]) -> None:
        self._note = note
        self._dim = config["dim"] if config else None
        self._is_complex = bool(config and config["dtype"] == "complex")
        self._channels = set((config and config["channels"]) or ())
        self._takes_readings = not config or config["period"] is not None or self._dim == 1
        self.has_readings = False

    def decode(self, payload: bytes, tag: str, received: float) -> list[Object] | Array:
        """Objects with their times, or bare rows. Raises a ServiceError that says what is wrong.

        >>> decode = Decoder(None, print).decode
        >>> decode(b"21.5", "level", 7.0), decode(b'{"value": 3, "time": 5}', "level", 7.0)
        ([{'level': 21.5, 'time': 7.0}], [{'level': 3, 'time': 5}])
        >>> decode(b'{"pump": {"on": true, "make": "Acme"}, "flow": 2}', "level", 7.0)
        pump.make
        [{'pump.on': 1, 'flow': 2, 'time': 7.0}]
        """
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise ServiceError("too_large", f"it is over {MAX_PAYLOAD_BYTES >> 20} MB")
        value = wire.parse_json(payload)
        if type(value) is dict:
            return [self._object(value, tag, received)]
        if type(value) in (int, float, bool):
            return [self._object({"value": value}, tag, received)]
        if type(value) is not list:
            raise ServiceError("not_a_number", "it is no number, object or array")
        if value and all(type(item) is dict for item in value):
            # Equal values at equal times would be taken for a redelivery.
            return [self._object(item, tag, received + i * 1e-6) for i, item in enumerate(value)]
        return wire.to_rows(value, self._dim, self._is_complex)

    def _object(self, fields: Object, tag: str, received: float) -> Object:
        time = fields.pop(wire.TIME, None)
        for key in sorted(wire.TIME_LIKE.intersection(fields) - self._channels):
            if seconds := wire.unix_seconds(fields[key]):  # Devices cannot be told what to call it.
                del fields[key]
                time = seconds if time is None else time
        if not _NUMBERS.issuperset(map(type, fields.values())):
            fields = self._numbers_of(wire.flatten(fields))
        if not fields:
            raise ServiceError("empty_frame", "it holds no numbers")
        if len(fields) == 1 and "value" in fields and "value" not in self._channels:
            if not self._takes_readings:
                raise ServiceError(
                    "wrong_shape", "it is one tag's reading, and the stream has no period"
                )
            if tag == wire.TIME:
                raise ServiceError("wrong_shape", f"no channel can be named {tag!r}")
            fields, self.has_readings = {tag: fields["value"]}, True
        fields[wire.TIME] = received if time is None else time
        return fields

    def _numbers_of(self, fields: Object) -> Object:
        """Labels such as a unit are left out. Text in a channel stays, for the stream to refuse."""
        numbers = {}
        for key, value in fields.items():
            if type(value) is bool:
                numbers[key] = int(value)
            elif type(value) in _NUMBERS or key in self._channels:
                numbers[key] = value
            else:
                self._note(key)
        return numbers
