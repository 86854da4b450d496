import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import reference
from support import linked


@pytest.mark.parametrize("shape", [(50, 4, 3), (50, 2, 9), (200, 45, 50)], ids=str)
@pytest.mark.parametrize("options", [{}, {"reg": 0.3}, {"confounds": True}], ids=str)
def test_the_statistic_is_minus_log_wilks(shape, options):
    x, y = linked(*shape)
    if "confounds" in options:
        options = {"confounds": np.eye(3)[np.arange(len(x)) % 3]}
    test = cancor.permutation_test(x, y, 2, n_resamples=99, rng=0, **options)
    values = reference.cca(x, y, **options).penalized_correlations
    assert_allclose(test.statistics, np.cumsum(-np.log1p(-(values[::-1] ** 2)))[::-1][:2], 1e-9)
    reached = (1 + np.sum(test.null_distribution >= test.statistics, axis=0)) / 100
    assert_allclose(test.pvalues, np.maximum.accumulate(reached))
    assert_allclose(test.correlations, cancor.correlations(x, y, 2, **options))


def test_the_null_is_that_of_the_allowed_shuffles():
    x, y = linked(7, 3, 2)
    blocks = np.array(list("abababa"))
    u = reference.centred(x) @ reference.cca(x, y).x.weights[:, :1]
    v = reference.centred(y) @ reference.cca(x, y).y.weights[:, :1]
    rest_x, rest_y = reference.centred(x, u), reference.centred(y, v)
    expected = []
    for even, odd in itertools.product(
        itertools.permutations([0, 2, 4, 6]), itertools.permutations([1, 3, 5])
    ):
        order = np.empty(7, int)
        order[::2], order[1::2] = even, odd
        steps = [reference.cca(a, b[order]).correlations for a, b in ((x, y), (rest_x, rest_y))]
        expected.append([*(-np.log1p(-(rho**2)).sum() for rho in steps), steps[0][0]])
    test = cancor.permutation_test(x, y, blocks=blocks, n_resamples=2000, rng=0)
    drawn = np.c_[test.null_distribution, test.null_correlations]
    distances = np.abs(drawn[:, None] - expected).max(axis=2)
    assert distances.min(axis=1).max() < 1e-6
    assert len(set(distances.argmin(axis=1))) == 144


def rejected(make, step, trials=600, **options):
    rng = np.random.default_rng(4)
    pvalues = []
    for _ in range(trials):
        x, y, extra = make(rng)
        pvalues.append(
            cancor.permutation_test(
                x, y, step + 1, n_resamples=39, rng=rng, **extra, **options
            ).pvalues[step]
        )
    return np.mean(np.array(pvalues) <= 0.05)


@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize("design", ["plain", "confounds", "blocks", "both"])
def test_five_percent_are_rejected_under_the_null(design, step):
    def make(rng):
        x, y, confounds = (rng.standard_normal((48, columns)) for columns in (3, 4, 6))
        y[:, 0] += 4 * step * x[:, 0]
        extra = {}
        if design in ("confounds", "both"):
            x, y, extra["confounds"] = x + confounds[:, :3], y + confounds[:, :4], confounds
        if design in ("blocks", "both"):  # The spread differs between blocks, on both sides.
            spread = np.repeat([1, 2.5], 24)[:, None]
            x, y, extra["blocks"] = x * spread, y * spread, np.repeat([0, 1], 24)
            extra |= {"confounds": confounds * spread} if design == "both" else {}
        return x, y, extra

    assert 0.025 <= rejected(make, step) <= 0.08


def test_blocks_keep_their_own_means_from_counting():
    blocks = np.arange(48) // 8

    def make(rng):
        x, y = rng.standard_normal((2, 48, 2)) + 2 * rng.standard_normal((6, 2))[blocks]
        return x, y, {}

    assert rejected(make, 0, trials=50) > 0.9
    assert 0.025 <= rejected(make, 0, blocks=blocks) <= 0.08


@pytest.mark.parametrize(("reg", "trials"), [(1.0, 600), (np.inf, 600), (1e14, 600), ("cv", 60)])
def test_ridge_keeps_the_level(reg, trials):
    def make(rng):
        return rng.standard_normal((16, 20)), rng.standard_normal((16, 2)), {}

    low, high = (0.025, 0.08) if trials > 100 else (0, 0.15)
    assert low <= rejected(make, 0, trials, reg=reg) <= high


@pytest.mark.parametrize("confounded", [False, True])
def test_a_tuned_penalty_is_chosen_again_each_time(confounded):
    x, y = linked(30, 8, 3)
    options = {
        "confounds": linked(30, 2, 1, seed=2)[0] if confounded else None,
        "n_resamples": 19,
        "rng": 0,
    }
    tuned = cancor.permutation_test(x, y, 1, reg="cv", **options)
    fixed = cancor.permutation_test(x, y, 1, reg=tuned.result.reg, **options)
    assert_allclose(tuned.statistics, fixed.statistics)
    assert np.mean(np.isclose(tuned.null_distribution, fixed.null_distribution)) < 0.5


def test_pairs_past_the_rank_and_perfect_ones():
    x, _ = linked(30, 3, 1)
    x[:, 2] = x[:, 0]
    assert_array_equal(
        cancor.permutation_test(x, x, n_resamples=99, rng=0).pvalues, [0.01, 0.01, 1]
    )
