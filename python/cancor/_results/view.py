"""One side of a result."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from cancor._errors import import_extra
from cancor._inputs import Input, Schema, explained, is_dask, read, read_confounds, require_aligned
from cancor._inputs.empty import blanked
from cancor._inputs.reading import frame_tools, plain_reader
from cancor._native import core
from cancor._options import DEFAULTS, choice
from cancor._results.records import counts, field, pack, unpack
from cancor._types import Array, Data, Fitted, Floats, frozen

_DEFAULTS = DEFAULTS.core
_ARGUMENTS = ("X", "Y")


class MappingOptions(TypedDict, total=False):
    confounds: Data
    dim: Hashable
    missing: Literal["raise", "nan"]
    threads: int | None


@lru_cache(maxsize=16)
def score_names(count: int) -> tuple[str, ...]:
    return tuple(f"cc{i + 1}" for i in range(count))


class View:
    """The weights, loadings and scores of X or of Y. Arrays have the batch axes first."""

    __slots__ = ("_columns", "_fitted", "_predictors", "_schema", "_side")

    def __init__(self, fitted: Fitted, side: int, schema: Schema) -> None:
        self._fitted = fitted
        self._side = side
        self._schema = schema
        self._columns = schema[_ARGUMENTS[side]]
        self._predictors: dict[int, core.Predictor] = {}

    def _field(self, name: str) -> Floats:
        return field(self._fitted, f"{'xy'[self._side]}_{name}")

    def _labels(self, side: int) -> Sequence[Hashable]:
        """Return a side's names, or x0, x1, ... for an array."""
        numbered = (f"{'xy'[side]}{j}" for j in range(self._fitted[1].cols(side)))
        return self._schema[_ARGUMENTS[side]].names or tuple(numbered)

    @property
    def weights(self) -> Floats:
        """(p, k): ``(X - mean) @ weights`` are the scores, each of variance 1."""
        return self._field("weights")

    @property
    def std_weights(self) -> Floats:
        """(p, k): the weights of standardised columns."""
        return frozen(self.weights * self.std[..., None])

    @property
    def mean(self) -> Floats:
        """(p,): the columns' means; 0 after `fit_cov`, and NaN for one that had no values."""
        mean, empty = self._field("mean"), self._columns.empty
        return mean if empty is None else frozen(np.where(empty, np.nan, mean))

    @property
    def std(self) -> Floats:
        """(p,): the columns' standard deviations, after any confounds; 0 for a constant one."""
        return self._field("std")

    @property
    def rank(self) -> int | Array:
        """The number of independent directions among the columns."""
        return counts(self._fitted, f"{'xy'[self._side]}_rank")

    @property
    def names(self) -> tuple[Hashable, ...] | None:
        """The columns' names, or None for an array."""
        return None if self._columns.names is None else tuple(self._columns.names)

    @property
    def loadings(self) -> Floats:
        """(p, k): the correlation of each column with this side's scores."""
        return self._field("loadings")

    @property
    def cross_loadings(self) -> Floats:
        """(p, k): the correlation of each column with the other side's scores."""
        return frozen(core.cross_loadings(self._fitted, self._side))

    @property
    def variance_explained(self) -> Floats:
        """(k,): the share of the standardised columns' variance that each score adds."""
        return frozen(core.variance_shares(self._fitted, self._side, self._side))

    @property
    def redundancy(self) -> Floats:
        """(k,): the same share for each score of the other side."""
        return frozen(core.variance_shares(self._fitted, self._side, 1 - self._side))

    def to_xarray(self) -> Any:
        """Return a Dataset of the weights, loadings and cross-loadings, on the input's dimensions.

        Columns that had no values, such as land cells, have NaN loadings and weights of 0.
        """
        from cancor._inputs.fields import to_field

        batch = [f"batch{axis}" for axis in range(self._fitted[0].ndim - 1)]
        blank = np.where(False if self._columns.empty is None else np.isnan(self.mean), np.nan, 0)
        maps = {}
        for name, gaps in (("weights", 0), ("loadings", blank), ("cross_loadings", blank)):
            values = np.moveaxis(getattr(self, name), -1, 0) + gaps
            field = to_field(values, self._labels(self._side), ["pair", *batch], "column")
            maps[name] = field.transpose(..., "pair")
        dataset = import_extra("xarray", "xarray").Dataset(maps)
        return dataset.assign_coords(pair=list(score_names(self._fitted[1].k)))

    def transform(self, data: Data, **options: Unpack[MappingOptions]) -> Any:
        """Return the scores (n, k) of rows; a 1-D input of length p is one row.

        Labelled columns are matched by name, and a frame or field gives its like; a Dask collection
        stays lazy. With ``missing="nan"``, a row that holds NaN scores NaN instead of raising.
        """
        if not options and self._columns.empty is None:
            if type(data) is np.ndarray:
                scores = core.transform(self._fitted, self._side, data, None, _DEFAULTS)
                if scores is not None:
                    return scores
            elif (reader := plain_reader(type(data))) and (  # type: ignore[arg-type]
                source := reader(data, _ARGUMENTS[self._side], self._columns.names)
            ):
                try:
                    scores = core.transform(
                        self._fitted, self._side, source.values, None, _DEFAULTS
                    )
                    return scores if scores.ndim == 1 else self._like(source, scores, None)
                except ValueError:
                    pass  # The long way explains it.
        return self._map_rows(data, None, **options)

    def inverse_transform(self, scores: Data, *, confounds: Data = None) -> Any:
        """Return the least-squares reconstruction of this side's columns from its scores."""
        return self._map_rows(scores, self._side, confounds=confounds, missing="nan")

    def _predict(self, data: Data, options: MappingOptions) -> Any:
        target = 1 - self._side
        plain = not options and self._columns.empty is self._schema["Y"].empty is None
        if plain and type(data) is np.ndarray and target in self._predictors:
            values = core.predict(self._predictors[target], data, None, _DEFAULTS)
            if values is not None:
                return values
        return self._map_rows(data, target, **options)

    def _output_names(self, target: int | None) -> Sequence[Hashable]:
        return score_names(self._fitted[1].k) if target is None else self._labels(target)

    def _map_rows(
        self,
        data: Data,
        target: int | None,
        *,
        confounds: Data = None,
        dim: Hashable = None,
        missing: str = "raise",
        threads: int | None = None,
    ) -> Any:
        """Map rows of any kind to their scores, or to the columns of the side `target`.

        If that is this side, the rows are scores.
        """
        settings = _DEFAULTS
        if missing != "raise" or threads is not None:
            keep_going = choice("missing", missing, ("raise", "nan"))
            settings = DEFAULTS.but(missing="drop" if keep_going else "raise", threads=threads).core
        if is_dask(data):
            from cancor._inputs import chunks

            def of_chunk(chunk: Data, confounds: Data) -> Any:
                return self._map_rows(
                    chunk, target, confounds=confounds, missing=missing, threads=threads or 1
                )

            chunks.require_one_problem(self._fitted[0].shape[:-1])
            return chunks.map_rows(of_chunk, data, confounds, self._output_names(target))
        if target == self._side:
            argument, width = "scores", self._fitted[1].k
            source = read(data, argument, score_names(width))
        else:
            argument, width = _ARGUMENTS[self._side], self._fitted[1].cols(self._side)
            source = read(data, argument, self._columns.names, dim)
            source = blanked(source, self._columns.empty)
        tables: dict[str, Input] = {argument: source}
        given = None
        if confounds is not None:
            row_dim = source.row_dims[0] if source.row_dims else None
            beside = read_confounds(confounds, self._schema["confounds"], row_dim)
            tables["confounds"], given = beside, beside.values
            if source.values.shape != (width,):  # The index of one row names its columns.
                require_aligned({argument: source.labels, "confounds": beside.labels})
        with explained(tables, fitting=False):
            if target is None:
                out = core.transform(self._fitted, self._side, source.values, given, settings)
            else:
                if target not in self._predictors:
                    predictor = core.Predictor(self._fitted, self._side, target, settings)
                    self._predictors[target] = predictor
                out = core.predict(self._predictors[target], source.values, given, settings)
        if target is not None and (empty := self._schema[_ARGUMENTS[target]].empty) is not None:
            np.copyto(out, np.nan, where=empty[..., None, :] if out.ndim > empty.ndim else empty)
        return self._like(source, out, target)

    def _like(self, source: Input, out: Floats, target: int | None) -> Any:
        if source.row_dims is not None and out.ndim == len(source.row_dims) + 1:
            from cancor._inputs import fields

            across = "pair" if target is None else "column"
            return fields.like(source, out, self._output_names(target), across)
        if source.backend is None or out.ndim != 2:
            return out
        return frame_tools().like(source, out, self._output_names(target))

    @classmethod
    def _restore(cls, side: int, *packed: Any) -> "View":
        fitted, schema, _ = unpack(*packed)
        return cls(fitted, side, schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return View._restore, (self._side, *pack(self._fitted, self._schema))

    def __repr__(self) -> str:
        batch = self._fitted[0].shape[:-1]
        detail = f"batch {batch}" if batch else f"rank {self.rank}"
        columns, pairs = self._fitted[1].cols(self._side), self._fitted[1].k
        return (
            f"<cancor.View of {_ARGUMENTS[self._side]}: {columns} columns, {detail}, {pairs} pairs>"
        )
