"""Turns what users hold into arrays that the core reads in place."""

import numbers
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cancor._types import Array, Data, Floats, Names, Table

EPSILONS = {"f": 2.0**-23, "e": 2.0**-10}  # By NumPy's type code.

_REMEDIES = {
    "c": "complex numbers; pass their real and imaginary parts as separate columns",
    "U": "text; convert it to numbers, or one-hot encode it",
    "M": "dates; convert them to numbers, such as days since a start",
    "m": "durations; convert them to numbers, such as seconds",
    "V": "structured records; use numpy.lib.recfunctions.structured_to_unstructured",
}
_REMEDIES |= {"S": _REMEDIES["U"], "T": _REMEDIES["U"]}


class Input(NamedTuple):
    values: Array
    epsilons: Floats | None = None  # Of each column, where narrower types were widened.
    names: Names = None
    backend: Any = None  # The library of the frame that it came from.
    labels: Any = None  # Its pandas index.

    @property
    def table(self) -> Table:
        return self.values if self.epsilons is None else (self.values, self.epsilons)

    @property
    def rows(self) -> int:
        return int(self.values.shape[max(self.values.ndim - 2, 0)])


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith(("dask.", "dask_expr."))


def _from_objects(values: Array, argument: str) -> Array:
    missing = (None, getattr(sys.modules.get("pandas"), "NA", None))
    for kind in set(map(type, values.flat)):
        if issubclass(kind, str | bytes):
            raise TypeError(f"{argument} holds {_REMEDIES['U']}")
        if issubclass(kind, list | tuple | np.ndarray):
            raise _ragged(argument)
        if issubclass(kind, numbers.Complex) and not issubclass(kind, numbers.Real):
            raise TypeError(f"{argument} holds {_REMEDIES['c']}")
        if not issubclass(kind, (numbers.Number, np.bool_, *map(type, missing))):
            raise TypeError(
                f"{argument} holds {kind.__name__} objects; the argument must be an array, "
                "a data frame or a nested list of real numbers"
            )
    flat = [
        np.nan if value is missing[0] or value is missing[1] else value for value in values.flat
    ]
    return np.array(flat, dtype=np.float64).reshape(values.shape)


def _ragged(argument: str) -> ValueError:
    return ValueError(
        f"{argument} is ragged: its rows or problems differ in length. Give them one shape, "
        "or use fit_groups for problems with different numbers of rows"
    )


def is_masked(value: object) -> bool:
    return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)


def as_array(value: Data, argument: str) -> Array:
    """Return an array of real numbers, with NaN for masked entries; a view where possible."""
    masked = is_masked(value)
    try:
        values: Array = np.asarray(value)
    except ValueError as error:
        raise _ragged(argument) from error
    mask = np.ma.getmask(value) if masked else False
    if values.dtype.kind == "O":
        values = _from_objects(values, argument)
    if values.dtype.kind not in "biuf":
        what = _REMEDIES.get(values.dtype.kind, f"{values.dtype} values; convert them to numbers")
        raise TypeError(f"{argument} holds {what}")
    if values.ndim == 0:
        raise ValueError(f"{argument} is a single value; it needs one row for each observation")
    return np.where(mask, np.nan, values) if masked and np.any(mask) else values


def as_frame(value: Data, argument: str) -> Any:
    """Return a narwhals frame or series, or None for anything else that can be read."""
    if isinstance(value, np.ndarray | list | tuple):
        return None
    if is_dask(value):
        raise TypeError(
            f"{argument} is a Dask collection, which this call would have to gather; "
            "call .compute() on it first, or give fit X and Y as Dask arrays or frames"
        )
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        raise TypeError(
            f"{argument} is a sparse matrix, which centring would make dense; pass "
            f"{argument}.toarray(), or feed dense chunks of its rows to Moments"
        )
    from cancor import _frames

    return _frames.wrap(value, argument)


def _would_lose_something(items: Sequence[Data]) -> bool:
    """Whether stacking the items in NumPy would drop names, masks or the width of their types."""
    kinds = set(map(type, items))
    if all(issubclass(kind, list | tuple) for kind in kinds):
        nested = bool(items and items[0]) and not isinstance(items[0][0], numbers.Number)
        return nested and any(map(_would_lose_something, items))
    if kinds == {np.ndarray}:
        return len({item.dtype for item in items}) > 1
    return all(
        hasattr(item, "__len__") and getattr(item, "ndim", 1) and not isinstance(item, str | bytes)
        for item in items
    )


