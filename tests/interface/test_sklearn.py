# ruff: noqa: E402
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from support import assert_same, library, linked

library("sklearn")

from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import cancor
from cancor.sklearn import CanonicalCorrelation

X, Y = linked(90, 5, 3)


@estimator_checks.parametrize_with_checks([CanonicalCorrelation(reg=0.1)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
def test_the_checks_of_names_and_output(name):
    getattr(estimator_checks, name)("CanonicalCorrelation", CanonicalCorrelation(reg=0.1))


@pytest.mark.parametrize("reg", [0.0, 0.3, "auto"])
def test_it_agrees_with_fit(reg):
    model, result = CanonicalCorrelation(2, reg=reg).fit(X, Y), cancor.fit(X, Y, 2, reg=reg)
    assert_same(model.result_, result)
    assert_allclose(model.predict(X), result.predict(X))
    assert_allclose(
        model.inverse_transform(model.transform(X)),
        result.x.inverse_transform(result.x.transform(X)),
    )
    assert_allclose(model.score(X, Y), result.correlations.mean())
    assert hasattr(model, "partial_fit") == (reg != "auto")


def test_partial_fit_starts_or_carries_on():
    rows = CanonicalCorrelation()
    for i in range(90):
        rows.partial_fit(X[[i]], Y[[i]])
    for model in (rows, CanonicalCorrelation().fit(X[:40], Y[:40]).partial_fit(X[40:], Y[40:])):
        assert_same(model.result_, cancor.fit(X, Y))
    wide = linked(20, 200, 3)
    with pytest.raises(ValueError, match="cannot carry on"):
        CanonicalCorrelation(reg=1).fit(*wide).partial_fit(*wide)


def test_in_a_pipeline_and_a_search():
    x, y = pd.DataFrame(X, columns=list("abcde")), pd.DataFrame(Y, columns=list("uvw"))
    pipeline = make_pipeline(StandardScaler(), CanonicalCorrelation(2), LinearRegression())
    pipeline.set_output(transform="pandas").fit(x, y)
    assert_allclose(pipeline.predict(x), cancor.fit(X, Y, 2).predict(X))
    assert list(pipeline[-1].feature_names_in_) == ["cc1", "cc2"]
    assert pipeline[1].result_.y.names == ("u", "v", "w")
    grid = [0.01, 1, 100]
    search = GridSearchCV(CanonicalCorrelation(1), {"reg": grid}, cv=KFold(3)).fit(x, y)
    assert_allclose(
        search.cv_results_["mean_test_score"],
        np.diag(cancor.tune(x, y, grid=grid, cv=KFold(3)).scores),
    )


def test_splitters_get_the_groups():
    groups = np.arange(90) // 10
    folds = list(GroupKFold(3).split(X, groups=groups))
    result = cancor.cross_validate(X, Y, cv=GroupKFold(3), groups=groups)
    assert_allclose(
        result.fold_correlations, cancor.cross_validate(X, Y, cv=folds).fold_correlations
    )


def test_frames_are_matched_by_name_even_where_scikit_learn_does_not_check():
    x = pd.DataFrame(X)
    model = CanonicalCorrelation().set_output(transform="pandas").fit(x, Y)
    scores = model.transform(x)
    assert_allclose(model.transform(x.iloc[:, ::-1]), scores)
    assert_allclose(model.inverse_transform(scores.iloc[:, ::-1]), model.inverse_transform(scores))


def test_a_stream_that_is_too_short_is_not_fitted_yet():
    model = CanonicalCorrelation().partial_fit(X[:1], Y[:1])
    assert not hasattr(model, "correlations_")
    with pytest.raises(ValueError, match="negative"):
        CanonicalCorrelation(reg=-1).partial_fit(X, Y)


def test_it_is_a_regressor_whose_only_failed_checks_fit_degenerate_data():
    voting = VotingRegressor([("cca", CanonicalCorrelation()), ("ols", LinearRegression())])
    assert_allclose(
        voting.fit(X, Y[:, 0]).predict(X), LinearRegression().fit(X, Y[:, 0]).predict(X)
    )
    checks = estimator_checks.check_estimator(CanonicalCorrelation(), on_fail=None, on_skip=None)
    errors = [check["exception"] for check in checks if check["status"] == "failed"]
    assert {type(error) for error in errors} <= {cancor.DegenerateError}


def test_a_stratified_splitter_gets_the_groups_as_its_classes():
    label = np.arange(90) % 3
    folds = list(StratifiedKFold(4).split(X, label))
    expected = cancor.cross_validate(X, Y, reg="cv", cv=folds).correlations
    found = cancor.cross_validate(X, Y, reg="cv", cv=StratifiedKFold(4), groups=label)
    assert_allclose(found.correlations, expected)
    with pytest.raises(ValueError, match="pass the classes as groups="):
        cancor.tune(X, Y, cv=StratifiedKFold(4))


def test_a_tolerance_reaches_the_fit():
    x, y = linked(12_001, 45, 38, strength=0.1)
    fitted = CanonicalCorrelation(tol=1e-4).fit(x, y)
    assert np.array_equal(fitted.correlations_, cancor.fit(x, y, tol=1e-4).correlations)
    assert not np.allclose(fitted.correlations_, cancor.correlations(x, y), 0, 1e-12)


def test_an_estimator_saved_with_fewer_parameters_opens_whole():
    x, y = linked(40, 3, 2)
    saved = CanonicalCorrelation(reg=0.1).fit(x, y)
    parameters, scores = saved.get_params(), saved.transform(x)
    for name in ("tol", "rows", "pca", "landmarks"):
        delattr(saved, name)
    opened = pickle.loads(pickle.dumps(saved))
    assert opened.get_params() == parameters
    assert np.array_equal(opened.transform(x), scores)
    assert np.array_equal(opened.fit(x, y).transform(x), scores)
