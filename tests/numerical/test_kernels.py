"""Sizes on both sides of each switch between kernels, with the values that strain each kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import reference
from support import assert_canonical, assert_identical, assert_same, linked, with_correlations

SPECTRA = {
    "even": lambda k: np.linspace(0.95, 0.05, k),
    "equal": lambda k: np.full(k, 0.6),
    "two clusters": lambda k: np.where(np.arange(k) < k // 2, 0.9, 0.3),
    "near ties": lambda k: 0.8 - 1e-15 * np.arange(k) ** 2,
    "close pairs": lambda k: 0.9 - 0.8 * (np.arange(k) // 2) / k - 1e-12 * (np.arange(k) % 2),
    "graded": lambda k: 0.99 * np.logspace(0, -9, k),
    "mostly zero": lambda k: np.r_[0.9, 0.5, np.zeros(k - 2)],
}


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("k", [53, 54, 97, 200])
@pytest.mark.parametrize("solver", ["auto", "eigh"])
def test_many_pairs(spectrum, k, solver):
    rho = SPECTRA[spectrum](k)
    x, y = with_correlations(rho, 2 * k + 30)
    result = cancor.fit(x, y, solver=solver)
    assert_allclose(result.correlations, rho, 0, 1e-11)
    assert_canonical(result, x, y, 1e-9)


def test_more_pairs_than_one_product_merges():
    x, y = linked(1500, 530, 540)
    result = cancor.fit(x, y)
    assert_canonical(result, x, y, 1e-9)
    assert_identical(result, cancor.fit(x, y, threads=1))


@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (2, 1), (2, 2), (1, 3), (4, 3), (4, 5), (7, 6), (8, 8), (8, 9)]
)
@pytest.mark.parametrize("n", [255, 257, 40_003])
@pytest.mark.parametrize("kind", ["f8", "f4", "i2"])
def test_long_narrow_tables(p, q, n, kind):
    x, y = ((100 * side).astype(kind) for side in linked(n, p, q))
    expected = reference.cca(x, y)
    assert_same(cancor.fit(x, y), expected)
    assert_same(cancor.fit(np.asfortranarray(x), y), expected)
    assert_same(cancor.fit(x, np.asfortranarray(y)), expected)
    assert_same(cancor.fit(x[::-1], np.repeat(y, 2, 0)[::-2]), expected)
    assert_same(cancor.fit(x[::-1, ::-1], y[::-1]), reference.cca(x[:, ::-1], y))


@pytest.mark.parametrize("row", [0, 255, 256, 1000, 1002])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(1003) % 3], ids=["plain", "weighted"])
def test_one_row_can_break_a_dependence_of_narrow_columns(row, weights):
    x, y = linked(1003, 3, 2)
    x -= x.mean(1, keepdims=True)
    assert cancor.fit(x, y, sample_weight=weights).x.rank == 2
    x[row, 0] += 1e-7
    assert cancor.fit(x, y, sample_weight=weights).x.rank == 3


@pytest.mark.parametrize("row", [0, 301, 999])
def test_one_row_of_a_long_narrow_table_counts(row):
    x, y = linked(1000, 2, 2)
    x[:, 1] = 1e-200 * (np.arange(1000) == row)
    assert cancor.fit(x, y).x.rank == 2
    y[row, 1] = np.nan
    with pytest.raises(ValueError, match=f"row {row}, column 1"):
        cancor.fit(x, y)


@pytest.mark.parametrize("rows", [1, 4, 5, 16, 17, 300, 9000])
@pytest.mark.parametrize(
    ("p", "q", "k"), [(1, 1, 1), (3, 30, 2), (15, 9, 1), (70, 4, 3), (30, 27, 27), (210, 70, 66)]
)
@pytest.mark.parametrize("confounds", [0, 2])
def test_new_rows_are_mapped_by_regression(rows, p, q, k, confounds):
    x, y = linked(300 + rows, p, q)
    given = linked(300 + rows, 2, 1, seed=5)[0][:, :confounds]
    old, new = ({"confounds": part} if confounds else {} for part in (given[:300], given[300:]))
    result = cancor.fit(x[:300], y[:300], k, reg=0.2, **old)

    def fitted(values, *predictors):
        design = np.column_stack([np.ones(len(values)), given, *predictors])
        return design @ np.linalg.lstsq(design[:300], values[:300])[0]

    scores = (x - fitted(x)) @ result.x.weights
    predicted = reference.prediction(
        scores, y, result.x.std_weights, 0.2, True, given, train=slice(300)
    )
    for layout in (x[300:], np.asfortranarray(x[300:]), x[300:].astype(">f8")):
        assert_allclose(result.x.transform(layout, **new), scores[300:], 0, 1e-10)
        assert_allclose(result.predict(layout, **new), predicted[300:], 0, 1e-9)
    restored = result.x.inverse_transform(scores[300:], **new)
    assert_allclose(restored, fitted(x, scores)[300:], 0, 1e-9)
    assert_array_equal(result.predict(x[300:], **new), result.predict(x[300:], threads=1, **new))

    x[-1, -1] = np.nan
    absent = np.isnan(result.predict(x[300:], missing="nan", **new))
    assert absent[-1].all()
    assert not absent[:-1].any()
    with pytest.raises(ValueError, match=f"row {rows - 1}, column {p - 1}"):
        result.predict(x[300:], **new)


def test_a_score_keeps_its_accuracy_beside_one_heavy_row():
    x, y = linked(200, 3, 3)
    result, weights = cancor.fit(x, y), np.where(np.arange(200) == 150, 1e15, 1)
    u, v = (scores - scores[150] for scores in result.transform(x, y))
    expected = (u * v).sum(0) / np.sqrt((u * u).sum(0) * (v * v).sum(0))
    assert_allclose(result.score(x, y, sample_weight=weights), expected, 0, 1e-11)


@pytest.mark.parametrize("reg", [0, 0.1])
@pytest.mark.parametrize(("p", "q"), [(3, 2), (70, 60), (5, 130)])
def test_a_covariance_is_accepted_exactly_if_it_is_semidefinite(p, q, reg):
    rng = np.random.default_rng(p)
    joints, valid = [], []
    for smallest in (0.3, 1e-7, 0, -1e-7, -0.3):
        for first, last in ((0, p), (p, p + q), (0, p + q)):  # Where that eigenvector lies.
            direction = np.zeros(p + q)
            direction[first:last] = rng.standard_normal(last - first)
            basis = np.linalg.qr(np.c_[direction, rng.standard_normal((p + q, p + q - 1))]).Q
            joints.append(basis * np.r_[smallest, rng.uniform(1, 2, p + q - 1)] @ basis.T)
            valid.append(smallest >= 0)
    joints = np.array(joints)
    blocks = joints[:, :p, :p], joints[:, p:, p:], joints[:, :p, p:]
    assert list(cancor.fit_cov(*blocks, reg=reg, on_error="nan").ok) == valid
    with pytest.raises(ValueError, match=r"problem 9: Sxx is not positive semidefinite"):
        cancor.fit_cov(*blocks, reg=reg)


@pytest.mark.parametrize("units", [1e170, 1e-170])
def test_predictions_between_extreme_units(units):
    x, y = linked(50, 3, 3)
    predicted = cancor.fit(x / units, y * units).predict(x / units)
    assert_allclose(predicted / units, cancor.fit(x, y).predict(x))


def test_equal_correlations_at_a_power_of_two():
    """There, the shift of the QL iteration is below the rounding of the values that it shifts."""
    planes = np.linalg.qr(np.random.default_rng(0).standard_normal((100_000, 4, 2))).Q
    result = cancor.fit_cov(np.eye(4), np.eye(4), 0.5 * planes @ planes.mT, 2)
    assert_allclose(result.correlations, 0.5, 0, 1e-14)


@pytest.mark.parametrize("size", [30, 54, 192])
def test_correlations_that_span_a_hundred_orders(size):
    values = np.logspace(0, -100, size)
    cross = 0.4 * np.diag(values) + 0.1 * np.diag(values[1:], 1)
    result = cancor.fit_cov(np.eye(size), np.eye(size), cross)
    assert_allclose(result.correlations, np.linalg.svd(cross).S, 0, 1e-14)
