import numpy as np
import pytest
from numpy.testing import assert_allclose

import cancor
from support import linked

pytestmark = pytest.mark.parametrize("solver", ["auto", "eigh", "geneig"])
I2 = np.eye(2)


def test_diagonal_covariances(solver):
    result = cancor.fit_cov(np.diag([4, 1]), np.diag([1, 9]), np.diag([1.6, 1.5]), solver=solver)
    assert_allclose(result.correlations, [0.8, 0.5])
    assert_allclose(result.x.weights, np.diag([1 / 2, 1]), atol=1e-15)
    assert_allclose(result.y.weights, np.diag([1, 1 / 3]), atol=1e-15)
    assert_allclose(result.x.loadings, I2, atol=1e-15)
    assert result.n_samples is None


def test_pairs_change_places(solver):
    result = cancor.fit_cov(np.diag([4, 1]), np.diag([4, 9]), np.diag([1.6, 1.5]), solver=solver)
    assert_allclose(result.correlations, [0.5, 0.4])
    assert_allclose(result.x.weights, [[0, 1 / 2], [1, 0]], atol=1e-15)
    assert_allclose(result.y.weights, [[0, 1 / 2], [1 / 3, 0]], atol=1e-15)


def test_identical_sides(solver):
    result = cancor.fit_cov(I2, I2, I2, solver=solver)
    assert_allclose(result.correlations, 1)
    assert_allclose(result.x.weights.T @ result.y.weights, I2, atol=1e-15)
    assert_allclose(result.x.weights.T @ result.x.weights, I2, atol=1e-15)


@pytest.mark.parametrize("reg", [0, 1.0])
@pytest.mark.parametrize(
    ("sxx", "sxy"),
    [
        (I2, 1.2 * I2),
        ([[1, 2], [2, 1]], 0 * I2),
        ([[1, 1], [1, 1]], [[0.5, 0], [-0.5, 0]]),
        (np.diag([1, 0]), 0.1 * I2),
    ],
)
def test_an_impossible_covariance_is_an_error(solver, reg, sxx, sxy):
    with pytest.raises(ValueError, match="no joint covariance"):
        cancor.fit_cov(sxx, I2, sxy, solver=solver, reg=reg)


def test_only_linear_links_are_seen(solver):
    x = np.linspace(-1, 1, 41)
    result = cancor.fit(x, x**2, solver=solver)
    assert_allclose(result.correlations, 0, atol=1e-15)
    assert_allclose([scores.var(ddof=1) for scores in result.transform(x, x**2)], 1)


def test_correlation_matrices_give_standardised_weights(solver):
    x, y = linked(80, 3, 2)
    joint = np.corrcoef(x.T, y.T)
    result = cancor.fit_cov(joint[:3, :3], joint[3:, 3:], joint[:3, 3:], solver=solver)
    assert_allclose(result.x.weights, cancor.fit(x, y).x.std_weights)
