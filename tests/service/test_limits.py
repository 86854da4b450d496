"""Interrupts, memory caps and very large sizes."""

import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose

import cancor
from support import linked, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's /proc and limits")

# Each would run for many minutes, so a test that ends at all has been interrupted.
ENDLESS = {
    "confounds": "cancor.permutation_test(x, y, confounds=windows(50_000, 900), n_resamples=10**6)",
    "batch": "cancor.correlations(*(stretched(v, 5_000_000) for v in linked(3000, 30, 30)), 1)",
    "tall": "cancor.fit(windows(10**7, 2000), windows(10**7, 2000))",
    "ill-conditioned": "cancor.Moments().update(windows(10**7, 2000), windows(10**7, 2000))",
    "wide": "cancor.fit(windows(6000, 2 * 10**6), windows(6000, 3), reg=1)",
    "permutation": "cancor.permutation_test(*linked(50_000, 30, 30), n_resamples=10**6)",
    "bootstrap": "cancor.bootstrap(*linked(50_000, 30, 30), 1, n_resamples=10**6)",
    "nested": "cancor.cross_validate(*linked(5000, 100, 100), reg='cv', cv='loo')",
}


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("job", ENDLESS)
def test_ctrl_c_ends_a_call_and_leaves_the_library_usable(job, threads):
    code = f"""
        import os, signal, threading, cancor, numpy as np
        from support import linked
        signal.signal(signal.SIGINT, signal.default_int_handler)
        noise = np.random.default_rng(0).random(10**7 + 2000, np.float32)
        def windows(rows, columns):
            return np.lib.stride_tricks.sliding_window_view(noise, columns)[:rows]
        def stretched(values, count):
            return np.broadcast_to(values, (count, *values.shape))
        x, y = linked(50_000, 8, 8)
        expected = cancor.correlations(x, y)
        try:
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            {ENDLESS[job]}
        except KeyboardInterrupt:
            print((cancor.correlations(x, y) == expected).all())
    """
    assert run_python(code, timeout=60, CANCOR_NUM_THREADS=threads) == "True\n"


@pytest.mark.parametrize(
    "job",
    [
        "cancor.fit(np.broadcast_to(x, (10**6, 1, 30, 3)), np.broadcast_to(y, (10**6, 30, 3)))",
        "cancor.fit(np.broadcast_to(x, (10**10, 1, 30, 3)), np.broadcast_to(y, (10**10, 30, 3)))",
        "moments.update(np.ones((2, 200_000)), y[:2])",
        "cancor.fit(np.broadcast_to(x[0, 0], (10**6, 10**5)), np.ones(10**6), 1)",
        "cancor.bootstrap(x, y, n_resamples=10**12)",
        "cancor.permutation_test(x, y, n_resamples=10**17)",
    ],
)
def test_a_job_too_large_gets_a_memory_error(job):
    code = f"""
        import resource, pytest, cancor, numpy as np
        from support import linked
        x, y = linked(30, 3, 3)
        moments = cancor.Moments()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, -1))
        with pytest.raises(MemoryError):
            {job}
        assert moments.update(x, y).fit().ok
    """
    run_python(code, timeout=60)


def test_a_million_calls_leak_nothing():
    code = """
        import resource, cancor, numpy as np
        from support import linked
        x, y = linked(20, 2, 2)
        bad, flat, result, bank = x * np.nan, x * 0, cancor.fit(x, y), cancor.prepare(y)
        def rounds(count):
            for _ in range(count):
                for _ in range(3):
                    cancor.fit(x, y), cancor.correlations(x, bank), result.x.transform(x[0])
                result.score(x, y), cancor.Moments().update(x, y).fit()
                for values in (bad, flat):
                    try:
                        cancor.fit(values, y)
                    except ValueError:
                        pass
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        before = rounds(2000)
        print(rounds(80_000) - before)
    """
    assert int(run_python(code)) < 2**19  # One leaked pointer a round would be more.


def test_more_than_2_to_the_31_elements():
    period, repeats, columns = 1009, 34_000, 64
    noise = np.tile(np.random.default_rng(0).standard_normal(period, np.float32), repeats + 1)
    windows = np.lib.stride_tricks.sliding_window_view(noise, columns + 1)[: period * repeats]
    x, y = windows[:, :columns], windows[:, columns]
    assert x.size > 2**31
    result = cancor.fit(x, y)
    assert result.n_samples == period * repeats
    assert_allclose(result.correlations, cancor.correlations(x[:period], y[:period]), 0, 1e-10)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_strides_past_4_gigabytes(axis, tmp_path):
    x, y = linked(2, 12, 3, 2)
    strides = list(x.strides)
    strides[axis] = 2**32 + 4096
    sparse = np.memmap(tmp_path / "holes", np.float64, "w+", shape=(x.shape[axis] * 2**29 + 2**14,))
    spread = as_strided(sparse, x.shape, strides)
    spread[:] = x
    assert_allclose(cancor.correlations(spread, y), cancor.correlations(x, y))
