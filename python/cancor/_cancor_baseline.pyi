"""The extension module. The builds for other instruction sets have the same interface."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from cancor._types import Codes, Fitted, Floats, Table

_Ridge = tuple[float, bool, bool]
_Progress = Callable[[int], None] | None

version: str
eigen: str
compiler: str
instruction_set: str

class Options:
    def __init__(
        self,
        components: int,
        x: _Ridge,
        y: _Ridge,
        solver: int,
        drop_missing: bool,
        mark_failures: bool,
        correlations_only: bool,
        threads: int,
        /,
    ) -> None: ...

def default_threads() -> int: ...
def offsets(
    p: int, q: int, k: int, confounds: int, /
) -> dict[str, tuple[int, tuple[int, ...]]]: ...

# The fitting functions return Fitted, or Floats for correlations only. Those that take `object`
# return None where it is not an array of real numbers.
def fit(
    x: object, y: object, weights: Table | None, confounds: Table | None, options: Options, /
) -> Any: ...
def fit_groups(
    x: Table,
    y: Table,
    weights: Table | None,
    confounds: Table | None,
    codes: Codes,
    count: int,
    options: Options,
    /,
) -> Fitted: ...
def fit_cov(xx: Table, yy: Table, xy: Table, n_samples: float, options: Options, /) -> Fitted: ...
def transform(
    fitted: Fitted, side: int, rows: object, confounds: Table | None, options: Options, /
) -> Floats: ...
def score(
    fitted: Fitted,
    x: Table,
    y: Table,
    weights: Table | None,
    confounds: Table | None,
    options: Options,
    /,
) -> Floats: ...
def step_statistics(fitted: Fitted, /) -> Floats: ...
def variance_shares(fitted: Fitted, side: int, scored: int, /) -> Floats: ...
def cross_loadings(fitted: Fitted, side: int, /) -> Floats: ...

class Predictor:
    def __init__(self, fitted: Fitted, side: int, target: int, options: Options, /) -> None: ...

def predict(
    predictor: Predictor, rows: object, confounds: Table | None, options: Options, /
) -> Floats: ...

class Prepared:
    def __init__(self, y: Table, options: Options, /) -> None: ...
    def fit(
        self, x: object, weights: Table | None, confounds: Table | None, options: Options, /
    ) -> Any: ...

class Moments:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, snapshot: Mapping[str, Any], /) -> None: ...
    def snapshot(self) -> dict[str, Any]: ...
    def n_samples(self) -> float: ...
    def rows_seen(self) -> float: ...
    def all_dropped(self) -> Moments: ...
    def update(self, x: Table, y: Table, weights: Table | None, options: Options, /) -> None: ...
    def merge(self, other: Moments, options: Options, /) -> None: ...
    def fit(self, options: Options, /) -> Fitted: ...

class Job:
    def __init__(
        self,
        tables: tuple[Table, Table, Table | None, Table | None],
        options: Options,
        seed: int,
        fold_seed: int,
        codes: Codes,
        label_count: int,
        folds: int,
        splits: Sequence[tuple[Codes, Codes]],
        resamples: int,
        tune_penalties: bool,
        memory: int,
        /,
    ) -> None: ...
    def serial_memory(self, known_series: bool, /) -> int: ...
    def tune(
        self, progress: _Progress, grid: Sequence[Sequence[float]], /
    ) -> tuple[Floats, Floats, Floats, float, float]: ...
    def cross_validate(
        self, progress: _Progress, /
    ) -> tuple[Floats, Floats, Floats, Floats, Floats, bool]: ...
    def permutation_test(
        self, progress: _Progress, codes: Codes, label_count: int, permutations: Codes, roy: bool, /
    ) -> tuple[Floats, Floats, Floats, Floats]: ...
    def bootstrap(
        self, progress: _Progress, fitted: Fitted, confidence_level: float, /
    ) -> tuple[Floats, Floats, Floats, Floats, list[bool], int]: ...
