"""Fitting from covariance or correlation matrices."""

from typing import Unpack

import numpy as np

from cancor._checks import whole_number
from cancor._inputs import UNKNOWN, Input, read
from cancor._native import core
from cancor._options import CovarianceOptions, settings
from cancor._results.result import Result
from cancor._types import Data, Names


def _read_covariances(value: Data, argument: str, rows: Names, columns: Names) -> Input:
    """Read a matrix, putting a frame's columns, and its labelled rows, in the given order."""
    matrix = read(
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
    **options: Unpack[CovarianceOptions],
) -> Result:
    """Fit from covariance or correlation matrices (..., p, p), (..., q, q) and (..., p, q).

    `n_samples` allows `Result.tests` and the check for degeneracy. The means are taken to be 0.
    Accuracy is limited by the square of the condition number, so prefer `fit` if you have rows.
    """
    chosen = settings(CovarianceOptions, n_components, options)
    n = np.nan if n_samples is None else whole_number("n_samples", n_samples, least=2)
    xx = _read_covariances(Sxx, "Sxx", None, None)
    yy = _read_covariances(Syy, "Syy", None, None)
    xy = _read_covariances(Sxy, "Sxy", xx.names, yy.names)
    fitted = core.fit_cov(xx.table, yy.table, xy.table, n, chosen.core)
    return Result(fitted, {**UNKNOWN, "X": xx.columns, "Y": yy.columns})
