"""The wire format that the service and its clients share. docs/protocol.md describes it."""

from minortrack_client.wire.arrays import dumps, from_pairs, loads, to_pairs
from minortrack_client.wire.errors import CLOSE_REFUSED, CLOSE_RETRY, STATUS, ServiceError
from minortrack_client.wire.frames import (
    DTYPES,
    IQ_PARTS,
    check_count,
    decode_binary,
    decode_text,
    decode_timed,
    encode_binary,
    first_width,
    is_complex_type,
    parse_json,
    to_rows,
)
from minortrack_client.wire.objects import TIME, TIME_LIKE, Objects, flatten, has_objects
from minortrack_client.wire.times import check_times, parse_time, unix_seconds

__all__ = [
    "CLOSE_REFUSED",
    "CLOSE_RETRY",
    "DTYPES",
    "IQ_PARTS",
    "STATUS",
    "TIME",
    "TIME_LIKE",
    "Objects",
    "ServiceError",
    "check_count",
    "check_times",
    "decode_binary",
    "decode_text",
    "decode_timed",
    "dumps",
    "encode_binary",
    "first_width",
    "flatten",
    "from_pairs",
    "has_objects",
    "is_complex_type",
    "loads",
    "parse_json",
    "parse_time",
    "to_pairs",
    "to_rows",
    "unix_seconds",
]
