import numpy as np
import pytest

from edgetwin.identify.levenberg_marquardt import Point, minimise


def test_it_follows_rosenbrocks_valley_downhill_all_the_way():
    def at(x, _=None):
        residual = np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])
        return Point(x, residual, lambda: np.array([[-20 * x[0], 10], [-1, 0]]), None)

    path = minimise(at, at(np.array([-1.2, 1])), steps=100, tolerance=1e-20)
    assert path[-1].unknowns == pytest.approx([1, 1])
    assert np.all(np.diff([point.cost for point in path]) < 0)


def test_with_more_unknowns_than_residuals_it_takes_the_shortest_way_in_bounded_steps():
    def at(x, _=None):
        return Point(x, np.array([x.sum() - 6]), lambda: np.ones((1, 3)), None)

    path = minimise(at, at(np.zeros(3)), steps=20, tolerance=1e-20, reach=0.5)
    assert path[1].unknowns == pytest.approx(0.5)
    assert path[-1].unknowns == pytest.approx(2)
