import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cancor
from support import linked, with_correlations


def test_one_column_each_is_pearsons_test():
    x, y = linked(30, 1, 1)
    result = cancor.fit(x, y)
    expected = stats.pearsonr(x[:, 0], y[:, 0]).pvalue
    assert_allclose(result.tests().pvalue, [expected])
    assert_allclose([test.pvalue for test in result.overall_tests().values()], expected)


def test_bartlett_and_tiny_pvalues():
    tests = cancor.fit(*with_correlations([0.9, 0.3], 500)).tests()
    chi2 = -(500 - 3.5) * np.log([0.19 * 0.91, 0.91])
    assert_allclose(tests.chi2, chi2)
    assert_allclose(tests.chi2_pvalue, stats.chi2.sf(chi2, [4, 1]), 1e-8)
    assert 0 < tests.pvalue[0] < 1e-150
    assert cancor.fit(*with_correlations([1.0, 0.3], 50)).tests().pvalue[0] < 1e-200


@pytest.mark.parametrize(("n", "df2"), [(7, np.nan), (8, 2), (10, 4)])
def test_hotelling_lawley_with_few_rows(n, df2):
    test = cancor.fit(*linked(n, 3, 3)).overall_tests()["hotelling_lawley"]
    assert_allclose(test.df2, df2)
    assert_allclose(test.f, test.statistic * (4 / 9 if n == 10 else df2 / 27))


@pytest.mark.parametrize("columns", [4, 70])
def test_all_steps_are_tested_whatever_was_asked_for(columns):
    x, y = linked(300, columns, columns + 1)
    assert_allclose(cancor.fit(x, y, 1).tests().pvalue, cancor.fit(x, y).tests().pvalue, 1e-7)


def test_ranks_confounds_weights_and_covariances_set_the_degrees_of_freedom():
    x, y = linked(80, 3, 4, strength=0.3)
    expected = cancor.fit(x, y).tests()
    assert_allclose(cancor.fit(np.c_[x, x[:, 0]], y).tests().pvalue, expected.pvalue)
    joint = np.cov(x.T, y.T)
    blocks = joint[:3, :3], joint[3:, 3:], joint[:3, 3:]
    assert_allclose(cancor.fit_cov(*blocks, n_samples=80).tests().pvalue, expected.pvalue)
    doubled = cancor.fit(x.repeat(2, 0), y.repeat(2, 0)).tests()
    assert_allclose(cancor.fit(x, y, sample_weight=[2] * 80).tests().pvalue, doubled.pvalue)
    sites = np.eye(4)[np.arange(80) % 4]
    assert cancor.fit(x, y, confounds=sites).tests().df2[-1] == expected.df2[-1] - 3


def test_batches_pad_with_nan():
    x, y = linked(9, 50, 3, 4)
    x[2, :, 0], x[5] = 1, np.nan
    result = cancor.fit(x, y, on_error="nan")
    pvalues = result.tests().pvalue
    assert_allclose(pvalues[2], [*result[2].tests().pvalue, np.nan])
    assert np.isnan(pvalues[5]).all()
    for name, test in result.overall_tests().items():
        assert_allclose([value[2] for value in test], result[2].overall_tests()[name])


def test_invalid_tests_are_refused():
    x, y = linked(40, 2, 2)
    for result, remedy in [
        (cancor.fit(x, y, reg=(0, 0.1)), "permutation_test"),
        (cancor.fit(x, y, sample_weight=np.linspace(1, 2, 40)), "integer weights"),
        (cancor.fit_cov(1, 1, 0.5), "n_samples"),
    ]:
        for method in (result.tests, result.overall_tests):
            with pytest.raises(ValueError, match=remedy):
                method()


@pytest.mark.parametrize("confounded", [False, True])
def test_five_percent_are_rejected_under_the_null(confounded):
    rng = np.random.default_rng(0)
    x, y, confounds = (rng.standard_normal((4000, 40, columns)) for columns in (3, 5, 4))
    if confounded:
        x, y = x + confounds[..., :1], y + confounds[..., :1]
    options = {"confounds": confounds if confounded else None}
    overall = cancor.fit(x, y, **options).overall_tests()
    for name in ("wilks", "pillai", "hotelling_lawley"):
        assert 0.035 < np.mean(overall[name].pvalue < 0.05) < 0.065
    y[..., 0] += 4 * x[..., 0]
    assert 0.035 < np.mean(cancor.fit(x, y, **options).tests().pvalue[:, 1] < 0.05) < 0.065
