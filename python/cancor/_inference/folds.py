"""Reads the argument `cv`."""

import numbers
from typing import Any

import numpy as np

from cancor._checks import whole_number
from cancor._inference.analysis import NO_LABELS, Labels
from cancor._inputs import Inputs, require_aligned
from cancor._inputs.reading import row_labels
from cancor._types import Codes


def _rows(value: Any, fold: int, inputs: Inputs) -> Codes:
    rows, n = np.asarray(value), inputs.x.rows
    if rows.dtype == bool and rows.shape == (n,):
        require_aligned(inputs.indexes | {f"the mask of fold {fold}": row_labels(value)})
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(f"cv: fold {fold} must list row numbers, or be a mask of length {n}")
    return np.ascontiguousarray(rows, np.intp)


def _splits(splitter: Any, inputs: Inputs, groups: Labels) -> tuple[Any, Labels]:
    """Return a splitter's folds, and the groups that it keeps whole."""
    x, y, codes = inputs.x.values, inputs.y.values, groups.codes if groups.distinct else None
    kinds = "".join(kind.__name__ for kind in type(splitter).__mro__)
    if "Stratified" not in kinds:
        return splitter.split(x, y, codes), groups
    if codes is not None and "Group" not in kinds:
        return splitter.split(x, codes), NO_LABELS
    if y.size != len(y) or np.any(y % 1 > 0):
        remedy = "pass its splits as cv" if "Group" in kinds else "pass the classes as groups="
        raise ValueError(f"{type(splitter).__name__} needs a class for each row; {remedy}")
    return splitter.split(x, y.ravel(), codes), groups


def folds_of(cv: Any, inputs: Inputs, groups: Labels) -> dict[str, Any]:
    """Return the fields of a plan that say what the folds are."""
    if isinstance(cv, numbers.Integral):
        return {"folds": whole_number("cv", cv, least=2), "groups": groups}
    if isinstance(cv, str) and cv == "loo":
        return {"folds": 0, "groups": groups}
    if not isinstance(cv, str) and hasattr(cv, "split"):
        cv, groups = _splits(cv, inputs, groups)
    try:
        pairs = None if isinstance(cv, str) else [tuple(split) for split in cv]
    except TypeError:
        pairs = None
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            'cv must be a number of folds, "loo", a scikit-learn splitter or a list of '
            "(train, test) rows"
        )
    splits = [(_rows(a, i, inputs), _rows(b, i, inputs)) for i, (a, b) in enumerate(pairs)]
    return {"folds": len(splits), "splits": splits, "groups": groups}
