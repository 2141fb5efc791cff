"""What the server and the bridges set up for a process that runs for long."""

import contextlib
import logging


def set_up_logging(level: str) -> None:
    """Log to standard error: this project from `level` up, and libraries from warnings up."""
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s")
    logging.getLogger("minortrack_app").setLevel(level.upper())
    # Below warnings, uvicorn logs each websocket's query string, which may hold a token.
    logging.getLogger("uvicorn").setLevel(logging.WARNING)


def allow_open_files() -> None:
    """Raise the limit on open files, usually 1,024, as each connection is one."""
    with contextlib.suppress(ImportError, ValueError):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
