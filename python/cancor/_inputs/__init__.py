"""Turns what users hold into arrays that the core reads in place."""

from cancor._inputs.analysis import Inputs, explained, read_all, read_confounds
from cancor._inputs.reading import is_dask, read
from cancor._inputs.table import UNKNOWN, Columns, Input, Schema, require_aligned

__all__ = [
    "UNKNOWN",
    "Columns",
    "Input",
    "Inputs",
    "Schema",
    "explained",
    "is_dask",
    "read",
    "read_all",
    "read_confounds",
    "require_aligned",
]
