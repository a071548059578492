"""Draws the over-fitting curve of users' own searches."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from protocol_audit.api.tuning_results import TuningCurve
from protocol_audit.datasets import Dataset, Split, load_datasets
from protocol_audit.engine import map_in_parallel
from protocol_audit.errors import AuditError
from protocol_audit.procedures import Metric, Procedure, adapt, load_learners, resolve_metric, task_of
from protocol_audit.procedures.searches import Search
from protocol_audit.report.tuning.curves import CurveReport
from protocol_audit.seeds import derive_seed
from protocol_audit.tuning.estimators.final_selection import FinalSelection
from protocol_audit.tuning.following import Followed, follow
from protocol_audit.tuning.measures import metric_of, own_measure, scale_of
from protocol_audit.tuning.profiles import FEWEST_TO_POOL, Profile, contests, pooled, profile
from protocol_audit.tuning.searched import is_grid

DEFAULT_SPLITS = 20


def tuning_curve(
    learners: Any,
    data: Any = None,
    *,
    scoring: Any = None,
    final_size: float = 0.2,
    splits: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = True,
    **data_options: Any,
) -> TuningCurve:
    """Show where more search stops helping, how optimistic its score is, and how best to pick its result.

    Args:
        learners: A search, a built-in name or ``file.py:object``, or a list or dict of these.
        data: As for `audit`. By default, the built-in suite.
        scoring: The score on test rows. By default the one that the searches share, or else the error in
            percent (R² for regression).
        final_size: The share of the training rows that a second search sets aside, to compare the three ways
            to pick a result. 0 leaves that comparison out, and halves the cost.
        splits: At most this many for each data set. By default 20.
        jobs: Worker processes. By default, one for each core.
        data_options: `target`, `groups`, `cv`, `task` and the other settings of `Data`.
    """
    if not 0 <= final_size < 1:
        raise AuditError(f"--final-size is {final_size}. Give a share below 1, or 0 to skip final selection.")
    splits = DEFAULT_SPLITS if splits is None else splits
    task = data_options.pop("task", None) or task_of(learners)
    datasets = load_datasets(data, task=task, splits=splits, seed=seed, **data_options)
    regression = datasets[0].regression
    notes = [f"{dataset.name}: {note.rstrip('.')}." for dataset in datasets for note in dataset.notes]
    procedures = {
        name: _procedure(name, each, notes) for name, each in load_learners(learners, regression).items()
    }
    searches = {name: each.search for name, each in procedures.items() if each.search}
    metric = (
        _shared_metric(searches.values(), regression)
        if scoring is None
        else resolve_metric(scoring, regression)
    )

    def run(task: tuple[str, Procedure, Dataset, int, Split]) -> Followed:
        return _follow(*task, metric, final_size, seed)

    tasks = [
        (name, procedure, dataset, number, split)
        for name, procedure in procedures.items()
        for dataset in datasets
        for number, split in enumerate(dataset.splits, start=1)
    ]
    followed = iter(map_in_parallel(run, tasks, jobs, "Searches" if progress else ""))
    profiles = _profiles(searches, datasets, {each: next(followed) for each in _keys(tasks)}, metric)
    settings = {"splits": splits, "final_size": final_size, "seed": seed}
    return TuningCurve(CurveReport(profiles, contests(profiles), settings, notes))


def _keys(tasks: Iterable[tuple[str, Procedure, Dataset, int, Split]]) -> list[tuple[str, str, int]]:
    return [(name, dataset.name, number) for name, _, dataset, number, _ in tasks]


def _procedure(name: str, learner: Any, notes: list[str]) -> Procedure:
    if isinstance(learner, FinalSelection):
        notes.append(f"{name}: the curve is that of the search inside its FinalSelection.")
        return _procedure(name, learner.search, notes)
    procedure = adapt(learner)
    if procedure.search is None:
        hidden = f" ({', '.join(procedure.hidden_tuners)} keeps its candidates to itself)" * bool(
            procedure.hidden_tuners
        )
        raise AuditError(
            f"Learner {name!r} has no search to follow{hidden}. Give a search such as GridSearchCV(...), or a "
            "pipeline that ends in one."
        )
    if isinstance(procedure.search.search, FinalSelection):
        raise AuditError(
            f"Learner {name!r} ends in FinalSelection. Give it without that wrapper: the report compares final "
            "selection with the plain search."
        )
    return procedure


def _shared_metric(searches: Iterable[Search], regression: bool) -> Metric:
    first, *others = (search.scoring for search in searches)
    if first is not None and all(other == first for other in others):
        return metric_of(first)
    return resolve_metric(None, regression)


def _follow(
    name: str,
    procedure: Procedure,
    dataset: Dataset,
    number: int,
    split: Split,
    metric: Metric,
    final_size: float,
    seed: int,
) -> Followed:
    try:
        return follow(
            procedure, dataset, split, metric, final_size, derive_seed(seed, dataset.name, name, number)
        )
    except Exception as error:  # Users' estimators can raise anything.
        cause = (
            str(error).strip()
            if isinstance(error, AuditError)
            else f"{type(error).__name__}: {str(error).strip()}"
        )
        raise AuditError(f"Learner {name!r} failed on split {number} of {dataset.name}: {cause}") from error


def _profiles(
    searches: Mapping[str, Search],
    datasets: list[Dataset],
    followed: Mapping[tuple[str, str, int], Followed],
    metric: Metric,
) -> list[Profile]:
    profiles = []
    for name, search in searches.items():
        own = [
            profile(
                name,
                dataset.name,
                [run for key, run in followed.items() if key[:2] == (name, dataset.name)],
                (own_measure(search, metric).scale, scale_of(metric)),
                shuffled=is_grid(search.search),
                test_to_train=float(np.mean([len(test) / len(train) for train, test in dataset.splits])),
            )
            for dataset in datasets
        ]
        profiles += [pooled(own), *own] if len(own) >= FEWEST_TO_POOL else own
    return profiles
