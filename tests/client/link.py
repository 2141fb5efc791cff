"""A loopback relay in front of a test server, which can lose replies and break."""

import contextlib
import socket
import threading
import time


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Link:
    """While `mute`, the server's replies are lost. While `down`, no one can connect.

    `bytes_per_second` slows what is sent to the server. `relayed` is all that has come back.
    """

    def __init__(self, port):
        self.mute = self.down = False
        self.bytes_per_second = float("inf")
        self.relayed = bytearray()
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with contextlib.suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near):
        with near, socket.create_connection(("127.0.0.1", self._port)) as far:
            if not self.down:
                self._sockets += [near, far]
                back = threading.Thread(target=self._relay, args=(far, near, True), daemon=True)
                back.start()
                self._relay(near, far, False)
                back.join()

    def _relay(self, source, target, from_server):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                time.sleep(0 if from_server else len(data) / self.bytes_per_second)
                if not (from_server and self.mute) or data.startswith(b"HTTP"):
                    target.sendall(data)
                    if from_server:
                        self.relayed += data
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Proxy(Link):
    """An HTTP proxy that leads only to the test server. `methods` are those that opened a link."""

    def __init__(self, port):
        super().__init__(port)
        self.methods = []

    def _relay(self, source, target, from_server):
        if not from_server:
            request = source.recv(1 << 16)
            self.methods.append(request.split()[0].decode())
            if request.startswith(b"CONNECT"):
                source.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                target.sendall(request.replace(b"http://127.0.0.1:%d" % self._port, b"", 1))
        super()._relay(source, target, from_server)
