"""What the resampling procedures share: the data, the plan, the progress bar and the call."""

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cancor._inputs import Inputs, explained, read_all
from cancor._inputs.labels import read_labels
from cancor._native import core
from cancor._options import Settings, settings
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
    "tune_penalties": False,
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
        plan = _DEFAULT_PLAN | {"memory": self.memory, "tune_penalties": chosen.tuned} | plan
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
        if not self.chosen.tuned:
            return self.chosen
        if max(self.inputs.x.values.ndim, self.inputs.y.values.ndim) > 2:
            raise ValueError('reg="cv" takes one problem; for a batch, use reg="auto" or a number')
        first = self.chosen.but(n_components=1, solver="auto", progress=None)
        folds = min(5, groups.distinct or 5)
        found = self.run(core.tune, folds, [[], []], chosen=first, groups=groups, folds=folds)
        return self.chosen.but(reg=tuple(found["best"]))

    def fit(self, chosen: Settings) -> Result:
        with explained(self.inputs):
            return Result(core.fit(*self.inputs.tables, chosen.core), self.inputs.schema)
