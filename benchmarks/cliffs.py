"""Looks for sizes, and kinds of data, at which the time changes abruptly.

    python benchmarks/cliffs.py [SCAN or JOB ...]

Each scan walks one size in steps of 6% or less, knowing nothing of where the kernels switch. Every
large step is narrowed down to two neighbours, which are then timed in turn. Each job is timed on
every kind of data in `kinds.py`, in turn with the same job on white noise.
"""

import sys
import time
import warnings
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from measure import duration, simulate  # isort: skip

import numpy as np

import cancor
from kinds import JOBS, KINDS

SUSPECT = 1.25


@cache
def pool():
    return simulate(12_000_000, 1, 1)


def data(*shape):
    """Contiguous sides, as views of one pool, since drawing them would take most of the time."""
    *lead, p, q = shape
    return [
        values[: np.prod(lead) * columns].reshape(*lead, columns)
        for values, columns in zip(pool(), (p, q), strict=True)
    ]


def fitting(*shape, **options):
    return partial(cancor.fit, *data(*shape), **options)


def applying(method, n, p, q, k):
    result = cancor.fit(*data(k + 30, p, q), k, reg=1.0)
    x, y = data(n, p, q)
    calls = {"transform": result.x.transform, "predict": result.predict}
    return partial(result.score, x, y) if method == "score" else partial(calls[method], x)


def against_bank(windows, count, n, p, q):
    bank = cancor.prepare(data(count, n, 1, q)[1])
    return partial(cancor.correlations, data(windows, n, p, 1)[0][:, None], bank, 1)


def broadcast(count, n, p, q):
    return partial(cancor.fit, data(count, n, p, 1)[0], data(n, 1, q)[1])


def streamed(height, p):
    x, y = data(20, height, p, p)

    def call():
        total = cancor.Moments()
        for chunk in zip(x, y, strict=True):
            total.update(*chunk)

    return call


def resampled(procedure, *shape, **options):
    return partial(procedure, *data(*shape), rng=0, **options)


def validated(count, *shape):
    return resampled(cancor.cross_validate, *shape, n_components=1, cv=count)


#: name: (the call for a size, the first size, the last)
SCANS = {
    "rows, 3 + 3": (lambda n: fitting(n, 3, 3), 10, 10**6),
    "rows, 20 + 12": (lambda n: fitting(n, 20, 12), 40, 300_000),
    "rows, 150 + 150": (lambda n: fitting(n, 150, 150, n_components=3), 310, 30_000),
    "rows, ridge": (lambda n: fitting(n, 200, 30, n_components=3, reg=1.0), 20, 1000),
    "columns": (lambda p: fitting(2500, p, p), 8, 800),
    "columns, few rows": (lambda p: fitting(3 * p, p, p), 8, 500),
    "columns, 3 pairs": (lambda p: fitting(3 * p, p, p, n_components=3), 8, 800),
    "columns of X": (lambda p: fitting(2000, p, 2), 8, 1600),
    "columns, wide": (lambda p: fitting(100, p, 10, reg=1.0), 20, 100_000),
    "pairs": (lambda k: fitting(900, 300, 300, n_components=k), 1, 300),
    "problems, tiny": (lambda count: fitting(count, 50, 4, 4), 2, 50_000),
    "problems, long": (lambda count: fitting(count, 3000, 12, 12), 4, 100),
    "batch, rows": (lambda n: fitting(100, n, 5, 5), 12, 20_000),
    "batch, columns": (lambda p: fitting(64, 200, p, p), 8, 90),
    "bank, windows": (lambda count: against_bank(count, 12, 250, 8, 6), 2, 2000),
    "bank, columns": (lambda p: against_bank(8, 8, 300, p, 6), 8, 120),
    "broadcast, rows": (lambda n: broadcast(16, n, 6, 20), 30, 100_000),
    "broadcast, columns": (lambda q: broadcast(200, 300, 8, q), 1, 150),
    "Moments, chunk": (lambda height: streamed(height, 20), 4, 20_000),
    "transform, rows": (lambda n: applying("transform", n, 60, 20, 12), 2, 100_000),
    "transform, rows, wide": (lambda n: applying("transform", n, 3000, 40, 30), 2, 3000),
    "transform, rows, thin": (lambda n: applying("transform", n, 3000, 4, 2), 2, 3000),
    "transform, columns": (lambda p: applying("transform", 2000, p, 20, 10), 10, 3000),
    "transform, columns, thin": (lambda p: applying("transform", 5000, p, 2, 2), 2, 1000),
    "predict, pairs": (lambda k: applying("predict", 2000, 100, 80, k), 1, 80),
    "score, rows": (lambda n: applying("score", n, 400, 300, 20), 2, 20_000),
    "folds": (lambda count: validated(count, 4000, 40, 30), 3, 400),
    "tune, rows": (lambda n: resampled(cancor.tune, n, 40, 10, grid=[0.1, 1]), 20, 5000),
    "permutation, columns": (
        lambda p: resampled(cancor.permutation_test, 400, p, p, n_resamples=100), 8, 100,
    ),
    "bootstrap, rows": (lambda n: resampled(cancor.bootstrap, n, 6, 5, n_resamples=64), 60, 50_000),
}  # fmt: skip


def in_turn(calls, budget):
    """The least time of each call. Taking turns cancels the drift of a shared machine."""
    least, start, rounds = [np.inf] * len(calls), time.perf_counter(), 0
    while (rounds := rounds + 1) <= 4 or time.perf_counter() - start < budget:
        for i, call in enumerate(calls):
            for _ in range(2):
                before = time.perf_counter()
                call()
                least[i] = min(least[i], time.perf_counter() - before)
    return least


class Step(NamedTuple):
    scan: str
    size: int
    before: float
    after: float

    @property
    def height(self):
        """The change in time, either way, beyond what one more in the size explains."""
        return max(self.before / self.after, self.after / self.before * self.size / (self.size + 1))

    def __str__(self):
        return (
            f"{self.height:5.2f}x  {self.scan}: {self.size} takes {duration(self.before)}, "
            f"{self.size + 1} takes {duration(self.after)}"
        )


def steps(name):
    make, first, last = SCANS[name]
    sizes = np.unique(np.geomspace(first, last, int(np.log(last / first) / 0.06) + 2).astype(int))

    def jump(low, high, budget=0.004):
        return abs(np.log(np.divide(*in_turn([make(low), make(high)], budget))))

    for low, high in pairwise(sizes.tolist()):
        if jump(low, high) < np.log(SUSPECT):
            continue
        while high > low + 1:
            middle = (low + high) // 2
            low, high = (low, middle) if jump(low, middle) > jump(middle, high) else (middle, high)
        step = Step(name, low, *in_turn([make(low), make(high)], 0.2))
        if step.height > SUSPECT:
            yield step


def run(names):
    return sorted((step for name in names for step in steps(name)), key=lambda step: -step.height)


def slowdowns(name):
    """The time of a job on each kind of data, over that on white noise."""
    shape, make = JOBS[name]
    white = simulate(*shape)
    plain = make(*white)
    return {
        kind: np.divide(*in_turn([make(*map(change, white)), plain], 0.05))
        for kind, change in KINDS.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = sys.argv[1:] or [*SCANS, *JOBS]
    print(*run([name for name in names if name not in JOBS]), sep="\n")
    for name in filter(JOBS.__contains__, names):
        worst = sorted(slowdowns(name).items(), key=lambda item: -item[1])
        print(
            f"{name}:",
            "; ".join(f"{ratio:.1f}x {kind}" for kind, ratio in worst if ratio > SUSPECT),
        )
