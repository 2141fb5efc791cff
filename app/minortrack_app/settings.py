"""The server's settings. Each is an option of `minortrack serve`, and MINORTRACK_<NAME>."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

MB = 2**20

_DATA_HOME = Path(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"))  # noqa: PTH111


class StartupError(Exception):
    """Why the server cannot start with these settings."""


def _option(panel: str, description: str, **checks: Any) -> Any:
    return typer.Option(help=description, rich_help_panel=panel, **checks)


def _limit(description: str) -> Any:
    return _option("Limits", description, min=1)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/operations.md explains each."""

    host: Annotated[str, _option("Server", "Any address but loopback needs a token.")] = "127.0.0.1"
    port: Annotated[int, _option("Server", "0 picks a free port.", min=0, max=65535)] = 8000
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _option("Server", "The least that is logged.")
    ] = "info"

    data_dir: Annotated[Path, _option("Storage", "Where streams are kept.")] = (
        _DATA_HOME / "minortrack"
    )
    journal: Annotated[
        str | None, _option("Storage", "Keep streams in NATS, shared with other servers: nats://…")
    ] = field(default=None, repr=False)
    journal_replicas: Annotated[
        int, _option("Storage", "How many NATS nodes hold that journal.", min=1, max=5)
    ] = 3
    durability: Annotated[
        Literal["process", "power"],
        _option("Storage", "What a reply survives in SQLite: power loss, or a killed process."),
    ] = "power"
    checkpoint_mb: Annotated[
        float, _option("Storage", "Checkpoint a stream after this much journal.", min=0)
    ] = 4
    idle_seconds: Annotated[
        float, _option("Storage", "Drop an unused stream from memory after this long.", min=0)
    ] = 600

    token: Annotated[str | None, _option("Access", "The token that may do everything.")] = field(
        default=None, repr=False
    )
    read_token: Annotated[str | None, _option("Access", "A token that may only read.")] = field(
        default=None, repr=False
    )
    allowed_hosts: Annotated[
        str, _option("Access", "More Host names to answer without a token, comma-separated.")
    ] = ""
    allowed_origins: Annotated[
        str, _option("Access", "Origins of other web pages that may call, comma-separated.")
    ] = ""
    ssl_certfile: Annotated[
        Path | None, _option("Access", "Serve TLS with this certificate.", exists=True)
    ] = None
    ssl_keyfile: Annotated[
        Path | None, _option("Access", "The certificate's private key.", exists=True)
    ] = None

    max_frame_mb: Annotated[int, _limit("The size of a frame or a request body.")] = 16
    max_frame_seconds: Annotated[int, _limit("The estimated work of a frame or a query.")] = 30
    max_snapshot_mb: Annotated[int | None, _limit("The size of an imported snapshot.")] = None
    max_dim: Annotated[int, _limit("Values in a vector: dim x window x (lags + 1).")] = 2048
    max_atoms: Annotated[int, _limit("Atoms in a dictionary.")] = 4096
    max_streams: Annotated[int, _limit("Streams, in memory or not.")] = 10_000
    max_connections: Annotated[int, _limit("Websockets and requests in progress.")] = 10_000
    max_producers: Annotated[int, _limit("Producers that a stream remembers.")] = 4096
    max_alarm_events: Annotated[int, _limit("Alarm events that a stream keeps.")] = 1000
    max_recordings: Annotated[
        int, _option("Limits", "Events of a stream whose samples are kept; 0 keeps none.", min=0)
    ] = 20
    max_memory_mb: Annotated[int, _limit("Memory for all streams and their work.")] = 4096
    max_buffer_mb: Annotated[int, _limit("Memory for all waiting frames and replies.")] = 128
    client_timeout_seconds: Annotated[
        float, _option("Limits", "How long a client may keep the server waiting.", min=0.1)
    ] = 30
    max_disk_mb: Annotated[int | None, _limit("The size of the journal's database.")] = None
