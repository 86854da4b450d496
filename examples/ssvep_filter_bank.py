"""Decode which of 40 flickering targets a person looks at, by filter-bank CCA on simulated EEG.

Each decision is one call: every sub-band of the window against every target's references.
"""

import numpy as np
from scipy import signal

import cancor

RATE, SAMPLES, CHANNELS = 125, 187, 9  # 1.5 s at 125 Hz.
FREQUENCIES = 8 + 0.2 * np.arange(40)
TIME = np.arange(SAMPLES) / RATE


def references(harmonics=5):
    """Return sines and cosines (targets, samples, 2 * harmonics).

    A harmonic at or above Nyquist would alias onto another frequency. Its columns are set to zero,
    which keeps one shape for all targets: constant columns take no part in a fit.
    """
    tones = FREQUENCIES[:, None, None] * np.arange(1, harmonics + 1)
    phases = 2 * np.pi * tones * TIME[:, None]
    return np.concatenate([wave(phases) * (tones < RATE / 2) for wave in (np.sin, np.cos)], axis=-1)


def simulate(frequency, rng):
    harmonics = np.arange(1, 4)
    response = np.sin(2 * np.pi * frequency * harmonics * TIME[:, None] + rng.uniform(0, 6, 3))
    eeg = 0.4 * response / harmonics @ rng.standard_normal((3, CHANNELS))
    eeg += rng.standard_normal((SAMPLES, CHANNELS))
    return eeg - eeg.mean(axis=1, keepdims=True)  # An average reference: rank 8, not 9.


bank = cancor.prepare(references())
filters = [
    signal.butter(4, [8 * m - 2, 58], "bandpass", fs=RATE, output="sos") for m in range(1, 4)
]
band_weights = np.arange(1, 4) ** -1.25 + 0.25  # Chen et al., J. Neural Eng. 2015.

rng = np.random.default_rng(0)
right = 0
for target, frequency in enumerate(FREQUENCIES):
    window = simulate(frequency, rng)
    bands = np.stack([signal.sosfiltfilt(sos, window, axis=0) for sos in filters])
    rho = cancor.correlations(bands[:, None], bank, 1)[..., 0]  # (bands, targets)
    right += np.argmax(band_weights @ rho**2) == target
print(f"Decoded {right} of {len(FREQUENCIES)} targets")
