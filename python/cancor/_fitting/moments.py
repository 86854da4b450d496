"""Fitting rows that arrive in chunks."""

import numbers
import os
from _thread import RLock
from contextlib import suppress
from os import PathLike
from typing import Any, Self, Unpack
from weakref import WeakSet

import numpy as np

from cancor._checks import shown
from cancor._inputs import UNKNOWN, Columns, Schema, explained, read_all
from cancor._inputs.empty import blanked, missing_throughout
from cancor._native import core
from cancor._options import DEFAULTS, ReadingOptions, SummaryOptions, settings
from cancor._results import storage
from cancor._results.result import Result
from cancor._types import Array, Data, as_text

# A fork waits for every call on Moments, so the child gets them whole and unlocked.
_all_locks: WeakSet[RLock] = WeakSet()
_registry = RLock()
_held: list[RLock] = []


def _lock_all() -> None:
    _registry.acquire()
    for lock in sorted(_all_locks, key=id):
        lock.acquire()
        _held.append(lock)


def _unlock_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock_all, after_in_parent=_unlock_all, after_in_child=_unlock_all)


def _common(first: Array | None, second: Array | None) -> Array | None:
    """Return the columns that are empty in both of two sets of rows."""
    if first is None or second is None or first.shape != second.shape:
        return None
    return first & second if (first & second).any() else None


class Moments:
    """A summary of any number of rows, from which `fit` is as accurate as on the rows themselves.

    It takes memory in proportion to (p + q)^2. A call that raises leaves it unchanged, and it may
    be shared between threads.

    Examples
    --------
    >>> import cancor
    >>> moments = cancor.Moments().update([1, 2], [1, 3]).update([3, 4], [2, 4])
    >>> moments.fit().correlations.round(3)
    array([0.8])
    """

    __slots__ = ("_core", "_lock", "_schema")

    def __init__(self) -> None:
        self._core = core.Moments()
        self._schema = UNKNOWN
        self._lock = RLock()
        with _registry:
            _all_locks.add(self._lock)

    @property
    def n_samples(self) -> int:
        """The rows taken so far, counting whole-number weights as repeats."""
        with self._lock:
            return int(self._core.n_samples())

    def update(
        self, X: Data, Y: Data, *, sample_weight: Data = None, **options: Unpack[ReadingOptions]
    ) -> Self:
        """Add a chunk of rows, in place. A frame's columns are matched to the first by name."""
        if type(X) is type(Y) is np.ndarray and sample_weight is None and not options:
            # The short way. A chunk that it rejects changes nothing, and the long way explains why.
            with self._lock, suppress(TypeError, ValueError):
                if self._schema["X"].empty is self._schema["Y"].empty is None:
                    self._core.update(X, Y, None, DEFAULTS.core)
                    return self
        chosen = settings(ReadingOptions, None, options)
        if chosen.features:
            raise ValueError(
                'missing="mean" needs all the rows at once; fill the chunks, or use "drop"'
            )
        with self._lock:
            names = {name: Columns(own.names) for name, own in self._schema.items()}
            inputs = read_all(X, Y, sample_weight, None, names, dim=chosen.dim)
            find = missing_throughout if chosen.missing == "drop" else lambda _: None
            own = {
                name: Columns(side.names, None, find(side.values))
                for name, side in inputs.items()[:2]
            }
            schema = self._joined(own, inputs.x.rows)
            x, y = (
                source if own is None or own.all() else blanked(source, own)
                for source, own in ((inputs.x, schema["X"].empty), (inputs.y, schema["Y"].empty))
            )
            summary = self._under(schema)
            with explained(inputs):
                summary.update(x.table, y.table, inputs.tables[2], chosen.core)
            self._core, self._schema = summary, schema
        return self

    def _joined(self, other: Schema, rows: float) -> Schema:
        """Return the columns of these rows and of some more."""
        schema = dict(self._schema)
        for side in "XY":
            own, theirs = self._schema[side], other[side]
            empty = _common(own.empty, theirs.empty) if self._core.rows_seen() else theirs.empty
            schema[side] = Columns(own.names or theirs.names, None, empty if rows else own.empty)
        return schema

    def _under(self, schema: Schema) -> core.Moments:
        """Return the summary. Once an empty column has a value, all the rows so far lack it."""
        for side in "XY":
            own, joint = self._schema[side].empty, schema[side].empty
            if own is not None and (joint is None or not np.array_equal(own, joint)):
                return self._core.all_dropped()
        return self._core

    def merge(self, other: "Moments", *, threads: int | None = None) -> Self:
        """Add the rows of other Moments, in place. The order of merges does not matter."""
        if not isinstance(other, Moments):
            raise TypeError(f"merge takes Moments, not {type(other).__name__}")
        if other is self:
            return self.merge(other.__copy__(), threads=threads)
        # Locks are always taken in one order, so merges cannot deadlock.
        first, second = (self, other) if id(self._lock) < id(other._lock) else (other, self)
        with first._lock, second._lock:
            for side in "XY":
                own, theirs = self._schema[side].names, other._schema[side].names
                if own and theirs and own is not theirs and as_text((*own,)) != as_text((*theirs,)):
                    raise ValueError(
                        f"the columns of {side} differ in name or order between the two Moments; "
                        "select the same columns, in one order, before each update"
                    )
            schema = self._joined(other._schema, other._core.rows_seen())
            summary = self._under(schema)
            summary.merge(other._under(schema), DEFAULTS.but(threads=threads).core)
            self._core, self._schema = summary, schema
        return self

    def forget(self, factor: float) -> Self:
        """Multiply the weight of all rows so far by `factor`, in place."""
        if isinstance(factor, bool) or not isinstance(factor, numbers.Real):
            raise TypeError(f"factor is {shown(factor)}; it must be a number, such as 0.99")
        with self._lock:
            self._core.forget(float(factor))
        return self

    def fit(self, n_components: int | None = None, **options: Unpack[SummaryOptions]) -> Result:
        """Fit the rows taken so far. `reg` is a number or a pair of numbers."""
        chosen = settings(SummaryOptions, n_components, options)
        with self._lock:
            return Result(self._core.fit(chosen.core), self._schema)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .npz file, atomically, for `cancor.load` to read."""
        storage.save(path, self._contents())

    def _contents(self) -> dict[str, Array]:
        with self._lock:
            return storage.pack("Moments", self._core.snapshot(), self._schema)

    @classmethod
    def _restore(cls, contents: dict[str, Array], *labels: Any) -> "Moments":
        arrays, schema, _ = storage.unpack(contents, *labels)
        storage.check_schema(schema, {"X": int(arrays["p"]), "Y": int(arrays["q"])})
        moments = cls()
        moments._core = core.Moments(arrays)
        moments._schema = schema
        return moments

    def __copy__(self) -> "Moments":
        return Moments().merge(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Moments._restore, (self._contents(), storage.names_in(self._schema))

    def __repr__(self) -> str:
        return f"<cancor.Moments: {self.n_samples} samples>"
