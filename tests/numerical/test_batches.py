import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import cancor
from support import assert_identical, assert_same, ill_conditioned, linked


@pytest.mark.parametrize(
    ("x_batch", "y_batch"),
    [
        ((7, 1), (11,)),
        ((11,), (7, 1)),
        ((), (20,)),
        ((20,), ()),
        ((3, 2, 1), (2, 9)),
        ((4, 1, 2), (10, 2)),
        ((1,), (1, 1)),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("shape", "reg"), [((90, 3, 11), 0), ((200, 50, 6), 0.2), ((15, 4, 30), 1.0)]
)
def test_broadcasting(x_batch, y_batch, shape, reg):
    x, y = linked(*x_batch, *shape)[0], linked(*y_batch, *shape, seed=1)[1]
    batch = np.broadcast_shapes(x_batch, y_batch)
    xs, ys = (np.broadcast_to(side, batch + side.shape[-2:]) for side in (x, y))
    for given in (y, cancor.prepare(y, reg=reg)):
        result = cancor.fit(x, given, reg=reg)
        assert result.shape == batch
        assert_allclose(
            cancor.correlations(x, given, 1, reg=reg), result.correlations[..., :1], 0, 1e-10
        )
        for index in np.ndindex(batch):
            assert_same(result[index], cancor.fit(xs[index], ys[index], reg=reg))


def test_an_empty_batch():
    x, y = np.empty((0, 5, 30, 3)), linked(30, 2, 2)[1]
    result = cancor.fit(x, y)
    assert result.x.weights.shape == (0, 5, 3, 2)
    assert result.x.redundancy.shape == result.score(x, y).shape == (0, 5, 2)
    assert (
        result.tests().pvalue.shape == cancor.correlations(x, cancor.prepare(y)).shape == (0, 5, 2)
    )
    assert cancor.fit_groups(np.empty((0, 3)), np.empty((0, 2)), []).correlations.shape == (0, 2)


@pytest.mark.parametrize("shared", [False, True])
def test_a_bad_problem_fails_alone(shared):
    x, y = linked(21, 40, 3, 3)
    y = cancor.prepare(y[:10]) if shared else y[:, None]
    clean = cancor.fit(x[:, None], y)
    x[13, 5, 2], x[17] = np.nan, 4.0
    with pytest.raises(
        ValueError, match=r"problem \(13, 0\): X has a missing value .* row 5, column 2"
    ):
        cancor.fit(x[:, None], y)
    result = cancor.fit(x[:, None], y, on_error="nan")
    good = result.ok.all(1)
    assert np.flatnonzero(~good).tolist() == [13, 17]
    assert np.isnan(result.x.weights[~good]).all()
    assert np.isnan(result.x.transform(x[0])[~good]).all()
    assert np.isnan(cancor.correlations(x[:, None], y, on_error="nan")[~good]).all()
    assert_same(result[good], clean[good], 1e-13)


def test_a_doubtful_problem_leaves_its_neighbours_alone():
    x, y = linked(16, 60, 4, 4)
    clean = cancor.fit(x, y)
    x[3], y[3] = ill_conditioned(1e8)
    x[4, :, 3] = x[4, :, 0]
    y[9, :, 1] = 0
    result = cancor.fit(x, y)
    others = np.delete(np.arange(16), [3, 4, 9])
    assert_identical(result[others], clean[others])
    for i in (3, 4, 9):
        assert_same(result[i], cancor.fit(x[i], y[i]))


def test_options_broadcast_too():
    x, y = linked(9, 50, 3, 4)
    x[2, 4, 0] = np.nan
    weights, confounds = np.arange(50) % 3, linked(9, 50, 2, 1, seed=3)[0]
    options = {"sample_weight": weights, "missing": "drop", "reg": "auto"}
    for given in (y, cancor.prepare(y, reg="auto")):
        result = cancor.fit(x, given, confounds=confounds, **options)
        scores = result.score(x, y, confounds=confounds, sample_weight=weights, missing="drop")
        assert_allclose(scores, result.correlations)
        for i in range(9):
            assert_same(result[i], cancor.fit(x[i], y[i], confounds=confounds[i], **options))


def test_batched_covariances_transforms_and_predictions():
    x, y = linked(2, 9, 50, 3, 4)
    result = cancor.fit(x, y, reg=0.1)
    xc, yc = (side - side.mean(-2, keepdims=True) for side in (x, y))
    assert_same(cancor.fit_cov(xc.mT @ xc / 49, yc.mT @ yc / 49, xc.mT @ yc / 49, reg=0.1), result)
    assert_allclose(result.x.transform(x), xc @ result.x.weights, atol=1e-12)
    assert_allclose(result.x.transform(x[1, 2, 3])[1, 2], result.x.transform(x)[1, 2, 3])
    assert_allclose(result[0, 0].x.transform(x)[1, 1], result[0, 0].x.transform(x[1, 1]))
    assert_allclose(result.predict(x)[1, 4], result[1, 4].predict(x[1, 4]))
    assert_allclose(result.score(x, y), result.correlations)
    assert result.reg.shape == (2, 9, 2)
    assert_array_equal(result[..., -1].correlations, result.correlations[:, -1])


def test_rolling_windows():
    x, y = linked(300, 3, 2)
    windows = (sliding_window_view(side, 40, axis=0).mT[::7] for side in (x, y))
    expected = [cancor.correlations(x[i : i + 40], y[i : i + 40]) for i in range(0, 261, 7)]
    assert_allclose(cancor.correlations(*windows), expected, 0, 1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, -3, 10**12, 5]),
        np.array([3, 1, 2, 9], np.uint8),
        np.array(["b", "a", "é", "ab"]),
        np.array(["b", "a", "é", "ab"], object),
        np.array([0.5, -1, 2, 3]),
        np.array(["2020-03-01", "2019-01-01", "2021-01-01", "2000-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_ragged_unsorted_groups(labels):
    x, y = linked(400, 3, 4)
    groups = labels[np.random.default_rng(0).choice(4, 400, p=[0.1, 0.2, 0.3, 0.4])]
    result = cancor.fit_groups(x, y, groups)
    assert_array_equal(result.groups, np.sort(labels))
    assert_array_equal(result[1:].groups, np.sort(labels)[1:])
    for label, own in zip(result.groups, result, strict=True):
        assert_same(own, cancor.fit(x[groups == label], y[groups == label]))
        assert own.n_samples == np.sum(groups == label)


def test_a_group_that_is_too_small_is_named():
    x, y = linked(100, 3, 3)
    groups = ["big"] * 95 + ["small"] * 4 + ["tiny"]
    with pytest.raises(cancor.DegenerateError, match="group 'small'"):
        cancor.fit_groups(x, y, groups)
    assert cancor.fit_groups(x, y, groups, on_error="nan").ok.tolist() == [True, False, False]
    assert cancor.fit_groups(x, y, groups, reg=1, on_error="nan").ok.tolist() == [True, True, False]


def test_a_prepared_side_keeps_its_own_values_and_penalty():
    x, y = linked(60, 3, 4)
    expected = cancor.fit(x, y, reg=(0.1, 2.0))
    bank = cancor.prepare(y, reg=2.0)
    y[:] = 0
    for reg in (0.1, (0.1, 2.0)):
        assert_same(cancor.fit(x, bank, reg=reg), expected)
    assert_same(cancor.fit(x, pickle.loads(pickle.dumps(bank)), reg=0.1), expected)
    assert cancor.fit(x, bank).reg == (0, 2.0)
    with pytest.raises(ValueError, match=r"prepared with 2\.0"):
        cancor.fit(x, bank, reg=(0, 0))
    with pytest.raises(ValueError, match=r"prepared with 0\.0"):
        cancor.fit(x, cancor.prepare(x), reg=0.5)
