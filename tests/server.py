"""A real `minortrack serve` process on a free loopback port, for tests and benchmarks."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tests.forked import Forked

COMMAND = [sys.executable, "-c", "from minortrack_app.cli import main; main()"]
FIRST_COMPILE_SECONDS = 400


class Server:
    """Use as `with Server(tmp_path, max_dim=8) as server:`. Keywords are the server's settings.

    `url` and `ws_url` are its addresses, and `http` an httpx client that sends its token.
    After `kill` or `stop`, `start` brings it back on the same port and folder.

    Without a `command`, and if `forks`, it saves the seconds that a new interpreter takes.
    """

    forks = False

    def __init__(self, data_dir, *, command=None, **settings):
        self.data_dir = Path(data_dir)
        self.command = command
        self.settings = {"port": 0, **settings}
        self.process = None
        self.http = None
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115

    @property
    def log(self):
        """All that the server has written, over every start."""
        return Path(self._log.name).read_text()

    @property
    def port(self):
        return self.settings["port"]

    def start(self, all_kernels=True):
        """Returns once it is ready and, unless told otherwise, has compiled every kernel."""
        settings = {"data_dir": self.data_dir, **self.settings}
        options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MINORTRACK_")}
        logged = len(self.log)
        if self.forks and self.command is None:
            self.process = Forked(["serve", *options], environment, self._log.name)
        else:
            command, output = [*(self.command or COMMAND), "serve", *options], self._log
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        deadline = time.monotonic() + FIRST_COMPILE_SECONDS
        while True:
            log = self.log[logged:]
            ready = re.search(r"Ready at (https?)://\S+:(\d+)\s", log)
            is_compiling = "more kernels" in log and "All kernels" not in log
            if ready and not (all_kernels and is_compiling):
                break
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log[logged:]}")
            time.sleep(0.02)
        self.settings["port"] = int(ready[2])
        self.url = f"{ready[1]}://127.0.0.1:{self.port}"
        self.ws_url = self.url.replace("http", "ws")
        if self.http is None:
            token = self.settings.get("token")
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            self.http = httpx.Client(
                base_url=self.url, headers=headers, timeout=60, trust_env=False
            )
        return self

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        """SIGKILL."""
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        """SIGSTOP for the length of a block: its sockets stay open, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception):
        if self.process is not None:
            self.kill()
        if self.http is not None:
            self.http.close()
        self._log.close()
