"""The bootstrap."""

import numbers
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cancor import _inputs
from cancor._options import is_tuned, options, whole_number
from cancor._resampling import (
    fit_all_rows,
    job,
    labels_of,
    memory_of,
    rows_named,
    running,
    seed_of,
)
from cancor._result import Result
from cancor._tuning import tuned_penalties
from cancor._types import Array, Data, Floats, Missing, Reg, Rows, frozen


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
    reg: Reg = 0.0,
    groups: Data = None,
    rows: Rows = "auto",
    rng: Any = None,
    scale: bool = True,
    confounds: Data = None,
    dim: Hashable = None,
    missing: Missing = "raise",
    threads: int | None = None,
    progress: bool | None = None,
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
    inputs = _inputs.read_all(X, Y, None, confounds, dim=dim, missing=missing)
    labels = labels_of(groups, "groups", inputs)
    memory = memory_of(rows, inputs, missing, threads, designed=groups is not None)
    tuned = is_tuned(reg)
    if tuned:
        reg = tuned_penalties(inputs, scale, missing, threads, memory, labels)
    result = fit_all_rows(inputs, n_components, reg, scale, missing, threads)
    chosen = options(n_components, reg, scale, missing=missing, threads=threads)
    work = job(
        inputs,
        chosen,
        seed=seed,
        fold_seed=seed_of(0),
        labels=labels,
        resamples=count,
        tuned=tuned,
        memory=memory,
    )
    with running(inputs, progress, "bootstrap", count) as report:
        low, high, error, oob, linked, degenerate = work.bootstrap(
            report, result._fitted, confidence_level
        )
    if degenerate:
        warnings.warn(
            f"{degenerate} of {count} resamples were degenerate and are left out of the intervals; "
            "a penalty, or dropping columns that are nearly constant, avoids that",
            stacklevel=2,
        )
    _, p, q, k, _ = result._fitted
    ends = frozen(np.stack([low, high, error])).reshape(3, -1, k)
    parts = [Interval(*part) for part in np.split(ends, np.cumsum([p, p, q]), axis=1)]
    x, y = SideIntervals(*parts[:2]), SideIntervals(*parts[2:])
    return Bootstrap(
        result,
        x,
        y,
        frozen(oob).reshape(count, k),
        degenerate,
        confidence_level,
        rows_named(memory),
        frozen(np.array(linked)),
    )
