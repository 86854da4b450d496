"""Errors, and the places that the core reports in them."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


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


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'this part of cancor needs {module}: install the extra "cancor[{extra}]"'
        ) from error
