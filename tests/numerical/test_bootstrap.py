import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
from support import linked, with_correlations


@pytest.mark.parametrize("options", [{}, {"reg": "auto"}, {"confounds": True}], ids=str)
def test_resamples_of_three_groups_can_be_checked_by_hand(options):
    x, y = linked(300, 3, 4)
    groups = np.arange(300) % 3
    confounds = linked(300, 1, 1, seed=4)[0] if "confounds" in options else None
    options = options | {"confounds": confounds}
    spread = cancor.bootstrap(
        x, y, 1, groups=groups, n_resamples=900, confidence_level=0.999, rng=0, **options
    )
    weights, held_out = [], []
    for drawn in itertools.combinations_with_replacement(range(3), 3):
        counts = np.bincount(drawn, minlength=3)[groups]
        rows = np.arange(300).repeat(counts)
        own = {} if confounds is None else {"confounds": confounds[rows]}
        result = cancor.fit(x[rows], y[rows], 1, **options | own)
        weights.append(result.x.weights * np.sign(result.x.loadings.T @ spread.result.x.loadings))
        if not counts.all():
            held_out.append(result.score(x, y, sample_weight=counts == 0, confounds=confounds)[0])
    reach = np.abs(weights - spread.result.x.weights).max(axis=0)
    assert_allclose(spread.x.weights.low, spread.result.x.weights - reach)
    assert_allclose(spread.x.weights.high, spread.result.x.weights + reach)
    scored = spread.oob_correlations[~np.isnan(spread.oob_correlations)]
    assert_allclose(np.unique(scored.round(9)), np.sort(held_out), atol=1e-8)
    assert 0.72 < len(scored) / 900 < 0.83  # 21 of the 27 draws leave a group out.


def test_two_resamples_give_numpys_quantiles():
    x, y = linked(100, 2, 2)
    narrow, wide = (
        cancor.bootstrap(x, y, 1, n_resamples=2, confidence_level=c, rng=1).y.weights
        for c in (0.5, 0.9)
    )
    distance = narrow.standard_error * np.sqrt(2)
    assert_allclose(wide.high - narrow.high, 0.2 * distance)
    assert_allclose(narrow.low - wide.low, 0.2 * distance)


def test_each_resample_is_tuned_with_its_copies_in_one_fold():
    x, y = linked(90, 12, 3)
    groups = np.arange(90) % 3
    with pytest.warns(UserWarning, match="degenerate"):  # One group cannot be cut into folds.
        spread = cancor.bootstrap(x, y, 1, reg="cv", groups=groups, n_resamples=200, rng=0)
    expected = []
    for counts in itertools.permutations((0, 1, 2)):
        weights = np.array(counts)[groups]
        tuning = cancor.tune(x, y, cv=2, groups=groups, sample_weight=weights)
        expected.append(tuning.result.score(x, y, sample_weight=weights == 0)[0])
    scored = spread.oob_correlations[~np.isnan(spread.oob_correlations)]
    assert_allclose(np.unique(scored.round(9)), np.sort(expected), atol=1e-8)


def test_a_pair_without_a_link_has_no_sign():
    spread = cancor.bootstrap(*with_correlations([0.8, 0.02], 300), rng=0)
    assert spread.linked.tolist() == [True, False]
    for ends in (spread.x.weights, spread.y.loadings):
        assert_array_equal(ends.low[:, 1], -ends.high[:, 1])
        assert np.any(ends.low[:, 0] > 0)


def test_intervals_cover_near_their_level():
    rng, rho = np.random.default_rng(0), np.array([0.85, 0.45])
    mixing = np.array([[1, 0.3, 0.5], [0.2, 1, -0.4], [0, 0.3, 1]])
    loadings = (mixing / np.linalg.norm(mixing, axis=0))[:2].T
    covered = []
    for _ in range(120):
        u, noise = rng.standard_normal((300, 3)), rng.standard_normal((300, 2))
        spread = cancor.bootstrap(
            u @ mixing, u[:, :2] * rho + noise * np.sqrt(1 - rho**2), n_resamples=400, rng=rng
        )
        pairs = ((spread.x.loadings, loadings), (spread.x.weights, np.linalg.inv(mixing)[:, :2]))
        covered.append([(ends.low <= true) & (true <= ends.high) for ends, true in pairs])
    assert_allclose(np.mean(covered, axis=(0, 2, 3)), 0.95, atol=0.025)


def test_pairs_that_swap_or_flip_are_matched_back():
    x, y = with_correlations([0.62, 0.6, 0.1], 400)
    spread = cancor.bootstrap(x, y, 2, n_resamples=300, rng=0)
    view = spread.result.x
    leading = np.abs(view.loadings).argmax(0), [0, 1]
    assert np.all(spread.x.loadings.low[leading] > 0)
    assert np.all((spread.x.weights.low <= view.weights) & (view.weights <= spread.x.weights.high))


def test_out_of_bag_correlations_of_noise_are_about_zero():
    x, y = np.random.default_rng(0).standard_normal((2, 200, 30))
    spread = cancor.bootstrap(x, y, 1, n_resamples=200, rng=0)
    assert spread.result.correlations[0] > 0.6
    assert abs(spread.oob_correlations.mean()) < 0.12


def test_degenerate_resamples_are_counted_and_left_out():
    x, y = linked(60, 3, 4)
    x[:, 2] = np.arange(60) == 9  # Absent from about 36% of the resamples.
    with pytest.warns(UserWarning, match="resamples were degenerate"):
        spread = cancor.bootstrap(x, y, 1, n_resamples=500, rng=0)
    assert 150 < spread.n_degenerate < 215
    assert np.isnan(spread.oob_correlations).sum() == spread.n_degenerate
    assert np.isfinite(spread.x.weights.standard_error).all()
    with pytest.raises(cancor.DegenerateError, match="of 50 resamples"):
        cancor.bootstrap(*linked(42, 20, 20), n_resamples=50, rng=0)


def test_too_few_distinct_rows_are_refused_before_any_fit():
    x, y = linked(46, 14, 14)  # A resample has about 29 distinct rows, and needs 29.
    with pytest.raises(cancor.DegenerateError, match=r"would be degenerate.*reg="):
        cancor.bootstrap(x, y, 1, rng=0)
    assert cancor.bootstrap(x, y, 1, n_resamples=100, reg="auto", rng=0).n_degenerate == 0


def test_noise_scores_zero_out_of_bag():
    noise = np.random.default_rng(0).standard_normal((150, 2, 60, 8))
    means = [cancor.bootstrap(*pair, n_resamples=40, rng=0).oob_correlations for pair in noise]
    assert np.abs(np.mean(means, axis=(0, 1))).max() < 0.03


def test_units_and_constant_columns():
    x, y = linked(80, 3, 3)
    x[:, 1] = 2
    plain, tiny = (cancor.bootstrap(x * units, y, n_resamples=50, rng=0) for units in (1, 1e-170))
    assert_allclose(tiny.x.weights.standard_error * 1e-170, plain.x.weights.standard_error)
    assert_array_equal(plain.x.weights.high[1], 0)
    assert_array_equal(plain.oob_correlations[:, 2], 0)
