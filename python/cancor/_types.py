"""Type aliases, and two helpers that many modules need."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from cancor._native import core

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Codes: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
Names: TypeAlias = Sequence[Hashable] | None

#: An array, nested list, data frame or series.
Data: TypeAlias = Any
Reg: TypeAlias = float | str | Sequence[float | str] | Array
Solver: TypeAlias = Literal["auto", "eigh", "geneig", "svd"]
Rows: TypeAlias = Literal["auto", "independent", "series"]
Missing: TypeAlias = Literal["raise", "drop", "mean"]

#: What the core reads: an array, alone or with the machine epsilon of each column.
Table: TypeAlias = Array | tuple[Array, Floats]
#: What the core writes: records, and their layout.
Fitted: TypeAlias = tuple[Floats, core.Layout]

_A = TypeVar("_A", bound=Array)


def frozen(array: _A) -> _A:
    array.setflags(write=False)
    return array


def as_text(name: Hashable) -> Hashable:
    """Return the form in which names are compared, since a saved one may have become text."""
    return tuple(map(as_text, name)) if isinstance(name, tuple) else str(name)
