"""Turns saved contents back into objects."""

from os import PathLike
from typing import Any

from cancor._fitting.moments import Moments
from cancor._results import storage
from cancor._results.multi import MultiResult
from cancor._results.result import Result
from cancor._types import Array


def unpack(
    contents: dict[str, Array], names: dict[str, Any] | None = None, groups: Array | None = None
) -> Result | MultiResult | Moments:
    """Rebuild what was packed. A pickle passes the labels too, as the objects that they are."""
    if str(contents.get("kind")) == "cancor.Moments":
        return Moments._restore(contents, names)
    return (MultiResult if "sets" in contents else Result)._restore(contents, names, groups)


def load(path: str | PathLike[str]) -> Result | MultiResult | Moments:
    """Read what ``.save(path)`` wrote. No code in the file is ever run."""
    return storage.read(path, unpack)
