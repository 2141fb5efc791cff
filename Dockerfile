# Any image with Python 3.11 or later, and its venv module, will do as the base.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
RUN python3 -m venv /opt/minortrack
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY clients clients
COPY app app
RUN /opt/minortrack/bin/pip install --no-cache-dir --constraint constraints.txt '.[mqtt,nats,notify]'

FROM ${BASE}
COPY --from=build /opt/minortrack /opt/minortrack
RUN useradd --uid 10001 minortrack && install -d -o minortrack -m 700 /data
USER minortrack
ENV PATH=/opt/minortrack/bin:$PATH \
    MINORTRACK_HOST=0.0.0.0 \
    MINORTRACK_PORT=8000 \
    MINORTRACK_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/data/kernels \
    XDG_STATE_HOME=/data/state

# A new volume starts with these kernels. On another CPU type, the first start adds its own.
RUN python -c "from minortrack_app.pipeline.warmup import compile_kernels; compile_kernels()"
VOLUME /data

EXPOSE 8000
# The port opens only once the server is ready, and a bare connection works with TLS too.
HEALTHCHECK --interval=10s --start-period=5m \
    CMD python -c "import os, socket; socket.create_connection(('127.0.0.1', os.environ['MINORTRACK_PORT']), 5)"
ENTRYPOINT ["minortrack"]
CMD ["serve"]
