"""Parametric tests of canonical correlations, for multivariate normal data."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from cancor._native import core
from cancor._results.records import field
from cancor._results.tables import Report, Table
from cancor._types import Fitted, Floats, frozen


def _basis(n: Any) -> str:
    known = np.unique(np.asarray(n)[~np.isnan(n)])
    count = " to ".join(f"{end:.0f}" for end in np.unique(np.r_[known[:1], known[-1:]]))
    return f"for {f'n = {count} ' * bool(count)}independent rows; weights count as frequencies"


@dataclass(frozen=True, repr=False, eq=False)
class StepTests(Report):
    """Row j tests that the correlations after the first j are all zero.

    `f`, `df1`, `df2` and `pvalue` are Rao's approximation to Wilks' lambda; `chi2`, on `df1`
    degrees of freedom, is Bartlett's. In a batch, steps past a problem's rank are NaN.
    """

    wilks: Floats
    f: Floats
    df1: Floats
    df2: Floats
    pvalue: Floats
    chi2: Floats
    chi2_pvalue: Floats
    #: The rows that the tests count: weights as repeats, less the rank of the confounds.
    n: Any = np.nan

    def __len__(self) -> int:
        return len(self.wilks)

    def _table(self) -> Table:
        columns = {item.name: getattr(self, item.name) for item in fields(self)[:-1]}
        return Table.by_pair(
            f"Tests that a pair's correlation and all later ones are zero ({_basis(self.n)})",
            columns,
        )


class OverallTest(NamedTuple):
    """One statistic with its F approximation; each is an array for a batch."""

    statistic: Any
    f: Any
    df1: Any
    df2: Any
    pvalue: Any


class OverallTests(Report, dict[str, OverallTest]):
    """The tests "wilks", "pillai", "hotelling_lawley" and "roy". Roy's F is an upper bound."""

    def _table(self) -> Table:
        columns = {
            name: np.stack([test[i] for test in self.values()], axis=-1)
            for i, name in enumerate(OverallTest._fields)
        }
        title = (
            "Tests that all correlations are zero (for independent rows; Roy's p is a lower bound)"
        )
        return Table.stacked(title, "test", np.array(list(self)), columns)


def refusal(fitted: Fitted) -> str | None:
    """Say why the tests do not apply, if they do not."""
    try:
        core.step_statistics(fitted)
    except ValueError as reason:
        return str(reason)
    return None


def step_tests(fitted: Fitted) -> StepTests:
    wilks, f, df1, df2, chi2 = frozen(core.step_statistics(fitted))
    return StepTests(
        wilks,
        f,
        df1,
        df2,
        frozen(fdtrc(df1, df2, f)),
        chi2,
        frozen(chdtrc(df1, chi2)),
        field(fitted, "test_samples")[()],
    )


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def overall_tests(fitted: Fitted) -> OverallTests:
    wilks, f, df1, df2, _ = core.step_statistics(fitted)[..., 0]
    names = ("spectrum", "test_samples", "x_rank", "y_rank")
    spectrum, n, p, q = (field(fitted, name) for name in names)
    squares = spectrum**2
    s, larger = np.minimum(p, q), np.maximum(p, q)

    def test(statistic: Any, ratio: Any, df1: Any, df2: Any) -> OverallTest:
        df2 = np.where(df2 > 0, df2, np.nan)  # With very few rows there is no approximation.
        f = ratio * df2 / df1
        values = (statistic, f, df1, df2, fdtrc(df1, df2, f))
        return OverallTest(
            *(frozen(np.array(v)) if fitted[0].ndim > 1 else float(v) for v in values)
        )

    pillai = squares.sum(axis=-1)
    odds = squares / (1 - squares)
    trace = odds.sum(axis=-1)
    # McKeon's approximation, as in SAS, with B = above / below so that N = 1 is no special case.
    half = (n - p - q - 2) / 2
    above, below = (p + 2 * half) * (q + 2 * half), 2 * (2 * half + 1) * (half - 1)
    trace_df = np.where(half > 0, 4 + (p * q + 2) * below / (above - below), 2 * (s * half + 1))
    trace_ratio = np.where(half > 0, trace * 2 * half / (trace_df - 2), trace / s)
    return OverallTests(
        wilks=test(wilks, f * df1 / df2, df1, df2),
        pillai=test(pillai, pillai / (s - pillai), p * q, s * (n - 1 - larger)),
        hotelling_lawley=test(trace, trace_ratio, p * q, trace_df),
        roy=test(odds[..., 0], odds[..., 0], larger, n - 1 - larger),
    )
