"""Which directions are noise, and which correlations of 1 are forced."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cancor
import reference
from support import ROW_FITS, assert_canonical, assert_same, linked, orthonormal, rotation

every_fit = pytest.mark.parametrize("fit", ROW_FITS)


def with_weak_direction(multiple, dtype, level, cols, n=500):
    """Return X with a direction of so many times its rounding noise, and a Y linked to that."""
    basis = orthonormal(n, cols + 1) * np.sqrt(n)
    turn = rotation(cols)
    strong = level + basis[:, 1:cols] @ turn[1:]
    steps = np.spacing(np.abs(strong).astype(dtype)).astype(float)
    noise = np.sqrt(np.mean(steps**2, 0) @ turn[0] ** 2 / 12)
    x = (strong + multiple * noise * basis[:, :1] @ turn[:1]).astype(dtype)
    return x, basis[:, :1] + 0.5 * basis[:, cols:]


@every_fit
@pytest.mark.parametrize("cols", [3, 12, 90])
@pytest.mark.parametrize(
    ("dtype", "level", "held"),
    [
        ("f2", 0, "f2"), ("f2", 0, "f4"), ("f2", 3, "f2"), ("f4", 0, "f4"), ("f4", 0, "f8"),
        ("f4", 288, "f4"), ("f4", 288, "f8"), ("f8", 1e7, "f8"),
    ],
)  # fmt: skip
def test_twice_the_noise_is_dropped_and_sixteen_times_kept(fit, cols, dtype, level, held):
    x, y = with_weak_direction(1.7, dtype, level, cols)  # Rounding adds one, in quadrature.
    result = fit(x.astype(held), y)
    assert result.x.rank == cols - 1
    assert result.correlations[0] < 0.1
    assert_canonical(result, x, y, 1e-7)

    x, y = with_weak_direction(16.5, dtype, level, cols)
    result = fit(x.astype(held), y)
    assert result.x.rank == cols
    assert_allclose(result.correlations, reference.cca(x, y).correlations, 0, 1e-7)


@every_fit
def test_subnormal_float16_has_the_noise_of_its_fixed_step(fit):
    x, y = linked(300, 4, 2)
    assert fit((1e-5 * np.c_[x, x[:, 0] - x[:, 1]]).astype("f2"), y).x.rank == 4


@every_fit
def test_a_real_direction_cannot_hide_among_many_null_ones(fit):
    rng = np.random.default_rng(0)
    basis = orthonormal(400, 7) * 20
    x = basis[:, :5] @ rng.standard_normal((5, 100))
    x += 1.2e-7 * basis[:, 5:6] * rng.choice([-1, 1], 100)  # 25 times its noise, in all.
    assert fit(x.astype("f4"), basis[:, 5:6] + basis[:, 6:]).x.rank == 6


@every_fit
def test_each_column_has_its_own_noise(fit):
    x, y = linked(300, 5, 2)
    coarse = np.c_[x[:, :3], x[:, 0] - 0.3 * x[:, 1]].astype("f4")
    fine = np.c_[x[:, 3], x[:, 3] + 1e-9 * y[:, 0]]  # Far shorter than the coarse columns' noise.
    result = fit(np.c_[coarse, fine], y)
    assert result.x.rank == 5
    assert result.correlations[0] > 0.9999


@every_fit
@pytest.mark.parametrize(
    ("dtype", "start", "step"),
    [("f4", 2**24 - 40, 1), ("f8", 2**53 - 40, 1), ("i8", 2**53 - 40, 1), ("f2", 2000, 1),
     ("f2", 36.5, 0.25), ("f4", 2**20, 0.25), ("f8", 100, 1 / 16)],
)  # fmt: skip
def test_whole_numbers_and_short_fractions_are_exact(fit, dtype, start, step):
    rng = np.random.default_rng(0)
    counts, rare = rng.integers(0, 3, 400), rng.random(400) < 0.02
    x = np.c_[counts, counts + rare, 2 * counts + rare]
    result = fit((start + step * x).astype(dtype), np.c_[rare + 0.1 * rng.standard_normal(400)])
    assert result.x.rank == 2
    assert result.correlations[0] > 0.7


@every_fit
def test_a_widened_column_that_only_wavers_is_constant(fit):
    x, y = linked(200, 3, 3)
    shares = np.exp(x).astype("f4")
    total = (shares / shares.sum(1, keepdims=True)).sum(1).astype(float)
    assert np.ptp(total) > 0
    assert fit(np.c_[x, total], np.c_[y, total]).correlations[0] < 0.99


WRITTEN = {
    "two decimals": lambda shares: shares.round(2),
    "four decimals": lambda shares: shares.round(4),
    "nine decimals": lambda shares: shares.round(9),
    "percent": lambda shares: (100 * shares).round(1),
    "five figures": np.vectorize(lambda share: float(f"{share:.5g}")),
    "four decimals, as float32": lambda shares: shares.round(4).astype("f4"),
}


@every_fit
@pytest.mark.parametrize("written", WRITTEN)
def test_the_decimals_of_shares_are_no_direction(fit, written):
    shares = np.random.default_rng(0).dirichlet(np.ones(6), 300)
    x = WRITTEN[written](shares)
    y = np.c_[x.sum(1), linked(300, 1, 1)[0]]  # The rounding itself, which must not be found.
    y[:, 0] += y[:, 0].std() * np.random.default_rng(1).standard_normal(300)
    result = fit(x, y)
    assert result.x.rank == 5
    assert result.correlations[0] < 0.3
    assert_canonical(result, x, y)
    assert_same(result, cancor.fit(x, y, solver="svd"))


def test_decimals_count_only_in_the_plain_sum_of_an_unpenalised_side():
    rng = np.random.default_rng(0)
    shares, y = rng.dirichlet(np.ones(5), 300), rng.standard_normal((300, 2))
    assert cancor.fit(shares.round(4), y, reg=(0.1, 0)).x.rank == 5
    assert cancor.fit((shares * [1, 1, 1, 1, -1]).round(4), y).x.rank == 5
    assert cancor.fit(np.c_[shares.round(4), y[:, 0] ** 2], y).x.rank == 6
    assert (
        cancor.fit(np.c_[shares[:, 0], 1 - shares[:, 0] + 1e-4 * y[:, 0]].round(4), y).x.rank == 2
    )
    assert cancor.fit((shares + 1e-3 * y[:, :1]).round(4), y).x.rank == 5
    assert cancor.fit((0.1 * rng.standard_normal((300, 5))).round(1), y).x.rank == 5


def test_tuning_drops_a_decimal_sum_where_a_refit_would():
    x, y = np.random.default_rng(0).dirichlet(np.ones(4), 120).round(3), linked(120, 2, 2)[1]
    expected = [cancor.cross_validate(x, y, 1, reg=(reg, 0)).correlations for reg in (0, 1e-7)]
    assert_allclose(cancor.tune(x, y, grid=([0, 1e-7], [0])).scores, expected, 0, 1e-7)


def test_a_saved_stream_remembers_its_digits(tmp_path):
    x, y = np.random.default_rng(0).dirichlet(np.ones(4), 120), linked(120, 2, 2)[1]
    for stored in (x.round(3), x.astype("f4").astype(float)):
        cancor.Moments().update(stored[:50], y[:50]).save(tmp_path / "early.npz")
        assert cancor.load(tmp_path / "early.npz").fit().x.rank == 3


def anomalies(years, cols, dtype=float):
    fields = np.random.default_rng(0).standard_normal((2, years, 12, cols)).astype(dtype)
    return (fields - fields.mean(1, keepdims=True)).reshape(2, 12 * years, cols)


@every_fit
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_removed_group_means_force_ones(fit, dtype):
    with pytest.raises(cancor.DegenerateError, match=r'group means.*reg="auto"'):
        fit(*anomalies(4, 20, dtype), 1)
    assert fit(*anomalies(4, 17, dtype)).correlations[0] < 1


def test_a_shared_column_explains_only_its_own_correlation():
    x, y = anomalies(4, 20)
    y[:, 0] = x[:, 0]
    with pytest.raises(cancor.DegenerateError, match="no shared column"):
        cancor.fit(x, y)


@pytest.mark.parametrize("copies", [2, 500])
def test_repeated_rows_force_ones(copies):
    x, y = (side.repeat(copies, 0) for side in linked(12, 8, 6))
    for call in (cancor.fit, cancor.correlations, cancor.permutation_test, cancor.bootstrap):
        with pytest.raises(cancor.DegenerateError, match="only 12 of the"):
            call(x, y)
    assert not cancor.fit([x] * 9, cancor.prepare([y] * 9), on_error="nan").ok.any()
    assert cancor.fit(x, y, reg=0.1).ok
    with pytest.raises(cancor.DegenerateError, match="distinct"):
        cancor.fit(np.c_[x, y], y**2, reg=(0, 0.1))


def test_summaries_and_tuning_refuse_forced_ones_too():
    x, y = anomalies(4, 20)
    joint = np.cov(np.c_[x, y].T)
    with pytest.raises(cancor.DegenerateError):
        cancor.fit_cov(joint[:20, :20], joint[20:, 20:], joint[:20, 20:], n_samples=48)
    x, y = (side.repeat(10, 0) for side in linked(12, 8, 6))
    scores = cancor.tune(x, y, grid=[0, 1], rows="independent").scores
    assert np.isnan(scores).tolist() == [[1, 0], [0, 0]]
    with pytest.raises(cancor.DegenerateError, match="fold"):
        cancor.cross_validate(x, y, cv="loo")


@every_fit
def test_true_identities_give_one(fit):
    x, y = linked(100, 6, 5)
    assert_allclose(fit(x, np.c_[y, x @ np.arange(6)]).correlations[0], 1, 0, 1e-12)
    x, y = linked(30, 10, 8)  # Crowded, but with shared columns to explain it.
    assert_allclose(fit(x, np.c_[y, 3 - 2 * x[:, :2]]).correlations[:2], 1, 0, 1e-12)
    assert_allclose(fit(x, x[:, ::-1]).correlations, 1, 0, 1e-12)


@pytest.mark.parametrize("size", [3, 17, 33, 64, 131])
@pytest.mark.parametrize("value", [0, 0.5])
def test_null_pairs_are_uncorrelated(size, value):
    result = cancor.fit_cov(np.eye(size), np.eye(size + 2), np.full((size, size + 2), value / size))
    for view in (result.x, result.y):
        assert_allclose(view.weights.T @ view.weights, np.eye(size), 0, 1e-8)


def test_a_small_last_correlation_beside_another():
    """Its vector mixes with that of the next, which was not asked for."""
    for seed in range(40):
        h, rho = orthonormal(200, 80, seed), np.r_[0.99, 2.2e-6 * (1 - 1e-4 * np.arange(39))]
        x, y = h[:, :40], h[:, :40] * rho + h[:, 40:] * np.sqrt(1 - rho**2)
        found = cancor.fit(x @ rotation(40, seed), y @ rotation(40, seed + 1), 2).correlations
        assert_allclose(found, rho[:2], 0, 2.5e-11)


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 3])
def test_a_wide_side_with_a_row_at_its_mean(unit):
    x = unit * np.outer([3, 1, -5, 7, -5], [0, 1, -1, -1, -1, 0, 0, 1, 0])
    y = np.random.default_rng(0).standard_normal((5, 5))
    result = cancor.fit(x, y, reg=(1e-9, 10), sample_weight=[3, 3, 3, 3, 1])
    assert result.x.rank == 1
    assert not result.correlations[1:].any()
