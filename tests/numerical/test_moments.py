import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cancor
import reference
from support import EPS, assert_identical, assert_same, ill_conditioned, linked


def in_chunks(x, y, size):
    moments = cancor.Moments()
    for start in range(0, len(x), size):
        moments.update(x[start : start + size], y[start : start + size])
    return moments


@pytest.mark.parametrize("size", [1, 7, 500])
@pytest.mark.parametrize("kappa", [1, 1e8])
def test_accuracy_does_not_depend_on_the_chunks(size, kappa):
    x, y = ill_conditioned(kappa, n=3000, columns=9)
    result = in_chunks(x, y, size).fit()
    assert_allclose(
        result.correlations, reference.cca(x, y).correlations, 0, 1e-10 + 100 * EPS * kappa
    )


def test_chunks_that_are_each_benign_but_together_ill_conditioned():
    x, y = linked(60, 3, 3)
    x[20:40] += 1e8
    y[40:] *= 1e-3
    assert_allclose(
        in_chunks(x, y, 20).fit().correlations, reference.exact_correlations(x, y), 0, 1e-6
    )


def test_scales_and_constants_that_change_between_chunks():
    x, y = linked(90, 3, 3)
    x[:30, 0], x[30:60, 1], y[60:] = 0, 5, y[60:] * 1e6
    for units in (1, 1e170, 1e-170):
        assert_allclose(
            in_chunks(x * units, y, 30).fit().correlations, cancor.correlations(x, y), 0, 1e-11
        )


def test_equal_sides_beside_a_factor():
    x, _ = linked(103, 4, 1)
    moments = cancor.Moments().update(x[:3], x[:3]).merge(cancor.Moments().update(x[3:], x[3:]))
    assert_allclose(moments.fit().correlations, 1, 0, 1e-12)


def test_fitting_many_times_and_carrying_on():
    x, y = linked(200, 5, 4)
    moments = in_chunks(x[:100], y[:100], 50)
    for options in ({}, {"reg": 0.5}, {"reg": (2, np.inf), "scale": False}):
        assert_same(moments.fit(2, **options), cancor.fit(x[:100], y[:100], 2, **options))
    for twin in (pickle.loads(pickle.dumps(moments)), copy.copy(moments), copy.deepcopy(moments)):
        assert twin.update(x[100:], y[100:]) is twin
        assert_same(twin.fit(), cancor.fit(x, y))
    assert moments.n_samples == 100
    assert moments.merge(moments).n_samples == 200


def test_weights_missing_rows_and_wide_data():
    x, y = linked(30, 40, 5)
    x[4, 4] = np.nan
    weights = np.random.default_rng(0).random(30) / 9
    moments = cancor.Moments()
    for rows in np.split(np.arange(30), [4, 5, 20]):
        moments.update(x[rows], y[rows], sample_weight=weights[rows], missing="drop")
    result = moments.fit(reg=0.5)
    assert_same(result, cancor.fit(x, y, reg=0.5, sample_weight=weights, missing="drop"))
    assert (result.n_samples, result.n_dropped) == (29, 1)


def test_a_rejected_chunk_changes_nothing():
    x, y = linked(100, 3, 3)
    moments = cancor.Moments()
    with pytest.raises(ValueError, match="infinite"):
        moments.update(np.full((5, 9), np.inf), y[:5])
    before = moments.update(x, y).fit()
    bad = y * 1e200
    bad[99, 2] = np.nan
    for chunk, cause in [
        ((x, bad), "row 99"),
        ((x[:, :2], y), "same columns"),
        ((x, y[:5]), "rows"),
        ((x[None], y), "batch"),
    ]:
        with pytest.raises(ValueError, match=cause):
            moments.update(*chunk)
    with pytest.raises(ValueError, match="same columns"):
        moments.merge(cancor.Moments().update(x[:, :2], y))
    assert moments.n_samples == 100
    assert_identical(moments.fit(), before)


def test_what_cannot_be_fitted():
    with pytest.raises(ValueError, match="0 samples"):
        pickle.loads(pickle.dumps(cancor.Moments())).fit()
    moments = cancor.Moments().update(*linked(30, 2, 2))
    for reg in ("auto", "cv"):
        with pytest.raises(ValueError, match="as a number"):
            moments.fit(reg=reg)
