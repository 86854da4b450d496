"""Plots, on matplotlib (the extra "plot"). Each draws on `ax`, or a new one, and returns it.

Pairs are counted from 0, as in the arrays, and labelled cc1, cc2, ...
"""

from cancor.plot._columns import circle, heatmap, lags, loadings
from cancor.plot._pairs import correlations, scores, tuning, windows

__all__ = ["circle", "correlations", "heatmap", "lags", "loadings", "scores", "tuning", "windows"]
