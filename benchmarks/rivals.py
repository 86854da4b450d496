"""The fastest NumPy, SciPy and Numba that we could write for each job.

They use every core where that helps, and check nothing. Each returns the correlations first.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np
from scipy import linalg
from scipy.linalg import blas
from threadpoolctl import ThreadpoolController

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
_pool, _libraries = ThreadPoolExecutor(CORES), ThreadpoolController().select(user_api="blas")


def on_every_core(task, items):
    with _libraries.limit(limits=1):
        return [*_pool.map(task, items)]


def centre(values):
    means = np.ones(values.shape[-2]) @ values / values.shape[-2]  # Faster than .mean().
    return values - means[..., None, :]


def scatter_matrices(x, y, weights=None, confounds=None):
    if weights is None:
        x, y = centre(x), centre(y)
    else:
        roots = np.sqrt(weights)[..., None]
        x, y = (
            (v - weights[..., None, :] @ v / weights.sum(-1)[..., None, None]) * roots
            for v in (x, y)
        )
    xx, yy, xy = x.mT @ x, y.mT @ y, x.mT @ y
    if confounds is None:
        return xx, yy, xy
    basis = np.linalg.qr(centre(confounds)).Q
    a, b = basis.mT @ x, basis.mT @ y
    return xx - a.mT @ a, yy - b.mT @ b, xy - a.mT @ b


def leading(matrix, k, with_scipy=True):
    """The first k singular values and vectors, from the smaller of the two squares."""
    if matrix.shape[0] < matrix.shape[1]:
        values, right, left = leading(matrix.T, k, with_scipy)
        return values, left, right
    size = matrix.shape[1]
    subset = {"subset_by_index": (size - k, size - 1)} if 4 * k < size else {"driver": "evd"}
    if with_scipy:
        squares, right = linalg.eigh(matrix.T @ matrix, check_finite=False, **subset)
    else:
        squares, right = np.linalg.eigh(matrix.T @ matrix)
    values, right = np.sqrt(np.abs(squares[: -k - 1 : -1])), right[:, : -k - 1 : -1]
    return values, matrix @ right / values, right


def solve(xx, yy, xy, k=None, reg=0.0, deficient=False, with_scipy=True):
    """From scatter matrices to (penalised) correlations and weights.

    SciPy has the better routines, but its threads fight NumPy's: either choice can be the faster.
    """
    k = k or min(xy.shape[-2:])
    if reg:
        xx, yy = (square * (1 + reg * np.eye(square.shape[-1])) for square in (xx, yy))
    if deficient:
        x_map, y_map = (
            (
                vectors
                * np.where(w > 1e-11 * w[..., -1:], np.abs(w) + 1e-300, np.inf)[..., None, :]
                ** -0.5
            ).mT
            for w, vectors in map(np.linalg.eigh, (xx, yy))
        )
    elif with_scipy and xy.ndim == 2 and max(xy.shape) > 48:
        lx, ly = np.linalg.cholesky(xx).T, np.linalg.cholesky(yy).T
        whitened = blas.dtrsm(1, ly, blas.dtrsm(1, lx, xy, trans_a=1), side=1)
        values, left, right = leading(whitened, k)
        return values, blas.dtrsm(1, lx, left), blas.dtrsm(1, ly, right)
    else:
        x_map, y_map = (np.linalg.inv(np.linalg.cholesky(square)) for square in (xx, yy))
    if xy.ndim == 2 and min(xy.shape) > 16 and not deficient:
        values, left, right = leading(x_map @ xy @ y_map.T, k, with_scipy=False)
        return values, x_map.T @ left, y_map.T @ right
    left, values, right = np.linalg.svd(x_map @ xy @ y_map.mT, full_matrices=False)
    return values[..., :k], x_map.mT @ left[..., :k], y_map.mT @ right.mT[..., :k]


def direct(x, y, k=None, weights=None, confounds=None, **options):
    return solve(*scatter_matrices(x, y, weights, confounds), k, **options)


def every_way(function, *arguments, **options):
    """The calls worth timing: with SciPy or without it, and with it on one thread."""

    def on_one_thread():
        with _libraries.limit(limits=1):
            return function(*arguments, **options)

    ways = [partial(function, *arguments, with_scipy=choice, **options) for choice in (True, False)]
    return [*ways, on_one_thread]


def in_slices(x, y, k=None, weights=None, confounds=None, **options):
    """A batch, cut into pieces that fit the cache."""
    size = max(1, min(400_000 // (x[0].nbytes + y[0].nbytes) + 4, len(x) // CORES))

    def piece(start):
        x_, y_, *extras = (
            v if v is None else v[start : start + size] for v in (x, y, weights, confounds)
        )
        return direct(x_, y_, k, *extras, **options)

    return [
        np.concatenate(parts)
        for parts in zip(*on_every_core(piece, range(0, len(x), size)), strict=True)
    ]


def sums_of_blocks(x, y, blocks, dtype):
    """Shifted sums and products, accumulated over slices of rows."""
    totals = [0.0] * 5
    for rows in blocks:
        a, b = (np.subtract(v[rows], v[0], dtype=dtype) for v in (x, y))
        ones = np.ones(len(a), dtype)
        totals = [
            t + part
            for t, part in zip(totals, (a.T @ a, b.T @ b, a.T @ b, ones @ a, ones @ b), strict=True)
        ]
    return totals


def in_float32(x, y, k=None):
    """Right to about 1e-5, on columns that are nearly independent."""
    x, y = (values - np.ones(len(x), "f4") @ values / len(x) for values in (x, y))
    lx, ly = (np.linalg.cholesky(values.T @ values).T for values in (x, y))
    values, left, right = leading(
        blas.strsm(1, ly, blas.strsm(1, lx, x.T @ y, trans_a=1), side=1), k
    )
    return values, blas.strsm(1, lx, left), blas.strsm(1, ly, right)


def in_blocks(x, y, k=None, height=None, dtype=float, **options):
    """Long tables, in one pass of cache-sized blocks."""
    height = height or max(512, 60_000 // (x.shape[1] + y.shape[1]))
    blocks = [slice(start, start + height) for start in range(0, len(x), height)]
    parts = on_every_core(
        lambda core: sums_of_blocks(x, y, blocks[core::CORES], dtype), range(CORES)
    )
    xx, yy, xy, a, b = map(sum, zip(*parts, strict=True))
    a, b = a / len(x) ** 0.5, b / len(x) ** 0.5
    return solve(xx - np.outer(a, a), yy - np.outer(b, b), xy - np.outer(a, b), k, **options)


@numba.njit(fastmath=True)
def _compiled_side(values):
    """Centred values and their whitening, in loops, which beat LAPACK's calls at these sizes."""
    n, size = values.shape
    centred, means = np.empty((n, size)), np.zeros(size)
    for row in range(n):
        for c in range(size):
            means[c] += values[row, c]
    means /= n
    for row in range(n):
        for c in range(size):
            centred[row, c] = values[row, c] - means[c]
    factor, inverse = centred.T @ centred, np.zeros((size, size))
    for r in range(size):
        inverse[r, r] = 1
        for c in range(r + 1):
            rest = factor[r, c]
            for earlier in range(c):
                rest -= factor[r, earlier] * factor[c, earlier]
            factor[r, c] = rest * inverse[c, c] if c < r else rest**-0.5
            for earlier in range(c + 1 if c < r else 0):
                inverse[r, earlier] -= factor[r, c] * inverse[c, earlier]
        for c in range(r + 1):
            inverse[r, c] *= factor[r, r]
    return centred, inverse


