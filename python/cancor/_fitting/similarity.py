"""How alike learned representations are."""

from collections.abc import Hashable, Mapping
from typing import Literal

from cancor._checks import choice
from cancor._inputs import Input, read, require_aligned
from cancor._native import core
from cancor._options import DEFAULTS
from cancor._types import Data, Floats


def _layers(value: Data, argument: str) -> dict[str, Input]:
    listed = isinstance(value, list | tuple) and all(
        len(getattr(item, "shape", ())) > 1 for item in value
    )
    layers: Mapping[Hashable, Data] = (
        value if isinstance(value, Mapping) else dict(enumerate(value if listed else [value]))
    )
    if not layers:
        raise ValueError(f"{argument} has no layers")
    out = {(title := f"layer {name!r} of {argument}"): read(layers[name], title) for name in layers}
    for title, layer in out.items():
        if layer.values.ndim > 2:
            raise ValueError(
                f"{title} has {layer.values.ndim} axes; reshape it to rows x units, or pass "
                "several layers as a list"
            )
    return out


def similarity(
    a: Data,
    b: Data = None,
    measure: Literal["svcca", "cca", "pwcca", "cka"] = "svcca",
    *,
    threads: int | None = None,
) -> Floats:
    """Compare each layer of `a` with each of `b`, or of `a`; the result has a row for each of `a`.

    Each is a list or a dict of tables with the same rows; one table counts as a list of one.
    "cca" is the mean canonical correlation, "svcca" that of the principal components that hold 99%
    of the variance, "pwcca" weights the correlations by the share of `a` that they carry, and "cka"
    is linear centred kernel alignment, which alone takes layers with few rows for their width.
    """
    kind = choice("measure", measure, ("svcca", "cca", "pwcca", "cka"))
    first, second = _layers(a, "a"), {} if b is None else _layers(b, "b")
    require_aligned({title: layer.labels for title, layer in (first | second).items()})
    tables = ([layer.table for layer in layers.values()] for layers in (first, second))
    try:
        values = core.similarity(
            next(tables), next(tables), kind, DEFAULTS.but(threads=threads).core
        )
    except ValueError as error:
        if (place := vars(error).get("place")) and place.problem >= 0:
            title = list(first | second)[place.problem]
            error.args = (title + error.args[0].removeprefix(f"problem {place.problem}"),)
        raise
    return values.reshape(len(first), -1)
