"""An audit's own splits, lockboxes and analysis, with the fits done in bare NumPy.

The engine spends milliseconds on each fit, to copy, seed and check it, which is most of an audit of such
light learners. The calibration holds this against `audit` itself before it starts.
"""

import numpy as np
import pandas as pd

from one_dataset import light
from protocol_audit import Study
from protocol_audit.audits.design import design_of
from protocol_audit.engine.score_tables import blocks_of
from protocol_audit.stats import analyse
from protocol_audit.stats.series import Splits

NAMES = ["dataset", "method", "protocol", "metric"]


def analysis_of(learners, data, **settings):
    """None where some test set has no score of its own, as a single class has no AUC."""
    design = design_of(Study(learners, data, **settings))
    (source,), (metric,) = design.datasets, design.metrics
    score = light.SCORES[metric.name]
    scores, pooled, repeats = [], [], []
    for cell in design.cells:
        for plan in cell.plans if cell.role != "baseline" else ():
            dataset, names = plan.dataset, (source.name, cell.name, plan.protocol.name, metric.name)
            tested, hidden = _predictions(learners[cell.name], dataset, plan.protocol.before_split)
            own = np.array(
                [score(dataset.y[test], part) for (_, test), part in zip(dataset.splits, tested, strict=True)]
            )
            if cell.repeat:
                on_hidden = np.array([score(dataset.y[dataset.hidden], part) for part in hidden] or 0 * own)
                if (defined := ~np.isnan(own + on_hidden)).any():
                    means = own[defined].mean(), on_hidden[defined].mean()
                    repeats.append((*names, cell.role, cell.repeat, *means, *_likeness(source, dataset)))
                continue
            if np.isnan(own).any():
                return None
            for number, (train, test) in enumerate(dataset.splits):
                scores.append((*names, number + 1, own[number], len(train), len(test)))
            pooled.append((*names, *_pooled(dataset, np.concatenate(tested), score), False))

    scores = pd.DataFrame(scores, columns=[*NAMES, "split", "score", "n_train", "n_test"])
    scores = scores.assign(higher_is_better=metric.higher_is_better, purpose="reported")
    structure = "time" if source.time is not None else "rows" if source.groups is None else "groups"
    in_repeats = ["role", "repeat", "reported", "hidden", "same_group", "same_fold"]
    splits = Splits(
        scores,
        pd.DataFrame(pooled, columns=[*NAMES, "score", "jackknife", "by_repeat"]),
        pd.DataFrame(repeats, columns=[*NAMES, *in_repeats]),
        n_units={source.name: source.n_units},
        structure={source.name: structure},
    )
    return analyse(scores, splits=splits, protocols=design.protocols)


def _predictions(learner, dataset, before_split):
    """For each split, on its test rows and on any hidden ones."""
    *steps, model = [step for _, step in learner.steps] if hasattr(learner, "steps") else [learner]
    tested, hidden = [], []
    for train, test in dataset.splits:
        X, seen = dataset.X, dataset.visible if before_split else train
        for step in steps:
            X = step.fit(X[seen], dataset.y[seen]).transform(X)
        model.fit(X[train], dataset.y[train])
        tested.append(model.mean_target(X[test]))
        if dataset.hidden is not None:
            hidden.append(model.mean_target(X[dataset.hidden]))
    return tested, hidden


def _pooled(dataset, predictions, score):
    rows = np.concatenate([test for _, test in dataset.splits])
    y, blocks = dataset.y[rows], blocks_of(dataset, rows)
    kept = (blocks != block for block in np.unique(blocks))
    return score(y, predictions), [score(y[rest], predictions[rest]) for rest in kept]


def _likeness(source, dataset):
    """The chance that another visible row shares a row's group, and that it shares its test set."""
    visible = dataset.visible
    groups = [1] if source.groups is None else np.unique(source.groups[visible], return_counts=True)[1]
    tests = [len(test) for _, test in dataset.splits]
    return [
        np.average(np.subtract(sizes, 1), weights=sizes) / (len(visible) - 1) for sizes in (groups, tests)
    ]
