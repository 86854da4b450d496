"""Dask arrays and data frames: Moments of each chunk, merged in a tree on the user's scheduler."""

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from cancor._errors import import_extra
from cancor._inputs import is_dask
from cancor._moments import Moments
from cancor._options import options, penalties
from cancor._result import Result
from cancor._types import Data, Floats, Missing, Reg

dask = import_extra("dask", "dask")
dask_array = import_extra("dask.array", "dask")

_FAN_IN = 8


class _UnevenChunksError(ValueError):
    """Chunks of unknown length turned out not to pair up."""


class _Chunks(NamedTuple):
    """The chunks of rows of one argument. Lengths are None where Dask does not know them."""

    parts: list[Any]
    lengths: list[int] | None

    def counted(self) -> "_Chunks":
        if self.lengths is not None:
            return self
        return _Chunks(self.parts, list(dask.compute(*map(dask.delayed(len), self.parts))))


def _is_frame(value: Data) -> bool:
    return is_dask(value) and hasattr(value, "divisions")


def _chunks(value: Data, argument: str) -> _Chunks:
    # The graph is not optimised here, so arguments cut from one source still share its tasks.
    if not is_dask(value):
        return _Chunks([value], [len(value)])
    if _is_frame(value):
        return _Chunks(value.to_delayed(optimize_graph=False), None)
    if value.ndim not in (1, 2):
        raise ValueError(f"{argument} is a Dask array with {value.ndim} axes; it needs one or two")
    whole_rows = value.rechunk({1: -1}) if value.ndim == 2 else value
    lengths = list(value.chunks[0])
    parts = list(whole_rows.to_delayed(optimize_graph=False).flat)
    return _Chunks(parts, None if any(map(math.isnan, lengths)) else lengths)


def _cut(part: Any, start: int, stop: int) -> Any:
    return part.iloc[start:stop] if hasattr(part, "iloc") else part[start:stop]


def _recut(chunks: _Chunks, edges: list[int]) -> list[Any]:
    """Cut the chunks at `edges`, which include their own."""
    assert chunks.lengths is not None
    starts = [0, *accumulate(chunks.lengths)]
    pieces = []
    for start, stop in pairwise(edges):
        i = int(np.searchsorted(starts, start, side="right")) - 1
        part = chunks.parts[i]
        if (start, stop) != (starts[i], starts[i + 1]):
            cut = dask.delayed(_cut) if is_dask(part) else _cut
            part = cut(part, start - starts[i], stop - starts[i])
        pieces.append(part)
    return pieces


