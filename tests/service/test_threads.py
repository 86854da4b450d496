import os
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal

import cancor
from support import ill_conditioned, linked, run_python

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's /proc and limits")


def everything(result):
    return np.concatenate(
        [np.ravel(v) for v in (result.correlations, result.x.weights, result.y.loadings)]
    )


def streamed(x, y, threads):
    return everything(cancor.Moments().update(x, y, threads=threads).fit(threads=threads))


JOBS = {
    "batch": (linked(700, 60, 5, 4), lambda x, y, t: everything(cancor.fit(x, y, threads=t))),
    "large batch": (
        linked(3, 9000, 90, 60),
        lambda x, y, t: everything(cancor.fit(x, y, threads=t)),
    ),
    "bank": (
        linked(30, 200, 9, 10),
        lambda x, y, t: everything(cancor.fit(x[:, None], y, threads=t)),
    ),
    "tall": (
        linked(90_000, 9, 12),
        lambda x, y, t: everything(cancor.fit(x, y, reg="auto", confounds=x[:, 0] ** 2, threads=t)),
    ),
    "square": (linked(1200, 400, 350), lambda x, y, t: everything(cancor.fit(x, y, threads=t))),
    "square by svd": (
        linked(900, 230, 220),
        lambda x, y, t: everything(cancor.fit(x, y, 4, solver="svd", threads=t)),
    ),
    "wide": (
        linked(120, 9000, 500),
        lambda x, y, t: everything(cancor.fit(x, y, 5, reg="auto", threads=t)),
    ),
    "ill-conditioned": (
        ill_conditioned(1e7, 40_000, 12),
        lambda x, y, t: everything(cancor.fit(x, y, threads=t)),
    ),
    "moments": (linked(50_000, 10, 10), streamed),
    "score": (
        linked(50_000, 10, 10),
        lambda x, y, t: cancor.fit(x[:99], y[:99]).score(x, y, threads=t),
    ),
    "tune": (linked(90, 200, 60), lambda x, y, t: cancor.tune(x, y, threads=t).scores),
    "nested": (
        linked(60, 30, 20),
        lambda x, y, t: cancor.cross_validate(x, y, reg="cv", threads=t).fold_correlations,
    ),
    "permutation": (
        linked(200, 9, 7),
        lambda x, y, t: cancor.permutation_test(x, y, rng=3, threads=t).null_distribution,
    ),
    "bootstrap": (
        linked(200, 9, 7),
        lambda x, y, t: cancor.bootstrap(x, y, rng=3, threads=t).x.weights.standard_error,
    ),
}


def run(name, threads=None):
    data, job = JOBS[name]
    return job(*data, threads)


@pytest.mark.parametrize("name", JOBS)
def test_any_number_of_threads_gives_the_same_bits(name):
    for threads in (2, 3, 8):
        assert_array_equal(run(name, threads), run(name, 1))


def test_eight_callers_at_once():
    names = list(JOBS) * 3
    expected = {name: run(name, 1) for name in JOBS}
    with ThreadPoolExecutor(8) as pool:
        for name, values in zip(names, pool.map(run, names), strict=True):
            assert_array_equal(values, expected[name])


def test_threads_can_share_moments():
    x, y = linked(64, 500, 4, 3)
    moments = cancor.Moments()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(moments.update, x, y))
    assert moments.n_samples == 32_000
    assert np.allclose(moments.fit().correlations, cancor.correlations(np.vstack(x), np.vstack(y)))


def test_the_first_error_of_a_batch_is_reported_on_any_number_of_threads():
    x, y = linked(4000, 30, 2, 2)
    x[[1999, 2000, 3999], 3, 1] = np.nan
    for threads in (1, 2, 8):
        with pytest.raises(ValueError, match="problem 1999"):
            cancor.fit(x, y, threads=threads)


def test_joblib_workers():
    x, y = JOBS["tall"][0]
    results = joblib.Parallel(2)(joblib.delayed(cancor.fit)(x, y) for _ in range(3))
    for result in results:
        assert_array_equal(everything(result), everything(cancor.fit(x, y)))


def test_threadpoolctl_sets_the_default(capsys):
    before = cancor.show_config()["threads"]
    with threadpoolctl.threadpool_limits(before + 1):
        assert cancor.show_config()["threads"] == before + 1
    assert cancor.show_config()["threads"] == before


COUNTING = """
import os, cancor, numpy as np
from support import linked
x, y = linked(100_000, 8, 8)
fit = lambda: cancor.fit(x, y)
def started(call):
    before = len(os.listdir("/proc/self/task"))
    call()
    return len(os.listdir("/proc/self/task")) - before
"""
UNSET = {"CANCOR_NUM_THREADS": "", "OMP_NUM_THREADS": "", "OPENBLAS_NUM_THREADS": "1"}


