"""What the plots share."""

from typing import TYPE_CHECKING, Any

from cancor._checks import whole_number
from cancor._errors import import_extra
from cancor._results.multi import MultiResult
from cancor._results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

import_extra("matplotlib", "plot")
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # Names may hold "$".


def axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def one_problem(source: object, *pairs: int) -> Any:
    result = getattr(source, "result", source)
    if not isinstance(result, Result | MultiResult):
        raise TypeError(f"expected a result of cancor, not {type(source).__name__}")
    if isinstance(result, Result) and (result.shape or not result.ok):
        raise ValueError("a plot shows one problem that was fitted; pick it with result[i]")
    require_pairs(result._fitted[1].k, *pairs)
    return result


def require_pairs(k: int, *pairs: int) -> None:
    for pair in pairs:
        if whole_number("pair", pair, least=0) >= k:
            raise ValueError(f"there is no pair {pair}: the result has {k}, counted from 0")


def title_of(name: object) -> str:
    """Return what a side or view is called in a plot."""
    return (
        str(name).upper()
        if name in ("x", "y")
        else f"view {name}"
        if isinstance(name, int)
        else str(name)
    )


def legend(ax: "Axes", columns: int, *handles: Any) -> None:
    box = ax.legend(
        *handles,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        frameon=False,
        fontsize=9,
    )
    for text in box.get_texts():
        text.set(**AS_TEXT)
