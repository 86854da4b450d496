"""Tell which of two speakers a listener follows, from simulated EEG that trails their loudness."""

import numpy as np
from scipy.signal import lfilter

import cancor

RATE, CHANNELS, DELAY, TRIAL = 64, 32, 8, 10
rng = np.random.default_rng(0)


def record(seconds):
    """Return the loudness of the speaker followed and of the other, and the EEG."""
    followed, other = lfilter([1], [1, -0.8], rng.standard_normal((2, seconds * RATE, 1)), axis=1)
    sources = lfilter([1], [1, -0.9], rng.standard_normal((seconds * RATE, CHANNELS)), axis=0)
    sources[DELAY:, :1] += 0.6 * followed[:-DELAY]
    return followed, other, sources @ scalp


scalp = rng.standard_normal((CHANNELS, CHANNELS))
speech, _, eeg = record(600)
result = cancor.fit(speech, eeg, 1, lags=(range(16), range(4)))
print("The strongest lag is", np.abs(result.x.weights[:, 0]).argmax(), "samples")

trials = [record(TRIAL) for _ in range(40)]
right = sum(result.score(one, eeg)[0] > result.score(other, eeg)[0] for one, other, eeg in trials)
print(f"Decoded {right} of {len(trials)} trials of {TRIAL} s")
