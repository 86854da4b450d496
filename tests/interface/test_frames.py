import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
from support import assert_same, library, linked

X, Y = linked(60, 3, 2)
KINDS = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "table"}


@pytest.fixture(params=KINDS)
def make(request):
    return getattr(library(request.param), KINDS[request.param])


def columns(values, names):
    return dict(zip(names, np.ascontiguousarray(values.T), strict=True))


def as_dict(frame):
    return {name: np.asarray(frame[name]) for name in getattr(frame, "column_names", frame.columns)}


def test_frames_go_in_and_come_back(make):
    x, y = make(columns(X, "abc")), make(columns(Y, "uv"))
    result, plain = cancor.fit(x, y), cancor.fit(X, Y)
    assert_same(result, plain, 1e-13)
    assert (result.x.names, result.y.names, plain.x.names) == (("a", "b", "c"), ("u", "v"), None)
    scores = result.x.transform(x)
    for frame, expected in [
        (scores, columns(plain.x.transform(X), ["cc1", "cc2"])),
        (result.predict(x), columns(plain.predict(X), "uv")),
        (
            result.x.inverse_transform(scores),
            columns(plain.x.inverse_transform(plain.x.transform(X)), "abc"),
        ),
    ]:
        assert type(frame) is type(x)
        assert list(as_dict(frame)) == list(expected)
        assert_allclose(list(as_dict(frame).values()), list(expected.values()), atol=1e-12)
    assert isinstance(result.x.transform(X), np.ndarray)


def test_columns_are_matched_by_name(make):
    x, y = columns(X, "abc"), make(columns(Y, "uv"))
    result = cancor.fit(make(x), y)
    reordered = make({"c": x["c"], "note": ["text"] * 60, "a": x["a"], "b": x["b"]})
    assert_allclose(result.score(reordered, y), result.correlations)
    assert_allclose(np.asarray(result.x.transform(reordered)["cc1"]), result.x.transform(X)[:, 0])
    assert_same(
        cancor.Moments().update(make(x), y).update(reordered, y).fit(),
        cancor.fit([*X, *X], [*Y, *Y]),
    )
    with pytest.raises(ValueError, match="X is missing the column 'b'"):
        result.x.transform(make({"a": x["a"], "c": x["c"], "d": x["b"]}))
    with pytest.raises(ValueError, match="differ in name or order"):
        cancor.Moments().update(make(x), y).merge(
            cancor.Moments().update(make(columns(X, "cba")), y)
        )


def test_mixed_boolean_and_nullable_columns(make):
    flags, counts = (X[:, 0] > 3).tolist(), X[:, 1].round().astype(int).tolist()
    expected = cancor.fit(np.c_[flags, counts, X[:, 2]][2:], Y[2:])
    flags[0] = counts[1] = None
    x = make({"flag": flags, "count": counts, "real": X[:, 2]})
    x = x.convert_dtypes() if make is pd.DataFrame else x
    assert_same(cancor.fit(x, Y, missing="drop"), expected)
    with pytest.raises(ValueError, match=r"X has a missing value \(NaN\) at row 0, column 'flag'"):
        cancor.fit(x, Y)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_each_column_keeps_the_rounding_of_its_own_type(make, dtype):
    shares = np.exp(X / 4).astype(dtype)
    shares /= shares.sum(1, keepdims=True)
    close = Y[:, 0] + 1e-8 * np.sin(np.arange(60))
    x = make(columns(shares, "abc") | {"d": Y[:, 0].copy(), "e": close})
    assert cancor.fit(x, Y[:, 1]).x.rank == 4


@pytest.mark.parametrize(
    ("values", "remedy"),
    [(["1.5"] * 60, "one-hot"), ([datetime.datetime(2020, 1, 1)] * 60, "days since")],
)
def test_other_columns_are_refused_by_name(make, values, remedy):
    with pytest.raises(TypeError, match=f"column 'odd' of Y has type .*{remedy}"):
        cancor.fit(X, make({"u": Y[:, 0].copy(), "odd": values}))


def decimals(x):
    return {name: [decimal.Decimal(f"{v:.2f}") for v in values] for name, values in x.items()}


@pytest.mark.parametrize(
    ("needed", "build"),
    [
        ("pandas", lambda pd, x: pd.DataFrame(X.round(2))),
        ("pandas", lambda pd, x: pd.DataFrame(x).astype({"b": object})),
        ("pandas", lambda pd, x: pd.DataFrame(x).astype(pd.SparseDtype(float, 0))),
        ("pandas", lambda pd, x: pd.DataFrame({("g", name): v for name, v in x.items()})),
        ("polars", lambda pl, x: pl.DataFrame(decimals(x))),
        ("pyarrow", lambda pa, x: pd.DataFrame(x).convert_dtypes(dtype_backend="pyarrow")),
        ("pyarrow", lambda pa, x: pa.table(decimals(x))),
        ("pyarrow", lambda pa, x: pa.record_batch(x)),
    ],
)
def test_less_common_frames(needed, build):
    frame = build(library(needed), columns(X.round(2), "abc"))
    result, expected = cancor.fit(frame, Y), cancor.fit(X.round(2), Y)
    assert_same(result, expected)
    assert_allclose(result.score(frame, Y), expected.correlations)


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        cancor.fit(library("polars").LazyFrame(columns(X, "abc")), Y)


