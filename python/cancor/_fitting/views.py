"""More than two sets of columns."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Unpack

from cancor._inference.analysis import Analysis
from cancor._options import FitOptions
from cancor._results.multi import MultiResult
from cancor._types import Data


def fit_views(
    views: Sequence[Data] | Mapping[Hashable, Data],
    n_components: int | None = None,
    *,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[FitOptions],
) -> MultiResult:
    """Find a weighted sum of each view's columns, so that they correlate most over all pairs.

    `views` is a list or a dict of tables with the same rows. `reg`, `pca`, `sparsity` and `keep`
    take one value, or one for each view. The other options are those of `fit`.
    """
    if not isinstance(views, Mapping | list | tuple):
        raise TypeError(f"views must be a list or a dict of tables, not {type(views).__name__}")
    named = views if isinstance(views, Mapping) else dict(enumerate(views))
    analysis = Analysis.read(
        FitOptions, n_components, options, named, None, sample_weight, confounds
    )
    if analysis.chosen.tuned:
        analysis.find_memory()
    result: MultiResult = analysis.fit(analysis.resolved())
    return result
