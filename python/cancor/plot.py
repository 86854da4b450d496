"""Plots, on matplotlib (the extra "plot"). Each draws on `ax`, or a new one, and returns it.

Pairs are counted from 0, as in the arrays, and labelled cc1, cc2, ...
"""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cancor._errors import import_extra
from cancor._inference.bootstrap import Bootstrap
from cancor._inference.permutation import PermutationTest
from cancor._inference.tuning import Tuning
from cancor._options import choice, whole_number
from cancor._results.result import Result
from cancor._results.summary import column_labels, strongest
from cancor._results.tables import printable
from cancor._types import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["circle", "correlations", "loadings", "scores", "tuning"]

import_extra("matplotlib", "plot")
_COLOURS = {"x": "C0", "y": "C1"}
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # Names may hold "$".


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _one_problem(source: object, *pairs: int) -> Result:
    result = getattr(source, "result", source)
    if not isinstance(result, Result):
        raise TypeError(f"expected a result of cancor, not {type(source).__name__}")
    if result.shape or not result.ok:
        raise ValueError("a plot shows one problem that was fitted; pick it with result[i]")
    k = len(result.correlations)
    for pair in pairs:
        if whole_number("pair", pair, least=0) >= k:
            raise ValueError(f"there is no pair {pair}: the result has {k}, counted from 0")
    return result


