"""The report on a result."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cancor._results.records import field
from cancor._results.significance import refusal
from cancor._results.tables import MOST_ROWS, Table, as_html, printable
from cancor._results.view import View, score_names
from cancor._types import Array, Floats

if TYPE_CHECKING:
    from cancor._results.multi import MultiResult
    from cancor._results.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A report. It prints as text and shows as HTML in a notebook; long tables are cut there."""

    notes: tuple[str, ...]
    _tables: dict[str, Table]

    def to_frames(self, backend: str = "pandas") -> dict[str, Any]:
        """Return every table, whole, as a "pandas", "polars" or "pyarrow" frame."""
        return {name: table.frame(backend) for name, table in self._tables.items()}

    def _shown(self) -> list[Table]:
        """Of a long side, the standardised weights and the loadings are enough to read."""
        return [
            table
            for table in self._tables.values()
            if not table.title.startswith(("Raw", "Cross"))
            or len(table.columns["column"]) <= MOST_ROWS
        ]

    def __repr__(self) -> str:
        tables = (table.text() for table in self._shown())
        return "\n\n".join(["\n".join(self.notes), *tables])

    def _repr_html_(self) -> str:
        title, *notes = map(as_html, self.notes)
        tables = "".join(table.html() for table in self._shown())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h3>{title}</h3>'
            f"<p>{'<br>'.join(notes)}</p>{tables}</div>"
        )


def column_labels(view: View) -> Array:
    """Return the columns' names as text, or x0, x1, ... for an array."""
    return np.array([str(name) for name in view._labels(view._side)], dtype=object)


def strongest(values: Floats, most: int) -> Array:
    """Return the rows with the largest magnitudes in any column, largest first."""
    return np.argsort(-np.abs(values).max(axis=1), kind="stable")[:most]


def _by_column(title: str, view: View, values: Floats) -> Table:
    pairs = dict(zip(score_names(values.shape[1]), values.T, strict=True))
    shown = strongest(view.loadings[:, :3], MOST_ROWS)
    picked = "those that load most on the first three pairs"
    return Table(title, {"column": column_labels(view)} | pairs, shown, picked)


def _column_tables(views: dict[str, tuple[str, View]]) -> dict[str, Table]:
    """Each view is given by its key in the tables, with its name in their titles."""
    titles = {
        "weights": "Raw coefficients",
        "std_weights": "Standardised weights",
        "loadings": "Loadings",
        "cross_loadings": "Cross-loadings",
    }
    return {
        f"{key}_{name}": _by_column(f"{title} of {called}", view, getattr(view, name))
        for name, title in titles.items()
        for key, (called, view) in views.items()
        if not (name.endswith("weights") and view._has("kernel"))
    }


def _side_note(side: str, view: View) -> str:
    constant = column_labels(view)[view.std == 0]
    note = f"{side}: {len(view.std)} columns, rank {view.rank}"
    if view._has("kernel"):
        note += f" of {len(view.weights)} kernel features"
    if view._has("sparse_weights"):
        note += f"; {np.count_nonzero(view.weights[:, 0])} with a weight in the first pair"
    if len(constant):
        listed = ", ".join(map(printable, constant[:8])) + (", ..." if len(constant) > 8 else "")
        note += f"; {len(constant)} constant, with weight 0: {listed}"
    return note


_UNDER_RIDGE = (
    "correlation: Pearson's, of the training scores; optimistic, so see cross_validate",
    "penalized: the singular value of the ridge problem, which orders the pairs",
)


