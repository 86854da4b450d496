"""Power-law spectra through every caller of the whitener, on each rung of its ladder."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cancor
import reference
from support import (
    EPS,
    ROW_FITS,
    assert_canonical,
    assert_identical,
    assert_same,
    linked,
    orthonormal,
    rotation,
)

KAPPAS = [3e2, 3e3, 1e5, 1e9]


def spectrum(cols, kappa):
    return np.arange(1, cols + 1) ** -(np.log(kappa) / np.log(cols))


def coloured(values, kappa, seed=0):
    cols = values.shape[-1]
    return values * spectrum(cols, kappa) @ rotation(cols, seed)


def weakly_linked(n, p, q, kappa, seed=0):
    """The link is all in the weakest directions, where rounding tells most."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((n, p)), rng.standard_normal((n, q))
    y[:, -1] = x[:, -1] + 0.05 * y[:, -1]
    return coloured(x, kappa, seed), coloured(y, kappa, seed + 1)


def bound(*sides):
    singular = (np.linalg.svdvals((c := reference.centred(side)) / c.std(0)) for side in sides)
    return 1e-10 + 100 * EPS * max(s[0] / s[s > 1e-12 * s[0]][-1] for s in singular)


@pytest.mark.parametrize("fit", ROW_FITS)
@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("shape", [(250, 3, 4), (300, 21, 9), (9000, 30, 13)], ids=str)
@pytest.mark.parametrize("referenced", [False, True])
def test_fits_meet_the_bound(fit, kappa, shape, referenced):
    x, y = weakly_linked(*shape, kappa)
    expected, allowed = reference.cca(x, y), bound(x, y)
    if referenced:  # The same space, with one more column.
        x = np.c_[x, -x.sum(1)]
    result = fit(x, y)
    assert result.x.rank == shape[1]
    assert_allclose(
        result.correlations[: len(expected.correlations)], expected.correlations, 0, allowed
    )
    assert_canonical(result, x, y, 100 * allowed)


def wild_row(x, y, rng):
    x, y = rng.standard_normal((2, *x.shape))
    y[:, -1] = x[:, -1] + 0.05 * y[:, -1]
    size = 10 ** rng.uniform(2.2, 2.8) * np.sqrt(len(x))
    x[0], y[0] = size * x[0], size * y[0]
    return x, y


#: Data whose products do not round at random.
UNEVEN = {
    "plain": lambda x, y, rng: (x, y),
    "a wild row": wild_row,
    "runs of equal rows": lambda x, y, rng: (x[:11].repeat(45, 0), y[:11].repeat(45, 0)),
    "float32": lambda x, y, rng: ((x + 3).astype("f4"), (y + 3).astype("f4")),
    "copies": lambda x, y, rng: (np.tile(x, 7), np.tile(y, 7)),
}


@pytest.mark.parametrize("kind", UNEVEN)
def test_the_first_rung_is_left_in_time(kind):
    rng = np.random.default_rng(0)
    for seed in range(150):
        x, y = UNEVEN[kind](*weakly_linked(500, 4, 4, 10 ** rng.uniform(2.3, 3.7), seed), rng)
        expected = reference.cca(x, y).correlations
        assert_allclose(cancor.correlations(x, y, 4), expected, 0, bound(x, y))


def test_a_pair_that_is_not_returned_cannot_overtake_one_that_is():
    """The weak direction's correlation is the larger, by less than its error in a Gram matrix."""
    rho = np.array([0.9 - 2e-9, 0.2, 0.1, 0.9])
    for seed in range(60):
        h = orthonormal(300, 8, seed)
        sides = h[:, :4], h[:, :4] * rho + h[:, 4:] * np.sqrt(1 - rho**2)
        x, y = (side * [1, 1, 1, 2e-4] @ rotation(4, seed) for side in sides)
        assert_allclose(cancor.fit(x, y, 1).correlations, 0.9, 0, bound(x, y))


