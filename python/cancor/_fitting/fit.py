"""`fit` and `correlations`."""

from collections.abc import Mapping
from typing import Any, Unpack

from numpy import ndarray

from cancor._fitting.prepared import Prepared
from cancor._inputs import Input, Inputs, Schema, explained, is_dask, read_all
from cancor._native import core
from cancor._options import DEFAULTS, FitOptions, Settings, remembered, settings
from cancor._results.result import Result
from cancor._types import Data, Floats

_CORRELATIONS = DEFAULTS.but(correlations_only=True)


def _fit_arrays(X: Data, Y: Data, chosen: Settings) -> Any:
    """The short way for plain arrays. Returns None wherever the long way is needed."""
    if type(X) is not ndarray or not chosen.plain:
        return None
    try:
        if type(Y) is ndarray:
            return core.fit(X, Y, None, None, chosen.core)
        if type(Y) is Prepared and Y._input.names is None:
            if "reg" in chosen.given:
                Y._penalties(chosen)
            return Y._core.fit(X, None, None, chosen.core)
    except ValueError:
        if chosen.missing == "raise":  # Otherwise an empty column may be the cause.
            with explained(Inputs(Input(X), Input(Y) if type(Y) is ndarray else Y._input)):
                raise
    return None


def _fit(X: Data, Y: Data, weights: Data, confounds: Data, chosen: Settings) -> tuple[Any, Schema]:
    if is_dask(X) or is_dask(Y):
        from cancor._fitting.distributed import fit_chunks

        result = fit_chunks(X, Y, weights, confounds, chosen)
        only = chosen.core.correlations_only
        return result.correlations.copy() if only else result._fitted, result._schema
    if isinstance(Y, Prepared) and (chosen.features or chosen.tuned):
        chosen, Y = Y._as_table(chosen)
    prepared = Y if isinstance(Y, Prepared) else None
    Y = prepared._input if prepared else Y
    inputs = read_all(X, Y, weights, confounds, dim=chosen.dim, missing=chosen.missing)
    if chosen.tuned:
        from cancor._inference.analysis import Analysis

        analysis = Analysis(inputs, chosen)
        analysis.find_memory()
        chosen = analysis.resolved()
    with explained(inputs):
        fitted = (
            prepared._fit(inputs, chosen) if prepared else core.fit(*inputs.tables, chosen.core)
        )
    return fitted, inputs.schema(chosen.core)


def _settings(n_components: Any, options: Mapping[str, Any], only: bool) -> Settings:
    try:
        return remembered(FitOptions, n_components=n_components, correlations_only=only, **options)
    except TypeError:
        return settings(FitOptions, n_components, {**options, "correlations_only": only})


def fit(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[FitOptions],
) -> Result:
    """Find the weighted sums of X's and of Y's columns that correlate most.

    Parameters
    ----------
    X, Y : arrays (..., n, p) and (..., n, q), data frames or Dask collections
        Rows are observations. Leading axes are a batch, and broadcast. A 1-D input is one column.
        Y may come from `prepare`.
    n_components : int, optional
        The number of pairs; min(p, q, n - 1) by default.
    reg : float, pair, "auto" or "cv", default 0
        The ridge penalty. "auto" is analytic shrinkage; "cv" is what `tune` picks by default.
    scale : bool, default True
        Whether the penalty applies to standardised columns, or in the data's units.
    pca : int, float or "cv", optional
        Keep each side's leading principal components: a count, or a share of the variance.
    lags : list or range, optional
        Row t of a side holds its rows t - lag, for each lag in turn.
    sparsity, keep : float or int, or "cv", optional
        Sparse weights: |w|_1 is at most sparsity sqrt(p), or `keep` of them are not zero.
    kernel : "rbf", "poly" or "linear", optional
        With `gamma`, `degree` and `landmarks`. It needs a positive `reg`. Like the three above,
        each of these takes one value, or a tuple of two with None to skip a side.
    window, step : int, optional
        One problem for each `window` rows, every `step`, as the last batch axis.
    solver : "auto", "eigh", "geneig" or "svd", default "auto"
        "auto" takes the cheapest route that it can show to be accurate.
    tol : float, default 1e-10
        Correlations are within tol + 100 eps kappa. A larger one, up to 1e-2, lets large problems
        be solved in float32.
    sample_weight : array (..., n), optional
        Whole numbers count as repeated rows.
    confounds : array (..., n, c), optional
        Columns to regress out of both sides. Categories and text are taken as labels.
    rows : "auto", "independent" or "series", default "auto"
        How ``reg="cv"`` cuts its folds; see `tune`.
    dim : optional
        The dimension of xarray inputs that holds the rows.
    missing : "raise", "drop" or "mean", default "raise"
        Drop the rows that hold NaN, or fill them. Either gives an all-NaN column no weight.
    on_error : "raise" or "nan", default "raise"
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
    chosen = (
        DEFAULTS
        if n_components is None and not options
        else _settings(n_components, options, False)
    )
    if sample_weight is confounds is None and (fitted := _fit_arrays(X, Y, chosen)) is not None:
        return Result(fitted)
    return Result(*_fit(X, Y, sample_weight, confounds, chosen))


def correlations(
    X: Data,
    Y: Data,
    n_components: int | None = None,
    *,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[FitOptions],
) -> Floats:
    """Return ``fit(...).correlations``, shape (..., k), without computing what it does not need."""
    chosen = (
        _CORRELATIONS
        if n_components is None and not options
        else _settings(n_components, options, True)
    )
    values = _fit_arrays(X, Y, chosen) if sample_weight is confounds is None else None
    found: Floats = _fit(X, Y, sample_weight, confounds, chosen)[0] if values is None else values
    return found
