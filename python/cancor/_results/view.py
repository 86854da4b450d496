"""One side of a result."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from cancor._checks import choice
from cancor._errors import import_extra
from cancor._inputs import (
    Columns,
    Input,
    Schema,
    explained,
    is_dask,
    read,
    read_confounds,
    require_aligned,
)
from cancor._inputs.empty import blanked
from cancor._inputs.reading import frame_tools, plain_reader
from cancor._native import core
from cancor._options import DEFAULTS, Settings
from cancor._results.records import counts, field, has_field, pack, unpack
from cancor._types import Array, Data, Fitted, Floats, frozen

_DEFAULTS = DEFAULTS.core
_ARGUMENTS = ("X", "Y")


class MappingOptions(TypedDict, total=False):
    confounds: Data
    dim: Hashable
    missing: Literal["raise", "nan", "mean"]
    threads: int | None


def as_fitted(schema: Schema, given: Mapping[str, Any], in_chunks: bool = False) -> Settings:
    """Return the settings that read new rows as the fit did: with its lags and its filling."""
    x, y = schema["X"], schema["Y"]
    own: dict[str, Any] = {"missing": "mean"} if x.fills else {}
    if x.lags or y.lags:
        if in_chunks:
            raise ValueError("lags reach across chunks; call .compute() on Dask collections first")
        own["lags"] = tuple(side.lags and list(side.lags) for side in (x, y))
    return DEFAULTS.but(**own | dict(given))


def _empty_outputs(columns: Columns) -> Array | None:
    return (
        columns.empty if columns.empty is None else np.tile(columns.empty, len(columns.lags or [0]))
    )


@lru_cache(maxsize=16)
def score_names(count: int) -> tuple[str, ...]:
    return tuple(f"cc{i + 1}" for i in range(count))


class View:
    """The weights, loadings and scores of X or of Y. Arrays have the batch axes first."""

    __slots__ = ("_columns", "_direct", "_fitted", "_predictors", "_schema", "_side")

    def __init__(self, fitted: Fitted, side: int, schema: Schema) -> None:
        self._fitted = fitted
        self._side = side
        self._schema = schema
        self._columns = own = schema[_ARGUMENTS[side]]
        # Whether arrays can go straight to the core.
        self._direct = own.empty is None and own.lags is None and not own.fills
        self._predictors: dict[int, core.Predictor] = {}

    def _field(self, name: str) -> Floats:
        return field(self._fitted, f"{'xy'[self._side]}_{name}")

    def _labels(self, side: int) -> Sequence[Hashable]:
        """Return a side's names, or x0, x1, ... for an array."""
        own = self._schema[_ARGUMENTS[side]]
        count = self._fitted[1].cols(side) // len(own.lags or [0])
        names = own.names or tuple(f"{'xy'[side]}{j}" for j in range(count))
        return tuple(f"{name}@{lag}" for lag in own.lags for name in names) if own.lags else names

    def _has(self, name: str) -> bool:
        return has_field(self._fitted, f"{'xy'[self._side]}_{name}")

    @property
    def weights(self) -> Floats:
        """(p, k): ``(X - mean) @ weights`` are the scores, each of variance 1.

        Those of a later sparse pair apply to what the earlier scores leave of the columns, and
        those of a kernel to its features.
        """
        return self._field("sparse_weights" if self._has("sparse_weights") else "weights")

    @property
    def std_weights(self) -> Floats:
        """(p, k): the weights of standardised columns."""
        std = self._field("feature_std") if self._has("kernel") else self.std
        return frozen(self.weights * std[..., None])

    @property
    def mean(self) -> Floats:
        """(p,): the columns' means; 0 after `fit_cov`, and NaN for one that had no values."""
        mean, empty = self._field("mean"), _empty_outputs(self._columns)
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
        return None if self._columns.names is None else tuple(self._labels(self._side))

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

        own, maps = self._columns, {}
        dims = ["pair", *(f"batch{axis}" for axis in range(self._fitted[0].ndim - 1))]
        blank = np.where(False if own.empty is None else np.isnan(self.mean), np.nan, 0)
        for name, gaps in (("weights", 0), ("loadings", blank), ("cross_loadings", blank)):
            if name == "weights" and self._has("kernel"):
                continue
            values = np.moveaxis(getattr(self, name), -1, 0) + gaps
            values = values.reshape(*values.shape[:-1], len(own.lags), -1) if own.lags else values
            columns = own.names or tuple(f"{'xy'[self._side]}{j}" for j in range(values.shape[-1]))
            field = to_field(values, columns, dims + ["lag"] * bool(own.lags), "column")
            maps[name] = field.transpose(..., "pair")
        coords = {"pair": list(score_names(self._fitted[1].k))} | (
            {"lag": list(own.lags)} if own.lags else {}
        )
        return import_extra("xarray", "xarray").Dataset(maps).assign_coords(coords)

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a row for each column and pair, as a "pandas", "polars" or "pyarrow" frame."""
        from cancor._results.tables import Table

        names = ("weights", "std_weights", "loadings", "cross_loadings")[2 * self._has("kernel") :]
        columns = {name: getattr(self, name) for name in names}
        return Table.by_column(self._labels(self._side), columns).frame(backend)

    def transform(self, data: Data, **options: Unpack[MappingOptions]) -> Any:
        """Return the scores (n, k) of rows; a 1-D input of length p is one row.

        Labelled columns are matched by name, and a frame or field gives its like; a Dask collection
        stays lazy. With ``missing="nan"``, a row that holds NaN scores NaN instead of raising.
        ``"mean"`` fills it, as is the default if the fit did. A row that lacks a lag scores NaN.
        """
        if not options and self._direct:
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
        plain = not options and self._direct and self._schema["Y"].empty is None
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
        missing: Any = None,
        threads: int | None = None,
    ) -> Any:
        """Map rows of any kind to their scores, or to the columns of the side `target`.

        If that is this side, the rows are scores.
        """
        settings = _DEFAULTS
        if missing is not None or threads is not None or not self._direct:
            given: dict[str, Any] = {"threads": threads}
            if missing is not None:
                given["missing"] = ("raise", "drop", "mean")[
                    choice("missing", missing, ("raise", "nan", "mean"))
                ]
            settings = as_fitted(self._schema, given, is_dask(data) and target != self._side).core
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
        others = None
        if confounds is not None:
            row_dim = source.row_dims[0] if source.row_dims else None
            beside = read_confounds(confounds, self._schema["confounds"], row_dim)
            tables["confounds"], others = beside, beside.values
            if source.values.shape != (width,):  # The index of one row names its columns.
                require_aligned({argument: source.labels, "confounds": beside.labels})
        with explained(tables, fitting=False):
            if target is None:
                out = core.transform(self._fitted, self._side, source.values, others, settings)
            else:
                if target not in self._predictors:
                    predictor = core.Predictor(self._fitted, self._side, target, settings)
                    self._predictors[target] = predictor
                out = core.predict(self._predictors[target], source.values, others, settings)
        if (
            target is not None
            and (empty := _empty_outputs(self._schema[_ARGUMENTS[target]])) is not None
        ):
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
