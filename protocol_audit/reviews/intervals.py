"""The 95% interval that a study's size allows around each of its scores."""

import math

import numpy as np
from scipy import special

from protocol_audit.metrics import Counts
from protocol_audit.reviews.paper import AUC, Paper, Score
from protocol_audit.stats import Interval, wilson

Z = float(special.ndtri(0.975))


def cases_of(paper: Paper) -> tuple[float, float]:
    """The independent positive and negative cases that were scored.

    Repeats add no cases, and nor do further rows of a subject. Oversampled rows are no cases at all.
    """
    share = (paper.subjects or paper.rows) / paper.rows
    if paper.scheme and paper.scheme.test_share:
        share *= 1 - (1 - paper.scheme.test_share) ** paper.scheme.repeats  # that were ever tested
    return paper.positives * share, paper.negatives * share


def intervals_of(paper: Paper) -> dict[Score, Interval]:
    positives, negatives = cases_of(paper)
    sensitivity, specificity = _operating_point(paper)
    counts = _counts(positives, negatives, sensitivity, specificity)
    trials = {
        "accuracy": positives + negatives,
        "error": positives + negatives,
        "sensitivity": positives,
        "specificity": negatives,
        "ppv": max(counts.tp + counts.fp, 1),
        "npv": max(counts.tn + counts.fn, 1),
    }
    intervals = {}
    for score in paper.scores:
        if score.metric.name in trials:
            intervals[score] = wilson(score.value, trials[score.metric.name])
        elif score.metric.name == AUC:
            intervals[score] = hanley_mcneil(score.value, positives, negatives)
        else:
            intervals[score] = _from_both_classes(score, positives, negatives, sensitivity, specificity)
    return intervals


def hanley_mcneil(auc: float, positives: float, negatives: float) -> Interval:
    """The interval of Hanley and McNeil (1982).

    Their variance vanishes at an AUC of 1, though a small study can be perfect by luck. So it is taken no
    closer to either end than where one case of the rarer class is ranked wrongly.
    """
    one_case = min(0.5, 1 / min(positives, negatives))
    area = min(max(auc, one_case), 1 - one_case)
    two_positives, two_negatives = area / (2 - area), 2 * area**2 / (1 + area)
    variance = (
        area * (1 - area)
        + (positives - 1) * (two_positives - area**2)
        + (negatives - 1) * (two_negatives - area**2)
    ) / (positives * negatives)
    reach = Z * math.sqrt(variance)
    return Interval(max(auc - reach, 0.0), min(auc + reach, 1.0))


def _from_both_classes(
    score: Score, positives: float, negatives: float, sensitivity: float, specificity: float
) -> Interval:
    """For a score made of both rates: each moves to its Wilson limit, and the shifts add in quadrature."""

    def at(sensitivity: float, specificity: float) -> float:
        assert score.metric.from_counts
        return float(score.metric.from_counts(_counts(positives, negatives, sensitivity, specificity)))

    first, second = wilson(sensitivity, positives), wilson(specificity, negatives)
    centre = at(sensitivity, specificity)
    down = math.hypot(at(first.low, specificity) - centre, at(sensitivity, second.low) - centre)
    up = math.hypot(at(first.high, specificity) - centre, at(sensitivity, second.high) - centre)
    least, most = score.metric.bounds
    return Interval(max(score.value - down, least), min(score.value + up, most))


def _operating_point(paper: Paper) -> tuple[float, float]:
    """The sensitivity and specificity that come closest to the reported scores.

    Where the scores leave a choice, it is the point at which the two are most alike.
    """
    sensitivity, specificity = np.meshgrid(*[np.linspace(0, 1, 501)] * 2)
    counts = _counts(paper.positives, paper.negatives, sensitivity, specificity)
    distance = 1e-3 * (sensitivity - specificity) ** 2
    for score in paper.scores:
        if score.metric.from_counts:
            distance += (score.metric.from_counts(counts) - score.value) ** 2
    best = np.argmin(distance)
    return float(sensitivity.flat[best]), float(specificity.flat[best])


def _counts(positives: float, negatives: float, sensitivity: object, specificity: object) -> Counts:
    tp, tn = positives * np.asarray(sensitivity), negatives * np.asarray(specificity)
    return Counts(tp=tp, fp=negatives - tn, fn=positives - tp, tn=tn)
