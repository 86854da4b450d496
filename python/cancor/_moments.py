"""Fitting rows that arrive in chunks."""

from _thread import allocate_lock
from os import PathLike
from typing import Any, Self

from cancor import _inputs, _storage
from cancor._errors import named_places
from cancor._native import core
from cancor._options import options
from cancor._result import Result
from cancor._types import Array, Data, Missing, Names, Reg, as_text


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

    __slots__ = ("_core", "_lock", "_names")

    def __init__(self) -> None:
        self._core = core.Moments()
        self._lock = allocate_lock()
        self._names: dict[str, Names] = {}

    @property
    def n_samples(self) -> int:
        """The rows taken so far, counting whole-number weights as repeats."""
        with self._lock:
            return int(self._core.n_samples())

    def update(
        self,
        X: Data,
        Y: Data,
        *,
        sample_weight: Data = None,
        missing: Missing = "raise",
        threads: int | None = None,
    ) -> Self:
        """Add a chunk of rows, in place. A frame's columns are matched to the first by name."""
        chosen = options(missing=missing, threads=threads)
        with self._lock:
            inputs = _inputs.read_all(X, Y, sample_weight, None, self._names)
            with named_places(inputs.names):
                self._core.update(*inputs.tables[:3], chosen)
            self._names = {side: self._names.get(side) or inputs.names[side] for side in "XY"}
        return self

    def merge(self, other: "Moments", *, threads: int | None = None) -> Self:
        """Add the rows of other Moments, in place. The order of merges does not matter."""
        if not isinstance(other, Moments):
            raise TypeError(f"merge takes Moments, not {type(other).__name__}")
        if other is self:
            return self.merge(other.__copy__(), threads=threads)
        # Locks are always taken in one order, so merges cannot deadlock.
        first, second = (self, other) if id(self) < id(other) else (other, self)
        with first._lock, second._lock:
            for side in "XY":
                own, theirs = self._names.get(side), other._names.get(side)
                if own and theirs and as_text(own) != as_text(theirs):
                    raise ValueError(
                        f"the columns of {side} differ in name or order between the two Moments; "
                        "select the same columns, in one order, before each update"
                    )
            self._core.merge(other._core, options(threads=threads))
            self._names = {side: self._names.get(side) or other._names.get(side) for side in "XY"}
        return self

    def fit(
        self,
        n_components: int | None = None,
        *,
        reg: Reg = 0.0,
        scale: bool = True,
        threads: int | None = None,
    ) -> Result:
        """Fit the rows taken so far. `reg` is a number or a pair of numbers."""
        chosen = options(n_components, reg, scale, threads=threads)
        with self._lock:
            return Result(self._core.fit(chosen), self._names)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .npz file, atomically, for `cancor.load` to read."""
        _storage.save(path, self._contents())

    def _contents(self) -> dict[str, Array]:
        with self._lock:
            return _storage.pack("Moments", self._core.snapshot(), self._names)

    @classmethod
    def _restore(cls, arrays: dict[str, Array], names: dict[str, Names]) -> "Moments":
        _storage.check_names(names, {"X": int(arrays["p"]), "Y": int(arrays["q"])})
        moments = cls()
        moments._core = core.Moments(arrays)
        moments._names = names
        return moments

    def __copy__(self) -> "Moments":
        return Moments().merge(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _storage.unpack, (self._contents(), self._names)

    def __repr__(self) -> str:
        return f"<cancor.Moments: {self.n_samples} samples>"
