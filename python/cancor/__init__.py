"""Canonical correlation analysis, fast and accurate, on a C++ core."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cancor._config import show_config as show_config
from cancor._errors import DegenerateError as DegenerateError
from cancor._fitting.fit import correlations as correlations
from cancor._fitting.fit import fit as fit
from cancor._native import core as _core
from cancor._results.result import Result as Result
from cancor._results.view import View as View

if TYPE_CHECKING:
    from cancor import plot as plot
    from cancor import sklearn as sklearn
    from cancor._fitting.covariances import fit_cov as fit_cov
    from cancor._fitting.groups import fit_groups as fit_groups
    from cancor._fitting.loading import load as load
    from cancor._fitting.moments import Moments as Moments
    from cancor._fitting.prepared import Prepared as Prepared
    from cancor._fitting.prepared import prepare as prepare
    from cancor._fitting.similarity import similarity as similarity
    from cancor._fitting.views import fit_views as fit_views
    from cancor._inference.bootstrap import Bootstrap as Bootstrap
    from cancor._inference.bootstrap import bootstrap as bootstrap
    from cancor._inference.permutation import PermutationTest as PermutationTest
    from cancor._inference.permutation import permutation_test as permutation_test
    from cancor._inference.tuning import CrossValidation as CrossValidation
    from cancor._inference.tuning import Tuning as Tuning
    from cancor._inference.tuning import cross_validate as cross_validate
    from cancor._inference.tuning import tune as tune
    from cancor._results.multi import MultiResult as MultiResult
    from cancor._results.significance import OverallTests as OverallTests
    from cancor._results.significance import StepTests as StepTests
    from cancor._results.summary import Summary as Summary

__version__: str = _core.version

# A service that only fits and scores does not pay to import the rest.
_ON_FIRST_USE = {
    "_fitting.covariances": ("fit_cov",),
    "_fitting.groups": ("fit_groups",),
    "_fitting.loading": ("load",),
    "_fitting.moments": ("Moments",),
    "_fitting.prepared": ("Prepared", "prepare"),
    "_fitting.similarity": ("similarity",),
    "_fitting.views": ("fit_views",),
    "_results.multi": ("MultiResult",),
    "_inference.bootstrap": ("Bootstrap", "bootstrap"),
    "_inference.permutation": ("PermutationTest", "permutation_test"),
    "_inference.tuning": ("CrossValidation", "Tuning", "cross_validate", "tune"),
    "_results.significance": ("OverallTests", "StepTests"),
    "_results.summary": ("Summary",),
}

# Pickles name a class or function by its module. Those of 0.1 name these modules, and these parts.
for _old in "bootstrap permutation prepared significance storage summary tables tuning".split():  # noqa: SIM905
    sys.modules[f"cancor._{_old}"] = sys.modules[__name__]
_PICKLED = {
    "_fitting.loading": ("unpack",),
    "_inference.bootstrap": ("Interval", "SideIntervals"),
    "_results.significance": ("OverallTest",),
    "_results.tables": ("Table",),
}

if not TYPE_CHECKING:
    __all__ = ["DegenerateError", "Result", "View", "correlations", "fit", "show_config"]
    __all__ += [name for names in _ON_FIRST_USE.values() for name in names]

    def __getattr__(name: str) -> Any:
        if name in ("plot", "sklearn"):
            return import_module(f"cancor.{name}")
        for module, names in (*_ON_FIRST_USE.items(), *_PICKLED.items()):
            if name in names:
                globals()[name] = getattr(import_module(f"cancor.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'cancor' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
