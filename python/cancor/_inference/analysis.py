"""What the resampling procedures share: the data, the plan, the progress bar and the call."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cancor._inputs import Inputs, explained, read_all
from cancor._inputs.analysis import read_views
from cancor._inputs.labels import read_labels
from cancor._native import core
from cancor._options import TUNABLE, Settings, settings
from cancor._results.multi import MultiResult
from cancor._results.result import Result
from cancor._types import Codes, Data, Rows

_BAR_DELAY = 2.0  # Seconds.


def seed_of(rng: Any) -> int:
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng is {rng!r}; it must be None, a seed of 0 or more, or a numpy.random.Generator"
        ) from error


class Labels(NamedTuple):
    codes: Codes = np.empty(0, np.intp)
    distinct: int = 0


NO_LABELS = Labels()
#: The core's `Resampling`, by the names of its fields.
_DEFAULT_PLAN: dict[str, Any] = {
    "seed": 0,
    "fold_seed": seed_of(0),
    "groups": NO_LABELS,
    "folds": 5,
    "splits": (),
    "resamples": 0,
    "whole_groups": NO_LABELS,
    "permutations": NO_LABELS.codes,
    "roy": False,
}


class Analysis:
    """Data that have been read, with their settings."""

    def __init__(self, inputs: Inputs, chosen: Settings) -> None:
        self.inputs, self.chosen = inputs, chosen
        self.memory = 0  # The rows over which a series forgets; 0 if they are independent.

    @classmethod
    def read(
        cls, kind: type, n_components: int | None, options: Mapping[str, Any], *data: Data
    ) -> "Analysis":
        if isinstance(data[0], Mapping) and data[1] is None:
            reading = {name: options[name] for name in options.keys() & {"dim", "missing"}}
            inputs = read_views(data[0], data[2], data[3], **reading)
            return cls(inputs, settings(kind, n_components, {**options, "sets": inputs.sets}))
        if data[1] is None or (isinstance(data[0], Mapping) and isinstance(data[1], int)):
            raise TypeError("pass X and Y, or else a dict of views as X and n_components by name")
        chosen = settings(kind, n_components, options)
        return cls(read_all(*data, dim=chosen.dim, missing=chosen.missing), chosen)

    @property
    def rows(self) -> Rows:
        return "series" if self.memory else "independent"

    def labels(self, value: Data, argument: str) -> Labels:
        if value is None:
            return NO_LABELS
        labels, codes = read_labels(value, argument, self.inputs.x.rows, self.inputs.indexes)
        return Labels(codes, len(labels))

    def find_memory(self, blocks: Labels = NO_LABELS) -> int:
        rows, (x, y, *_) = self.chosen.given.get("rows", "auto"), self.inputs
        if rows != "independent" and max(x.values.ndim, y.values.ndim) <= 2:
            self.memory = self.run(core.serial_memory, 0, rows == "series", groups=blocks)
        return self.memory

    def run(
        self,
        procedure: Callable[..., Any],
        steps: int,
        *arguments: Any,
        chosen: Settings | None = None,
        **plan: Any,
    ) -> Any:
        """Call the core, under a progress bar if it takes `steps`."""
        chosen = chosen or self.chosen
        plan = _DEFAULT_PLAN | {"memory": self.memory} | plan
        plan["tune_penalties"], plan["tuned_sides"] = (
            bool(self.chosen.tuned),
            self.chosen.tuned_sides,
        )
        plan["over"] = TUNABLE.index(self.chosen.tuned or "reg")
        wanted = chosen.given.get("progress") if steps else False
        start, bar = time.monotonic(), None

        def report(done: int) -> None:
            nonlocal bar
            if bar is None and (wanted or time.monotonic() - start > _BAR_DELAY):
                from tqdm.auto import tqdm

                bar = tqdm(desc=procedure.__name__, total=steps, initial=done)
            if bar is not None:
                bar.total = steps * max(1, -(-done // steps))  # Some tests make further passes.
                bar.update(done - bar.n)

        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        try:
            if wanted:
                report(0)
            progress = report if wanted or (wanted is None and watched) else None
            with explained(self.inputs):
                out = procedure(self.inputs.tables, chosen.core, plan, progress, *arguments)
            if bar is not None:
                report(bar.total)
            return out
        finally:
            if bar is not None:
                bar.close()

    def resolved(self, groups: Labels = NO_LABELS) -> Settings:
        """Return the settings with any "cv" replaced by the choice of `tune` with its defaults."""
        if not (over := self.chosen.tuned):
            return self.chosen
        if max(self.inputs.x.values.ndim, self.inputs.y.values.ndim) > 2:
            raise ValueError(
                f'{over}="cv" takes one problem; for a batch, use reg="auto" or a number'
            )
        first = self.chosen.but(n_components=1, solver="auto", progress=None)
        folds = min(5, groups.distinct or 5)
        sides = zip(self.chosen.tuned_sides, self.chosen.core.features, strict=True)
        grid = [[] if tuned else [getattr(features, over)] for tuned, features in sides]
        found = self.run(core.tune, folds, grid, False, chosen=first, groups=groups, folds=folds)
        return self.with_values(found["best"])

    def with_values(self, best: Sequence[float]) -> Settings:
        """Return the settings with the core's values, for X and for Y, in place of "cv"."""
        over = self.chosen.tuned or "reg"
        values: list[Any] = list(best)
        if over != "reg":
            least = (self.chosen.given["n_components"] or 1) if over == "pca" else 1
            counts = over != "sparsity"
            values = [
                1.0
                if value == np.inf
                else max(int(value), least)
                if counts and value >= 1
                else value or None
                for value in best
            ]
        if self.inputs.titles:
            values = values[:1] * len(self.inputs.titles)
        return self.chosen.but(**{over: tuple(values)})

    def fit(self, chosen: Settings) -> Any:
        with explained(self.inputs):
            fitted = core.fit(*self.inputs.tables, chosen.core)
        return (MultiResult if self.inputs.titles else Result)(
            fitted, self.inputs.schema(chosen.core)
        )
