"""Categories and text: labels as confounds, and never numbers."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import cancor
from support import assert_same, library, linked

X, Y = linked(80, 4, 3)
SITE, AGE = np.random.default_rng(0).integers(1, 5, 80), np.arange(80.0) % 7
TEXT = np.array(["", "Oslo", "Lima", "Pune", "Kobe"])[SITE]
NUMBERS = np.c_[AGE, np.eye(5)[SITE]]
COLUMNS = {
    "Categorical": lambda: pd.Categorical(SITE, categories=range(9)),
    "CategoricalIndex": lambda: pd.CategoricalIndex(SITE),
    "pandas": lambda: pd.Series(SITE, dtype="category"),
    "polars": lambda: (pl := library("polars")).Series(TEXT, dtype=pl.Categorical),
    "enum": lambda: (pl := library("polars")).Series(TEXT, dtype=pl.Enum(np.unique(TEXT))),
    "arrow": lambda: library("pyarrow").array(SITE).dictionary_encode(),
}
TEXTS = {
    "list": TEXT.tolist,
    "text": lambda: TEXT,
    "str": lambda: pd.Series(TEXT),
    "xarray": lambda: xr.DataArray(TEXT),
}
TABLES = {
    "pandas": lambda: pd.DataFrame({"age": AGE, "site": pd.Categorical(SITE)}),
    "polars": lambda: library("polars").DataFrame({"age": AGE, "site": TEXT}),
    "arrow": lambda: library("pyarrow").table({"age": AGE, "site": TEXT}),
    "rows": lambda: [list(row) for row in zip(AGE, TEXT, strict=True)],
    "objects": lambda: np.array([AGE, TEXT], object).T,
}


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_categories_are_refused_as_numbers(make):
    column = make()
    for call in (lambda: cancor.fit(X, column), lambda: cancor.fit(X, Y, sample_weight=column)):
        with pytest.raises(TypeError, match="categories"):
            call()
    assert cancor.fit_groups(X, Y, column).shape == (4,)


@pytest.mark.parametrize(
    ("make", "numbers"),
    [(column, NUMBERS[:, 1:]) for column in (COLUMNS | TEXTS).values()]
    + [(table, NUMBERS) for table in TABLES.values()],
    ids=[*COLUMNS | TEXTS, *TABLES],
)
def test_as_confounds_they_are_labels(make, numbers):
    given = make()
    result, plain = (cancor.fit(X, Y, confounds=c) for c in (given, numbers))
    assert_same(result, plain)
    assert_allclose(result.predict(X, confounds=given), plain.predict(X, confounds=numbers))
    assert_allclose(result.score(X, Y, confounds=given), plain.correlations)
    folds = (cancor.cross_validate(X, Y, confounds=c).correlations for c in (given, numbers))
    assert_allclose(*folds)


def test_later_confounds_are_matched_by_label(tmp_path):
    frame = TABLES["pandas"]()
    result = cancor.fit(X, Y, confounds=frame)
    expected = result.x.transform(X, confounds=frame)
    result.save(tmp_path / "model")
    rows = np.flatnonzero(SITE > 2)
    few = pd.DataFrame({"site": pd.Categorical(SITE[rows], [4, 3]), "age": AGE[rows], "spare": "a"})
    for model in (cancor.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        assert_allclose(model.x.transform(X[rows], confounds=few), expected[rows])
        assert_allclose(model.x.transform(X, confounds=np.c_[AGE, SITE]), expected)
        assert_allclose(model.x.transform(X[rows[0]], confounds=few.iloc[0]), expected[rows[0]])
    with pytest.raises(ValueError, match="'site' of confounds has the label 9"):
        result.x.transform(X, confounds=frame.assign(site=9))
    with pytest.raises(TypeError, match="'site' of confounds has type Categorical"):
        cancor.fit(X, Y, confounds=frame.astype(float)).x.transform(X, confounds=frame)


def test_a_missing_label_is_a_missing_value():
    frame = pd.DataFrame({"sex": ["m", "f"] * 40, "site": [None, *TEXT[1:]]})
    with pytest.raises(ValueError, match="row 0, column 'site'"):
        cancor.fit(X, Y, confounds=frame)
    expected = cancor.fit(X[1:], Y[1:], confounds=frame[1:])
    assert_same(cancor.fit(X, Y, confounds=frame, missing="drop"), expected)


def test_too_many_levels_are_refused_at_once():
    x = np.zeros(40_000)
    with pytest.raises(ValueError, match="20000 levels"):
        cancor.fit(x, x, confounds=pd.Categorical(np.arange(40_000) // 2))
