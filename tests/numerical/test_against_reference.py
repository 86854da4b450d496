import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import differential
import reference
from support import assert_canonical, assert_same, linked, orthonormal

SOLVERS = ["auto", "eigh", "geneig", "svd"]
SHAPES = [(12, 1, 1), (30, 1, 5), (40, 7, 2), (100, 8, 9), (700, 17, 33), (400, 70, 55)]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("reg", [0.0, 0.3, (0.0, 5.0), np.inf], ids=str)
@pytest.mark.parametrize("scale", [True, False])
def test_every_solver_matches(solver, shape, reg, scale):
    x, y = linked(*shape)
    x = x * np.linspace(0.5, 4, x.shape[1])
    expected = reference.cca(x, y, reg, scale)
    options = {"reg": reg, "scale": scale, "solver": solver}
    assert_same(cancor.fit(x, y, **options), expected)
    assert_same(cancor.fit(x, y, 1, **options), expected)
    assert_allclose(cancor.correlations(x, y, **options), expected.correlations, 0, 1e-9)
    if solver != "svd":
        p, joint = x.shape[1], np.cov(x.T, y.T)
        assert_same(
            cancor.fit_cov(joint[:p, :p], joint[p:, p:], joint[:p, p:], **options), expected
        )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "shape", [(20, 50, 6), (20, 6, 50), (33, 410, 33), (300, 700, 420)], ids=str
)
@pytest.mark.parametrize(("reg", "scale"), [(0.5, True), ((20.0, 0.1), False), (np.inf, True)])
def test_wide_sides_match(solver, shape, reg, scale):
    x, y = linked(*shape)
    x = x * np.linspace(0.5, 4, x.shape[1])
    result = cancor.fit(x, y, 5, reg=reg, scale=scale, solver=solver)
    assert_same(result, reference.cca(x, y, reg, scale))
    assert_allclose(result.x.transform(x).var(0, ddof=1), 1, 1e-10)


def test_an_ill_conditioned_wide_side_still_has_scores_of_variance_one():
    x, y = linked(12, 30, 11)
    u, _, vt = np.linalg.svd(x - x.mean(0), full_matrices=False)
    x = u * np.logspace(0, -8, 12) @ vt
    assert_allclose(cancor.fit(x, y, reg=0.1).x.transform(x).var(0, ddof=1), 1, 1e-6)


def test_penalties_in_the_units_of_wildly_scaled_columns():
    x, y = linked(50, 6, 3)
    result = cancor.fit(x * [1e12, 1e12, 1, 1, 1e-12, 1e-12], y, reg=(0.7, 0), scale=False)
    # The largest columns are as good as unpenalised, and the smallest as good as absent.
    limit = reference.cca(x[:, :4] * [1e5, 1e5, 1, 1], y, (0.7, 0), scale=False)
    assert_allclose(result.correlations, limit.correlations, 0, 1e-8)


@pytest.mark.parametrize("shape", [(2500, 420, 400), (1500, 700, 30)], ids=str)
def test_many_columns(shape):
    x, y = linked(*shape, strength=0.3)
    expected = reference.cca(x, y)
    for k in (3, None):
        result = cancor.fit(x, y, k)
        assert_same(result, expected, 1e-10)
        assert_canonical(result, x, y)
    assert_same(cancor.fit(x, y, 3, solver="svd"), expected, 1e-10)


def test_long_tables_of_any_type():
    x, y = (np.round(8 * side) for side in linked(70_001, 9, 5))
    expected = reference.cca(x, y)
    for dtype in (np.float64, np.float32, np.float16, np.int16):
        assert_same(cancor.fit(x.astype(dtype), np.asfortranarray(y, dtype)), expected)


