"""Simulate the level and power of tests, the bias of held-out scores and the coverage of intervals.

python tests/calibration.py [data sets per cell]
"""

import sys
import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.signal import lfilter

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


@dataclass
class Design:
    shape: tuple
    draw: object = correlated
    options: dict = field(default_factory=dict)
    confounds: int = 0
    real: int = 0  # Strong pairs before the step that is tested.
    sort: bool = False
    link: float = 0.7
    short: bool = False  # Too few independent stretches for an unbiased held-out score.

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
        order = np.argsort(x[:, 0]) if self.sort else slice(None)
        return x[order], y[order], options

    def rejects(self, rng, link=0):
        x, y, options = self.data(rng, link)
        test = cancor.permutation_test(x, y, self.real + 1, n_resamples=99, rng=rng, **options)
        return test.pvalues[-1] <= 0.05

    def finds(self, rng):
        return self.rejects(rng, self.link)

    def held_out(self, rng):
        x, y, options = self.data(rng)
        if self.real or "blocks" in options or "statistic" in options:
            return np.nan
        return cancor.cross_validate(x, y, 1, **options).correlations[0]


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
    "groups of 4": Design((120, 3, 3), repeated, {"groups": np.arange(120) // 4}),
    "groups of 4, 3 confounds": Design((120, 3, 3), repeated, {"groups": np.arange(120) // 4}, 3),
    "groups of 4, step 2": Design((120, 3, 3), repeated, {"groups": np.arange(120) // 4}, real=1),
    "step 11": Design((150, 20, 20), white, real=10),
    "smooth series": Design((400, 4, 3), smooth, link=1),
    "smooth series, 3 confounds": Design((400, 4, 3), smooth, confounds=3, link=1, short=True),
    "smooth series, step 2": Design((400, 4, 3), smooth, real=1, link=1),
    "wide smooth series, ridge": Design((120, 80, 10), smooth, {"reg": 1.0}, link=2, short=True),
    "noisy series": Design((400, 4, 3), noisy, link=1),
    "noisy series, 10 confounds": Design((400, 4, 3), noisy, confounds=10, link=1, short=True),
    "random walks": Design((400, 4, 3), walk, link=2, short=True),
    "random walks, 3 confounds": Design((400, 4, 3), walk, confounds=3, link=2, short=True),
}


def covers(rng, draw, n):
    """Whether a 95% interval holds a loading of a lone pair, known from the model."""
    shared = draw(rng, n, 1)
    x, y = shared + draw(rng, n, 3), shared + draw(rng, n, 3)
    loading = (2 / 3) ** 0.5  # Of a column with the sum of three: 4 / sqrt(2 * 12).
    interval = cancor.bootstrap(x, y, 1, n_resamples=200, rng=rng).x.loadings
    return interval.low[0, 0] <= loading <= interval.high[0, 0]


def mean_of(trial, count):
    return np.mean([trial(np.random.default_rng(seed)) for seed in range(count)])


def main(count):
    warnings.filterwarnings("ignore", "the rows are a series with only")
    print("| design | rows x columns | rejected, no link | found, one link | held out, no link |")
    print("| --- | --- | ---: | ---: | ---: |")
    for name, design in DESIGNS.items():
        own = count * 3 // 10 if design.options.get("reg") == "cv" else count
        level, power = mean_of(design.rejects, own), mean_of(design.finds, own // 5)
        score = mean_of(design.held_out, own)
        size = "{} x ({} + {})".format(*design.shape)
        shown = "" if np.isnan(score) else f"{score:.3f}"
        print(f"| {name} | {size} | {level:.1%} | {power:.0%} | {shown} |", flush=True)
    for draw, n in (white, 200), (smooth, 2000):
        coverage = mean_of(lambda rng, draw=draw, n=n: covers(rng, draw, n), count // 2)
        print(f"coverage, {n} {draw.__name__} rows: {coverage:.0%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