@numba.njit(fastmath=True)
def _compiled_pairs(x, y):
    """For a Y that is no wider than X."""
    (x, x_map), (y, y_map) = _compiled_side(x), _compiled_side(y)
    whitened = x_map @ (x.T @ y) @ y_map.T
    squares, right = np.linalg.eigh(-(whitened.T @ whitened))
    values = np.sqrt(np.abs(squares))
    return values, x_map.T @ (whitened @ right / values), y_map.T @ right


@numba.njit(fastmath=True)
def compiled(x, y):
    if x.shape[1] >= y.shape[1]:
        return _compiled_pairs(x, y)
    values, y_weights, x_weights = _compiled_pairs(y, x)
    return values, x_weights, y_weights


@numba.njit(parallel=True)
def _compiled_loop(x, y, values, x_weights, y_weights):
    for i in numba.prange(len(x)):
        values[i], x_weights[i], y_weights[i] = compiled(x[i], y[i])


def compiled_batch(x, y):
    k = min(x.shape[2], y.shape[2])
    out = [np.empty((len(x), *shape)) for shape in ((k,), (x.shape[2], k), (y.shape[2], k))]
    with _libraries.limit(limits=1):
        _compiled_loop(x, y, *out)
    return out


def against_bank(references):
    """Return a function that gives the first correlation of each window with each reference."""
    count, n, q = references.shape
    side_by_side = np.hstack(np.linalg.qr(centre(references)).Q)

    def first_correlations(windows):
        windows = centre(windows)
        maps = np.linalg.inv(np.linalg.cholesky(windows.mT @ windows))
        products = (maps @ windows.mT).reshape(-1, n) @ side_by_side
        blocks = products.reshape(len(windows), -1, count, q).swapaxes(1, 2)
        return np.linalg.eigvalsh(blocks @ blocks.mT)[..., -1:] ** 0.5, None

    return first_correlations


