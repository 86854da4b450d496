"""One side of a result."""

from collections.abc import Callable, Hashable, Sequence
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


def score_names(count: int) -> tuple[str, ...]:
    return tuple(f"cc{i + 1}" for i in range(count))


class View:
    """The weights, loadings and scores of X or of Y. Arrays have the batch axes first."""

    __slots__ = ("_fitted", "_names", "_regressions", "_side")

    def __init__(self, fitted: Fitted, side: int, names: dict[str, Names]) -> None:
        self._fitted = fitted
        self._side = side
        self._names = names
        self._regressions: dict[int, tuple[Floats, Floats]] = {}

    def _field(self, name: str, side: int | None = None) -> Floats:
        return field(self._fitted, f"{'xy'[self._side if side is None else side]}_{name}")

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
        """(k,): the mean squared loading of the columns that vary."""
        return self._mean_square(self.loadings)

    @property
    def redundancy(self) -> Floats:
        """(k,): the mean squared cross-loading of the columns that vary."""
        return self._mean_square(self.cross_loadings)

    def _mean_square(self, loadings: Floats) -> Floats:
        varying = np.count_nonzero(self.std, axis=-1)
        squares = np.einsum("...jk,...jk->...k", loadings, loadings)
        shares: Floats = squares / np.asarray(varying)[..., None]
        return frozen(shares)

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
        names = score_names(self._fitted[3])
        return self._map_rows(data, confounds, missing, threads, names, None)

    def inverse_transform(self, scores: Data, *, confounds: Data = None) -> Any:
        """Return the least-squares reconstruction of this side's columns from its scores."""
        k, names = self._fitted[3], self._labels(self._side)
        if _inputs.is_dask(scores):
            from cancor import _dask

            return _dask.map_rows(self.inverse_transform, scores, confounds, names)
        source = _inputs.read(scores, "scores", score_names(k))
        values = source.values
        one_row = values.shape == (k,)
        if values.ndim == 1:
            values = values[None] if one_row else values[:, None]
        if values.shape[-1] != k:
            raise ValueError(f"scores has {values.shape[-1]} columns, but there are {k} pairs")
        given = self._read_confounds(confounds, "scores", source)
        out = self._regress(values, given, self._side, one_row)
        return self._shaped_like(source, out, names)

    def _predict(
        self, data: Data, confounds: Data, missing: MissingRows, threads: int | None
    ) -> Any:
        other = 1 - self._side
        plain = type(data) is np.ndarray and data.ndim < 3 and self._fitted[0].ndim == 1
        if plain and confounds is None:
            slopes, mean = self._regression(other)
            out = self.transform(data, missing=missing, threads=threads).dot(slopes)
            out += mean
            return out
        names = self._labels(other)

        def predicted(scores: Floats, given: _inputs.Input | None, one_row: bool) -> Floats:
            return self._regress(scores[..., None, :] if one_row else scores, given, other, one_row)

        return self._map_rows(data, confounds, missing, threads, names, predicted)

    def _read_confounds(
        self, confounds: Data, argument: str, source: _inputs.Input
    ) -> _inputs.Input | None:
        if confounds is None:
            return None
        given = _inputs.read(confounds, "confounds", self._names.get("confounds"))
        width = self._fitted[3] if argument == "scores" else self._fitted[1:3][self._side]
        if source.values.shape != (width,):  # The index of one row names its columns.
            _inputs.require_aligned({argument: source.labels, "confounds": given.labels})
        return given

    def _map_rows(
        self,
        data: Data,
        confounds: Data,
        missing: MissingRows,
        threads: int | None,
        names: Sequence[Hashable],
        finish: Callable[[Floats, _inputs.Input | None, bool], Floats] | None,
    ) -> Any:
        """Score rows of any kind, and return the scores, or what `finish` makes of them."""
        keep_going = choice("missing", missing, ("raise", "nan"))
        if _inputs.is_dask(data):
            from cancor import _dask

            def of_chunk(chunk: Data, confounds: Data) -> Any:
                return self._map_rows(chunk, confounds, missing, threads or 1, names, finish)

            _dask.require_one_problem(self._fitted[0].shape[:-1])
            return _dask.map_rows(of_chunk, data, confounds, names)
        argument = _ARGUMENTS[self._side]
        source = _inputs.read(data, argument, self.names)
        given = self._read_confounds(confounds, argument, source)
        settings = options(missing="drop" if keep_going else "raise", threads=threads)
        with named_places(self._names):
            out = core.transform(
                self._fitted, self._side, source.values, given and given.values, settings
            )
        if finish is not None:
            out = finish(out, given, source.values.shape == (self._fitted[1 + self._side],))
        return self._shaped_like(source, out, names)

    @staticmethod
    def _shaped_like(source: _inputs.Input, values: Floats, names: Sequence[Hashable]) -> Any:
        if source.backend is None or values.ndim != 2:
            return values
        from cancor import _frames

        return _frames.like(source, values, names)

    def _regression(self, target: int) -> tuple[Floats, Floats]:
        """Return the slopes (k, cols) of a side's columns on this side's scores, and their mean."""
        if target not in self._regressions:
            own = target == self._side
            covariances = self.loadings if own else core.cross_loadings(self._fitted, target)
            coefficients = covariances.mT * self._field("std", target)[..., None, :]
            penalised = self._field("reg") > 0
            if penalised.any():  # Only then are the scores correlated with one another.
                among = np.nan_to_num(self.std_weights.mT @ self.loadings)
                among = np.where(penalised[..., None, None], among, np.eye(among.shape[-1]))
                coefficients = np.linalg.pinv(among, hermitian=True) @ coefficients
            self._regressions[target] = (
                np.ascontiguousarray(coefficients),
                self._field("mean", target),
            )
        return self._regressions[target]

    def _regress(
        self, scores: Array, confounds: _inputs.Input | None, target: int, one_row: bool
    ) -> Floats:
        slopes, mean = self._regression(target)
        out: Floats = scores @ slopes
        out += mean[..., None, :]
        count = self._fitted[4]
        if count or confounds:
            values = confounds.values if confounds else np.empty((0, 0))
            if values.ndim == 1:
                values = values[None] if one_row else values[:, None]
            if values.shape[-2:] != (out.shape[-2], count):
                raise ValueError(
                    f"the model was fitted with {count} confounds; pass confounds= with that "
                    "many columns, for the same rows"
                )
            centred = values - field(self._fitted, "confound_mean")[..., None, :]
            out = out + centred @ self._field("confound_effects", target)
        return out[..., 0, :] if one_row else out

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
