"""Canonical correlation analysis, fast and accurate, on a C++ core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cancor._config import show_config
from cancor._errors import DegenerateError
from cancor._fit import correlations, fit, fit_cov, fit_groups
from cancor._moments import Moments
from cancor._native import core as _core
from cancor._prepared import Prepared, prepare
from cancor._result import Result
from cancor._storage import load
from cancor._view import View

if TYPE_CHECKING:
    from cancor import plot as plot
    from cancor import sklearn as sklearn
    from cancor._bootstrap import Bootstrap, bootstrap
    from cancor._permutation import PermutationTest, permutation_test
    from cancor._significance import OverallTests, StepTests
    from cancor._summary import Summary
    from cancor._tuning import CrossValidation, Tuning, cross_validate, tune

__version__: str = _core.version

__all__ = [
    "Bootstrap",
    "CrossValidation",
    "DegenerateError",
    "Moments",
    "OverallTests",
    "PermutationTest",
    "Prepared",
    "Result",
    "StepTests",
    "Summary",
    "Tuning",
    "View",
    "bootstrap",
    "correlations",
    "cross_validate",
    "fit",
    "fit_cov",
    "fit_groups",
    "load",
    "permutation_test",
    "prepare",
    "show_config",
    "tune",
]

# A service that only fits and scores does not pay to import the rest.
_ON_FIRST_USE = {
    "_bootstrap": ("Bootstrap", "bootstrap"),
    "_permutation": ("PermutationTest", "permutation_test"),
    "_significance": ("OverallTests", "StepTests"),
    "_summary": ("Summary",),
    "_tuning": ("CrossValidation", "Tuning", "cross_validate", "tune"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("plot", "sklearn"):
            return import_module(f"cancor.{name}")
        for module, names in _ON_FIRST_USE.items():
            if name in names:
                globals()[name] = getattr(import_module(f"cancor.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'cancor' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