def _paired(arguments: dict[str, Data], count_rows: bool) -> tuple[list[Any], list[int] | None]:
    """Return for each chunk of rows a piece of every argument, and the chunks' edges if known."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if all(_is_frame(value) and value.known_divisions for value in given.values()):
        divisions = [value.divisions for value in given.values()]
        if len({(own[0], own[-1]) for own in divisions}) == 1:
            given = {
                name: value
                if value.divisions == divisions[0]
                else value.repartition(divisions=divisions[0])
                for name, value in given.items()
            }
    chunks = {name: _chunks(value, name) for name, value in given.items()}
    unknown = any(own.lengths is None for own in chunks.values())
    edges = None
    if unknown and not count_rows and len({len(own.parts) for own in chunks.values()}) == 1:
        pieces = {name: own.parts for name, own in chunks.items()}
    else:
        chunks = {name: own.counted() for name, own in chunks.items()}
        totals = {name: sum(own.lengths or ()) for name, own in chunks.items()}
        if len(set(totals.values())) > 1:
            listed = " but ".join(f"{name} has {total} rows" for name, total in totals.items())
            raise ValueError(f"{listed}; rows are observations, and each needs the same ones")
        edges = sorted({0, *(e for own in chunks.values() for e in accumulate(own.lengths or ()))})
        pieces = {name: _recut(own, edges) for name, own in chunks.items()}
    count = len(next(iter(pieces.values())))
    return [
        [pieces[name][i] if name in pieces else None for name in arguments] for i in range(count)
    ], edges


def _summarise(pieces: list[Data], missing: Missing, threads: int, first_row: int) -> Moments:
    if len({len(piece) for piece in pieces if piece is not None}) > 1:
        raise _UnevenChunksError
    x, y, weights = pieces
    return Moments()._update(x, y, weights, options(missing=missing, threads=threads), first_row)


def _merge(parts: list[Moments], threads: int) -> Moments:
    total = Moments()  # The parts stay unchanged, since the scheduler may run a task again.
    for part in parts:
        total.merge(part, threads=threads)
    return total


def _reduce(
    arguments: dict[str, Data], missing: Missing, threads: int, count_rows: bool
) -> Moments:
    chunks, edges = _paired(arguments, count_rows)
    level = [
        dask.delayed(_summarise)(pieces, missing, threads, edges[i] if edges else 0)
        for i, pieces in enumerate(chunks)
    ]
    while len(level) != 1:
        starts = range(0, max(len(level), 1), _FAN_IN)
        level = [dask.delayed(_merge)(level[i : i + _FAN_IN], threads) for i in starts]
    moments: Moments = level[0].compute()
    return moments


def fit(
    X: Data,
    Y: Data,
    weights: Data,
    n_components: int | None,
    reg: Reg,
    scale: bool,
    missing: Missing,
    threads: int | None,
) -> Result:
    options(n_components, reg, scale, missing=missing, threads=threads)  # Fail before any work.
    if "auto" in penalties(reg):
        raise ValueError(
            'reg="auto" needs a second pass over the rows; estimate it on a sample that fits in '
            "memory, and pass the number"
        )
    arguments = {"X": X, "Y": Y, "sample_weight": weights}
    try:  # The scheduler already runs a task on each core.
        moments = _reduce(arguments, missing, threads or 1, count_rows=False)
    except _UnevenChunksError:
        moments = _reduce(arguments, missing, threads or 1, count_rows=True)
    return moments.fit(n_components, reg=reg, scale=scale, threads=threads)


def _apply(function: Callable[..., Any], rows: Data, confounds: Data) -> Any:
    # A chunk of a 1-D array is a column, even when its length is that of a row.
    return function(
        rows[:, None] if type(rows) is np.ndarray and rows.ndim == 1 else rows, confounds=confounds
    )


def map_rows(
    function: Callable[..., Any], data: Data, confounds: Data, names: Sequence[Hashable]
) -> Any:
    """Apply `function` lazily to each chunk of rows, giving a collection of the same kind."""
    if _is_frame(data):
        meta = function(data._meta, confounds=None if confounds is None else confounds._meta)
        return data.map_partitions(
            lambda rows, given: _apply(function, rows, given), confounds, meta=meta
        )
    chunks, edges = _paired({"the rows": data, "confounds": confounds}, count_rows=False)
    lengths = np.diff(edges).tolist() if edges else [np.nan] * len(chunks)
    task = dask.delayed(_apply)
    shared = dask.delayed(function, traverse=False, pure=False)
    blocks = [
        dask_array.from_delayed(task(shared, *pieces), (length, len(names)), np.float64)
        for pieces, length in zip(chunks, lengths, strict=True)
    ]
    return dask_array.concatenate(blocks) if blocks else dask_array.empty((0, len(names)))


def score(
    result: Result,
    X: Data,
    Y: Data,
    weights: Data,
    confounds: Data,
    missing: Missing,
    threads: int | None,
) -> Floats:
    u, v = result.transform(
        X, Y, confounds=confounds, missing="nan" if missing == "drop" else missing, threads=threads
    )
    # With all pairs kept, corr(u_i, v_j) is the sum of loading_i * correlation * loading_j.
    among = fit(u, v, weights, None, 0.0, True, missing, threads)
    products: Floats = np.sum(among.x.loadings * among.y.cross_loadings, axis=-1)
    return products
