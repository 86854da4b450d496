"""Each model option as a careful NumPy user would write it. Each returns its values first."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

import rivals


def unit_columns(values):
    values = rivals.centre(values)
    values *= np.einsum("ij,ij->j", values, values) ** -0.5
    return values


def principal_components(x, y, k, count):
    def scores(values):
        z = unit_columns(values)
        square = z @ z.T if len(z) < z.shape[1] else z.T @ z
        last = len(square) - 1
        squares, axes = linalg.eigh(square, subset_by_index=(last - count + 1, last))
        if len(z) < z.shape[1]:
            return axes, z.T @ axes / squares
        return z @ (axes / squares**0.5), axes / squares**0.5

    (u, to_u), (v, to_v) = scores(x), scores(y)
    values, left, right = rivals.leading(u.T @ v, k)
    return values, to_u @ left, to_v @ right


def filled(x, y, k):
    return rivals.direct(*(np.where(np.isnan(v), np.nanmean(v, 0), v) for v in (x, y)), k)


def lagged(x, y, k, count, reg):
    past = sliding_window_view(x, count, axis=0)
    return rivals.direct(past.reshape(len(past), -1), y[count - 1 :], k, reg=reg)


def windows(x, y, k, length, weights=None, confounds=None):
    """From differences of cumulative sums."""
    p, q = x.shape[1], y.shape[1]
    others = [np.ones((len(x), 1))] + ([] if confounds is None else [confounds])
    joint = np.hstack([rivals.centre(x), rivals.centre(y), *others])
    weighted = joint if weights is None else joint * weights[:, None]
    sums = np.zeros((len(x) + 1, joint.shape[1], joint.shape[1]))
    np.cumsum(weighted[:, :, None] * joint[:, None], 0, out=sums[1:])
    sums = sums[length:] - sums[:-length]
    own, link, rest = (
        sums[:, : p + q, : p + q],
        sums[:, p + q :, : p + q],
        sums[:, p + q :, p + q :],
    )
    own = own - link.mT @ np.linalg.solve(rest, link)
    return rivals.solve(own[:, :p, :p], own[:, p:, p:], own[:, :p, p:], k)


def soft_threshold(gradient, bound):
    sizes, level = np.abs(gradient), 0.0
    kept = sizes if sizes.sum() > bound * np.linalg.norm(sizes) else None
    while kept is not None:
        level = kept.mean() - bound * np.sqrt(kept.var() / (len(kept) - bound**2))
        kept = kept[kept > level] if kept.min() <= level else None
    weights = np.sign(gradient) * np.maximum(sizes - level, 0)
    return weights / np.linalg.norm(weights)


def sparse(x, y, sparsity):
    """The first pair at an infinite penalty."""
    x, y = unit_columns(x), unit_columns(y)
    if len(x) > x.shape[1] + y.shape[1]:
        cross = x.T @ y
        forth, back, b = cross.dot, cross.T.dot, rivals.leading(cross, 1)[2][:, 0]
    else:
        forth, back = (lambda b: (y @ b) @ x), (lambda a: (x @ a) @ y)
        b = rivals.leading(np.linalg.cholesky(x @ x.T + 1e-9 * np.eye(len(x))).T @ y, 1)[2][:, 0]
    while True:
        a = soft_threshold(forth(b), sparsity * x.shape[1] ** 0.5)
        before, b = b, soft_threshold(back(a), sparsity * y.shape[1] ** 0.5)
        if np.abs(b - before).max() < 1e-10:
            return np.array([a @ forth(b)]), a, b


def kernel(x, y, k, reg, gamma, count):
    def side(values):
        z = unit_columns(values) * (len(values) - 1) ** 0.5
        squares = np.einsum("ij,ij->i", z, z)
        values = np.exp(gamma * (2 * z @ z[:count].T - squares[:, None] - squares[:count]))
        centred = rivals.centre(values)
        return centred, centred.T @ centred + reg * (len(z) - 1) * values[:count]

    (a, aa), (b, bb) = side(x), side(y)
    return rivals.solve(aa, bb, a.T @ b, k)


def views(tables, k, reg):
    spectra = [rivals.Spectrum(table) for table in tables]
    scores = [own.scores * own.damping(reg) * (1 + reg) ** 0.5 for own in spectra]
    joint = np.hstack(scores)
    between = joint.T @ joint - linalg.block_diag(*(own.T @ own for own in scores))
    values, vectors = linalg.eigh(between, subset_by_index=(len(between) - k, len(between) - 1))
    parts = np.split(vectors, np.cumsum([own.shape[1] for own in scores])[:-1])
    weights = [
        own.weights(own.damping(reg)[:, None] * v) for own, v in zip(spectra, parts, strict=True)
    ]
    return values[::-1] / (len(tables) - 1), weights


def similarity(x, y, measure):
    xx, yy, xy = rivals.scatter_matrices(x, y)
    if measure == "cka":
        return (np.sum(xy**2) / np.linalg.norm(xx) / np.linalg.norm(yy),)
    maps = []
    for square in (xx, yy):
        variances, axes = np.linalg.eigh(square)
        kept = variances.cumsum() > (0.01 * variances.sum() if measure == "svcca" else -np.inf)
        maps.append(axes[:, kept] / variances[kept] ** 0.5)
    return (linalg.svdvals(maps[0].T @ xy @ maps[1]).mean(),)


def shifted_series(x, y, count):
    """The first statistic for the middle half of X against so many stretches of Y."""
    half = len(x) // 2
    basis = np.linalg.qr(rivals.centre(x[half // 2 : half // 2 + half])).Q

    def statistic(start):
        rows = rivals.centre(y[start : start + half])
        square, cross = rows.T @ rows, basis.T @ rows
        return np.linalg.slogdet(square - cross.T @ cross)[1] - np.linalg.slogdet(square)[1]

    starts = np.linspace(0, len(x) - half, min(count, half)).astype(int)
    return rivals.direct(x, y, 1)[0], rivals.on_every_core(statistic, starts)
