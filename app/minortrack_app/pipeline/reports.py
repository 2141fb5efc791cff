"""What a pipeline has learned, as the bodies of the REST calls. They hold numpy arrays."""

from typing import Annotated, cast

from minortrack.covariance import CentredMoments
from minortrack.dictionary import KPCADictionary
from minortrack.monitor.reconciliation import reconcile
from minortrack.samples import Array
from minortrack.tracker import MinorTracker, SignalTracker
from minortrack_app.pipeline.equations import describe_relations
from minortrack_app.pipeline.laws import LawBook
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.pipeline.results import (
    Counted,
    Flags,
    IntegerRows,
    Matrix,
    Numbers,
    Values,
    example,
)
from minortrack_client.wire import ServiceError

_LOOSE = 0.25
"""Past this eigenvalue, a relation of scaled channels misses by half of a channel's deviation."""


class Components(Counted):
    channels: Annotated[list[str], example(["flow_in", "flow_out", "level"])]
    components: Annotated[Matrix, example([[0.707, -0.707, 0.0]])]
    relations: Annotated[Matrix, example([[0.71, -0.704, 0.0]])]
    constants: Annotated[Numbers, example([0.0])]
    deviations: Annotated[Values, example([0.02])]
    equations: Annotated[list[str], example(["0.71·flow_in − 0.704·flow_out ≈ 0"])]
    signs: Annotated[Numbers, example([1.0])]
    eigenvalues: Annotated[Values, example([0.0004])]
    loose: Annotated[Flags, example([False])]
    state_matrix: Annotated[Matrix, example([[0.707], [-0.707], [0.0]])]
    mean: Annotated[Numbers, example([12.0, 12.1, 4.2])]
    scale: Annotated[Values, example([1.0, 1.01, 0.3])]


class Laws(Counted, LawBook):
    pass


class Cosines(Counted):
    cosines: Annotated[Values, example([0.9999996])]
    angles_deg: Annotated[Values, example([0.05])]
    subspace_angle_deg: Annotated[float, example(0.05)]
    tied: Annotated[Flags, example([False])]


class Dictionary(Counted):
    channels: Annotated[list[str], example(["x0", "x1"])]
    atoms: Annotated[Matrix, example([[0.6, 0.8], [1.0, 0.0]])]
    usage: Annotated[Values, example([0.7, 0.3])]


class Scores(Counted):
    residual: Annotated[Values, example([0.0012])]
    sparse_error: Annotated[Values | None, example([0.31])]
    score: Annotated[Values | None, example([0.2])]
    baseline_score: Annotated[Values | None, example([0.3])]


class Reconciled(Counted):
    rows: Annotated[Matrix, example([[12.0, 12.1, 4.2]])]


class Codes(Counted):
    indices: Annotated[IntegerRows, example([[4]])]
    values: Annotated[Matrix, example([[1.7]])]
    reconstruction: Annotated[Matrix, example([[1.0, 0.9, 4.2]])]
    sparse_error: Annotated[Values, example([0.31])]


def ready_tracker(pipeline: Pipeline) -> MinorTracker | SignalTracker:
    if not pipeline.tracker.is_ready_:
        config = pipeline.config
        count = config.width if config.subspace == "minor" else config.tracker["n_components"]
        raise _not_ready(pipeline, "tracker", f"more than {count} that vary")
    return pipeline.tracker


def with_covariance(tracker: MinorTracker | SignalTracker) -> MinorTracker:
    """The tracker, for a question that only the whole covariance can answer."""
    if isinstance(tracker, SignalTracker):
        message = 'this needs the covariance, which a stream with "subspace": "signal" lacks'
        raise ServiceError("not_enabled", message)
    return tracker


def ready_dictionary(pipeline: Pipeline) -> KPCADictionary:
    dictionary: KPCADictionary = pipeline.require("dictionary")
    if not dictionary.is_ready_:
        raise _not_ready(pipeline, "dictionary", f"{dictionary.block_size_} that vary")
    return dictionary


