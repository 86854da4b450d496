"""Chooses the reader for whatever an argument is."""

import numbers
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from cancor._inputs.arrays import EPSILONS, is_instance, ragged, read_array
from cancor._inputs.table import Input
from cancor._types import Data, Names


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith(("dask.", "dask_expr."))


def is_field(value: object) -> bool:
    return is_instance(value, "xarray", "DataArray")


@cache
def frame_tools() -> Any:
    """Return the module for frames, which loads narwhals; an import statement is slower."""
    return import_module("cancor._inputs.frames")


def as_frame(value: Data, argument: str) -> Any:
    """Return a narwhals frame or series, or None for anything else that can be read."""
    if isinstance(value, np.ndarray | list | tuple):
        return None
    if is_dask(value):
        raise TypeError(
            f"{argument} is a Dask collection, which this call would have to gather; "
            "call .compute() on it first, or give fit X and Y as Dask arrays or frames"
        )
    if is_instance(value, "xarray", "Dataset"):
        raise TypeError(
            f"{argument} is an xarray Dataset; pick one variable, or join them with .to_dataarray()"
        )
    from cancor._inputs import frames

    return frames.wrap(value, argument)


def _would_lose_something(items: Sequence[Data]) -> bool:
    """Whether stacking the items in NumPy would drop names, masks or the width of their types."""
    kinds = set(map(type, items))
    if all(issubclass(kind, list | tuple) for kind in kinds):
        nested = bool(items and items[0]) and not isinstance(items[0][0], numbers.Number | str)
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
        raise ragged(argument)
    values = read_array([part.values for part in parts], argument).values
    coarsest = np.zeros(values.shape[-1])
    for part in parts:
        own = EPSILONS.get(part.values.dtype.char, 0.0) if part.epsilons is None else part.epsilons
        coarsest = np.maximum(coarsest, own)
    labels = None if is_row else [part.labels for part in parts]
    return Input(values, coarsest if coarsest.any() else None, names, None, labels)


@lru_cache(maxsize=32)
def plain_reader(kind: type) -> Callable[[Data, str, Names], Input | None] | None:
    library = kind.__module__.partition(".")[0]
    if library not in ("pandas", "polars"):
        return None
    from cancor._inputs.plain_frames import READERS

    return READERS.get((library, kind.__name__))


def read(value: Data, argument: str, columns: Names = None, dim: Hashable = None) -> Input:
    """Read a table. Where its columns have labels, take `columns` by them, if they are given."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype.isbuiltin != 2:
        return Input(value) if value.ndim else read_array(value, argument)
    reader = plain_reader(type(value))  # type: ignore[arg-type]
    if reader and (plain := reader(value, argument, columns)):
        return plain
    if isinstance(value, list | tuple) and _would_lose_something(value):
        return _read_items(value, argument, columns)
    if is_field(value):
        from cancor._inputs import fields

        return fields.read(value, argument, columns, dim)
    frame = as_frame(value, argument)
    if frame is None:
        return read_array(value, argument)
    from cancor._inputs import frames

    return frames.read(frame, argument, columns)


def row_labels(value: Data) -> Any:
    """Return the pandas index of a frame, a series or a field's first dimension, or None."""
    if is_field(value):
        return value.indexes.get(next(iter(value.dims), None))
    labelled = is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series")
    return value.index if labelled else None
