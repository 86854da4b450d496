"""Relate four habits to three health measures, in simulated people."""

import numpy as np

import cancor

rng = np.random.default_rng(0)
fitness, stress = rng.standard_normal((2, 400, 1))
habits = fitness * [1, 0.8, 0, 0.2] + stress * [0, 0, 1, -0.7] + rng.standard_normal((400, 4))
health = fitness * [-1, -0.6, 0] + stress * [0.2, 0, 0.8] + rng.standard_normal((400, 3))

result = cancor.fit(habits, health)
print(result.summary())

print("\nHeld-out correlations:", cancor.cross_validate(habits, health).correlations.round(3))
print("A new person's scores:", result.x.transform([1.5, 1.0, -0.5, 0.0]).round(3))
