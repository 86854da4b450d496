"""The columns of a flattened xarray field."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from cancor._types import Array


def listed_labels(values: Array) -> list[Any]:
    """Return labels as Python objects. Dates stay NumPy's, which are equal across units."""
    return list(values) if values.dtype.kind in "mM" else values.tolist()


class Grid(Sequence[Hashable]):
    """Names of columns that keep their dimensions and coordinates; a name is a cell's labels."""

    def __init__(
        self,
        sizes: dict[Hashable, int],
        coords: dict[Hashable, tuple[tuple[Hashable, ...], Array]],
        stacks: dict[Hashable, tuple[Hashable, ...]],
    ) -> None:
        self.sizes = sizes
        self.coords = coords
        self.stacks = stacks  # The levels of each dimension that was stacked from others.

    def axis(self, dim: Hashable) -> Array | None:
        """Return the labels along a dimension, if it has any."""
        if dim in self.stacks:
            levels = (listed_labels(self.coords[name][1]) for name in self.stacks[dim])
            return np.fromiter(zip(*levels, strict=True), object)
        return self.coords[dim][1] if dim in self.coords else None

    @cached_property
    def _axes(self) -> list[Sequence[Hashable]]:
        axes = [(self.axis(dim), size) for dim, size in self.sizes.items()]
        return [range(size) if axis is None else listed_labels(axis) for axis, size in axes]

    def __len__(self) -> int:
        return math.prod(self.sizes.values())

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._axes[0]) if len(self.sizes) == 1 else product(*self._axes)

    def __getitem__(self, column: Any) -> Any:
        place = np.unravel_index(column, tuple(self.sizes.values()))
        labels = tuple(axis[i] for axis, i in zip(self._axes, place, strict=True))
        return labels if len(labels) > 1 else labels[0]
