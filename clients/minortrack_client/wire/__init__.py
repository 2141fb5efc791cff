"""The wire format that the service and its clients share. docs/protocol.md describes it."""

from minortrack_client.wire.arrays import dumps, from_pairs, loads, to_pairs
from minortrack_client.wire.errors import CLOSE_REFUSED, CLOSE_RETRY, STATUS, ServiceError
from minortrack_client.wire.frames import (
    DTYPES,
    decode_binary,
    decode_text,
    encode_binary,
    parse_json,
    to_rows,
)

__all__ = [
    "CLOSE_REFUSED",
    "CLOSE_RETRY",
    "DTYPES",
    "STATUS",
    "ServiceError",
    "decode_binary",
    "decode_text",
    "dumps",
    "encode_binary",
    "from_pairs",
    "loads",
    "parse_json",
    "to_pairs",
    "to_rows",
]
