"""A Y, or a bank of them, that is factorised once."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from cancor._checks import is_pair, penalties
from cancor._inputs import Input, Inputs, read
from cancor._native import core
from cancor._options import DEFAULTS, Settings
from cancor._types import Data, frozen


class Prepared:
    """What `prepare` returns: it stands in for Y in the fitting functions. Immutable."""

    __slots__ = ("_core", "_input", "_reg", "_scale")

    def __init__(
        self, source: Input, reg: float | str, scale: bool, threads: int | None = None
    ) -> None:
        self._input = source._replace(
            values=frozen(np.array(source.values, order="C")), backend=None
        )
        self._reg = reg
        self._scale = scale
        chosen = DEFAULTS.but(reg=reg, scale=scale, threads=threads)
        self._core = core.Prepared(self._input.table, chosen.core)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of Y."""
        return tuple(self._input.values.shape)

    @property
    def reg(self) -> float | str:
        """The penalty of Y."""
        return self._reg

    def _penalties(self, chosen: Settings) -> tuple[float | str, float | str]:
        """Return the pair that a call's `reg` means, given that Y's is already fixed."""
        reg = chosen.given.get("reg", 0.0)
        x, y = penalties(reg)
        if y != self._reg and (is_pair(reg) or self._reg == 0):
            raise ValueError(
                f"reg asks for a penalty of {y!r} on Y, which was prepared with {self._reg!r}; "
                f"pass reg=({x!r}, {self._reg!r}), or use prepare(Y, reg={y!r})"
            )
        return x, self._reg

    def _as_table(self, chosen: Settings) -> tuple[Settings, Input]:
        """Return what fits the same, for a call that cannot use the factors."""
        if self._reg != 0 and self._scale != chosen.given.get("scale", True):
            raise ValueError("scale differs from that with which Y was prepared")
        return chosen.but(reg=self._penalties(chosen)), self._input

    def _fit(self, inputs: Inputs, chosen: Settings) -> Any:
        self._penalties(chosen)
        x, _, weights, confounds = inputs.tables
        has_gaps = inputs.y.empty is not None  # It was factorised with them.
        factors = Prepared(inputs.y, self._reg, self._scale) if has_gaps else self
        return factors._core.fit(x, weights, confounds, chosen.core)

    def __reduce__(self) -> tuple[Any, ...]:
        return Prepared, (self._input, self._reg, self._scale)

    def __repr__(self) -> str:
        return f"<cancor.Prepared: shape {self.shape}, reg={self._reg!r}>"


def prepare(
    Y: Data,
    *,
    reg: float | str = 0.0,
    scale: bool = True,
    dim: Hashable = None,
    threads: int | None = None,
) -> Prepared:
    """Factorise Y, or a batch of Ys, once, for use in place of Y in many fits.

    `reg` (a number or "auto") and `scale` are those of Y; the fit's own then apply to X.
    Y is copied, so later changes to it have no effect. Bad values in it are reported by the fit,
    whose `missing` and `on_error` say what to do with them.
    """
    if is_pair(reg):
        raise ValueError("reg for prepare is the penalty of Y alone; give one number")
    return Prepared(read(Y, "Y", None, dim), penalties(reg)[0], scale, threads)
