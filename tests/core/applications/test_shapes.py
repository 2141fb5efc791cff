import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from minortrack.applications import (
    CircleFit,
    EllipsoidFit,
    NotReadyError,
    NoUniqueSolutionError,
    PlaneFit,
)

SOFT_IRON = np.array([[55, 6, -3], [6, 45, 4], [-3, 4, 38]])
HARD_IRON = np.array([120, -300, 45])


def noise(*shape):
    return np.random.default_rng(5).normal(size=shape)


def sphere(n, dims=3):
    points = np.random.default_rng(0).normal(size=(n, dims))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def arc(n, degrees):
    angles = np.radians(np.linspace(0, degrees, n))
    return np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("dims", [2, 3, 6])
def test_plane_matches_the_svd(dims):
    rotation = np.linalg.qr(noise(dims, dims))[0]
    points = (noise(500, dims) * [0.1, *range(2, dims + 1)]) @ rotation + 5e6
    plane = PlaneFit()
    for part in np.split(points, [1, 40]):
        plane.partial_fit(part)
    centred = points - points.mean(axis=0)
    normal = np.linalg.svd(centred)[2][-1]
    normal *= np.sign(normal[np.abs(normal).argmax()])
    assert_allclose(plane.normal_, normal, atol=1e-10)
    assert_allclose(plane.offset_, normal @ points.mean(axis=0), rtol=1e-9)
    assert_allclose(plane.distances(points), centred @ normal, atol=1e-7)


@pytest.mark.parametrize("points", [arc(2000, 360), arc(2000, 60), sphere(2000)])
def test_circle_agrees_with_the_geometric_fit(points):
    points = 10 * points + 3 + 0.05 * noise(*points.shape)
    best = least_squares(
        lambda p: np.linalg.norm(points - p[1:], axis=1) - p[0], [10] + [3] * points.shape[1]
    )
    circle = CircleFit().fit(points)
    assert_allclose([circle.radius_, *circle.center_], best.x, atol=0.005)
    assert_allclose(circle.distances(points), best.fun, atol=0.001)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e17, 0), (1, 1e8)])
def test_exact_ellipsoid_in_any_unit_and_place(unit, origin):
    field = sphere(50)
    points = unit * (field @ SOFT_IRON + HARD_IRON + origin)
    ellipsoid = EllipsoidFit().fit(points)
    assert_allclose(ellipsoid.center_ / unit - origin, HARD_IRON, atol=1e-6)
    assert_allclose(ellipsoid.radii_ / unit, np.linalg.eigvalsh(SOFT_IRON)[::-1], 1e-8)
    assert_allclose(
        ellipsoid.axes_ @ SOFT_IRON, ellipsoid.radii_[:, None] / unit * ellipsoid.axes_, atol=1e-6
    )
    assert_allclose(ellipsoid.calibrate(points), field, atol=1e-8)


def test_a_magnetometer_that_rests_glitches_and_is_never_turned_over():
    field = sphere(8000)
    field = np.concatenate([np.tile(field[0], (2000, 1)), field[field[:, 2] > 0]])
    readings = field @ SOFT_IRON + HARD_IRON + 0.3 * noise(*field.shape)
    readings[4000] = 32767
    ellipsoid = EllipsoidFit().fit(readings)
    assert_allclose(ellipsoid.center_, HARD_IRON, atol=0.3)
    assert_allclose(ellipsoid.correction_ @ SOFT_IRON, np.eye(3), atol=0.01)


def test_an_ellipse_and_forgetting():
    before, after = sphere(3000, 2) * [3, 1], sphere(3000, 2) * [2, 5] + 1
    ellipse = EllipsoidFit(memory=100).fit(before)
    assert_allclose(ellipse.radii_, [3, 1])
    assert_allclose([*ellipse.partial_fit(after).radii_, *ellipse.center_], [5, 2, 1, 1], 1e-6)


STRAIGHT = np.outer(np.linspace(-9, 9, 500), [1, 2, 3])
FLAT_RING = np.column_stack([50 * arc(500, 360), np.zeros(500)])
SADDLE = np.column_stack([noise(500, 2), noise(500, 2).prod(axis=1)])


@pytest.mark.parametrize(
    ("fit", "points"),
    [
        (PlaneFit, STRAIGHT),
        (PlaneFit, STRAIGHT + 0.1 * noise(500, 3)),
        (PlaneFit, np.ones((50, 3))),
        (CircleFit, STRAIGHT[:, :2]),
        (CircleFit, FLAT_RING),
        (EllipsoidFit, FLAT_RING),
        (EllipsoidFit, FLAT_RING + 0.3 * noise(500, 3)),
        (EllipsoidFit, HARD_IRON + noise(500, 3)),
        (EllipsoidFit, SADDLE),
    ],
)
def test_points_that_fix_no_shape_are_said_to(fit, points):
    model = fit().fit(points)
    with pytest.raises(NoUniqueSolutionError, match="spread over more"):
        getattr(model, "normal_" if fit is PlaneFit else "center_")


def test_misuse_is_named():
    with pytest.raises(NotReadyError, match="needs 9 sample"):
        EllipsoidFit().fit(sphere(8)).calibrate(sphere(8))
    for points, message in [
        (sphere(50).T, "each point is a row"),
        (sphere(50)[:, :1], "2 to 16 coordinates"),
        (sphere(50) * 1j, "real"),
        (sphere(50) * 1e60, "within"),
    ]:
        with pytest.raises(ValueError, match=message):
            EllipsoidFit().fit(points)
