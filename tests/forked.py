"""A `minortrack` command in a process that is forked with its imports and kernels loaded."""

import multiprocessing
import os
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


class Forked(_CONTEXT.Process):
    """It is started at once, and has the methods of a Popen. Its output is appended to `log`."""

    def __init__(self, arguments, environment, log):
        super().__init__(target=_run, args=(arguments, environment, log), daemon=True)
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired(self.name, timeout)
        return self.exitcode

    def send_signal(self, number):
        if self.is_alive():
            os.kill(self.pid, number)


def _run(arguments, environment, log):
    from minortrack_app.cli import main

    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    main()
