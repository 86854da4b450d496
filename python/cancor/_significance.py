"""Parametric tests of canonical correlations, for multivariate normal data."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from cancor._records import field
from cancor._result import Result
from cancor._tables import Report, Table
from cancor._types import Floats, frozen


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

    def __len__(self) -> int:
        return len(self.wilks)

    def _table(self) -> Table:
        columns = {item.name: getattr(self, item.name) for item in fields(self)}
        return Table.by_pair("Tests that a pair's correlation and all later ones are zero", columns)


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
        title = "Tests that all correlations are zero (Roy's p-value is a lower bound)"
        return Table.stacked(title, "test", np.array(list(self)), columns)


def refusal(result: Result) -> str | None:
    """Say why the tests do not apply, if they do not."""
    x_reg, y_reg, n = (field(result._fitted, name) for name in ("x_reg", "y_reg", "test_samples"))
    if (x_reg + y_reg + 0 * n == 0).all():  # The usual case: no penalty, and n is not NaN.
        return None
    if np.any(x_reg + y_reg > 0):
        return "parametric tests are invalid under ridge (reg > 0); use permutation_test"
    if result.n_samples is None:
        return "the tests need the number of rows; pass n_samples to fit_cov"
    if np.any(np.isnan(n) & result.ok):
        return (
            "parametric tests are invalid under a sample_weight that is not whole numbers; "
            "use integer weights, or permutation_test on unweighted rows"
        )
    return None


def _sizes(result: Result) -> tuple[Floats, Floats, Floats, Floats]:
    """Return all squared correlations, n less the confounds' rank, and the two ranks."""
    if reason := refusal(result):
        raise ValueError(reason)
    names = ("spectrum", "test_samples", "x_rank", "y_rank")
    spectrum, n, p, q = (field(result._fitted, name) for name in names)
    return spectrum**2, n, p, q


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def step_tests(result: Result) -> StepTests:
    squares, n, p, q = _sizes(result)
    if not result.shape and result.ok:
        squares = squares[: int(min(p, q))]
    step = np.arange(squares.shape[-1])
    a, b = p[..., None] - step, q[..., None] - step
    live = np.where(np.minimum(a, b) > 0, 1.0, np.nan)
    minus_log = np.cumsum(-np.log1p(-squares[..., ::-1]), axis=-1)[..., ::-1] * live
    w = (n - (p + q + 3) / 2)[..., None]
    df1 = a * b * live
    t = np.where(df1 <= 2, 1.0, np.sqrt((df1**2 - 4) / (a**2 + b**2 - 5)))
    df2 = w * t - df1 / 2 + 1
    f = np.expm1(minus_log / t) * df2 / df1
    chi2 = w * minus_log
    columns = (np.exp(-minus_log), f, df1, df2, fdtrc(df1, df2, f), chi2, chdtrc(df1, chi2))
    return StepTests(*map(frozen, columns))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def overall_tests(result: Result) -> OverallTests:
    squares, n, p, q = _sizes(result)
    s, larger = np.minimum(p, q), np.maximum(p, q)

    def test(statistic: Any, ratio: Any, df1: Any, df2: Any) -> OverallTest:
        df2 = np.where(df2 > 0, df2, np.nan)  # With very few rows there is no approximation.
        f = ratio * df2 / df1
        values = (statistic, f, df1, df2, fdtrc(df1, df2, f))
        return OverallTest(*(frozen(np.array(v)) if result.shape else float(v) for v in values))

    steps = step_tests(result)
    wilks, f, df1, df2 = (v[..., 0] for v in (steps.wilks, steps.f, steps.df1, steps.df2))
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
