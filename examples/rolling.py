"""Follow the link between two groups of series through time."""

import numpy as np

import cancor

DAYS, WINDOW = 5000, 250

rng = np.random.default_rng(0)
factor = rng.standard_normal((DAYS, 1))
coupled = (np.arange(DAYS) >= 3000)[:, None]  # The link begins on day 3000.
x = rng.standard_normal((DAYS, 4)) + factor
y = rng.standard_normal((DAYS, 3)) + factor * coupled

first = cancor.correlations(x, y, 1, window=WINDOW)[:, 0]

for start in range(0, len(first), 500):
    print(f"days {start:4} to {start + WINDOW - 1:4}: {first[start]:.2f}")
print(f"The first window over 0.4 ends on day {np.argmax(first > 0.4) + WINDOW - 1}")
