import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import cancor
from support import linked, run_python

X, Y = linked(30, 3, 2)


def with_value(values, value):
    values = values.copy()
    values[4, 1] = value
    return values


@pytest.mark.parametrize(
    ("x", "kind", "message"),
    [
        (X[:29], ValueError, "X has 29 rows but Y has 30"),
        (X[:, :0], ValueError, "X has no columns"),
        (X + 1j, TypeError, "X holds complex numbers; pass their real"),
        (X.astype(str), TypeError, "X holds text; convert"),
        (X.astype(str).astype(object), TypeError, "X holds text"),
        (X.astype(int).astype("datetime64[D]"), TypeError, "X holds dates"),
        ([[1, 2], [3]] * 15, ValueError, "X is ragged"),
        (3.0, ValueError, "X is a single value"),
        ({"a": 1}, TypeError, "X holds dict objects"),
        (scipy.sparse.csr_array((30, 10**9)), ValueError, "X is a sparse matrix.*limit"),
        (
            with_value(X, np.nan),
            ValueError,
            r'X has a missing value \(NaN\) at row 4, column 1.*missing="drop"',
        ),
        (with_value(X.astype(object), None), ValueError, "missing value.*row 4, column 1"),
        (
            np.ma.masked_equal(with_value(X, 99).astype(int), 99),
            ValueError,
            "missing value.*row 4, column 1",
        ),
        (
            list(np.ma.masked_equal(with_value(X, 99), 99)),
            ValueError,
            "missing value.*row 4, column 1",
        ),
        (with_value(X, -np.inf), ValueError, "X has an infinite value at row 4, column 1"),
        (X * 1e-305, ValueError, "so small"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize(
    "call",
    [
        cancor.fit,
        cancor.correlations,
        cancor.tune,
        cancor.permutation_test,
        cancor.bootstrap,
        lambda x, y: cancor.Moments().update(x, y),
    ],
)
def test_bad_data(call, x, kind, message):
    with pytest.raises(kind, match=message):
        call(x, Y)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"n_components": 3}, ValueError, r"n_components is 3.*min\(p, q, n - 1\) = 2"),
        ({"n_components": 0}, ValueError, "n_components is 0"),
        ({"n_components": 1.0}, TypeError, "n_components.*whole number"),
        ({"n_components": True}, TypeError, "n_components.*whole number"),
        ({"reg": -1}, ValueError, "reg is -1.*negative"),
        ({"reg": (1, np.nan)}, ValueError, "reg is nan"),
        ({"reg": [1, 2, 3]}, ValueError, "reg has 3 values"),
        ({"reg": "ledoit"}, ValueError, "reg is 'ledoit'"),
        ({"reg": None}, TypeError, "reg is None"),
        ({"reg": "auto", "scale": False}, ValueError, "scale=True"),
        ({"scale": "no"}, TypeError, "scale is 'no'"),
        ({"solver": "qr"}, ValueError, 'solver is .qr.*"svd"'),
        ({"missing": "skip"}, ValueError, "missing is 'skip'"),
        ({"on_error": "ignore"}, ValueError, "on_error is 'ignore'"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"sample_weight": np.arange(30) - 1}, ValueError, "sample_weight is negative.*row 0"),
        ({"sample_weight": np.full(30, np.nan)}, ValueError, "sample_weight has a missing"),
        (
            {"sample_weight": np.full(30, np.inf), "missing": "drop"},
            ValueError,
            "sample_weight has an infinite",
        ),
        ({"sample_weight": np.zeros(30)}, ValueError, "0 samples"),
        ({"sample_weight": np.ones(29)}, ValueError, "sample_weight has 29"),
        ({"sample_weight": np.ones((30, 1))}, ValueError, "sample_weight has 1"),
        ({"confounds": with_value(Y, np.nan)}, ValueError, "confounds has a missing value.*row 4"),
        ({"confounds": Y[:5]}, ValueError, "confounds has 5"),
        ({"confounds": X}, ValueError, "explained by the confounds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options(options, kind, message):
    with pytest.raises(kind, match=message):
        cancor.fit(X, Y, **options)


def test_too_few_rows_and_mismatched_batches():
    with pytest.raises(ValueError, match="1 sample"):
        cancor.fit(X[:1], Y[:1])
    with pytest.raises(ValueError, match=r"batch axes of Y, \(3,\), do not broadcast with \(2,\)"):
        cancor.fit([X] * 2, [Y] * 3)
    with pytest.raises(ValueError, match="takes one problem"):
        cancor.fit([X] * 2, Y, reg="cv")


@pytest.mark.parametrize("options", [{"missing": "drop"}, {"sample_weight": np.arange(30) != 4}])
def test_infinity_is_always_an_error(options):
    y = with_value(Y, np.inf)
    y[4, 0] = np.nan if "missing" in options else 0
    with pytest.raises(ValueError, match="Y has an infinite value at row 4, column 1"):
        cancor.fit(X, y, **options)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ((np.eye(2), np.eye(3), np.zeros((3, 2))), "must be p x p"),
        (([[1, 0.5], [0, 1]], 1, [0.1, 0.1]), "Sxx is not symmetric"),
        ((1, -1, 0), "Syy has a negative variance"),
        ((1, 1, np.nan), "Sxy has a missing"),
    ],
)
def test_bad_covariances(blocks, message):
    with pytest.raises(ValueError, match=message):
        cancor.fit_cov(*blocks)


