"""Checks of single arguments."""

import numbers
from typing import Any

import numpy as np

DEFAULT_TOL = 1e-10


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


def tolerance(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"tol is {shown(value)}; it must be a number, such as 1e-4")
    if not 0 < float(value) <= 1e-2:
        raise ValueError(f"tol is {value}; it must be above 0 and at most 0.01")
    return float(value)


def is_tuned(value: object) -> bool:
    return isinstance(value, str) and value == "cv"


def is_pair(reg: object) -> bool:
    return isinstance(reg, tuple | list) or (isinstance(reg, np.ndarray) and reg.ndim > 0)


def penalty(value: object) -> float | str:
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
        return (penalty(reg),) * 2
    if len(reg) != 2:
        raise ValueError(f"reg has {len(reg)} values; give one, or a pair (reg_x, reg_y)")
    return penalty(reg[0]), penalty(reg[1])
