"""Every model option through every interface, small and large, on correlated columns (Linux).

    python benchmarks/features.py [FEATURE ...]

Each is timed beside the same job in `by_hand.py`, and then at ten times the size.
"""

import subprocess
import sys
from functools import partial
from typing import NamedTuple

from measure import duration, seconds, simulate  # isort: skip

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import xarray as xr
from sklearn.utils import check_array

import by_hand
import cancor
import rivals
from cancor.sklearn import CanonicalCorrelation
from memory import rise_in_peak
from sweep import Line

KAPPA = 300
TABLES = ("arrays", "pandas", "polars", "xarray")


class Feature(NamedTuple):
    ours: object  # (x, y) -> the values that `by_hand` returns first
    by_hand: object
    shapes: tuple  # Small and large.
    interfaces: tuple = TABLES
    options: dict | None = None  # Those of a fit.
    prepare: object = np.asarray


def option(by_hand, shapes, k, *interfaces, prepare=np.asarray, **options):
    def ours(x, y):
        return cancor.fit(x, y, k, **options).penalized_correlations

    interfaces = (*TABLES, "batch", *interfaces)
    return Feature(ours, by_hand, shapes, interfaces, {"n_components": k} | options, prepare)


def with_gaps(values):
    return np.where(np.random.default_rng(0).random(values.shape) < 0.02, np.nan, values)


def weights(rows):
    return 1 + np.arange(len(rows)) % 7 / 3


def trends(rows):
    return np.cos(np.arange(len(rows))[:, None] * [0.05, 0.3])


