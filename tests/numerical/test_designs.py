"""Inference on rows that come in series, groups and blocks."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import calibration
import cancor
import reference
from calibration import DESIGNS, mean_of
from support import linked


def unrelated(draw, n=400, seed=0):
    rng = np.random.default_rng(seed)
    return draw(rng, n, 4), draw(rng, n, 3)


def wilks(x, y, **options):
    return -np.log1p(-(reference.cca(x, y, **options).correlations ** 2)).sum()


@pytest.mark.parametrize("name", [name for name in DESIGNS if '"cv"' not in name])
def test_level_power_and_held_out_noise(name):
    design = DESIGNS[name]
    assert mean_of(design.rejects, 300) < 0.09  # Three standard errors above 5%.
    assert mean_of(design.finds, 40) > 0.4
    if design.stationary:
        assert not abs(mean_of(design.held_out, 200)) > 0.06


def test_a_tuned_test_finds_a_link_in_wide_data():
    assert mean_of(DESIGNS['wide, "cv"'].finds, 5) >= 0.8


@pytest.mark.parametrize("draw", [calibration.smooth, calibration.noisy, calibration.walk])
@pytest.mark.parametrize("units", [1, 1e-200])
def test_every_call_sees_a_series(draw, units):
    x, y = unrelated(draw)
    x = np.c_[np.ones(400), x * units]
    for call in (cancor.tune, cancor.cross_validate, cancor.permutation_test, cancor.bootstrap):
        assert call(x, y, 1).rows == "series"
        assert "rows='independent'" in repr(call(x, y, 1, rows="independent"))
    with pytest.raises(ValueError, match="rows is 'time'"):
        cancor.tune(x, y, rows="time")


@pytest.mark.parametrize("key", ["column", "label"])
def test_sorted_rows_stay_independent(key):
    def taken_for_a_series(rng):
        shared = rng.standard_normal(300) if key == "column" else rng.integers(0, 4, 300)
        x, y = np.sort(shared)[:, None] + rng.standard_normal((2, 300, 4))
        x[:, 0] = np.sort(shared)
        return cancor.cross_validate(x, y, 1).rows == "series"

    assert mean_of(taken_for_a_series, 100) < 0.06


@pytest.mark.parametrize("count", [4, 40])
def test_folds_of_a_series_are_contiguous_with_a_gap(count):
    x, y = unrelated(calibration.walk)  # The gap is at its limit, a quarter of the rows.
    folds = [
        (np.r_[: max(test[0] - 100, 0), test[-1] + 101 : 400], test)
        for test in np.split(np.arange(400), count)
    ]
    expected = [cancor.fit(x[train], y[train]).score(x[test], y[test]) for train, test in folds]
    assert_allclose(cancor.cross_validate(x, y, cv=count).fold_correlations, expected, 0, 1e-9)
    assert_allclose(cancor.tune(x, y, cv=count).scores, cancor.tune(x, y, cv=folds).scores, 0, 1e-9)


@pytest.mark.parametrize("rows", ["auto", "independent"])
def test_a_tuned_fit_cuts_its_folds_as_tune_does(rows):
    x, y = unrelated(calibration.walk)
    assert cancor.fit(x, y, reg="cv", rows=rows).reg == cancor.tune(x, y, rows=rows).reg


def test_the_middle_half_meets_every_stretch():
    x, y = unrelated(calibration.walk, 120)
    test = cancor.permutation_test(x, y, 1)
    expected = [wilks(x[30:90], y[start : start + 60]) for start in range(61)]
    assert_allclose(test.statistics[0], expected.pop(30))
    assert_allclose(np.sort(test.null_distribution[:, 0]), np.sort(expected))


def test_series_are_shifted_within_their_blocks():
    x, y = unrelated(calibration.walk, 160)
    blocks = np.arange(160) // 80
    middle = np.r_[20:60, 100:140]
    test = cancor.permutation_test(x, y, 1, blocks=blocks)
    expected = [
        wilks(x[middle], y[middle + shift], confounds=blocks[middle]) for shift in range(-20, 21)
    ]
    assert_allclose(
        np.sort(np.r_[test.statistics, test.null_distribution[:, 0]]), np.sort(expected)
    )


def test_given_permutations_move_the_residuals():
    (x, y), confounds = linked(50, 3, 4), linked(50, 2, 1, seed=3)[0]
    orders = np.array(
        [np.arange(50), *(np.random.default_rng(i).permutation(50) for i in range(19))]
    )
    test = cancor.permutation_test(x, y, 1, permutations=orders, confounds=confounds)
    rest = reference.centred(y, confounds)
    expected = [wilks(x, rest[order], confounds=confounds) for order in orders]
    assert_allclose(np.r_[test.statistics, test.null_distribution[:, 0]], expected)


@pytest.mark.parametrize("reg", [0, 0.5])
def test_roys_statistic_is_the_largest_correlation(reg):
    test = cancor.permutation_test(*linked(80, 4, 3), 1, statistic="roy", reg=reg, rng=0)
    assert_allclose(test.statistics, test.result.penalized_correlations)
    assert_allclose(test.null_distribution[:, 0], test.null_correlations)


@pytest.mark.parametrize("options", [{"rows": "series"}, {"groups": np.arange(60) // 2}], ids=list)
@pytest.mark.parametrize("reg", [0, "cv"])
def test_threads_do_not_change_a_test(options, reg):
    first, second = (
        cancor.permutation_test(
            *linked(60, 3, 3), n_resamples=19, reg=reg, rng=0, threads=threads, **options
        )
        for threads in (1, 2)
    )
    assert_array_equal(first.null_distribution, second.null_distribution)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": np.arange(30) // 10}, "only 6 shuffles"),
        ({"groups": np.arange(30) // 2, "blocks": np.arange(30) // 5}, "in several blocks"),
        ({"groups": np.arange(30) // 2, "permutations": [np.arange(30)[::-1]]}, "whole design"),
        ({"permutations": [np.arange(1, 31)]}, "from 0 to 29 once"),
        ({"permutations": np.zeros((2, 30), int)}, "from 0 to 29 once"),
        ({"permutations": np.zeros((30, 2), int)}, r"shape \(count, 30\)"),
        ({"permutations": [np.arange(30)]}, "besides the identity"),
        ({"rows": "series"}, "middle half"),
        ({"statistic": "pillai"}, "statistic is"),
    ],
)
def test_designs_that_cannot_be_served(options, cause):
    with pytest.raises(ValueError, match=cause):
        cancor.permutation_test(*linked(30, 9, 9), **options)


def test_a_short_series_says_that_it_has_too_few_shifts():
    with pytest.warns(UserWarning, match="only 14 shifts"):
        cancor.permutation_test(*linked(30, 2, 2), rows="series")


def test_unrelated_series_score_zero_out_of_bag():
    def score(rng):
        x, y = calibration.smooth(rng, 600, 4), calibration.smooth(rng, 600, 3)
        return np.nanmean(cancor.bootstrap(x, y, 1, n_resamples=30, rng=rng).oob_correlations)

    assert abs(mean_of(score, 200)) < 0.06


def test_intervals_of_a_series_cover():
    assert mean_of(lambda rng: calibration.covers(rng, calibration.smooth, 2000), 150) > 0.82


def test_held_out_correlations_of_a_series_are_partial_ones():
    (x, y), given = unrelated(calibration.walk), unrelated(calibration.walk, seed=1)[1]
    weights = 1 + np.arange(400) % 3
    options = {"confounds": given, "sample_weight": weights, "cv": 4}
    found = cancor.cross_validate(x, y, 1, reg=0.1, **options)
    for fold, test in enumerate(np.split(np.arange(400), 4)):
        rows = test.repeat(weights[test])
        u, v = (reference.centred(scores[rows], given[rows])[:, 0] for scores in found.scores)
        assert_allclose(found.fold_correlations[fold], np.corrcoef(u, v)[0, 1])
    assert_allclose(cancor.tune(x, y, grid=[0.1], **options).scores[0], found.correlations)


def test_groups_move_within_their_blocks():
    x, y = linked(24, 2, 2)
    blocks = np.arange(24) // 8
    test = cancor.permutation_test(x, y, 1, groups=np.arange(24) // 2, blocks=blocks, rng=0)
    orders = list(itertools.permutations(range(4)))
    x, y = (reference.centred(side, np.eye(3)[blocks]) for side in (x, y))
    moved = [
        x[8 * b : 8 * b + 8].T @ y.reshape(3, 4, 2, 2)[b, orders].reshape(24, 8, 2)
        for b in range(3)
    ]
    cross = (moved[0][:, None, None] + moved[1][:, None] + moved[2]).reshape(-1, 2, 2)
    rest = np.linalg.solve(x.T @ x, cross) @ np.linalg.solve(y.T @ y, cross.mT)
    allowed = -np.log(np.linalg.det(np.eye(2) - rest))
    assert np.abs(test.null_distribution - allowed).min(axis=1).max() < 1e-10


def test_a_categorical_confound_is_the_blocks_unless_a_design_is_given():
    x, y, _ = DESIGNS["unequal sites as a confound"].data(np.random.default_rng(0))
    site, sex = calibration.SITE, np.array(list("mf") * 50)
    numbers = np.c_[sex == "m", site[:, None] == np.unique(site)]

    def null(confounds, **design):
        test = cancor.permutation_test(x, y, 1, confounds=confounds, rng=0, **design)
        return test.null_distribution

    assert_allclose(null(np.c_[sex, site]), null(numbers, blocks=site))
    assert_allclose(null(np.c_[sex, site], groups=np.r_[:100]), null(numbers, groups=np.r_[:100]))


def test_conditions_that_alternate_do_not_hide_a_series():
    x, y = unrelated(calibration.smooth)
    condition = np.arange(400) % 40
    test = cancor.permutation_test(x, y, 1, confounds=condition.astype(str))
    assert test.rows == "series"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"blocks": np.r_[0, 0, 0, 1, 1, 2:27]}, "only 12 shuffles"),
        ({"permutations": [np.arange(30)[::-1]]}, "only 1 other"),
    ],
)
def test_too_few_shuffles_are_reported(options, cause):
    with pytest.warns(UserWarning, match=cause):
        cancor.permutation_test(*linked(30, 1, 1), **options)


@pytest.mark.parametrize("order", ["chance", "a column", "a label"])
def test_detection_costs_independent_rows_little_power(order):
    auto, told = (
        mean_of(calibration.finds_weak_link, 200, order, rows) for rows in ("auto", "independent")
    )
    assert 0.2 < told < 0.95
    assert auto > told - 0.05


@pytest.mark.parametrize("rho", [0.4, 0.8])
def test_intervals_cover_a_lone_column(rho):
    assert min(mean_of(calibration.covers_lone_column, 100, rho)) > 0.88


@pytest.mark.parametrize("shape", [(1, 1), (2, 10), (10, 10)])
def test_no_column_of_noise_looks_clear(shape):
    assert mean_of(calibration.looks_clear, 200, *shape) < 0.09


def test_a_tuned_bootstrap_scores_noise_zero_out_of_bag():
    assert abs(mean_of(calibration.out_of_bag, 60, "cv")) < 0.05
