"""The headline cases. Each gives its contestants: calls that return the same correlations."""

from functools import partial
from typing import NamedTuple

from measure import simulate  # isort: skip

import numpy as np
from cca_zoo import linear, model_selection
from sklearn.cross_decomposition import CCA
from sklearn.model_selection import KFold
from statsmodels.multivariate.cancorr import CanCorr

import cancor
import reference
import rivals

TUNED = (
    "NumPy",
    "NumPy, in blocks",
    "NumPy, without SciPy",
    "NumPy, in blocks, without SciPy",
    "Numba",
)
PACKAGES = ("SciPy reference", "statsmodels", "cca-zoo", "scikit-learn")


class Contestant(NamedTuple):
    call: object
    #: Turns what the call returns into correlations; not timed.
    answer: object = lambda returned: returned[0]
    #: The share of a batch that the call does, for those too slow to do it all.
    share: float = 1.0
    tolerance: float = 1e-6
    #: Whether it is a loop in Python. It and cancor are then both held to one core.
    one_core: bool = False


def ours(call):
    return Contestant(call, lambda returned: returned)


def packages(x, y, k):
    """The existing packages. A batch is a loop, of which the first 100 problems are timed."""
    problems = list(zip(x[:100], y[:100], strict=True)) if x.ndim == 3 else [(x, y)]

    def looped(fit, answer, **options):
        def answers(models):
            return np.squeeze(
                [answer(model, *pair)[:k] for model, pair in zip(models, problems, strict=True)]
            )

        share = len(problems) / len(x) if x.ndim == 3 else 1.0
        return Contestant(
            lambda: [fit(*pair) for pair in problems],
            answers,
            share,
            one_core=x.ndim == 3,
            **options,
        )

    found = {
        "SciPy reference": looped(reference.cca, lambda model, *_: model.correlations),
        "statsmodels": looped(lambda a, b: CanCorr(b, a), lambda model, *_: model.cancorr),
        "cca-zoo": looped(
            lambda a, b: linear.CCA(k).fit([a, b]),
            lambda model, a, b: reference.paired_correlations(*model.transform([a, b])),
        ),
    }
    if problems[0][0].size < 20_000:  # It iterates: minutes for larger problems, and few digits.
        found["scikit-learn"] = looped(
            lambda a, b: CCA(k).fit(a, b),
            lambda model, a, b: np.sort(reference.paired_correlations(*model.transform(a, b)))[
                ::-1
            ],
            tolerance=2e-2,
        )
    return found


def dense(*shape, k=None, kappa=1.0):
    x, y = simulate(*shape, kappa=kappa)
    k = k or min(shape[-2:])
    if x.ndim == 3:
        tuned = {
            "NumPy": partial(rivals.in_slices, x, y),
            "Numba": partial(rivals.compiled_batch, x, y),
        }
    elif len(x) < 1000:
        tuned = {"NumPy": partial(rivals.direct, x, y), "Numba": partial(rivals.compiled, x, y)}
    else:
        tuned = {
            "NumPy": partial(rivals.direct, x, y, k),
            "NumPy, in blocks": partial(rivals.in_blocks, x, y, k),
            "NumPy, without SciPy": partial(rivals.direct, x, y, k, with_scipy=False),
            "NumPy, in blocks, without SciPy": partial(rivals.in_blocks, x, y, k, with_scipy=False),
        }
    tuned = {name: Contestant(call) for name, call in tuned.items()}
    return {"cancor": ours(lambda: cancor.fit(x, y, k).correlations)} | tuned | packages(x, y, k)


def bank(n, p, kappa=1.0):
    windows, references = simulate(5, n, p, 1, kappa=kappa)[0], simulate(40, n, 1, 10)[1]
    prepared, pairs = cancor.prepare(references), np.broadcast_arrays(*np.ix_(range(5), range(40)))
    looped = packages(windows[pairs[0].ravel()], references[pairs[1].ravel()], 1)
    return {
        "cancor": ours(lambda: cancor.correlations(windows[:, None], prepared, 1)),
        "NumPy": Contestant(partial(rivals.against_bank(references), windows)),
        "Numba": Contestant(partial(rivals.compiled_bank(references), windows)),
    } | looped


def single(*shape, kappa=1.0, **options):
    x, y = (side.astype("f4") for side in simulate(*shape, kappa=kappa))
    return {
        "cancor": ours(lambda: cancor.fit(x, y, 10, **options).correlations),
        "NumPy": Contestant(partial(rivals.in_float32, x, y, 10), tolerance=1e-3),
        "NumPy, in blocks": Contestant(
            partial(rivals.in_blocks, x, y, 10, dtype="f4"), tolerance=1e-3
        ),
    }


def ill_conditioned():
    x, y = simulate(100_000, 32, 32, kappa=1e6)
    return {
        "cancor": ours(lambda: cancor.fit(x, y).correlations),
        "NumPy": Contestant(partial(rivals.by_qr, x, y)),
    } | packages(x, y, 32)


def standardised(*sides):
    return [(side - side.mean(0)) / side.std(0, ddof=1) for side in sides]


