"""pandas and polars objects of plain numbers, read directly: wrapping costs more than a small fit.

Each reader returns None for whatever is not plain, and leaves that to `frames`.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from cancor._inputs.arrays import EPSILONS
from cancor._inputs.frames import names_of_series
from cancor._inputs.table import Input, positions
from cancor._types import Data, Names

#: Up to so many values, listing the types of a pandas frame costs more than converting it.
_SMALL = 5000
_PANDAS, _POLARS = nw.Implementation.PANDAS, nw.Implementation.POLARS


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


_last_names: list[tuple[Any, Names]] = [(None, None)]


def _names_in(index: Data) -> Names:
    """Return an index's labels, or None if they repeat. An index never changes its labels."""
    known, names = _last_names[0]
    if index is not known and not (known is not None and index.is_(known)):
        names = tuple(index.tolist()) if index.is_unique else None
        _last_names[0] = index, names
    return names


def _pandas_frame(frame: Data, argument: str, columns: Names) -> Input | None:
    if (names := _names_in(frame.columns)) is None:
        return None
    index, values = frame.index, None
    if columns is not None and columns != names:
        frame, names = frame.iloc[:, positions(names, columns, argument)], columns
    if len(names) > 1 and len(index) * len(names) <= _SMALL:
        values = frame.to_numpy()
        # A read-only array shares the frame's memory, so all the columns have its type.
        if not values.flags.writeable and _is_plain(values.dtype):
            return Input(values, None, names, _PANDAS, index)
    dtypes = frame.dtypes.tolist()
    distinct, epsilons = set(dtypes), None
    if not all(map(_is_plain, distinct)):
        return None
    if values is None or (len(distinct) > 1 and values.dtype != np.float64):
        values = frame.to_numpy(None if len(distinct) == 1 else np.float64)
    if len(distinct) > 1 and any(dtype.char in EPSILONS for dtype in distinct):
        epsilons = np.array([EPSILONS.get(dtype.char, 0.0) for dtype in dtypes])
    return Input(values, epsilons, names, _PANDAS, index)


def _polars_frame(frame: Data, argument: str, columns: Names) -> Input | None:
    names: Sequence[Hashable] = tuple(frame.columns)
    polars = nw.dependencies.get_polars()
    if columns is not None and columns != names:
        frame, names = frame[:, positions(names, columns, argument)], columns
    kinds = set(map(type, frame.dtypes))
    # Beside Float64, integers and their nulls become that too.
    widened = {polars.Float64, polars.Int64, polars.Int32, polars.Int16, polars.Int8}
    if kinds == {polars.Float32} or (polars.Float64 in kinds and kinds <= widened):
        return Input(frame.to_numpy(), None, names, _POLARS)
    return None


def _column(series: Data, columns: Names, backend: object, index: object) -> Input | None:
    names = names_of_series(series.name)
    if columns is None:
        return Input(series.to_numpy(), None, names, backend, index)
    if columns == names:
        return Input(series.to_numpy()[:, None], None, names, backend, index)
    return None


def _pandas_series(series: Data, _: str, columns: Names) -> Input | None:
    values = series._values  # The public accessors make a view, at twice the cost of scoring it.
    if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
        return None
    if columns is not None and len(values) == len(columns) > 1:
        is_row = _names_in(series.index) == columns
        return Input(values, None, columns) if is_row else None
    return _column(series, columns, _PANDAS, series.index)


def _polars_series(series: Data, _: str, columns: Names) -> Input | None:
    return _column(series, columns, _POLARS, None) if series.dtype.is_float() else None


#: By the library and the name of the type.
READERS: dict[tuple[str, str], Callable[[Data, str, Names], Input | None]] = {
    ("pandas", "DataFrame"): _pandas_frame,
    ("pandas", "Series"): _pandas_series,
    ("polars", "DataFrame"): _polars_frame,
    ("polars", "Series"): _polars_series,
}