def _of_one(result: "Result") -> Summary:
    rows = "not given" if result.n_samples is None else result.n_samples
    dropped = f" ({result.n_dropped} rows dropped)" if result.n_dropped else ""
    notes = ["Canonical correlation analysis", f"Samples: {rows}{dropped}"]
    views = {"x": result.x, "y": result.y}
    notes += [_side_note(side.upper(), view) for side, view in views.items()]
    if confounds := result._fitted[1].confounds:
        notes.append(f"Confounds regressed out of both sides: {confounds}")
    correlations = {"correlation": result.correlations, "squared": result.correlations**2}
    if np.any(result.reg):
        units = (
            "standardised columns"
            if field(result._fitted, "x_scaled") and field(result._fitted, "y_scaled")
            else "the data's units"
        )
        notes.append(f"Ridge, on {units}: {result.reg[0]:.4g} for X, {result.reg[1]:.4g} for Y")
        notes += _UNDER_RIDGE
        correlations["penalized"] = result.penalized_correlations
    tables = {"correlations": Table.by_pair("Canonical correlations", correlations)}
    if reason := refusal(result._fitted):
        notes.append(f"No tests: {reason}")
    else:
        tables["tests"] = result.tests()._table()
        tables["overall_tests"] = result.overall_tests()._table()
    tables |= _column_tables({side: (side.upper(), view) for side, view in views.items()})
    shares = {
        f"{side}_{name}": getattr(view, name)
        for side, view in views.items()
        for name in ("variance_explained", "redundancy")
    }
    title = "Share of variance explained by a side's own scores, and by the other's (redundancy)"
    return Summary(tuple(notes), tables | {"redundancy": Table.by_pair(title, shares)})


def _plain(labels: Array) -> Array:
    """Return labels that every frame library can hold: numbers, or else text."""
    return labels if labels.dtype.kind in "biuf" else np.fromiter(map(str, labels), object)


def _of_batch(result: "Result") -> Summary:
    p, q, k = (layout := result._fitted[1]).p, layout.q, layout.k
    ok = np.ravel(result.ok)
    correlations = result.correlations.reshape(-1, k)
    notes = [
        "Canonical correlation analysis",
        f"Problems: {ok.size}, in a batch of shape {result.shape}; {ok.size - ok.sum()} failed",
        f"X: {p} columns; Y: {q} columns. For one problem in full, use result[i].summary()",
    ]
    if np.any(np.asarray(result.reg) > 0):
        notes.append(f"Under ridge. {_UNDER_RIDGE[0]}")
    tables = {}
    if ok.any():
        levels = np.quantile(correlations[ok], [0, 0.25, 0.5, 0.75, 1], axis=0)
        spread = dict(zip(("min", "25%", "median", "75%", "max"), levels, strict=True))
        tables["correlations"] = Table.by_pair("Canonical correlations over the problems", spread)
    columns: dict[str, Array] = (
        {"problem": np.arange(ok.size)}
        if result.groups is None
        else {"group": _plain(result.groups.ravel())}
    )
    if result.n_samples is not None:
        columns["samples"] = np.ravel(result.n_samples)
    if np.any(result.n_dropped):
        columns["dropped"] = np.ravel(result.n_dropped)
    columns |= {"x_rank": np.ravel(result.x.rank), "y_rank": np.ravel(result.y.rank)}
    if refusal(result._fitted) is None:
        columns["pvalue"] = result.tests().pvalue[..., 0].ravel()
    columns |= dict(zip(score_names(k), correlations.T, strict=True))
    return Summary(tuple(notes), tables | {"problems": Table("Problems", columns)})


def summarise_views(result: "MultiResult") -> Summary:
    names = list(map(printable, result.names))
    notes = [
        f"Canonical correlation analysis of {len(names)} views",
        f"Samples: {result.n_samples}",
    ]
    notes += [_side_note(name, view) for name, view in zip(names, result.views, strict=True)]
    if any(result.reg):
        notes += ["Ridge: " + ", ".join(f"{reg:.4g}" for reg in result.reg), _UNDER_RIDGE[0]]
    links = zip(*np.triu_indices(len(names), 1), strict=True)
    columns = {f"{names[i]} ~ {names[j]}": result.correlations[:, i, j] for i, j in links}
    tables = {
        "correlations": Table.by_pair(
            "Correlations of the scores", {"eigenvalue": result.eigenvalues} | columns
        )
    }
    views = {str(name): (printable(name), view) for name, view in result.views.items()}
    return Summary(tuple(notes), tables | _column_tables(views))


def summarise(result: "Result") -> Summary:
    return _of_one(result) if not result.shape and result.ok else _of_batch(result)
