"""Plots of the pairs: their correlations, their scores, and the search for a setting."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from cancor._inference.permutation import PermutationTest
from cancor._inference.tuning import CrossValidation, Tuning
from cancor._inputs.labels import labels_in, sorted_codes
from cancor._inputs.reading import row_labels
from cancor._inputs.table import require_aligned
from cancor._results.multi import MultiResult
from cancor._results.records import field
from cancor._results.result import Result
from cancor._results.tables import printable
from cancor._types import Data
from cancor.plot._shared import AS_TEXT, axes, legend, one_problem, require_pairs, title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def correlations(
    source: Result | MultiResult | PermutationTest, *, ax: "Axes | None" = None
) -> "Axes":
    """Plot the correlations; of views, their means.

    A permutation test adds its p-values and, on the right axis, the statistic of each step,
    with a band for the middle 95% of that of the permutations.
    """
    fitted = one_problem(source)._fitted
    ax = axes(ax)
    plain, penalised = field(fitted, "correlations"), field(fitted, "penalized_correlations")
    pairs = np.arange(1, len(plain) + 1)
    shown = ax.plot(pairs, plain, "o-", label="correlation", clip_on=False)
    if not np.allclose(plain, penalised):
        relative = penalised.max() > 1  # As covariances can be.
        what = "relative covariance" if relative else "penalised correlation"
        shown += ax.plot(pairs, penalised / max(penalised.max(), 1), "s--", label=what)
    handles: list[Any] = list(shown)
    if isinstance(source, PermutationTest):
        tested = ~np.isnan(source.statistics)
        low, high = np.nanquantile(source.null_distribution[:, tested], [0.025, 0.975], axis=0)
        right = ax.twinx()
        right.use_sticky_edges = False
        handles.append(
            right.bar(
                pairs[tested], high - low, 0.5, low, color="0.5", alpha=0.3, label="permuted (95%)"
            )
        )
        handles += right.plot(
            pairs[tested], source.statistics[tested], "k_", markersize=18, label="statistic"
        )
        right.set_ylabel(source.statistic)
        for pair, value, pvalue in zip(
            pairs[: 8 if len(pairs) <= 12 else 1], plain, source.pvalues, strict=False
        ):
            ax.annotate(
                f"p={pvalue:.2g}",
                (pair, value),
                xytext=(0, 7),
                ha="center",
                textcoords="offset points",
                size=8,
            )
    ax.set(xlabel="pair", ylabel="correlation", xlim=(0.5, len(pairs) + 0.7))
    ax.set_ylim(min(0, plain.min() - 0.05 * (plain.min() < 0)), max(1.08, ax.get_ylim()[1]))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if len(handles) > 1:
        legend(ax, 2, handles, [handle.get_label() for handle in handles])
    return ax


def scores(
    result: Result | MultiResult | CrossValidation,
    X: Data = None,
    Y: Data = None,
    pair: int = 0,
    *,
    hue: Data = None,
    views: tuple[Hashable, Hashable] | None = None,
    confounds: Data = None,
    ax: "Axes | None" = None,
    **scatter: Any,
) -> "Axes":
    """Plot one pair's scores against each other: held-out ones, or those of the given rows.

    `hue` colours the rows by a label or a number. Of several views, passed as X, `views` picks two.
    Other keywords go to ``ax.scatter``.
    """
    both: Any
    if isinstance(result, CrossValidation):
        require_pairs(len(result.correlations), pair)
        both, title = result.scores, f"held-out scores, r = {result.correlations[pair]:.3f}"
    else:
        model, data = one_problem(result, pair), [X] if Y is None else [X, Y]
        if X is None:
            raise TypeError("pass the rows to score, or plot what cross_validate returns")
        fills = any(columns.fills for columns in model._schema.values())
        both = model.transform(*data, confounds=confounds, missing="mean" if fills else "nan")
        found = model.score(*data, confounds=confounds, missing="mean" if fills else "drop")
        trained = np.allclose(found, field(model._fitted, "correlations"), rtol=0, atol=1e-8)
        title = f"{'training scores, ' * trained}r = {found[pair]:.3f}"
    names = views or getattr(both, "names", ("x", "y"))[:2]
    sides = [both[name] for name in names] if hasattr(both, "names") else both
    u, v = (np.asarray(side)[:, pair] for side in sides)
    ax = axes(ax)
    many = len(u) > 2000
    style: dict[str, Any] = {
        "s": 4 if many else 16,
        "alpha": 0.3 if many else 0.7,
        "rasterized": many,
    } | scatter
    if hue is None:
        ax.scatter(u, v, **style)
    else:
        require_aligned({"X": row_labels(sides[0]), "hue": row_labels(hue)})
        _scatter_by(hue, u, v, ax, style)
    across, up = (f"{printable(title_of(name))} score, cc{pair + 1}" for name in names)
    ax.set_xlabel(across, **AS_TEXT)
    ax.set_ylabel(up, **AS_TEXT)
    ax.set_title(title)
    return ax


def _scatter_by(hue: Data, u: Any, v: Any, ax: "Axes", style: dict[str, Any]) -> None:
    values, absent = labels_in(hue, "hue")
    if values.shape != u.shape:
        raise ValueError(f"hue has shape {values.shape}; give one value for each of {len(u)} rows")
    labels, codes = sorted_codes(values[~absent], "hue")
    if values.dtype.kind in "iuf" and len(labels) > 10:
        ax.figure.colorbar(ax.scatter(u[~absent], v[~absent], c=values[~absent], **style), ax=ax)
    else:
        points = [
            ax.scatter(u[~absent][codes == i], v[~absent][codes == i], **style)
            for i in range(len(labels))
        ]
        # The texts are set afterwards, since older legends drop those that start with "_".
        box = ax.legend(points[:20], [""] * len(points[:20]), fontsize=9)
        for text, label in zip(box.get_texts(), labels[:20], strict=True):
            text.set(text=printable(label), **AS_TEXT)
    if absent.any():
        ax.scatter(u[absent], v[absent], color="0.7", **style)


def windows(
    source: Result | Any, *, x: Data = None, most: int = 3, ax: "Axes | None" = None
) -> "Axes":
    """Plot the first `most` correlations of each window, from `fit` or `correlations`.

    `x` gives each window's place on the axis, such as the time of its last row.
    """
    values = np.asarray(source.correlations if isinstance(source, Result) else source)
    if values.ndim != 2:
        raise ValueError("expected the windows of one series, as window= gives; pick it with [i]")
    ax = axes(ax)
    for pair, line in enumerate(values.T[:most]):
        ax.plot(np.arange(len(line)) if x is None else x, line, label=f"cc{pair + 1}")
    ax.set(xlabel="window" if x is None else "", ylabel="correlation", ylim=(0, 1.02))
    legend(ax, 6)
    return ax


def tuning(source: Tuning, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the held-out score of each pair of values, and mark the best. Degenerate is blank."""
    if not isinstance(source, Tuning):
        raise TypeError(f"expected what tune returns, not {type(source).__name__}")
    ax = axes(ax)
    x_grid, y_grid = source.grid if isinstance(source.grid, tuple) else (source.grid,) * 2
    name = "penalty" if source.over == "reg" else source.over
    ax.set_title(f"best: {np.nanmax(source.scores):.3f}")
    if source.scores.ndim == 1:
        order, best = np.argsort(x_grid), np.nanargmax(source.scores)
        ax.plot(x_grid[order], source.scores[order], "o-")
        ax.plot(x_grid[best], source.scores[best], "k*", markersize=14)
        scale = "log" if 0 < 100 * x_grid.min() <= x_grid.max() else "linear"
        ax.set(xlabel=name, ylabel="held-out correlation", xscale=scale)
        return ax
    across, up = np.argsort(x_grid), np.argsort(y_grid)
    surface = source.scores[np.ix_(across, up)].T
    image = ax.imshow(surface, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="held-out correlation")
    row, column = np.unravel_index(np.nanargmax(surface), surface.shape)
    ax.plot(column, row, "*", color="w", markeredgecolor="k", markersize=14)
    for set_ticks, values in ((ax.set_xticks, x_grid[across]), (ax.set_yticks, y_grid[up])):
        shown = range(0, len(values), 1 + len(values) // 11)
        set_ticks(shown, [f"{float(f'{values[i]:.3g}'):g}" for i in shown], size=8)
    ax.tick_params(axis="x", labelrotation=45)
    ax.set(xlabel=f"{name} of X", ylabel=f"{name} of Y")
    return ax