def windowed(**extras):
    """`extras` make arguments from X."""

    def made(x):
        return {name: make(x) for name, make in extras.items()}

    return Feature(
        lambda x, y: cancor.fit(x, y, 1, window=len(x) // 10, **made(x)).correlations,
        lambda x, y: by_hand.windows(x, y, 1, len(x) // 10, *map(made(x).get, EXTRAS)),
        ((430, 3, 2), (21_000, 7, 5)),
    )


def as_views(x, y):
    half = x.shape[1] // 2
    return (
        [x.iloc[:, :half], x.iloc[:, half:], y]
        if hasattr(x, "iloc")
        else [x[:, :half], x[:, half:], y]
    )


def multi_view(*shapes):
    return Feature(
        lambda x, y: cancor.fit_views(as_views(x, y), 2, reg=0.5).eigenvalues,
        lambda x, y: by_hand.views(as_views(x, y), 2, 0.5),
        shapes,
        TABLES[:3],
    )


def compared(measure):
    return Feature(
        lambda x, y: cancor.similarity(x, y, measure)[0, 0],
        partial(by_hand.similarity, measure=measure),
        ((170, 12, 14), (11_000, 280, 230)),
    )


EXTRAS = ("sample_weight", "confounds")
TALL, WIDE = ((170, 12, 14), (37_000, 150, 90)), ((44, 310, 70), (230, 13_000, 2100))
SKLEARN = "scikit-learn"

FEATURES = {
    "plain": option(partial(rivals.direct, k=3), TALL, 3, SKLEARN, "Dask"),
    "float32, `tol=1e-4`": option(
        partial(rivals.in_float32, k=3), TALL, 3, SKLEARN, "Dask", prepare=np.float32, tol=1e-4
    ),
    "`pca`": option(partial(by_hand.principal_components, k=3, count=7), TALL, 3, SKLEARN, pca=7),
    "`pca`, wide": option(
        partial(by_hand.principal_components, k=3, count=7), WIDE, 3, SKLEARN, pca=7
    ),
    '`missing="mean"`': option(
        partial(by_hand.filled, k=3), TALL, 3, SKLEARN, prepare=with_gaps, missing="mean"
    ),
    "`lags`": option(
        partial(by_hand.lagged, k=2, count=9, reg=0.01),
        ((330, 3, 2), (47_000, 27, 6)),
        2,
        SKLEARN,
        lags=(range(9), [0]),
        reg=0.01,
    ),
    "`window`": windowed(),
    "`window`, weights": windowed(sample_weight=weights),
    "`window`, confounds": windowed(confounds=trends),
    "`sparsity`": option(
        partial(by_hand.sparse, sparsity=0.5), TALL, 1, SKLEARN, sparsity=0.5, reg=np.inf
    ),
    "`sparsity`, wide": option(
        partial(by_hand.sparse, sparsity=0.3), WIDE, 1, SKLEARN, sparsity=0.3, reg=np.inf
    ),
    "`kernel`": option(
        partial(by_hand.kernel, k=2, reg=0.01, gamma=1.0, count=130),
        ((170, 12, 14), (23_000, 17, 13)),
        2,
        SKLEARN,
        kernel="rbf",
        reg=0.01,
        gamma=1.0,
        landmarks=range(130),
    ),
    "`fit_views`": multi_view(*TALL),
    "`fit_views`, wide": multi_view(*WIDE),
    **{f"`similarity`, {measure}": compared(measure) for measure in ("cca", "svcca", "cka")},
    "permutations of a series": Feature(
        lambda x, y: cancor.permutation_test(x, y, 1, rows="series", n_resamples=199).correlations,
        partial(by_hand.shifted_series, count=199),
        ((430, 3, 2), (17_000, 27, 16)),
    ),
}


def field(values):
    return xr.DataArray(values, dims=("time", f"place {values.shape[1]}"))


def from_chunks(x, y):
    x, y = x - x[0], y - y[0]
    xx, yy, xy, a, b = da.compute(x.T @ x, y.T @ y, x.T @ y, x.mean(0), y.mean(0))
    parts = ((xx, a, a), (yy, b, b), (xy, a, b))
    return rivals.solve(*(sums - len(x) * np.outer(u, v) for sums, u, v in parts), 3)


def calls(feature, interface, x, y):
    """Return cancor's call and the one by hand, which also has to unpack the containers."""
    ours, theirs = feature.ours, feature.by_hand
    if interface == "batch":
        x, y = np.stack([x, x[::-1]] * 2), np.stack([y, y[::-1]] * 2)
        return partial(ours, x, y), lambda: [theirs(*pair) for pair in zip(x, y, strict=True)]
    if interface == SKLEARN:
        checked = partial(check_array, ensure_all_finite=False)
        return (
            partial(CanonicalCorrelation(**feature.options).fit, x, y),
            lambda: theirs(checked(x), checked(y)),
        )
    if interface == "Dask":
        x, y = (da.from_array(side, chunks=(len(x) // 6, -1)) for side in (x, y))
        return partial(ours, x, y), partial(from_chunks, x, y)
    if interface == "arrays":
        return partial(ours, x, y), partial(theirs, x, y)
    x, y = map({"pandas": pd.DataFrame, "polars": pl.DataFrame, "xarray": field}[interface], (x, y))
    return partial(ours, x, y), lambda: theirs(x.to_numpy(), y.to_numpy())


def data(feature, shape, factor=1):
    """A larger one has more rows or, if it is wide, more columns."""
    n, p, q = shape
    shape = (n, factor * p, factor * q) if p > n else (factor * n, p, q)
    return [feature.prepare(side) for side in simulate(*shape, kappa=KAPPA)]


def run(names):
    for name in names:
        feature = FEATURES[name]
        for shape in feature.shapes:
            x, y = data(feature, shape)
            tolerance = 1e-2 if x.dtype == np.float32 else 1e-5
            np.testing.assert_allclose(feature.ours(x, y), feature.by_hand(x, y)[0], tolerance)
            for interface in feature.interfaces:
                ours, theirs = calls(feature, interface, x, y)
                ours(), theirs()  # Some import their library.
                yield Line(name, f"{interface} {shape}", seconds(ours, 0.1), seconds(theirs, 0.1))


def cost(name, factor):
    """The time of the large job on arrays, and the memory that it takes in a new process."""
    command = [sys.executable, __file__, "--cost", name, str(factor)]
    return [*map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())]


def growth(names):
    lines = [
        "| feature | shape | time | at ten times | memory, MB | at ten times |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
    ]
    for name in names:
        (time, memory), (more_time, more_memory) = cost(name, 1), cost(name, 10)
        shape = "{:,} x ({:,} + {:,})".format(*FEATURES[name].shapes[1])
        figures = f"{more_time / time:.1f}x | {memory / 1e6:.0f} | {more_memory / 1e6:.0f}"
        lines.append(f"| {name} | {shape} | {duration(time)} | {figures} |")
    return "\n".join(lines)


if __name__ == "__main__" and sys.argv[1:2] == ["--cost"]:
    chosen = FEATURES[sys.argv[2]]
    chosen.ours(*data(chosen, chosen.shapes[0]))
    job = partial(chosen.ours, *data(chosen, chosen.shapes[1], int(sys.argv[3])))
    extra = rise_in_peak(job)[0]
    print(seconds(job), extra)
elif __name__ == "__main__":
    for line in run(sys.argv[1:] or FEATURES):
        print(line, flush=True)
    print(growth(sys.argv[1:] or FEATURES))
