"""The keyword options: declared, checked, and cached in the core's form."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from cancor import _features
from cancor._checks import (
    DEFAULT_TOL,
    choice,
    is_tuned,
    penalties,
    penalty,
    shown,
    tolerance,
    whole_number,
)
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


class SummaryOptions(PenaltyOptions, total=False):
    tol: float


class CovarianceOptions(SummaryOptions, total=False):
    solver: Solver
    on_error: Literal["raise", "nan"]


class ModelOptions(SummaryOptions, ReadingOptions, total=False):
    solver: Solver
    # Each of these takes one value, or a tuple of two.
    pca: Any
    lags: Any
    sparsity: Any
    keep: Any
    kernel: Any
    gamma: Any
    degree: Any
    landmarks: Any


class BatchOptions(ModelOptions, total=False):
    on_error: Literal["raise", "nan"]


class FitOptions(BatchOptions, total=False):
    rows: Rows
    window: int | None
    step: int


class ResamplingOptions(ModelOptions, total=False):
    rows: Rows
    progress: bool | None


class Settings(NamedTuple):
    """Options that have been checked."""

    core: core.Options
    given: Mapping[str, Any]
    dim: Hashable
    missing: str
    tuned: str | None  # The option that is still to be chosen,
    tuned_sides: tuple[bool, bool]  # and for which sides.
    features: frozenset[str]  # The options in use that change the columns or the model.
    plain: bool  # Whether arrays can go straight to the core.

    def but(self, **changes: Any) -> "Settings":
        return _cached(None, {**self.given, **changes})


TUNABLE = ("reg", "pca", "sparsity", "keep")


def _translate(kind: Any, **given: Any) -> Settings:
    allowed = given.keys() if kind is None else kind.__optional_keys__
    for name in given.keys() - allowed - {"n_components", "correlations_only", "sets"}:
        raise TypeError(f"unexpected keyword argument {name!r}; the options are {sorted(allowed)}")

    def chosen(name: str, *values: str) -> int:
        return choice(name, given.get(name, values[0]), values)

    def count(name: str) -> int:
        return 0 if given.get(name) is None else whole_number(name, given[name])

    reg, scale = given.get("reg", 0.0), given.get("scale", True)
    if not isinstance(scale, bool | np.bool_):
        raise TypeError(f"scale is {shown(scale)}; it must be True or False")
    # Several views are (name, columns) pairs.
    sets = given.get("sets", ())
    titles = [name for name, _ in sets] or ["X", "Y"]
    values = {
        name: _features.each(name, given[name], titles)
        for name in _features.NAMES
        if given.get(name) is not None
    }
    used = {name for name, own in values.items() if any(value is not None for value in own)}
    _features.check_combination(used | ({"views"} if sets else set()), given)
    tuned = [name for name in used if any(map(is_tuned, values[name]))] + ["reg"] * is_tuned(reg)
    if len(tuned) > 1:
        raise ValueError(f'{" and ".join(sorted(tuned))} are both "cv"; only one can be tuned')
    if tuned and (given.get("window") or not (kind is None or "rows" in allowed)):
        raise ValueError(
            f'{tuned[0]}="cv" tunes both sides of one problem whose rows are in memory; here, give '
            f"{tuned[0]} as a number, such as one that tune has found"
        )
    for name in (
        (used & {"lags", "kernel"} or given.keys() & {"window", "on_error"}) if sets else ()
    ):
        raise ValueError(f"{name} does not apply to several views")
    if sets and tuned and tuned[0] in values and not all(map(is_tuned, values[tuned[0]])):
        raise ValueError(f'views are tuned together; pass {tuned[0]}="cv" for all of them')
    reg = 0 if tuned == ["reg"] else reg
    regs = (
        [penalty(value or 0) for value in _features.each("reg", reg, titles)]
        if sets
        else penalties(reg)
    )
    out, ridges, features = core.Options(), [core.Ridge() for _ in titles], []
    for i, (ridge, value) in enumerate(zip(ridges, regs, strict=True)):
        ridge.scale, ridge.shrinkage = bool(scale), isinstance(value, str)
        ridge.value = 0 if isinstance(value, str) else value
        own = {name: values[name][i] for name in used if values[name][i] is not None}
        features.append(_features.features_of(own, ridge, tuned == ["reg"]))
    if sets:
        out.sets = [
            core.Set(cols, *own) for (_, cols), *own in zip(sets, ridges, features, strict=True)
        ]
    else:
        out.x, out.y, out.features = ridges[0], ridges[1], features
    if "step" in given and given.get("window") is None and given["step"] != 1:
        raise ValueError("step applies only with window; pass that too, or leave it out")
    out.window, out.step = count("window"), count("step") or 1
    out.components = count("n_components")
    out.solver = core.Solver(chosen("solver", "auto", "eigh", "geneig", "svd"))
    out.tolerance = tolerance(given.get("tol", DEFAULT_TOL))
    if out.tolerance < DEFAULT_TOL and (
        used - {"lags"}
        or sets
        or kind in (SummaryOptions, CovarianceOptions)
        or given.get("solver", "auto") != "auto"
    ):
        raise ValueError(
            f"tol is {out.tolerance}, but under {DEFAULT_TOL} it can be kept only by ridge CCA of "
            'two tables in memory, with solver="auto"; leave it out'
        )
    gaps = chosen("missing", "raise", "drop", "mean")
    out.drop_missing, out.fill_missing = gaps == 1, gaps == 2
    out.mark_failures = bool(chosen("on_error", "raise", "nan"))
    out.correlations_only = given.get("correlations_only", False)
    out.execution.threads = min(count("threads"), 2**16)
    chosen("rows", "auto", "independent", "series")
    dim, missing = given.get("dim"), given.get("missing", "raise")
    plain = (
        not tuned
        and dim is None
        and not used
        and not out.fill_missing
        and not (out.mark_failures and gaps)
    )
    x, y = map(is_tuned, values[tuned[0]][:2]) if tuned and tuned[0] in values else (True, True)
    changes = frozenset(
        used
        | {name for name in ("window",) if out.window}
        | ({'missing="mean"'} if gaps == 2 else set())
    )
    return Settings(out, given, dim, missing, next(iter(tuned), None), (x, y), changes, plain)


@lru_cache(maxsize=256, typed=True)
def remembered(kind: Any, **given: Any) -> Settings:
    """At the cost of one look-up. Raises TypeError for values that would not make a safe key."""
    if any(isinstance(given.get(name), tuple) for name in _features.NAMES):
        raise TypeError  # (1, 2) equals (1.0, 2), but one is a count and the other a share.
    return _translate(kind, **given)


def _with_types(value: Any) -> tuple[type, Any]:
    return type(value), tuple(map(_with_types, value)) if type(value) in (tuple, list) else value


def _without_types(key: tuple[type, Any]) -> Any:
    kind, value = key
    return kind(map(_without_types, value)) if kind in (tuple, list) else value


@lru_cache(maxsize=256)
def _remembered_by_types(kind: Any, key: tuple[type, Any]) -> Settings:
    return _translate(kind, **dict(_without_types(key)))


def _cached(kind: type | None, given: Mapping[str, Any]) -> Settings:
    try:
        return remembered(kind, **given)
    except TypeError:
        with suppress(TypeError):
            return _remembered_by_types(kind, _with_types(list(given.items())))
    return _translate(kind, **given)


def settings(kind: type, n_components: int | None, options: Mapping[str, Any]) -> Settings:
    """Check the options of a call that takes those of `kind`."""
    return _cached(kind, {"n_components": n_components, **options})


DEFAULTS = _translate(None)