@pytest.mark.parametrize("shape", [(60, 5, 4), (25, 80, 40), (30, 100, 6)], ids=str)
def test_shrinkage(shape):
    x, y = linked(*shape)
    result = cancor.fit(x, y, 3, reg="auto")
    assert_allclose(result.reg, [reference.shrinkage(x), reference.shrinkage(y)], 1e-9)
    assert_same(result, reference.cca(x, y, result.reg))
    assert cancor.fit(x, y, 3, reg=("auto", 2.0)).reg == (result.reg[0], 2.0)


def test_shrinkage_at_its_limits():
    x, y = orthonormal(10, 2) @ [[1, 0.1], [0, 1]], orthonormal(10, 1, seed=1)
    assert reference.shrinkage(x) == np.inf
    assert cancor.fit(x, y[:, 0], reg="auto").reg == (np.inf, 0)


@pytest.mark.parametrize("shape", [(80, 6, 5), (30, 60, 9)])
@pytest.mark.parametrize("unit", [1e-3, 1, 5000])
def test_shrinkage_counts_the_rows_that_weights_are_worth(shape, unit):
    x, y = (side + 2 * side[:, :1] for side in linked(*shape))
    weights = np.random.default_rng(1).integers(0, 4, len(x))
    worth = weights.sum() ** 2 / (weights**2).sum()
    repeated = np.array([reference.shrinkage(side.repeat(weights, 0)) for side in (x, y)])
    share = repeated / (1 + repeated) * (weights.sum() - 1) / (worth - 1)
    result = cancor.fit(x, y, 1, sample_weight=weights * unit, reg="auto")
    assert_allclose(result.reg, share / (1 - share))


@pytest.mark.parametrize("reg", [0.5, "auto", np.inf])
def test_prediction_of_new_rows_gains_from_the_penalty(reg):
    draw = np.random.default_rng(1).standard_normal
    factors = draw((1070, 4))
    x, y = (factors @ draw((4, 55)) + 2 * draw((1070, 55)) for _ in "xy")
    errors = y[70:] - cancor.fit(x[:70], y[:70], reg=reg).predict(x[70:])
    assert np.mean(errors**2) < 0.9 * y[70:].var(0).mean()


@pytest.mark.parametrize("scale", [True, False])
def test_all_pairs_predict_as_a_multiple_of_ridge_regression(scale):
    x, y = (reference.centred(side * np.arange(1, 7)) for side in linked(40, 6, 6))
    z = x / x.std(0, ddof=1) if scale else x
    ridge = z @ np.linalg.solve(z.T @ z / 39 + 3 * np.eye(6), z.T @ y / 39)
    metric = 1 / y.var(0) if scale else 1
    factor = np.sum(metric * ridge * y) / np.sum(metric * ridge**2)
    assert_allclose(cancor.fit(x, y, reg=3, scale=scale).predict(x), factor * ridge, 0, 1e-11)


@pytest.mark.parametrize("reg", [1, np.inf])
def test_shares_of_variance_sum_to_one_over_all_pairs(reg):
    x, y = (side + 3 * side[:, :1] for side in linked(50, 7, 9))
    result = cancor.fit(np.c_[x, x[:, 0]], y, reg=reg)
    assert_allclose(result.x.variance_explained.sum(), 1)
    assert result.x.variance_explained[7] == 0
    assert_allclose(result.y.redundancy.sum(), cancor.fit(x, y).y.redundancy.sum())


@pytest.mark.parametrize(("shape", "reg"), [((80, 4, 3), 0), ((80, 4, 3), 0.3), ((30, 60, 9), 2)])
def test_whole_weights_are_repeated_rows(shape, reg):
    x, y = linked(*shape)
    weights = np.random.default_rng(1).integers(0, 4, len(x))
    result = cancor.fit(x, y, 3, sample_weight=weights, reg=reg)
    repeated = cancor.fit(x.repeat(weights, 0), y.repeat(weights, 0), 3, reg=reg)
    assert_same(result, repeated)
    assert result.n_samples == weights.sum()
    assert_allclose(result.x.mean, repeated.x.mean)
    assert_allclose(result.score(x, y, sample_weight=weights), result.correlations)


