"""What a protocol scores on made-up data: each trial draws new rows, and is an ordinary audit of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.audits.api import Study
from protocol_audit.audits.execution import scores_of
from protocol_audit.datasets import Data
from protocol_audit.engine.parallel import Mapper
from protocol_audit.scores import REFERENCE
from protocol_audit.seeds import derive_seed


@dataclass(frozen=True)
class Recipe:
    """`draw` makes one trial's data, with its scheme of splits, of which at most `splits` are scored."""

    draw: Callable[[np.random.Generator], Data]
    learner: Callable[[], Any]
    protocol: str
    scoring: Any = None
    splits: int | None = None
    steps: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Trials:
    """The scores of the recipe's protocol and of the honest one, by trial (rows) and metric (columns)."""

    described: pd.DataFrame
    honest: pd.DataFrame


def noise(
    positives: int,
    negatives: int,
    features: int,
    cv: int | str,
    subjects: int | None,
    rng: np.random.Generator,
) -> Data:
    """Normal features that are unrelated to the classes.

    A subject's rows are of one class, and share a signature that varies as much as the rows do around it.
    """
    rows = positives + negatives
    X = rng.standard_normal((rows, features))
    y = np.diff(np.arange(rows + 1) * positives // rows)  # the classes, evenly mixed
    if subjects is None:
        return Data((X, y), cv=cv)
    share = round(subjects * positives / rows)
    positive_subjects = int(np.clip(share, max(1, subjects - negatives), min(positives, subjects - 1)))
    subject = np.empty(rows, dtype=int)
    subject[y == 1] = np.arange(positives) % positive_subjects
    subject[y == 0] = positive_subjects + np.arange(negatives) % (subjects - positive_subjects)
    return Data((X + rng.standard_normal((subjects, features))[subject], y), groups=subject, cv=cv)


def run_trials(recipe: Recipe, trials: int, seed: int, mapper: Mapper, name: str) -> Trials:
    """`name` labels the progress bar, and keeps the seeds of one experiment's recipes apart."""
    seeds = [derive_seed(seed, name, trial) for trial in range(trials)]
    means = mapper(partial(_audit_once, recipe), seeds, name)
    described, honest = zip(*means, strict=True)
    return Trials(pd.DataFrame(list(described)), pd.DataFrame(list(honest)))


def _audit_once(recipe: Recipe, seed: int) -> tuple[dict[str, float], dict[str, float]]:
    study = Study(
        {"learner": recipe.learner()},
        recipe.draw(np.random.default_rng(seed)),
        protocols=[recipe.protocol],
        steps=recipe.steps,
        scoring=recipe.scoring,
        splits=recipe.splits,
        seed=seed,
    )
    # The trials are independent, so they are the test, and no trial needs a verdict of its own.
    means = scores_of(study).groupby(["protocol", "metric"], sort=False)["score"].mean()
    return means[recipe.protocol].to_dict(), means[REFERENCE].to_dict()
