"""Every public call over many sizes and options, beside the best NumPy for the same job.

    python benchmarks/sweep.py [FAMILY ...]

Columns have kappa 100. Sizes lie on both sides of each switch between kernels. The worst ratios
are listed last.
"""

import sys
from functools import partial
from typing import NamedTuple

import measure  # isort: skip

import numpy as np
import pandas as pd
import polars as pl
from scipy import special
from sklearn.model_selection import KFold
from sklearn.utils import check_array
from statsmodels.multivariate.cancorr import CanCorr

import cancor
import rivals
from cancor.sklearn import CanonicalCorrelation
from measure import duration, seconds

simulate = partial(measure.simulate, kappa=100)
VARIANTS = ("weights", "ridge", "confounds", "float32", "fortran", "deficient", "kappa")


def varied(shape, variant):
    """Return the data, cancor's options and the rivals'."""
    x, y = simulate(*shape, kappa=1e5 if variant == "kappa" else 100)
    if variant == "float32":
        x, y = x.astype("f4"), y.astype("f4")
    if variant == "fortran":
        x, y = x.mT.copy().mT, y.mT.copy().mT
    if variant == "deficient":
        x -= x.mean(-1, keepdims=True)
        return x, y, {}, {"deficient": True}
    if variant == "weights":
        weights = 0.5 + np.random.default_rng(0).random(shape[:-2])
        return x, y, {"sample_weight": weights}, {"weights": weights}
    options = {"ridge": {"reg": 0.1}, "confounds": {"confounds": simulate(*shape[:-2], 3, 1)[0]}}
    return x, y, options.get(variant, {}), options.get(variant, {})


def fit_case(shape, variant="", k=None):
    x, y, options, theirs = varied(shape, variant)
    calls = rivals.every_way(rivals.direct, x, y, k, **theirs)
    if variant == "kappa":
        calls = [partial(rivals.by_qr, x, y, k)]
    elif x.ndim == 3:
        calls = [partial(rivals.in_slices, x, y, k, **theirs), *calls[: x.size < 1e7]]
    elif len(x) > 5000 and variant not in ("weights", "confounds"):
        calls += rivals.every_way(rivals.in_blocks, x, y, k, **theirs)[:2]
    name = f"{shape} {variant} {f'k={k}' if k else ''}"
    return name, lambda: cancor.fit(x, y, k, **options).penalized_correlations, calls


def single():
    for shape in [
        (10, 1, 1), (10, 2, 3), (37, 7, 9), (300, 1, 25), (513, 20, 21), (150, 47, 49),
        (170, 53, 55), (170, 55, 55), (350, 95, 97), (3000, 5, 6), (2000, 127, 130),
        (900, 319, 321), (5000, 190, 196),
        (6000, 1500, 2), (4000, 3, 700), (30_000, 40, 3), (10**7, 1, 1), (10**7, 3, 5),
        (400_000, 50, 70), (8000, 2000, 1900),
    ]:  # fmt: skip
        yield fit_case(shape)
    for shape in [(150, 47, 49), (900, 319, 321), (3000, 700, 650), (8000, 2000, 1900)]:
        yield fit_case(shape, k=3)


def options():
    for shape in [
        (60, 3, 4),
        (700, 22, 30),
        (300_000, 12, 9),
        (20_000, 150, 110),
        (4000, 700, 600),
    ]:
        for variant in VARIANTS:
            yield fit_case(shape, variant)


def solvers():
    for shape in [(100, 4, 4), (1000, 30, 30), (3000, 400, 300), (2000, 100, 4, 4)]:
        x, y = simulate(*shape)
        by_axes = partial(rivals.in_slices if x.ndim == 3 else rivals.direct, deficient=True)
        for solver, rival in (("eigh", by_axes), ("svd", rivals.by_qr)):
            yield (
                f"{shape} {solver}",
                lambda a=(x, y), s=solver: cancor.fit(*a, solver=s).correlations,
                [partial(rival, x, y)],
            )


def batch():
    for shape in [
        (2, 40, 3, 3), (4, 200, 12, 9), (5, 200, 12, 9), (50, 30, 5, 2), (10**6, 12, 1, 1),
        (300_000, 20, 2, 3), (300, 200, 55, 56), (300, 200, 57, 56), (60, 600, 110, 90),
        (900, 2000, 6, 6), (200, 20_000, 2, 3), (2000, 150, 1, 60), (3, 100_000, 20, 20),
        (3, 2000, 400, 300),
    ]:  # fmt: skip
        yield fit_case(shape)
    for shape in [(5000, 70, 4, 5), (800, 300, 20, 13)]:
        for variant in VARIANTS:
            yield fit_case(shape, variant)


