"""More than two sets, and the similarity of layers."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import reference
from support import EPS, ill_conditioned, library, linked


def several(n, *widths, seed=0):
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((n, 2))
    return [
        (rng.standard_normal((n, p)) + shared @ rng.standard_normal((2, p))) * rng.uniform(1, 9, p)
        + 5
        for p in widths
    ]


def assert_solves(views, reg, k=2):
    result, (values, scores) = cancor.fit_views(views, k, reg=reg), reference.multi_view(views, reg)
    assert_allclose(result.eigenvalues, values[:k], 1e-9, 1e-9)
    own = [reference.unit_columns(part) for part in result.transform(views)]
    signs = np.sign(np.sum(own[0] * scores[0][:, :k], axis=0))
    assert_allclose(own, [part[:, :k] * signs for part in scores], 0, 1e-7)
    assert_allclose(result.correlations, np.einsum("ink,jnk->kij", own, own), 0, 1e-9)
    return result, own


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([(200, 5, 3, 6), (40, 9, 11, 13, 10), (25, 60, 4, 90), (90, 3, 2)]),
    st.sampled_from([0, 0.4, np.inf]),
)
def test_the_generalised_eigenproblem(seed, shape, reg):
    views = several(*shape, seed=seed)
    result, scores = assert_solves(views, reg or 0.1 * (shape[0] < 30))
    for view, values, own in zip(result.views, views, scores, strict=True):
        assert_allclose(view.loadings, reference.unit_columns(values).T @ own, 0, 1e-8)
        assert_allclose(view.mean, values.mean(0))
    m = len(views)
    assert_allclose(result.score(views), (result.correlations.sum((1, 2)) - m) / (m * m - m))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reg": "auto"},
        {"reg": (0.1, 3), "scale": False},
        {"pca": (3, 0.9)},
        {"pca": 3, "scale": False},
        {"keep": 2},
    ],
    ids=str,
)
def test_two_views_give_what_fit_gives(options):
    x, y = several(80, 6, 4)
    x[:, 5] = x[:, 0] - x[:, 1]
    options = options | {"confounds": linked(80, 2, 1)[0], "sample_weight": 1 + np.arange(80) % 2}
    joint, plain = cancor.fit_views([x, y], 2, **options), cancor.fit(x, y, 2, **options)
    assert_allclose(joint.correlations[:, 0, 1], plain.correlations)
    for view, expected in zip(joint.views, (plain.x, plain.y), strict=True):
        for name in ("weights", "loadings", "cross_loadings", "variance_explained", "rank"):
            assert_allclose(getattr(view, name), getattr(expected, name), 0, 1e-8)


def test_ill_conditioned_views():
    x, y = ill_conditioned(1e8, n=500)
    assert_allclose(
        cancor.fit_views([x, y]).eigenvalues, cancor.correlations(x, y), 0, 100 * EPS * 1e8
    )


@pytest.mark.parametrize("reg", [np.inf, 1])
def test_sparse_views_are_optimal(reg):
    views = several(50, 80, 20, 30)
    result = cancor.fit_views(views, 1, sparsity=(0.3, 0.5, 1), reg=reg)
    units, weights = map(reference.unit_columns, views), [v.std_weights[:, 0] for v in result.views]
    assert reference.sparse_optimality(list(units), weights, (0.3, 0.5, 1), reg)[1] < 1e-8


@pytest.mark.parametrize("name", ["russett", "breast_tcga"])
def test_public_data(name):
    if "CANCOR_REFERENCE_DATA" not in os.environ:
        pytest.skip("needs CANCOR_REFERENCE_DATA")
    paths = sorted(Path(os.environ["CANCOR_REFERENCE_DATA"], name).glob("*.csv"))
    views = [pd.read_csv(path).to_numpy(float) for path in paths]
    assert_solves(views, 0.5)
    weights = [v.std_weights[:, 0] for v in cancor.fit_views(views, 1, sparsity=0.75, reg=1).views]
    assert (
        reference.sparse_optimality(list(map(reference.unit_columns, views)), weights, 0.75, 1)[1]
        < 1e-8
    )


def test_named_views_are_saved_and_matched(tmp_path):
    views = {
        name: pd.DataFrame(v).add_prefix(name)
        for name, v in zip("abc", several(60, 4, 3, 5), strict=True)
    }
    views["c"].iloc[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"view 'c' has a missing value.*row 3, column 'c1'"):
        cancor.fit_views(views)
    result = cancor.fit_views(views, keep={"c": 2}, missing="mean")
    result.save(tmp_path / "model")
    turned = {name: views[name].iloc[:, ::-1] for name in "cab"}
    for copy in (cancor.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        assert_array_equal(copy.transform(turned)["c"], result.views[2].transform(views["c"]))
        assert_array_equal(copy.score(turned), result.score(views))
        assert copy.views["b"].names == ("b0", "b1", "b2")


@pytest.mark.parametrize("options", [{"reg": 0.3}, {"reg": 0.3, "keep": 2}], ids=list)
def test_resampling_takes_a_dict(options):
    views = dict(zip("abc", several(90, 4, 3, 5), strict=True))
    train, test = np.arange(60), np.arange(60, 90)
    held_out = {name: values[test] for name, values in views.items()}
    fitted = cancor.fit_views({name: values[train] for name, values in views.items()}, 2, **options)
    folds = cancor.cross_validate(views, n_components=2, cv=[(train, test)], **options)
    assert_allclose(folds.correlations, fitted.score(held_out))
    assert_allclose(folds.scores["c"][test], fitted.transform(held_out)["c"], atol=1e-9)
    tuning = cancor.tune(
        views, n_components=2, cv=[(train, test)], grid=[0.3, 9], **options | {"reg": "cv"}
    )
    assert_allclose(tuning.scores[0], folds.correlations.mean())
    assert (
        cancor.permutation_test(views, n_components=1, n_resamples=19, rng=0, **options).pvalues[0]
        == 0.05
    )
    assert cancor.bootstrap(views, n_resamples=20, rng=0, **options).views[
        "c"
    ].weights.low.shape == (5, 3)


def test_a_link_between_any_two_views_counts():
    views = dict(zip("abc", [linked(90, 3, 1, seed=5)[0], *linked(90, 3, 3)], strict=True))
    assert cancor.permutation_test(views, n_components=1, n_resamples=99, rng=0).pvalues[0] == 0.01


@pytest.mark.parametrize(
    ("views", "options", "cause"),
    [
        (several(30, 3), {}, "at least two"),
        (several(30, 3)[0], {}, "a list or a dict"),
        ([*several(30, 3, 3), np.ones((29, 2))], {}, "view 2 has 29 rows"),
        ([*several(30, 3, 3), np.ones((30, 2))], {}, "every column of view 2 is constant"),
        (several(30, 3, 20, 20), {}, "view 1 has rank 20 and view 2 has rank 20"),
        (several(30, 3, 3, 3), {"reg": (1, 2)}, "one for each view"),
        (several(30, 3, 3, 2), {"keep": 3}, "view 2 has only 2"),
        (several(30, 3, 3, 3), {"lags": [1]}, "lags does not apply"),
    ],
)
def test_bad_views(views, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        cancor.fit_views(views, **options)


def by_hand(x, y, measure):
    x, y = reference.centred(x), reference.centred(y)
    if measure == "cka":
        return np.sum((x.T @ y) ** 2) / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)
    if measure == "svcca":
        x, y = (reference.components(side, 0.99, scale=False) for side in (x, y))
    found = reference.cca(x, y)
    weights = np.abs((x @ found.x.weights).T @ x).sum(1) if measure == "pwcca" else None
    return np.average(found.correlations, weights=weights)


@pytest.mark.parametrize("measure", ["cca", "svcca", "pwcca", "cka"])
@pytest.mark.parametrize("kind", [np.float64, np.float32, np.float16, "bfloat16"])
def test_similarity(measure, kind):
    kind = library("ml_dtypes").bfloat16 if kind == "bfloat16" else kind
    layers = [layer.astype(kind) for layer in several(150, 12, 30, 7)]
    layers[1][:, 3], layers[2][:, 0] = layers[1][:, 4], 0
    expected = np.array(
        [[by_hand(a.astype(float), b.astype(float), measure) for b in layers] for a in layers]
    )
    assert_allclose(cancor.similarity(layers, measure=measure), expected, 0, 1e-9)
    assert_allclose(
        cancor.similarity(layers[0], dict(enumerate(layers)), measure), expected[:1], 0, 1e-9
    )


def test_only_cka_takes_wide_layers():
    layers = dict(zip("ab", several(20, 5, 300), strict=True))
    assert_allclose(
        cancor.similarity(layers, measure="cka")[0, 1], by_hand(*layers.values(), "cka")
    )
    with pytest.raises(cancor.DegenerateError, match=r"layer 'b' of a.*cka"):
        cancor.similarity(layers, measure="cca")
    with pytest.raises(ValueError, match="layer 0 of b: it has 19 rows"):
        cancor.similarity(layers, layers["a"][1:], "cka")
