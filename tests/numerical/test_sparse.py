import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cancor
import reference
from support import assert_same, dataset, linked

seeded = settings(derandomize=True, max_examples=60, deadline=None)
shapes = st.sampled_from([(200, 8, 6), (60, 25, 20), (40, 150, 30), (30, 400, 300)])


def blocks(n, p, q, seed):
    """Columns that correlate in blocks, with a weak link, a constant and a copy."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((n, 1))
    x, y = (
        rng.standard_normal((n, m))
        + rng.standard_normal((n, m // 5 + 1)).repeat(5, 1)[:, :m]
        + shared * (np.arange(m) < 3)
        for m in (p, q)
    )
    x[:, -1], y[:, -1] = 7, y[:, 0] if seed % 3 == 0 else y[:, -1]
    return x, y


@seeded
@given(
    st.integers(0, 10**6),
    shapes,
    st.sampled_from([0.1, 0.3, (0.6, 0.2), (0.4, 1)]),
    st.sampled_from([np.inf, 10, 0.2]),
)
def test_every_pair_is_optimal_for_what_the_earlier_ones_leave(seed, shape, sparsity, reg):
    data = blocks(*shape, seed)
    result = cancor.fit(*data, 2, sparsity=sparsity, reg=reg)
    units, scores = [reference.unit_columns(side) for side in data], result.transform(*data)
    counts = [z.any(0).sum() for z in units]
    for pair in range(2):
        weights = [view.std_weights[:, pair] for view in (result.x, result.y)]
        objective, violation = reference.sparse_optimality(units, weights, sparsity, reg, counts)
        assert violation < 1e-8
        assert_allclose(result.penalized_correlations[pair], objective)
        for i in range(2):
            own = units[i] @ weights[i]
            assert_allclose(scores[i][:, pair], own * np.sqrt(len(own) - 1), atol=1e-8)
            units[i] = units[i] - np.outer(own, own @ units[i])
    assert_allclose(result.score(*data), result.correlations)
    assert_allclose(result.y.cross_loadings[0], np.corrcoef(data[1][:, 0], scores[0].T)[0, 1:])


@pytest.mark.parametrize("shape", [(200, 8, 6), (100, 25, 20), (60, 90, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_without_a_ridge(shape, seed):
    data = blocks(*shape, seed)
    sparsity = (0.15, 0.5) if shape[1] > shape[0] else 0.5
    result = cancor.fit(*data, 1, sparsity=sparsity)
    weights = [view.std_weights[:, 0] for view in (result.x, result.y)]
    units = [reference.unit_columns(side) for side in data]
    assert reference.sparse_optimality(units, weights, sparsity, 0)[1] < 1e-8


@pytest.mark.parametrize(
    ("shape", "reg"),
    [((90, 6, 5), 0), ((90, 6, 5), 2), ((30, 80, 50), 0.5), ((30, 80, 50), np.inf)],
)
def test_a_lifted_bound_gives_the_dense_pair(shape, reg):
    x, y = linked(*shape)
    sparse, dense = cancor.fit(x, y, 1, sparsity=1, reg=reg), cancor.fit(x, y, 1, reg=reg)
    assert_allclose(sparse.x.weights, dense.x.weights, 0, 1e-8)
    assert_allclose(sparse.correlations, dense.correlations)


@seeded
@given(
    st.integers(0, 10**6), shapes, st.sampled_from([1, 3, (6, 2)]), st.sampled_from([np.inf, 1, 0])
)
def test_keep_counts_the_weights(seed, shape, keep, reg):
    result = cancor.fit(*blocks(*shape, 3 * seed + 1), 2, keep=keep, reg=reg)
    counts = [np.count_nonzero(view.weights, axis=0) for view in (result.x, result.y)]
    assert (np.transpose(counts) == keep).all()


def test_keep_is_a_soft_threshold_at_the_next_largest():
    x, y = blocks(40, 150, 30, 1)
    result = cancor.fit(x, y, 1, keep=(9, 4), reg=np.inf)
    gradient = result.x.cross_loadings[:, 0]
    expected = np.sign(gradient) * (np.abs(gradient) - np.sort(np.abs(gradient))[-10]).clip(0)
    weights = result.x.std_weights[:, 0]
    assert_allclose(weights / np.linalg.norm(weights), expected / np.linalg.norm(expected), 0, 1e-8)


@pytest.mark.parametrize("reg", [0, 0.5])
@pytest.mark.parametrize("seed", range(8))
def test_a_bound_of_one_leaves_the_best_column(seed, reg):
    x, y = np.random.default_rng(seed).standard_normal((2, 60, 4)).cumsum(2)
    result = cancor.fit(x, y, 1, sparsity=(None, 0.5), reg=reg)
    links = np.corrcoef(result.x.transform(x).T, y.T)[0, 1:]
    assert np.flatnonzero(result.y.weights).tolist() == [np.abs(links).argmax()]


@pytest.mark.parametrize("tuned", ["sparsity", "keep", "pca", "reg"])
@pytest.mark.parametrize("seed", range(4))
def test_correlations_tunes_as_fit_does(tuned, seed):
    x, y = linked(40, 5, 4, seed=seed, strength=0.3)
    given = np.random.default_rng(seed).standard_normal((40, 2))
    x, y = x + 3 * given[:, :1], y + 3 * given[:, :1]
    options = {"reg": 1.0, "confounds": given, tuned: "cv"}
    expected = cancor.fit(x, y, 1, **options).correlations
    assert_allclose(cancor.correlations(x, y, 1, **options), expected)


def test_weights_and_confounds():
    (x, y), given = blocks(60, 25, 20, 1), linked(60, 2, 1)[0]
    times, options = 1 + np.arange(60) % 3, {"n_components": 2, "sparsity": 0.4, "reg": 1}
    repeated = [values.repeat(times, 0) for values in (x, y, given)]
    result = cancor.fit(x, y, sample_weight=times, confounds=given, **options)
    assert_same(result, cancor.fit(*repeated[:2], confounds=repeated[2], **options))


def test_a_correlation_of_one_and_parametric_tests_are_refused():
    x, y = linked(20, 200, 100)
    with pytest.raises(cancor.DegenerateError, match="correlation of 1"):
        cancor.fit(x, y, 1, sparsity=0.8)
    with pytest.raises(ValueError, match="sparse weights"):
        cancor.fit(x, y, 1, keep=2).tests()


def test_the_bootstrap_counts_how_often_a_column_is_chosen():
    x, y = blocks(600, 25, 20, 1)
    spread = cancor.bootstrap(x, y, 1, keep=3, reg=np.inf, n_resamples=50, rng=0)
    assert_allclose(spread.x.selected.sum(), 3)
    assert spread.selected[0][:3].min() > 0.9


@pytest.mark.parametrize("name", ["nutrimouse", "mfeat"])
def test_no_worse_than_pma(name):
    data = dataset(name)
    path = Path(os.environ["CANCOR_REFERENCE_DATA"], name, "sparse.json")
    for known in json.loads(path.read_text())["fits"]:
        result = cancor.fit(data.x, data.y, 1, reg=np.inf, sparsity=known["sparsity"])
        assert result.penalized_correlations[0] > known["objective"] - 1e-9
