"""Errors, and the naming of the places that the core reports by number."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from cancor._types import Array, Names


class DegenerateError(ValueError):
    """The sides have so many independent columns that correlations of 1 are forced."""

    __module__ = "cancor"


class Place(NamedTuple):
    """Where the core found a fault; -1 for what does not apply."""

    argument: str
    row: int
    column: int
    problem: int


def from_core(
    message: str, degenerate: bool, argument: str, row: int, column: int, problem: int
) -> ValueError:
    error = DegenerateError(message) if degenerate else ValueError(message)
    vars(error)["place"] = Place(argument, row, column, problem)
    return error


def _name_place(error: ValueError, names: Mapping[str, Names], groups: Array | None) -> None:
    """Rewrite a message with column names and the group's label."""
    place: Place | None = vars(error).get("place")
    if place is None:
        return
    message: str = error.args[0]
    if groups is not None and place.problem >= 0:
        label = groups[place.problem : place.problem + 1].tolist()[0]
        label = str(groups[place.problem]) if groups.dtype.kind in "mM" else label
        message = f"group {label!r}" + message.removeprefix(f"problem {place.problem}")
    if place.row >= 0:
        columns = names.get(place.argument)
        column = place.column if columns is None else columns[place.column]
        before, _, after = message.rpartition(f"row {place.row}, column {place.column}")
        if before:
            message = f"{before}row {place.row}, column {column!r}{after}"
    error.args = (message,)


class named_places:
    """Puts column names, and the group's label, into any error that the core raises within it."""

    __slots__ = ("_groups", "_names")

    def __init__(self, names: Mapping[str, Names], groups: Array | None = None) -> None:
        self._names, self._groups = names, groups

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError):
            _name_place(error, self._names, self._groups)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'this part of cancor needs {module}: install the extra "cancor[{extra}]"'
        ) from error
