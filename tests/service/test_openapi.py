"""Requests generated from the OpenAPI description, both well-formed and not."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.service.helpers import Remote, plant

EXAMPLES = int(os.environ.get("MINORTRACK_TEST_EXAMPLES", "8"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
X = plant(400)[:, :3]
STREAMS = {
    "api-real": ({"dim": 3, "monitor": {"warmup": 100}}, X + (X[:, :1] > 12)),
    "api-complex": ({"dim": 3, "dtype": "complex", "missing": "impute"}, X + 1j * X[::-1]),
    "api-window": ({"dim": 3, "window": 4, "hop": 2}, X),
}


@pytest.fixture(scope="module")
def schema(server):
    loaded = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    loaded.config.update(base_url=server.url)
    return loaded


def prepared(server, name):
    stream, (config, rows) = Remote(server, name), STREAMS[name]
    if not stream.call("PUT", json=config).raise_for_status().json()["n_samples"]:
        stream.push(rows, dtype=rows.dtype.name)
    return stream


def exercise(server, operation):
    modes = list(schemathesis.GenerationMode)
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(cases, st.sampled_from([*STREAMS, None]))
    def run(case, name):
        stream = name and prepared(server, name)
        before = stream and stream.models()
        if stream and "stream_id" in (case.path_parameters or {}):
            case.path_parameters["stream_id"] = name
        response = case.call_and_validate(checks=CHECKS)
        if stream and response.status_code >= 400:
            assert stream.models() == before

    run()


def test_no_request_fails_the_server_or_changes_a_model_when_refused(server, schema):
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        exercise(server, operation)
