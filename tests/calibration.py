"""Simulate the level and power of tests, the bias of held-out scores and the coverage of intervals.

python tests/calibration.py [data sets per cell]

The cell of raw EEG needs CANCOR_REFERENCE_DATA.
"""

import os
import sys
import warnings
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.signal import butter, lfilter, sosfiltfilt

import cancor


def white(rng, n, p):
    return rng.standard_normal((n, p))


def correlated(rng, n, p):
    return white(rng, n, p) + white(rng, n, 1)


def skewed(rng, n, p):
    return np.exp(white(rng, n, p))


def binary(rng, n, p):
    return 1.0 * (correlated(rng, n, p) > 0.5)


def smooth(rng, n, p):
    return lfilter([0.1**0.5], [1, -0.95], white(rng, n + 200, p), axis=0)[200:]


def noisy(rng, n, p):
    return (smooth(rng, n, p) + white(rng, n, p)) / 2**0.5


def walk(rng, n, p):
    return white(rng, n, p).cumsum(0) / (n / 6) ** 0.5


def repeated(rng, n, p):
    return white(rng, n // 4, p).repeat(4, 0) + 0.5 * white(rng, n, p)


def sites(rng, n, p):
    return (white(rng, n, p) + white(rng, 4, p).repeat(n // 4, 0)) * (1 + np.arange(n) * 4 // n)[
        :, None
    ]


def classes(rng, n, p):
    return white(rng, n, p) + 2 * white(rng, 4, p).repeat(n // 4, 0)


@cache
def recording(hum):
    path = Path(os.environ["CANCOR_REFERENCE_DATA"], "ssvep_muse", "eeg.csv")
    raw = np.loadtxt(path, delimiter=",", skiprows=1)
    return raw if hum else sosfiltfilt(butter(8, 45, fs=256, output="sos"), raw, axis=0)


def eeg(rng, n, p, hum=True):
    """A random stretch, so that two of them are unrelated but for the hum of the mains."""
    stretch = recording(hum)[rng.integers(len(recording(hum)) - n) :][:n, :p]
    return stretch / stretch.std(0)


@dataclass
class Design:
    shape: tuple
    draw: object = correlated
    options: dict = field(default_factory=dict)
    confounds: int = 0
    real: int = 0  # Strong pairs before the step that is tested.
    third: int = 0  # The columns of one more view.
    sort: bool = False
    link: float = 0.7
    stationary: bool = True

    def data(self, rng, link=0):
        n, p, q = self.shape
        x, y = self.draw(rng, n, p), self.draw(rng, n, q)
        y[:, : self.real] += 3 * x[:, : self.real]
        shared = link * self.draw(rng, n, 1)
        x, y = (side + shared * (-1) ** np.arange(side.shape[1]) for side in (x, y))
        options = dict(self.options)
        if self.confounds:
            options["confounds"] = given = self.draw(rng, n, self.confounds)
            x, y = x + given[:, :1], y + given[:, :1]
        if options.get("missing") == "mean":
            x[rng.random(x.shape) < 0.1] = np.nan
        if self.third:
            return {"x": x, "y": y, "z": self.draw(rng, n, self.third) + shared}, None, options
        order = np.argsort(x[:, 0]) if self.sort else slice(None)
        return x[order], y[order], options

    def rejects(self, rng, link=0, **more):
        x, y, options = self.data(rng, link)
        options |= more
        test = cancor.permutation_test(x, y, self.real + 1, n_resamples=99, rng=rng, **options)
        return test.pvalues[-1] <= 0.05

    def finds(self, rng, **more):
        return self.rejects(rng, self.link, **more)

    def held_out(self, rng):
        x, y, options = self.data(rng)
        if self.real or "blocks" in options or "statistic" in options:
            return np.nan
        return cancor.cross_validate(x, y, 1, **options).correlations[0]


SITE = np.array(list("abcd")).repeat(25)
DESIGNS = {
    "tall": Design((200, 5, 4), link=0.35),
    "tall, sorted by a column": Design((200, 5, 4), sort=True, link=0.35),
    "crowded": Design((60, 20, 15)),
    "crowded, Roy": Design((60, 20, 15), options={"statistic": "roy"}),
    "wide, ridge": Design((40, 100, 50), options={"reg": 1.0}),
    'wide, "auto"': Design((40, 100, 50), options={"reg": "auto"}),
    'wide, "cv"': Design((30, 40, 10), options={"reg": "cv"}, link=1),
    "skewed, 10 confounds": Design((100, 5, 4), skewed, confounds=10),
    "binary": Design((100, 5, 4), binary),
    "blocks of 2, 25 confounds": Design((100, 5, 4), white, {"blocks": np.arange(100) // 2}, 25),
    "unequal sites as blocks, 3 confounds": Design(
        (100, 5, 4), sites, {"blocks": np.arange(100) // 25}, 3
    ),
    "unequal sites as a confound": Design((100, 5, 4), sites, {"confounds": SITE}),
    "4 classes in order, as a confound": Design((100, 5, 4), classes, {"confounds": SITE}),
    "groups of 4 within 3 blocks": Design(
        (120, 3, 3), repeated, {"groups": np.arange(120) // 4, "blocks": np.arange(120) // 40}
    ),
    "groups of 4": Design((120, 3, 3), repeated, {"groups": np.arange(120) // 4}),
    "groups of 4, 3 confounds": Design((120, 3, 3), repeated, {"groups": np.arange(120) // 4}, 3),
    "groups of 4, step 2": Design((120, 3, 3), repeated, {"groups": np.arange(120) // 4}, real=1),
    "step 11": Design((150, 20, 20), white, real=10),
    "smooth series": Design((400, 4, 3), smooth, link=1),
    "smooth series, 3 confounds": Design((400, 4, 3), smooth, confounds=3, link=1),
    "smooth series, step 2": Design((400, 4, 3), smooth, real=1, link=1),
    "wide smooth series, ridge": Design((120, 80, 10), smooth, {"reg": 1.0}, link=2),
    'smooth series, "cv"': Design((200, 4, 3), smooth, {"reg": "cv"}, link=2),
    "smooth series, step 2, Roy": Design((400, 4, 3), smooth, {"statistic": "roy"}, real=1, link=1),
    "noisy series": Design((400, 4, 3), noisy, link=1),
    "noisy series, 10 confounds": Design((400, 4, 3), noisy, confounds=10, link=1),
    "pca": Design((60, 100, 40), options={"pca": 5}),
    "pca, step 2, 3 confounds": Design(
        (100, 8, 6), options={"pca": 4}, confounds=3, real=1, link=1
    ),
    'pca, "cv"': Design((60, 30, 10), options={"pca": "cv"}),
    "gaps filled": Design((100, 5, 4), options={"missing": "mean"}),
    "lags, noisy series": Design((600, 3, 2), noisy, {"lags": (range(5), [0])}, link=1),
    "lags, white rows": Design((400, 3, 2), white, {"lags": range(3)}),
    "sparse": Design((50, 60, 30), options={"sparsity": 0.3, "reg": np.inf}, link=1),
    "sparse, step 2": Design((80, 8, 6), white, {"keep": 2, "reg": 1.0}, real=1, link=1),
    "sparse, smooth series, 3 confounds": Design(
        (400, 6, 4), smooth, {"keep": 2, "reg": np.inf}, 3, link=1
    ),
    "kernel": Design((100, 3, 2), options={"kernel": "rbf", "reg": 0.01, "landmarks": 40}),
    "three views": Design((80, 5, 4), third=3),
    "three views, step 2": Design((80, 5, 4), real=1, third=3),
    "three views, smooth series": Design((400, 4, 3), smooth, third=3, link=1),
    "three views, smooth series, 3 confounds": Design(
        (400, 4, 3), smooth, confounds=3, third=3, link=1
    ),
    'smooth series, 3 confounds, "cv"': Design((200, 4, 3), smooth, {"reg": "cv"}, 3, link=2),
    "random walks": Design((400, 4, 3), walk, link=2, stationary=False),
    "random walks, 3 confounds": Design((400, 4, 3), walk, confounds=3, link=2, stationary=False),
}


def covers(rng, draw, n):
    """Whether a 95% interval holds a loading of a lone pair, known from the model."""
    shared = draw(rng, n, 1)
    x, y = shared + draw(rng, n, 3), shared + draw(rng, n, 3)
    loading = (2 / 3) ** 0.5  # Of a column with the sum of three: 4 / sqrt(2 * 12).
    interval = cancor.bootstrap(x, y, 1, n_resamples=200, rng=rng).x.loadings
    return interval.low[0, 0] <= loading <= interval.high[0, 0]


def covers_lone_column(rng, rho):
    """Whether the intervals hold the weight and the loading, both 1, of the only linked column."""
    x, y = white(rng, 200, 5), white(rng, 200, 4)
    y[:, 0] = rho * x[:, 0] + (1 - rho**2) ** 0.5 * y[:, 0]
    side = cancor.bootstrap(x, y, 1, n_resamples=200, rng=rng).x
    return [ends.low[0, 0] <= 1 <= ends.high[0, 0] for ends in (side.weights, side.loadings)]


def looks_clear(rng, p, q):
    """Whether any interval of pure noise leaves out 0."""
    ends = cancor.bootstrap(white(rng, 100, p), white(rng, 100, q), 1, n_resamples=200, rng=rng)
    return np.any(ends.x.loadings.low * ends.x.loadings.high > 0)


def out_of_bag(rng, reg):
    x, y = correlated(rng, 40, 30), correlated(rng, 40, 5)
    return np.nanmean(cancor.bootstrap(x, y, 1, reg=reg, n_resamples=20, rng=rng).oob_correlations)


def finds_weak_link(rng, order, rows):
    x, y, _ = Design((100, 5, 4)).data(rng, 0.3)
    label = np.arange(100) // 25
    if order == "a label":
        x, y = x + 0.3 * label[:, None], y + 0.3 * label[:, None]
    kept = np.argsort(x[:, 0]) if order == "a column" else slice(None)
    test = cancor.permutation_test(x[kept], y[kept], 1, n_resamples=99, rows=rows, rng=rng)
    return test.pvalues[0] <= 0.05


def mean_of(trial, count, *arguments):
    return np.mean([trial(np.random.default_rng(seed), *arguments) for seed in range(count)], 0)


def main(count):
    warnings.filterwarnings("ignore", "the rows are a series with only")
    designs = dict(DESIGNS)
    if "CANCOR_REFERENCE_DATA" in os.environ:
        designs["raw EEG"] = Design((1000, 4, 3), eeg, link=1)
        designs["EEG under 45 Hz"] = Design((1000, 4, 3), partial(eeg, hum=False), link=1)
    print("| design | rows x columns | rejected, no link | found, one link | held out, no link |")
    print("| --- | --- | ---: | ---: | ---: |")
    for name, design in designs.items():
        own = (
            count * 3 // 10
            if "cv" in [v for v in design.options.values() if isinstance(v, str)]
            else count
        )
        level, power = mean_of(design.rejects, own), mean_of(design.finds, own // 5)
        score = mean_of(design.held_out, own)
        n, *widths = *design.shape, design.third
        size = f"{n} x ({' + '.join(str(width) for width in widths if width)})"
        shown = "" if np.isnan(score) else f"{score:.3f}"
        print(f"| {name} | {size} | {level:.1%} | {power:.0%} | {shown} |", flush=True)

    print("\n| check | result |\n| --- | ---: |")
    for draw, n in (white, 200), (smooth, 2000):
        coverage = mean_of(covers, count, draw, n)
        print(f"| coverage of a loading, {n} {draw.__name__} rows | {coverage:.0%} |")
    for rho in 0.4, 0.8:
        weight, loading = mean_of(covers_lone_column, count, rho)
        title = f"coverage of a lone column's weight, and loading, at a correlation of {rho}"
        print(f"| {title} | {weight:.0%}, {loading:.0%} |")
    for p, q in (1, 1), (2, 10), (10, 10):
        title = f"noise of {p} + {q} columns in which any interval leaves out 0"
        print(f"| {title} | {mean_of(looks_clear, count, p, q):.1%} |")
    for reg in "auto", "cv":
        score = mean_of(out_of_bag, count * 3 // 10, reg)
        print(f'| out-of-bag correlation of noise, "{reg}" | {score:.3f} |')
    for order in "chance", "a column", "a label":
        auto, told = (
            mean_of(finds_weak_link, count, order, rows) for rows in ("auto", "independent")
        )
        title = f'power on rows ordered by {order}, "auto" and "independent"'
        print(f"| {title} | {auto:.1%}, {told:.1%} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
