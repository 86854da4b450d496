"""Held-out scores, and the choice of penalties by them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cancor import _inputs
from cancor._options import is_tuned, options
from cancor._resampling import (
    Folds,
    Labels,
    fit_all_rows,
    folds_of,
    job,
    labels_of,
    memory_of,
    rows_named,
    running,
    seed_of,
)
from cancor._result import Result, listed
from cancor._types import Data, Floats, Missing, Reg, Rows, Solver, frozen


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


def tuned_penalties(
    inputs: _inputs.Inputs,
    scale: bool,
    missing: Missing,
    threads: int | None,
    memory: int,
    groups: Labels = Labels(),  # noqa: B008
) -> tuple[float, float]:
    """Return what ``reg="cv"`` means: the choice of `tune` with its defaults."""
    if max(inputs.x.values.ndim, inputs.y.values.ndim) > 2:
        raise ValueError('reg="cv" takes one problem; for a batch, use reg="auto" or a number')
    chosen = options(1, scale=scale, missing=missing, threads=threads)
    folds = Folds(min(5, groups.distinct or 5))
    with running(inputs, None, "tune", folds.number) as report:
        work = job(inputs, chosen, fold_seed=seed_of(0), labels=groups, folds=folds, memory=memory)
        return work.tune(report, [[], []])[3:]


def tune(
    X: Data,
    Y: Data,
    n_components: int | None = 1,
    *,
    grid: Any = None,
    cv: Any = 5,
    groups: Data = None,
    rows: Rows = "auto",
    rng: Any = 0,
    scale: bool = True,
    sample_weight: Data = None,
    confounds: Data = None,
    dim: Hashable = None,
    missing: Missing = "raise",
    threads: int | None = None,
    progress: bool | None = None,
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
    chosen = options(n_components, scale=scale, missing=missing, threads=threads)
    lists, shared = _grids(grid)
    inputs = _inputs.read_all(X, Y, sample_weight, confounds, dim=dim, missing=missing)
    folds, labels = folds_of(cv, inputs, labels_of(groups, "groups", inputs))
    memory = memory_of(rows, inputs, missing, threads, designed=groups is not None)
    work = job(inputs, chosen, fold_seed=seed_of(rng), labels=labels, folds=folds, memory=memory)
    with running(inputs, progress, "tune", folds.total(inputs, labels)) as report:
        x_grid, y_grid, scores, x_reg, y_reg = work.tune(report, lists)
    return Tuning(
        frozen(x_grid) if shared else (frozen(x_grid), frozen(y_grid)),
        frozen(scores).reshape(len(x_grid), len(y_grid)),
        (x_reg, y_reg),
        fit_all_rows(inputs, n_components, (x_reg, y_reg), scale, missing, threads),
        rows_named(memory),
    )


def cross_validate(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    reg: Reg = 0.0,
    cv: Any = 5,
    groups: Data = None,
    rows: Rows = "auto",
    rng: Any = 0,
    scale: bool = True,
    solver: Solver = "auto",
    sample_weight: Data = None,
    confounds: Data = None,
    dim: Hashable = None,
    missing: Missing = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> CrossValidation:
    """Return the correlations on rows that the fit has not seen.

    Means, scales, confounds and ``reg="auto"`` or ``"cv"`` are fitted inside each training fold.
    The arguments are those of `tune` and `fit`.
    """
    tuned = is_tuned(reg)
    chosen = options(n_components, 0.0 if tuned else reg, scale, solver, missing, threads=threads)
    inputs = _inputs.read_all(X, Y, sample_weight, confounds, dim=dim, missing=missing)
    folds, labels = folds_of(cv, inputs, labels_of(groups, "groups", inputs))
    memory = memory_of(rows, inputs, missing, threads, designed=groups is not None)
    work = job(
        inputs,
        chosen,
        fold_seed=seed_of(rng),
        labels=labels,
        folds=folds,
        memory=memory,
        tuned=tuned,
    )
    with running(inputs, progress, "cross_validate", folds.total(inputs, labels)) as report:
        overall, by_fold, penalties, u, v, pooled = work.cross_validate(report)
    return CrossValidation(
        frozen(overall),
        frozen(by_fold).reshape(-1, len(overall)),
        frozen(penalties).reshape(-1, 2),
        pooled,
        rows_named(memory),
        (frozen(u).reshape(-1, len(overall)), frozen(v).reshape(-1, len(overall))),
    )
