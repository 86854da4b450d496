"""The result of a fit."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cancor._inputs import UNKNOWN, Schema, explained, is_dask, read_all, require_aligned
from cancor._inputs.reading import row_labels
from cancor._native import core
from cancor._options import ReadingOptions, settings
from cancor._results.records import LARGE, counts, field, has_field, pack, unpack
from cancor._results.view import MappingOptions, View, as_fitted
from cancor._types import Array, Data, Fitted, Floats, frozen

if TYPE_CHECKING:
    from cancor._results.significance import OverallTests, StepTests
    from cancor._results.summary import Summary


@lru_cache(maxsize=256)
def _first_field(layout: core.Layout) -> slice:
    return slice(layout.k)


def listed(values: Array, most: int = 6) -> str:
    """Format the first few numbers, for a repr."""
    shown = ", ".join(f"{value:.4g}" for value in values[:most])
    return f"[{shown}{', ...' if len(values) > most else ''}]"


class Result:
    """One fitted problem, or a batch of them. Immutable; it holds no rows but a kernel's landmarks.

    Every array has the batch axes first, and ``result[i]`` picks problems as NumPy would.
    """

    __slots__ = ("_fitted", "_groups", "_schema", "_x", "_y")
    _x: View
    _y: View

    def __init__(
        self, fitted: Fitted, schema: Schema = UNKNOWN, groups: Array | None = None
    ) -> None:
        self._fitted = fitted
        self._schema = schema
        self._groups = groups

    @property
    def correlations(self) -> Floats:
        """(k,): the Pearson correlations of the paired training scores."""
        records, layout = self._fitted
        if records.size > LARGE:
            return field(self._fitted, "correlations")
        # The first field, reached directly for the sake of latency.
        return records[_first_field(layout)] if records.ndim == 1 else records[..., : layout.k]

    @property
    def penalized_correlations(self) -> Floats:
        """(k,): the singular values of the ridge problem, which order the pairs."""
        return field(self._fitted, "penalized_correlations")

    @property
    def n_samples(self) -> int | Array | None:
        """The rows used, counting whole-number weights as repeats; None if it was not given."""
        unknown = np.isnan(field(self._fitted, "n_samples")) & self.ok
        return None if unknown.any() else counts(self._fitted, "n_samples")

    @property
    def n_dropped(self) -> int | Array:
        """The rows left out for a missing value or a weight of 0."""
        return counts(self._fitted, "rows_dropped")

    @property
    def reg(self) -> tuple[float, float] | Floats:
        """The penalties of X and Y; for a batch, an array (..., 2)."""
        x, y = field(self._fitted, "x_reg"), field(self._fitted, "y_reg")
        return frozen(np.stack([x, y], axis=-1)) if self.shape else (float(x), float(y))

    @property
    def ok(self) -> bool | Array:
        """False for a problem that failed under ``on_error="nan"``."""
        succeeded = field(self._fitted, "ok") == 1
        return frozen(succeeded) if self.shape else bool(succeeded)

    @property
    def groups(self) -> Array | None:
        """After `fit_groups`, the label of each problem, sorted."""
        return self._groups

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch axes; empty for one problem."""
        return tuple(self._fitted[0].shape[:-1])

    @property
    def x(self) -> View:
        """The weights, loadings and scores of X."""
        try:
            return self._x
        except AttributeError:
            self._x = View(self._fitted, 0, self._schema)
            return self._x

    @property
    def y(self) -> View:
        """The weights, loadings and scores of Y."""
        try:
            return self._y
        except AttributeError:
            self._y = View(self._fitted, 1, self._schema)
            return self._y

    def _named_views(self) -> list[tuple[Any, View]]:
        return [("x", self.x), ("y", self.y)]

    def transform(self, X: Data, Y: Data, **options: Unpack[MappingOptions]) -> tuple[Any, Any]:
        """Return the scores of X and of Y; see `View.transform`."""
        scores = self.x.transform(X, **options), self.y.transform(Y, **options)
        if type(X) is not np.ndarray and np.ndim(scores[0]) == 2:
            require_aligned({"X": row_labels(scores[0]), "Y": row_labels(scores[1])})
        return scores

    def score(
        self,
        X: Data,
        Y: Data,
        *,
        sample_weight: Data = None,
        confounds: Data = None,
        **options: Unpack[ReadingOptions],
    ) -> Floats:
        """Return the correlations (k,) of the paired scores of new rows.

        They can be negative. A pair past the rank gives 0, and constant scores give NaN.
        """
        chosen = settings(ReadingOptions, None, options)
        if self._schema is not UNKNOWN:
            chosen = as_fitted(self._schema, chosen.given, is_dask(X) or is_dask(Y))
        if is_dask(X) or is_dask(Y):
            from cancor._results.chunked_score import score_chunks

            return score_chunks(self, X, Y, sample_weight, confounds, chosen)
        inputs = read_all(X, Y, sample_weight, confounds, self._schema, dim=chosen.dim)
        with explained(inputs, fitting=False):
            return core.score(self._fitted, *inputs.tables, chosen.core)

    def predict(self, X: Data, **options: Unpack[MappingOptions]) -> Any:
        """Return the prediction of Y from the k scores of X and any confounds, under X's ridge."""
        return self.x._predict(X, options)

    def tests(self) -> "StepTests":
        """Test, step by step, that a correlation and all those after it are zero."""
        from cancor._results.significance import step_tests

        return step_tests(self._fitted)

    def overall_tests(self) -> "OverallTests":
        """Test that all correlations are zero, by Wilks, Pillai, Hotelling-Lawley and Roy."""
        from cancor._results.significance import overall_tests

        return overall_tests(self._fitted)

    def summary(self) -> "Summary":
        """Return a report, which prints as text, shows as HTML and converts to data frames."""
        from cancor._results.summary import summarise

        return summarise(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .npz file, atomically, for `cancor.load` to read."""
        from cancor._results import storage

        if has_field(self._fitted, "x_kernel") or has_field(self._fitted, "y_kernel"):
            warnings.warn(
                "a kernel model holds its landmarks, which are rows of the training data; share "
                "the file only as you would those",
                stacklevel=2,
            )
        storage.save(path, pack(self._fitted, self._schema, self._groups)[0])

    @classmethod
    def _restore(cls, *packed: Any) -> "Result":
        return cls(*unpack(*packed))

    def __reduce__(self) -> tuple[Any, ...]:
        return Result._restore, pack(self._fitted, self._schema, self._groups)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("this result is one problem, not a batch")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator["Result"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "Result":
        if not self.shape:
            raise IndexError("this result is one problem, not a batch")
        index = index if isinstance(index, tuple) else (index,)
        np.broadcast_to(False, self.shape)[index]  # Any error then speaks of the batch axes alone.
        records = frozen(np.array(self._fitted[0][(*index, slice(None))], order="C"))
        groups = None
        if self._groups is not None and records.ndim > 1:
            groups = frozen(self._groups[index])
        schema = dict(self._schema)
        for argument, columns in self._schema.items():
            if columns.empty is not None:
                empty = np.broadcast_to(columns.empty, (*self.shape, columns.empty.shape[-1]))
                schema[argument] = columns._replace(empty=empty[(*index, slice(None))].copy())
        return Result((records, self._fitted[1]), schema, groups)

    def __repr__(self) -> str:
        layout = self._fitted[1]
        if self.shape:
            failed = np.size(self.ok) - np.count_nonzero(self.ok)
            detail = f"batch {self.shape}, {layout.k} pairs" + (
                f", {failed} failed" if failed else ""
            )
        else:
            reg = np.asarray(self.reg)
            detail = f"n={self.n_samples}, correlations={listed(self.correlations)}"
            detail += f", reg={listed(reg)}" if reg.any() else ""
        return f"<cancor.Result: p={layout.p}, q={layout.q}, {detail}>"