def test_unusable_pandas_columns_are_refused():
    x = columns(X.round(2), "abc")
    with pytest.raises(TypeError, match="column 'a' of X has type Categorical"):
        cancor.fit(pd.DataFrame(x).astype({"a": "category"}), Y)
    with pytest.raises(TypeError, match="column 'b' of X holds text"):
        cancor.fit(pd.DataFrame(x).assign(b=np.array([1, "2"] * 30, object)), Y)
    with pytest.raises(ValueError, match="several columns named 'a'"):
        cancor.fit(pd.DataFrame(X, columns=list("aba")), Y)


def test_a_list_of_frames_is_a_batch_with_matched_columns():
    x = pd.DataFrame(X, columns=list("abc"))
    result = cancor.fit([x, x[list("cab")]], Y)
    assert result.x.names == ("a", "b", "c")
    assert_same(result[1], result[0])


@pytest.mark.parametrize(
    "series",
    [
        lambda v: pd.Series(v, name="s"),
        lambda v: library("polars").Series("s", v),
        pd.Series,
        lambda v: library("pyarrow").array(v),
        lambda v: library("pyarrow").chunked_array([v]),
    ],
)
def test_series(series):
    weights, labels = 1 + np.arange(60) % 2, np.array(["a", "b", "c"] * 20)
    result = cancor.fit_groups(
        X, series(Y[:, 0].copy()), series(labels), sample_weight=series(weights)
    )
    assert_same(result, cancor.fit_groups(X, Y[:, 0], labels, sample_weight=weights))
    assert result.groups.tolist() == ["a", "b", "c"]
    assert result.y.names in (("s",), None)
    with pytest.raises(ValueError, match="missing label at row 59"):
        cancor.fit_groups(X, Y, series(["a"] * 59 + [None]))


def test_pandas_indexes():
    index = pd.date_range("2020", periods=60)
    x, y = pd.DataFrame(X, index, list("abc")), pd.DataFrame(Y, index, list("uv"))
    result = cancor.fit(x, y)
    assert result.x.transform(x).index.equals(index)
    assert_allclose(result.x.transform(x.iloc[5][::-1]), result.x.transform(X[5]))
    for call in (cancor.fit, result.score, result.transform, cancor.tune, cancor.Moments().update):
        with pytest.raises(ValueError, match=r"indexes of X and Y differ.*align"):
            call(x, y[::-1])
    for name in ("sample_weight", "confounds"):
        with pytest.raises(ValueError, match=f"indexes of X and {name} differ"):
            cancor.fit(x, y, **{name: pd.Series(np.arange(60))})
    with pytest.raises(ValueError, match="indexes of X and groups differ"):
        cancor.fit_groups(x, y, pd.Series(np.arange(60) % 2))


def test_names_reach_other_results():
    x, y = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("uv"))
    joint = x.join(y).cov()
    from_covariances = cancor.fit_cov(
        joint.iloc[:3, :3], joint.iloc[3:, 3:], joint.loc[list("cab"), list("vu")]
    )
    for result in (
        from_covariances,
        cancor.fit(x, cancor.prepare(y)),
        cancor.bootstrap(x, y, n_resamples=9).result,
    ):
        assert (result.x.names, result.y.names) == (("a", "b", "c"), ("u", "v"))
        assert_same(result, cancor.fit(X, Y))
    assert_array_equal(x, X)


def test_lists_lose_no_names_indexes_masks_or_types():
    x, y = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y)
    result = cancor.fit(x, y)
    assert_allclose(
        result.x.transform([row for _, row in x[list("cba")].iterrows()]), result.x.transform(X)
    )
    assert cancor.fit([x[:30], x[30:]], [y[:30], y[30:]]).ok.all()
    for wrong in (y[::-1], [y, y[::-1]]):
        with pytest.raises(ValueError, match="indexes of X and Y differ"):
            cancor.fit([x, x], wrong)
    with pytest.raises(ValueError, match="ragged"):
        cancor.fit([x[list("ab")], x], y)
    with pytest.raises(ValueError, match="missing value"):
        cancor.fit([list(np.ma.masked_greater(X, 5))], Y)
    shares = (X / X.sum(1, keepdims=True)).astype("f4")
    assert cancor.fit([X, shares], Y).x.rank.tolist() == [3, 2]


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_a_series_can_be_one_row(kind):
    x, age = pd.DataFrame(X, columns=list("abc")), pd.DataFrame({"age": np.arange(60.0)})
    row = x.iloc[4] if kind == "pandas" else library(kind).Series(X[4])
    for result in (cancor.fit(X, Y), cancor.fit(x, Y)):
        assert_allclose(result.x.transform(row), result.x.transform(X[4]))
    for result in (cancor.fit(x, Y, confounds=age.age), cancor.fit(X, Y, confounds=np.arange(60))):
        assert_allclose(
            result.predict(x.iloc[4], confounds=age.iloc[4]),
            result.predict(X, confounds=age.to_numpy())[4],
        )


@pytest.mark.parametrize("dtype", ["Int8", "Int64", "Float32", "Float64"])
def test_a_null_in_any_numeric_polars_column_is_missing(dtype):
    pl, counts = library("polars"), (10 * X[:, 1]).round()
    column = pl.Series("b", [None, *counts[1:]]).cast(getattr(pl, dtype))
    expected = cancor.fit(np.c_[X[1:, 0], counts[1:]], Y[1:])
    assert_same(cancor.fit(pl.DataFrame({"a": X[:, 0], "b": column}), Y, missing="drop"), expected)
    assert_same(cancor.fit(column, Y, missing="drop"), cancor.fit(counts[1:], Y[1:]))


def test_returned_frames_share_no_labels():
    x = pd.DataFrame(columns(X, "abc"))
    result = cancor.fit(x, Y)
    result.x.transform(x).columns.name = "pair"
    assert result.x.transform(x).columns.name is None
