"""`tol`, and the products in float32 that it or a correction allows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cancor
import differential
import reference
from support import (
    EPS,
    assert_canonical,
    assert_identical,
    assert_same,
    linked,
    rotation,
    with_correlations,
)

MANY_COLUMNS = (1500, 261, 243)
MANY_ROWS = (12_001, 45, 38)


def in_float64(x, y, k=None, **options):
    return cancor.fit(x, y, k, solver="svd", **options)


def statistics_gap(result, exact):
    """The later correlations are not corrected, so the tests show which precision was used."""
    return np.abs(result.tests().chi2 / exact.tests().chi2 - 1)[:100].max()


@pytest.mark.parametrize("kappa", [1, 30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_pairs_of_many_columns_keep_the_default_bound(kappa, dtype):
    x, y = (
        (side * np.logspace(0, -np.log10(kappa), side.shape[1]) @ rotation(side.shape[1]))
        for side in linked(2000, 421, 390, strength=0.1)
    )
    x, y = x.astype(dtype), y.astype(dtype)
    result = cancor.fit(x, y, 1 if kappa > 1 else 9)
    assert_same(result, reference.cca(x, y), atol=1e-10)
    assert_canonical(result, x, y, atol=1e-11)
    assert_allclose(result.x.std, x.std(0, ddof=1, dtype=float), 1e-13)
    assert 1e-11 < statistics_gap(result, in_float64(x, y)) < 1e-5
    assert_identical(result, cancor.fit(x, y, len(result.correlations), threads=1))


@pytest.mark.parametrize("reg", [0.1, (0, 3.0)], ids=str)
def test_the_correction_keeps_penalties_weights_and_confounds(reg):
    x, y = linked(2500, 331, 300, strength=0.1)
    rng = np.random.default_rng(0)
    extras = {"sample_weight": rng.integers(0, 3, len(x)), "confounds": rng.random((len(x), 2))}
    assert_same(
        cancor.fit(x, y, 1, reg=reg, **extras), in_float64(x, y, 1, reg=reg, **extras), atol=1e-10
    )


@pytest.mark.parametrize("shape", [MANY_ROWS, MANY_COLUMNS], ids=str)
@pytest.mark.parametrize("tol", [1e-4, 1e-2])
def test_a_loose_tolerance_is_used_and_kept(shape, tol):
    x, y = linked(*shape, strength=0.1)
    result, exact = cancor.fit(x, y, tol=tol), in_float64(x, y)
    assert 1e-11 < np.abs(result.correlations - exact.correlations).max() < tol
    assert_canonical(result, x, y, atol=100 * tol)
    assert_identical(result, cancor.fit(x, y, tol=tol, threads=1))


def spoiled(kind, x):
    if kind == "dependent":
        x[:, -1] = x[:, :-1] @ np.cos(np.arange(x.shape[1] - 1))
    elif kind == "nearly dependent":
        x[:, -1] = x[:, 0] + 1e-5 * x[:, -1]
    elif kind == "referenced":
        x -= x.mean(1, keepdims=True)
    elif kind == "wild row":
        x[777] *= 1e4
    else:
        x[:, -1] *= float(kind)
    return x


@pytest.mark.parametrize("shape", [MANY_ROWS, MANY_COLUMNS], ids=str)
@pytest.mark.parametrize(
    "kind", ["dependent", "nearly dependent", "referenced", "wild row", "1e25", "1e-22", "1e-200"]
)
def test_what_float32_cannot_solve_is_solved_in_float64(shape, kind):
    x, y = linked(*shape, strength=0.1)
    x = spoiled(kind, x)
    result, exact = cancor.fit(x, y, 2, tol=1e-4), in_float64(x, y, 2)
    assert result.x.rank == exact.x.rank
    assert_allclose(result.correlations, exact.correlations, 0, 1e-4)


@pytest.mark.parametrize("tied", [14, 40])
def test_pairs_that_float32_cannot_tell_apart_are_still_in_order(tied):
    rho = np.r_[0.9, 0.8 + 1e-9 * np.arange(tied, 0, -1), np.linspace(0.5, 0.1, 259 - tied)]
    x, y = with_correlations(rho, 1500)
    assert_allclose(cancor.correlations(x, y, 3), rho[:3], 0, 1e-10)


def test_a_loose_tolerance_still_sees_forced_correlations():
    x, y = (np.tile(side, (4, 1)) for side in linked(400, 261, 243))
    with pytest.raises(cancor.DegenerateError, match="distinct"):
        cancor.fit(x, y, 1, tol=1e-2)


def test_a_missing_value_is_named():
    x, y = linked(*MANY_COLUMNS)
    y[1234, 240] = np.nan
    with pytest.raises(ValueError, match="row 1234, column 240"):
        cancor.fit(x, y, 1)


def test_a_tighter_tolerance_is_kept():
    x, y = linked(60, 4, 4)
    x[:, -1] = x[:, 0] + 0.01 * x[:, -1]
    y[:, -1] += x[:, -1] - x[:, 0]
    exact = reference.exact_correlations(x, y)
    bound = 1e-15 + 100 * EPS * differential.condition(reference.centred(x))
    for sides in ((x, y), (np.stack([x] * 9), cancor.prepare(y))):
        assert np.abs(cancor.correlations(*sides, tol=1e-15) - exact).max() < bound


def test_a_loose_tolerance_is_taken_everywhere():
    x, y = linked(200, 4, 3)
    joint, expected = np.cov(np.c_[x, y].T), cancor.correlations(x, y)
    for result in (
        cancor.Moments().update(x, y).fit(tol=1e-4),
        cancor.fit_cov(joint[:4, :4], joint[4:, 4:], joint[:4, 4:], tol=1e-4),
        cancor.fit_groups(x, y, np.zeros(200), tol=1e-4)[0],
        cancor.permutation_test(x, y, n_resamples=19, tol=1e-4),
        cancor.bootstrap(x, y, n_resamples=20, tol=1e-4).result,
        cancor.fit(x, y, pca=(4, 3), tol=1e-4),
    ):
        assert_allclose(result.correlations, expected, 0, 1e-4)


@pytest.mark.parametrize("tol", [0, -1e-4, 0.011, np.nan, np.inf, "1e-4", None, True])
def test_a_bad_tolerance_is_refused(tol):
    with pytest.raises((TypeError, ValueError), match="tol is"):
        cancor.fit(*linked(20, 2, 2), tol=tol)


def test_a_tighter_tolerance_is_refused_where_it_cannot_be_kept():
    x, y = linked(20, 2, 2)
    for call in (
        lambda: cancor.Moments().update(x, y).fit(tol=1e-12),
        lambda: cancor.fit(x, y, sparsity=0.8, tol=1e-12),
        lambda: cancor.fit(x, y, solver="geneig", tol=1e-12),
        lambda: cancor.fit_views([x, y], tol=1e-12),
    ):
        with pytest.raises(ValueError, match="under 1e-10"):
            call()


def test_large_random_problems():
    assert [differential.check(seed, large=True) for seed in range(16)].count("right") > 12
