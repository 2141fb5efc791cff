import numpy as np
import pytest

from minortrack import MinorTracker
from minortrack_app.pipeline.equations import describe_relations
from tests.core.applications.networks import metered_network, misfit_of

OPTIONS = [{}, {"center": True}, {"center": True, "scale": True}]


def relations_of(X, **options):
    names = [f"x{j}" for j in range(X.shape[1])]
    return names, describe_relations(MinorTracker(memory=None, **options).fit(X), names)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("noise", [0.1, 1e-4])
@pytest.mark.parametrize("turn", [1, np.exp(1j * np.arange(22))], ids=["real", "complex"])
def test_a_blend_of_many_channels_holds_as_printed(options, noise, turn):
    X = (metered_network(10, seed=0, noise=noise, n=500)[1] + 1000) * turn
    names, relations = relations_of(X, **options)
    for equation, deviation in zip(relations["equations"], relations["deviations"], strict=True):
        assert 0.9 * deviation < misfit_of(equation, names, X)[0] < 1.05 * deviation


@pytest.mark.parametrize("options", OPTIONS[1:], ids=str)
def test_constant_channels_are_named_with_their_values(options):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    X = np.c_[a, b, a + b + 0.01 * noise, np.full(500, 7.5), np.zeros(500), np.zeros(500) - 2]
    equations = relations_of(X, n_components=4, **options)[1]["equations"]
    assert sorted(equations[:3]) == ["x3 = 7.5", "x4 = 0", "x5 = −2"]
    assert equations[3].replace("0.578", "0.577") == "0.577·x0 + 0.577·x1 − 0.577·x2 ≈ 0"


def test_a_relation_times_its_sign_is_its_equation():
    names, relations = relations_of(metered_network(10, seed=0, n=500)[1], center=True)
    leads = [names.index(text.split("·")[1].split()[0]) for text in relations["equations"]]
    firsts = relations["relations"][np.arange(len(leads)), leads]
    assert (firsts < 0).any()
    assert (firsts * relations["signs"] > 0).all()
