"""Labels of rows, such as groups and blocks, as codes for the core."""

import numpy as np

from cancor._inputs import Inputs, as_frame, is_masked, require_aligned
from cancor._types import Array, Codes, Data


def _sorted_codes(values: Array) -> tuple[Array, Codes]:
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
        distinct = sorted(set(items))
        code_of = {label: code for code, label in enumerate(distinct)}
        codes = np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))
        return np.fromiter(distinct, values.dtype, len(distinct)), codes
    labels, codes = np.unique(values, return_inverse=True)
    return labels, codes


def read_labels(value: Data, argument: str, inputs: Inputs) -> tuple[Array, Codes]:
    """Return the sorted distinct labels, and each row's place among them."""
    frame = as_frame(value, argument)
    if frame is None:
        if isinstance(value, list | tuple) and len(set(map(type, value))) > 1:
            value = np.fromiter(value, object)  # NumPy would make 1 and "1" the same label.
        values = np.asarray(value)
        absent = np.ma.getmaskarray(value) if is_masked(value) else np.zeros(values.shape, bool)
    else:
        from cancor import _frames

        values, absent, index = _frames.read_labels(frame, argument)
        require_aligned(inputs.indexes | {argument: index})
    if values.shape != (inputs.x.rows,):
        raise ValueError(
            f"{argument} has shape {values.shape} but X has {inputs.x.rows} rows; "
            "give one label for each row"
        )
    try:
        if not absent.any() and values.dtype.kind in "fmMO":
            absent = values != values
            absent |= np.equal(values, np.array(None)) if values.dtype.kind == "O" else False
        if absent.any():
            raise ValueError(
                f"{argument} has a missing label at row {absent.argmax()}; label or drop that row"
            )
        return _sorted_codes(values)
    except TypeError as error:
        raise TypeError(
            f"{argument} mixes labels that cannot be sorted, or missing ones; give them one type"
        ) from error
