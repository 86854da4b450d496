"""The keyword options: declared, checked, and cached in the core's form."""

import numbers
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from cancor._native import core
from cancor._types import Missing, Reg, Rows, Solver


class PenaltyOptions(TypedDict, total=False):
    reg: Reg
    scale: bool
    threads: int | None


class ReadingOptions(TypedDict, total=False):
    dim: Hashable
    missing: Missing
    threads: int | None


class CovarianceOptions(PenaltyOptions, total=False):
    solver: Solver
    on_error: Literal["raise", "nan"]


class ModelOptions(PenaltyOptions, ReadingOptions, total=False):
    solver: Solver


class BatchOptions(ModelOptions, total=False):
    on_error: Literal["raise", "nan"]


class FitOptions(BatchOptions, total=False):
    rows: Rows


class ResamplingOptions(ModelOptions, total=False):
    rows: Rows
    progress: bool | None


def shown(value: object) -> str:
    """Describe a bad argument without printing a user's data."""
    if getattr(value, "shape", ()) or (isinstance(value, list | tuple) and len(value) > 4):
        return f"a table or list ({type(value).__name__})"
    return repr(value)


def choice(name: str, value: object, allowed: tuple[str, ...]) -> int:
    if not isinstance(value, str) or value not in allowed:
        listed = ", ".join(f'"{option}"' for option in allowed)
        raise ValueError(f"{name} is {shown(value)}; it must be one of {listed}")
    return allowed.index(value)


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        third = name == "n_components" and (
            hasattr(value, "__len__") and not isinstance(value, str)
        )
        hint = ". To remove a third table from X and Y, pass it as confounds=" if third else ""
        raise TypeError(f"{name} is {shown(value)}; it must be a whole number{hint}")
    if not least <= int(value) < 2**62:
        raise ValueError(f"{name} is {value}; it must be at least {least} (and below 2**62)")
    return int(value)


def is_tuned(reg: object) -> bool:
    return isinstance(reg, str) and reg == "cv"


def is_pair(reg: object) -> bool:
    return isinstance(reg, tuple | list) or (isinstance(reg, np.ndarray) and reg.ndim > 0)


def _penalty(value: object) -> float | str:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, str):
        if value == "auto":
            return value
        if value == "cv":
            raise ValueError(
                'reg="cv" tunes both sides of one problem whose rows are in memory; '
                "here, give reg as a number, such as one that tune has found"
            )
        raise ValueError(f'reg is {shown(value)}; it must be a number, a pair, "auto" or "cv"')
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f'reg is {shown(value)}; it must be a number, a pair, "auto" or "cv"')
    if not float(value) >= 0:
        raise ValueError(f"reg is {value}; a penalty must not be negative or NaN: use 0 or more")
    return float(value)


def penalties(reg: Any) -> tuple[float | str, float | str]:
    """Return the penalties of X and of Y, each a number or "auto"."""
    if not is_pair(reg):
        return (_penalty(reg),) * 2
    if len(reg) != 2:
        raise ValueError(f"reg has {len(reg)} values; give one, or a pair (reg_x, reg_y)")
    return _penalty(reg[0]), _penalty(reg[1])


class Settings(NamedTuple):
    """Options that have been checked."""

    core: core.Options
    given: Mapping[str, Any]
    dim: Hashable
    missing: str
    tuned: bool  # Whether the penalties are still to be chosen.
    plain: bool  # Whether arrays can go straight to the core.

    def but(self, **changes: Any) -> "Settings":
        return _cached(None, {**self.given, **changes})


def _translate(kind: Any, **given: Any) -> Settings:
    allowed = given.keys() if kind is None else kind.__optional_keys__
    for name in given.keys() - allowed - {"n_components", "correlations_only"}:
        raise TypeError(f"unexpected keyword argument {name!r}; the options are {sorted(allowed)}")

    def chosen(name: str, *values: str) -> int:
        return choice(name, given.get(name, values[0]), values)

    def count(name: str) -> int:
        return 0 if given.get(name) is None else whole_number(name, given[name])

    reg, scale = given.get("reg", 0.0), given.get("scale", True)
    if not isinstance(scale, bool | np.bool_):
        raise TypeError(f"scale is {shown(scale)}; it must be True or False")
    tuned = is_tuned(reg) and (kind is None or "rows" in allowed)
    out = core.Options()
    for ridge, value in zip((out.x, out.y), penalties(0 if tuned else reg), strict=True):
        ridge.scale, ridge.shrinkage = bool(scale), isinstance(value, str)
        ridge.value = 0 if isinstance(value, str) else value
    out.components = count("n_components")
    out.solver = core.Solver(chosen("solver", "auto", "eigh", "geneig", "svd"))
    out.drop_missing = bool(chosen("missing", "raise", "drop"))
    out.mark_failures = bool(chosen("on_error", "raise", "nan"))
    out.correlations_only = given.get("correlations_only", False)
    out.execution.threads = min(count("threads"), 2**16)
    chosen("rows", "auto", "independent", "series")
    dim, missing = given.get("dim"), given.get("missing", "raise")
    plain = not tuned and dim is None and not (out.mark_failures and missing != "raise")
    return Settings(out, given, dim, missing, tuned, plain)


#: For hashable values, at the cost of one look-up; others raise TypeError.
remembered = lru_cache(maxsize=256, typed=True)(_translate)


def _cached(kind: type | None, given: Mapping[str, Any]) -> Settings:
    try:
        return remembered(kind, **given)
    except TypeError:
        return _translate(kind, **given)


def settings(kind: type, n_components: int | None, options: Mapping[str, Any]) -> Settings:
    """Check the options of a call that takes those of `kind`."""
    return _cached(kind, {"n_components": n_components, **options})


DEFAULTS = _translate(None)
