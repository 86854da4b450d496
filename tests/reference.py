"""Plain solvers that share no code with the package, for tests and benchmarks to compare with."""

from types import SimpleNamespace

import mpmath
import numpy as np
import scipy.linalg as sl


def centred(values, confounds=None):
    values = np.asarray(values, float).reshape(len(values), -1)
    values = values - values[len(values) // 2]
    values = values - values.mean(0)
    if confounds is not None:
        confounds = centred(confounds)
        lengths = np.linalg.norm(confounds, axis=0)
        basis = sl.orth(confounds / np.where(lengths > 0, lengths, 1), 1e-12)
        values = values - basis @ (basis.T @ values)
    return values


def whitened(values, reg, scale, tolerance):
    """Return the whitened scores, the map from them to weights, and the standard deviations."""
    n = len(values)
    std = values.std(0, ddof=1)
    std = np.where(std > 0, std, np.inf)
    u, s, vt = sl.svd(values / std / np.sqrt(n - 1), full_matrices=False)
    rank = np.count_nonzero(s > tolerance)
    units = std if scale or reg == 0 else np.where(np.isinf(std), std, 1.0)
    if units is not std:
        u, s, vt = sl.svd(values / np.sqrt(n - 1), full_matrices=False)
    u, s, vt = u[:, :rank], s[:rank], vt[:rank]
    factor = np.ones(rank) if np.isinf(reg) else 1 / np.sqrt(s**2 + reg)
    return u * s * factor, vt.T * factor / units[:, None], std


def cca(X, Y, reg=0.0, scale=True, confounds=None, tolerance=2e-12):
    """Solve by the SVD of each centred side. Only the pairs within the rank are returned."""
    sides = [centred(X, confounds), centred(Y, confounds)]
    regs = np.broadcast_to(reg, 2)
    parts = [whitened(side, r, scale, tolerance) for side, r in zip(sides, regs, strict=True)]
    left, values, right = sl.svd(parts[0][0].T @ parts[1][0], full_matrices=False)
    units, views = [], []
    for (scores, to_weights, _), vectors in zip(parts, (left, right.T), strict=True):
        lengths = np.linalg.norm(scores @ vectors, axis=0)
        units.append(scores @ vectors / lengths)
        views.append(SimpleNamespace(weights=to_weights @ vectors / lengths, rank=len(vectors)))
    for i, view in enumerate(views):
        columns = sides[i] / parts[i][2] / np.sqrt(len(sides[i]) - 1)
        view.loadings, view.cross_loadings = columns.T @ units[i], columns.T @ units[1 - i]
    largest = np.abs(views[0].loadings).argmax(0)
    signs = np.sign(views[0].loadings[largest, np.arange(len(values))])
    for view in views:
        for name in ("weights", "loadings", "cross_loadings"):
            setattr(view, name, getattr(view, name) * signs)
    pearson = np.sum(units[0] * units[1], axis=0)
    return SimpleNamespace(
        correlations=pearson, penalized_correlations=values, x=views[0], y=views[1]
    )


def exact_correlations(X, Y):
    """The correlations of full-rank sides, for exactly the given numbers, at 60 digits."""
    with mpmath.workdps(60):

        def basis(values):
            values = mpmath.matrix(np.asarray(values, float).tolist())
            ones = mpmath.ones(values.rows, 1)
            values -= ones * (ones.T * values) / values.rows
            return values * mpmath.cholesky(values.T * values, tol=0).T ** -1

        values = mpmath.svd_r(basis(X).T * basis(Y), compute_uv=False)
        return np.sort([float(value) for value in values])[::-1][: min(X.shape[1], Y.shape[1])]


def shrinkage(values):
    """Schäfer and Strimmer's penalty, entry by entry."""
    z = centred(values)
    z = z[:, z.std(0) > 0]
    z, n = z / z.std(0, ddof=1), len(z)
    products = z[:, :, None] * z[:, None, :]
    variances = n / (n - 1) ** 3 * ((products - products.mean(0)) ** 2).sum(0)
    apart = ~np.eye(z.shape[1], dtype=bool)
    share = variances[apart].sum() / ((z.T @ z / (n - 1))[apart] ** 2).sum()
    return np.inf if share >= 1 else share / (1 - share)


def prediction(scores, y, weights, reg, scale, confounds=None, train=slice(None)):
    """The ridge regression of y within the span of `weights`, times the factor that fits best.

    `weights` are in the units of the penalty. Everything is fitted on the rows `train`.
    """
    design = np.ones((len(y), 1))
    if confounds is not None:
        design = np.c_[design, confounds - confounds[train].mean(0)]
    base = design @ np.linalg.lstsq(design[train], y[train], rcond=1e-10)[0]
    rest, live = (y - base)[train], weights.any(0)
    scores, weights = scores[:, live], weights[:, live]
    u = scores[train]
    normal = weights.T @ weights
    if np.isfinite(reg):
        normal = u.T @ u / (len(u) - 1) + reg * normal
    sizes = np.sqrt(np.diag(normal))[:, None]
    fitted = scores @ (np.linalg.solve(normal / sizes / sizes.T, u.T @ rest / sizes) / sizes)
    varies = rest.std(0) > 1e-12 * np.abs(y).max(0)
    metric = varies / np.where(varies, rest.std(0), 1) if scale else varies
    own = fitted[train] * metric
    return base + fitted * np.sum(own * rest * metric) / np.sum(own * own)


def paired_correlations(u, v):
    u, v = centred(u), centred(v)
    return np.sum(u * v, 0) / np.sqrt(np.sum(u * u, 0) * np.sum(v * v, 0))
