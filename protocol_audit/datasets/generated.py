"""Breiman's three synthetic problems.

They draw from `RandomState`, whose stream numpy keeps the same in every release.
"""

import numpy as np
from numpy.typing import NDArray

Sample = tuple[NDArray[np.float64], NDArray[np.int64]]

DIMENSIONS = 20
OFFSET = 2 / np.sqrt(DIMENSIONS)


def twonorm(n_rows: int, seed: int) -> Sample:
    """Two unit Gaussians with opposite means."""
    random = np.random.RandomState(seed)
    y = random.randint(2, size=n_rows, dtype=np.int64)
    return random.standard_normal((n_rows, DIMENSIONS)) + OFFSET * (2 * y[:, None] - 1), y


def ringnorm(n_rows: int, seed: int) -> Sample:
    """A shifted unit Gaussian inside a centred one of variance 4."""
    random = np.random.RandomState(seed)
    y = random.randint(2, size=n_rows, dtype=np.int64)
    noise = random.standard_normal((n_rows, DIMENSIONS))
    return np.where(y[:, None] == 1, 2 * noise, noise + OFFSET), y


def waveform(n_rows: int, seed: int) -> Sample:
    """Noisy mixtures of two of three triangular waves: the mixture that peaks at 7 and 11 is positive."""
    random = np.random.RandomState(seed)
    kind = random.randint(3, size=n_rows, dtype=np.int64)
    peaks = np.array([(7, 11), (7, 15), (11, 15)])[kind]
    waves = np.maximum(6 - np.abs(np.arange(1, 22) - peaks[:, :, None]), 0)
    weight = random.uniform(size=(n_rows, 1))
    X = weight * waves[:, 0] + (1 - weight) * waves[:, 1] + random.standard_normal((n_rows, 21))
    return X, (kind == 0).astype(np.int64)
