"""The one stored format, for journal entries, checkpoints and snapshots. It holds no code.

    "minortrack" | version: u16 | header length: u32 | header: JSON | arrays | CRC-32: u32

Numbers are little-endian. The header's "arrays" gives each array's name, type and shape, in order.
"""

import io
import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from minortrack.samples import Array
from minortrack_app.streams.storage.upgrade import FORMAT_VERSION, check_version
from minortrack_client import wire

_MAGIC = b"minortrack"
_PREFIX = struct.Struct(f"<{len(_MAGIC)}sHI")
_CHECKSUM = struct.Struct("<I")


class Contents(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Array]
    """They are read-only views of the data."""
    version: int


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    text = wire.dumps({**header, "arrays": layout})
    parts: list[Any] = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(text)), text]
    parts += [array.ravel().data for array in arrays.values()]
    packed, checksum = io.BytesIO(), 0
    for part in parts:  # One join would hold the GIL for as long as it copies them all.
        packed.write(part)
        checksum = zlib.crc32(part, checksum)
    packed.write(_CHECKSUM.pack(checksum))
    return packed.getvalue()


def unpack(data: bytes) -> Contents:
    """Raises a ValueError that says what is wrong."""
    if len(data) < _PREFIX.size + _CHECKSUM.size or not data.startswith(_MAGIC):
        raise ValueError("it does not begin as minortrack's data does")
    _, version, length = _PREFIX.unpack_from(data)
    check_version(version)
    body = memoryview(data)[: -_CHECKSUM.size]
    if _CHECKSUM.pack(zlib.crc32(body)) != data[len(body) :]:
        raise ValueError("its checksum is wrong, so it is damaged or cut short")
    offset = _PREFIX.size + length
    header = wire.loads(body[_PREFIX.size : offset])
    arrays = {}
    for name, dtype, shape in header.pop("arrays"):
        arrays[name] = np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return Contents(header, arrays, version)