def test_bad_rows_to_score():
    result = cancor.fit(X, Y)
    bad = with_value(X, np.nan)
    for call in (result.x.transform, result.predict, lambda x: result.score(x, Y)):
        with pytest.raises(ValueError, match="X has 2 columns, but the model was fitted on 3"):
            call(X[:, :2])
        with pytest.raises(ValueError, match=r"missing value.*row 4, column 1"):
            call(bad)
    with pytest.raises(ValueError, match=r'row 0, column 1.*missing="nan"'):
        result.x.transform(bad[4])
    assert np.isnan(result.x.transform(bad, missing="nan")).any(1).tolist() == [
        i == 4 for i in range(30)
    ]
    with pytest.raises(ValueError, match="leave confounds out"):
        result.transform(X, Y, confounds=X)
    partial = cancor.fit(X, Y, confounds=np.arange(30))
    for call in (partial.transform, partial.score, lambda _, y: partial.y.inverse_transform(y)):
        with pytest.raises(ValueError, match="pass confounds="):
            call(X, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv is 1"),
        ({"cv": 31}, "at most the number of rows, 30"),
        ({"cv": "kfold"}, "cv must be"),
        ({"cv": []}, "cv must be"),
        ({"cv": [(range(20), range(19, 30))]}, "row 19 among both"),
        ({"cv": [(range(20), [30])]}, "names row 30"),
        ({"cv": [(range(20), [])]}, "1 test row"),
        ({"cv": [(range(20), [20.5])]}, "row numbers"),
        ({"groups": range(29)}, r"groups has shape \(29,\) but X has 30"),
        ({"groups": [0, 1] * 15}, "at most the number of groups, 2"),
        ({"groups": [1.0] * 29 + [np.nan]}, "missing label at row 29"),
        ({"groups": ["a"] * 29 + [None]}, "missing label at row 29"),
        ({"grid": []}, "grid must be"),
        ({"grid": [1, -1]}, "negative"),
        ({"rng": -1}, "rng is -1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_folds(options, message):
    with pytest.raises(ValueError, match=message):
        cancor.tune(X, Y, **options)


def test_bad_resampling():
    with pytest.raises(ValueError, match="nothing can be shuffled"):
        cancor.permutation_test(X, Y, blocks=range(30))
    with pytest.raises(ValueError, match="n_resamples is 0"):
        cancor.permutation_test(X, Y, n_resamples=0)
    with pytest.raises(ValueError, match="confidence_level is 95"):
        cancor.bootstrap(X, Y, confidence_level=95)
    with pytest.raises(TypeError, match="cannot be sorted"):
        cancor.bootstrap(X, Y, groups=[1, "1"] * 15)
    with pytest.raises(cancor.DegenerateError, match="training rows of fold 0"):
        cancor.cross_validate(*linked(30, 13, 13))


def test_errors_survive_pickling():
    with pytest.raises(cancor.DegenerateError) as caught:
        cancor.fit(X[:4], Y[:4])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_results_are_immutable_and_hold_no_data():
    x = X.copy()
    result = cancor.fit(x, Y)
    before = result.x.transform(X)
    x[:] = 0
    assert_array_equal(result.x.transform(X), before)
    for values in (result.correlations, result.x.weights, result.y.mean, result.x.cross_loadings):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0
    for owner, name in (
        (result, "correlations"),
        (result, "x"),
        (result.x, "weights"),
        (result, "other"),
    ):
        with pytest.raises(AttributeError):
            setattr(owner, name, 0)


def test_heavy_packages_load_only_on_use_and_missing_extras_are_named():
    run_python(
        """
        import sys, pytest, cancor
        cancor.fit([1, 2, 4], [1, 3, 2]).x.transform([1.0])
        assert not {"scipy", "narwhals", "tqdm", "pandas", "sklearn", "dask"} & set(sys.modules)
        for package, extra in (("matplotlib", "plot"), ("sklearn", "sklearn")):
            sys.modules[package] = None
            with pytest.raises(ImportError, match=rf"cancor\\[{extra}\\]"):
                getattr(cancor, extra)
        """
    )
