"""All the tables of one analysis: read together, checked against each other, named in errors."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from cancor._errors import DegenerateError, Place
from cancor._inputs.arrays import LabelsError
from cancor._inputs.empty import blanked, missing_throughout, without_empty
from cancor._inputs.reading import is_field, read
from cancor._inputs.table import UNKNOWN, Columns, Input, Schema, require_aligned
from cancor._types import Array, Data, Table


class Inputs(NamedTuple):
    x: Input
    y: Input
    weights: Input | None = None
    confounds: Input | None = None

    @property
    def tables(self) -> tuple[Table, Table, Table | None, Table | None]:
        x, y, weights, confounds = self
        return x.table, y.table, weights and weights.table, confounds and confounds.table

    @property
    def schema(self) -> Schema:
        confounds = self.confounds.columns if self.confounds else UNKNOWN["confounds"]
        return {"X": self.x.columns, "Y": self.y.columns, "confounds": confounds}

    def items(self) -> list[tuple[str, Input]]:
        arguments = ("X", "Y", "sample_weight", "confounds")
        return [(name, item) for name, item in zip(arguments, self, strict=True) if item]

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
    elif missing == "drop":
        sides = without_empty(sides[0]), without_empty(sides[1])
    if dim is None and sides[0].row_dims:
        dim = sides[0].row_dims[0]
    inputs = Inputs(
        *sides,
        None if weights is None else _read_weights(weights, dim),
        None if confounds is None else read_confounds(confounds, fitted["confounds"], dim),
    )
    require_aligned(inputs.indexes)
    return inputs


def _column_name(source: Input, column: int) -> str:
    if source.levels is not None:
        from cancor._inputs.categories import source_columns

        column = int(source_columns(source.levels)[column])
    return repr(column if source.names is None else source.names[column])


def _hint(error: ValueError, place: Place, tables: Mapping[str, Input], fitting: bool) -> str:
    """Return a likely cause that the core cannot see."""
    message: str = error.args[0]
    if fitting and ("NaN" in message or "samples to use" in message):
        for argument, source in tables.items():
            empty = missing_throughout(source.values)
            if empty is not None and source.rows > 1 and place.argument in ("", argument):
                name = _column_name(source, int(empty.nonzero()[-1][0]))
                ignored = argument in "XY" and not empty.all(axis=-1).any()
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
        if groups is not None and place.problem >= 0:
            label = groups[place.problem : place.problem + 1].tolist()[0]
            label = str(groups[place.problem]) if groups.dtype.kind in "mM" else label
            message = f"group {label!r}" + message.removeprefix(f"problem {place.problem}")
        before, _, after = message.rpartition(f"row {place.row}, column {place.column}")
        if before and place.argument in tables:
            column = _column_name(tables[place.argument], place.column)
            message = f"{before}row {place.row}, column {column}{after}"
        error.args = (message + _hint(error, place, tables, self._fitting),)
