"""The service's peer: a plain FastAPI socket, one eigendecomposition a sample, no storage."""

import socket
import sys

import numpy as np
import uvicorn
from fastapi import FastAPI, WebSocket
from threadpoolctl import threadpool_limits

COMMAND = [sys.executable, "-m", "benchmarks.service_peer"]

app = FastAPI()


@app.websocket("/v1/streams/{name}/ws")
async def push(websocket: WebSocket, name: str, dim: int):
    await websocket.accept()
    R, minor = np.eye(dim), np.eye(dim)[:, :4]
    async for frame in websocket.iter_bytes():
        residuals = []
        for x in np.frombuffer(frame).reshape(-1, dim):
            y = x @ minor
            residuals.append(float(y @ y))
            R = 0.999 * R + np.outer(x, x)
            minor = np.linalg.eigh(R)[1][:, :4]
        await websocket.send_json({"residual": residuals})


def serve():
    with socket.create_server(("127.0.0.1", 0)) as listener, threadpool_limits(1):
        print(f"Ready at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        config = uvicorn.Config(app, log_level="warning", ws_per_message_deflate=False)
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    serve()
