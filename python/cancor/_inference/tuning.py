"""Held-out scores, and the choice of penalties by them."""

from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np

from cancor._checks import choice, is_tuned
from cancor._features import READERS
from cancor._inference.analysis import Analysis, seed_of
from cancor._inference.folds import folds_of
from cancor._native import core
from cancor._options import TUNABLE, ResamplingOptions
from cancor._results.multi import ByView
from cancor._results.result import listed
from cancor._results.tables import Table, Tabular
from cancor._types import Data, Floats, Rows, frozen


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(Tabular):
    """What `tune` returns."""

    #: The values tried: one array if one list served both sides, else a pair of arrays.
    grid: Floats | tuple[Floats, Floats]
    #: The held-out score of X's i-th and Y's j-th value, or of both if tied; NaN if degenerate.
    scores: Floats
    #: The penalties of `result`.
    reg: tuple[float, ...]
    #: The fit of all rows with the best values: a Result, or a MultiResult.
    result: Any
    #: How the rows were taken.
    rows: Rows = "independent"
    #: The option that was tuned.
    over: str = "reg"
    _best: tuple[Any, ...] = ()

    @property
    def best(self) -> tuple[Any, ...]:
        """The chosen value of each side."""
        return self._best or self.reg

    def _table(self) -> Table:
        x, y = self.grid if isinstance(self.grid, tuple) else (self.grid, self.grid)
        cells = (
            {self.over: x}
            if self.scores.ndim == 1
            else {f"x_{self.over}": x.repeat(len(y)), f"y_{self.over}": np.tile(y, len(x))}
        )
        return Table("", cells | {"score": self.scores.ravel()})

    def __repr__(self) -> str:
        return (
            f"<cancor.Tuning: {self.over}={listed(np.array(self.best, float))} scores "
            f"{np.nanmax(self.scores):.4g}, the best of {' x '.join(map(str, self.scores.shape))}, "
            f"rows={self.rows!r}>"
        )


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Tabular):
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
    #: (n, k) for each side or view: a row's scores in the first fold that holds it out, else NaN.
    scores: tuple[Floats, ...] = ()

    def _table(self) -> Table:
        folds = {f"fold{i + 1}": values for i, values in enumerate(self.fold_correlations)}
        return Table.by_pair(
            "", {"correlation": self.correlations} | ({} if self.pooled else folds)
        )

    def __repr__(self) -> str:
        folds = f"{len(self.fold_reg)} folds{', pooled' if self.pooled else ''}, rows={self.rows!r}"
        return f"<cancor.CrossValidation: {folds}, correlations={listed(self.correlations)}>"


def _grids(grid: Any, over: str) -> tuple[list[list[float]], bool]:
    """Return the values of X and of Y, and whether one list gave both."""
    if grid is None:
        return [[], []], False
    try:
        shared = all(item is not None and np.ndim(item) == 0 for item in grid)
        given = [
            [None] if item is None and over != "reg" else item
            for item in ([grid, grid] if shared else grid)
        ]
        lists = [np.asarray(item, np.float64) for item in given]
    except (TypeError, ValueError):
        lists = []
    if len(lists) != 2 or any(item.ndim != 1 or not item.size for item in lists):
        what = "penalties" if over == "reg" else f"values of {over}"
        raise ValueError(f"grid must be a list of {what}, or a pair of such lists, and not empty")
    if over != "reg":
        return [
            [0 if value is None else READERS[over](value) for value in item] for item in given
        ], shared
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
    Y: Data = None,
    n_components: int | None = 1,
    *,
    over: Literal["reg", "pca", "sparsity", "keep"] = "reg",
    grid: Any = None,
    tied: bool = False,
    cv: Any = 5,
    groups: Data = None,
    rng: Any = 0,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[ResamplingOptions],
) -> Tuning:
    """Choose the penalties, or another option, that give the highest held-out correlation.

    The best score is itself optimistic; ``cross_validate(reg="cv")`` gives an honest one.

    Parameters
    ----------
    n_components : int
        The number of pairs whose mean correlation is the score.
    over : "reg", "pca", "sparsity" or "keep"
        The option to tune, with the others fixed.
    grid : list or pair of lists, optional
        Values for both sides, or for each; None skips a side. By default they suit each side.
    tied : bool
        Give both sides the same value. Views, passed as a dict in place of X and Y, always are.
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
    choice("over", over, TUNABLE)
    if options.get(over) is not None and not is_tuned(options.get(over)):
        raise TypeError(f"tune chooses {over}; pass the values to try as grid")
    lists, shared = _grids(grid, over)
    analysis = Analysis.read(
        ResamplingOptions, n_components, {**options, over: "cv"}, X, Y, sample_weight, confounds
    )
    tied = tied or bool(analysis.inputs.titles)
    if tied and lists[0] != lists[1]:
        raise ValueError("tied values, and those of views, come from one list; pass that as grid")
    count, plan = _folds(analysis, cv, groups, rng)
    out = analysis.run(core.tune, count, lists, bool(tied), **plan)
    x_grid, y_grid = frozen(out["x_grid"]), frozen(out["y_grid"])
    chosen = analysis.with_values(out["best"])
    result = analysis.fit(chosen)
    return Tuning(
        x_grid if shared or tied else (x_grid, y_grid),
        frozen(out["scores"]).reshape(-1 if tied else (len(x_grid), len(y_grid))),
        result.reg,
        result,
        analysis.rows,
        over,
        chosen.given[over],
    )


def cross_validate(
    X: Data,
    Y: Data = None,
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
    by_fold, penalties = (
        frozen(out["fold_correlations"]).reshape(-1, k),
        frozen(out["fold_regs"]).reshape(count, -1),
    )
    u, v = (
        frozen(out[name]).reshape(analysis.inputs.x.rows, -1) for name in ("x_scores", "y_scores")
    )
    titles = analysis.inputs.titles
    scores = ByView([u, *np.split(v, len(titles) - 1, axis=1)], titles) if titles else (u, v)
    return CrossValidation(
        frozen(out["correlations"]), by_fold, penalties, out["pooled"], analysis.rows, scores
    )
