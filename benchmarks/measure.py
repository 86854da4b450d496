"""Timing, and simulated data. Import this first: it must run before NumPy loads its BLAS."""

import os
import sys
import time
from pathlib import Path

# Where these pin OpenBLAS to an old kernel, the rivals would run slower than they can.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np  # noqa: E402


def seconds(call, budget=0.3):
    """The median time of a call. Waits first for other libraries' threads to stop spinning."""
    time.sleep(min(budget, 0.15))
    times, start = [], time.perf_counter()
    while True:
        before = time.perf_counter()
        call()
        now = time.perf_counter()
        times.append(now - before)
        if now - start > budget and (len(times) >= 3 or now - start > 3):
            return float(np.median(times))


def coloured(values, kappa):
    """Columns mixed to a power-law spectrum, as those of EEG, spectra and embeddings have."""
    columns = values.shape[-1]
    if columns > 3000:  # A wide table's spectrum is that of its rows.
        return np.ascontiguousarray(coloured(values.mT, kappa).mT)
    rotation = np.linalg.qr(np.random.default_rng(columns).standard_normal((columns, columns))).Q
    spectrum = np.arange(1, columns + 1) ** -(np.log(kappa) / np.log(max(columns, 2)))
    return values @ (spectrum[:, None] * rotation)


def simulate(*shape, kappa=1.0):
    """X (..., n, p) and Y (..., n, q) with two factors in common, and means away from zero.

    Each side's spectrum is a power law with about that condition number.
    """
    *lead, p, q = shape
    rng = np.random.default_rng(shape)
    factors = rng.standard_normal((*lead, 2))
    sides = []
    for columns in (p, q):
        values = rng.standard_normal((*lead, columns))
        values += factors @ rng.normal(0, columns**-0.5, (2, columns)) + 2
        sides.append(coloured(values, kappa) if kappa > 1 else values)
    return sides


def duration(value):
    unit, size = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3)) if value >= s), ("µs", 1e-6))
    return f"{value / size:.3g} {unit}" if value / size < 999 else f"{value / size:.0f} {unit}"
