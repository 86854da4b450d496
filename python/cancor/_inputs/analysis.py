"""All the tables of one analysis: read together, checked against each other, named in errors."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from cancor._errors import DegenerateError, Place
from cancor._inputs.arrays import LabelsError
from cancor._inputs.empty import blanked, missing_throughout, without_empty
from cancor._inputs.reading import is_field, read
from cancor._inputs.table import UNKNOWN, Columns, Input, Schema, require_aligned
from cancor._native import core
from cancor._types import Array, Data, Table


class Inputs(NamedTuple):
    x: Input
    y: Input
    weights: Input | None = None
    confounds: Input | None = None
    further: tuple[Input, ...] = ()  # Views after the first two.
    titles: tuple[Hashable, ...] = ()  # Of all the views, if they were given as such.

    @property
    def tables(self) -> tuple[Table, Any, Table | None, Table | None]:
        x, y, weights, confounds, further, _ = self
        rest = [view.table for view in (y, *further)] if further else y.table
        return x.table, rest, weights and weights.table, confounds and confounds.table

    @property
    def views(self) -> tuple[Input, ...]:
        return self.x, self.y, *self.further

    @property
    def sets(self) -> tuple[tuple[Hashable, int], ...]:
        return tuple(zip(self.titles, (view.cols for view in self.views), strict=False))

    def schema(self, options: core.Options) -> Schema:
        """Return what a model fitted with these options remembers of the columns."""
        sides = [self.x.columns, self.y.columns]
        if options.fill_missing or options.has_lags:
            lags = (tuple(features.lags) or None for features in options.features)
            sides = [side._replace(lags=next(lags), fills=options.fill_missing) for side in sides]
        for i, side in enumerate(sides if options.window else ()):
            sides[i] = side._replace(empty=None if side.empty is None else side.empty[..., None, :])
        confounds = self.confounds.columns if self.confounds else UNKNOWN["confounds"]
        if not self.titles:
            return {"X": sides[0], "Y": sides[1], "confounds": confounds}
        views = {
            f"view {i}": view.columns._replace(title=title, fills=options.fill_missing)
            for i, (title, view) in enumerate(zip(self.titles, self.views, strict=True))
        }
        return {**UNKNOWN, "confounds": confounds, **views}

    def items(self) -> list[tuple[str, Input]]:
        names = [f"view {title!r}" for title in self.titles] or ["X", "Y"]
        arguments = zip(
            (*names, "sample_weight", "confounds"), (*self.views, *self[2:4]), strict=True
        )
        return [(name, item) for name, item in arguments if item]

    @property
    def indexes(self) -> dict[str, Any]:
        return {name: item.labels for name, item in self.items()}


def _dimension_in(value: Data, dim: Hashable) -> Hashable:
    return dim if dim in getattr(value, "dims", ()) else None


def _read_weights(value: Data, dim: Hashable) -> Input:
    """Read weights (..., n) as a table (..., n, 1)."""
    weights = read(value, "sample_weight", None, _dimension_in(value, dim))
    if weights.backend is None and weights.row_dims is None:
        return Input(weights.values[..., None])
    if weights.values.shape[1:] not in ((), (1,)):
        raise ValueError("sample_weight has several columns; give one weight for each row")
    return weights


def read_confounds(value: Data, known: Columns, dim: Hashable = None) -> Input:
    if isinstance(value, tuple) and any(hasattr(item, "shape") and item.shape for item in value):
        raise TypeError(
            "confounds is a tuple of arrays, but confounds are taken from both sides alike; join "
            "them as the columns of one table, with numpy.column_stack"
        )
    if known.levels is None:
        try:
            confounds = read(value, "confounds", known.names, _dimension_in(value, dim))
        except LabelsError:
            if known.names is not None:
                raise
        else:
            if isinstance(value, tuple) and confounds.values.ndim > 2:
                read_confounds(tuple(confounds.values), known)
            return confounds
    from cancor._inputs.categories import read_categories

    return read_categories(value, known)


def _read_row_data(
    weights: Data, confounds: Data, fitted: Schema, dim: Hashable
) -> tuple[Input | None, Input | None]:
    return (
        None if weights is None else _read_weights(weights, dim),
        None if confounds is None else read_confounds(confounds, fitted["confounds"], dim),
    )


def _row_dimension(x: Data, y: Data, fitted: Schema) -> Hashable:
    """Return the dimension that holds the rows of a field, where the user has not named it."""
    if fitted["X"].names is not None and fitted["Y"].names is not None:
        return None  # The fitted columns show it.
    if isinstance(y, Input) and y.row_dims and y.row_dims[0] in getattr(x, "dims", ()):
        return y.row_dims[0]
    if is_field(x) and is_field(y):
        from cancor._inputs.fields import shared_dimension

        return shared_dimension(x, y)
    if fitted["X" if is_field(x) else "Y"].names is not None:
        return None
    return next(iter((x if is_field(x) else y).dims), None)


def read_all(
    x: Data,
    y: Data,
    weights: Data,
    confounds: Data,
    fitted: Schema = UNKNOWN,
    *,
    dim: Hashable = None,
    missing: str = "raise",
) -> Inputs:
    """Read the tables, with the columns that were `fitted`. `y` may already be an Input."""
    if is_field(x) or is_field(y):
        dim = _row_dimension(x, y, fitted) if dim is None else dim
    elif dim is not None and not (isinstance(y, Input) and y.row_dims):
        raise ValueError(f"dim is {dim!r}, but it applies to xarray inputs only; leave it out")
    sides = (
        read(x, "X", fitted["X"].names, dim),
        y if isinstance(y, Input) else read(y, "Y", fitted["Y"].names, dim),
    )
    if fitted is not UNKNOWN:
        sides = blanked(sides[0], fitted["X"].empty), blanked(sides[1], fitted["Y"].empty)
    elif missing != "raise":
        sides = without_empty(sides[0]), without_empty(sides[1])
    if dim is None and sides[0].row_dims:
        dim = sides[0].row_dims[0]
    inputs = Inputs(
        *sides,
        *_read_row_data(weights, confounds, fitted, dim),
    )
    require_aligned(inputs.indexes)
    return inputs


def read_views(
    views: Mapping[Hashable, Data],
    weights: Data,
    confounds: Data,
    fitted: Schema = UNKNOWN,
    *,
    dim: Hashable = None,
    missing: str = "raise",
) -> Inputs:
    if len(views) < 2:
        raise ValueError(f"views has {len(views)} table{'s' * (not views)}; it needs at least two")
    tables = []
    for i, (title, value) in enumerate(views.items()):
        known, name = fitted.get(f"view {i}", Columns()), f"view {title!r}"
        table = read(value, name, known.names, _dimension_in(value, dim))
        tables.append(blanked(table, known.empty) if missing == "raise" else without_empty(table))
        if table.values.ndim > 2 or not table.cols:
            raise ValueError(f"{name} has shape {table.values.shape}; it must be rows x columns")
        if table.rows != tables[0].rows:
            raise ValueError(
                f"{name} has {table.rows} rows but the first view has {tables[0].rows}; rows are "
                "observations, and each needs the same ones"
            )
    inputs = Inputs(
        tables[0],
        tables[1],
        *_read_row_data(weights, confounds, fitted, dim),
        tuple(tables[2:]),
        tuple(views),
    )
    require_aligned(inputs.indexes)
    return inputs


def _in_views(message: str, place: Place, inputs: Inputs) -> tuple[str, Place]:
    """Speak of views by name, where the core has numbered them or joined them as its Y."""
    message = re.sub(r"view (\d+)", lambda found: f"view {inputs.titles[int(found[1])]!r}", message)
    if place.argument not in ("X", "Y"):
        return message, place
    view, column = int(place.argument == "Y"), place.column
    while column >= inputs.views[view].cols:
        view, column = view + 1, column - inputs.views[view].cols
    name = f"view {inputs.titles[view]!r}"
    message = message.replace(f", column {place.column};", f", column {column};")
    return message.replace(f"{place.argument} has", f"{name} has", 1), place._replace(
        argument=name, column=column
    )


def _column_name(source: Input, column: int) -> str:
    if source.levels is not None:
        from cancor._inputs.categories import source_columns

        column = int(source_columns(source.levels)[column])
    width = source.cols if source.names is None else len(source.names)
    lag, column = (
        divmod(column, width) if source.values.ndim > 1 and not source.levels else (0, column)
    )
    name = repr(column if source.names is None else source.names[column])
    return name + " (of an earlier or later row, through a lag)" * (lag > 0)


def _hint(error: ValueError, place: Place, tables: Mapping[str, Input], fitting: bool) -> str:
    """Return a likely cause that the core cannot see."""
    message: str = error.args[0]
    if fitting and ("NaN" in message or "samples to use" in message):
        for argument, source in tables.items():
            empty = missing_throughout(source.values)
            if empty is not None and source.rows > 1 and place.argument in ("", argument):
                name = _column_name(source, int(empty.nonzero()[-1][0]))
                ignored = (
                    argument not in ("confounds", "sample_weight") and not empty.all(axis=-1).any()
                )
                remedy = (
                    'missing="drop" gives such columns no weight' if ignored else "leave it out"
                )
                return f". Column {name} of {argument} is missing in every row; {remedy}"
    if "X" in tables and "Y" in tables:
        (n, p), (m, q) = ((*tables[side].values.shape[-2:], 1)[:2] for side in "XY")
        unequal = "rows but Y has" in message and (p in (m, q) or q == n)
        if unequal or (isinstance(error, DegenerateError) and p == q > n):
            return ". If the variables are in rows, as in channels x time, pass the transpose"
    return ""


class explained:
    """Puts names, and likely causes, into any error that the core raises within it."""

    __slots__ = ("_fitting", "_groups", "_tables")

    def __init__(
        self,
        tables: Inputs | Mapping[str, Input],
        groups: Array | None = None,
        fitting: bool = True,
    ) -> None:
        self._tables, self._groups, self._fitting = tables, groups, fitting

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, ValueError) or (place := vars(error).get("place")) is None:
            return
        tables, groups = dict(self._tables.items()), self._groups
        message: str = error.args[0]
        if isinstance(self._tables, Inputs) and self._tables.titles:
            message, place = _in_views(message, place, self._tables)
        if groups is not None and place.problem >= 0:
            label = groups[place.problem : place.problem + 1].tolist()[0]
            label = str(groups[place.problem]) if groups.dtype.kind in "mM" else label
            message = f"group {label!r}" + message.removeprefix(f"problem {place.problem}")
        before, _, after = message.rpartition(f"row {place.row}, column {place.column}")
        if before and place.argument in tables:
            column = _column_name(tables[place.argument], place.column)
            message = f"{before}row {place.row}, column {column}{after}"
        error.args = (message + _hint(error, place, tables, self._fitting),)
