"""The fitting functions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy import ndarray

from cancor import _inputs
from cancor._inputs import Input, Inputs, Schema, explained
from cancor._inputs.empty import without_empty
from cancor._native import core
from cancor._options import cached_options, is_tuned, options, whole_number
from cancor._prepared import Prepared
from cancor._result import Result
from cancor._types import Data, Floats, Missing, Names, OnError, Reg, Rows, Solver, frozen

# (n_components, reg, scale, solver, missing, on_error, threads, correlations_only)
_Settings = tuple[Any, Any, Any, Any, Any, Any, Any, bool]


def _fit_arrays(X: Data, Y: Data, settings: _Settings) -> Any:
    """The short way for plain arrays. Returns None wherever the long way is needed."""
    if type(X) is not ndarray:
        return None
    try:
        chosen = cached_options(*settings)
    except (TypeError, ValueError):
        return None
    if settings[4:6] == ("drop", "nan"):
        return None  # No error would tell of an empty column.
    try:
        if type(Y) is ndarray:
            return core.fit(X, Y, None, None, chosen)
        if type(Y) is Prepared and Y._input.names is None:
            if settings[1] != 0:
                Y._penalties(settings[1])  # Refuses one that contradicts the prepared penalty.
            return Y._core.fit(X, None, None, chosen)
    except ValueError:
        if settings[4] != "drop":
            with explained(Inputs(Input(X), Input(Y) if type(Y) is ndarray else Y._input)):
                raise
    return None


def _fit_anything(
    X: Data, Y: Data, weights: Data, confounds: Data, settings: _Settings, rows: Rows, dim: Hashable
) -> tuple[Any, Schema]:
    n_components, reg, scale, solver, missing, on_error, threads, only = settings
    if _inputs.is_dask(X) or _inputs.is_dask(Y):
        from cancor import _dask

        if (
            confounds is not None
            or solver != "auto"
            or on_error != "raise"
            or isinstance(Y, Prepared)
        ):
            raise ValueError(
                "confounds, solver, on_error and prepare do not apply to Dask collections"
            )
        result = _dask.fit(X, Y, weights, n_components, reg, scale, missing, threads)
        return result.correlations.copy() if only else result._fitted, result._schema
    prepared = Y if isinstance(Y, Prepared) else None
    inputs = _inputs.read_all(
        X, prepared._input if prepared else Y, weights, confounds, dim=dim, missing=missing
    )
    if prepared:
        reg = prepared._penalties(reg)
        if inputs.y.empty is not None:  # It was factorised with its gaps.
            prepared = Prepared(inputs.y, prepared._reg, prepared._scale, threads)
    elif is_tuned(reg):
        from cancor._resampling import memory_of
        from cancor._tuning import tuned_penalties

        memory = memory_of(rows, inputs, missing, threads)
        reg = tuned_penalties(inputs, scale, missing, threads, memory)
    chosen = options(n_components, reg, scale, solver, missing, on_error, threads, only)
    tables = inputs.tables
    with explained(inputs):
        if prepared:
            fitted = prepared._core.fit(tables[0], tables[2], tables[3], chosen)
        else:
            fitted = core.fit(*tables, chosen)
    return fitted, inputs.schema


def fit(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    reg: Reg = 0.0,
    scale: bool = True,
    solver: Solver = "auto",
    sample_weight: Data = None,
    confounds: Data = None,
    rows: Rows = "auto",
    dim: Hashable = None,
    missing: Missing = "raise",
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Result:
    """Find the weighted sums of X's and of Y's columns that correlate most.

    Parameters
    ----------
    X, Y : arrays (..., n, p) and (..., n, q), data frames or Dask collections
        Rows are observations. Leading axes are a batch, and broadcast. A 1-D input is one column.
        Y may come from `prepare`.
    n_components : int, optional
        The number of pairs; min(p, q, n - 1) by default.
    reg : float, pair, "auto" or "cv"
        The ridge penalty. "auto" is analytic shrinkage; "cv" is what `tune` picks by default.
    scale : bool
        Whether the penalty applies to standardised columns, or in the data's units.
    solver : "auto", "eigh", "geneig" or "svd"
        "auto" takes the cheapest route that it can show to be accurate.
    sample_weight : array (..., n), optional
        Whole numbers count as repeated rows.
    confounds : array (..., n, c), optional
        Columns to regress out of both sides. Categories and text are taken as labels.
    rows : "auto", "independent" or "series"
        How ``reg="cv"`` cuts its folds; see `tune`.
    dim : optional
        The dimension of xarray inputs that holds the rows.
    missing : "raise" or "drop"
        What to do with rows that hold NaN. "drop" gives no weight to a column that is all NaN.
    on_error : "raise" or "nan"
        What to do with a bad problem in a batch.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Raises
    ------
    DegenerateError
        If there are too few rows for the columns, so that correlations of 1 are forced.

    Examples
    --------
    >>> import cancor
    >>> cancor.fit([1, 2, 3, 4], [1, 3, 2, 4]).correlations.round(3)
    array([0.8])
    """
    settings = (n_components, reg, scale, solver, missing, on_error, threads, False)
    if sample_weight is None and confounds is None and dim is None:
        fitted = _fit_arrays(X, Y, settings)
        if fitted is not None:
            return Result(fitted)
    return Result(*_fit_anything(X, Y, sample_weight, confounds, settings, rows, dim))


def correlations(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    reg: Reg = 0.0,
    scale: bool = True,
    solver: Solver = "auto",
    sample_weight: Data = None,
    confounds: Data = None,
    rows: Rows = "auto",
    dim: Hashable = None,
    missing: Missing = "raise",
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Floats:
    """Return ``fit(...).correlations``, shape (..., k), without computing what it does not need."""
    settings = (n_components, reg, scale, solver, missing, on_error, threads, True)
    values: Floats | None = None
    if sample_weight is None and confounds is None and dim is None:
        values = _fit_arrays(X, Y, settings)
    if values is None:
        values = _fit_anything(X, Y, sample_weight, confounds, settings, rows, dim)[0]
    return values


def fit_groups(
    X: Data,
    Y: Data,
    groups: Data,
    n_components: int | None = None,
    *,
    reg: Reg = 0.0,
    scale: bool = True,
    solver: Solver = "auto",
    sample_weight: Data = None,
    confounds: Data = None,
    dim: Hashable = None,
    missing: Missing = "raise",
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Result:
    """Fit one problem for each label of `groups`, as `fit` would.

    Groups may differ in size, and their rows may be in any order. The result is a batch in the
    order of ``result.groups``, which is sorted. k is limited by the largest group.
    """
    if isinstance(Y, Prepared):
        if Y._reg != 0 and Y._scale != scale:
            raise ValueError("scale differs from that with which Y was prepared")
        reg, Y = Y._penalties(reg), Y._input
    chosen = options(n_components, reg, scale, solver, missing, on_error, threads)
    from cancor._inputs.labels import read_labels

    inputs = _inputs.read_all(X, Y, sample_weight, confounds, dim=dim)
    labels, codes = read_labels(groups, "groups", inputs.x.rows, inputs.indexes)
    if missing == "drop" and inputs.y.rows == inputs.x.rows:
        inputs = inputs._replace(x=without_empty(inputs.x, codes), y=without_empty(inputs.y, codes))
    with explained(inputs, labels):
        fitted = core.fit_groups(*inputs.tables, codes, len(labels), chosen)
    return Result(fitted, inputs.schema, frozen(labels))


def _read_covariances(value: Data, argument: str, rows: Names, columns: Names) -> _inputs.Input:
    """Read a matrix, putting a frame's columns, and its labelled rows, in the given order."""
    matrix = _inputs.read(
        [value] if isinstance(value, int | float | np.generic) else value, argument, columns
    )
    values = matrix.values
    if matrix.epsilons is not None:
        matrix = matrix._replace(epsilons=np.full_like(matrix.epsilons, matrix.epsilons.max()))
    wanted = matrix.names if argument != "Sxy" else rows
    if wanted is not None and matrix.backend is not None and matrix.labels is not None:
        place = {label: i for i, label in enumerate(matrix.labels)}
        if all(name in place for name in wanted):
            return matrix._replace(values=values[[place[name] for name in wanted]])
        if list(place) != list(range(len(values))):
            raise ValueError(f"the rows of {argument} are not labelled with the columns' names")
    return matrix


def fit_cov(
    Sxx: Data,
    Syy: Data,
    Sxy: Data,
    n_components: int | None = None,
    *,
    n_samples: int | None = None,
    reg: Reg = 0.0,
    scale: bool = True,
    solver: Solver = "auto",
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Result:
    """Fit from covariance or correlation matrices (..., p, p), (..., q, q) and (..., p, q).

    `n_samples` allows `Result.tests` and the check for degeneracy. The means are taken to be 0.
    Accuracy is limited by the square of the condition number, so prefer `fit` if you have rows.
    """
    chosen = options(n_components, reg, scale, solver, "raise", on_error, threads)
    n = np.nan if n_samples is None else whole_number("n_samples", n_samples, least=2)
    xx = _read_covariances(Sxx, "Sxx", None, None)
    yy = _read_covariances(Syy, "Syy", None, None)
    xy = _read_covariances(Sxy, "Sxy", xx.names, yy.names)
    fitted = core.fit_cov(xx.table, yy.table, xy.table, n, chosen)
    return Result(fitted, {**_inputs.UNKNOWN, "X": xx.columns, "Y": yy.columns})