def correlations(source: Result | PermutationTest, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the correlations; from a permutation test, with its p-values and null.

    The band holds the middle 95% of the first correlation of shuffled rows. Under ridge, that is
    to be compared with the penalised correlations.
    """
    result = _one_problem(source)
    ax = _axes(ax)
    pairs = np.arange(1, len(result.correlations) + 1)
    ax.plot(pairs, result.correlations, "o-", label="correlation", clip_on=False)
    ridge = bool(np.any(result.reg))
    # An infinite penalty gives covariances, which are drawn relative to the first.
    covariances = bool(np.isinf(result.reg).any())
    unit = (result.penalized_correlations[0] or 1) if covariances else 1
    what = (
        "relative covariance"
        if covariances
        else "penalised correlation"
        if ridge
        else "correlation"
    )
    if ridge:
        ax.plot(pairs, result.penalized_correlations / unit, "s--", label=what)
    if isinstance(source, PermutationTest):
        low, high = np.quantile(source.null_correlations / unit, [0.025, 0.975])
        label = f"first {what}, shuffled (95%)"
        ax.axhspan(low, high, color="0.87", zorder=0, label=label)
        for pair, value, pvalue in zip(
            pairs[: 8 if len(pairs) <= 12 else 1], result.correlations, source.pvalues, strict=False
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
    ax.set_ylim(0, max(1.08, ax.get_ylim()[1]))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if ridge or isinstance(source, PermutationTest):
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)
    return ax


def scores(
    result: Result,
    X: Data,
    Y: Data,
    pair: int = 0,
    *,
    confounds: Data = None,
    ax: "Axes | None" = None,
    **scatter: Any,
) -> "Axes":
    """Plot one pair's X scores against its Y scores. Other keywords go to ``ax.scatter``."""
    result = _one_problem(result, pair)
    both = result.transform(X, Y, confounds=confounds, missing="nan")
    u, v = (np.asarray(side)[:, pair] for side in both)
    correlation = result.score(X, Y, confounds=confounds, missing="drop")[pair]
    ax = _axes(ax)
    many = len(u) > 2000
    defaults: dict[str, Any] = {
        "s": 4 if many else 16,
        "alpha": 0.3 if many else 0.7,
        "rasterized": many,
    }
    ax.scatter(u, v, **(defaults | scatter))
    ax.set(
        xlabel=f"X score, cc{pair + 1}",
        ylabel=f"Y score, cc{pair + 1}",
        title=f"r = {correlation:.3f}",
    )
    return ax


def loadings(
    source: Result | Bootstrap,
    pair: int = 0,
    *,
    side: Literal["both", "x", "y"] = "both",
    most: int = 12,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the `most` largest loadings of each side; from a bootstrap, with their intervals."""
    result = _one_problem(source, pair)
    sides = ("xy", "x", "y")[choice("side", side, ("both", "x", "y"))]
    most = whole_number("most", most)
    ax = _axes(ax)
    labels: list[str] = []
    for name in sides:
        view = getattr(result, name)
        rows = strongest(view.loadings[:, [pair]], most)
        places = len(labels) + np.arange(len(rows))
        cut = f" ({len(rows)} of {len(view.std)})" if len(rows) < len(view.std) else ""
        ax.barh(places, view.loadings[rows, pair], color=_COLOURS[name], label=name.upper() + cut)
        if isinstance(source, Bootstrap):
            interval = getattr(source, name).loadings
            label = f"{100 * source.confidence_level:g}% interval" if name == sides[-1] else ""
            ax.hlines(places, interval.low[rows, pair], interval.high[rows, pair], "k", label=label)
        labels += map(printable, column_labels(view)[rows])
    ax.set_yticks(range(len(labels)), labels, size=8 if len(labels) > 16 else None, **_AS_TEXT)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set(xlabel=f"loading on cc{pair + 1}", xlim=(-1.05, 1.05), ylim=(len(labels) - 0.4, -0.6))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def circle(
    result: Result, pairs: tuple[int, int] = (0, 1), *, most: int = 10, ax: "Axes | None" = None
) -> "Axes":
    """Plot every column's correlations with two of X's scores, naming up to `most` of each side."""
    if np.shape(pairs) != (2,):
        raise ValueError(f"pairs is {pairs!r}; give two, such as (0, 1)")
    result = _one_problem(result, *pairs)
    ax = _axes(ax)
    angles = np.linspace(0, 2 * np.pi, 200)
    for radius in (0.5, 1):
        ax.plot(radius * np.cos(angles), radius * np.sin(angles), color="0.7", linewidth=0.8)
    ax.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color="0.85", linewidth=0.8, zorder=0)
    # A ridge correlates the scores. The axes are the first, and what the second adds to it.
    overlap = float(result.x.std_weights[:, pairs[0]] @ result.x.loadings[:, pairs[1]])
    overlap = overlap if 1e-6 < abs(overlap) < 1 - 1e-12 else 0
    to_axes = np.array([[1, -overlap], [0, 1]]) / [1, np.sqrt(1 - overlap**2)]
    named = np.empty((0, 2))
    for name, view, values in (
        ("x", result.x, result.x.loadings),
        ("y", result.y, result.y.cross_loadings),
    ):
        points, labels = values[:, list(pairs)] @ to_axes, column_labels(view)
        size = 20 if len(points) < 200 else 4
        ax.scatter(
            points[:, 0], points[:, 1], size, _COLOURS[name], label=name.upper(), linewidths=0
        )
        for row in strongest(np.hypot(*points.T)[:, None], most):
            place = points[row] + (0, 0.03)
            # Move a name up past those in its way, or leave it out.
            for _ in range(3):
                if not (np.abs(named - place) < (0.3, 0.065)).all(axis=1).any():
                    named = np.vstack([named, place])
                    text = printable(labels[row])
                    ax.text(
                        place[0],
                        place[1],
                        text,
                        size=8,
                        ha="center",
                        color=_COLOURS[name],
                        **_AS_TEXT,
                    )
                    break
                place = place + np.array([0, -0.11 if place[1] > points[row, 1] else 0.18])
    ax.set(xlim=(-1.2, 1.2), ylim=(-1.1, 1.1), aspect="equal")
    ax.set(
        xlabel=f"correlation with X's cc{pairs[0] + 1}",
        ylabel=f"correlation with X's cc{pairs[1] + 1}"
        + (f", apart from cc{pairs[0] + 1}" if overlap else ""),
    )
    ax.legend(loc="upper right")
    return ax


def tuning(source: Tuning, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the held-out score of each pair of penalties, and mark the best. Degenerate is blank."""
    if not isinstance(source, Tuning):
        raise TypeError(f"expected what tune returns, not {type(source).__name__}")
    ax = _axes(ax)
    x_grid, y_grid = source.grid if isinstance(source.grid, tuple) else (source.grid,) * 2
    across, up = np.argsort(x_grid), np.argsort(y_grid)
    surface = source.scores[np.ix_(across, up)].T
    image = ax.imshow(surface, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="held-out correlation")
    row, column = np.unravel_index(np.nanargmax(surface), surface.shape)
    ax.plot(column, row, "*", color="w", markeredgecolor="k", markersize=14)
    for set_ticks, values in ((ax.set_xticks, x_grid[across]), (ax.set_yticks, y_grid[up])):
        shown = range(0, len(values), 1 + len(values) // 11)
        set_ticks(shown, [f"{float(f'{values[i]:.2g}'):g}" for i in shown], size=8)
    ax.tick_params(axis="x", labelrotation=45)
    ax.set(xlabel="penalty of X", ylabel="penalty of Y", title=f"best: {np.nanmax(surface):.3f}")
    return ax
