"""PCA, filled gaps, lags and kernels, against preprocessing by hand and the plain solver."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import cancor
import reference
from support import assert_same, linked

seeded = settings(derandomize=True, max_examples=40, deadline=None)
seeds = st.integers(0, 10**6)


def mixed(n, p, q, seed=0):
    rng = np.random.default_rng(seed)
    sides = linked(n, p, q, seed=seed)
    return [s @ (np.eye(len(s.T)) + 0.3 * rng.standard_normal(2 * s.shape[1:])) for s in sides]


def assert_describes(result, x, y, **options):
    """The scores have the correlations, and the columns the loadings, that the result reports."""
    u, v = result.transform(x, y, **options)
    k = u.shape[1]
    for view, columns, own, other in ((result.x, x, u, v), (result.y, y, v, u)):
        columns = reference.unit_columns(reference.centred(columns, options.get("confounds")))
        assert_allclose(own.var(0, ddof=1), np.ones(k), atol=1e-7)
        assert_allclose(view.loadings, columns.T @ reference.unit_columns(own), atol=1e-7)
        assert_allclose(view.cross_loadings, columns.T @ reference.unit_columns(other), atol=1e-7)
    assert_allclose(result.score(x, y, **options), result.correlations, atol=1e-8)
    assert (result.x.loadings.max(0) >= -result.x.loadings.min(0)).all()


@seeded
@given(
    seeds,
    st.sampled_from([(80, 9, 7), (30, 70, 12), (30, 45, 60), (3000, 12, 10)]),
    st.sampled_from([4, 0.5, (3, 6), (5, None)]),
    st.sampled_from([0, 0.3]),
    st.booleans(),
    st.booleans(),
)
def test_pca(seed, shape, pca, reg, scale, confounded):
    x, y = mixed(*shape, seed)
    confounds = linked(len(x), 2, 1, seed=1)[0] if confounded else None
    reg = 0.3 if pca == (5, None) and shape[2] > 20 else reg
    result = cancor.fit(x, y, 1, pca=pca, reg=reg, scale=scale, confounds=confounds)
    counts = pca if isinstance(pca, tuple) else (pca, pca)
    parts = [
        reference.components(reference.centred(side, confounds), count or 10**6, scale)
        for side, count in zip((x, y), counts, strict=True)
    ]
    expected = reference.cca(*parts, reg, scale=False)
    assert_allclose(result.correlations, expected.correlations[:1], 0, 1e-9)
    assert_allclose(result.penalized_correlations, expected.penalized_correlations[:1], 0, 1e-9)
    assert result.x.rank == parts[0].shape[1]
    assert_describes(result, x, y, confounds=confounds)


def test_the_tests_of_pca_count_the_components():
    x, y = mixed(50, 80, 30)
    plain = cancor.fit(reference.components(x, 5), reference.components(y, 3))
    assert_allclose(cancor.fit(x, y, pca=(5, 3)).tests().pvalue, plain.tests().pvalue)


@seeded
@given(seeds, st.sampled_from([(60, 4, 3), (40, 200, 6), (900, 10, 9)]), st.booleans())
def test_gaps_take_the_mean_of_the_training_rows(seed, shape, weighted):
    rng = np.random.default_rng(seed)
    sides = [np.where(rng.random(s.shape) < 0.1, np.nan, s) for s in mixed(*shape, seed)]
    sides[0][:, 1] = np.where(np.isnan(sides[0][:, 1]), np.nan, 0.1)
    weights = rng.integers(1, 4, shape[0]) if weighted else np.ones(shape[0], int)
    full = [np.where(np.isnan(s), np.nanmean(s.repeat(weights, 0), 0), s) for s in sides]
    full[0][:, 1] = 0.1
    result, plain = (
        cancor.fit(*data, 2, reg=0.2, sample_weight=weights, missing=missing)
        for data, missing in ((sides, "mean"), (full, "raise"))
    )
    assert_same(result, plain)
    assert_allclose(result.transform(*sides), plain.transform(*full), atol=1e-9)
    assert_allclose(plain.predict(sides[0], missing="mean"), plain.predict(full[0]), atol=1e-9)
    assert_allclose(result.score(*sides), plain.score(*full))


@seeded
@given(
    seeds,
    st.sampled_from([(60, 2, 3), (700, 5, 2), (5000, 9, 1), (50, 20, 2)]),
    st.sampled_from([range(6), [0], [7, 2, 3, 11], range(-4, 9), [0, 20], range(14)]),
    st.sampled_from([None, [0], range(1, 6), [-2, 0]]),
    st.sampled_from(["plain", "smooth", "gap", "wild", "weights", "float32"]),
)
def test_lags(seed, shape, x_lags, y_lags, kind):
    x, y = mixed(*shape, seed)
    if kind == "smooth":
        x = lfilter([1], [1, -1.8, 0.81], x, axis=0) + 1e5
    x[len(x) // 2, 0] = np.nan if kind == "gap" else x[0, 0]
    x[0, 1] = 1e7 if kind == "wild" else x[0, 1]
    x = x.astype(np.float32 if kind == "float32" else float)
    options = {"reg": 0.1 if shape[0] < 100 else 0, "missing": "drop"}
    options["sample_weight"] = np.arange(len(x)) % 3 if kind == "weights" else None
    formed = reference.lagged(x, x_lags).astype(x.dtype), reference.lagged(y, y_lags or [0])
    result, plain = (
        cancor.fit(x, y, 1, lags=(x_lags, y_lags), **options),
        cancor.fit(*formed, 1, **options),
    )
    assert_allclose(result.correlations, plain.correlations, 0, 1e-9)
    assert_allclose(result.x.loadings, plain.x.loadings, 0, 1e-7)
    assert_allclose(result.x.mean, plain.x.mean)
    assert_allclose(
        result.transform(x, y, missing="nan"), plain.transform(*formed, missing="nan"), 0, 1e-6
    )
    assert_allclose(
        result.predict(x, missing="nan"), plain.predict(formed[0], missing="nan"), 1e-6, 1e-6
    )
    assert_allclose(result.score(x, y, missing="drop"), plain.score(*formed, missing="drop"))


@pytest.mark.parametrize(
    "groups", [np.arange(900) // 300, np.arange(900) % 3], ids=["runs", "mixed"]
)
def test_lags_never_cross_groups(groups):
    x, y = mixed(900, 3, 2)
    formed = np.empty((900, 15))
    for label in range(3):
        formed[groups == label] = reference.lagged(x[groups == label], range(5))
    lags = (range(5), None)
    assert_same(
        cancor.fit_groups(x, y, groups, lags=lags)[1],
        cancor.fit(x[groups == 1], y[groups == 1], lags=lags),
    )
    found = cancor.cross_validate(x, y, cv="loo", groups=groups, lags=lags)
    plain = cancor.cross_validate(formed, y, cv="loo", groups=groups, missing="drop")
    assert_allclose(found.fold_correlations, plain.fold_correlations, 0, 1e-9)


def test_lagged_columns_have_names_and_imply_a_series():
    x, y = mixed(200, 2, 2)
    frame = pd.DataFrame(x, columns=["Cz", "Fz"])
    result = cancor.fit(frame, y, lags=([0, 3], None))
    assert result.x.names == ("Cz@0", "Fz@0", "Cz@3", "Fz@3")
    assert result.x.transform(frame[["Fz", "Cz"]]).cc1.isna().tolist() == [True] * 3 + [False] * 197
    assert result.x.to_xarray().weights.sel(lag=3, column="Cz")[0] == result.x.weights[2, 0]
    assert cancor.cross_validate(x, y, lags=[0, 1]).rows == "series"


@seeded
@given(
    seeds,
    st.sampled_from([(70, 3, 1), (1500, 4, 3)]),
    st.sampled_from(["rbf", "poly", "linear"]),
    st.sampled_from([None, 0.2]),
    st.booleans(),
)
def test_kernels(seed, shape, kernel, gamma, confounded):
    x, y = mixed(*shape, seed)
    confounds = linked(len(x), 2, 1, seed=1)[0] if confounded else None
    rows = np.arange(70)  # Of the short table, every row: exact kernel CCA.
    options = {"kernel": kernel, "gamma": gamma, "landmarks": rows if len(x) > 70 else 1000}
    result = cancor.fit(x, y, 1, reg=0.05, confounds=confounds, **options)
    features = [reference.kernel_features(side, kernel, gamma, rows) for side in (x, y)]
    expected = reference.cca(*features, 0.05, scale=False, confounds=confounds)
    assert_allclose(result.penalized_correlations, expected.penalized_correlations[:1], 0, 1e-8)
    assert_allclose(result.correlations, expected.correlations[:1], 0, 1e-7)
    assert result.x.weights.shape == (70, 1)
    assert_describes(result, x, y, confounds=confounds)


def test_a_linear_kernel_predicts_as_ridge_does():
    x, y = mixed(90, 4, 3)
    found = cancor.fit(x, y, 3, reg=(0.5, 0.2), kernel=("linear", None)).predict(x)
    scaled = reference.unit_columns(x) * np.sqrt(89)
    plain = cancor.fit(scaled, reference.unit_columns(y), reg=(0.5, 0.2 / 89), scale=False)
    assert_allclose(np.corrcoef(found.T, plain.predict(scaled).T).diagonal(3), 1)


def test_a_kernel_finds_a_square():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(600)
    y = x**2 + 0.1 * rng.standard_normal(600)
    assert cancor.cross_validate(x, y, 1, kernel="rbf", reg=1e-3).correlations[0] > 0.9
    assert cancor.permutation_test(x, y, 1, kernel="rbf", reg=1e-3, rng=0).pvalues[0] < 0.01
    spread = cancor.bootstrap(x, y, 1, kernel="rbf", reg=1e-3, n_resamples=20, rng=0)
    assert spread.y.loadings.low[0, 0] * spread.y.loadings.high[0, 0] > 0


OPTIONS = {
    "pca": {"pca": (4, 0.7)},
    "mean": {"missing": "mean"},
    "lags": {"lags": (range(4), [0])},
    "sparse": {"sparsity": 0.6, "reg": 1.0},
    "keep": {"keep": 2, "reg": np.inf},
    "kernel": {"kernel": "rbf", "reg": 0.1, "landmarks": np.arange(0, 120, 4)},
    "all": {"missing": "mean", "lags": [0, 1], "pca": 3, "reg": "auto"},
}


@pytest.fixture(params=OPTIONS)
def model(request):
    x, y = mixed(120, 6, 4)
    options = OPTIONS[request.param]
    if "missing" in options:
        x[::7, 2] = np.nan
    return x, y, options


def test_batches_groups_and_prepared_tables_agree_with_one_fit(model):
    x, y, options = model
    one = cancor.fit(x, y, 2, **options)
    assert_same(cancor.fit(np.stack([x[::-1], x]), y, 2, **options)[1], one)
    assert_allclose(cancor.correlations(x, y, 2, **options), one.correlations)
    assert_same(cancor.fit(x, cancor.prepare(y, reg=options.get("reg", 0)), 2, **options), one)
    assert_same(
        cancor.fit_groups(
            np.r_[x, x], np.r_[y, y], np.arange(240) // 120, 2, on_error="nan", **options
        )[0],
        one,
    )
    assert_array_equal(cancor.fit(x, y, 2, threads=1, **options).x.weights, one.x.weights)


def test_saved_models_score_alike(model, tmp_path, recwarn):
    x, y, options = model
    result = cancor.fit(pd.DataFrame(x), y, 2, **options)
    result.save(tmp_path / "model")
    assert any("landmarks" in str(w.message) for w in recwarn) == ("kernel" in options)
    for copy in (cancor.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        assert_array_equal(copy.transform(x, y), result.transform(x, y))
        assert_array_equal(copy.predict(x), result.predict(x))
        assert_array_equal(copy.x.weights, result.x.weights)


def test_everything_is_fitted_inside_each_fold(model):
    x, y, options = model
    folds = [(np.delete(np.arange(120), test), test) for test in np.split(np.arange(120), 3)]
    masks = [[np.isin(np.arange(120), rows) for rows in fold] for fold in folds]
    expected = [
        cancor.fit(x, y, 2, sample_weight=train, **options).score(x, y, sample_weight=test)
        for train, test in masks
    ]
    assert_allclose(
        cancor.cross_validate(x, y, 2, cv=folds, **options).fold_correlations, expected, 0, 1e-7
    )
    if options.get("reg") != "auto":
        rest = {name: value for name, value in options.items() if name != "reg"}
        tuning = cancor.tune(x, y, 2, grid=[options.get("reg", 0), 7], cv=folds, **rest)
        assert_allclose(tuning.scores[0, 0], np.mean(expected), 0, 1e-7)


def test_tests_and_intervals_find_the_link(model):
    x, y, options = model
    test = cancor.permutation_test(x, y, 2, n_resamples=39, rng=0, **options)
    assert test.pvalues[0] < (0.1 if "lags" in options else 0.03)  # Short shifts keep the link.
    spread = cancor.bootstrap(x, y, 1, n_resamples=30, rng=0, **options)
    assert spread.linked[0]
    assert (spread.x.loadings.low <= spread.result.x.loadings).all()


@pytest.mark.parametrize("shape", [(120, 6, 5), (40, 90, 50)])
@pytest.mark.parametrize(
    ("over", "grid"), [("pca", [2, 4, 0.6]), ("sparsity", [0.5, 0.8]), ("keep", [2, 4])]
)
def test_a_grid_scores_as_its_cells_do(over, grid, shape):
    x, y = mixed(*shape)
    tuning = cancor.tune(x, y, over=over, grid=grid, reg=2)
    expected = [
        [cancor.cross_validate(x, y, 1, reg=2, **{over: (a, b)}).correlations[0] for b in grid]
        for a in grid
    ]
    assert_allclose(tuning.scores, expected, 0, 1e-7)
    assert tuning.best == tuple(
        grid[i] for i in np.unravel_index(np.argmax(expected), np.shape(expected))
    )
    assert_same(tuning.result, cancor.fit(x, y, 1, reg=2, **{over: tuning.best}))
    assert_allclose(
        cancor.tune(x, y, over=over, grid=grid, reg=2, tied=True).scores, np.diag(expected), 0, 1e-7
    )


@pytest.mark.parametrize("over", ["pca", "sparsity", "keep"])
def test_any_one_option_may_be_tuned_inside_every_call(over):
    x, y = mixed(60, 5, 4)
    options = {"n_components": 1, over: "cv", "reg": np.inf}
    assert_same(cancor.fit(x, y, **options), cancor.tune(x, y, over=over, reg=np.inf).result)
    train, test = np.arange(40), np.arange(40, 60)
    expected = cancor.fit(x[train], y[train], **options).score(x[test], y[test])
    assert_allclose(
        cancor.cross_validate(x, y, cv=[(train, test)], **options).correlations, expected
    )
    assert cancor.permutation_test(x, y, n_resamples=19, rng=0, **options).pvalues[0] == 0.05
    assert cancor.bootstrap(x, y, n_resamples=10, rng=0, **options).n_degenerate == 0
    fixed = 0.9 if over == "sparsity" else 2
    one_side = cancor.tune(
        x,
        y,
        over=over,
        reg=np.inf,
        grid=(cancor.tune(x, y, over=over, reg=np.inf).grid[0].astype(type(fixed)), [fixed]),
    )
    assert_same(cancor.fit(x, y, **options | {over: ("cv", fixed)}), one_side.result)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pca": 0}, "pca is 0"),
        ({"pca": 2.5}, "pca is 2.5.*share"),
        ({"pca": 7}, "pca is 7, but X has only 6"),
        ({"pca": (1, 2, 3)}, "pca has 3 values"),
        ({"pca": 2, "n_components": 3}, "n_components is 3"),
        ({"pca": 2, "solver": "svd"}, "leave out solver"),
        ({"pca": "cv", "reg": "cv"}, "only one can be tuned"),
        ({"lags": 3}, "lags is 3; give a list or a range"),
        ({"lags": (0, 1)}, "lags is 0; give a list"),
        ({"lags": [1, 1]}, "lags repeats"),
        ({"lags": [0.5]}, "whole numbers"),
        ({"lags": [0, 59]}, "lags span 60 rows"),
        ({"window": 61}, "window is 61"),
        ({"window": 1}, "window is 1"),
        ({"step": 2}, "only with window"),
        ({"window": 20, "reg": "cv"}, "one problem"),
        ({"sparsity": 0}, r"sparsity is 0.*\(0, 1\]"),
        ({"sparsity": 1.5}, "sparsity is 1.5"),
        ({"keep": 7}, "keep is 7, but X has only 6"),
        ({"keep": 2, "sparsity": 0.5}, "cannot be combined"),
        ({"sparsity": 0.5, "pca": 2}, "cannot be combined with pca"),
        ({"sparsity": 0.5, "kernel": "rbf", "reg": 1}, "cannot be combined with kernel"),
        ({"sparsity": 0.5, "scale": False}, "scale=False"),
        ({"kernel": "sigmoid", "reg": 1}, "kernel is 'sigmoid'"),
        ({"kernel": "rbf"}, "positive reg"),
        ({"kernel": "rbf", "reg": "auto"}, "positive reg"),
        ({"kernel": "rbf", "reg": 1, "gamma": -1}, "gamma is -1"),
        ({"kernel": "rbf", "reg": 1, "landmarks": [60]}, "names row 60"),
        ({"kernel": "rbf", "reg": 1, "landmarks": 10**6}, "the limit is"),
        ({"gamma": 1}, "only with kernel"),
        ({"lag": [1]}, "unexpected keyword argument 'lag'"),
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        cancor.fit(*linked(60, 6, 4), **options)


def test_a_count_and_an_equal_share_are_not_confused():
    x, y = linked(50, 4, 3)
    assert [cancor.fit(x, y, pca=(kept, 2)).x.rank for kept in (1, 1.0, 1)] == [1, 4, 1]
    with pytest.raises(TypeError, match="pca"):
        cancor.fit(x, y, pca=(True, 2))
