"""Data frames and series of any library, through narwhals. Imported only when one is met."""

from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import Any

import narwhals as nw
import numpy as np

from cancor._inputs import EPSILONS, Input, as_array
from cancor._types import Array, Data, Floats, Names, as_text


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


def positions(present: Sequence[Hashable], wanted: Sequence[Hashable], argument: str) -> list[int]:
    """Find columns by name. Names are compared as text where they do not match as they are."""
    place: dict[Hashable, int] = {as_text(name): i for i, name in enumerate(present)}
    place |= {name: i for i, name in enumerate(present)}
    absent = [name for name in wanted if name not in place and as_text(name) not in place]
    if absent:
        listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
        raise ValueError(
            f"{argument} is missing the column{'s' * (len(absent) > 1)} {listed}; "
            "columns are matched by name, so pass all those that were fitted"
        )
    return [place[name if name in place else as_text(name)] for name in wanted]


def _refuse(argument: str, name: Hashable, dtype: Any) -> TypeError:
    if dtype.is_temporal():
        remedy = "convert it to a number, such as days since a start"
    elif dtype in (nw.String, nw.Categorical, nw.Enum):
        remedy = "convert it to numbers, or one-hot encode it"
    else:
        remedy = "convert it to real numbers"
    return TypeError(f"column {name!r} of {argument} has type {dtype}; {remedy}, or leave it out")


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
        return Input(as_array(row, argument), names=columns)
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
    names = tuple(frame.columns)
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
        plain = as_array(column.to_numpy(), f"column {names[j]!r} of {argument}")
        values[:, j] = plain
        epsilons[j] = EPSILONS.get(plain.dtype.char, 0.0)
    return Input(
        values,
        epsilons if epsilons.any() else None,
        names,
        frame.implementation,
        index,
    )


def read_labels(frame: Any, argument: str) -> tuple[Array, Array, Any]:
    """Return the labels, which of them are null, and their pandas index."""
    if isinstance(frame, nw.DataFrame):
        if frame.shape[1] != 1:
            raise ValueError(
                f"{argument} has {frame.shape[1]} columns; give one label for each row"
            )
        frame = frame[:, 0]
    return frame.to_numpy(), frame.is_null().to_numpy().astype(bool), nw.maybe_get_index(frame)


_library_of = cache(nw.Implementation.to_native_namespace)


@lru_cache(maxsize=16)
def _index_of(library: Any, names: tuple[str, ...]) -> Any:
    return library.Index(names)


def like(source: Input, values: Floats, names: tuple[Hashable, ...]) -> Any:
    """Return `values` as the kind of frame that `source` was, with its index."""
    backend = source.backend
    if source.labels is not None:
        library = _library_of(backend)
        all_text = set(map(type, names)) == {str}  # Other labels can be equal yet differ in type.
        columns = _index_of(library, names).view() if all_text else list(names)
        return library.DataFrame(values, index=source.labels, columns=columns, copy=False)
    return nw.from_numpy(values, [str(name) for name in names], backend=backend).to_native()


def from_columns(columns: dict[str, Array], backend: Any) -> Any:
    plain = {name: v.tolist() if v.dtype.kind == "O" else v for name, v in columns.items()}
    return nw.from_dict(plain, backend=backend).to_native()
