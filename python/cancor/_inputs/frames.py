"""Data frames and series of any library, through narwhals. Imported only when one is met."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from cancor._inputs.arrays import CATEGORIES, EPSILONS, LabelsError, read_array
from cancor._inputs.table import Input, positions
from cancor._types import Array, Data, Floats, Names


def wrap(value: Data, argument: str) -> Any:
    """Return a narwhals frame or series, or None if the value is neither."""
    if nw.dependencies.is_pandas_dataframe(value) and not value.columns.is_unique:
        repeated = value.columns[value.columns.duplicated()][0]
        raise ValueError(f"{argument} has several columns named {repeated!r}; rename or drop one")
    if (arrow := nw.dependencies.get_pyarrow()) is not None:
        if isinstance(value, arrow.RecordBatch):
            value = arrow.table(value)
        elif isinstance(value, arrow.Array):
            value = arrow.chunked_array([value])
    frame = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame; collect it first")
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def _refuse(argument: str, name: Hashable, dtype: Any) -> TypeError:
    place = f"column {name!r} of {argument} has type {dtype}"
    if dtype in (nw.Categorical, nw.Enum):
        return LabelsError(f"{place}, so it holds {CATEGORIES}, or leave it out")
    if dtype == nw.String:
        return LabelsError(f"{place}; convert it to numbers, or one-hot encode it, or leave it out")
    remedy = "a number, such as days since a start" if dtype.is_temporal() else "real numbers"
    return TypeError(f"{place}; convert it to {remedy}, or leave it out")


def names_of_series(name: Hashable) -> Names:
    if name is None or (isinstance(name, str) and not name):
        return None
    return (name.item() if isinstance(name, np.number) else name,)


def _read_series(series: Any, argument: str, columns: Names) -> Input:
    """Read a column, or the row that `columns` show it to be."""
    index, name = nw.maybe_get_index(series), series.name
    several = columns is not None and len(columns) > 1
    only = columns[0] if columns and isinstance(columns[0], str) else name
    if columns and index is not None and (several or (only != name and only in index)):
        row = series.to_native().to_numpy()[positions(list(index), columns, argument)]
        return Input(read_array(row, argument).values, names=columns)
    named = names_of_series(name) is not None and not several
    column = read(
        (series if named else series.alias("0")).to_frame(), argument, columns if named else None
    )
    flat = columns is None or several
    return column._replace(
        values=column.values[:, 0] if flat else column.values, names=column.names if named else None
    )


def read(frame: Any, argument: str, columns: Names) -> Input:
    if isinstance(frame, nw.Series):
        return _read_series(frame, argument, columns)
    index = nw.maybe_get_index(frame)
    names: Sequence[Hashable] = tuple(frame.columns)
    if columns is not None and columns != names:
        frame, names = frame[:, positions(names, columns, argument)], columns
    schema = frame.schema
    for name, dtype in schema.items():
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object, nw.Unknown)):
            raise _refuse(argument, name, dtype)
    dtypes = schema.dtypes()
    if len(set(dtypes)) == 1 and dtypes[0].is_float() and index is None:
        return Input(frame.to_numpy(), None, names, frame.implementation, index)
    values, epsilons = np.empty(frame.shape, order="F"), np.zeros(len(names))
    for j, column in enumerate(frame.iter_columns()):
        plain = read_array(column.to_numpy(), f"column {names[j]!r} of {argument}").values
        values[:, j] = plain
        epsilons[j] = EPSILONS.get(plain.dtype.char, 0.0)
    return Input(
        values,
        epsilons if epsilons.any() else None,
        names,
        frame.implementation,
        index,
    )


@lru_cache(maxsize=16)
def _builder(backend: Any, names: tuple[str, ...]) -> Callable[[Floats, Any], Any]:
    """Return what makes a frame with these columns from values and an index."""
    library = backend.to_native_namespace()
    columns, places = library.Index(names), np.arange(len(names))
    if library.__name__ != "pandas" or int(library.__version__.partition(".")[0]) < 3:
        return lambda values, index: library.DataFrame(values, index, columns.view(), copy=False)
    # The usual constructor's checks take longer than scoring a row.
    build = import_module("pandas.api.internals").create_dataframe_from_blocks
    return lambda values, index: build([(values.T, places)], index.view(), columns.view())


def like(source: Input, values: Floats, names: Sequence[Hashable]) -> Any:
    """Return `values` as the kind of frame that `source` was, with its index."""
    backend = source.backend
    if source.labels is None:
        return nw.from_numpy(values, [str(name) for name in names], backend=backend).to_native()
    if set(map(type, names)) == {str}:  # Other labels can be equal yet differ in type.
        return _builder(backend, tuple(names))(values, source.labels)
    return backend.to_native_namespace().DataFrame(values, source.labels, list(names), copy=False)


def from_columns(columns: dict[str, Array], backend: Any) -> Any:
    plain = {name: v.tolist() if v.dtype.kind == "O" else v for name, v in columns.items()}
    return nw.from_dict(plain, backend=backend).to_native()
