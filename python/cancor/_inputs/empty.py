"""Columns that are missing in every row, such as land cells. The core sees them as constant."""

import numpy as np

from cancor._inputs.table import Input
from cancor._types import Array, Codes


def missing_throughout(values: Array) -> Array | None:
    """Mark the columns (..., p) that hold nothing but NaN, if there are any."""
    table = values[:, None] if values.ndim == 1 else values
    if table.dtype.kind != "f" or not table.size or not np.isnan(table[..., 0, :]).any():
        return None
    empty: Array = np.isnan(np.fmax.reduce(table, axis=-2))
    return empty if empty.any() else None


def blanked(source: Input, empty: Array | None, codes: Codes | None = None) -> Input:
    """Return the table with zeros in those columns. With `codes`, each group has its own."""
    if empty is None or not empty.any() or source.values.shape[-1] != empty.shape[-1]:
        return source
    if codes is not None:
        cells = empty[codes]
    else:
        cells = empty[..., None, :] if source.values.ndim > 1 or empty.ndim > 1 else empty
    return source._replace(values=np.where(cells, 0, source.values), empty=empty)


def without_empty(source: Input, codes: Codes | None = None) -> Input:
    """Blank the empty columns of each problem, or group, that has others."""
    if codes is None or source.values.ndim != 2 or source.values.dtype.kind != "f":
        empty = missing_throughout(source.values)
        codes = None
    else:
        member = np.zeros(codes.max(initial=-1) + 1, np.intp)
        member[codes] = np.arange(len(codes))
        empty = np.isnan(source.values[member])
        for j in np.flatnonzero(empty.any(axis=0)):
            empty[:, j] = np.bincount(codes, ~np.isnan(source.values[:, j])) == 0
    if empty is None:
        return source
    return blanked(source, empty & ~empty.all(axis=-1, keepdims=True), codes)
