"""Held-out scores, and the choice of penalties by them."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from cancor._inference.analysis import Analysis, seed_of
from cancor._inference.folds import folds_of
from cancor._native import core
from cancor._options import ResamplingOptions
from cancor._results.result import Result, listed
from cancor._types import Data, Floats, Rows, frozen


@dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """What `tune` returns."""

    #: The penalties tried: one array if one list was given, else a pair of arrays.
    grid: Floats | tuple[Floats, Floats]
    #: The held-out score of X's i-th and Y's j-th penalty; NaN where they are degenerate.
    scores: Floats
    #: The best pair of penalties.
    reg: tuple[float, float]
    #: The fit of all rows with those.
    result: Result
    #: How the rows were taken.
    rows: Rows = "independent"

    def __repr__(self) -> str:
        return (
            f"<cancor.Tuning: reg={listed(np.array(self.reg))} scores "
            f"{np.nanmax(self.scores):.4g}, the best of {' x '.join(map(str, self.scores.shape))}, "
            f"rows={self.rows!r}>"
        )


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """What `cross_validate` returns."""

    #: (k,): the held-out correlations.
    correlations: Floats
    #: (folds, k): those of each fold; NaN for a fold of under 5 rows.
    fold_correlations: Floats
    #: (folds, 2): the penalties used in each fold.
    fold_reg: Floats
    #: Whether a fold had under 5 rows or whole groups, so that `correlations` pool the scores.
    pooled: bool
    #: How the rows were taken.
    rows: Rows = "independent"
    #: X's and Y's, each (n, k): a row's scores in the first fold that holds it out, else NaN.
    scores: tuple[Floats, Floats] = (np.empty((0, 0)), np.empty((0, 0)))

    def __repr__(self) -> str:
        folds = f"{len(self.fold_reg)} folds{', pooled' if self.pooled else ''}, rows={self.rows!r}"
        return f"<cancor.CrossValidation: {folds}, correlations={listed(self.correlations)}>"


def _grids(grid: Any) -> tuple[list[list[float]], bool]:
    """Return the penalties of X and of Y, and whether one list gave both."""
    if grid is None:
        return [[], []], False
    try:
        shared = all(np.ndim(item) == 0 for item in grid)
        lists = [np.asarray(item, np.float64) for item in ([grid, grid] if shared else grid)]
    except (TypeError, ValueError):
        lists = []
    if len(lists) != 2 or any(item.ndim != 1 or not item.size for item in lists):
        raise ValueError("grid must be a list of penalties, or a pair of such lists, and not empty")
    if not all((item >= 0).all() for item in lists):
        raise ValueError("grid holds a negative or NaN penalty; each must be 0 or more")
    return [item.tolist() for item in lists], shared


def _folds(analysis: Analysis, cv: Any, groups: Data, rng: Any) -> tuple[int, dict[str, Any]]:
    """Return the count of folds, and the plan that makes them."""
    plan = folds_of(cv, analysis.inputs, analysis.labels(groups, "groups"))
    if groups is None:
        analysis.find_memory()
    count = plan["folds"] or plan["groups"].distinct or analysis.inputs.x.rows
    return count, plan | {"fold_seed": seed_of(rng)}


def tune(
    X: Data,
    Y: Data,
    n_components: int | None = 1,
    *,
    grid: Any = None,
    cv: Any = 5,
    groups: Data = None,
    rng: Any = 0,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[ResamplingOptions],
) -> Tuning:
    """Choose the ridge penalties that give the highest held-out correlation.

    The best score is itself optimistic; ``cross_validate(reg="cv")`` gives an honest one.

    Parameters
    ----------
    n_components : int
        The number of pairs whose mean correlation is the score.
    grid : list or pair of lists, optional
        Penalties for both sides, or for each. By default, ten a side that span its spectrum.
    cv : int, "loo", scikit-learn splitter or list of (train, test) rows
        The folds. A number of them is shuffled by `rng`.
    groups : labels, optional
        Rows with one label stay in one fold; "loo" then leaves out one group at a time.
    rows : "auto", "independent" or "series"
        A series gets contiguous folds. "auto" looks for serial dependence on both sides.
    progress : bool, optional
        By default a bar appears, in a terminal or notebook, after two seconds.

    The other arguments are those of `fit`.
    """
    if "reg" in options:
        raise TypeError("tune chooses reg; pass the penalties to try as grid")
    lists, shared = _grids(grid)
    analysis = Analysis.read(
        ResamplingOptions, n_components, options, X, Y, sample_weight, confounds
    )
    count, plan = _folds(analysis, cv, groups, rng)
    out = analysis.run(core.tune, count, lists, **plan)
    x_grid, y_grid, best = frozen(out["x_grid"]), frozen(out["y_grid"]), tuple(out["best"])
    return Tuning(
        x_grid if shared else (x_grid, y_grid),
        frozen(out["scores"]).reshape(len(x_grid), len(y_grid)),
        best,
        analysis.fit(analysis.chosen.but(reg=best)),
        analysis.rows,
    )


def cross_validate(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    cv: Any = 5,
    groups: Data = None,
    rng: Any = 0,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[ResamplingOptions],
) -> CrossValidation:
    """Return the correlations on rows that the fit has not seen.

    Means, scales, confounds and ``reg="auto"`` or ``"cv"`` are fitted inside each training fold.
    The arguments are those of `tune` and `fit`.
    """
    analysis = Analysis.read(
        ResamplingOptions, n_components, options, X, Y, sample_weight, confounds
    )
    count, plan = _folds(analysis, cv, groups, rng)
    out = analysis.run(core.cross_validate, count, **plan)
    k = len(out["correlations"])
    by_fold, u, v = (
        frozen(out[name]).reshape(-1, k) for name in ("fold_correlations", "x_scores", "y_scores")
    )
    penalties = frozen(out["fold_regs"]).reshape(-1, 2)
    return CrossValidation(
        frozen(out["correlations"]), by_fold, penalties, out["pooled"], analysis.rows, (u, v)
    )