def normal_moments(pipeline: Pipeline, frozen: bool = False) -> CentredMoments:
    """Of the channels at one moment: as the monitor has them, or failing that the tracker.

    `frozen` asks for the monitor's baseline, in place of its adapting model.
    """
    monitor, dim = pipeline.monitor, pipeline.config.dim
    if monitor is None or not monitor.is_ready_:
        return CentredMoments.of(with_covariance(ready_tracker(pipeline))).last(dim)
    unknown = [j - monitor.n_features_in_ for j in monitor.ignored_channels_]
    return CentredMoments.of(monitor.baseline_ if frozen else monitor.normal_, unknown).last(dim)


def reconciled(pipeline: Pipeline, rows: Array) -> Reconciled:
    """Consecutive samples, with gaps filled and a faulty sensor's values replaced."""
    monitor = pipeline.monitor
    if monitor is not None and monitor.is_ready_ and pipeline.config.window == 1:
        return {"n_samples": pipeline.n_samples, "rows": monitor.reconcile(rows)}
    mended = reconcile(rows, normal_moments(pipeline, frozen=True))
    return {"n_samples": pipeline.n_samples, "rows": mended}


def components(pipeline: Pipeline) -> Components:
    tracker, names = ready_tracker(pipeline), pipeline.config.feature_names
    report = {
        "n_samples": pipeline.n_samples,
        "channels": names,
        "components": tracker.components_,
        "eigenvalues": tracker.eigenvalues_,
        "mean": tracker.mean_,
        "scale": tracker.scale_,
    }
    if isinstance(tracker, SignalTracker):  # Principal components state no relations.
        empty = ("relations", "constants", "deviations", "equations", "loose", "state_matrix")
        report["signs"] = [1.0] * len(tracker.eigenvalues_)
        return cast(Components, report | dict.fromkeys(empty, ()))
    report["state_matrix"] = tracker.state_matrix_
    report["loose"] = (tracker.eigenvalues_ > _LOOSE) & pipeline.config.tracker["scale"]
    return cast(Components, report | describe_relations(tracker, names))


def direction_cosines(pipeline: Pipeline, reference: Array | None = None) -> Cosines:
    tracker = ready_tracker(pipeline)
    if reference is None and isinstance(tracker, SignalTracker):
        message = "a signal tracker knows no exact eigenvectors; POST a reference to compare with"
        raise ServiceError("not_enabled", message)
    try:
        alignment = tracker.alignment(reference)
    except ValueError as error:
        raise ServiceError("invalid_request", str(error)) from None
    return cast(Cosines, {"n_samples": pipeline.n_samples, **alignment._asdict()})


def dictionary(pipeline: Pipeline) -> Dictionary:
    model = ready_dictionary(pipeline)
    return {
        "n_samples": pipeline.n_samples,
        "channels": pipeline.config.feature_names,
        "atoms": model.components_,
        "usage": model.usage_,
    }


def scores(pipeline: Pipeline, rows: Array) -> Scores:
    """Score samples without learning them. A model that is off or not ready gives None."""
    tracker, vectors = ready_tracker(pipeline), pipeline.vectors_of(rows)
    report: Scores = {
        "n_samples": pipeline.n_samples,
        "residual": tracker.residuals(vectors),
        "sparse_error": None,
        "score": None,
        "baseline_score": None,
    }
    if pipeline.dictionary is not None and pipeline.dictionary.is_ready_:
        report["sparse_error"] = pipeline.dictionary.sparse_errors(
            pipeline.tracker.standardize(vectors)
        )
    if pipeline.monitor is not None and pipeline.monitor.is_ready_:
        diagnosis = pipeline.monitor.diagnose(vectors)
        report["score"], report["baseline_score"] = diagnosis.score, diagnosis.baseline_score
    return report


def codes(pipeline: Pipeline, rows: Array) -> Codes:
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
