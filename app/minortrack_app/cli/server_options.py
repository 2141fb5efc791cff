"""Options for commands that talk to a server."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from minortrack_app.cli.command import CommandError

if TYPE_CHECKING:
    from minortrack_client import Client

C = TypeVar("C")

Stream = Annotated[str, typer.Argument(help="The stream's id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _option(description: str, envvar: str, **checks: Any) -> Any:
    return typer.Option(help=description, envvar=envvar, rich_help_panel="Server", **checks)


@dataclass(frozen=True)
class Server:
    url: Annotated[str, _option("Where it is.", "MINORTRACK_URL")] = "http://127.0.0.1:8000"
    token: Annotated[str | None, _option("Its token.", "MINORTRACK_TOKEN")] = field(
        default=None, repr=False
    )
    ca_file: Annotated[
        Path | None,
        _option("The TLS certificate to trust.", "MINORTRACK_CA_FILE", exists=True, dir_okay=False),
    ] = None

    def connect(self) -> "Client":
        from minortrack_client import Client

        return self.connect_with(Client)

    def connect_with(self, kind: Callable[..., C]) -> C:
        try:
            return kind(self.url, token=self.token, verify=self.ca_file or True)
        except ValueError as error:
            raise CommandError(str(error)) from error