@pytest.mark.parametrize("size", [1e-300, 1e-3, 0.3])
def test_small_weights_are_rescaled_to_the_count(size):
    x, y = linked(50, 3, 3)
    weights = np.random.default_rng(1).random(50)
    result = cancor.fit(x, y, sample_weight=weights * size)
    assert_same(result, cancor.fit(x, y, sample_weight=weights / weights.mean()))
    assert_same(cancor.fit(x, y, sample_weight=np.full(50, size)), cancor.fit(x, y))
    assert result.n_samples == 50


@pytest.mark.parametrize(("shape", "reg"), [((90, 5, 4), 0), ((25, 40, 6), 0.4)])
def test_confounds_are_regressed_out(shape, reg):
    x, y = linked(*shape)
    site = np.eye(3)[np.arange(len(x)) % 3]
    confounds = np.column_stack(
        [x[:, 0] + y[:, 0] + np.sin(np.arange(len(x))) + 1e6, site, np.ones(len(x))]
    )
    result = cancor.fit(x, y, reg=reg, confounds=confounds)
    assert_same(result, reference.cca(x, y, reg, confounds=confounds))
    u, _ = result.transform(x, y, confounds=confounds)
    assert_allclose(u, reference.centred(x, confounds) @ result.x.weights, atol=1e-8)
    assert_allclose(result.score(x, y, confounds=confounds), result.correlations)
    fitted = reference.prediction(u, y, result.x.std_weights, reg, True, confounds)
    assert_allclose(result.predict(x, confounds=confounds), fitted, atol=1e-7)


def test_a_column_that_the_confounds_explain_is_constant():
    x, y = linked(60, 3, 3)
    confounds = linked(60, 2, 1, seed=5)[0] + 1e5
    explained = confounds @ [0.3, -1.1]
    result = cancor.fit(np.c_[x, explained], np.c_[y, explained], confounds=confounds)
    assert_allclose(result.correlations[:3], cancor.correlations(x, y, confounds=confounds))
    assert_array_equal(result.x.weights[3], 0)


@pytest.mark.parametrize("reg", [0, 0.8])
def test_the_views_mean_what_they_say(reg):
    x, y = linked(200, 5, 4)
    x[:, 2] = 7
    result = cancor.fit(x, y, 3, reg=reg)
    u, v = result.transform(x, y)
    varying = x[:, [0, 1, 3, 4]]
    assert_allclose(u, (x - result.x.mean) @ result.x.weights, atol=1e-12)
    assert_allclose(result.x.std_weights, result.x.weights * x.std(0, ddof=1)[:, None])
    for scores, shares in ((u, result.x.variance_explained), (v, result.x.redundancy)):
        added = np.linalg.qr(scores)[0]
        assert_allclose(shares, (np.corrcoef(varying.T, added.T)[:4, 4:] ** 2).mean(0))
    design = np.c_[u, np.ones(200)]
    assert_allclose(result.predict(x), reference.prediction(u, y, result.x.std_weights, reg, True))
    assert_allclose(result.x.inverse_transform(u), design @ np.linalg.lstsq(design, x)[0])
    new_x, new_y = linked(300, 5, 4, seed=9)
    expected = reference.paired_correlations(*result.transform(new_x, new_y))
    assert_allclose(result.score(new_x, new_y), expected)
    assert_allclose(result.score(new_x + 1e6, new_y), expected, atol=1e-8)
    assert_allclose(result.x.transform(x[7]), u[7], atol=1e-13)
    assert_allclose(result.x.transform(x[7:9]), u[7:9], atol=1e-13)
    assert_allclose(result.predict(x[7]), result.predict(x)[7])
    assert_allclose(result.y.inverse_transform(v[7]), result.y.inverse_transform(v)[7])


@pytest.mark.parametrize("first", range(0, 1500, 250))
def test_random_problems_through_every_entry_point(first):
    outcomes = [differential.check(seed) for seed in range(first, first + 250)]
    assert outcomes.count("right") > 200
