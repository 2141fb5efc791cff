"""Starting the service, and stopping it cleanly."""

import asyncio
import contextlib
import ctypes
import gc
import logging
import os
import platform
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from minortrack.numerics.jit import has_disk_cache
from minortrack_app.api.access import Access
from minortrack_app.api.app import create_app
from minortrack_app.api.connections import LingeringProtocol, drop_stalled
from minortrack_app.journal import open_journal
from minortrack_app.pipeline import warmup
from minortrack_app.process import allow_open_files, set_up_logging
from minortrack_app.settings import MB, Settings, StartupError
from minortrack_app.streams.registry import Registry

log = logging.getLogger(__name__)

_GRACE_SECONDS = 0.4
_MODEL_THREADS = 32  # With more than cores, a few heavy streams cannot take them all.
_SWITCH_SECONDS = 0.0005  # A thread waits at most this long for the GIL.


def run(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises StartupError."""
    set_up_logging(settings.log_level)
    sys.setswitchinterval(_SWITCH_SECONDS)
    allow_open_files()
    _return_freed_memory()
    loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with threadpool_limits(1), asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(_serve(settings))
        # All is saved. A thread that is still at work cannot be cancelled, and is not awaited.
        leaving = threading.Timer(0.2, os._exit, [0])
        leaving.start()
    leaving.cancel()


async def _serve(settings: Settings) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MODEL_THREADS, "model"))
    async with contextlib.AsyncExitStack() as stack:
        journal = await open_journal(settings)
        stack.push_async_callback(journal.close)
        registry = Registry(journal, settings)
        server = _Server(_configure(create_app(registry, Access(settings), settings), settings))
        listener = stack.enter_context(_bind(settings.host, settings.port))
        stack.callback((await _compile(registry.compiling)).cancel)
        log.info("Restored %d streams", await registry.restore())
        stack.push_async_callback(registry.close)
        stack.callback(asyncio.create_task(registry.tend()).cancel)
        watching = drop_stalled(server.server_state.connections, settings.client_timeout_seconds)
        stack.callback(asyncio.create_task(watching).cancel)
        await server.serve([listener])
        log.info("Stopping")
    log.info("Stopped")


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or []:
            host, port = listener.getsockname()[:2]
            scheme = "https" if self.config.is_ssl else "http"
            log.info("Ready at %s://%s:%d", scheme, f"[{host}]" if ":" in host else host, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        """A polite close never ends if the client does not read."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's, this does not raise the signal again: streams are yet to be saved."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self.handle_exit)
        yield


def _configure(app: FastAPI, settings: Settings) -> uvicorn.Config:
    if settings.ssl_keyfile and not settings.ssl_certfile:
        raise StartupError("ssl_keyfile needs ssl_certfile")
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws=LingeringProtocol,
        ws_max_size=settings.max_frame_mb * MB,
        ws_per_message_deflate=False,
        ws_ping_timeout=None,  # A pong can lie behind any amount of waiting frames.
        timeout_graceful_shutdown=_GRACE_SECONDS + 0.1,  # type: ignore[arg-type]
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
    )
    try:
        config.load()
    except OSError as error:
        raise StartupError(f"cannot use the TLS certificate and key: {error}") from None
    return config


def _bind(host: str, port: int) -> socket.socket:
    """Take the port before the slow steps. Nobody can connect until uvicorn listens on it."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise StartupError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    return listener


def _return_freed_memory() -> None:
    """Left to itself, glibc keeps an evicted stream's memory in the heap of each thread."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        # A batch stays below the mmap threshold, or each copy of it would fault its pages in.
        for option, value in ((trim_threshold, 16 * MB), (mmap_threshold, 3 * MB), (arena_max, 2)):
            ctypes.CDLL(None).mallopt(option, value)


async def _compile(compiling: asyncio.Lock) -> asyncio.Task[None]:
    """Get the usual kernels ready. The task holds `compiling` until the others are ready too."""

    def report(done: int, total: int) -> None:
        if done:
            log.info("Compiled %d of %d groups of kernels", done, total)
        else:
            log.info("Compiling kernels for this machine. Only a first start does this")

    async def finish() -> None:
        try:
            if others:
                await asyncio.to_thread(warmup.compile_kernels, others, report)
                gc.freeze()
                log.info("All kernels are compiled")
        finally:
            compiling.release()

    if threading.current_thread() is threading.main_thread():  # Ctrl-C stops it at once.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Without a cache, the others would compile in this process, and slow the streams down.
    warmup.compile_kernels(warmup.USUAL + warmup.OTHERS * (not has_disk_cache()), report)
    if others := warmup.load_kernels(warmup.OTHERS):
        log.info("Complex streams, signal trackers and some queries wait for more kernels")
    gc.freeze()  # Full collections would walk numba's objects, and stall every stream.
    await compiling.acquire()
    return asyncio.create_task(finish())