def wide():
    x, y = simulate(500, 20_000, 5_000)
    z = standardised(x, y)

    def penalised(model):
        weights = [
            w / np.sqrt((s @ w).var(0, ddof=1) + 9 * (w**2).sum(0))
            for s, w in zip(z, model.weights_, strict=True)
        ]
        return np.sum((z[0] @ weights[0]) * (z[1] @ weights[1]), 0) / (len(x) - 1)

    return {
        "cancor": ours(lambda: cancor.fit(x, y, 10, reg=9.0).penalized_correlations),
        "NumPy": Contestant(partial(rivals.in_row_space, x, y, 10, 9.0)),
        "SciPy reference": Contestant(
            partial(reference.cca, x, y, 9.0), lambda r: r.penalized_correlations[:10]
        ),
        "cca-zoo": Contestant(lambda: linear.RidgeCCA(10, shrinkage=0.9).fit(z), penalised),
    }


def tuning():
    x, y = simulate(200, 2000, 300)
    grid, folds = np.logspace(-1, 2, 8), list(KFold(5).split(x))
    shrinkages = {f"shrinkage__{side}": list(grid / (1 + grid)) for side in (0, 1)}
    return {
        "cancor": ours(lambda: cancor.tune(x, y, grid=grid, cv=folds).scores),
        "NumPy": Contestant(partial(rivals.tune, x, y, grid, folds)),
        # It does not standardise within each fold, so its scores differ a little.
        "cca-zoo": Contestant(
            lambda: model_selection.GridSearchCV(linear.RidgeCCA(1), shrinkages, cv=folds).fit(
                standardised(x, y)
            ),
            lambda search: search.cv_results_["mean_test_score"].reshape(8, 8),
            tolerance=0.1,
            one_core=True,
        ),
    }


def permutations():
    x, y = simulate(500, 20, 15)
    return {
        "cancor": ours(lambda: cancor.permutation_test(x, y, n_resamples=1000, rng=0).correlations),
        "NumPy": Contestant(partial(rivals.permute, x, y, 1000)),
    }


def bootstrap():
    x, y = simulate(500, 20, 15)
    return {
        "cancor": ours(lambda: cancor.bootstrap(x, y, rng=0).result.correlations),
        "NumPy": Contestant(partial(rivals.resample, x, y, 1000)),
    }


CASES = {
    "one fit, 100 x (4 + 4)": partial(dense, 100, 4, 4),
    "one fit, 250 x (8 + 10)": partial(dense, 250, 8, 10),
    "one fit, 500 x (32 + 32)": partial(dense, 500, 32, 32),
    "20,000 fits of 64 x (3 + 3)": partial(dense, 20_000, 64, 3, 3),
    "10,000 fits of 100 x (4 + 4)": partial(dense, 10_000, 100, 4, 4),
    "4,000 fits of 250 x (8 + 10)": partial(dense, 4_000, 250, 8, 10),
    "2,000 fits of 128 x (16 + 16)": partial(dense, 2_000, 128, 16, 16),
    "500 fits of 256 x (32 + 32)": partial(dense, 500, 256, 32, 32),
    "5 windows x 40 references, 250 x (9 + 10)": partial(bank, 250, 9),
    "1,000,000 x (16 + 16)": partial(dense, 1_000_000, 16, 16),
    "100,000 x (128 + 128)": partial(dense, 100_000, 128, 128),
    "10,000 x (1000 + 1000), 10 pairs": partial(dense, 10_000, 1000, 1000, k=10),
    "10,000 x (1000 + 1000), all pairs": partial(dense, 10_000, 1000, 1000),
    "500 x (20,000 + 5,000), ridge, 10 pairs": wide,
    "2,000 fits of 250 x (8 + 10), kappa 1000": partial(dense, 2000, 250, 8, 10, kappa=1e3),
    "5 windows x 40 references, 500 x (64 + 10), kappa 500": partial(bank, 500, 64, 500),
    "200,000 x (64 + 64), 10 pairs, kappa 1000": partial(dense, 200_000, 64, 64, k=10, kappa=1e3),
    "20,000 x (384 + 384), 10 pairs, kappa 1000": partial(dense, 20_000, 384, 384, k=10, kappa=1e3),
    "100,000 x (32 + 32), kappa 1e6": ill_conditioned,
    "float32, 100,000 x (128 + 128), 10 pairs, `tol=1e-4`": partial(
        single, 100_000, 128, 128, tol=1e-4
    ),
    "float32, 10,000 x (768 + 768), 10 pairs": partial(single, 10_000, 768, 768),
    "the same, kappa 100": partial(single, 10_000, 768, 768, kappa=100),
    "tuning 8 x 8 x 5 folds, 200 x (2000 + 300)": tuning,
    "1000 permutations, 500 x (20 + 15)": permutations,
    "1000 bootstrap resamples, 500 x (20 + 15)": bootstrap,
}


def check(contestants, name):
    """Raise unless a contestant gives cancor's answer."""
    entry = contestants[name]
    answer = np.ravel(entry.answer(entry.call()))
    expected = np.ravel(contestants["cancor"].call())
    np.testing.assert_allclose(
        answer, expected[: round(entry.share * expected.size)], 0, entry.tolerance, err_msg=name
    )
