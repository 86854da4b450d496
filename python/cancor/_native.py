"""Loads the build of the core that suits this processor."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from cancor import _cpu

__all__ = ["AVAILABLE", "core"]

_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
AVAILABLE = _INSTRUCTION_SETS[: _cpu.level + 1]


def _chosen() -> str:
    cap = os.environ.get("CANCOR_ISA", "").strip().lower() or _INSTRUCTION_SETS[-1]
    if cap not in _INSTRUCTION_SETS:
        raise ImportError(f"CANCOR_ISA is {cap!r}; set it to one of {_INSTRUCTION_SETS}")
    return cap if cap in AVAILABLE else AVAILABLE[-1]


if TYPE_CHECKING:
    from cancor import _cancor_baseline as core
else:
    core = import_module(f"cancor._cancor_{_chosen()}")
