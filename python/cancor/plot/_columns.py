"""Plots of the columns: their loadings and weights."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from cancor._checks import choice, whole_number
from cancor._inference.bootstrap import Bootstrap
from cancor._results.multi import MultiResult
from cancor._results.result import Result
from cancor._results.summary import column_labels, strongest
from cancor._results.tables import printable
from cancor._results.view import View
from cancor._types import Floats
from cancor.plot._shared import AS_TEXT, axes, legend, one_problem, title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def loadings(
    source: Result | MultiResult | Bootstrap,
    pair: int = 0,
    *,
    side: Hashable = "both",
    most: int = 12,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the `most` largest loadings of each side, or one; of a bootstrap, with intervals."""
    named = one_problem(source, pair)._named_views()
    choice("side", str(side), ("both", *(str(name) for name, _ in named)))
    most = whole_number("most", most)
    ax = axes(ax)
    labels: list[str] = []
    for i, (name, view) in enumerate(named):
        if side not in ("both", name):
            continue
        rows = strongest(view.loadings[:, [pair]], most)
        places = len(labels) + np.arange(len(rows))
        cut = f" ({len(rows)} of {len(view.std)})" if len(rows) < len(view.std) else ""
        ax.barh(places, view.loadings[rows, pair], color=f"C{i}", label=title_of(name) + cut)
        if isinstance(source, Bootstrap):
            interval = [*(source.views or (source.x, source.y))][i].loadings
            label = "" if labels else f"{100 * source.confidence_level:g}% interval"
            ax.hlines(places, interval.low[rows, pair], interval.high[rows, pair], "k", label=label)
        labels += map(printable, column_labels(view)[rows])
    ax.set_yticks(range(len(labels)), labels, size=8 if len(labels) > 16 else None, **AS_TEXT)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set(xlabel=f"loading on cc{pair + 1}", xlim=(-1.05, 1.05), ylim=(len(labels) - 0.4, -0.6))
    legend(ax, 3)
    return ax


def _name_points(ax: "Axes", named: list[tuple[Floats, str, str]]) -> None:
    """Write each name at the nearest free place, with a line to its point if that is far."""
    rings = np.mgrid[-6:7, -30:31].reshape(2, -1).T * (0.14, 0.075) + (0, 0.04)
    rings = rings[np.argsort(np.hypot(*rings.T), kind="stable")]
    taken = np.empty((0, 3))  # Centres, and half widths.
    for point, text, colour in named:
        half, places = 0.02 * len(text) + 0.02, point + rings
        apart = np.abs(places[:, None] - taken[:, :2])
        clash = ((apart[..., 0] < half + taken[:, 2]) & (apart[..., 1] < 0.07)).any(axis=1)
        place = places[np.argmin(clash | (np.abs(places) > (1.2 - half, 1.07)).any(axis=1))]
        taken = np.vstack([taken, [*place, half]])
        ax.text(place[0], place[1], text, size=8, ha="center", va="center", color=colour, **AS_TEXT)
        if np.hypot(*(place - point)) > 0.06:
            ax.plot(*np.transpose([point, place]), color=colour, linewidth=0.4, alpha=0.5)


