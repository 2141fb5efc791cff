"""What a pipeline has learned, as the bodies of the REST calls. They hold numpy arrays."""

from typing import Any

from minortrack.dictionary import KPCADictionary
from minortrack.samples import Array
from minortrack.tracker import MinorTracker
from minortrack_app.pipeline.equations import describe_relations
from minortrack_app.pipeline.models import Pipeline
from minortrack_client.wire import ServiceError

Report = dict[str, Any]


def ready_tracker(pipeline: Pipeline) -> MinorTracker:
    if not pipeline.tracker.is_ready_:
        need = f"more than {pipeline.config.width} that vary"
        raise _not_ready(pipeline, "tracker", need)
    return pipeline.tracker


def ready_dictionary(pipeline: Pipeline) -> KPCADictionary:
    dictionary: KPCADictionary = pipeline.require("dictionary")
    if not dictionary.is_ready_:
        raise _not_ready(pipeline, "dictionary", f"{dictionary.block_size_} that vary")
    return dictionary


def components(pipeline: Pipeline) -> Report:
    tracker, names = ready_tracker(pipeline), pipeline.config.feature_names
    return {
        "n_samples": pipeline.n_samples,
        "channels": names,
        "components": tracker.components_,
        "eigenvalues": tracker.eigenvalues_,
        "state_matrix": tracker.state_matrix_,
        "mean": tracker.mean_,
        "scale": tracker.scale_,
        **describe_relations(tracker, names),
    }


def direction_cosines(pipeline: Pipeline, reference: Array | None = None) -> Report:
    tracker = ready_tracker(pipeline)
    try:
        alignment = tracker.alignment(reference)
    except ValueError as error:
        raise ServiceError("invalid_request", str(error)) from None
    return {"n_samples": pipeline.n_samples, **alignment._asdict()}


def dictionary(pipeline: Pipeline) -> Report:
    model = ready_dictionary(pipeline)
    return {
        "n_samples": pipeline.n_samples,
        "channels": pipeline.config.feature_names,
        "atoms": model.components_,
        "usage": model.usage_,
    }


def scores(pipeline: Pipeline, rows: Array) -> Report:
    """Score samples without learning them. A model that is off or not ready gives None."""
    tracker, vectors = ready_tracker(pipeline), pipeline.vectors_of(rows)
    report: Report = {"n_samples": pipeline.n_samples, "residual": tracker.residuals(vectors)}
    report |= dict.fromkeys(["sparse_error", "score", "baseline_score"])
    if pipeline.dictionary is not None and pipeline.dictionary.is_ready_:
        report["sparse_error"] = pipeline.dictionary.sparse_errors(
            pipeline.tracker.standardize(vectors)
        )
    if pipeline.monitor is not None and pipeline.monitor.is_ready_:
        diagnosis = pipeline.monitor.diagnose(vectors)
        report |= {"score": diagnosis.score, "baseline_score": diagnosis.baseline_score}
    return report


def codes(pipeline: Pipeline, rows: Array) -> Report:
    model = ready_dictionary(pipeline)
    standardized = pipeline.tracker.standardize(pipeline.vectors_of(rows))
    indices, values = model.encode(standardized)
    return {
        "n_samples": pipeline.n_samples,
        "indices": indices,
        "values": values,
        "reconstruction": pipeline.tracker.unstandardize(model.reconstruct(standardized)),
        "sparse_error": model.sparse_errors(standardized),
    }


def _not_ready(pipeline: Pipeline, part: str, need: str) -> ServiceError:
    unit = "vectors" if pipeline.config.is_windowed else "samples"
    message = f"the {part} is not ready: it has had {pipeline.n_vectors} {unit}, and needs {need}"
    return ServiceError("not_ready", message)
