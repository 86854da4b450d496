"""Scores Dask collections, from the moments of each pair's scores in each chunk."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cancor._inputs import read_all
from cancor._inputs.chunks import as_table, reduce_rows, require_one_problem
from cancor._native import core
from cancor._options import DEFAULTS, Settings
from cancor._types import Data, Floats

if TYPE_CHECKING:
    from cancor._results.result import Result


def _summarise(
    result: "Result", live: int, missing: str, threads: int, x: Data, y: Data, w: Data, given: Data
) -> list[dict[str, Any]]:
    gaps: Any = "nan" if missing == "drop" else missing
    both = result.transform(
        as_table(x), as_table(y), confounds=given, missing=gaps, threads=threads
    )
    u, v, each, _ = read_all(*both, w, None).tables
    parts = [core.Moments() for _ in range(live)]
    for part, a, b in zip(parts, np.transpose(u), np.transpose(v), strict=False):
        part.update(a, b, each, DEFAULTS.but(missing=missing, threads=1).core)
    return [part.snapshot() for part in parts]


def _merge(parts: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    totals = [core.Moments() for _ in parts[0]] if parts else []
    for part in parts:
        for total, snapshot in zip(totals, part, strict=True):
            total.merge(core.Moments(snapshot), DEFAULTS.core)
    return [total.snapshot() for total in totals]


def score_chunks(
    result: "Result", X: Data, Y: Data, weights: Data, confounds: Data, chosen: Settings
) -> Floats:
    require_one_problem(result.shape)
    live = min(len(result.correlations), int(result.x.rank), int(result.y.rank))
    missing, threads = chosen.given.get("missing", "raise"), chosen.given.get("threads") or 1

    summarise = partial(_summarise, result, live, missing, threads)
    scores = np.zeros_like(result.correlations)
    arguments = {"X": X, "Y": Y, "sample_weight": weights, "confounds": confounds}
    for pair, snapshot in enumerate(
        reduce_rows(summarise, _merge, arguments) or [core.Moments().snapshot()]
    ):
        moments = core.Moments(snapshot)
        try:  # A penalty changes nothing for one column a side, but lets two rows be fitted.
            scores[pair] = core.cross_loadings(moments.fit(DEFAULTS.but(reg=1).core), 1)[0, 0]
        except ValueError:
            if moments.n_samples() < 2:
                raise
            scores[pair] = np.nan  # The scores are constant.
    return scores