@numba.njit(fastmath=True)
def _largest_root(square):
    """Of a small symmetric matrix, which it overwrites: Householder, then Newton from above."""
    size = len(square)
    links, u, w = np.zeros(size), np.empty(size), np.empty(size)
    for last in range(size - 1, 0, -1):
        for c in range(last):
            u[c] = square[last, c]
            links[last] += u[c] * u[c]
        if last == 1:
            break
        length = np.copysign(np.sqrt(links[last]), u[last - 1])
        u[last - 1] += length
        scale, overlap = 1 / (length * u[last - 1]), 0.0
        for r in range(last):
            total = 0.0
            for c in range(last):
                total += square[r, c] * u[c]
            w[r] = scale * total
            overlap += w[r] * u[r]
        for r in range(last):
            w[r] -= 0.5 * scale * overlap * u[r]
        for r in range(last):
            for c in range(last):
                square[r, c] -= u[r] * w[c] + w[r] * u[c]
    root, step = min(np.trace(square), 1.0), 1.0
    while abs(step) > 1e-13 * root:
        value, earlier, slope, earlier_slope = 1.0, 0.0, 0.0, 0.0
        for r in range(size):
            gap = root - square[r, r]
            slope, earlier_slope = value + gap * slope - links[r] * earlier_slope, slope
            value, earlier = gap * value - links[r] * earlier, value
        step = value / slope
        root -= step
    return root


@numba.njit(fastmath=True, parallel=True)
def _compiled_bank(windows, side_by_side, q, out):
    for i in numba.prange(len(windows)):
        centred, whitening = _compiled_side(windows[i])
        whitened, square = whitening @ (centred.T @ side_by_side), np.empty((q, q))
        for reference in range(out.shape[1]):
            square[:] = 0
            for row in whitened:
                for r in range(q):
                    for c in range(q):
                        square[r, c] += row[reference * q + r] * row[reference * q + c]
            out[i, reference] = np.sqrt(_largest_root(square))


def compiled_bank(references):
    """As `against_bank`."""
    side_by_side = np.hstack(np.linalg.qr(centre(references)).Q)

    def first_correlations(windows):
        out = np.empty((len(windows), len(references)))
        with _libraries.limit(limits=1):
            _compiled_bank(windows, side_by_side, references.shape[2], out)
        return out, None

    return first_correlations


def by_qr(x, y, k=None):
    """The only one of these that is accurate on ill-conditioned columns."""
    if x.ndim == 2 and x.size > 20_000:
        sides = on_every_core(
            lambda v: linalg.qr(centre(v), overwrite_a=True, mode="economic", check_finite=False),
            (x, y),
        )
    else:
        sides = [np.linalg.qr(centre(v)) for v in (x, y)]
    left, values, right = np.linalg.svd(sides[0][0].mT @ sides[1][0], full_matrices=False)
    return (
        values[..., :k],
        np.linalg.solve(sides[0][1], left[..., :k]),
        np.linalg.solve(sides[1][1], right.mT[..., :k]),
    )


