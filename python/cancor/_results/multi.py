"""The result of a fit of several views."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cancor._inputs import UNKNOWN, Schema, explained, require_aligned
from cancor._inputs.analysis import read_views
from cancor._inputs.reading import row_labels
from cancor._native import core
from cancor._options import DEFAULTS, ReadingOptions, settings
from cancor._results.records import counts, field, from_fields, pack, to_fields, unpack
from cancor._results.result import listed
from cancor._results.view import MappingOptions, View
from cancor._types import Data, Fitted, Floats, frozen

if TYPE_CHECKING:
    from cancor._results.summary import Summary


class ByView(tuple[Any, ...]):
    """One item for each view, in order. It can also be indexed by a view's name."""

    names: tuple[Hashable, ...]

    def __new__(cls, items: Any, names: tuple[Hashable, ...] = ()) -> "ByView":
        self = super().__new__(cls, items)
        self.names = names
        return self

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice) and key in self.names:
            return super().__getitem__(self.names.index(key))
        if isinstance(key, str):
            raise KeyError(key)
        return super().__getitem__(key)

    def keys(self) -> tuple[Hashable, ...]:
        return self.names

    def values(self) -> tuple[Any, ...]:
        return tuple(self)

    def items(self) -> Iterator[tuple[Hashable, Any]]:
        return zip(self.names, self, strict=True)


class MultiResult:
    """What `fit_views` returns. Immutable; it holds none of the training data."""

    def __init__(self, fitted: Fitted, schema: Schema) -> None:
        self._fitted, self._schema = fitted, schema
        self._columns = [schema[f"view {i}"] for i in range(len(field(fitted, "sets")))]

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The keys of the views; for a list, their positions."""
        return tuple(columns.title for columns in self._columns)

    @property
    def eigenvalues(self) -> Floats:
        """(k,): lambda / (m - 1); for a sparse fit, the mean of w_i' R_ij w_j."""
        return field(self._fitted, "penalized_correlations")

    @property
    def correlations(self) -> Floats:
        """(k, m, m): the correlations of the views' training scores."""
        return field(self._fitted, "pairwise")

    @property
    def reg(self) -> tuple[float, ...]:
        """The penalty of each view."""
        return tuple(field(self._fitted, "sets")[:, 2].tolist())

    @property
    def n_samples(self) -> int:
        return int(counts(self._fitted, "n_samples"))

    def _split(self, x: Floats, y: Floats, axis: int = 0) -> list[Floats]:
        """Cut what the core holds as X and Y into the views' parts."""
        widths = field(self._fitted, "sets")[1:-1, 0].astype(int)
        return [x, *np.split(y, widths.cumsum(), axis)]

    @cached_property
    def views(self) -> ByView:
        """A `View` each. Cross-loadings are with the sum of the other views' scores."""
        fields, k = to_fields(self._fitted), len(self.eigenvalues)
        sets, _ = fields.pop("sets"), fields.pop("pairwise")
        by_column = ("mean", "std", "weights", "sparse_weights", "loadings", "cross_loadings")
        parts = {
            name: self._split(fields[f"x_{name}"], fields[f"y_{name}"], name not in by_column)
            for name in (*by_column, "confound_effects")
            if f"x_{name}" in fields
        }
        # Each is the X of a record whose Y stands for the others' scores.
        for name, (own, *_) in parts.items():
            blank = np.zeros((len(own), k)) if name == "confound_effects" else np.ones(k)
            fields[f"y_{name}"] = np.eye(k) if own.ndim == 2 and name in by_column else blank
        views = []
        for i, columns in enumerate(self._columns):
            fields |= {f"x_{name}": values[i] for name, values in parts.items()}
            fields |= {"x_rank": sets[i, 1], "x_reg": sets[i, 2], "spectrum": np.zeros(k)}
            schema = {**UNKNOWN, "X": columns, "confounds": self._schema["confounds"]}
            views.append(View(from_fields(fields), 0, schema))
        return ByView(views, self.names)

    def _named_views(self) -> list[tuple[Any, View]]:
        return list(self.views.items())

    def _in_order(self, views: Any) -> dict[Hashable, Data]:
        given = views if isinstance(views, Mapping) else dict(zip(self.names, views, strict=False))
        if not given.keys() >= set(self.names) or (given is not views and len(views) > len(given)):
            raise ValueError(f"views must hold one table for each of {list(self.names)}")
        return {name: given[name] for name in self.names}

    def transform(self, views: Any, **options: Unpack[MappingOptions]) -> ByView:
        """Return each view's scores; see `View.transform`."""
        tables = self._in_order(views).values()
        scores = [
            view.transform(data, **options) for view, data in zip(self.views, tables, strict=True)
        ]
        labels = zip(self.names, map(row_labels, scores), strict=True)
        require_aligned({f"view {name!r}": index for name, index in labels})
        return ByView(scores, self.names)

    def score(
        self,
        views: Any,
        *,
        sample_weight: Data = None,
        confounds: Data = None,
        **options: Unpack[ReadingOptions],
    ) -> Floats:
        """Return the mean correlation (k,), over pairs of views, of the scores of new rows."""
        fills: dict[str, Any] = {"missing": "mean"} if self._columns[0].fills else {}
        chosen = settings(ReadingOptions, None, fills | options)
        inputs = read_views(
            self._in_order(views), sample_weight, confounds, self._schema, dim=chosen.dim
        )
        widths = field(self._fitted, "sets")[:, 0]
        for (name, cols), fitted in zip(inputs.sets, widths, strict=True):
            if cols != fitted:
                raise ValueError(
                    f"view {name!r} has {cols} columns, but was fitted on {fitted:.0f}"
                )
        with explained(inputs, fitting=False):
            own = DEFAULTS.but(**chosen.given, sets=inputs.sets)
            return frozen(core.score(self._fitted, *inputs.tables, own.core))

    def summary(self) -> "Summary":
        """Return a report, which prints as text, shows as HTML and converts to data frames."""
        from cancor._results.summary import summarise_views

        return summarise_views(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .npz file, atomically, for `cancor.load` to read."""
        from cancor._results import storage

        storage.save(path, pack(self._fitted, self._schema)[0])

    @classmethod
    def _restore(cls, *packed: Any) -> "MultiResult":
        return cls(*unpack(*packed)[:2])

    def __reduce__(self) -> tuple[Any, ...]:
        return MultiResult._restore, pack(self._fitted, self._schema)

    def __repr__(self) -> str:
        return (
            f"<cancor.MultiResult: {len(self.names)} views, n={self.n_samples}, "
            f"eigenvalues={listed(self.eigenvalues)}>"
        )
