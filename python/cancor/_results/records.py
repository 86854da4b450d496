"""Named access to the flat records that the core writes."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from cancor._inputs import Schema
from cancor._native import core
from cancor._types import Array, Fitted, Floats, frozen

_offsets = lru_cache(maxsize=256)(core.Layout.fields)

#: Beyond this many values, small fields are copied so that keeping one does not keep them all.
LARGE = 4096


def field(fitted: Fitted, name: str) -> Floats:
    """Return a read-only array with the batch axes first."""
    records = fitted[0]
    start, shape = _offsets(fitted[1])[name]
    size = math.prod(shape)
    values = records[..., start : start + size].reshape(records.shape[:-1] + shape)
    return frozen(values.copy()) if records.size > LARGE and size <= fitted[1].k else values


def counts(fitted: Fitted, name: str) -> int | Array:
    """Return a field of whole numbers, with 0 for a failed problem."""
    values = field(fitted, name)
    if values.ndim == 0:
        return 0 if np.isnan(values) else int(values)
    return frozen(np.nan_to_num(values).astype(np.int64))


def has_field(fitted: Fitted, name: str) -> bool:
    return name in _offsets(fitted[1])


def to_fields(fitted: Fitted) -> dict[str, Floats]:
    return {name: field(fitted, name) for name in _offsets(fitted[1])}


def pack(fitted: Fitted, schema: Schema, groups: Array | None = None) -> tuple[Any, ...]:
    """Return the arguments of `unpack`, of which the first alone is what a file holds."""
    from cancor._results import storage

    kind = "MultiResult" if has_field(fitted, "sets") else "Result"
    return storage.pack(kind, to_fields(fitted), schema, groups), storage.names_in(schema), groups


def unpack(*packed: Any) -> tuple[Fitted, Schema, Array | None]:
    from cancor._results import storage

    arrays, schema, groups = storage.unpack(*packed)
    records, layout = from_fields(arrays)
    sizes = {f"view {i}": int(own[0]) for i, own in enumerate(arrays.get("sets", ()))}
    if sizes and (sizes["view 0"], sum(sizes.values())) != (layout.p, layout.p + layout.q):
        raise ValueError("the views do not fit the columns")
    storage.check_schema(
        schema, sizes | {"X": layout.p, "Y": layout.q, "confounds": layout.confounds}
    )
    if groups is not None and groups.shape != records.shape[:-1]:
        raise ValueError("the groups do not fit the batch")
    return (records, layout), schema, groups if groups is None else frozen(groups)


def from_fields(fields: Mapping[str, Array]) -> Fitted:
    *batch, p, k = fields["x_weights"].shape
    sizes = (p, fields["y_weights"].shape[-2], k, fields["confound_mean"].shape[-1])
    if not 1 <= k <= min(sizes[:2]):
        raise ValueError("the number of components does not fit the columns")
    layout, parts = (
        core.Layout(
            *sizes,
            cross_loadings=(
                "x_feature_cross_loadings" if "x_kernel" in fields else "x_cross_loadings"
            )
            in fields,
            sparse="x_sparse_weights" in fields,
            sets=len(fields.get("sets", ())),
            kernel_inputs=[fields[f"{s}_mean"].shape[-1] * (f"{s}_kernel" in fields) for s in "xy"],
        ),
        [],
    )
    for name, (_, shape) in sorted(_offsets(layout).items(), key=lambda item: item[1]):
        if fields[name].shape != (*batch, *shape) or fields[name].dtype.kind != "f":
            raise ValueError(f"{name} does not fit the other arrays")
        parts.append(fields[name].reshape(*batch, math.prod(shape)))
    return (frozen(np.ascontiguousarray(np.concatenate(parts, axis=-1), np.float64)), layout)
