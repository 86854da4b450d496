"""Tables as text, HTML and data frames. Long ones are cut for display only."""

import html
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cancor._types import Array

MOST_ROWS = 20
_MOST_COLUMNS = 9
_LONGEST_TEXT = 40


def printable(value: object) -> str:
    """Return a label as one line of bounded length, with control characters spelled out."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[: _LONGEST_TEXT - 15]}...{text[-12:]}"


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def _cells(name: str, values: Array) -> list[str]:
    if values.dtype.kind != "f" or name == "group":
        return [printable(value) for value in values]
    if name.startswith("df"):
        return [f"{value:.6g}" for value in values]
    if name.endswith("pvalue"):
        return [f"{v:.4f}" if v >= 1e-4 else f"{v:.1e}" if v else "<1e-300" for v in values]
    tiny = name.startswith("cc") and 0 < np.abs(values).max(initial=0) < 1e-3  # Raw coefficients.
    return [f"{value:.4f}" if abs(value) < 1e6 and not tiny else f"{value:.3e}" for value in values]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, the first of which labels the rows."""

    title: str
    columns: dict[str, Array]
    #: The rows to show if there are too many, and how they were picked.
    highlights: Array | None = None
    highlights_are: str = "the first"

    @classmethod
    def stacked(cls, title: str, key: str, labels: Array, columns: dict[str, Array]) -> "Table":
        """From arrays (..., len(labels)); a batch gains a column that numbers its problems."""
        shape = next(iter(columns.values())).shape
        problems = int(np.prod(shape[:-1]))
        keys = {"problem": np.repeat(np.arange(problems), len(labels))} if shape[:-1] else {}
        keys[key] = np.tile(labels, problems)
        return cls(title, keys | {name: values.ravel() for name, values in columns.items()})

    @classmethod
    def by_pair(cls, title: str, columns: dict[str, Array]) -> "Table":
        count = next(iter(columns.values())).shape[-1]
        return cls.stacked(title, "pair", np.arange(1, count + 1), columns)

    @classmethod
    def by_column(cls, names: Sequence[Hashable], columns: dict[str, Array]) -> "Table":
        """From arrays (..., p, k), with a row for each column and pair."""
        *batch, p, k = next(iter(columns.values())).shape
        flat = {name: values.reshape(*batch, p * k) for name, values in columns.items()}
        pairs = {"pair": np.broadcast_to(np.tile(np.arange(1, k + 1), p), (*batch, p * k))}
        labels = np.fromiter(map(str, names), object).repeat(k)
        return cls.stacked("", "column", labels, pairs | flat)

    def _shown(self) -> tuple[list[list[str]], str]:
        """Return the cells, column by column with the heading first, and a note on any cut."""
        total = len(next(iter(self.columns.values())))
        rows, cuts = np.arange(min(total, MOST_ROWS)), []
        if total > MOST_ROWS:
            rows = rows if self.highlights is None else self.highlights
            cuts.append(f"{len(rows)} of {total} rows, {self.highlights_are}")
        if len(self.columns) > _MOST_COLUMNS:
            cuts.append(f"{_MOST_COLUMNS - 1} of {len(self.columns) - 1} columns")
        shown = list(self.columns.items())[:_MOST_COLUMNS]
        cells = [[name, *_cells(name, values[rows])] for name, values in shown]
        return cells, f"({'; '.join(cuts)})" if cuts else ""

    def text(self) -> str:
        cells, note = self._shown()
        for j, column in enumerate(cells):
            width = max(map(_width, column))
            gaps = [" " * (width - _width(cell)) for cell in column]
            column[:] = [g + c if j else c + g for c, g in zip(column, gaps, strict=True)]
        rows = ["  " + "  ".join(row) for row in zip(*cells, strict=True)]
        return "\n".join([self.title, *rows, *([f"  {note}"] if note else [])])

    def html(self) -> str:
        cells, note = self._shown()
        head, *body = zip(*cells, strict=True)

        def row(tag: str, values: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{as_html(v)}</{tag}>" for v in values) + "</tr>"

        return (
            '<table class="tex2jax_ignore mathjax_ignore"><caption style="text-align:left">'
            f"<strong>{as_html(self.title)}</strong> {as_html(note)}</caption>"
            f"<thead>{row('th', head)}</thead><tbody>{''.join(row('td', r) for r in body)}</tbody>"
            "</table>"
        )

    def frame(self, backend: str) -> Any:
        from cancor._inputs.frames import from_columns

        return from_columns(self.columns, backend)


def as_html(text: str) -> str:
    """Escape text. A dollar sign gets an element of its own, so notebooks see no formula."""
    return html.escape(text).replace("$", "<span>$</span>")


class Tabular:
    """A result that converts to one table."""

    def _table(self) -> Table:
        raise NotImplementedError

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the table as a "pandas", "polars" or "pyarrow" frame."""
        return self._table().frame(backend)


class Report(Tabular):
    """One that shows itself as that table too."""

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
