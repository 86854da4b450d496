"""Plain solvers that share no code with the package, for tests and benchmarks to compare with."""

from types import SimpleNamespace

import mpmath
import numpy as np
import scipy.linalg as sl
from scipy.optimize import nnls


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


def unit_columns(values):
    values = centred(values)
    lengths = np.linalg.norm(values, axis=0)
    return values / np.where(lengths > 0, lengths, 1)


def components(values, pca, scale=True):
    """The leading principal components, by their count or their share of variance."""
    values = unit_columns(values) * np.sqrt(len(values) - 1) if scale else centred(values)
    u, s, _ = sl.svd(values, full_matrices=False)
    shares = np.cumsum(s**2) / np.sum(s**2)
    count = np.searchsorted(shares, pca) + 1 if isinstance(pca, float) else pca
    return (u * s)[:, :count]


def lagged(values, lags):
    """Every row with its lags, and NaN for those that it lacks."""
    values = np.reshape(values, (len(values), -1))
    sources = np.arange(len(values))[:, None] - np.array(lags)
    inside = (sources >= 0) & (sources < len(values))
    blocks = np.where(inside[..., None], values[sources % len(values)], np.nan)
    return blocks.reshape(len(values), -1)


def kernel_features(values, kernel, gamma=None, landmarks=slice(None), degree=2):
    z = unit_columns(values) * np.sqrt(len(values) - 1)
    distances = ((z[:, None] - z[landmarks]) ** 2).sum(-1)
    gamma = gamma or 1 / np.median(distances[landmarks][np.triu_indices(distances.shape[1], 1)])
    products = z @ z[landmarks].T
    gram = {"rbf": np.exp(-gamma * distances), "poly": (gamma * products + 1) ** degree}
    gram = gram.get(kernel, products)
    roots, vectors = sl.eigh(gram[landmarks])
    kept = roots > 1e-13 * roots[-1]
    return gram @ vectors[:, kept] / np.sqrt(roots[kept])


def multi_view(views, reg):
    """The eigenvalues over m - 1, and each view's scores, from the generalised eigenproblem."""
    units = [unit_columns(view) for view in views]
    within = [z.T @ z for z in units]
    regs = np.broadcast_to(reg, len(views))
    metrics = [
        np.eye(len(r)) + (r - np.eye(len(r))) / (1 + own)
        for r, own in zip(within, regs, strict=True)
    ]
    joint = np.hstack(units)
    values, vectors = sl.eigh(joint.T @ joint - sl.block_diag(*within), sl.block_diag(*metrics))
    parts = np.split(vectors[:, ::-1], np.cumsum([len(r) for r in within])[:-1])
    return values[::-1] / (len(views) - 1), [
        unit_columns(z @ w) for z, w in zip(units, parts, strict=True)
    ]


def sparse_optimality(units, weights, sparsity, reg, counts=None):
    """The objective of sparse weights, and by how much they miss the optimality conditions."""
    sides = []
    shares, counts = (
        np.broadcast_to(sparsity, len(units)),
        counts or [z.any(0).sum() for z in units],
    )
    for z, w, share, count in zip(units, weights, shares, counts, strict=True):
        bound = share * np.sqrt(count) if share < 1 else np.inf
        pulled = w + (z.T @ (z @ w) - w) / (1 + reg)
        size = max(np.sqrt(w @ pulled), np.abs(w).sum() / bound)
        sides.append((z, w / size, pulled / size, bound))
    total, worst = sum(z @ w for z, w, *_ in sides), 0
    for z, w, pulled, bound in sides:
        gradient, on = z.T @ (total - z @ w), w != 0
        tight = [w @ pulled > 1 - 1e-9, np.abs(w).sum() > bound * (1 - 1e-9)]
        normals = np.c_[pulled, np.sign(w)] * tight
        multipliers = nnls(normals[on], gradient[on])[0]
        excess = np.abs(gradient - normals @ multipliers) - multipliers[1] * ~on
        worst = max(worst, excess.max() / np.abs(gradient).max())
    return (total @ total - sum(np.sum((z @ w) ** 2) for z, w, *_ in sides)) / 2, worst