def wide():
    for shape, k in [
        ((12, 30, 20), 2), ((60, 3000, 5), 5), ((150, 200_000, 40), 10), ((400, 399, 399), 5),
        ((400, 400, 400), 5), ((300, 2000, 900), 299), ((1500, 1600, 100), 10),
        ((2000, 6000, 3000), 10),
    ]:  # fmt: skip
        for variant in ("", "float32", "fortran") if shape[0] == 150 else ("",):
            x, y, *_ = varied(shape, variant)
            calls = [partial(rivals.in_row_space, x, y, k, 0.5)]
            calls += rivals.every_way(rivals.direct, x, y, k, reg=0.5) * (shape[1] < 2000)
            yield (
                f"{shape} {variant} k={k}",
                lambda x=x, y=y, k=k: cancor.fit(x, y, k, reg=0.5).penalized_correlations,
                calls,
            )


def correlations():
    def values_only(x, y):
        xx, yy, xy = rivals.scatter_matrices(x, y)
        whitened = np.linalg.solve(
            np.linalg.cholesky(yy), np.linalg.solve(np.linalg.cholesky(xx), xy).mT
        )
        return np.sqrt(np.abs(np.linalg.eigvalsh(whitened @ whitened.mT)))[..., ::-1], None

    for shape in [(30, 2, 2), (400, 60, 50), (3000, 90, 6, 5), (3000, 600, 500)]:
        x, y = simulate(*shape)
        yield shape, partial(cancor.correlations, x, y), [partial(values_only, x, y)]


def covariances():
    for shape in [
        (50, 3, 3),
        (200, 30, 40),
        (2000, 500, 400),
        (3000, 1200, 3),
        (20_000, 20, 4, 4),
        (500, 90, 25, 20),
    ]:
        blocks = rivals.scatter_matrices(*simulate(*shape))
        yield (
            shape,
            lambda b=blocks: cancor.fit_cov(*b).correlations,
            rivals.every_way(rivals.solve, *blocks),
        )


def groups():
    def one_at_a_time(x, y, labels):
        order = np.argsort(labels, kind="stable")
        cuts = np.flatnonzero(labels[order][1:] != labels[order][:-1]) + 1
        sums = map(rivals.scatter_matrices, np.split(x[order], cuts), np.split(y[order], cuts))
        return rivals.solve(*map(np.stack, zip(*sums, strict=True)))

    for shape, count, variant in [
        ((200, 3, 3), 2, ""), ((500_000, 4, 4), 5000, ""), ((500_000, 4, 4), 5000, "fortran"),
        ((10**6, 10, 8), 7, ""), ((10**6, 10, 8), 7, "fortran"), ((100_000, 50, 40), 100, "text"),
    ]:  # fmt: skip
        x, y, *_ = varied(shape, variant)
        labels = (
            np.random.default_rng(0)
            .integers(count, size=len(x))
            .astype(str if variant == "text" else int)
        )
        yield (
            f"{shape} in {count} {variant}",
            lambda a=(x, y, labels): cancor.fit_groups(*a).correlations,
            [partial(one_at_a_time, x, y, labels)],
        )


def prepared():
    for windows, count, n, p, q in [
        (1, 1, 100, 3, 4), (1, 12, 500, 8, 6), (3, 160, 125, 9, 10), (2000, 2, 250, 8, 4),
        (400, 40, 250, 9, 10), (4, 30, 1000, 64, 12), (20, 1, 5000, 10, 300), (2, 3, 200_000, 6, 6),
    ]:  # fmt: skip
        x, y = simulate(windows, n, p, 1)[0], simulate(count, n, 1, q)[1]
        ours = partial(cancor.correlations, x[:, None], cancor.prepare(y), 1)
        yield (windows, count, n, p, q), ours, [partial(rivals.against_bank(y), x)]


