"""Figures printed by SAS and R for public data sets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import cancor
from support import dataset

PRINTED = ["linnerud", "frets", "lifecyclesavings", "mmreg", "rohwer"]


def assert_printed(values, printed):
    """Compare to the digits that were printed."""
    printed = np.array(printed, object).ravel()
    for value, figure in zip(np.ravel(values), printed, strict=True):
        if figure is None:
            assert value < 2.2e-16
        else:
            digits = len(np.format_float_positional(figure, trim="-").partition(".")[2])
            assert abs(value - figure) <= min(0.51 * 10.0**-digits, 0.051) + 1e-7 * abs(figure)


def aligned(values, printed):
    return values * np.sign(np.sum(values * printed, axis=0))


@pytest.mark.parametrize("solver", ["auto", "eigh", "geneig", "svd"])
@pytest.mark.parametrize("name", [*PRINTED, "mfeat", "ssvep_muse"])
def test_r(name, solver):
    data = dataset(name)
    result = cancor.fit(data.x, data.y, solver=solver)
    assert_allclose(result.correlations, data.r_cancor["cor"], 0, 1e-10)
    for key, view in (("xcoef", result.x), ("ycoef", result.y)):
        if key in data.r_cancor:
            expected = np.array(data.r_cancor[key]) * np.sqrt(len(data.x) - 1)
            assert_allclose(aligned(view.weights, expected), expected, 1e-7)
    tests = cancor.fit(data.y, data.x, 1, solver=solver).tests()
    for key, field in {
        "wilks": "wilks",
        "F": "f",
        "df1": "df1",
        "df2": "df2",
        "p": "pvalue",
    }.items():
        assert_allclose(getattr(tests, field), data.r_rao[key], 1e-7, 1e-300)


@pytest.mark.parametrize("name", PRINTED)
def test_printed_coefficients_loadings_and_redundancy(name):
    data = dataset(name)
    result = cancor.fit(data.x, data.y)
    for source in data.published:
        assert_printed(result.correlations, source.get("cor", data.r_cancor["cor"]))
        scale = np.sqrt(len(data.x) - 1) if "sum of squares" in source.get("scaling", "") else 1
        for side, view in (("x", result.x), ("y", result.y)):
            matrices = {
                "coef": view.weights / scale,
                "_std_coef": view.std_weights,
                "_loadings": view.loadings,
            }
            for key, values in matrices.items():
                if side + key in source:
                    assert_printed(aligned(values, source[side + key]), source[side + key])
            if f"{side}_redundancy" in source:
                assert_printed(view.redundancy, source[f"{side}_redundancy"])


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("name", ["linnerud", "frets", "mmreg", "rohwer"])
def test_printed_tests(name, swapped):
    data = dataset(name)
    result = cancor.fit(data.y, data.x) if swapped else cancor.fit(data.x, data.y)
    fields = {
        "wilks": "wilks",
        "value": "statistic",
        "F": "f",
        "df1": "df1",
        "df2": "df2",
        "p": "pvalue",
    }
    for source in data.published:
        for key, printed in source["sequential"].items():
            assert_printed(getattr(result.tests(), fields[key]), printed)
        for test, figures in source.get("multivariate", {}).items():
            for key, printed in figures.items():
                assert_printed(getattr(result.overall_tests()[test], fields[key]), printed)
        if "roy" in source:
            assert_printed(result.overall_tests()["roy"].f, source["roy"]["F"])
            assert_printed(result.overall_tests()["pillai"].f, source["sequential_pillai"]["F"][0])


def test_ridge_on_nutrimouse():
    data = dataset("nutrimouse")
    result = cancor.fit(data.x, data.y, reg=(0.008096, 0.064), scale=False)
    assert_allclose(result.penalized_correlations, data.r_ridge["values"], 0, 1e-10)
    view = cancor.fit(data.x, data.y, reg=(0.008, 0.064), scale=False).y
    score = view.transform(data.y[0])[0] / np.sqrt(1 + 0.064 * np.sum(view.weights[:, 0] ** 2))
    assert_printed(abs(score), data.published[1]["first_y_score"])


def test_the_whole_workflow_on_nutrimouse():
    data = dataset("nutrimouse")
    tuning = cancor.tune(data.x, data.y)
    assert tuning.result.correlations[0] > 0.97
    held_out = cancor.cross_validate(data.x, data.y, 1, reg="cv").correlations[0]
    assert 0.8 < held_out < 0.97
    test = cancor.permutation_test(data.x, data.y, 2, reg="auto", n_resamples=199, rng=0)
    assert test.pvalues[0] == 1 / 200
    spread = cancor.bootstrap(data.x, data.y, 1, reg=tuning.reg, n_resamples=200, rng=0)
    assert 0.7 < np.median(spread.oob_correlations) < 0.95
    assert "penalized" in str(tuning.result.summary())


def test_varespec_needs_a_penalty():
    data = dataset("varespec")
    with pytest.raises(cancor.DegenerateError):
        cancor.fit(data.x, data.y)
    assert cancor.fit(data.x, data.y, reg="auto").correlations[0] < 0.999


def test_eeg_is_decoded_by_one_call():
    folder = dataset("ssvep_muse").folder
    eeg, events = (
        np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1) for name in ("eeg", "events")
    )
    eeg = signal.sosfiltfilt(
        signal.butter(4, [10, 45], "bandpass", fs=256, output="sos"), eeg, axis=0
    )
    trials = np.stack([eeg[onset + 256 : onset + 768] for onset in events[:, 0].astype(int)])
    frequencies = np.array([20, 30])
    phases = 2 * np.pi * frequencies[:, None, None] * np.arange(512)[:, None] / 256 * [1, 2]
    references = np.concatenate([np.sin(phases), np.cos(phases)], axis=-1)
    decoded = frequencies[cancor.correlations(trials[:, None], references, 1)[..., 0].argmax(1)]
    assert np.sum(decoded == events[:, 1]) == 32
