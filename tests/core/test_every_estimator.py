"""One suite of promises, kept by every estimator."""

import gc
import io
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from minortrack import (
    DelayEmbedding,
    KPCADictionary,
    MinorTracker,
    Monitor,
    RunningCovariance,
    SampleError,
    SignalTracker,
)
from minortrack.applications import CircleFit, EllipsoidFit, PlaneFit, TotalLeastSquares
from tests.core.strategies import wild_streams
from tests.core.tracker.naive import gaussian

STREAMING = [
    RunningCovariance(center=False),
    RunningCovariance(scale=True, missing="impute"),
    MinorTracker(),
    MinorTracker(method="past", center=True, scale=True, missing="impute"),
    MinorTracker(stride=50, center=True, missing="impute"),
    MinorTracker(solver="gradient", stride=3),
    SignalTracker(),
    SignalTracker(method="past", center=True, memory=200),
    KPCADictionary(),
    KPCADictionary(atom_update="ksvd", missing="impute"),
    Monitor(warmup=250),
    Monitor(warmup=250, lags=1, missing="impute"),
    DelayEmbedding(window=5, hop=7, missing="impute"),
]
every_estimator = pytest.mark.parametrize("estimator", STREAMING, ids=repr)
both_types = pytest.mark.parametrize("dtype", [float, complex])


def eventful_stream(estimator, dtype=float):
    """Samples with spikes, a stuck stretch, a fault and, where they are accepted, gaps."""
    X = gaussian([0.01, 0.1, 1, 2, 3, 4], 1500, dtype) + 2
    X[[2, 700]] *= 1e9
    X[800:950] = X[800]
    X[1200:1300, 1] += 8
    if estimator.missing == "impute":
        X[np.random.default_rng(0).random(X.shape) < 0.02] = np.nan
    return X


def feed(estimator, batches):
    """Every per-sample result of the batches, joined."""
    results = [estimator.update(batch) for batch in batches]
    if isinstance(estimator, RunningCovariance):  # it gives nothing for each sample
        return np.vstack([estimator.sample_mean_, estimator.scale_, estimator.covariance_])
    if isinstance(estimator, Monitor):
        results = [np.column_stack(result[:4]) for result in results]
    return np.concatenate(results)


@every_estimator
def test_an_estimator_that_is_dropped_leaves_no_arrays_behind(estimator):
    X = eventful_stream(estimator)
    feed(clone(estimator), [X])  # This loads the kernels.
    tracemalloc.start()
    try:
        feed(clone(estimator), [X])
        gc.collect()
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        assert not tracemalloc.take_snapshot().filter_traces([arrays]).traces
    finally:
        tracemalloc.stop()


@every_estimator
@both_types
@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 1500), max_size=30).map(sorted) | st.just(range(1, 1500)))
def test_framing_changes_nothing(estimator, dtype, cuts):
    X, whole, cut = eventful_stream(estimator, dtype), clone(estimator), clone(estimator)
    assert_array_equal(feed(cut, np.split(X, cuts)), feed(whole, [X]))
    assert_equal(cut.get_state(), whole.get_state())


@every_estimator
@both_types
@pytest.mark.parametrize("cut", [1, 9, 131, 249, 701, 1250])
def test_a_saved_model_continues_bit_for_bit(estimator, dtype, cut):
    X, original, file = eventful_stream(estimator, dtype), clone(estimator), io.BytesIO()
    original.update(X[:cut])
    np.savez(file, allow_pickle=False, **original.get_state())
    file.seek(0)
    restored = type(original)(**original.params_).start(6, dtype).set_state(dict(np.load(file)))
    unpickled = pickle.loads(pickle.dumps(original))
    expected = feed(original, [X[cut:]])
    for copy in restored, unpickled:
        assert_array_equal(feed(copy, [X[cut:]]), expected)
        assert_equal(copy.get_state(), original.get_state())


@every_estimator
@settings(max_examples=25)
@given(data=st.data())
def test_no_accepted_input_gives_nan(estimator, data):
    is_model = not isinstance(estimator, DelayEmbedding)
    X = data.draw(wild_streams((1, 2, 5), gaps=is_model and estimator.missing == "impute"))
    model = clone(estimator)
    assert np.isfinite(feed(model, [X])).all()
    assert all(np.isfinite(array).all() for array in model.get_state().values())


@every_estimator
def test_memory_is_bounded_and_input_is_untouched(estimator):
    X, model = eventful_stream(estimator), clone(estimator)
    model.update(X)
    size = len(pickle.dumps(model))
    feed(model, [X] * 10)
    assert len(pickle.dumps(model)) < 1.01 * size
    assert_array_equal(X, eventful_stream(estimator))


