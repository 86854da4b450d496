"""Labels of rows, such as groups, blocks and categories, as codes for the core."""

from typing import Any

import numpy as np

from cancor._inputs.arrays import is_null, unwrapped
from cancor._inputs.reading import as_frame, row_labels
from cancor._inputs.table import require_aligned
from cancor._types import Array, Codes, Data


def sorted_codes(values: Array, argument: str) -> tuple[Array, Codes]:
    """As numpy.unique with its inverse, but sorting only the distinct labels."""
    if values.dtype.kind in "iu" and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low < 4 * values.size and high < 2**63:
            offsets = values.astype(np.intp) - low
            present = np.zeros(high - low + 1, dtype=bool)
            present[offsets] = True
            codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
            return (np.flatnonzero(present) + low).astype(values.dtype), codes
    if values.dtype.kind in "OUST":
        items = values.tolist()
        try:
            distinct = sorted(set(items))
        except TypeError as error:
            raise TypeError(
                f"{argument} mixes labels that cannot be sorted; give them one type"
            ) from error
        code_of = {label: code for code, label in enumerate(distinct)}
        codes = np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))
        return np.fromiter(distinct, values.dtype, len(distinct)), codes
    labels, codes = np.unique(values, return_inverse=True)
    return labels, codes


def labels_in(value: Data, argument: str) -> tuple[Array, Array]:
    """Return the labels of one column, and which of them are missing."""
    frame = as_frame(value, argument)
    if frame is not None:
        if len(frame.shape) == 2 and frame.shape[1] != 1:
            raise ValueError(
                f"{argument} has {frame.shape[1]} columns; give one label for each row"
            )
        series = frame if len(frame.shape) == 1 else frame[:, 0]
        values, absent = series.to_numpy(), series.is_null().to_numpy().astype(bool)
        return values, absent | is_null(values) if values.dtype.kind == "f" else absent
    if isinstance(value, list | tuple) and len(set(map(type, value))) > 1:
        value = np.fromiter(value, object)  # NumPy would make 1 and "1" the same label.
    values = unwrapped(value, argument)[0]
    return np.asarray(values), is_null(values)


def read_labels(
    value: Data, argument: str, rows: int, indexes: dict[str, Any]
) -> tuple[Array, Codes]:
    """Return the sorted distinct labels, and each row's place among them."""
    values, absent = labels_in(value, argument)
    require_aligned(indexes | {argument: row_labels(value)})
    if values.shape != (rows,):
        raise ValueError(
            f"{argument} has shape {values.shape} but X has {rows} rows; "
            "give one label for each row"
        )
    if absent.any():
        raise ValueError(
            f"{argument} has a missing label at row {absent.argmax()}; label or drop that row"
        )
    return sorted_codes(values, argument)
