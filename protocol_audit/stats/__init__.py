"""Pure functions from the scores table to ranks, tests, bias and findings."""

from protocol_audit.known_tests import Correction, Test
from protocol_audit.stats.aggregates import Aggregates
from protocol_audit.stats.analysis import Analysis, Answer, Claim, Missing, MissingCells, MissingChoice
from protocol_audit.stats.effect_sizes import EffectSizes
from protocol_audit.stats.estimates import Estimate, Interval
from protocol_audit.stats.other_tests import OtherTests
from protocol_audit.stats.pipeline import analyse
from protocol_audit.stats.results import (
    AgainstControl,
    Bayes,
    Bias,
    BreakEven,
    Column,
    Comparison,
    Control,
    DatasetBias,
    DrawSpread,
    Expected,
    Firmness,
    Friedman,
    Luck,
    MeasuredBias,
    Omnibus,
    Pair,
)

__all__ = [
    "AgainstControl",
    "Aggregates",
    "Analysis",
    "Answer",
    "Bayes",
    "Bias",
    "BreakEven",
    "Claim",
    "Column",
    "Comparison",
    "Control",
    "Correction",
    "DatasetBias",
    "DrawSpread",
    "EffectSizes",
    "Estimate",
    "Expected",
    "Firmness",
    "Friedman",
    "Interval",
    "Luck",
    "MeasuredBias",
    "Missing",
    "MissingCells",
    "MissingChoice",
    "Omnibus",
    "OtherTests",
    "Pair",
    "Test",
    "analyse",
]