def moments():
    def streamed(x, y, height):
        total = cancor.Moments()
        for start in range(0, len(x), height):
            total.update(x[start : start + height], y[start : start + height])
        return total.fit().correlations

    for shape, height, variant in [
        ((2000, 4, 4), 1, ""), ((20_000, 30, 30), 32, ""), ((10**6, 16, 16), 10_000, ""),
        ((100_000, 128, 128), 10_000, ""), ((6000, 500, 500), 200, ""),
        ((30_000, 600, 600), 10_000, ""), ((300_000, 20, 20), 10_000, "deficient"),
        ((20_000, 300, 300), 5000, "deficient"),
    ]:  # fmt: skip
        x, y, _, theirs = varied(shape, variant)
        yield (
            f"{shape} by {height} {variant}",
            partial(streamed, x, y, height),
            rivals.every_way(rivals.in_blocks, x, y, None, height, **theirs)[:2],
        )


def shifted(rows, weights, offset):
    out = rows() @ weights
    out += offset
    return (out,)


def applying():
    for shape, k in [
        ((1, 4, 4), 4), ((1, 300, 5), 2), ((1, 2000, 500), 400), ((5, 20, 20), 20),
        ((5, 2000, 100), 50), ((200, 8, 8), 8), ((5000, 40, 30), 3), ((5 * 10**6, 1, 1), 1),
        ((10**6, 16, 16), 16), ((200_000, 200, 10), 1), ((5000, 1000, 1000), 1000),
        ((300, 20_000, 30), 10), ((5000, 50, 4, 4), 4),
    ]:  # fmt: skip
        x, y = simulate(*shape)
        result = cancor.fit(*simulate(*shape[:-3], k + 30, *shape[-2:]), k, reg=1.0)
        (mx, wx), (my, wy) = (
            (v.mean[..., None, :].copy(), v.weights.copy()) for v in (result.x, result.y)
        )
        if len(x) == 1:
            x, mx, my = x[0], mx[0], my[0]
        slopes = result.predict(mx + np.linalg.pinv(wx)) - my
        merged = wx @ slopes

        def scores(x=x, mx=mx, wx=wx):
            return (x - mx) @ wx

        def by_product(x=x, wx=wx, offset=mx @ wx):  # Less accurate, but with no copy.
            out = x @ wx
            out -= offset
            return out

        both = (scores, by_product)
        yield (
            f"transform {shape} k={k}",
            partial(result.x.transform, x),
            [lambda f=f: (f(),) for f in both],
        )
        yield (
            f"predict {shape} k={k}",
            partial(result.predict, x),
            [partial(shifted, f, slopes, my) for f in both]
            + [partial(shifted, lambda x=x: x, merged, my - mx @ merged)],
        )
        if x.ndim > 1:
            yield (
                f"score {shape} k={k}",
                partial(result.score, x, y),
                [lambda a=(x, wx, y, wy): (rivals.pearson(a[0] @ a[1], a[2] @ a[3]),)],
            )


def resampling():
    grid = np.logspace(-2, 2, 6)
    for shape in [(40, 3, 3), (300, 30, 25), (100_000, 20, 10), (3000, 300, 200), (80, 20_000, 50)]:
        x, y = simulate(*shape)
        folds = list(KFold(5).split(x))
        yield (
            f"tune {shape}",
            lambda a=(x, y), f=folds: cancor.tune(*a, grid=grid, cv=f).scores,
            [partial(rivals.tune, x, y, grid, folds)],
        )
    for shape, count in [
        ((40, 3, 3), 5),
        ((2000, 40, 30), 10),
        ((500_000, 12, 10), 5),
        ((5000, 500, 400), 5),
        ((20_000, 100, 100), 50),
        ((10_000, 8, 6), 1000),
    ]:
        x, y = simulate(*shape)
        folds = list(KFold(count).split(x))
        yield (
            f"cross_validate {shape} x {count}",
            lambda a=(x, y), f=folds: cancor.cross_validate(*a, 2, cv=f).correlations,
            rivals.every_way(rivals.cross_validate, x, y, 2, folds),
        )
    for shape, count in [
        ((20, 2, 2), 2000),
        ((100, 20, 20), 500),
        ((500, 56, 55), 200),
        ((500, 57, 55), 200),
        ((100_000, 4, 3), 100),
        ((2000, 200, 5), 200),
        ((2000, 150, 150), 20),
    ]:
        x, y = simulate(*shape)
        options = {"n_resamples": count, "rng": 0}
        yield (
            f"permutation {shape}",
            lambda a=(x, y), o=options: cancor.permutation_test(*a, **o).correlations,
            [partial(rivals.permute, x, y, count)],
        )
        yield (
            f"bootstrap {shape}",
            lambda a=(x, y), o=options: cancor.bootstrap(*a, **o).result.correlations,
            [partial(rivals.resample, x, y, count)],
        )