@every_estimator
def test_any_array_layout_gives_the_same_result(estimator):
    X = eventful_stream(estimator)[:400]
    read_only = np.frombuffer(b" " + X.tobytes(), offset=1).reshape(X.shape)
    for layout in X.tolist(), np.asfortranarray(X), X.astype(">f8"), read_only, pd.DataFrame(X):
        assert_array_equal(feed(clone(estimator), [layout]), feed(clone(estimator), [X]))


@every_estimator
def test_separate_models_may_run_in_threads(estimator):
    X = eventful_stream(estimator)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: feed(clone(estimator), [X]), range(4)))
    assert_array_equal(results, [feed(clone(estimator), [X])] * 4)


@pytest.mark.parametrize("estimator", [MinorTracker(), KPCADictionary(), Monitor()], ids=repr)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2, 3], [4, np.nan, 6]], r'row 1, column 1 is missing \(NaN\); set missing="impute"'),
        ([[1, 2, -np.inf]], "row 0, column 2 is infinity"),
        ([[1, 2, 1e101]], r"largest accepted magnitude is 1e\+100"),
        (np.ma.masked_equal([[1, 2, -200]], -200), "row 0, column 2 is missing"),
        ([["1", "2", "3"]], "must be numbers"),
        ([[1, 2]], "X has 2 features, but .* is expecting 3"),
        ([[1, 2, 3j]], "complex samples given to a model that was started on real ones"),
    ],
)
def test_a_bad_batch_is_refused_whole(estimator, rows, message):
    model = clone(estimator)
    model.update(gaussian([1, 2, 3], 20))
    before = model.get_state()
    with pytest.raises(SampleError, match=message):
        model.update(rows)
    assert_equal(model.get_state(), before)


@every_estimator
def test_another_models_state_is_refused(estimator):
    with pytest.raises(ValueError, match="this model needs"):
        clone(estimator).start(3).set_state(clone(estimator).start(4).get_state())


@pytest.mark.parametrize("estimator", [MinorTracker(2), KPCADictionary(2)], ids=repr)
def test_pipelines_and_data_frames(estimator):
    frame = pd.DataFrame(gaussian([1, 2, 3, 4], 300), columns=list("abcd"))
    steps = make_pipeline(StandardScaler(), clone(estimator), LinearRegression())
    steps.set_output(transform="pandas").fit(frame, frame["a"])
    name = type(estimator).__name__.lower()
    assert list(steps[:-1].transform(frame).columns) == [f"{name}0", f"{name}1"]
    assert list(steps[1].feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="feature names should match"):
        steps[1].update(frame[list("badc")])


@every_estimator
def test_names_are_checked_in_a_series_and_survive_saving(estimator):
    frame = pd.DataFrame(gaussian([1, 2, 3], 20), columns=list("abc"))
    model, file = clone(estimator), io.BytesIO()
    model.update(frame.iloc[0])
    np.savez(file, allow_pickle=False, **model.get_state())
    file.seek(0)
    restored = clone(estimator).start(3).set_state(np.load(file))
    with pytest.raises(ValueError, match="feature names should match"):
        restored.update(frame.iloc[1][list("bac")])
    assert_array_equal(feed(restored, [frame.iloc[1]]), feed(model, [frame[1:2]]))


@pytest.mark.parametrize("dtype", ["Float64", "Int64", object])
def test_pandas_missing_values_are_gaps(dtype):
    frame = pd.DataFrame({"a": [1, pd.NA], "b": [2, 3]}, dtype=dtype)
    for rows in frame, frame.iloc[1], [pd.NA, 3]:
        assert MinorTracker(missing="impute").partial_fit(rows).n_imputed_ == 1
        with pytest.raises(SampleError, match="column 0 is missing"):
            MinorTracker().update(rows)


def expected_failures(estimator):
    if isinstance(estimator, CircleFit | EllipsoidFit | PlaneFit):
        return {}
    failures = {"check_complex_data": "complex samples are supported, not refused"}
    if isinstance(estimator, TotalLeastSquares):
        failures["check_array_api_input"] = "its inputs are collinear, which fixes no solution"
    return failures


@parametrize_with_checks(
    [
        RunningCovariance(),
        MinorTracker(),
        MinorTracker(method="past", solver="gradient", center=True, scale=True, missing="impute"),
        SignalTracker(),
        KPCADictionary(max_iter=3),
        Monitor(),
        TotalLeastSquares(),
        PlaneFit(),
        CircleFit(),
        EllipsoidFit(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conformance(estimator, check):
    check(estimator)
