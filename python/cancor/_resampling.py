"""What the resampling procedures share: seeds, folds, the progress bar and the call."""

import numbers
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from cancor import _inputs
from cancor._inputs import explained
from cancor._inputs.labels import read_labels
from cancor._inputs.reading import row_labels
from cancor._native import core
from cancor._options import choice, options, whole_number
from cancor._result import Result
from cancor._types import Codes, Data, Missing, Reg, Rows

_BAR_DELAY = 2.0  # Seconds.
_NO_CODES: Codes = np.empty(0, np.intp)


def seed_of(rng: Any) -> int:
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng is {rng!r}; it must be None, a seed of 0 or more, or a numpy.random.Generator"
        ) from error


class Labels(NamedTuple):
    codes: Codes = _NO_CODES
    distinct: int = 0


def labels_of(value: Data, argument: str, inputs: _inputs.Inputs) -> Labels:
    if value is None:
        return Labels()
    labels, codes = read_labels(value, argument, inputs.x.rows, inputs.indexes)
    return Labels(codes, len(labels))


class Folds(NamedTuple):
    number: int = 5  # 0 leaves out one row or group at a time.
    splits: Sequence[tuple[Codes, Codes]] = ()

    def total(self, inputs: _inputs.Inputs, groups: Labels) -> int:
        return len(self.splits) or self.number or groups.distinct or inputs.x.rows


def _rows(value: Any, fold: int, inputs: _inputs.Inputs) -> Codes:
    rows, n = np.asarray(value), inputs.x.rows
    if rows.dtype == bool and rows.shape == (n,):
        _inputs.require_aligned(inputs.indexes | {f"the mask of fold {fold}": row_labels(value)})
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(f"cv: fold {fold} must list row numbers, or be a mask of length {n}")
    return np.ascontiguousarray(rows, np.intp)


def _splits(splitter: Any, inputs: _inputs.Inputs, groups: Labels) -> tuple[Any, Labels]:
    """Return a splitter's folds, and the groups that it keeps whole."""
    x, y, codes = inputs.x.values, inputs.y.values, groups.codes if groups.distinct else None
    kinds = "".join(kind.__name__ for kind in type(splitter).__mro__)
    if "Stratified" not in kinds:
        return splitter.split(x, y, codes), groups
    if codes is not None and "Group" not in kinds:
        return splitter.split(x, codes), Labels()
    if y.size != len(y) or np.any(y % 1 > 0):
        remedy = "pass its splits as cv" if "Group" in kinds else "pass the classes as groups="
        raise ValueError(f"{type(splitter).__name__} needs a class for each row; {remedy}")
    return splitter.split(x, y.ravel(), codes), groups


def folds_of(cv: Any, inputs: _inputs.Inputs, groups: Labels) -> tuple[Folds, Labels]:
    if isinstance(cv, numbers.Integral):
        return Folds(whole_number("cv", cv, least=2)), groups
    if isinstance(cv, str) and cv == "loo":
        return Folds(0), groups
    if not isinstance(cv, str) and hasattr(cv, "split"):
        cv, groups = _splits(cv, inputs, groups)
    try:
        pairs = None if isinstance(cv, str) else [tuple(split) for split in cv]
    except TypeError:
        pairs = None
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            'cv must be a number of folds, "loo", a scikit-learn splitter or a list of '
            "(train, test) rows"
        )
    splits = [(_rows(a, i, inputs), _rows(b, i, inputs)) for i, (a, b) in enumerate(pairs)]
    return Folds(0, splits), groups


def job(
    inputs: _inputs.Inputs,
    chosen: core.Options,
    *,
    seed: int = 0,
    fold_seed: int = 0,
    labels: Labels = Labels(),  # noqa: B008
    folds: Folds = Folds(),  # noqa: B008
    resamples: int = 0,
    tuned: bool = False,
    memory: int = 0,
) -> core.Job:
    plan = seed, fold_seed, *labels, *folds, resamples, tuned, memory
    return core.Job(inputs.tables, chosen, *plan)


def memory_of(
    rows: Rows,
    inputs: _inputs.Inputs,
    missing: Missing,
    threads: int | None,
    *,
    designed: bool = False,
    blocks: Labels = Labels(),  # noqa: B008
) -> int:
    """Return the rows over which a series forgets; 0 if they are independent, or have a design."""
    choice("rows", rows, ("auto", "independent", "series"))
    if rows == "independent" or designed or max(inputs.x.values.ndim, inputs.y.values.ndim) > 2:
        return 0
    chosen = options(missing=missing, threads=threads)
    with explained(inputs):
        return job(inputs, chosen, labels=blocks).serial_memory(rows == "series")


def rows_named(memory: int) -> Rows:
    return "series" if memory else "independent"


@contextmanager
def running(
    inputs: _inputs.Inputs, progress: bool | None, title: str, total: int
) -> Iterator[Callable[[int], None] | None]:
    """Yield the callback for a progress bar, and name the columns in any error."""
    start, bar = time.monotonic(), None

    def report(done: int) -> None:
        nonlocal bar
        if bar is None and (progress or time.monotonic() - start > _BAR_DELAY):
            from tqdm.auto import tqdm

            bar = tqdm(desc=title, total=total, initial=done)
        if bar is not None:
            bar.total = total * max(1, -(-done // total))  # Some tests make further passes.
            bar.update(done - bar.n)

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    try:
        if progress:
            report(0)
        with explained(inputs):
            yield report if progress or (progress is None and watched) else None
        if bar is not None:
            report(bar.total)
    finally:
        if bar is not None:
            bar.close()


def fit_all_rows(
    inputs: _inputs.Inputs,
    n_components: int | None,
    reg: Reg,
    scale: bool,
    missing: Missing,
    threads: int | None,
) -> Result:
    chosen = options(n_components, reg, scale, missing=missing, threads=threads)
    with explained(inputs):
        return Result(core.fit(*inputs.tables, chosen), inputs.schema)