def rao(rho, n, p, q):
    a, b = p - np.arange(rho.shape[-1]), q - np.arange(rho.shape[-1])
    t = np.sqrt(np.where(a * b > 2, ((a * b) ** 2 - 4) / np.maximum(a * a + b * b - 5, 1), 1))
    logs, w = -np.log1p(-(rho[..., ::-1] ** 2)).cumsum(-1)[..., ::-1], n - (p + q + 3) / 2
    df2 = w * t - a * b / 2 + 1
    return special.fdtrc(a * b, df2, np.expm1(logs / t) * df2 / (a * b)), special.chdtrc(
        a * b, w * logs
    )


def from_frames(frames, **options):
    return rivals.direct(*(v.to_numpy().reshape(len(v), -1) for v in frames), **options)


def frame_of_scores(frame, names, mean, weights, labels):
    values = (frame if frame.columns.equals(names) else frame[names]).to_numpy()
    return (pd.DataFrame((values - mean) @ weights, frame.index, labels, copy=False),)


def interfaces():
    for shape in [(100, 4, 4), (20_000, 30, 4, 3)]:
        result = cancor.fit(*simulate(*shape))
        yield (
            f"tests {shape}",
            lambda r=result: r.tests().pvalue,
            [partial(rao, result.correlations, *shape[-3:])],
        )
    for shape in [(100, 4, 4), (500_000, 20, 20), (3000, 400, 300)]:
        x, y = simulate(*shape)
        plain = pd.DataFrame(x).add_prefix("x"), pd.DataFrame(y).add_prefix("y")
        for kind, frames in {
            "pandas": plain,
            "pandas, mixed types": (plain[0].astype({"x0": "f4"}), plain[1]),
            "pandas series": (plain[0], plain[1]["y0"]),
            "polars": tuple(map(pl.from_pandas, plain)),
        }.items():
            yield (
                f"{kind} {shape}",
                lambda f=frames: cancor.fit(*f).correlations,
                rivals.every_way(from_frames, frames),
            )
        view = cancor.fit(*plain).x
        yield (
            f"pandas transform {shape}",
            partial(view.transform, plain[0]),
            [
                partial(
                    frame_of_scores,
                    plain[0],
                    plain[0].columns.copy(deep=True),
                    view.mean.copy(),
                    view.weights.copy(),
                    view.transform(plain[0]).columns,
                )
            ],
        )
        yield (
            f"estimator {shape}",
            lambda a=(x, y): CanonicalCorrelation().fit(*a).correlations_,
            rivals.every_way(lambda a, **way: rivals.direct(*map(check_array, a), **way), (x, y)),
        )
    x, y = map(pd.DataFrame, simulate(100, 4, 4))
    yield (
        "pandas, beside statsmodels",
        lambda: cancor.fit(x, y).correlations,
        [lambda: (CanCorr(y, x).cancorr,)],
    )
    yield (
        "summary, beside statsmodels",
        lambda: str(cancor.fit(x, y).summary()) and None,
        [lambda: (str(CanCorr(y, x).corr_test()),)],
    )


FAMILIES = {
    family.__name__: family
    for family in (
        single,
        options,
        solvers,
        batch,
        wide,
        correlations,
        covariances,
        groups,
        prepared,
        moments,
        applying,
        resampling,
        interfaces,
    )
}


class Line(NamedTuple):
    family: str
    case: str
    ours: float
    theirs: float

    @property
    def ratio(self):
        return self.theirs / self.ours

    def __str__(self):
        return f"{self.ratio:7.2f}x  {self.family}: {self.case}  ({duration(self.ours)})"


def run(families):
    for family in families:
        for name, ours, others in FAMILIES[family]():
            if (answer := ours()) is not None:
                np.testing.assert_allclose(
                    others[0]()[0], answer, 0, 1e-5, err_msg=f"{family} {name}"
                )
            theirs = min(seconds(call, 0.08) for call in others)
            yield Line(family, " ".join(str(name).split()), seconds(ours, 0.15), theirs)


if __name__ == "__main__":
    lines = []
    for line in run(sys.argv[1:] or FAMILIES):
        print(line, flush=True)
        lines.append(line)
    print("\nThe worst:", *sorted(lines, key=lambda line: line.ratio)[:10], sep="\n")
