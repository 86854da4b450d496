"""A table that has been read, and the matching of labelled rows and columns."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cancor._types import Array, Floats, Names, Table, as_text

#: For each column as it was given, its categories; None for a column of numbers.
Levels: TypeAlias = tuple[tuple[Hashable, ...] | None, ...]


class Columns(NamedTuple):
    """What a model remembers of one argument's columns."""

    names: Names = None
    levels: Levels | None = None
    empty: Array | None = None  # (..., p): those that were missing in every row.
    lags: tuple[int, ...] | None = None
    fills: bool = False  # Whether its gaps were filled with means.
    title: Hashable = None  # The name of a view.


#: By the name of the argument.
Schema: TypeAlias = Mapping[str, Columns]
UNKNOWN: Schema = dict.fromkeys(("X", "Y", "confounds"), Columns())


class Input(NamedTuple):
    values: Array
    epsilons: Floats | None = None  # Of each column, where narrower types were widened.
    names: Names = None
    backend: Any = None  # The library of the frame that it came from.
    labels: Any = None  # Its pandas index.
    row_dims: tuple[Hashable, ...] | None = None  # If it came from xarray; empty for one row.
    levels: Levels | None = None
    empty: Array | None = None

    @property
    def table(self) -> Table:
        return self.values if self.epsilons is None else (self.values, self.epsilons)

    @property
    def rows(self) -> int:
        return int(self.values.shape[max(self.values.ndim - 2, 0)])

    @property
    def cols(self) -> int:
        return int(self.values.shape[-1]) if self.values.ndim > 1 else 1

    @property
    def columns(self) -> Columns:
        return Columns(self.names, self.levels, self.empty)


def positions(present: Sequence[Hashable], wanted: Sequence[Hashable], argument: str) -> list[int]:
    """Find columns by name. Names are compared as text where they do not match as they are."""
    place: dict[Hashable, int] = {name: i for i, name in enumerate(present)}
    if not all(map(place.__contains__, wanted)):
        place = {as_text(name): i for name, i in place.items()} | place
    absent = [name for name in wanted if name not in place and as_text(name) not in place]
    if absent:
        listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
        raise ValueError(
            f"{argument} is missing the column{'s' * (len(absent) > 1)} {listed}; "
            "columns are matched by name, so pass all those that were fitted"
        )
    return [place[name if name in place else as_text(name)] for name in wanted]


def _agree(first: Any, second: Any) -> bool:
    """Whether two pandas indexes hold the same labels, whatever their types of number."""
    if first.equals(second):
        return True
    if first.nlevels > 1 and first.nlevels == second.nlevels:
        levels = range(first.nlevels)
        return all(_agree(first.get_level_values(i), second.get_level_values(i)) for i in levels)
    plain = np.asarray(first), np.asarray(second)
    return all(labels.dtype.kind in "iuf" for labels in plain) and np.array_equal(*plain)


def require_aligned(indexes: dict[str, Any]) -> None:
    """Check that the arguments whose rows have labels agree in them."""
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in present[1:]:
        first, reference = present[0]
        if isinstance(index, list) or isinstance(reference, list):  # Those of a list of frames.
            sides = [side if isinstance(side, list) else [side] for side in (reference, index)]
            for i in range(max(map(len, sides))):
                require_aligned(
                    {first: sides[0][i % len(sides[0])], name: sides[1][i % len(sides[1])]}
                )
        elif index is not reference and not _agree(index, reference):
            by_label = (
                "select the same labels from each, with pandas' or xarray's align(join='inner')"
                if index.is_unique and reference.is_unique
                else "give them a unique index first, since labels that repeat identify no row"
            )
            title = "" if reference.name is None else f" {reference.name!r}"
            raise ValueError(
                f"the indexes{title} of {first} and {name} differ ({len(reference)} and "
                f"{len(index)} rows), so their rows may not match. To pair rows by position, as "
                f"for a deliberate lag, pass .to_numpy(). To pair them by label, {by_label}"
            )
