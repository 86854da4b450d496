"""Data and assertions that several test files use."""

import json
import os
import subprocess
import sys
import textwrap
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor

ROOT = Path(__file__).parents[1]
EPS = np.finfo(float).eps
VIEW_ARRAYS = ("weights", "loadings", "cross_loadings")


def linked(*shape, seed=0, strength=1.0):
    """Return X (..., n, p) and Y (..., n, q) that share two factors."""
    *lead, p, q = shape
    rng = np.random.default_rng(seed)
    shared = strength * rng.standard_normal((*lead, 2))
    return tuple(
        rng.standard_normal((*lead, m)) + shared @ rng.standard_normal((2, m)) + 3 for m in (p, q)
    )


def orthonormal(n, columns, seed=0):
    """Return centred, orthonormal columns."""
    values = np.random.default_rng(seed).standard_normal((n, columns))
    return np.linalg.qr(values - values.mean(0))[0]


def rotation(size, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size)))[0]


def with_correlations(rho, n, seed=0):
    """Return sides whose sample correlations are `rho`, in mixed columns."""
    rho, k = np.asarray(rho), len(rho)
    h = orthonormal(n, 2 * k, seed)
    y = h[:, :k] * rho + h[:, k:] * np.sqrt((1 - rho) * (1 + rho))
    return h[:, :k] @ rotation(k, seed + 1), y @ rotation(k, seed + 2)


def ill_conditioned(kappa, n=60, columns=4, seed=0):
    """Return sides of that condition number, with the signal in their weakest directions."""
    x, y = np.random.default_rng(seed).standard_normal((2, n, columns))
    y[:, -1] += 2 * x[:, -1]
    spectrum = np.logspace(0, -np.log10(kappa), columns)
    return x * spectrum @ rotation(columns, 1), y * spectrum @ rotation(columns, 2)


def in_a_batch(x, y, k=None):
    return cancor.fit(np.stack([x] * 9), np.stack([y] * 9), k)[4]


def in_groups(x, y, k=None):
    labels = np.tile(np.arange(5), len(x))
    return cancor.fit_groups(x.repeat(5, 0), y.repeat(5, 0), labels, k)[2]


def prepared(x, y, k=None):
    return cancor.fit(np.stack([x] * 3)[:, None], cancor.prepare(np.stack([y] * 12)), k)[1, 9]


def streamed(x, y, k=None):
    moments = cancor.Moments()
    for rows in np.split(np.arange(len(x)), [1, 1, 4, len(x) // 2]):
        moments.update(x[rows], y[rows])
    return moments.fit(k)


def by_svd(x, y, k=None):
    return cancor.fit(x, y, k, solver="svd")


#: Every way of fitting rows.
ROW_FITS = [cancor.fit, in_a_batch, in_groups, prepared, streamed, by_svd]


def assert_same(result, expected, atol=1e-9):
    """Compare with another result, or with the reference's."""
    k = min(result.correlations.shape[-1], expected.correlations.shape[-1])
    for name in ("correlations", "penalized_correlations"):
        assert_allclose(getattr(result, name)[..., :k], getattr(expected, name)[..., :k], 0, atol)
    for view, wanted in ((result.x, expected.x), (result.y, expected.y)):
        assert_array_equal(view.rank, wanted.rank)
        for name in VIEW_ARRAYS:
            values = getattr(wanted, name)[..., :k]
            assert_allclose(getattr(view, name)[..., :k], values, 0, 100 * atol * abs(values).max())


def assert_identical(result, other):
    assert_array_equal(result.correlations, other.correlations)
    for name in VIEW_ARRAYS:
        assert_array_equal(getattr(result.x, name), getattr(other.x, name))
        assert_array_equal(getattr(result.y, name), getattr(other.y, name))


def assert_canonical(result, x, y, atol=1e-8):
    """Check the definition: unit scores that correlate only within their pairs."""
    k = min(len(result.correlations), result.x.rank, result.y.rank)
    scores = np.hstack([side[:, :k] for side in result.transform(x, y)])
    expected = np.eye(2 * k) + np.kron([[0, 1], [1, 0]], np.diag(result.correlations[:k]))
    assert_allclose(np.cov(scores.T), expected, 0, atol)
    assert np.all(np.diff(result.correlations) <= 0)


def library(name):
    """Import a library that lacks wheels somewhere; skip only if it is absent, and excused."""
    package = name.partition(".")[0]
    if package in os.environ.get("CANCOR_TEST_WITHOUT", "").split(",") and not find_spec(package):
        pytest.skip(f"needs {package}, which CANCOR_TEST_WITHOUT excuses", allow_module_level=True)
    return import_module(name)


def dataset(name):
    """Load a public data set that the project may not ship; see docs/architecture.md."""
    folder = Path(os.environ.get("CANCOR_REFERENCE_DATA", ROOT.parent / "shared" / "data")) / name
    if not folder.is_dir():
        pytest.skip("the reference data sets are absent; set CANCOR_REFERENCE_DATA")
    x, y = (np.loadtxt(folder / f"{side}.csv", delimiter=",", skiprows=1) for side in "xy")
    return SimpleNamespace(
        x=x, y=y, folder=folder, **json.loads((folder / "expected.json").read_text())
    )


def run_python(code, *arguments, timeout=300, **environment):
    """Run code in a new interpreter that can import this module; return what it prints."""
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout
