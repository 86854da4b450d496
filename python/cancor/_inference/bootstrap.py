"""The bootstrap."""

import numbers
import warnings
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from cancor._checks import whole_number
from cancor._inference.analysis import Analysis, seed_of
from cancor._native import core
from cancor._options import ResamplingOptions
from cancor._results.multi import ByView, MultiResult
from cancor._results.tables import Table, Tabular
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
    #: (p, k): the share of resamples in which a column's weight was not zero.
    selected: Floats | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Tabular):
    """What `bootstrap` returns."""

    #: The fit of all rows, to which every resample is matched in order and sign.
    result: Any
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
    #: The intervals of each view, or of X and Y. `x` and `y` are the first two.
    views: tuple[SideIntervals, ...] = ()

    @property
    def selected(self) -> tuple[Floats | None, ...]:
        """The `selected` of each side or view."""
        return ByView((view.selected for view in self.views), getattr(self.views, "names", ()))

    def _table(self) -> Table:
        parts = []
        for (name, view), own in zip(
            self.result._named_views(), self.views or (self.x, self.y), strict=True
        ):
            columns: dict[str, Array] = {}
            for quantity in ("weights", "loadings"):
                blank = (
                    np.full(view.loadings.shape, np.nan)
                    if quantity == "weights" and view._has("kernel")
                    else None
                )
                values = {"": getattr(view, quantity)} | {
                    f"_{end}": v for end, v in vars(getattr(own, quantity)).items()
                }
                columns |= {
                    quantity + end: v if blank is None else blank for end, v in values.items()
                }
            if view._has("sparse_weights") and own.selected is not None:
                columns["selected"] = own.selected
            table = Table.by_column(view._labels(view._side), columns).columns
            parts.append({"side": np.full(len(table["pair"]), str(name), object)} | table)
        return Table(
            "", {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        )

    def __repr__(self) -> str:
        return (
            f"<cancor.Bootstrap: {len(self.oob_correlations)} resamples, "
            f"{self.n_degenerate} degenerate, {100 * self.confidence_level:g}% intervals, "
            f"rows={self.rows!r}>"
        )


def _intervals(result: Any, out: dict[str, Any]) -> ByView:
    """Cut the core's X's weights, X's loadings, Y's weights and Y's loadings by view."""
    names, views = zip(*result._named_views(), strict=True)
    ends = np.stack([out[name] for name in ("low", "high", "standard_error", "selected")])
    sizes = [
        len(views[0].weights),
        len(views[0].loadings),
        sum(len(view.weights) for view in views[1:]),
    ]
    parts = np.split(ends.reshape(4, -1, result._fitted[1].k), np.cumsum(sizes), axis=1)
    weights, loadings = parts[::2], parts[1::2]
    if isinstance(result, MultiResult):
        weights, loadings = (result._split(x, y, 1) for x, y in (weights, loadings))
    for view, own in zip(views, weights, strict=True):
        own += np.nan if view._has("kernel") else 0  # Each resample has features of its own.
    both = zip(map(frozen, weights), map(frozen, loadings), strict=True)
    return ByView(
        (SideIntervals(Interval(*w[:3]), Interval(*own[:3]), w[3]) for w, own in both), names
    )


def bootstrap(
    X: Data,
    Y: Data = None,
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
    k, views = result._fitted[1].k, _intervals(result, out)
    oob, linked = frozen(out["oob_correlations"]).reshape(count, k), frozen(np.array(out["linked"]))
    return Bootstrap(
        result, views[0], views[1], oob, degenerate, confidence_level, analysis.rows, linked, views
    )
