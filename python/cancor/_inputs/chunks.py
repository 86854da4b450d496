"""Dask arrays and data frames: their chunks of rows, paired, then mapped or reduced lazily."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from cancor._errors import import_extra
from cancor._inputs.reading import is_dask
from cancor._types import Data

dask = import_extra("dask", "dask")
dask_optimization = import_extra("dask.optimization", "dask")
dask_array = import_extra("dask.array", "dask")

_FAN_IN = 8
#: The tasks behind a frame's merge, sort, set_index or groupby, whose order of rows is not fixed.
_REORDERING = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")
_ORDER_UNKNOWN = (
    "the rows of {} come out of different shuffles (a merge, sort or set_index), so they may not "
    "be in one order. Select all of them from one Dask frame, and pass them as frames, such as "
    "frame[x_columns] and frame[y_columns], without .values or .to_dask_array()"
)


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
    return is_dask(value) and hasattr(type(value), "divisions")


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


def _reorderings(value: Data) -> frozenset[str]:
    if not is_dask(value):
        return frozenset()
    parts = value.to_delayed(optimize_graph=False)
    parts = parts if isinstance(parts, list) else list(parts.flat)
    graph = dask_optimization.cull(dict(parts[0].dask), [part.key for part in parts])[0]
    names = {key[0] if isinstance(key, tuple) else key for key in graph}
    return frozenset(name for name in names if _REORDERING.search(str(name)))


def _in_one_order(given: dict[str, Data]) -> bool:
    """Whether any rows that Dask reorders come out of the very same tasks."""
    return len(given) < 2 or len(set(map(_reorderings, given.values()))) == 1


def _pruned(given: dict[str, Data]) -> dict[str, Data]:
    """Return the frames with their sources cut to the columns that any of them needs."""
    frames = {name: value for name, value in given.items() if _is_frame(value)}
    if not frames:
        return given
    parts = dask.base.collections_to_expr(list(frames.values())).simplify().operands
    return given | {
        name: type(frames[name])(part) for name, part in zip(frames, parts, strict=True)
    }


def _identified(part: Any, arguments: str) -> Any:
    if not part.index.is_unique:
        raise ValueError(_ORDER_UNKNOWN.format(arguments))
    return part


def _paired(arguments: dict[str, Data], count_rows: bool) -> tuple[list[Any], list[int] | None]:
    """Return for each chunk of rows a piece of every argument, and the chunks' edges if known."""
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        if not hasattr(type(value), "ndim" if is_dask(value) else "__len__"):
            raise TypeError(f"{name} must be an array or a data frame, not {type(value).__name__}")
    pruned = _pruned(given)
    ordered = _in_one_order(pruned)
    given, ordered = (pruned, True) if ordered else (given, _in_one_order(given))
    indexed = all(_is_frame(value) and value.known_divisions for value in given.values())
    if not (ordered or indexed):
        raise ValueError(_ORDER_UNKNOWN.format(" and ".join(given)))
    if indexed:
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
    if not ordered:  # Equal indexes, which each chunk checks, show the order if no label repeats.
        first, check = next(iter(pieces)), dask.delayed(_identified)
        pieces[first] = [check(part, " and ".join(given)) for part in pieces[first]]
    count = len(next(iter(pieces.values())))
    return [
        [pieces[name][i] if name in pieces else None for name in arguments] for i in range(count)
    ], edges


def _on_chunk(function: Callable[..., Any], pieces: list[Data], first_row: int | None) -> Any:
    """Call the function on one chunk of each argument, saying in any error where the chunk is."""
    if len({len(piece) for piece in pieces if piece is not None}) > 1:
        raise _UnevenChunksError(
            "the chunks differ in length; call compute_chunk_sizes() on arrays, or give "
            "frames the same partitions"
        )
    try:
        return function(*pieces)
    except ValueError as error:
        if (place := vars(error).get("place")) and place.row >= 0:
            row = f"{place.row} of its chunk" if first_row is None else first_row + place.row
            error.args = (error.args[0].replace(f"at row {place.row},", f"at row {row},", 1),)
        raise


def _tasks(
    function: Callable[..., Any], arguments: dict[str, Data], count_rows: bool
) -> tuple[list[Any], list[int] | None]:
    """Return a lazy call for each chunk of rows, and the chunks' edges if they are known."""
    chunks, edges = _paired(arguments, count_rows)
    shared = dask.delayed(function, traverse=False)
    task = dask.delayed(_on_chunk)
    return [
        task(shared, pieces, edges[i] if edges else None) for i, pieces in enumerate(chunks)
    ], edges


def reduce_rows(
    summarise: Callable[..., Any], merge: Callable[[list[Any]], Any], arguments: dict[str, Data]
) -> Any:
    """Merge, in a tree, what `summarise` makes of each chunk. Tasks may run again, so `merge` must
    leave its parts unchanged.
    """

    def compute(count_rows: bool) -> Any:
        level = _tasks(summarise, arguments, count_rows)[0]
        while len(level) != 1:
            starts = range(0, max(len(level), 1), _FAN_IN)
            level = [dask.delayed(merge)(level[i : i + _FAN_IN]) for i in starts]
        return level[0].compute()

    try:
        return compute(count_rows=False)
    except _UnevenChunksError:
        return compute(count_rows=True)


def require_one_problem(batch_shape: tuple[int, ...]) -> None:
    if batch_shape:
        raise ValueError("a Dask collection takes the result of one problem, not a batch")


def as_table(rows: Data) -> Data:
    """A 1-D chunk is a column, even when its length is that of a row."""
    if getattr(rows, "ndim", 2) != 1:
        return rows
    return rows[:, None] if isinstance(rows, np.ndarray) else rows.to_frame()


def map_rows(
    function: Callable[..., Any], data: Data, confounds: Data, names: Sequence[Hashable]
) -> Any:
    """Apply `function` lazily to each chunk of rows, giving a collection of the same kind."""

    def apply(rows: Data, given: Data = None) -> Any:
        return function(as_table(rows), confounds=given)

    if _is_frame(data):
        meta = data._meta.iloc[:0].index.to_frame()[[]].reindex(columns=list(names)).astype(float)
        if confounds is None:  # This keeps the divisions.
            return data.map_partitions(lambda rows: _on_chunk(apply, [rows], None), meta=meta)
    tasks, edges = _tasks(apply, {"the rows": data, "confounds": confounds}, count_rows=False)
    if _is_frame(data):
        return import_extra("dask.dataframe", "dask").from_delayed(tasks, meta=meta)
    lengths = np.diff(edges).tolist() if edges else [np.nan] * len(tasks)
    blocks = [
        dask_array.from_delayed(task, (length, len(names)), np.float64)
        for task, length in zip(tasks, lengths, strict=True)
    ]
    return dask_array.concatenate(blocks) if blocks else dask_array.empty((0, len(names)))
