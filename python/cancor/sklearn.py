"""A scikit-learn estimator (the extra "sklearn")."""

from typing import Any, Self

import numpy as np

from cancor import _inputs
from cancor._checks import DEFAULT_TOL, is_tuned, penalties
from cancor._errors import import_extra
from cancor._features import NAMES
from cancor._fitting.fit import fit
from cancor._fitting.moments import Moments
from cancor._options import SummaryOptions, settings
from cancor._results.result import Result
from cancor._results.view import score_names
from cancor._types import Array, Data, Floats, Missing, Reg, Rows

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin  # noqa: E402
from sklearn.exceptions import NotFittedError  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    _check_feature_names_in,
    check_array,
    check_is_fitted,
    validate_data,
)

__all__ = ["CanonicalCorrelation"]


def _can_stream(estimator: "CanonicalCorrelation") -> bool:
    if estimator.missing == "mean" or any(getattr(estimator, name) is not None for name in NAMES):
        return False
    try:
        return not is_tuned(estimator.reg) and "auto" not in penalties(estimator.reg)
    except (TypeError, ValueError):
        return True  # The call itself then says what is wrong.


def _needs_no_conversion(values: Data, axes: tuple[int, ...]) -> bool:
    """Whether scikit-learn's conversion would only cost time, or drop types, labels or a mask."""
    if isinstance(values, np.ndarray):
        known = type(values) is np.ndarray or np.ma.isMaskedArray(values)
        return known and values.ndim in axes and values.dtype.kind in "biufV" and values.size > 0
    return len(getattr(values, "shape", ())) in axes


def _unwrapped(values: Data, name: str) -> Data:
    """Return a list as an array, keeping the masks of its rows."""
    masked = isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values))
    return _inputs.read(values, name).values if masked else values


def _checked_y(y: Data) -> Data:
    if y is None:
        raise ValueError("CanonicalCorrelation requires y to be passed, but the target y is None")
    if _needs_no_conversion(y, (1, 2)):
        return y
    return check_array(_unwrapped(y, "y"), ensure_2d=False, ensure_all_finite=False, input_name="y")


class CanonicalCorrelation(TransformerMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Canonical correlation analysis as a supervised transformer of X.

    Parameters
    ----------
    n_components, reg, scale, tol, rows, missing, pca, lags, sparsity, keep, kernel, gamma, \
degree, landmarks
        As for `cancor.fit`. `partial_fit` exists only for plain CCA, with `reg` a number or a pair.

    Attributes
    ----------
    result_ : cancor.Result
    correlations_ : array (k,)
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from cancor.sklearn import CanonicalCorrelation
    >>> CanonicalCorrelation().fit([[1], [2], [3], [4]], [1, 3, 2, 4]).correlations_.round(3)
    array([0.8])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        reg: Reg = 0.0,
        scale: bool = True,
        tol: float = DEFAULT_TOL,
        rows: Rows = "auto",
        missing: Missing = "raise",
        pca: Any = None,
        lags: Any = None,
        sparsity: Any = None,
        keep: Any = None,
        kernel: Any = None,
        gamma: Any = None,
        degree: Any = None,
        landmarks: Any = None,
    ) -> None:
        self.n_components = n_components
        self.reg = reg
        self.scale = scale
        self.tol = tol
        self.rows = rows
        self.missing = missing
        self.pca = pca
        self.lags = lags
        self.sparsity = sparsity
        self.keep = keep
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.landmarks = landmarks

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give a saved estimator the defaults of any parameters that it lacks."""
        super().__setstate__(CanonicalCorrelation().get_params() | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "raise"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_results")

    def _checked_x(self, X: Data, reset: bool = False) -> Data:
        X = _unwrapped(X, "X")
        skip = _needs_no_conversion(X, (2,))
        return validate_data(self, X, reset=reset, skip_check_array=skip, ensure_all_finite=False)

    def _start(self, X: Data, y: Data) -> tuple[Data, Data]:
        self.__dict__.pop("_results", None)
        X, y = self._checked_x(X, reset=True), _checked_y(y)
        self._flat_target = len(y.shape) == 1
        return X, y

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit X to the columns of y."""
        X, y = self._start(X, y)
        # Moments let partial_fit carry on, unless they would be far larger than the data.
        columns = X.shape[1] + (1 if self._flat_target else y.shape[1])
        self._moments = None
        if _can_stream(self) and columns <= max(X.shape[0], 100) and self.tol == DEFAULT_TOL:
            self._moments = Moments().update(
                X, y, sample_weight=sample_weight, missing=self.missing
            )
            result = self._moments.fit(self.n_components, reg=self.reg, scale=self.scale)
        else:
            options = self.get_params()
            result = fit(X, y, options.pop("n_components"), sample_weight=sample_weight, **options)
        self._results = [result]
        return self

    @available_if(_can_stream)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows to those fitted so far. The model is solved when it is next used."""
        given = {"reg": self.reg, "scale": self.scale, "tol": self.tol}
        settings(SummaryOptions, self.n_components, given)  # Fail now.
        if self.__sklearn_is_fitted__():
            X, y = self._checked_x(X), _checked_y(y)
        else:
            X, y = self._start(X, y)
            self._moments = Moments()
        if self._moments is None:
            raise ValueError(
                "partial_fit cannot carry on from this fit: with more columns than rows, a tol "
                "or an estimated reg, no summary is kept; use partial_fit for the first chunk too"
            )
        self._moments.update(X, y, sample_weight=sample_weight, missing=self.missing)
        self._results = []
        return self

    @property
    def result_(self) -> Result:
        check_is_fitted(self)
        if not self._results and self._moments is not None:
            try:
                self._results.append(
                    self._moments.fit(self.n_components, reg=self.reg, scale=self.scale)
                )
            except ValueError as error:  # NotFittedError is an AttributeError too, for hasattr.
                raise NotFittedError(f"the rows so far cannot be fitted: {error}") from error
        return self._results[0]

    @property
    def correlations_(self) -> Floats:
        return self.result_.correlations

    def _gaps(self) -> dict[str, Any]:
        return {"missing": "nan"} if self.missing == "drop" else {}

    def _values(self, X: Data) -> Array:
        check_is_fitted(self)
        return _inputs.read(self._checked_x(X), "X", self.result_._schema["X"].names).values

    def transform(self, X: Data) -> Any:
        """Return the scores of X. Those of y are ``result_.y.transform(y)``."""
        values = self._values(X)
        return self.result_.x.transform(values, **self._gaps())

    def inverse_transform(self, X: Data) -> Any:
        """Return the least-squares reconstruction of X from its scores."""
        scores = _inputs.read(X, "X", score_names(len(self.correlations_))).values
        return self.result_.x.inverse_transform(check_array(scores))

    def predict(self, X: Data) -> Any:
        """Return the prediction of y from the scores of X, as `Result.predict` does."""
        values = self._values(X)
        prediction = self.result_.predict(values, **self._gaps())
        return prediction[:, 0] if self._flat_target and prediction.shape[1] == 1 else prediction

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return the mean correlation of the paired scores."""
        check_is_fitted(self)
        X, y = self._checked_x(X), _checked_y(y)
        return float(
            self.result_.score(X, y, sample_weight=sample_weight, missing=self.missing).mean()
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return cc1, cc2, ..."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array(score_names(len(self.correlations_)), dtype=object)