@pytest.mark.parametrize("kappa", [1e5, 1e9])
def test_a_sample_that_misleads_is_made_good(kappa):
    """The rows that choose the basis miss the few that dominate, and a rare category."""
    x, y = weakly_linked(20_000, 20, 6, kappa)
    x[7], x[:, 3] = 1e5 * np.arange(20), np.arange(20_000) == 4321
    standardised = (x - x.mean(0)) / x.std(0)
    allowed = 1e-10 + 100 * EPS * max(np.linalg.cond(standardised), np.linalg.cond(y))
    result = cancor.fit(x, y)
    assert_allclose(result.correlations, cancor.correlations(x, y, solver="svd"), 0, allowed)
    assert_identical(result, cancor.fit(x, y, threads=1))
    x[15_000, 2] = np.nan
    with pytest.raises(ValueError, match="row 15000, column 2"):
        cancor.fit(x, y)


@pytest.mark.parametrize("solver", ["auto", "eigh", "geneig"])
@pytest.mark.parametrize("kappa", [1e3, 1e6, 1e9])
@pytest.mark.parametrize(("reg", "scale"), [(1.0, True), (1e-3, False), (np.inf, True)])
def test_a_penalty_makes_every_solver_accurate(solver, kappa, reg, scale):
    x, y = (coloured(side, kappa) for side in linked(400, 25, 12))
    result = cancor.fit(x, y, 3, reg=reg, scale=scale, solver=solver)
    expected = reference.cca(x, y, reg, scale)
    assert (result.x.rank, result.y.rank) == (25, 12)
    assert_allclose(result.penalized_correlations, expected.penalized_correlations[:3], 0, 1e-10)


@pytest.mark.parametrize("reg", [1e-12, 1e-6, 1.0])
def test_pairs_of_tiny_variance_are_what_they_say(reg):
    x, y = (coloured(side, 1e6) for side in linked(400, 25, 25))
    result = cancor.fit(x, y, reg=reg)
    u, v = result.transform(x, y)
    assert_allclose(np.c_[u, v].std(0, ddof=1), 1, 0, 1e-7)
    assert_allclose(reference.paired_correlations(u, v), result.correlations, 0, 1e-7)


@pytest.mark.parametrize("fit", ROW_FITS)
@pytest.mark.parametrize(("n", "rank", "cols"), [(300, 5, 40), (400, 60, 150), (9000, 7, 60)])
def test_a_side_of_low_rank(fit, n, rank, cols):
    x, y = linked(n, rank, 4)
    spread = x @ np.random.default_rng(1).standard_normal((rank, cols))
    assert_same(fit(spread, y), reference.cca(spread, y))


@pytest.mark.parametrize("reg", [0, 0.01])
def test_covariances_of_smooth_lagged_columns(reg):
    noise = np.random.default_rng(0).standard_normal((3, 2000))
    smooth = np.fft.irfft(np.fft.rfft(noise)[:, :30], 2000).T  # Of rank 58, however it is lagged.
    x = np.hstack([np.roll(smooth, 9 * lag, 0) for lag in range(40)])
    y = x[:, :3] + x.std() * noise.T[::-1]
    joint = np.cov(np.c_[x, y].T)
    result = cancor.fit_cov(joint[:120, :120], joint[120:, 120:], joint[:120, 120:], reg=reg)
    expected = reference.cca(x, y, reg)
    assert result.x.rank == expected.x.rank == 58
    singular = np.linalg.svdvals(x / x.std(0))
    allowed = 1e-10 + (0 if reg else EPS * (singular[0] / singular[57]) ** 2)
    assert_allclose(result.penalized_correlations, expected.penalized_correlations, 0, allowed)


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("n", [400, 12_000])
@pytest.mark.parametrize("plain", [True, False])
def test_resampling_does_not_depend_on_how_the_columns_are_mixed(kappa, n, plain):
    white = linked(n, 12, 7)
    mixed = [coloured(side, kappa) for side in white]
    extra = {} if plain else {"confounds": linked(n, 2, 1, seed=3)[0]}
    allowed = 30 * bound(*mixed)

    def both(call, **options):
        return [call(*sides, 2, rng=0, **options, **extra) for sides in (white, mixed)]

    for cv in (4, 40):
        first, second = both(cancor.cross_validate, cv=cv)
        assert_allclose(first.fold_correlations, second.fold_correlations, 0, allowed)
    first, second = both(cancor.tune, grid=[0])
    assert_allclose(first.scores, second.scores, 0, allowed)
    first, second = both(cancor.bootstrap, n_resamples=12)
    assert_allclose(first.oob_correlations, second.oob_correlations, 0, allowed)
    first, second = both(cancor.permutation_test, n_resamples=12)
    assert_allclose(first.null_correlations, second.null_correlations, 0, allowed)


