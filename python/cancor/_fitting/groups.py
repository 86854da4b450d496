"""One problem for each label."""

from typing import Unpack

from cancor._fitting.prepared import Prepared
from cancor._inputs import explained, read_all
from cancor._inputs.empty import without_empty
from cancor._inputs.labels import read_labels
from cancor._native import core
from cancor._options import BatchOptions, settings
from cancor._results.result import Result
from cancor._types import Data, frozen


def fit_groups(
    X: Data,
    Y: Data,
    groups: Data,
    n_components: int | None = None,
    *,
    sample_weight: Data = None,
    confounds: Data = None,
    **options: Unpack[BatchOptions],
) -> Result:
    """Fit one problem for each label of `groups`, as `fit` would.

    Groups may differ in size, and their rows may be in any order. The result is a batch in the
    order of ``result.groups``, which is sorted. k is limited by the largest group.
    """
    chosen = settings(BatchOptions, n_components, options)
    if isinstance(Y, Prepared):
        chosen, Y = Y._as_table(chosen)
    inputs = read_all(X, Y, sample_weight, confounds, dim=chosen.dim)
    labels, codes = read_labels(groups, "groups", inputs.x.rows, inputs.indexes)
    if chosen.missing != "raise" and inputs.y.rows == inputs.x.rows:
        inputs = inputs._replace(x=without_empty(inputs.x, codes), y=without_empty(inputs.y, codes))
    with explained(inputs, labels):
        fitted = core.fit_groups(*inputs.tables, codes, len(labels), chosen.core)
    return Result(fitted, inputs.schema(chosen.core), frozen(labels))
