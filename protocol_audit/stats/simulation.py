"""Simulated audits whose true bias is known. Scores are in points, and higher is better."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from protocol_audit.scores import REFERENCE
from protocol_audit.stats.ranking import Floats
from protocol_audit.stats.table import Key

# The bias of kernel ridge regression under the median protocol, and its standard error, on each of 13 data
# sets (Cawley 2012). A simulated data set takes its scale from one of them, drawn at random.
PUBLISHED_BIAS = (0.226, 0.351, 0.143, 0.128, 0.16, 1.01, 0.188, 0.04, 0.014, 0.187, 0.076, -0.022, -0.029)
PUBLISHED_SE = (0.034, 0.195, 0.074, 0.082, 0.067, 0.186, 0.095, 0.01, 0.055, 0.1, 0.077, 0.014, 0.02)

SPLITS = 100
LEARNER_SPREAD, LEARNER_STEP = 0.15, 0.1
MEDIAN_OF_FIVE_VARIANCE = 0.2868

Luck = Literal["even", "one-selection", "averaged", "median-of-five"]


@dataclass(frozen=True)
class Scenario:
    """The rules see only the scores, the `protocol`'s name and the number of `draws` averaged."""

    name: str
    title: str
    protocol: str
    luck: Luck
    learners_differ: bool = False
    flattered: Literal["none", "first", "all"] = "none"
    draws: int = SPLITS


UNBIASED = (
    Scenario("even", "Symmetric noise", "median", "even"),
    Scenario("even-differ", "Symmetric noise, learners differ", "median", "even", True),
    Scenario("skewed", "One selection", "tune-once", "one-selection"),
    Scenario("skewed-differ", "One selection, learners differ", "tune-once", "one-selection", True),
    Scenario("averaged", "One selection, averaged", "first-split", "averaged"),
    Scenario("averaged-differ", "One selection, averaged, learners differ", "first-split", "averaged", True),
    Scenario("few-draws", "Five draws averaged", "own-plan", "averaged", draws=5),
    Scenario(
        "few-draws-differ", "Five draws averaged, learners differ", "own-plan", "averaged", True, draws=5
    ),
)
BIASED = (
    Scenario("one-flattered", "One learner flattered", "median", "even", flattered="first"),
    Scenario("all-flattered", "Every learner flattered", "median", "even", flattered="all"),
    Scenario("guarded", "One learner flattered, one draw", "tune-once", "even", flattered="first"),
)
BEYOND = (
    Scenario("undeclared", "One selection, not declared as such", "other", "one-selection"),
    Scenario("median-luck", "Median of five, its gain subtracted", "median", "median-of-five"),
)
"""Unbiased too, but with a skew that the rules are not told of."""

SCENARIOS = (*UNBIASED, *BIASED, *BEYOND)


@dataclass(frozen=True)
class Audits:
    """`scores` is audits × data sets × columns, and `truth` the true bias as audits × learners × data sets.

    `expected` is each learner's true bias over all the data sets that might have been drawn.
    """

    keys: tuple[Key, ...]
    scores: Floats
    truth: Floats
    expected: Floats
    averaged_draws: dict[str, int]


def simulate_audits(
    scenario: Scenario, n_learners: int, n_datasets: int, count: int, rng: np.random.Generator
) -> Audits:
    shape = count, n_datasets, n_learners
    like = rng.integers(len(PUBLISHED_BIAS), size=(count, n_datasets, 1))
    published, se = np.array(PUBLISHED_BIAS)[like], np.array(PUBLISHED_SE)[like]
    flattered = np.arange(n_learners) < {"none": 0, "first": 1, "all": n_learners}[scenario.flattered]
    truth = published * flattered

    skill = rng.uniform(65, 98, like.shape) + rng.normal(0, LEARNER_SPREAD, shape)
    skill += scenario.learners_differ * LEARNER_STEP * np.arange(n_learners)
    honest, audited, *averaged = _luck(scenario, np.abs(published), se, shape, rng)
    blocks = [skill + honest, *(skill + truth + luck for luck in (audited, *averaged))]
    kinds = [(REFERENCE, False), (scenario.protocol, False), (scenario.protocol, True)][: len(blocks)]
    return Audits(
        keys=tuple(Key(f"L{learner + 1}", *kind) for kind in kinds for learner in range(n_learners)),
        scores=np.concatenate(blocks, axis=2),
        truth=truth.swapaxes(1, 2),
        expected=np.mean(PUBLISHED_BIAS) * flattered,
        averaged_draws={scenario.protocol: scenario.draws} if scenario.draws < SPLITS else {},
    )


def _luck(
    scenario: Scenario, cost: Floats, se: Floats, shape: tuple[int, ...], rng: np.random.Generator
) -> list[Floats]:
    """What chance adds to the reference score, the audited one and, if any, the averaged one.

    A selection that misses the best hyperparameter by z standard deviations loses `cost` × z².
    """
    even = list(rng.standard_normal((2, *shape)) * se / np.sqrt(2))
    if scenario.luck == "even":
        return even
    if scenario.luck == "median-of-five":
        # Scaled so that averaging alone would gain the published bias. That gain is then taken away.
        miss = np.median(rng.standard_normal((5, *shape)), axis=0)
        return [even[0], even[1] + cost * (MEDIAN_OF_FIVE_VARIANCE - miss**2) / (1 - MEDIAN_OF_FIVE_VARIANCE)]
    first = rng.standard_normal(shape) ** 2
    losses = [(first + rng.chisquare(SPLITS - 1, shape)) / SPLITS, first]
    if scenario.luck == "one-selection":
        return [-cost * loss for loss in losses]
    losses.append((first + rng.chisquare(scenario.draws - 1, shape)) / scenario.draws)
    return [-cost * loss for loss in losses]
