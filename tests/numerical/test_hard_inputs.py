"""Awkward data, through every way of fitting rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import reference
from support import (
    EPS,
    ROW_FITS,
    assert_canonical,
    assert_same,
    by_svd,
    ill_conditioned,
    linked,
    orthonormal,
    with_correlations,
)


@pytest.fixture(params=ROW_FITS)
def fit(request):
    return request.param


@pytest.mark.parametrize("n", [50, 20_000])
@pytest.mark.parametrize("value", [0.0, 0.1, 1.7e9 + 0.1, 1e-200, -1e300])
def test_constant_columns(fit, n, value):
    x, y = linked(n, 3, 3)
    result = fit(np.insert(x, 1, value, 1), np.insert(y, 3, value, 1))
    assert_allclose(result.correlations, [*reference.cca(x, y).correlations, 0], 0, 1e-12)
    assert (result.x.rank, result.y.rank) == (3, 3)
    for name in ("weights", "loadings", "cross_loadings"):
        assert_array_equal(getattr(result.x, name)[1], 0)
        assert_array_equal(getattr(result.x, name)[:, 3], 0)
    assert_allclose(result.x.mean[1], value)


def test_a_column_that_is_constant_up_to_rounding(fit):
    x, y = linked(200, 3, 3)
    total = (x / x.sum(1, keepdims=True)).sum(1)
    assert np.ptp(total) > 0
    result = fit(np.c_[x, total], np.c_[y, total])
    assert_allclose(result.correlations, [*reference.cca(x, y).correlations, 0], 0, 1e-12)


REDUNDANT = {
    "duplicate": lambda x: np.c_[x, x[:, 0]],
    "duplicate times 1e8": lambda x: np.c_[x, x[:, 0] * 1e8],
    "duplicate plus 1e8": lambda x: np.c_[x, x[:, 0] + 1e8],
    "total": lambda x: np.c_[x, x.sum(1)],
    "one-hot": lambda x: np.eye(5)[np.argsort(x[:, 0]) % 5],
    "shares": lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True),
    "average reference": lambda x: (x + 300) - (x + 300).mean(1, keepdims=True),
    "float32 shares": lambda x: (z := np.exp(x / 3).astype("f4")) / z.sum(1, keepdims=True),
    "float16 shares": lambda x: (z := np.exp(x / 9).astype("f2")) / z.sum(1, keepdims=True),
}


@pytest.mark.parametrize("kind", REDUNDANT)
def test_a_redundant_column(fit, kind):
    x, y = linked(300, 5, 7)
    x = REDUNDANT[kind](x)
    result = fit(x, y)
    assert result.x.rank == x.shape[1] - 1
    tolerance = max(50 * np.finfo(x.dtype).eps, 1e-8 if "plus" in kind else 1e-11)
    assert_allclose(
        result.correlations, [*reference.cca(x[:, :-1], y).correlations, 0], 0, tolerance
    )
    assert_canonical(result, x, y)
    assert_allclose(result.x.std_weights, by_svd(x, y).x.std_weights, atol=1e-7)


def test_float32_keeps_real_weak_directions(fit):
    x, y = (side.astype("f4") for side in ill_conditioned(1e4, n=200))
    result = fit(x, y)
    assert (result.x.rank, result.y.rank) == (4, 4)
    assert_allclose(result.correlations, reference.cca(x, y).correlations, 0, 1e-9)


@pytest.mark.parametrize(
    ("dtype", "offset", "columns"), [("f2", 0, 60), ("f2", 100, 6), ("f4", 1e6, 8)]
)
def test_coarse_but_well_conditioned_values_keep_every_direction(fit, dtype, offset, columns):
    x, y = ((side + offset).astype(dtype) for side in linked(400, columns, 5))
    assert_same(fit(x, y), reference.cca(x, y))


@pytest.mark.parametrize(
    "units", [np.logspace(-12, 12, 4), 1e170, 1e-170, [1e300, 1e-280, 1, 1]], ids=str
)
def test_units(fit, units):
    x, y = linked(90, 4, 4)
    result, clean = fit(x * units, y * np.flip(units)), reference.cca(x, y)
    assert_allclose(result.correlations, clean.correlations, 0, 1e-12)
    assert_allclose((result.x.weights.T * units).T, clean.x.weights, 1e-8)
    assert_allclose(result.y.cross_loadings, clean.y.cross_loadings, 0, 1e-10)
    assert_allclose(result.score(x * units, y * np.flip(units)), clean.correlations, 0, 1e-12)


def test_a_large_offset(fit):
    x, y = (side + 1e9 for side in linked(40, 3, 3))
    assert_allclose(fit(x, y).correlations, reference.exact_correlations(x, y), 0, 1e-12)


@pytest.mark.parametrize("row", [0, 2, 20])
def test_a_wild_row(fit, row):
    x, y = linked(40, 3, 3)
    x[row] = [1e8, -2e8, 5e7]
    kappa = np.linalg.cond((x - x.mean(0)) / x.std(0))
    assert_allclose(
        fit(x, y).correlations, reference.exact_correlations(x, y), 0, 100 * EPS * kappa
    )


@pytest.mark.parametrize("kappa", [1e2, 3e2, 1e3, 1e4, 1e6, 1e8, 1e10])
def test_ill_conditioning(fit, kappa):
    x, y = ill_conditioned(kappa)
    result, bound = fit(x, y), 1e-10 + 100 * EPS * kappa
    assert (result.x.rank, result.y.rank) == (4, 4)
    assert_allclose(result.correlations, reference.exact_correlations(x, y), 0, bound)
    assert_canonical(result, x, y, 100 * bound)


@pytest.mark.parametrize(
    "rho",
    [
        [1 - 1e-12, 0.5],
        [1, 1, 0.3],
        [0.9, 1e-10],
        [0.9, 1e-5, 1e-6, 1e-10, 0, 0],
        [1e-10, 1e-11],
        [0.6] * 40,
        [0.80, 0.79, 0.78],
        [0.7] * 30 + [0.2] * 40,
        np.logspace(-0.1, -7, 64),
    ],
    ids=lambda rho: f"{len(rho)} from {rho[0]:.3g}",
)
def test_extreme_and_equal_correlations(fit, rho):
    x, y = with_correlations(rho, 200)
    for k in (None, 2):
        result = fit(x, y, k)
        assert_allclose(result.correlations, rho[:k], 0, 1e-11)
        assert_canonical(result, x, y)
    assert_allclose(cancor.correlations(np.stack([x] * 8), y), [rho] * 8, 0, 1e-10)


@pytest.mark.parametrize("extra", [0, 120])
def test_a_hidden_first_pair(fit, extra):
    h = orthonormal(400, 4 + 2 * extra).T
    x = np.c_[h[0], h[1], h[4 : 4 + extra].T]
    y = np.c_[h[0] + 3 * h[2], 3 * h[1] + h[3], h[4 + extra :].T]
    assert_allclose(fit(x, y, 1).correlations, [3 / np.sqrt(10)])


def test_too_few_rows_are_degenerate(fit):
    with pytest.raises(cancor.DegenerateError, match='reg="auto"'):
        fit(*linked(10, 5, 5))
    assert fit(*linked(11, 5, 5)).correlations[0] < 1


def test_degeneracy_goes_by_rank_and_penalty():
    x, y = linked(10, 30, 2)
    for reg in (0, (0, 1.0)):
        with pytest.raises(cancor.DegenerateError):
            cancor.fit(x, y, reg=reg)
    assert cancor.fit(x, y, reg=(1.0, 0)).ok
    low_rank = np.tile(x[:, :3], 10)
    assert_allclose(cancor.correlations(low_rank, y), cancor.correlations(x[:, :3], y))
    with pytest.raises(cancor.DegenerateError):
        cancor.fit(x[:, :8], y, sample_weight=np.full(10, 50))
    with pytest.raises(cancor.DegenerateError):
        cancor.fit(x[:, :5], y, confounds=x[:, 5:8])
    with pytest.raises(cancor.DegenerateError):
        cancor.fit_cov(np.eye(5), np.eye(5), np.eye(5) / 2, n_samples=10)


def test_a_wholly_constant_side(fit):
    with pytest.raises(ValueError, match="every column of Y is constant"):
        fit(linked(30, 2, 2)[0], np.full((30, 2), 0.1))


@pytest.mark.parametrize(("solver", "kappa"), [("eigh", 1e7), ("eigh", 1e10), ("geneig", 1e7)])
def test_a_named_solver_refuses_what_it_cannot_resolve(solver, kappa):
    with pytest.raises(ValueError, match=f'solver="{solver}" cannot reach.*"svd"'):
        cancor.fit(*ill_conditioned(kappa), solver=solver)
    x, y = ill_conditioned(3e3)
    assert_allclose(
        cancor.correlations(x, y, solver=solver), reference.exact_correlations(x, y), 0, 1e-6
    )


def test_eigh_finds_the_rank_and_geneig_says_that_it_cannot():
    x, y = linked(50, 3, 3)
    x = np.c_[x, x.sum(1)]
    assert_same(cancor.fit(x, y, solver="eigh"), reference.cca(x, y))
    with pytest.raises(ValueError, match="dependent"):
        cancor.fit(x, y, solver="geneig")


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


LAYOUTS = {
    "list": lambda v: v.tolist(),
    "objects": lambda v: v.astype(object),
    "fortran": np.asfortranarray,
    "every other": lambda v: v.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "reversed": lambda v: v[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "unaligned fortran float32": lambda v: unaligned(v.T.astype("f4")).T,
    "masked, none missing": np.ma.asarray,
    "field of records": lambda v: np.rec.fromarrays([v.astype("i1"), v], names="a,b")["b"],
} | {
    code: lambda v, code=code: v.astype(code)
    for code in [*"bBhHiIqQefg", ">f8", ">f4", ">i2", ">f2"]
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("columns", [3, 37])
def test_types_and_layouts(layout, columns):
    x, y = (np.round(np.abs(4 * side)) for side in linked(150, columns, 9))
    given = [LAYOUTS[layout](side) for side in (x, y)]
    result, clean = cancor.fit(*given), cancor.fit(x, y)
    assert_same(result, clean, 1e-13)
    assert_allclose(result.x.transform(given[0]), clean.x.transform(x), atol=1e-11)
    assert_allclose(result.x.transform(given[0][5]), clean.x.transform(x[5]), atol=1e-11)
    assert_array_equal(given[0], x)


def test_booleans_and_read_only_memory_maps(tmp_path):
    x, y = linked(100, 3, 3)
    np.save(tmp_path / "y.npy", y)
    result = cancor.fit(x > 3, np.load(tmp_path / "y.npy", mmap_mode="r"))
    assert_same(result, cancor.fit((x > 3) * 1.0, y), 1e-14)


@pytest.mark.parametrize(("shape", "reg"), [((300, 3, 4), 0), ((20, 40, 4), 1.0)])
def test_missing_rows_are_dropped(shape, reg):
    x, y = linked(*shape)
    keep = np.ones(len(x), bool)
    keep[[0, 7, 12]] = False
    expected = cancor.fit(x[keep], y[keep], reg=reg)
    x[[0, 7], 1] = np.nan
    mask = np.zeros(y.shape, bool)
    mask[12, 3] = True
    result = cancor.fit(x, np.ma.array(y, mask=mask), reg=reg, missing="drop")
    assert_same(result, expected, 1e-12)
    assert (result.n_samples, result.n_dropped) == (len(x) - 3, 3)


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 10), ("f4", 50), ("f8", 1e4)])
def test_an_average_reference_that_removed_a_large_offset(fit, dtype, offset):
    x, y = linked(600, 32, 2)
    x = (x + offset).astype(dtype)
    assert fit(x - x.mean(1, keepdims=True), y).x.rank == 31


@pytest.mark.parametrize(("start", "step"), [(17 * 10**14, 1), (17 * 10**17, 1024)])
def test_whole_numbers_are_exact(fit, start, step):
    x, y = np.tile([0, 1, 2, 3, 4], 3)[:, None], np.tile([1, 2, 3, 5, 4], 3)[:, None]
    assert_allclose(fit(start + step * x, y).correlations, 0.9)


def test_covariances_of_constant_columns_make_no_false_pair():
    x, y = linked(500, 2, 2)
    joint = np.cov(np.c_[x, np.full(500, 0.1), y, np.full(500, 0.3)].copy(order="C").T)
    assert joint[2, 2] > 0
    result = cancor.fit_cov(joint[:3, :3], joint[3:, 3:], joint[:3, 3:])
    assert_allclose(result.correlations, [*cancor.correlations(x, y), 0])
    assert cancor.fit_cov(
        np.diag([1, 1e-30]), np.diag([1, 1e-30]), np.diag([0.5, 1e-30])
    ).correlations[0] == pytest.approx(1)
