"""xarray's DataArrays: one dimension is the rows, and the others are flattened to columns."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cancor._errors import import_extra
from cancor._inputs.arrays import read_array
from cancor._inputs.grid import Grid, listed_labels
from cancor._inputs.table import Input, positions
from cancor._types import Array, Data, Names


def shared_dimension(x: Data, y: Data) -> Hashable:
    shared = [dim for dim in x.dims if dim in y.dims]
    if len(shared) == 1 or "time" in shared:
        return shared[0] if len(shared) == 1 else "time"
    raise ValueError(
        f"X has the dimensions {x.dims} and Y has {y.dims}; name the one that holds the rows of "
        "both with dim="
    )


def _grid_of(field: Data, dims: Sequence[Hashable]) -> Grid:
    sizes, variables = field.sizes, field.coords.variables
    if not any(set(coord.dims) & set(dims) for coord in variables.values()):
        return Grid({dim: sizes[dim] for dim in dims}, {}, {})
    indexes = {dim: index for dim, index in field.indexes.items() if dim in dims}
    stacks = {dim: tuple(index.names) for dim, index in indexes.items() if index.nlevels > 1}
    coords = {
        name: (tuple(coord.dims), np.array(coord.values))
        for name, coord in variables.items()
        if coord.dims and set(coord.dims) <= set(dims) and name not in stacks
    }
    return Grid({dim: sizes[dim] for dim in dims}, coords, stacks)


def _on_grid(field: Data, grid: Grid, argument: str) -> Data:
    """Put the field's cells in the order of the grid that was fitted."""
    if not grid.sizes.keys() <= set(field.dims) or field.ndim > len(grid.sizes) + 1:
        raise ValueError(
            f"{argument} has the dimensions {field.dims}; it needs those that were fitted, "
            f"{tuple(grid.sizes)}, and one more for its rows"
        )
    own = _grid_of(field, list(grid.sizes))
    for dim, size in grid.sizes.items():
        present, wanted = own.axis(dim), grid.axis(dim)
        if present is None or wanted is None:
            if own.sizes[dim] != size:
                raise ValueError(f"{argument} has {own.sizes[dim]} of {dim!r}; it needs {size}")
        elif not np.array_equal(present, wanted):
            labels = listed_labels(present), listed_labels(wanted)
            field = field.isel({dim: positions(*labels, f"{argument}, along {dim!r},")})
    return field


def read(field: Data, argument: str, columns: Names, dim: Hashable) -> Input:
    """Read a field whose rows are `dim`: by default what `columns` leave, "time" or the first."""
    if isinstance(columns, Grid):
        field, across = _on_grid(field, columns, argument), list(columns.sizes)
    elif field.ndim == 1 and dim is None and columns is not None and len(columns) > 1:
        across = list(field.dims)
    else:
        if dim is None:
            dim = "time" if "time" in field.dims else next(iter(field.dims), None)
        across = [other for other in field.dims if other != dim]
    row_dims = tuple(other for other in field.dims if other not in across)
    if dim is not None and row_dims != (dim,):
        raise ValueError(f"dim is {dim!r}, but {argument} has the dimensions {field.dims}")

    order = (*row_dims, *across)
    ordered = field if order == field.dims else field.variable.transpose(*order)
    source = read_array(ordered.data, argument)
    values, names = source.values, columns
    for key in {"_FillValue", "missing_value"} & field.attrs.keys():  # It was not decoded.
        values = np.where(np.isin(values, field.attrs[key]), np.nan, values)
    if across:
        grid = columns if isinstance(columns, Grid) else _grid_of(field, across)
        values = values.reshape(*values.shape[: len(row_dims)], len(grid))
        if columns is None or grid is columns:
            names = grid
        elif any(other in field.coords for other in across):
            values = values[..., positions(list(grid), columns, argument)]
    elif columns is None:
        names = None if field.name is None else (field.name,)
    epsilons = None if source.epsilons is None else np.full(values.shape[-1], source.epsilons[0])
    labels = field.indexes.get(row_dims[0]) if row_dims and field.coords else None
    return Input(values, epsilons if across else source.epsilons, names, None, labels, row_dims)


def to_field(
    values: Array, columns: Sequence[Hashable], dims: Sequence[Hashable], name: str
) -> Any:
    """Unflatten the last axis; the others are `dims`. Columns without a grid lie along `name`."""
    xarray = import_extra("xarray", "xarray")
    if not isinstance(columns, Grid):
        labels = np.fromiter(columns, object)
        columns = Grid({name: len(labels)}, {name: ((name,), labels)}, {})
    shaped = values.reshape(*values.shape[:-1], *columns.sizes.values())
    field = xarray.DataArray(shaped, columns.coords, (*dims, *columns.sizes)).copy(deep=False)
    return field.set_index(columns.stacks) if columns.stacks else field


def like(source: Input, values: Array, columns: Sequence[Hashable], name: str) -> Any:
    """Return `values` as a field with the rows of `source`."""
    dims = source.row_dims or ()
    field = to_field(values, columns, dims, name)
    if source.labels is None:
        return field
    if source.labels.nlevels == 1:
        return field.assign_coords({dims[0]: source.labels})
    coordinates = import_extra("xarray", "xarray").Coordinates
    return field.assign_coords(coordinates.from_pandas_multiindex(source.labels, dims[0]))
