"""Masks, tensors, sparse matrices and other ways of holding numbers; and advice that fits."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import cancor
from support import assert_same, library, linked

X, Y = linked(60, 6, 3)
GAP = np.arange(360).reshape(60, 6) == 0
CALLS = {
    "fit": lambda x, y, **o: cancor.fit(x, y, **o).correlations,
    "correlations": cancor.correlations,
    "groups": lambda x, y, **o: cancor.fit_groups(x, y, np.ones(y.shape[0]), **o).correlations,
    "prepared": lambda x, y, **o: cancor.correlations(y, cancor.prepare(x), **o),
    "moments": lambda x, y, **o: cancor.Moments().update(x, y, **o).fit().correlations,
    "score": lambda x, y, **o: cancor.fit(x, y, **o).score(x, y, **o),
    "tune": lambda x, y, **o: cancor.tune(x, y, **o).scores,
    "folds": lambda x, y, **o: cancor.cross_validate(x, y, **o).correlations,
    "permutations": lambda x, y, **o: cancor.permutation_test(x, y, rng=0, **o).pvalues,
    "bootstrap": lambda x, y, **o: cancor.bootstrap(x, y, rng=0, **o).y.weights.low,
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def variable(tmp_path):
    with library("netCDF4").Dataset(tmp_path / "field.nc", "w") as data:
        data.createDimension("time", 60)
        data.createDimension("cell", 6)
        values = data.createVariable("sst", "f8", ("time", "cell"), fill_value=-999.0)
        values[:] = np.ma.masked_where(GAP, X)
        yield values


@every_call
def test_a_mask_counts_inside_any_wrapper(call, variable):
    for x in (variable, list(np.ma.masked_where(GAP, X))):
        assert_allclose(call(x, Y, missing="drop"), call(X[1:], Y[1:]))
    with pytest.raises(ValueError, match="row 0, column 0"):
        call(variable, Y)


def test_the_estimator_sees_masks_too(variable):
    library("sklearn")
    for x in (variable, list(np.ma.masked_where(GAP, X))):
        with pytest.raises(ValueError, match="row 0, column 0"):
            cancor.sklearn.CanonicalCorrelation().fit(x, Y)


@every_call
def test_sparse_matrices_are_their_values(call):
    counts = np.round(np.abs(X))
    assert_allclose(call(scipy.sparse.csr_array(counts), Y), call(counts, Y))


@every_call
def test_bfloat16_is_its_values(call):
    coarse = X.astype(library("ml_dtypes").bfloat16)
    assert_allclose(call(coarse, Y), call(coarse.astype(float), Y))


def test_the_rounding_of_bfloat16_is_no_direction():
    total = np.c_[X, X[:, 0] - X[:, 1]].astype(library("ml_dtypes").bfloat16)
    assert cancor.fit(total, Y).x.rank == 6


def test_a_huge_sparse_matrix_is_refused_at_once():
    with pytest.raises(ValueError, match="limit for that is 268,435,456 cells"):
        cancor.fit(scipy.sparse.csr_array((60, 10**9)), Y)


def test_tensors():
    torch = pytest.importorskip("torch")
    for kind in (torch.float64, torch.float16, torch.bfloat16):
        x = torch.tensor(X, dtype=kind, requires_grad=True) * 1
        values = x.detach().double().numpy()
        result = cancor.fit(x, Y)
        assert_same(result, cancor.fit(values, Y))
        assert_allclose(result.x.transform(list(x)), result.x.transform(values))
    assert cancor.fit_groups(X, Y, torch.arange(60) % 2).groups.tolist() == [0, 1]


@every_call
def test_a_column_missing_in_every_row_is_named_or_ignored(call):
    land = np.c_[X, np.full(60, np.nan)]
    assert_allclose(call(land, Y, missing="drop"), call(X, Y))
    with pytest.raises(ValueError, match=r"Column 6 of . is missing in every row"):
        call(land, Y)


def test_an_empty_column_has_no_weight_and_no_prediction(tmp_path):
    x, y = np.c_[np.full(60, np.nan), X], np.c_[Y, np.full(60, np.nan)]
    cancor.fit(x, y, 3, missing="drop").save(tmp_path / "model")
    result, plain = cancor.load(tmp_path / "model"), cancor.fit(X, Y)
    assert not result.x.weights[0].any()
    assert np.isnan(result.x.mean[0])
    for rows in (slice(None), 5, slice(None)):
        assert_allclose(result.x.transform(x[rows]), plain.x.transform(X[rows]))
        assert_allclose(result.predict(np.nan_to_num(x[rows]))[..., :3], plain.predict(X[rows]))
        assert np.isnan(result.predict(x[rows])[..., 3]).all()
    x[4, 2] = np.nan
    with pytest.raises(ValueError, match="row 4, column 2"):
        result.x.transform(x)


@pytest.mark.parametrize("on_error", ["raise", "nan"])
def test_each_problem_has_its_own_empty_columns(on_error):
    x, options = np.stack([X, X]), {"missing": "drop", "on_error": on_error}
    x[1, :, 2] = np.nan
    for result in (
        cancor.fit(x, Y, **options),
        cancor.fit_groups(np.vstack(x), np.vstack([Y, Y]), np.arange(120) // 60, **options),
    ):
        assert_same(result[0], cancor.fit(X, Y))
        expected = cancor.fit(np.delete(X, 2, 1), Y).x.transform(np.delete(X, 2, 1))
        assert_allclose(result[1].x.transform(x[1]), expected)
        assert_allclose(result.x.transform(x)[1], expected)


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("step", [1, -1])
def test_a_stream_drops_what_a_fit_would(size, step):
    x = X.copy()
    x[:, 1] = x[:20, 3] = x[50] = np.nan
    chunks = [(x[i : i + size], Y[i : i + size]) for i in range(0, 60, size)][::step]
    updated, merged = cancor.Moments(), cancor.Moments()
    for chunk in chunks:
        updated.update(*chunk, missing="drop")
        merged.merge(cancor.Moments().update(*chunk, missing="drop"))
    for moments in (updated, merged):
        assert_same(moments.fit(), cancor.fit(x, Y, missing="drop"))
        assert (moments.n_samples, moments.fit().n_dropped) == (39, 21)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: cancor.fit(X.T, Y.T), "transpose"),
        (lambda: cancor.fit(X.T, Y), "transpose"),
        (lambda: cancor.correlations(X.T[:3], Y.T), "transpose"),
        (lambda: cancor.Moments().update(X.T, Y[:, 0]), "transpose"),
        (lambda: cancor.bootstrap(X.T, Y.T), "transpose"),
        (lambda: cancor.fit(X, Y, X), r"^n_components is a table[^0-9]*confounds=$"),
        (lambda: cancor.fit(X, Y, confounds=(X, X)), "both sides"),
        (lambda: cancor.fit(X, Y, confounds=(X, Y)), "both sides"),
        (lambda: cancor.fit(X, Y, confounds=(X.tolist(),) * 2), "both sides"),
        (lambda: cancor.fit(X * 1j, Y), "another analysis than complex CCA"),
        (lambda: cancor.fit(X, Y, dim="time"), "xarray inputs only"),
    ],
)
def test_the_advice_fits_the_cause(call, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        call()


@pytest.mark.parametrize(("needed", "dtype"), [("pandas", "Int64"), ("pyarrow", "uint8[pyarrow]")])
def test_labels_agree_across_integer_types(needed, dtype):
    library(needed)
    labels = pd.Index(range(60), dtype=dtype)
    assert_same(cancor.fit(pd.DataFrame(X), pd.DataFrame(Y, labels)), cancor.fit(X, Y))


@pytest.mark.parametrize(
    ("step", "advice"), [(1, "select the same labels"), (2, "labels that repeat")]
)
def test_the_advice_on_labels_keeps_a_lag_and_joins_no_repeats(step, advice):
    index = np.arange(60) // step
    with pytest.raises(ValueError, match=f"deliberate lag.*{advice}"):
        cancor.fit(pd.DataFrame(X, index), pd.DataFrame(Y, index + 1))


def test_a_mask_of_a_fold_must_have_the_rows_labels():
    test = pd.Series(np.arange(60) < 20)
    frames = pd.DataFrame(X), pd.DataFrame(Y)
    found = cancor.cross_validate(*frames, cv=[(~test, test)]).correlations
    assert_allclose(found, cancor.fit(X[20:], Y[20:]).score(X[:20], Y[:20]))
    with pytest.raises(ValueError, match="indexes of X and the mask of fold 0"):
        cancor.tune(*frames, cv=[(~test[::-1], test[::-1])])
