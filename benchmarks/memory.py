"""Peak memory of one job, in a process of its own (Linux): python benchmarks/memory.py INDEX."""

import re
import sys
from pathlib import Path

from measure import simulate  # isort: skip

import cancor

# The title, the shape, the type, the condition number and the options.
JOBS = [
    ("2,000,000 x (12 + 12)", (2_000_000, 12, 12), "f8", 1, {}),
    ("the same, float32", (2_000_000, 12, 12), "f4", 1, {}),
    ("the same, float64, kappa 1e6", (2_000_000, 12, 12), "f8", 1e6, {}),
    (
        "150 x (200,000 + 10), float32, ridge, 10 pairs",
        (150, 200_000, 10),
        "f4",
        1,
        {"reg": "auto"},
    ),
    ("10,000 x (1000 + 1000), 10 pairs", (10_000, 1000, 1000), "f8", 1, {"n_components": 10}),
    ("20,000 fits of 64 x (3 + 3)", (20_000, 64, 3, 3), "f8", 1, {}),
    ("200,000 fits of 64 x (3 + 3)", (200_000, 64, 3, 3), "f8", 1, {}),
]


def status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def rise_in_peak(call):
    """Return the bytes by which a call raises the resident memory at its peak, and its result."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status("VmRSS")
    result = call()
    return status("VmHWM") - before, result


if __name__ == "__main__":
    _, shape, dtype, kappa, options = JOBS[int(sys.argv[1])]
    x, y = (side.astype(dtype) for side in simulate(*shape, kappa=kappa))
    cancor.fit(*simulate(50, 3, 3))
    rise, result = rise_in_peak(lambda: cancor.fit(x, y, **options))
    output = result._fitted[0].nbytes
    print(x.nbytes + y.nbytes, output, max(rise - output, 0))
