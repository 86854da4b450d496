"""Arrays without labels: masked, sparse, tensors, lists, and types that NumPy lacks."""

import math
import numbers
import sys

import numpy as np

from cancor._inputs.table import Input
from cancor._types import Array, Data

EPSILONS = {"f": 2.0**-23, "e": 2.0**-10}  # By NumPy's type code.
_MOST_SPARSE_CELLS = 2**28

CATEGORIES = "categories, which are labels and not numbers; one-hot encode them"
_REMEDIES = {
    "c": (
        "complex numbers; pass their real and imaginary parts as separate columns only if you want "
        "that real problem: it is another analysis than complex CCA, which cancor does not do"
    ),
    "U": "text; convert it to numbers, or one-hot encode it",
    "M": "dates; convert them to numbers, such as days since a start",
    "m": "durations; convert them to numbers, such as seconds",
    "V": "structured records; use numpy.lib.recfunctions.structured_to_unstructured",
}
_REMEDIES |= {"S": _REMEDIES["U"], "T": _REMEDIES["U"]}


class LabelsError(TypeError):
    """Text or categories, where numbers were wanted."""


def is_instance(value: object, module: str, name: str) -> bool:
    """As isinstance, without importing a library that the program has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_categorical(value: object) -> bool:
    return getattr(getattr(value, "dtype", None), "name", None) == "category"


def is_null(values: Array) -> Array:
    """Mark None, NaN, NaT, pandas' NA and masked entries."""
    if values.dtype.kind not in "OT":
        return np.ma.filled(values != values, True)
    nulls = (None, np.ma.masked, getattr(sys.modules.get("pandas"), "NA", None))
    ids = set(map(id, nulls))
    marks = [id(value) in ids or value != value for value in values.flat]
    return np.array(marks, bool).reshape(values.shape)


def ragged(argument: str) -> ValueError:
    return ValueError(
        f"{argument} is ragged: its rows or problems differ in length. Give them one shape, "
        "or use fit_groups for problems with different numbers of rows"
    )


def _from_objects(values: Array, argument: str) -> Array:
    kinds = set(map(type, values.flat))
    if any(issubclass(kind, list | tuple) or kind is np.ndarray for kind in kinds):
        raise ragged(argument)
    values = np.where(is_null(values), np.nan, values)
    for kind in set(map(type, values.flat)):
        if issubclass(kind, str | bytes):
            raise LabelsError(f"{argument} holds {_REMEDIES['U']}")
        if issubclass(kind, numbers.Complex) and not issubclass(kind, numbers.Real):
            raise TypeError(f"{argument} holds {_REMEDIES['c']}")
        if not issubclass(kind, numbers.Number | np.bool_):
            raise TypeError(
                f"{argument} holds {kind.__name__} objects; the argument must be an array, "
                "a data frame or a nested list of real numbers"
            )
    return values.astype(np.float64)


def _dense(matrix: Data, argument: str) -> Array:
    if math.prod(matrix.shape) > _MOST_SPARSE_CELLS:
        raise ValueError(
            f"{argument} is a sparse matrix of shape {matrix.shape}. Centring makes it dense, and "
            f"the limit for that is {_MOST_SPARSE_CELLS:,} cells; keep fewer columns, or feed "
            "chunks of its rows to Moments"
        )
    return matrix.toarray()  # type: ignore[no-any-return]


def unwrapped(value: Data, argument: str) -> tuple[Array, float]:
    """Return the array that a container holds, with any mask, and its epsilon if it was widened."""
    if is_instance(value, "torch", "Tensor"):
        torch = sys.modules["torch"]
        value = value.detach().to_dense()
        if value.is_floating_point() and value.itemsize < 4:
            return value.float().numpy(force=True), torch.finfo(value.dtype).eps
        return value.numpy(force=True), 0.0
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return _dense(value, argument), 0.0
    try:
        values = np.asanyarray(value)  # A netCDF4 variable gives a masked array.
    except ValueError as error:
        raise ragged(argument) from error
    if values.dtype.type.__module__ == "ml_dtypes" and np.can_cast(values.dtype, np.float32):
        rounds = "float" in values.dtype.name
        epsilon = float(sys.modules["ml_dtypes"].finfo(values.dtype).eps) if rounds else 0.0
        return values.astype(np.float32), epsilon
    return values, 0.0


def read_array(value: Data, argument: str) -> Input:
    """Read real numbers, with NaN for masked entries; in place where possible."""
    if is_categorical(value):
        raise LabelsError(f"{argument} holds {CATEGORIES}")
    held, epsilon = unwrapped(value, argument)
    values = np.asarray(held)
    if values.dtype.kind == "O":
        values = _from_objects(values, argument)
    if values.dtype.kind not in "biuf":
        what = _REMEDIES.get(values.dtype.kind, f"{values.dtype} values; convert them to numbers")
        raise (LabelsError if values.dtype.kind in "UST" else TypeError)(f"{argument} holds {what}")
    if values.ndim == 0:
        raise ValueError(f"{argument} is a single value; it needs one row for each observation")
    if type(held) is not np.ndarray and np.ma.is_masked(held):
        values = np.where(np.ma.getmask(held), np.nan, values)
    width = values.shape[-1] if values.ndim > 1 else 1
    return Input(values, np.full(width, epsilon) if epsilon else None)