def _read_items(items: Sequence[Data], argument: str, columns: Names) -> Input:
    """Read a list of rows or of problems, matching their columns by name."""
    first = read(items[0], argument, columns)
    is_row = first.values.ndim == 1
    names = (columns or tuple(first.labels)) if is_row and first.labels is not None else first.names
    parts = [read(item, argument, names) for item in items]
    if columns is None and any(np.shape(item) != np.shape(items[0]) for item in items):
        raise _ragged(argument)
    values = as_array([part.values for part in parts], argument)
    coarsest = np.zeros(values.shape[-1])
    for part in parts:
        own = EPSILONS.get(part.values.dtype.char, 0.0) if part.epsilons is None else part.epsilons
        coarsest = np.maximum(coarsest, own)
    labels = None if is_row else [part.labels for part in parts]
    return Input(values, coarsest if coarsest.any() else None, names, None, labels)


@lru_cache(maxsize=32)
def _plain_reader(kind: type) -> Callable[[Data, str, Names], Input | None] | None:
    library = kind.__module__.partition(".")[0]
    if library not in ("pandas", "polars"):
        return None
    from cancor._plain_frames import READERS

    return READERS.get((library, kind.__name__))


def read(value: Data, argument: str, columns: Names = None) -> Input:
    """Read a table. From a frame, take the `columns` by name, if they are given."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.ndim:
        return Input(value)
    reader = _plain_reader(type(value))  # type: ignore[arg-type]
    if reader and (plain := reader(value, argument, columns)):
        return plain
    if isinstance(value, list | tuple) and _would_lose_something(value):
        return _read_items(value, argument, columns)
    frame = as_frame(value, argument)
    if frame is None:
        return Input(as_array(value, argument))
    from cancor import _frames

    return _frames.read(frame, argument, columns)


def read_weights(value: Data) -> Input:
    """Read weights (..., n) as a table (..., n, 1)."""
    weights = read(value, "sample_weight")
    if weights.backend is None:
        return Input(weights.values[..., None])
    if weights.values.shape[1:] not in ((), (1,)):
        raise ValueError("sample_weight has several columns; give one weight for each row")
    return weights


def require_aligned(indexes: dict[str, Any]) -> None:
    """Check that the pandas indexes among the arguments agree."""
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in present[1:]:
        first, reference = present[0]
        if isinstance(index, list) or isinstance(reference, list):  # Those of a list of frames.
            sides = [side if isinstance(side, list) else [side] for side in (reference, index)]
            for i in range(max(map(len, sides))):
                require_aligned(
                    {first: sides[0][i % len(sides[0])], name: sides[1][i % len(sides[1])]}
                )
        elif not index.equals(reference):
            raise ValueError(
                f"the indexes of {first} and {name} differ ({len(reference)} and {len(index)} "
                f"rows), so their rows may not match. Align them, with {first}, {name} = "
                f'{first}.align({name}, join="inner", axis=0), or pass .to_numpy() to pair '
                "rows by position"
            )


class Inputs(NamedTuple):
    """The tables of one analysis."""

    x: Input
    y: Input
    weights: Input | None
    confounds: Input | None

    @property
    def tables(self) -> tuple[Table, Table, Table | None, Table | None]:
        x, y, weights, confounds = self
        return x.table, y.table, weights and weights.table, confounds and confounds.table

    @property
    def names(self) -> dict[str, Names]:
        confounds = self.confounds and self.confounds.names
        return {"X": self.x.names, "Y": self.y.names, "confounds": confounds}

    @property
    def indexes(self) -> dict[str, Any]:
        arguments = ("X", "Y", "sample_weight", "confounds")
        return {name: item.labels for name, item in zip(arguments, self, strict=True) if item}


def read_all(
    x: Data, y: Data, weights: Data, confounds: Data, names: dict[str, Names] | None = None
) -> Inputs:
    """Read the tables, taking columns by `names` if given. `y` may already be an Input."""
    names = names or {}
    inputs = Inputs(
        read(x, "X", names.get("X")),
        y if isinstance(y, Input) else read(y, "Y", names.get("Y")),
        None if weights is None else read_weights(weights),
        None if confounds is None else read(confounds, "confounds", names.get("confounds")),
    )
    require_aligned(inputs.indexes)
    return inputs
