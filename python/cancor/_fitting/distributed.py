"""Fits Dask collections, from the Moments of each chunk."""

from functools import reduce

from cancor._checks import penalties
from cancor._fitting.moments import Moments
from cancor._fitting.prepared import Prepared
from cancor._inputs.chunks import reduce_rows
from cancor._options import Settings
from cancor._results.result import Result
from cancor._types import Data


def _merge(parts: list[Moments]) -> Moments:
    return reduce(lambda total, part: total.merge(part, threads=1), parts, Moments())


def fit_chunks(X: Data, Y: Data, weights: Data, confounds: Data, chosen: Settings) -> Result:
    given = chosen.given
    named = given.get("solver", "auto") != "auto" or chosen.core.mark_failures
    if confounds is not None or named or isinstance(Y, Prepared):
        raise ValueError("confounds, solver, on_error and prepare do not apply to Dask collections")
    for name in chosen.features:
        raise ValueError(
            f"{name} needs the rows in memory; call .compute() on Dask collections first"
        )
    if "auto" in penalties(given.get("reg", 0)):
        raise ValueError(
            'reg="auto" needs a second pass over the rows; estimate it on a sample that fits in '
            "memory, and pass the number"
        )
    missing, threads = given.get("missing", "raise"), given.get("threads") or 1

    def summarise(x: Data, y: Data, w: Data) -> Moments:
        # The scheduler already runs a task on each core.
        return Moments().update(x, y, sample_weight=w, missing=missing, threads=threads)

    moments: Moments = reduce_rows(summarise, _merge, {"X": X, "Y": Y, "sample_weight": weights})
    options = {name: given[name] for name in given.keys() & {"reg", "scale", "threads", "tol"}}
    return moments.fit(given.get("n_components"), **options)