@linux
@pytest.mark.parametrize(
    ("code", "variables", "helpers"),
    [
        (
            "print(started(fit))",
            {"CANCOR_NUM_THREADS": "3", "OMP_NUM_THREADS": "5"},
            2,
        ),
        ("print(started(fit))", {"OMP_NUM_THREADS": "5,2"}, 4),
        ("print(started(lambda: cancor.fit(x[:500], y[:500], threads=4)))", {}, 0),
        (
            "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(started(fit))",
            {},
            0,
        ),
        (
            "import threadpoolctl; threadpoolctl.threadpool_limits(1); print(started(fit))",
            {"OMP_NUM_THREADS": "4"},
            0,
        ),
        (
            "print(started(lambda: cancor.tune(x, y, threads=3) and cancor.fit(x, y, threads=2)))",
            {},
            2,
        ),
    ],
    ids=["own variable", "OpenMP's", "small job", "affinity", "threadpoolctl", "nested loops"],
)
def test_no_more_threads_start_than_allowed(code, variables, helpers):
    assert int(run_python(COUNTING + code, **UNSET | variables)) == helpers


@linux
@pytest.mark.parametrize(
    ("files", "cores"),
    [
        (
            {
                "cpu.max": "max 100000",
                "a/cpu.max": "100000 100000",
                "a/b:c/cpu.max": "800000 100000",
            },
            1,
        ),
        ({"cpu/a/cpu.cfs_quota_us": "50000", "cpu/a/cpu.cfs_period_us": "100000"}, 1),
        (
            {
                "cpu.max": "max 100000",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
            },
            None,
        ),
    ],
    ids=["version 2", "version 1", "no quota"],
)
def test_the_cgroup_quota_is_read(files, cores, tmp_path):
    for name, text in (files | {"self": "3:cpu,cpuacct:/a\n0::/a/b:c\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    # The mock files are mounted in a namespace that only this child process sees.
    code = """
        import ctypes, os, sys
        libc, new_mounts, private, bind = ctypes.CDLL(None), 0x20000, 0x44000, 0x1000
        folder = sys.argv[1].encode()
        if (
            libc.unshare(new_mounts)
            or libc.mount(b"none", b"/", None, private, None)
            or libc.mount(folder, b"/sys/fs/cgroup", None, bind, None)
            or libc.mount(folder + b"/self", b"/proc/self/cgroup", None, bind, None)
        ):
            sys.exit(print("not permitted"))
        import cancor
        cancor.show_config()
    """
    printed = run_python(code, tmp_path, **UNSET)
    if "not permitted" in printed:
        pytest.skip("needs the right to make a mount namespace")
    assert f"threads: {cores or len(os.sched_getaffinity(0))}\n" in printed


@linux
def test_fork_after_and_during_threaded_calls():
    code = """
import multiprocessing, threading
expected = cancor.fit(x, y, threads=2).x.weights
def child(_):
    count = started(lambda: cancor.fit(x, y, threads=2))
    return count, (cancor.fit(x, y).x.weights == expected).all()
def busy():
    while working:
        cancor.fit(x, y, threads=2)
working = True
thread = threading.Thread(target=busy)
thread.start()
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    answers = pool.map(child, range(20), chunksize=1)
working = False
thread.join()
assert answers == [(1, True)] * 20, answers
"""
    run_python(COUNTING + code, timeout=120, **UNSET)


@linux
def test_a_thread_that_cannot_start():
    code = """
import resource
expected = cancor.fit(x, y, threads=1).x.weights
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 2**20, -1))  # No room for a thread's stack.
assert started(lambda: cancor.fit(x, y, threads=4)) == 0
assert (cancor.fit(x, y, threads=4).x.weights == expected).all()
"""
    run_python(COUNTING + code, **UNSET)


def test_the_gil_is_released():
    code = """
        import sys, threading, cancor
        from support import linked
        x, y = linked(200_000, 20, 20)
        sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go.
        go, ran = threading.Lock(), []
        go.acquire()
        threading.Thread(target=lambda: ran.append(go.acquire()), daemon=True).start()
        go.release()
        for _ in range(200):
            if not ran:
                cancor.fit(x, y, threads=1)
        assert ran
    """
    run_python(code)


@pytest.mark.parametrize(
    "call",
    [
        "cancor.fit(x, y)",
        "cancor.Moments().update(x, y)",
        "cancor.permutation_test(x, y, n_resamples=10**5, progress=True)",
    ],
)
def test_a_process_may_exit_while_a_daemon_thread_works(call):
    code = f"""
        import threading, time, cancor
        from support import linked
        x, y = linked(20_000, 20, 20)
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)  # The thread then asks for the GIL while Python shuts down.
        slow = Slow()
        def serve():
            while True:
                {call}
        threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.3)
    """
    assert run_python(code) == ""


@linux
def test_a_fork_gets_moments_whole_and_unlocked():
    code = """
import signal, threading, time
moments, working = cancor.Moments().update(x, y), True
def busy():
    while working:
        moments.update(x, y)
thread = threading.Thread(target=busy)
thread.start()
for _ in range(10):
    time.sleep(0.002)
    if (child := os.fork()) == 0:
        signal.alarm(20)
        same = np.allclose(moments.update(x, y).fit().correlations, fit().correlations)
        os._exit(0 if same else 1)
    print(os.waitpid(child, 0)[1], end="")
working = False
"""
    assert run_python(COUNTING + code, **UNSET) == "0" * 10


@linux
def test_the_pool_leaves_no_thread_for_a_fork_to_warn_of():
    code = """
import time
def fork():
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    time.sleep(0.1)
threaded = lambda: cancor.fit(x, y, threads=3)
print(started(threaded), started(fork), started(threaded))
"""
    assert run_python(COUNTING + code, **UNSET).split() == ["2", "-2", "2"]
