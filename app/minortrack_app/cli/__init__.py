"""The `minortrack` command."""

import typer

from minortrack_app.cli import serve

app = typer.Typer(no_args_is_help=True, pretty_exceptions_show_locals=False)
app.command(context_settings=serve.CONTEXT)(serve.serve)


@app.callback()
def _root() -> None:
    """Online minor-subspace tracking."""


def main() -> None:
    app(prog_name="minortrack")
