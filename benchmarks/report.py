"""Measure everything, and write docs/performance.md and its chart (Linux; about 30 minutes)."""

import contextlib
import io
import re
import subprocess
import sys
import time
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path
from string import Template

from measure import duration, seconds, simulate  # isort: skip

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import cancor
import cliffs
import features
import memory
import models
import rivals
import sweep
from cases import CASES, PACKAGES, TUNED, check, dense, single

HERE = Path(__file__).parent
ROOT = HERE.parent


def table(heads, rows):
    lines = [heads, ["---"] + ["---:"] * (len(heads) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def times(ratio):
    return "" if ratio is None else f"{ratio:.1f}x" if ratio < 10 else f"{ratio:,.0f}x"


def output_of(*command):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout


def native_figures(instruction_set):
    build = ROOT / "build" / "native"
    settings = f"-DCANCOR_VARIANTS={instruction_set}", f"-DPython_EXECUTABLE={sys.executable}"
    output_of("cmake", "-S", ROOT, "-B", build, *settings)
    output_of("cmake", "--build", build, "--target", "native", "--parallel", rivals.CORES)
    peak, *latencies = map(float, output_of(build / "native").split())
    return peak * rivals.CORES, np.reshape(latencies, (-1, 2))


def memory_speed():
    values = np.ones((rivals.CORES, 50_000_000))
    return values.nbytes / seconds(lambda: rivals.on_every_core(np.max, values))


def least_time(case, peak, bandwidth):
    """The time to read the input once, or to form its Gram matrix, whichever is longer."""
    if getattr(case, "func", None) not in (dense, single):
        return None
    *lead, p, q = case.args
    few_pairs = case.keywords.get("k") and p + q > 1000 and "kappa" not in case.keywords
    peak *= 2 if case.func is single or few_pairs else 1  # Their products are in float32.
    values, cores = np.prod(lead) * (p + q), rivals.CORES if np.prod(lead) > 1000 else 1
    reading = 8 * values / bandwidth if values > 4e6 else 0  # Less than that stays in the cache.
    return max(reading, values * (p + q + 1) / (peak * cores / rivals.CORES))


def headline(peak, bandwidth):
    rows, ratios = [], {}
    for title, case in CASES.items():
        contestants, ratios[title] = case(), {}
        own = contestants["cancor"].call
        ours = seconds(own, 1)
        for name, entry in contestants.items():
            check(contestants, name)
            if name == "cancor":
                continue
            with threadpool_limits(1 if entry.one_core else None):
                beside = seconds(own) if entry.one_core else ours
                ratios[title][name] = seconds(entry.call) / entry.share / beside
        numpy = min(value for name, value in ratios[title].items() if name.startswith("NumPy"))
        others = [ratios[title].get(name) for name in ("Numba", *PACKAGES)]
        least = least_time(case, peak, bandwidth)
        rows.append(
            [
                title,
                duration(ours),
                f"{least / ours:.0%}" if least else "",
                *map(times, [numpy, *others]),
            ]
        )
        print(*rows[-1], sep="  ", flush=True)
    return table(["case", "cancor", "of limit", "NumPy", "Numba", *PACKAGES], rows), ratios


def chart(ratios):
    figure = Figure(figsize=(9, 6), layout="constrained")
    ax = figure.subplots()
    for label, names, marker in (
        ("best tuned NumPy or Numba", TUNED, "o"),
        ("fastest existing package", PACKAGES[1:], "s"),
    ):
        best = [
            min((own[name] for name in names if name in own), default=np.nan)
            for own in ratios.values()
        ]
        ax.plot(best, list(ratios), marker, label=label)
    ax.axvline(1, color="k", linewidth=0.8)
    ax.set(xscale="log", xlabel="times faster than ...", ylim=(len(ratios) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(color="0.9")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    figure.savefig(ROOT / "docs" / "performance.png", dpi=90)


def percentiles(call):
    stamps = np.empty(20_001)
    for i in range(len(stamps)):
        call()
        stamps[i] = time.perf_counter()
    return np.percentile(np.diff(stamps), [50, 99])


def latency(native):
    calls = {}
    for shape in (100, 4, 4), (250, 8, 10), (500, 32, 32):
        x, y = simulate(*shape)
        calls["`fit`, {} x ({} + {})".format(*shape)] = partial(cancor.fit, x, y)
        calls[f"`transform`, one row of {shape[1]}"] = partial(cancor.fit(x, y).x.transform, x[0])
    rows = [
        [name, *map(duration, [*percentiles(call), *own])]
        for (name, call), own in zip(calls.items(), native, strict=True)
    ]
    return table(["call", "Python p50", "Python p99", "C++ p50", "C++ p99"], rows)


def streamed(x, y):
    moments = cancor.Moments()
    for start in range(0, len(x), 10_000):
        moments.update(x[start : start + 10_000], y[start : start + 10_000])
    return moments.fit()


def variations():
    rows = []
    for shape, k, reg in [
        ((20_000, 64, 3, 3), None, 0),
        ((4_000, 250, 8, 10), None, 0),
        ((1_000_000, 16, 16), None, 0),
        ((100_000, 128, 128), None, 0),
        ((10_000, 1000, 1000), 10, 0),
        ((500, 20_000, 5_000), 10, 9.0),
    ]:
        x, y = simulate(*shape)
        fit = partial(cancor.fit, n_components=k, reg=reg)
        tenth = (
            (x[:, : x.shape[1] // 10].copy(), y[:, : y.shape[1] // 10].copy())
            if reg
            else (x[: len(x) // 10], y[: len(y) // 10])
        )
        calls = [
            partial(fit, x, y, threads=1),
            partial(fit, x.astype("f4"), y.astype("f4")),
            partial(fit, x.mT.copy().mT, y.mT.copy().mT),
            partial(fit, *(side - side.mean(-1, keepdims=True) for side in (x, y))),
            partial(streamed, x, y) if x.ndim == 2 and k is None else None,
            partial(fit, *tenth) if shape[-1] != 1000 else None,
        ]
        base = seconds(partial(fit, x, y), 1)
        rows.append(
            [" x ".join(f"{size:,}" for size in shape[:-2]) + " x ({} + {})".format(*shape[-2:])]
        )
        rows[-1] += [f"{seconds(call, 1) / base:.2f}" if call else "" for call in calls]
    heads = [
        "shape",
        "one thread",
        "float32",
        "Fortran order",
        "dependent columns",
        "`Moments`",
        "a tenth",
    ]
    return table(heads, rows)


def peak_memory():
    rows = []
    for index, (title, *_) in enumerate(memory.JOBS):
        given, output, extra = map(
            int, output_of(sys.executable, HERE / "memory.py", index).split()
        )
        rows.append(
            [
                title,
                *(f"{size / 1e6:.1f}" for size in (given, output, extra)),
                f"{extra / given:.1%}",
            ]
        )
    return table(["job", "input, MB", "result, MB", "extra, MB", "extra / input"], rows)


def import_time():
    code = (
        "import numpy, time; t = time.perf_counter(); import cancor; print(time.perf_counter() - t)"
    )
    return duration(np.median([float(output_of(sys.executable, "-c", code)) for _ in range(9)]))


def swept():
    lines = sorted(sweep.run(sweep.FAMILIES), key=lambda line: line.ratio)
    rows = []
    for family in sweep.FAMILIES:
        ratios = [line.ratio for line in lines if line.family == family]
        rows.append([family, str(len(ratios)), *map(times, np.percentile(ratios, [0, 50, 100]))])
    lines += features.run(features.FEATURES)
    behind = [
        [f"{line.family}: {line.case}", duration(line.ours), f"{line.ratio:.2f}x"]
        for line in lines
        if line.ratio < 1
    ]
    return table(["family", "cases", "worst", "median", "best"], rows), table(
        ["case", "cancor", "ratio"], behind
    )


def largest_steps():
    rows = [
        [step.scan, f"{step.size:,}", duration(step.before), duration(step.after)]
        for step in cliffs.run(cliffs.SCANS)
        if step.height >= 1.5
    ]
    return table(["scan", "size", "time", "with one more"], rows)


def kinds_of_data():
    rows = [[name, *(f"{r:.1f}" for r in cliffs.slowdowns(name).values())] for name in cliffs.JOBS]
    return table(["job", *cliffs.KINDS], rows)


def main():
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        config = cancor.show_config()
    peak, native = native_figures(config["instruction_set"])
    bandwidth = memory_speed()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("numpy", "scipy", "numba", "statsmodels", "cca-zoo", "scikit-learn")
    figures = config | {
        "processor": processor[1] if processor else "unknown processor",
        "peak": f"{peak / 1e9:.0f}",
        "bandwidth": f"{bandwidth / 1e9:.0f}",
        "packages": ", ".join(f"{name} {version(name)}" for name in packages),
        "latency": latency(native),
        "import_time": import_time(),
        "variations": variations(),
        "memory": peak_memory(),
    }
    figures["headline"], ratios = headline(peak, bandwidth)
    chart(ratios)
    figures["families"], figures["behind"] = swept()
    figures["growth"] = features.growth(features.FEATURES)
    figures["steps"] = largest_steps()
    figures["models"] = models.table()
    figures["kinds"] = kinds_of_data()
    page = Template((HERE / "performance.template.md").read_text()).substitute(figures)
    (ROOT / "docs" / "performance.md").write_text(page)


if __name__ == "__main__":
    main()