def circle(
    result: Result | MultiResult,
    pairs: tuple[int, int] = (0, 1),
    *,
    most: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot every column's correlations with two of X's scores, or with its own view's.

    The `most` strongest columns of each side are named.
    """
    if np.shape(pairs) != (2,):
        raise ValueError(f"pairs is {pairs!r}; give two, such as (0, 1)")
    result = one_problem(result, *pairs)
    ax = axes(ax)
    angles = np.linspace(0, 2 * np.pi, 200)
    for radius in (0.5, 1):
        ax.plot(radius * np.cos(angles), radius * np.sin(angles), color="0.7", linewidth=0.8)
    ax.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color="0.85", linewidth=0.8, zorder=0)
    of_views, to_axes, overlap = isinstance(result, MultiResult), np.eye(2), 0.0
    if isinstance(result, Result) and not result.x._has("sparse_weights"):
        # A ridge correlates the scores. The axes are the first, and what the second adds to it.
        own = result.x._field("feature_loadings") if result.x._has("kernel") else result.x.loadings
        overlap = float(result.x.std_weights[:, pairs[0]] @ own[:, pairs[1]])
        overlap = overlap if 1e-6 < abs(overlap) < 1 - 1e-12 else 0
        to_axes = np.array([[1, -overlap], [0, 1]]) / [1, np.sqrt(1 - overlap**2)]
    named = []
    for i, (name, view) in enumerate(result._named_views()):
        values = view.loadings if of_views or i == 0 else view.cross_loadings
        points, labels = values[:, list(pairs)] @ to_axes, column_labels(view)
        size = 20 if len(points) < 200 else 4
        ax.scatter(points[:, 0], points[:, 1], size, f"C{i}", label=title_of(name), linewidths=0)
        rows = strongest(np.hypot(*points.T)[:, None], most)
        named += [(points[row], printable(labels[row]), f"C{i}") for row in rows]
    _name_points(ax, sorted(named, key=lambda item: -np.hypot(*item[0])))
    whose = "its view's" if of_views else "X's"
    ax.set(xlim=(-1.2, 1.2), ylim=(-1.1, 1.1), aspect="equal")
    ax.set(
        xlabel=f"correlation with {whose} cc{pairs[0] + 1}",
        ylabel=f"correlation with {whose} cc{pairs[1] + 1}"
        + (f", apart from cc{pairs[0] + 1}" if overlap else ""),
    )
    legend(ax, 4)
    return ax


def _image(ax: "Axes", values: Floats, rows: Any, columns: Any, label: str) -> None:
    size = np.nanmax(np.abs(values)) or 1
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-size, vmax=size, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label=label)
    for set_ticks, names in ((ax.set_yticks, rows), (ax.set_xticks, columns)):
        shown = range(0, len(names), 1 + len(names) // 41)
        set_ticks(shown, [printable(names[i]) for i in shown], size=7, **AS_TEXT)


def heatmap(
    result: Result | MultiResult,
    pairs: int | None = None,
    *,
    most: int = 40,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the correlations of X's columns with Y's that the first `pairs` pairs explain.

    They are those of X's columns, as its scores reconstruct them, with Y's. Each side shows the
    `most` columns that load most, ordered by their first loadings. Of views, it takes two.
    """
    model = one_problem(result, *(() if pairs is None else [whole_number("pairs", pairs) - 1]))
    (x_name, x), (y_name, y) = model._named_views()[:2]
    left, right = x.loadings[:, :pairs], y.cross_loadings[:, :pairs]
    if isinstance(model, MultiResult):
        right = y.loadings[:, :pairs] * model.correlations[:pairs, 0, 1]
    if not x._has("sparse_weights"):  # A ridge correlates the scores.
        own = x._field("feature_loadings") if x._has("kernel") else x.loadings
        left = left @ np.linalg.pinv(x.std_weights[:, :pairs].T @ own[:, :pairs], hermitian=True)

    def shown(view: View) -> Any:
        rows = strongest(view.loadings[:, :pairs], whole_number("most", most))
        return rows[np.argsort(-view.loadings[rows, 0], kind="stable")]

    rows, columns, ax = shown(x), shown(y), axes(ax)
    _image(
        ax,
        left[rows] @ right[columns].T,
        column_labels(x)[rows],
        column_labels(y)[columns],
        "correlation explained",
    )
    ax.tick_params(axis="x", labelrotation=90)
    ax.set_xlabel(title_of(y_name), **AS_TEXT)
    ax.set_ylabel(title_of(x_name), **AS_TEXT)
    return ax


def lags(
    result: Result,
    pair: int = 0,
    *,
    side: str | None = None,
    most: int = 8,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot one pair's standardised weights over the lags, of the side with most lags by default.

    The `most` strongest columns are drawn in colour, and named.
    """
    views = dict(one_problem(result, pair)._named_views())
    if side is None:
        side = max(views, key=lambda name: len(views[name]._columns.lags or ()))
    choice("side", side, tuple(views))
    view = views[side]
    if view._columns.lags is None or view._has("kernel"):
        raise ValueError(
            f"{title_of(side)} has no weights over lags; fit it with lags= and no kernel"
        )
    order = np.argsort(view._columns.lags)
    steps, weights = (
        np.array(view._columns.lags)[order],
        view.std_weights[:, pair].reshape(len(order), -1)[order],
    )
    ax = axes(ax)
    ax.axhline(0, color="0.3", linewidth=0.8)
    if weights.shape[1] > most:
        ax.plot(steps, weights, color="0.85", linewidth=0.7)
    names = column_labels(view)
    for column in strongest(weights.T, whole_number("most", most)):
        ax.plot(steps, weights[:, column], ".-", label=printable(names[column].rpartition("@")[0]))
    ax.set(xlabel="lag, in rows", ylabel=f"standardised weight in cc{pair + 1}")
    legend(ax, 4)
    return ax