def test_a_rare_category_that_a_fold_or_a_resample_lacks():
    white = linked(120, 5, 6)
    rare = np.arange(120) == 5
    sides = [(x, np.c_[y, rare]) for x, y in (white, [coloured(side, 1e6) for side in white])]
    for cv in (8, "loo"):
        first, second = (cancor.cross_validate(*pair, 1, cv=cv).correlations for pair in sides)
        assert_allclose(first, second, 0, 1e-7)
    with pytest.warns(UserWarning, match="degenerate"):
        first, second = (cancor.bootstrap(*pair, 1, n_resamples=40, rng=0) for pair in sides)
    assert_allclose(first.oob_correlations, second.oob_correlations, 0, 1e-7)


def test_tuning_in_very_unequal_units_equals_refitting():
    x, y = linked(200, 30, 10)
    x, y, grid = x * np.logspace(-8, 8, 30), y * np.logspace(3, -3, 10), [1e-12, 1e-3, 1e9]
    expected = [cancor.cross_validate(x, y, 1, reg=r, scale=False).correlations[0] for r in grid]
    assert_allclose(np.diag(cancor.tune(x, y, grid=grid, scale=False).scores), expected, 0, 1e-8)


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("size", [3, 90, 6000])
def test_a_stream_keeps_its_basis_through_drift_saving_and_merging(kappa, size):
    x, y = weakly_linked(12_000 if size > 3 else 600, 14, 9, kappa)
    x[len(x) // 2 :] += 2 * x.std(0)
    x = np.c_[x, np.eye(3)[np.arange(len(x)) % 3]]
    parts = [cancor.Moments(), cancor.Moments()]
    for start in range(0, len(x), size):
        part = int(start > 0.7 * len(x))
        parts[part].update(x[start : start + size], y[start : start + size])
        if start // size % 7 == 0:
            parts[part] = pickle.loads(pickle.dumps(parts[part]))
    result = parts[0].merge(parts[1]).fit()
    assert result.x.rank == 16
    assert_allclose(result.correlations, reference.cca(x, y).correlations, 0, bound(x[:, :14], y))


@pytest.mark.parametrize("kappa", [1e3, 1e6, 1e9])
def test_wide_sides(kappa):
    x, y = linked(60, 59, 8)
    x = x * spectrum(59, kappa) @ rotation(300)[:59]
    expected = reference.cca(x, y, 0.01)
    result = cancor.fit(x, y, 3, reg=0.01)
    assert result.x.rank == expected.x.rank
    assert_allclose(result.penalized_correlations, expected.penalized_correlations[:3], 0, 1e-10)


@pytest.mark.parametrize(("p", "q"), [(70, 10), (9, 45), (3, 3)])
def test_a_bank_of_correlated_channels(p, q):
    x, y = (coloured(side, 2e3) for side in linked(37, 200, p, q))
    expected = [[reference.cca(a, b).correlations for b in y[:19]] for a in x[:3]]
    for k in (1, None):
        found = cancor.correlations(x[:3, None], cancor.prepare(y[:19]), k)
        assert_allclose(found, np.array(expected)[..., :k], 0, 1e-10)


@pytest.mark.parametrize("shape", [(1300, 900, 800), (900, 2500, 1000)], ids=str)
@pytest.mark.parametrize("kind", ["plain", "units", "weights and confounds", "dependent"])
def test_a_few_pairs_of_many_columns_under_infinite_penalties(shape, kind):
    x, y = linked(*shape, strength=0.3)
    n, options = len(x), {"scale": kind != "units"}
    if kind == "weights and confounds":
        options |= {"sample_weight": 1 + np.arange(n) % 3, "confounds": x[:, :2] ** 2}
    if kind == "dependent":
        y[:, 5] = y[:, 6]
    x *= np.linspace(1, 3, x.shape[1])
    result = cancor.fit(x, y, 2, reg=np.inf, **options)
    direct = cancor.fit(x, y, 2, reg=np.inf, solver="geneig", **options)
    assert_same(result, direct, 1e-9)
