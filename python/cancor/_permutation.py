"""The permutation test."""

from dataclasses import dataclass
from typing import Any

from cancor import _inputs
from cancor._options import is_tuned, options, whole_number
from cancor._resampling import fit_all_rows, job, labels_of, running, seed_of
from cancor._result import Result, listed
from cancor._tuning import tuned_penalties
from cancor._types import Data, Floats, Missing, Reg, frozen


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest:
    """What `permutation_test` returns."""

    #: The fit of the rows as they are.
    result: Result
    #: (k,): -ln of Wilks' lambda at each step.
    statistics: Floats
    #: (k,): family-wise p-values, which never decrease from one step to the next.
    pvalues: Floats
    #: (n_resamples, k): the statistics of the permutations.
    null_distribution: Floats
    #: (n_resamples,): the first penalised correlation of each permutation.
    null_correlations: Floats

    @property
    def correlations(self) -> Floats:
        """(k,): the correlations that were tested."""
        return self.result.correlations

    def __repr__(self) -> str:
        return (
            f"<cancor.PermutationTest: {len(self.null_distribution)} permutations, "
            f"correlations={listed(self.correlations)}, pvalues={listed(self.pvalues)}>"
        )


def permutation_test(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    n_resamples: int = 999,
    reg: Reg = 0.0,
    confounds: Data = None,
    blocks: Data = None,
    rng: Any = None,
    scale: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> PermutationTest:
    """Test each pair in turn by shuffling rows (Winkler et al., 2020).

    Step j tests that no correlation remains once the j earlier pairs are dropped. Rows are only
    exchanged within a label of `blocks`. ``reg="cv"`` is tuned again in every permutation. The
    other arguments are those of `tune` and `fit`.
    """
    tuned = is_tuned(reg)
    chosen = options(n_components, 0.0 if tuned else reg, scale, missing=missing, threads=threads)
    count = whole_number("n_resamples", n_resamples)
    inputs = _inputs.read_all(X, Y, None, confounds)
    labels = labels_of(blocks, "blocks", inputs)
    reg = tuned_penalties(inputs, scale, missing, threads) if tuned else reg
    result = fit_all_rows(inputs, n_components, reg, scale, missing, threads)
    work = job(
        inputs,
        chosen,
        seed=seed_of(rng),
        fold_seed=seed_of(0),
        labels=labels,
        resamples=count,
        tuned=tuned,
    )
    with running(inputs, progress, "permutation_test", count) as report:
        statistics, pvalues, null, first = map(frozen, work.permutation_test(report))
    return PermutationTest(result, statistics, pvalues, null.reshape(count, -1), first)
