"""The answers to a review's three questions. The report words them, and decides nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from protocol_audit.engine.parallel import Mapper
from protocol_audit.errors import AuditError
from protocol_audit.protocols import Protocol
from protocol_audit.reviews.consistency import Consistency
from protocol_audit.reviews.noise import Recipe, Trials, noise, run_trials
from protocol_audit.reviews.paper import AUC, Paper, Score
from protocol_audit.searches.specs import name_learners
from protocol_audit.stats import Interval

ALPHA = 0.05
TRIALS = 40
FOLDS = 5
"""For the noise of a paper that states one test set."""

MOST_ROWS, MOST_CELLS = 5_000, 10_000_000
"""Of the noise. Beyond them, the trials would take hours."""


@dataclass(frozen=True)
class Method:
    """How the paper says that it got its scores. `learner` is None where none was named."""

    protocol: Protocol
    steps: tuple[str, ...]
    learner: Any
    features: int | None


@dataclass(frozen=True)
class NoiseScore:
    """What noise scores in one metric. One trial in twenty does better than `high`, and one worse than `low`.

    `p` is the chance that noise does as well as the paper. `honest` is the mean under the honest protocol.
    """

    mean: float
    low: float
    high: float
    p: float
    honest: float


@dataclass(frozen=True)
class Noise:
    """`reached` counts the trials that did as well as the paper in all of its scores at once."""

    scores: dict[Score, NoiseScore]
    reached: int
    trials: int

    @property
    def lead(self) -> Score:
        return _lead(list(self.scores))

    @property
    def p(self) -> float:
        return _p_value(self.reached, self.trials)

    @property
    def reaches_the_claim(self) -> bool | None:
        """None if the trials are too few to say that it does not."""
        if self.p <= ALPHA:
            return False
        return True if self.reached else None


@dataclass(frozen=True)
class Evidence:
    paper: Paper
    method: Method
    consistency: Consistency
    intervals: dict[Score, Interval]
    noise: Noise | None
    seed: int


def is_too_large(paper: Paper, features: int) -> bool:
    return paper.rows > MOST_ROWS or paper.rows * features > MOST_CELLS


def noise_of(paper: Paper, method: Method, trials: int, seed: int, mapper: Mapper) -> Noise:
    assert method.features
    cv = paper.scheme.text if paper.scheme else FOLDS
    lead = _lead(paper.scores)
    tuned_for = "balanced_accuracy" if lead.metric.one_sided else _scoring(lead)
    recipe = Recipe(
        partial(noise, paper.positives, paper.negatives, method.features, cv, paper.subjects),
        _learner(method),
        method.protocol.name,
        list(dict.fromkeys([tuned_for, *map(_scoring, paper.scores)])),
        steps=method.steps,
    )
    try:
        return _summary(paper.scores, run_trials(recipe, trials, seed, mapper, "Noise"))
    except AuditError as error:
        raise AuditError(f"This protocol could not be run on noise of the study's size. {error}") from error


def _learner(method: Method) -> Callable[[], Any]:
    if method.learner is not None:
        learner, *others = name_learners(method.learner).values()
        if others:
            raise AuditError("--learner names several learners. Review one model's scores at a time.")
        return lambda: learner
    # A search costs ten fits for one, so the stand-in is tuned only where the flaw lies in the tuning.
    if method.protocol.changes_selection:
        return lambda: "svm"
    return lambda: make_pipeline(StandardScaler(), SVC())


def _lead(scores: Sequence[Score]) -> Score:
    """The AUC, or else the first score that looks at both classes."""
    return min(scores, key=lambda score: (score.metric.one_sided, score.metric.name != AUC))


def _scoring(score: Score) -> str:
    # An audit gives errors in percent, so they are taken from the accuracy.
    return "accuracy" if score.metric.name == "error" else score.metric.name


def _summary(scores: Sequence[Score], trials: Trials) -> Noise:
    summaries, reached_all = {}, np.ones(len(trials.described), dtype=bool)
    for score in scores:
        if _scoring(score) not in trials.described:
            continue  # a search's own best score exists in one metric only
        described, honest = (each[_scoring(score)].to_numpy() for each in (trials.described, trials.honest))
        # A trial reaches a score if it rounds to that score or a better one, at two decimals or more.
        rounding = min(score.step, 0.01) / 2
        if score.metric.higher_is_better:
            low, high = np.quantile(described, [ALPHA, 1 - ALPHA])
            reached = described >= score.value - rounding
        else:
            described, honest = 1 - described, 1 - honest
            high, low = np.quantile(described, [ALPHA, 1 - ALPHA])
            reached = described <= score.value + rounding
        reached_all &= reached
        p = _p_value(int(reached.sum()), len(reached))
        summaries[score] = NoiseScore(described.mean(), low, high, p, honest.mean())
    if not summaries:
        raise AuditError("It reports none of the paper's metrics. Add the score that the search picked by.")
    return Noise(summaries, int(reached_all.sum()), len(reached_all))


def _p_value(reached: int, trials: int) -> float:
    """The paper counts as one more trial, so that few trials can never give a p of 0."""
    return (reached + 1) / (trials + 1)
