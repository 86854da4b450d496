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
    steps = 1 if "reg" in options else 2  # Under ridge, later steps are of residuals.
    expected = np.cumsum(-np.log1p(-(values[::-1] ** 2)))[::-1]
    assert_allclose(test.statistics[:steps], expected[:steps], 1e-9)
    reached = (1 + np.sum(test.null_distribution >= test.statistics, axis=0)) / 100
    assert_allclose(test.pvalues, np.maximum.accumulate(reached))
    assert_allclose(test.correlations, cancor.correlations(x, y, 2, **options))


def test_the_null_is_that_of_the_allowed_shuffles():
    x, y = linked(7, 3, 2)
    expected = []
    for even in itertools.permutations([0, 2, 4, 6]):
        for odd in itertools.permutations([1, 3, 5]):
            order = np.arange(7)
            order[::2], order[1::2] = even, odd
            rho = reference.cca(x, y[order]).correlations
            expected.append([-np.log1p(-(rho**2)).sum(), rho[0]])
    test = cancor.permutation_test(x, y, 1, blocks=list("abababa"), n_resamples=2000, rng=0)
    drawn = np.c_[test.null_distribution, test.null_correlations]
    distances = np.abs(drawn[:, None] - expected).max(axis=2)
    assert distances.min(axis=1).max() < 1e-9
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

    assert rejected(make, 0, trials=50, rows="independent") > 0.9
    assert 0.025 <= rejected(make, 0, blocks=blocks) <= 0.08


@pytest.mark.parametrize(("reg", "trials"), [(1.0, 600), (np.inf, 600), (1e14, 600), ("cv", 60)])
def test_ridge_keeps_the_level(reg, trials):
    def make(rng):
        return rng.standard_normal((16, 20)), rng.standard_normal((16, 2)), {}

    low, high = (0.025, 0.08) if trials > 100 else (0, 0.15)
    assert low <= rejected(make, 0, trials, reg=reg) <= high


@pytest.mark.parametrize(
    ("shape", "reg"),
    [((40, 12, 12), 0), ((40, 200, 20), "auto"), ((30, 100, 100), 10.0), ((60, 10, 8), 1.0)],
    ids=str,
)
def test_a_null_second_pair_is_not_found_when_columns_are_many(shape, reg):
    def make(rng, pairs=1):
        n, p, q = shape
        shared = rng.standard_normal((n, pairs))
        x, y = (
            rng.standard_normal((n, m)) + shared @ rng.standard_normal((pairs, m)) for m in (p, q)
        )
        return x, y, {}

    assert 0.025 <= rejected(make, 1, reg=reg) <= 0.08
    assert rejected(lambda rng: make(rng, pairs=2), 1, trials=50, reg=reg) > 0.4


@pytest.mark.parametrize("confounded", [False, True])
def test_a_tuned_penalty_is_chosen_again_each_time(confounded):
    x, y = linked(30, 8, 3)
    options = {
        "confounds": linked(30, 2, 1, seed=2)[0] if confounded else None,
        "n_resamples": 19,
        "rng": 0,
    }
    tuned = cancor.permutation_test(x, y, 1, reg="cv", **options)
    best = np.nanmax(cancor.tune(x, y, confounds=options["confounds"]).scores)
    assert_allclose(tuned.statistics, best)
    assert len(np.unique(tuned.null_distribution)) == 19
    assert np.median(tuned.null_distribution) < best


def test_pairs_past_the_rank_and_perfect_ones():
    x, _ = linked(30, 3, 1)
    x[:, 2] = x[:, 0]
    assert_array_equal(
        cancor.permutation_test(x, x, n_resamples=99, rng=0).pvalues, [0.01, 0.01, 1]
    )


@pytest.mark.parametrize(("step", "confounded"), [(0, True), (1, False), (1, True)])
@pytest.mark.parametrize("size", [2, 4, 30])
def test_large_block_means_leave_the_level(step, confounded, size):
    blocks = np.arange(120) // size

    def make(rng):
        x, y = rng.standard_normal((2, 120, 3)) + 3 * rng.standard_normal((2, 60, 3))[:, blocks]
        shared = 5 * step * rng.standard_normal((120, 1))
        return (
            x + shared,
            y + shared,
            {"confounds": rng.standard_normal((120, 3)) if confounded else None},
        )

    assert 0.025 <= rejected(make, step, blocks=blocks) <= 0.08


def test_a_link_between_blocks_alone_is_no_link():
    x, y = (side.repeat(5, 0) for side in linked(20, 2, 2))
    assert_array_equal(cancor.permutation_test(x, y, blocks=np.arange(100) // 5, rng=0).pvalues, 1)


def test_tuning_survives_shuffles_of_a_rare_outcome():
    x, y = linked(60, 3, 1)[0], np.isin(np.arange(60), [3, 20, 41])
    assert (
        cancor.permutation_test(x + 9 * y[:, None], y, reg="cv", n_resamples=199, rng=0).pvalues[0]
        <= 0.02
    )