class Spectrum:
    """A standardised side's unit scores and eigenvalues, from the smaller of its two squares."""

    def __init__(self, values):
        self.mean = values.mean(0, dtype=float)
        self.z = values - self.mean
        self.gain = np.einsum("ij,ij->j", self.z, self.z) ** -0.5
        self.z *= self.gain
        wide = len(values) <= values.shape[1]
        squares, vectors = np.linalg.eigh(self.z @ self.z.T if wide else self.z.T @ self.z)
        self.squares, vectors = squares[int(wide) :], vectors[:, int(wide) :]
        self.scores = vectors if wide else self.z @ (vectors / self.squares**0.5)

    def damping(self, reg):
        return (self.squares / (self.squares + reg)) ** 0.5

    def weights(self, coordinates):
        return self.z.T @ (self.scores @ (coordinates / self.squares[:, None]))

    def project(self, rows):
        return (
            np.linalg.multi_dot([(rows - self.mean) * self.gain, self.z.T, self.scores])
            / self.squares
        )


def in_row_space(x, y, k, reg):
    a, b = Spectrum(x), Spectrum(y)
    da, db = a.damping(reg)[:, None], b.damping(reg)[:, None]
    values, left, right = leading(da * (a.scores.T @ b.scores) * db.T, k)
    return values, a.weights(da * left), b.weights(db * right)


def pearson(u, v):
    u, v = centre(u), centre(v)
    return np.einsum("...ij,...ij->...j", u, v) / np.sqrt(
        np.einsum("...ij,...ij->...j", u, u) * np.einsum("...ij,...ij->...j", v, v)
    )


def tune(x, y, grid, folds):
    def one_fold(rows):
        train, test = rows
        a, b = Spectrum(x[train]), Spectrum(y[train])
        overlap, left, right = a.scores.T @ b.scores, [], []
        for da in map(a.damping, grid):
            for db in map(b.damping, grid):
                _, u, v = leading(da[:, None] * overlap * db, 1)
                left.append(da * u[:, 0])
                right.append(db * v[:, 0])
        return pearson(
            a.project(x[test]) @ np.transpose(left), b.project(y[test]) @ np.transpose(right)
        )

    return np.mean(on_every_core(one_fold, folds), 0).reshape(len(grid), -1), None


def cross_validate(x, y, k, folds, **options):
    """Each fold's scatter is the total less that of its test rows."""
    joint, p = centre(np.hstack([x, y])), x.shape[1]
    total, scores = joint.T @ joint, []
    for train, test in folds:
        rows = joint[test]
        sums = rows.sum(0)
        own = total - rows.T @ rows - np.outer(sums, sums / len(train))
        _, a, b = solve(own[:p, :p], own[p:, p:], own[:p, p:], k, **options)
        scores.append(pearson(rows[:, :p] @ a, rows[:, p:] @ b))
    return np.mean(scores, 0), None


def permute(x, y, count):
    a, b = (np.linalg.qr(centre(v)).Q for v in (x, y))
    left, values, right = np.linalg.svd(a.T @ b)
    a, b = (a @ left).T.copy(), b @ right.T
    size = int(np.clip(200_000 // b.size, 1, 100))

    def some(start):
        rows = np.broadcast_to(np.arange(len(b)), (min(size, count - start), len(b)))
        products = a @ b[np.random.default_rng(start).permuted(rows, axis=1)]
        rests = (products[:, j:, j:] for j in range(len(values)))
        return [np.linalg.slogdet(np.eye(c.shape[2]) - c.mT @ c).logabsdet for c in rests]

    return values, on_every_core(some, range(0, count, size))


def resample(x, y, count):
    """The refits of a bootstrap, and nothing else: no matching, intervals or out-of-bag scores."""
    size = int(np.clip(200_000 // (x.size + y.size), 1, 100))

    def some(start):
        rows = np.random.default_rng(start).integers(0, len(x), (min(size, count - start), len(x)))
        return direct(x[rows], y[rows])

    return direct(x, y)[0], on_every_core(some, range(0, count, size))
