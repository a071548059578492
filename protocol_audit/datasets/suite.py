"""The built-in suite: Rätsch's 13 problems at his sizes, with our own seeded splits."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Generator, Split
from protocol_audit.datasets.source import Raw
from protocol_audit.seeds import derive_seed

Sample = tuple[NDArray[np.float64], NDArray[np.int64]]

DIMENSIONS = 20
OFFSET = 2 / np.sqrt(DIMENSIONS)


# Breiman's three synthetic problems. They draw from `RandomState`, whose stream is the same in every numpy.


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


# The suite


class Problem(NamedTuple):
    n_train: int
    n_test: int
    n_splits: int = 100
    generate: Generator | None = None


SUITE = {
    "banana": Problem(400, 4900),
    "breast_cancer": Problem(200, 77),
    "diabetis": Problem(468, 300),
    "flare_solar": Problem(666, 400),
    "german": Problem(700, 300),
    "heart": Problem(170, 100),
    "image": Problem(1300, 1010, n_splits=20),
    "ringnorm": Problem(400, 7000, generate=ringnorm),
    "splice": Problem(1000, 2175, n_splits=20),
    "thyroid": Problem(140, 75),
    "titanic": Problem(150, 2051),
    "twonorm": Problem(400, 7000, generate=twonorm),
    "waveform": Problem(400, 4600, generate=waveform),
}


def read_builtin(name: str, seed: int) -> Raw:
    """The rows are always the same; the splits follow the seed."""
    problem = SUITE[name]
    n_rows = problem.n_train + problem.n_test
    if problem.generate:
        X, y = problem.generate(n_rows, derive_seed(0, name, "rows"))
    else:
        with (files(__package__) / "suite.npz").open("rb") as file, np.load(file) as arrays:
            X, y = arrays[f"{name}.x"], arrays[f"{name}.y"]
    random = np.random.RandomState(derive_seed(seed, name, "splits"))
    orders = (random.permutation(n_rows).astype(np.int32) for _ in range(problem.n_splits))
    splits = tuple(Split(order[: problem.n_train], order[problem.n_train :]) for order in orders)
    return Raw(name, X, y, splits, wants_preparation=True, generate=problem.generate)
