"""The permutation test."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cancor import _inputs
from cancor._inputs.categories import finest_categories
from cancor._options import choice, is_tuned, options, whole_number
from cancor._resampling import (
    Labels,
    fit_all_rows,
    job,
    labels_of,
    memory_of,
    rows_named,
    running,
    seed_of,
)
from cancor._result import Result, listed
from cancor._tuning import tuned_penalties
from cancor._types import Codes, Data, Floats, Missing, Reg, Rows, frozen


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest:
    """What `permutation_test` returns."""

    #: The fit of the rows as they are.
    result: Result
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

    @property
    def correlations(self) -> Floats:
        """(k,): the correlations that were tested."""
        return self.result.correlations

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


def _implied_blocks(
    inputs: _inputs.Inputs, rows: Rows, missing: Missing, threads: int | None
) -> Labels:
    """Return the categorical confound with most levels: sites differ in variance too."""
    if inputs.confounds is None or inputs.confounds.levels is None:
        return Labels()
    blocks = Labels(*finest_categories(inputs.confounds))
    # Labels that alternate along a series, such as conditions, are no stretches to shift within.
    alternates = np.count_nonzero(np.diff(blocks.codes)) >= 2 * blocks.distinct
    return Labels() if alternates and memory_of(rows, inputs, missing, threads) else blocks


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
    Y: Data,
    n_components: int | None = None,
    *,
    n_resamples: int = 999,
    reg: Reg = 0.0,
    confounds: Data = None,
    blocks: Data = None,
    groups: Data = None,
    permutations: Any = None,
    rows: Rows = "auto",
    statistic: Literal["wilks", "roy"] = "wilks",
    rng: Any = None,
    scale: bool = True,
    dim: Hashable = None,
    missing: Missing = "raise",
    threads: int | None = None,
    progress: bool | None = None,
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
    tuned = is_tuned(reg)
    chosen = options(n_components, 0.0 if tuned else reg, scale, missing=missing, threads=threads)
    count = whole_number("n_resamples", n_resamples)
    inputs = _inputs.read_all(X, Y, None, confounds, dim=dim, missing=missing)
    labels = labels_of(blocks, "blocks", inputs)
    roy = bool(choice("statistic", statistic, ("wilks", "roy")))
    together, orders = labels_of(groups, "groups", inputs), _orders(permutations, inputs.x.rows)
    designed = groups is not None or permutations is not None
    if blocks is None and not designed:
        labels = _implied_blocks(inputs, rows, missing, threads)
    memory = memory_of(rows, inputs, missing, threads, designed=designed, blocks=labels)
    if tuned:
        reg = tuned_penalties(inputs, scale, missing, threads, memory, together)
    result = fit_all_rows(inputs, n_components, reg, scale, missing, threads)
    work = job(
        inputs,
        chosen,
        seed=seed_of(rng),
        fold_seed=seed_of(0),
        labels=labels,
        resamples=count,
        tuned=tuned,
        memory=memory,
    )
    with running(inputs, progress, "permutation_test", count) as report:
        arrays = work.permutation_test(report, *together, orders, roy)
    statistics, pvalues, null, first = map(frozen, arrays)
    _warn_of_few_orders(len(first), count, labels, inputs.x.rows, memory > 0)
    null = null.reshape(len(first), -1)
    return PermutationTest(result, statistics, pvalues, null, first, rows_named(memory))
