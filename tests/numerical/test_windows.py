"""Moving windows, and streams that forget."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import reference
from support import EPS, assert_same, ill_conditioned, linked


def assert_windows_agree(x, y, window, step, every=1, **options):
    result = cancor.fit(x, y, 1, window=window, step=step, on_error="nan", **options)
    assert result.shape == ((len(x) - window) // step + 1,)
    for i in range(0, len(result), every):
        rows = slice(i * step, i * step + window)
        own = {name: v[rows] if isinstance(v, np.ndarray) else v for name, v in options.items()}
        plain = cancor.fit(x[None, rows], y[rows], 1, on_error="nan", **own)[0]
        assert_allclose(result[i].correlations, plain.correlations, 0, 1e-8)
        assert_allclose(result[i].x.loadings, plain.x.loadings, 0, 1e-6)
        assert_allclose(result[i].y.mean, plain.y.mean, 1e-9, 1e-9)
        if plain.ok and "confounds" in own:
            scores = (
                r.x.transform(x[rows], confounds=own["confounds"], missing="nan")
                for r in (result[i], plain)
            )
            assert_allclose(*scores, 0, 1e-5)
        assert (result[i].x.rank, result[i].n_samples) == (plain.x.rank, plain.n_samples)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([(400, 3, 2, 30), (2500, 9, 6, 200), (700, 60, 3, 300)]),
    st.sampled_from([1, 3, 7, 70]),
    st.sampled_from(
        [
            "plain",
            "shift",
            "spike",
            "flat",
            "total",
            "kappa",
            "gap",
            "drop",
            "ridge",
            "pca",
        ]
    ),
    st.sampled_from([None, None, "whole", "fractions", "wild"]),
    st.sampled_from([None, None, "noise", "trend", "step", "strong"]),
)
def test_each_window_is_its_own_fit(seed, shape, step, kind, weighting, confounding):
    *sizes, window = shape
    x, y = linked(*sizes, seed=seed)
    middle = len(x) // 2
    x[middle:, 0] += 1e6 * (kind == "shift")
    y[middle, 0] += 1e9 * (kind == "spike")
    if kind == "flat":
        x[50 : middle + 80, 1] = 0.1
    if kind == "total":
        x[:, 2] = x[:, 0] + x[:, 1]
    if kind == "kappa":
        x[:, 2] = x[:, 0] + 1e-5 * x[:, 2]
    if kind in ("gap", "drop"):
        x[middle, 1] = np.nan
    options = {
        "drop": {"missing": "drop"},
        "ridge": {"reg": 0.5, "scale": False},
        "pca": {"pca": 2},
    }.get(kind, {})
    rng, time = np.random.default_rng(seed), np.arange(len(x))
    if weighting:
        weights = options["sample_weight"] = rng.integers(1, 5, len(x)) * 1.0
        weights[time % 211 == 0] = 0 if weighting == "wild" else 2
        weights[middle + 30 :] *= {"whole": 1, "fractions": 0.77, "wild": 1e-9}[weighting]
    if confounding:
        other = {"trend": time, "step": time > middle}.get(confounding, rng.random(len(x)))
        options["confounds"] = np.c_[rng.standard_normal(len(x)), other]
        y += (
            (1e3 if confounding == "strong" else 1)
            * np.cos(time / 99)[:, None]
            * options["confounds"][:, :1]
        )
    assert_windows_agree(x, y, window, step, 1 + 11 // step, **options)


def test_windows_are_the_last_batch_axis_and_follow_the_lags():
    x, y = linked(2, 300, 3, 2)
    result = cancor.fit(x, y[0], window=80, step=2, lags=([0, 2], None))
    assert result.shape == (2, 110)
    assert_same(result[1, 7], cancor.fit(x[1, 14:96], y[0, 14:96], lags=([0, 2], None)))


def test_an_error_names_the_window_and_the_row():
    x, y = linked(3000, 2, 2)
    x[2500, 1] = np.nan
    with pytest.raises(ValueError, match=r"problem 2401: .*row 2500, column 1"):
        cancor.correlations(x, y, window=100)


def test_a_million_windows_after_a_level_shift():
    x, y = linked(1_001_000, 3, 2)
    x[500:] += 1e6 * x.std(0)
    found = cancor.correlations(x, y, window=200)
    assert_array_equal(
        found[:50_000], cancor.correlations(x[:50_199], y[:50_199], window=200, threads=1)
    )
    for start in (*range(290, 520, 10), *range(520, len(found), 9973), len(found) - 1):
        rows = slice(start, start + 200)
        kappa = np.linalg.cond(reference.unit_columns(x[rows]))
        expected = reference.cca(x[rows], y[rows]).correlations
        assert_allclose(found[start], expected, 0, 1e-10 + 100 * EPS * kappa)


@pytest.mark.parametrize("kappa", [1, 1e8])
def test_forgetting_is_weighting(kappa):
    x, y = ill_conditioned(kappa, n=600)
    moments = cancor.Moments().forget(0.5)
    for rows in np.split(np.arange(600), 6):
        assert moments.forget(0.7).update(x[rows], y[rows]) is moments
    plain = cancor.fit(x, y, sample_weight=0.7 ** (5 - np.arange(600) // 100))
    assert_allclose(moments.fit().correlations, plain.correlations, 0, 1e-10 + 100 * EPS * kappa)
    assert_allclose(moments.fit().x.std, plain.x.std)
    assert moments.forget(0).update(x[:50], y[:50]).n_samples == 50
    with pytest.raises(ValueError, match="factor is -1"):
        moments.forget(-1)
