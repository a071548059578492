"""Estimates how much a leak flatters the result, in the error rate or the root mean squared error."""

import numpy as np

from protocol_audit.checks.judge.probes import rivals
from protocol_audit.checks.judge.reported import Reading
from protocol_audit.checks.records import MOST_CLASSES, Array, Evaluation

# Enough resamples for two digits, and enough rows for a loss to mean something.
_RESAMPLES = 300
_ENOUGH_ROWS = 15
Optimism = dict[str, float | str]
"""Its `size`, its `unit` and the `method` of the estimate."""


def _losses(evaluation: Evaluation) -> tuple[Array, bool] | None:
    """The loss of each row, and whether that is a squared error rather than a miss."""
    truth, predictions = evaluation.labels.values, evaluation.predictions
    if predictions is None or predictions.size != len(truth) or predictions.dtype.kind != truth.dtype.kind:
        return None
    predictions, classes = predictions.reshape(-1), np.unique(truth)
    if truth.dtype.kind != "f" or (len(classes) <= MOST_CLASSES and np.isin(predictions, classes).all()):
        return (predictions != truth).astype(float), False
    if len(classes) > 2:
        return (predictions - truth) ** 2, True
    is_probability = predictions.min() >= 0 and predictions.max() <= 1
    return (((predictions > 0.5) != (truth == classes[-1])).astype(float), False) if is_probability else None


def _gap(honest: float, reported: float, squared: bool, method: str) -> Optimism | None:
    size = honest**0.5 - reported**0.5 if squared else 100 * (honest - reported)
    unit = "in RMSE" if squared else "points of accuracy"
    return {"size": float(size), "unit": unit, "method": method} if size > 0 else None


def of_overlap(evaluation: Evaluation, seen: Array) -> Optimism | None:
    """`seen` marks the scored rows that were in training, or had kin there."""
    found, unseen = _losses(evaluation), ~seen
    if found is None or unseen.sum() < _ENOUGH_ROWS:
        return None
    method = f"against the {unseen.sum()} other scored rows"
    return _gap(found[0][unseen].mean(), found[0].mean(), found[1], method)


def of_choice(reading: Reading, number: int) -> Optimism | None:
    """Choose again on a bootstrap sample and score on the rows left out (Tsamardinos et al., 2018)."""
    found = [_losses(reading[other]) for other in rivals(reading, number)]
    usable = [entry for entry in found if entry is not None]
    if len(usable) < max(2, len(found)) or len(usable[0][0]) < _ENOUGH_ROWS:
        return None
    losses = np.array([entry[0] for entry in usable])
    rng, size, honest = np.random.default_rng(0), losses.shape[1], []
    for _ in range(_RESAMPLES):
        counts = np.bincount(rng.integers(size, size=size), minlength=size)
        honest.append(losses[np.argmin(losses @ counts), counts == 0].mean())
    method = f"bootstrap of the choice among {len(losses)} candidates"
    return _gap(float(np.mean(honest)), losses.mean(axis=1).min(), usable[0][1], method)
