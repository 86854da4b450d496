"""The extension module. The builds for other instruction sets have the same interface."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from cancor._types import Codes, Fitted, Floats, Table

_Tables = tuple[Table, Table, Table | None, Table | None]
_Progress = Callable[[int], None] | None

version: str
eigen: str
compiler: str
instruction_set: str

class Solver:
    def __init__(self, value: int, /) -> None: ...

class Ridge:
    value: float
    shrinkage: bool
    scale: bool

class Kernel:
    def __init__(self, value: int, /) -> None: ...

class Features:
    lags: list[int]
    pca: float
    sparsity: float
    keep: float
    kernel: Kernel
    gamma: float
    degree: int
    landmarks: int
    landmark_rows: list[int]

class Set:
    def __init__(self, cols: int, /, *ridge_and_features: Any) -> None: ...

class Execution:
    threads: int

class Options:
    components: int
    x: Ridge
    y: Ridge
    solver: Solver
    drop_missing: bool
    mark_failures: bool
    correlations_only: bool
    execution: Execution
    fill_missing: bool
    features: list[Features]
    has_lags: bool
    window: int
    step: int
    sets: list[Set]
    tolerance: float

class Layout:
    p: int
    q: int
    k: int
    confounds: int
    def __init__(
        self,
        p: int,
        q: int,
        k: int,
        confounds: int,
        /,
        *,
        cross_loadings: bool,
        sparse: bool,
        sets: int,
        kernel_inputs: list[int],
    ) -> None: ...
    def cols(self, side: int, /) -> int: ...
    def fields(self) -> dict[str, tuple[int, tuple[int, ...]]]: ...

def default_threads() -> int: ...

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
def similarity(a: list[Table], b: list[Table], measure: int, options: Options, /) -> Floats: ...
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
    def forget(self, factor: float, /) -> None: ...
    def rows_seen(self) -> float: ...
    def all_dropped(self) -> Moments: ...
    def update(self, x: Table, y: Table, weights: Table | None, options: Options, /) -> None: ...
    def merge(self, other: Moments, options: Options, /) -> None: ...
    def fit(self, options: Options, /) -> Fitted: ...

# A plan, and each result, has the fields of its struct in cpp/include/cancor/resampling.hpp.
_Plan = Mapping[str, Any]

def serial_memory(
    tables: _Tables, options: Options, plan: _Plan, progress: _Progress, known_series: bool, /
) -> int: ...
def tune(
    tables: _Tables,
    options: Options,
    plan: _Plan,
    progress: _Progress,
    grid: Sequence[Sequence[float]],
    tied: bool,
    /,
) -> dict[str, Any]: ...
def cross_validate(
    tables: _Tables, options: Options, plan: _Plan, progress: _Progress, /
) -> dict[str, Any]: ...
def permutation_test(
    tables: _Tables, options: Options, plan: _Plan, progress: _Progress, /
) -> dict[str, Any]: ...
def bootstrap(
    tables: _Tables,
    options: Options,
    plan: _Plan,
    progress: _Progress,
    fitted: Fitted,
    level: float,
    /,
) -> dict[str, Any]: ...
