"""The built-in suite: Rätsch's 13 problems at his sizes, with our own seeded splits."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np

from protocol_audit.datasets import generated
from protocol_audit.datasets.dataset import Generator, Split
from protocol_audit.datasets.source import Raw
from protocol_audit.seeds import derive_seed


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
    "ringnorm": Problem(400, 7000, generate=generated.ringnorm),
    "splice": Problem(1000, 2175, n_splits=20),
    "thyroid": Problem(140, 75),
    "titanic": Problem(150, 2051),
    "twonorm": Problem(400, 7000, generate=generated.twonorm),
    "waveform": Problem(400, 4600, generate=generated.waveform),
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
