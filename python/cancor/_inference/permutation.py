"""The permutation test."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np

from cancor._checks import choice, whole_number
from cancor._inference.analysis import NO_LABELS, Analysis, Labels, seed_of
from cancor._inputs.categories import finest_categories
from cancor._native import core
from cancor._options import ResamplingOptions
from cancor._results.records import field
from cancor._results.result import listed
from cancor._results.tables import Table, Tabular
from cancor._types import Codes, Data, Floats, Rows, frozen


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest(Tabular):
    """What `permutation_test` returns."""

    #: The fit of the rows as they are.
    result: Any
    #: (k,): the statistic of each step; NaN for one that was not tested.
    statistics: Floats
    #: (k,): family-wise p-values, which never decrease from one step to the next.
    pvalues: Floats
    #: (n_resamples, k): the statistics of the permutations.
    null_distribution: Floats
    #: (n_resamples,): the first penalised correlation of each permutation.
    null_correlations: Floats
    #: How the rows were taken.
    rows: Rows = "independent"
    #: What the statistics are.
    statistic: str = "-ln Wilks' lambda"

    @property
    def correlations(self) -> Floats:
        """(k,): the correlations that were tested; of views, the mean over their pairs."""
        return field(self.result._fitted, "correlations")

    def _table(self) -> Table:
        columns = {
            "correlation": self.correlations,
            "statistic": self.statistics,
            "pvalue": self.pvalues,
        }
        return Table.by_pair("", columns)

    def __repr__(self) -> str:
        return (
            f"<cancor.PermutationTest: {len(self.null_distribution)} permutations, "
            f"rows={self.rows!r}, "
            f"correlations={listed(self.correlations)}, pvalues={listed(self.pvalues)}>"
        )


def _orders(permutations: Any, n: int) -> Codes:
    """Return the user's permutations end to end, less a first one that is the identity."""
    if permutations is None:
        return np.empty(0, np.intp)
    orders = np.asarray(permutations)
    if orders.dtype.kind not in "iu" or orders.shape[1:] != (n,):
        raise ValueError(f"permutations must be an array of whole numbers, of shape (count, {n})")
    if np.array_equal(orders[:1], [np.arange(n)]):
        orders = orders[1:]
    if not len(orders):
        raise ValueError("permutations holds no order besides the identity")
    return np.ascontiguousarray(orders, np.intp).ravel()


def _implied_blocks(analysis: Analysis) -> Labels:
    """Return the categorical confound with most levels: sites differ in variance too."""
    confounds = analysis.inputs.confounds
    if confounds is None or confounds.levels is None:
        return NO_LABELS
    blocks = Labels(*finest_categories(confounds))
    # Labels that alternate along a series, such as conditions, are no stretches to shift within.
    alternates = np.count_nonzero(np.diff(blocks.codes)) >= 2 * blocks.distinct
    return NO_LABELS if alternates and analysis.find_memory() else blocks


def _warn_of_few_orders(tested: int, asked: int, blocks: Labels, n: int, series: bool) -> None:
    sizes = np.bincount(blocks.codes) if blocks.distinct else np.array([n])
    shuffles = math.prod(math.factorial(min(size, 4)) for size in sizes[sizes > 1][:5])
    if series and tested < min(asked, 19):
        cause = f"the rows are a series with only {tested} shifts"
        remedy = 'pass rows="independent" if they do not follow one another'
    elif tested < min(asked, 19):
        cause, remedy = f"permutations holds only {tested} other orders", "give 19 or more"
    elif shuffles < 20:
        cause, remedy = f"these rows allow only {shuffles} shuffles", "use more, or larger blocks"
    else:
        return
    warnings.warn(f"{cause}, too few to reach p = 0.05; {remedy}", stacklevel=3)


def permutation_test(
    X: Data,
    Y: Data = None,
    n_components: int | None = None,
    *,
    n_resamples: int = 999,
    confounds: Data = None,
    blocks: Data = None,
    groups: Data = None,
    permutations: Any = None,
    statistic: Literal["wilks", "roy"] = "wilks",
    rng: Any = None,
    **options: Unpack[ResamplingOptions],
) -> PermutationTest:
    """Test each pair in turn by shuffling rows (Winkler et al., 2020).

    Step j tests that no correlation remains once the j earlier pairs are removed.

    Parameters
    ----------
    blocks : labels, optional
        Rows are only exchanged, or shifted, within a label. Without any design, a categorical
        confound serves as this too.
    groups : labels, optional
        Rows with one label move together, to the place of a group of their size.
    permutations : array (count, n), optional
        The orders of Y's rows to test, in place of `n_resamples` random ones.
    rows : "auto", "independent" or "series"
        A series is shifted, not shuffled. "auto" looks for serial dependence on both sides.
    statistic : "wilks" or "roy"
        -ln of Wilks' lambda, or the largest correlation, which is better at finding one strong
        pair. With ``reg="cv"``, the first step's is the best cross-validated score instead.

    The other arguments are those of `tune` and `fit`.
    """
    count = whole_number("n_resamples", n_resamples)
    analysis = Analysis.read(ResamplingOptions, n_components, options, X, Y, None, confounds)
    n, within = analysis.inputs.x.rows, analysis.labels(blocks, "blocks")
    plan: dict[str, Any] = {
        "roy": bool(choice("statistic", statistic, ("wilks", "roy"))),
        "whole_groups": analysis.labels(groups, "groups"),
        "permutations": _orders(permutations, n),
    }
    if groups is None and permutations is None:
        within = _implied_blocks(analysis) if blocks is None else within
        analysis.find_memory(within)
    result = analysis.fit(analysis.resolved(plan["whole_groups"]))
    plan["chosen"] = analysis.chosen.but(n_components=result._fitted[1].k)
    out = analysis.run(
        core.permutation_test, count, seed=seed_of(rng), groups=within, resamples=count, **plan
    )
    out = {name: frozen(values) for name, values in out.items()}
    first = out["null_correlations"]
    _warn_of_few_orders(len(first), count, within, n, analysis.memory > 0)
    null = out["null_statistics"].reshape(len(first), -1)
    refitted = analysis.inputs.titles or analysis.chosen.features & {"sparsity", "keep"}
    name = "largest penalised correlation" if plan["roy"] or refitted else "-ln Wilks' lambda"
    name = f"held-out correlation, then {name}" if analysis.chosen.tuned else name
    return PermutationTest(
        result, out["statistics"], out["pvalues"], null, first, analysis.rows, name
    )
