"""The bootstrap."""

import numbers
import warnings
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from cancor._inference.analysis import Analysis, seed_of
from cancor._native import core
from cancor._options import ResamplingOptions, whole_number
from cancor._results.result import Result
from cancor._types import Array, Data, Floats, Rows, frozen


@dataclass(frozen=True, repr=False, eq=False)
class Interval:
    """Intervals and standard errors, each (p, k)."""

    low: Floats
    high: Floats
    standard_error: Floats

    def __repr__(self) -> str:
        return f"<cancor Interval: low, high and standard_error, each {self.low.shape}>"


@dataclass(frozen=True, eq=False)
class SideIntervals:
    """The intervals of one side."""

    weights: Interval
    loadings: Interval


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """What `bootstrap` returns."""

    #: The fit of all rows, to which every resample is matched in order and sign.
    result: Result
    x: SideIntervals
    y: SideIntervals
    #: (n_resamples, k): the correlations on the rows that each resample left out. NaN for a
    #: degenerate resample, or one that left out under three rows.
    oob_correlations: Floats
    #: The resamples that could not be fitted, or lost rank; the intervals leave them out.
    n_degenerate: int
    confidence_level: float
    #: How the rows were taken.
    rows: Rows = "independent"
    #: (k,): whether the rows left out show a link. If not, the pair's intervals hold both signs.
    linked: Array | None = None

    def __repr__(self) -> str:
        return (
            f"<cancor.Bootstrap: {len(self.oob_correlations)} resamples, "
            f"{self.n_degenerate} degenerate, {100 * self.confidence_level:g}% intervals, "
            f"rows={self.rows!r}>"
        )


def bootstrap(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    n_resamples: int = 1000,
    confidence_level: float = 0.95,
    groups: Data = None,
    rng: Any = None,
    confounds: Data = None,
    **options: Unpack[ResamplingOptions],
) -> Bootstrap:
    """Return intervals for weights and loadings, and out-of-bag correlations.

    With `groups`, whole groups are drawn, and of a series, stretches of rows. ``reg="auto"`` and
    ``reg="cv"`` are estimated again in each resample.
    The other arguments are those of `tune` and `fit`.
    """
    count = whole_number("n_resamples", n_resamples, least=2)
    if not (isinstance(confidence_level, numbers.Real) and 0 < confidence_level < 1):
        raise ValueError(f"confidence_level is {confidence_level!r}; it must be between 0 and 1")
    seed = seed_of(rng)
    analysis = Analysis.read(ResamplingOptions, n_components, options, X, Y, None, confounds)
    labels = analysis.labels(groups, "groups")
    if groups is None:
        analysis.find_memory()
    chosen = analysis.resolved(labels)
    result = analysis.fit(chosen)
    plan = {
        "seed": seed,
        "groups": labels,
        "resamples": count,
        "tune_penalties": analysis.chosen.tuned,
    }
    out = analysis.run(
        core.bootstrap, count, result._fitted, confidence_level, chosen=chosen, **plan
    )
    if degenerate := out["degenerate"]:
        warnings.warn(
            f"{degenerate} of {count} resamples were degenerate and are left out of the intervals; "
            "a penalty, or dropping columns that are nearly constant, avoids that",
            stacklevel=2,
        )
    p, q, k = (layout := result._fitted[1]).p, layout.q, layout.k
    ends = frozen(np.stack([out["low"], out["high"], out["standard_error"]])).reshape(3, -1, k)
    parts = [Interval(*part) for part in np.split(ends, np.cumsum([p, p, q]), axis=1)]
    x, y = SideIntervals(*parts[:2]), SideIntervals(*parts[2:])
    oob, linked = frozen(out["oob_correlations"]).reshape(count, k), frozen(np.array(out["linked"]))
    return Bootstrap(result, x, y, oob, degenerate, confidence_level, analysis.rows, linked)
