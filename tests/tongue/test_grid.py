import numpy as np
import pytest

from aai_jax.data.tongue.grid import normal_grid


def arc(radius, points=60, degrees=(160, 0)):
    angles = np.radians(np.linspace(*degrees, points))
    return radius * np.stack([np.cos(angles), -np.sin(angles)], axis=1)


@pytest.mark.parametrize("mirror", [(1, 1), (-1, 1), (1, -1)])
def test_lines_are_radii_of_a_round_wall(mirror):
    grid = normal_grid(arc(60) * mirror)
    np.testing.assert_allclose(
        grid.measure(arc(45, degrees=(180, -20))[None] * mirror), 15, atol=0.1
    )
    np.testing.assert_allclose(grid.directions, -grid.origins / 60, atol=0.07)


def test_a_shaky_or_sparse_trace_gives_nearly_the_same_lines():
    clean = normal_grid(arc(60))
    for wall in (arc(60, 200) + np.random.default_rng(0).normal(0, 0.7, (200, 2)), arc(60, 7)):
        grid = normal_grid(wall)
        assert np.abs(grid.directions - clean.directions).max() < 0.1
        assert np.abs(grid.origins - clean.origins).max() < 3.5


def test_lines_stay_in_order_round_a_sharp_corner():
    grid = normal_grid(np.array([[0.0, 0], [70, 0], [70, 70]]))
    steps = np.diff(grid.points(np.full(13, 35.0)), axis=0)
    assert (np.sum(steps * np.diff(grid.origins, axis=0), axis=1) > 0).all()


def test_points_and_distances_are_inverses():
    grid, distances = normal_grid(arc(60)), np.random.default_rng(0).uniform(0, 30, (4, 13))
    np.testing.assert_allclose(grid.distances(grid.points(distances)), distances)


def test_gaps_are_bridged_but_ends_are_not_extended():
    contour = arc(45, degrees=(90, -20))
    contour[20:22] = np.nan
    distances = normal_grid(arc(60)).measure(contour[None])[0]
    assert np.isnan(distances[:5]).all()
    np.testing.assert_allclose(distances[6:], 15, atol=0.1)
