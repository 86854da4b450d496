"""Kinds of data that are harder than white noise, and jobs of each interface to time on them."""

from functools import partial

from measure import coloured  # isort: skip

import numpy as np
import pandas as pd

import cancor
from cancor.sklearn import CanonicalCorrelation


def referenced(values):
    return values - values.mean(-1, keepdims=True)


def low_rank(values):
    columns = values.shape[-1]
    rank = max(2, columns // 5)
    return values[..., :rank] @ np.random.default_rng(0).standard_normal((rank, columns))


def with_outliers(values):
    values = values.copy()
    values[..., ::128, :] *= 100
    return values


#: name: what it makes of a side of white noise
KINDS = {
    "kappa 1000": partial(coloured, kappa=1e3),
    "kappa 1e6": partial(coloured, kappa=1e6),
    "kappa 1e9": partial(coloured, kappa=1e9),
    "referenced": lambda values: referenced(coloured(values, 1e3)),
    "referenced float32": lambda values: referenced(coloured(values, 1e3).astype("f4")),
    "low rank": low_rank,
    "float16": lambda values: coloured(values, 100).astype("f2"),
    "counts": lambda values: np.round(1000 * coloured(values, 300)),
    "outliers": with_outliers,
    "units": lambda values: values * np.logspace(-3, 3, values.shape[-1]),
}


def calling(function, *arguments, **options):
    return lambda x, y: partial(function, x, y, *arguments, **options)


def streamed(height, x, y):
    def call():
        total = cancor.Moments()
        for start in range(0, len(x), height):
            total.update(x[start : start + height], y[start : start + height])
        return total.fit(2)

    return call


def from_covariances(reg, x, y):
    joint, p = np.cov(np.c_[x, y].T), x.shape[1]
    return partial(cancor.fit_cov, joint[:p, :p], joint[p:, p:], joint[:p, p:], 2, reg=reg)


def against_bank(x, y):
    return partial(cancor.correlations, x[:6, None], cancor.prepare(y), 1)


def on_frames(x, y):
    return partial(cancor.fit, pd.DataFrame(x), pd.DataFrame(y), 2)


GRID = [0.01, 1, 100]

#: name: (the shape of X and Y, the call for them)
JOBS = {
    "one fit, 250 x (8 + 10)": ((250, 8, 10), calling(cancor.fit)),
    "256,000 x (4 + 4)": ((256_000, 4, 4), calling(cancor.fit)),
    "64,000 x (40 + 30)": ((64_000, 40, 30), calling(cancor.fit)),
    "4000 x (500 + 400), 5 pairs": ((4000, 500, 400), calling(cancor.fit, 5)),
    "20,000 x (100 + 100), ridge, 5 pairs": ((20_000, 100, 100), calling(cancor.fit, 5, reg=1.0)),
    "the same, all pairs": ((20_000, 100, 100), calling(cancor.fit, reg=1.0)),
    'the same, "auto", 5 pairs': ((20_000, 100, 100), calling(cancor.fit, 5, reg="auto")),
    "200 x (3000 + 500), ridge": ((200, 3000, 500), calling(cancor.fit, 5, reg=1.0)),
    "1500 x (900 + 800), inf, 2 pairs": ((1500, 900, 800), calling(cancor.fit, 2, reg=np.inf)),
    "400 fits of 250 x (8 + 10)": ((400, 250, 8, 10), calling(cancor.fit)),
    "400 groups of those": (
        (100_000, 8, 10),
        calling(cancor.fit_groups, np.arange(100_000) // 250),
    ),
    "6 windows x 40 references": ((40, 500, 32, 10), against_bank),
    "Moments, chunks of 2000": ((40_000, 40, 30), partial(streamed, 2000)),
    "Moments, chunks of 50": ((10_000, 40, 30), partial(streamed, 50)),
    "fit_cov, 300 + 30": ((2000, 300, 30), partial(from_covariances, 0)),
    "the same, ridge": ((2000, 300, 30), partial(from_covariances, 0.01)),
    "pandas, 20,000 x (40 + 30)": ((20_000, 40, 30), on_frames),
    "scikit-learn, the same": ((20_000, 40, 30), calling(CanonicalCorrelation(2).fit)),
    "10 folds of 10,000 x (50 + 40)": ((10_000, 50, 40), calling(cancor.cross_validate, 2, cv=10)),
    "leave one out of 500": ((500, 12, 10), calling(cancor.cross_validate, 2, cv="loo")),
    "tune, 2000 x (100 + 40)": ((2000, 100, 40), calling(cancor.tune, grid=GRID)),
    "the same, scale=False": ((2000, 100, 40), calling(cancor.tune, grid=GRID, scale=False)),
    "200 permutations": ((500, 20, 15), calling(cancor.permutation_test, 1, n_resamples=200)),
    "200 bootstrap resamples": ((500, 20, 15), calling(cancor.bootstrap, 2, n_resamples=200)),
}
