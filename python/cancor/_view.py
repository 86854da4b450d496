"""One side of a result."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from cancor import _inputs
from cancor._errors import named_places
from cancor._native import core
from cancor._options import choice, options
from cancor._records import counts, field
from cancor._types import Array, Data, Fitted, Floats, Names, frozen

MissingRows = Literal["raise", "nan"]
_DEFAULTS = options()
_ARGUMENTS = ("X", "Y")


@lru_cache(maxsize=16)
def score_names(count: int) -> tuple[str, ...]:
    return tuple(f"cc{i + 1}" for i in range(count))


class View:
    """The weights, loadings and scores of X or of Y. Arrays have the batch axes first."""

    __slots__ = ("_fitted", "_names", "_predictors", "_side")

    def __init__(self, fitted: Fitted, side: int, names: dict[str, Names]) -> None:
        self._fitted = fitted
        self._side = side
        self._names = names
        self._predictors: dict[int, core.Predictor] = {}

    def _field(self, name: str) -> Floats:
        return field(self._fitted, f"{'xy'[self._side]}_{name}")

    def _labels(self, side: int) -> tuple[Hashable, ...]:
        """Return a side's names, or x0, x1, ... for an array."""
        numbered = (f"{'xy'[side]}{j}" for j in range(self._fitted[1:3][side]))
        return self._names.get(_ARGUMENTS[side]) or tuple(numbered)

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
        """(p,): the columns' means; 0 after `fit_cov`."""
        return self._field("mean")

    @property
    def std(self) -> Floats:
        """(p,): the columns' standard deviations, after any confounds; 0 for a constant one."""
        return self._field("std")

    @property
    def rank(self) -> int | Array:
        """The number of independent directions among the columns."""
        return counts(self._fitted, f"{'xy'[self._side]}_rank")

    @property
    def names(self) -> Names:
        """The columns' names, or None for an array."""
        return self._names.get(_ARGUMENTS[self._side])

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

    def transform(
        self,
        data: Data,
        *,
        confounds: Data = None,
        missing: MissingRows = "raise",
        threads: int | None = None,
    ) -> Any:
        """Return the scores (n, k) of rows; a 1-D input of length p is one row.

        A frame's columns are matched by name, and it gives a frame; a Dask collection stays lazy.
        With ``missing="nan"``, a row that holds NaN scores NaN instead of raising.
        """
        if (
            type(data) is np.ndarray
            and confounds is None
            and threads is None
            and missing == "raise"
        ):
            scores = core.transform(self._fitted, self._side, data, None, _DEFAULTS)
            if scores is not None:
                return scores
        return self._map_rows(data, confounds, missing, threads, None)

    def inverse_transform(self, scores: Data, *, confounds: Data = None) -> Any:
        """Return the least-squares reconstruction of this side's columns from its scores."""
        return self._map_rows(scores, confounds, "nan", None, self._side)

    def _predict(
        self, data: Data, confounds: Data, missing: MissingRows, threads: int | None
    ) -> Any:
        target = 1 - self._side
        plain = confounds is None and threads is None and missing == "raise"
        if plain and type(data) is np.ndarray and target in self._predictors:
            values = core.predict(self._predictors[target], data, None, _DEFAULTS)
            if values is not None:
                return values
        return self._map_rows(data, confounds, missing, threads, target)

    def _output_names(self, target: int | None) -> tuple[Hashable, ...]:
        return score_names(self._fitted[3]) if target is None else self._labels(target)

    def _map_rows(
        self,
        data: Data,
        confounds: Data,
        missing: MissingRows,
        threads: int | None,
        target: int | None,
    ) -> Any:
        """Map rows of any kind to their scores, or to the columns of the side `target`.

        If that is this side, the rows are scores.
        """
        keep_going = choice("missing", missing, ("raise", "nan"))
        if _inputs.is_dask(data):
            from cancor import _dask

            def of_chunk(chunk: Data, confounds: Data) -> Any:
                return self._map_rows(chunk, confounds, missing, threads or 1, target)

            _dask.require_one_problem(self._fitted[0].shape[:-1])
            return _dask.map_rows(of_chunk, data, confounds, self._output_names(target))
        if target == self._side:
            argument, width = "scores", self._fitted[3]
            source = _inputs.read(data, argument, score_names(width))
        else:
            argument, width = _ARGUMENTS[self._side], self._fitted[1:3][self._side]
            source = _inputs.read(data, argument, self.names)
        given = None
        if confounds is not None:
            beside = _inputs.read(confounds, "confounds", self._names.get("confounds"))
            given = beside.values
            if source.values.shape != (width,):  # The index of one row names its columns.
                _inputs.require_aligned({argument: source.labels, "confounds": beside.labels})
        settings = options(missing="drop" if keep_going else "raise", threads=threads)
        with named_places(self._names):
            if target is None:
                out = core.transform(self._fitted, self._side, source.values, given, settings)
            else:
                if target not in self._predictors:
                    predictor = core.Predictor(self._fitted, self._side, target, settings)
                    self._predictors[target] = predictor
                out = core.predict(self._predictors[target], source.values, given, settings)
        if source.backend is None or out.ndim != 2:
            return out
        from cancor import _frames

        return _frames.like(source, out, self._output_names(target))

    def __reduce__(self) -> tuple[Any, ...]:
        from cancor._result import Result

        return getattr, (Result(self._fitted, self._names), "xy"[self._side])

    def __repr__(self) -> str:
        batch = self._fitted[0].shape[:-1]
        detail = f"batch {batch}" if batch else f"rank {self.rank}"
        columns, pairs = self._fitted[1 + self._side], self._fitted[3]
        return (
            f"<cancor.View of {_ARGUMENTS[self._side]}: {columns} columns, {detail}, {pairs} pairs>"
        )
