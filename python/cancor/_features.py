"""Checks the options that say what is made of each side's columns."""

import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cancor._checks import choice, is_tuned, shown, whole_number
from cancor._native import core

NAMES = ("pca", "lags", "sparsity", "keep", "kernel", "gamma", "degree", "landmarks")
_MOST_LANDMARKS = 20_000


def _real(name: str, value: object, most: float, rule: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {shown(value)}; it must be {rule}")
    if not 0 < float(value) <= most:
        raise ValueError(f"{name} is {value}; it must be {rule}")
    return float(value)


def _pca(value: object) -> float:
    if isinstance(value, numbers.Integral):
        return whole_number("pca", value)
    share = _real("pca", value, 1, "a whole count of components, or a share of variance in (0, 1]")
    return share if share < 1 else np.inf


def _whole_numbers(name: str, value: Any) -> list[int]:
    listed = np.asarray(value if isinstance(value, list | range | np.ndarray) else None)
    if listed.ndim != 1 or not listed.size or listed.dtype.kind not in "iu":
        raise ValueError(
            f"{name} is {shown(value)}; give a list or a range of whole numbers, such as range(8), "
            "or a tuple of two of those"
        )
    if len(np.unique(listed)) < len(listed) or np.abs(listed).max() >= 2**48:
        raise ValueError(f"{name} repeats a value, or has one far beyond the rows; give each once")
    return [int(item) for item in listed]


#: The core's form of each option that can be tuned.
READERS: dict[str, Callable[[Any], float]] = {
    "pca": _pca,
    "sparsity": lambda value: _real("sparsity", value, 1, "in (0, 1]; 1 lifts the bound"),
    "keep": lambda value: whole_number("keep", value),
}


def each(name: str, value: Any, titles: Sequence[Hashable]) -> list[Any]:
    """Return an option's value for each side or view."""
    if isinstance(value, Mapping):
        if unknown := value.keys() - set(titles):
            raise ValueError(f"{name} names {unknown.pop()!r}, which is none of {list(titles)}")
        return [value.get(title) for title in titles]
    listed = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if not (isinstance(value, tuple) or (listed and name not in ("lags", "landmarks"))):
        return [value] * len(titles)
    if len(value) != len(titles):
        several = "a pair" if len(titles) == 2 else "one for each view"
        listing = "; a side's own values go in a list" * (name in ("lags", "landmarks"))
        raise ValueError(f"{name} has {len(value)} values; give one, or {several}{listing}")
    return list(value)


def features_of(given: Mapping[str, Any], ridge: core.Ridge, ridge_is_tuned: bool) -> core.Features:
    """Translate one side's options, of which those that are None have been left out."""
    out = core.Features()
    for first, second in (("sparsity", "keep"), ("sparsity", "pca"), ("keep", "pca")):
        if first in given and second in given:
            raise ValueError(f"{first} and {second} cannot be combined; choose one")
    for name in READERS.keys() & given.keys():
        setattr(out, name, 0 if is_tuned(given[name]) else READERS[name](given[name]))
    if "lags" in given:
        out.lags = _whole_numbers("lags", given["lags"])
    if "kernel" not in given:
        return out
    out.kernel = core.Kernel(1 + choice("kernel", given["kernel"], ("rbf", "poly", "linear")))
    if not (ridge.value > 0 or ridge_is_tuned):
        raise ValueError(
            'a kernel fits any rows perfectly, so it needs a positive reg, or reg="cv"'
        )
    ridge.scale = False
    if "gamma" in given:
        out.gamma = _real("gamma", given["gamma"], 1e150, "positive, or None for the median rule")
    out.degree = min(whole_number("degree", given.get("degree", 2)), 2**30)
    landmarks = given.get("landmarks", 1000)
    if isinstance(landmarks, numbers.Number):
        out.landmarks = count = whole_number("landmarks", landmarks)
    else:
        out.landmark_rows = _whole_numbers("landmarks", landmarks)
        count = len(landmarks)
    if count > _MOST_LANDMARKS:
        raise ValueError(f"landmarks asks for {count}, and the limit is {_MOST_LANDMARKS}")
    return out


def check_combination(used: set[str], given: Mapping[str, Any]) -> None:
    """Refuse options, of any sides, that make no sense together."""
    for name in used & {"sparsity", "keep"}:
        for other in used & {"kernel", "pca"}:
            raise ValueError(
                f"{name} picks original columns, so it cannot be combined with {other}"
            )
        if not given.get("scale", True):
            raise ValueError(f"{name} applies to standardised columns; leave out scale=False")
    if "kernel" not in used:
        for name in {"gamma", "degree", "landmarks"} & used:
            raise ValueError(f"{name} applies only with kernel; pass that too, or leave it out")
    for name in used & {"pca", "sparsity", "keep", "views"}:
        if given.get("solver", "auto") != "auto":
            raise ValueError(f"{name} has a method of its own; leave out solver")
