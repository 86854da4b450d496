import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cancor
from support import assert_canonical, assert_same, linked, rotation

seeds = st.integers(0, 2**32)
penalties = st.sampled_from([0.0, 0.01, 3.0, np.inf, "auto"])


@st.composite
def problems(draw, batch=()):
    p, q = draw(st.integers(1, 20)), draw(st.integers(1, 20))
    return linked(*batch, p + q + draw(st.integers(5, 300)), p, q, seed=draw(seeds))


@given(problems(), penalties, seeds)
def test_units_do_not_matter(problem, reg, seed):
    x, y = problem
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-100, 100, x.shape[1])
    result, moved = cancor.fit(x, y, reg=reg), cancor.fit((x + 40) * units, y, reg=reg)
    assert_allclose(moved.correlations, result.correlations, 0, 1e-8)
    assert_allclose(moved.x.std_weights, result.x.std_weights, 0, 1e-6)


@given(problems(), seeds)
def test_mixing_columns_leaves_the_correlations(problem, seed):
    x, y = problem
    mixed = x * np.logspace(0, -3, x.shape[1]) @ rotation(x.shape[1], seed)
    result = cancor.fit(mixed, y)
    assert_allclose(result.correlations, cancor.correlations(x, y), 0, 1e-9)
    assert_canonical(result, mixed, y)


@given(problems(), penalties, seeds)
def test_row_order_does_not_matter(problem, reg, seed):
    x, y = problem
    order = np.random.default_rng(seed).permutation(len(x))
    assert_same(cancor.fit(x[order], y[order], reg=reg), cancor.fit(x, y, reg=reg), 1e-8)


@given(problems(), penalties, penalties)
def test_sides_can_be_swapped(problem, x_reg, y_reg):
    x, y = problem
    result, swapped = cancor.fit(x, y, reg=(x_reg, y_reg)), cancor.fit(y, x, reg=(y_reg, x_reg))
    assert_allclose(swapped.correlations, result.correlations, 0, 1e-8)
    assert_allclose(np.abs(swapped.y.weights), np.abs(result.x.weights), 0, 1e-6)


@given(st.integers(1, 19).flatmap(lambda count: problems((count,))), penalties, st.booleans())
def test_a_batch_equals_a_loop(problem, reg, weighted):
    x, y = problem
    weights = 1 + np.abs(x[..., 0]) if weighted else [None] * len(x)
    options = {"reg": reg, "sample_weight": weights if weighted else None}
    batch = cancor.fit(x, y, **options)
    assert_allclose(cancor.correlations(x, y, **options), batch.correlations, 0, 1e-10)
    for i, result in enumerate(batch):
        assert_same(result, cancor.fit(x[i], y[i], reg=reg, sample_weight=weights[i]), 1e-8)


@given(problems(), st.lists(st.integers(0, 60), max_size=8), seeds)
def test_chunks_can_be_any_size_and_merge_in_any_order(problem, cuts, seed):
    x, y = problem
    parts = [
        cancor.Moments().update(x[rows], y[rows])
        for rows in np.split(np.arange(len(x)), sorted(cuts))
    ]
    rng = np.random.default_rng(seed)
    while len(parts) > 1:
        taken = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(taken)
    assert_same(parts[0].fit(), cancor.fit(x, y), 1e-8)
