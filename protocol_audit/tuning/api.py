"""`corrected_score` and `tuning_curve`, with the results that they return."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from protocol_audit.audits.execution import choose_executor
from protocol_audit.audits.layout import key_of
from protocol_audit.audits.methods import methods_of
from protocol_audit.audits.settings import Settings
from protocol_audit.datasets import Dataset, load_datasets
from protocol_audit.datasets.inspection import advice_for, split_findings
from protocol_audit.datasets.readers import paths_in
from protocol_audit.datasets.source import Preprocess, Task
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.runner import Runner
from protocol_audit.engine.store import open_store
from protocol_audit.errors import AuditError
from protocol_audit.metrics import Metric, direction_of, resolve_metric
from protocol_audit.protocols import INTERNAL, plan_for
from protocol_audit.report.base import BaseResult, in_pyplot
from protocol_audit.report.document import Document
from protocol_audit.report.overwriting import check_out
from protocol_audit.report.style import WIDTH
from protocol_audit.searches import Procedure, adapt, load_learners, task_of
from protocol_audit.searches.kinds import Search
from protocol_audit.searches.specs import name_learners
from protocol_audit.seeds import derive_seed
from protocol_audit.tuning.estimators.final_selection import FinalSelection
from protocol_audit.tuning.logs import LogOptions, read_log
from protocol_audit.tuning.profiles import (
    FEWEST_TO_POOL,
    Follow,
    Followed,
    Profile,
    contests,
    pooled,
    profile,
)
from protocol_audit.tuning.report.curves import CurveReport, draw_profile
from protocol_audit.tuning.report.log import LogReport
from protocol_audit.tuning.searched import is_grid, metric_of, own_measure, scale_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedScore(BaseResult):
    """A finished search's best score, corrected for having been picked. Scores are in the log's units."""

    _report: LogReport

    @property
    def best_score(self) -> float:
        """The winner's score as the search reported it."""
        return self._report.best

    @property
    def corrected_score(self) -> float:
        """What to expect of the winner on new rows."""
        return self._report.correction.corrected

    @property
    def interval(self) -> tuple[float, float]:
        """The corrected score's 95% interval."""
        return self._report.correction.interval

    @property
    def candidates(self) -> pd.DataFrame:
        """`name`, `score` and whether it is `tied` with the winner, which comes first.

        A candidate is tied when the 95% interval of its gap to the winner includes zero.
        """
        return pd.DataFrame(self._document.data["tuning"]["candidates"])

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the candidates' scores beside the corrected one, on `ax` or on a new pyplot figure."""
        return _plot(self._report.draw, ax)

    def _build_document(self) -> Document:
        return self._report.document()


@dataclass(frozen=True, eq=False, repr=False)
class TuningCurve(BaseResult):
    """How searches fare against their number of evaluations.

    With four or more data sets, its tables also hold their mean, in rows whose `dataset` is missing.
    """

    _report: CurveReport

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each `method` and `dataset`, with the numbers of the report's tables."""
        rows = []
        for curve in self._document.data["curves"]:
            row = {key: curve[key] for key in ("method", "dataset", "overfits", "enough", "best")}
            estimates = {key: curve[key] for key in ("gained", "lost", "optimism")}
            estimates |= {f"gain_{pick}": picked["gain"] for pick, picked in curve["picks"].items()}
            for key, estimate in estimates.items():
                for suffix, part in (("", "mean"), ("_low", "low"), ("_high", "high")):
                    row[key + suffix] = estimate[part] if estimate else np.nan
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def curves(self) -> pd.DataFrame:
        """The mean `selection` and `test` score for each `method`, `dataset` and number of `evaluations`."""
        tables = (
            pd.DataFrame(
                {key: curve[key] for key in ("method", "dataset", "evaluations")}
                | {key: curve[key]["mean"] for key in ("selection", "test")}
            )
            for curve in self._document.data["curves"]
        )
        return pd.concat(tables, ignore_index=True)

    def plot(self, method: str | None = None, dataset: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one over-fitting curve, by default the report's first, on `ax` or on a new pyplot figure."""
        for each in (*self._report.leading, *self._report.profiles):
            if method in (None, each.method) and dataset in (None, each.dataset):
                return _plot(partial(draw_profile, profile=each), ax)
        raise AuditError(f"There is no curve for method {method!r} and data set {dataset!r}. See `summary`.")

    def _build_document(self) -> Document:
        return self._report.document()


def _plot(draw: Callable[[Any], None], ax: Axes | None) -> Axes:
    if ax is not None:
        draw(ax)
        return ax

    def fill(figure: Figure) -> None:
        figure.set_layout_engine("constrained")
        figure.set_size_inches(WIDTH, 3.4)
        draw(figure.add_subplot())
        figure.legend(loc="outside lower center", ncols=4)

    return in_pyplot(fill)


def corrected_score(
    log: Any,
    *,
    scoring: str | None = None,
    higher_is_better: bool | None = None,
    repeats: int | None = None,
    target: Any = None,
    groups: Any = None,
    study: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> CorrectedScore:
    """The best score of a search, corrected for having been picked. Nothing is fitted again.

    An Optuna objective may log its fold scores as a list, a dict, numbered attributes or by
    ``trial.report(score, fold)``, which ``trials_dataframe()`` leaves out. The trial's value must be their
    mean, its negative, its complement or a percentage.

    Predictions are scored by ``error`` (the default for labels), ``roc_auc`` (for two classes'
    probabilities), ``neg_mean_squared_error`` (for quantities), ``accuracy``, ``balanced_accuracy``, ``f1``,
    ``neg_log_loss``, ``neg_brier_score``, ``neg_root_mean_squared_error``, ``neg_mean_absolute_error`` or
    ``r2``. The positive class sorts last. The limit is 20 million predictions, or 2 million for ``roc_auc``.

    Where a table does not record its direction, a metric's name decides, as in ``fold1_auc``; a loss with
    negative values is scikit-learn's negated one. Failing that, a "score" is better higher if it is
    negative, mostly from 0.5 to 1, or negated to give a trial's value. That misreads a loss between 0.5 and
    1 that is called a score. The verdict states whatever was assumed.

    A halving search is corrected on its last round with two or more candidates. One value per candidate
    cannot be corrected, and a pickle is refused, since opening one runs code.

    Args:
        log: A fitted search, its `cv_results_`, an Optuna study with a score for every fold, or out-of-fold
            predictions with a column for each candidate: as an object, a DataFrame or a file.
        scoring: Which of several logged metrics chose the winner, or how to score predictions.
        higher_is_better: The direction, for a log that does not hold it.
        repeats: How many repeats of cross-validation the folds are, for a log that does not hold it.
            Without it, up to 10 splits count as plain folds, and more are refused.
        target: For predictions, the true values or their column.
        groups: For predictions, values or a column that mark rows to be resampled together.
        study: Which study to read from an Optuna storage that holds several.
        encoding: Of a text file. By default Unicode or Windows-1252.

    >>> folds = {"fold1": [0.9, 0.7], "fold2": [0.7, 0.8], "fold3": [0.8, 0.8]}
    >>> result = corrected_score(folds, higher_is_better=True)
    >>> round(result.best_score, 2), round(result.corrected_score, 2)
    (0.8, 0.74)
    """
    options = LogOptions(scoring, higher_is_better, repeats, target, groups, study, encoding, direction_of)
    read = read_log(log, options)
    source = Path(log).name if isinstance(log, str | os.PathLike) else type(log).__name__
    return CorrectedScore(LogReport(read, read.correct(seed), source, seed))


DEFAULT_SPLITS = 20


def tuning_curve(
    learners: Any,
    data: Any = None,
    *,
    target: str | None = None,
    groups: Any = None,
    scoring: Any = None,
    final_size: float = 0.2,
    splits: int | None = None,
    cv: Any = None,
    time: Any = None,
    gap: float | str | None = None,
    positive: Any = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    allow: Sequence[str] = (),
    missing_code: Sequence[float | str] = (),
    space: str | Sequence[str] | None = None,
    header: str | Sequence[str] | None = None,
    transpose: bool = False,
    max_rows: int | None = None,
    preprocess: Preprocess | None = None,
    encoding: str | None = None,
    task: Task | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> TuningCurve:
    """Show where more search stops helping, how optimistic its score is, and how best to pick its result.

    A split costs two searches and up to two more fits for each candidate. A grid is averaged over 200
    shuffled orders, and other searches are followed in their own. In a halving search, or an evolution with
    ``fresh=True``, the lead changes only when a round ends. A callable ``refit`` is ignored, with a
    warning.

    Optimism can be negative, since folds train on fewer rows. It is unknown for an `OptunaSearch` without
    `scoring`, and for criteria that test rows do not have, such as the evidence.

    Args:
        learners: A search, a built-in name or ``file.py:object``, or a list or dict of these.
        data: As for `audit`. By default, the built-in suite.
        scoring: The score on test rows. By default the one that the searches share, or else the error in
            percent (R² for regression).
        final_size: The share of the training rows that a second search sets aside, to compare the three ways
            to pick a result. 0 leaves that comparison out, and halves the cost.
        splits: At most this many for each data set. By default 20.
        out: A folder for the report. Each split is stored there as it finishes, and is never done twice.
        jobs: Worker processes. By default, one for each core.

    The other arguments are the settings of `Data`, for the sources that do not have their own.
    """
    if not 0 <= final_size < 1:
        raise AuditError(f"--final-size is {final_size}. Give a share below 1, or 0 to skip final selection.")
    splits = DEFAULT_SPLITS if splits is None else splits
    learners = name_learners(learners)
    datasets = load_datasets(
        data,
        task=task or task_of(learners),
        splits=splits,
        seed=seed,
        target=target,
        groups=groups,
        cv=cv,
        time=time,
        gap=gap,
        positive=positive,
        drop=drop,
        categorical=categorical,
        allow=allow,
        missing_code=missing_code,
        space=space,
        header=header,
        transpose=transpose,
        max_rows=max_rows,
        preprocess=preprocess,
        encoding=encoding,
    )
    notes = [f"{dataset.name}: {note.rstrip('.')}." for dataset in datasets for note in dataset.notes]
    cells = _cells(learners, datasets, scoring, seed, notes)
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        check_out(folder, "tuning", paths_in(data))
    # The store stays locked until the report is written, so that two runs cannot mix their files.
    with open_store(folder) as store:
        with choose_executor(jobs, timeout=None) as executor:
            profiles = _profiles(_follow(cells, final_size, Runner(executor, store, progress)))
        settings = {"splits": splits, "final_size": final_size, "seed": seed}
        report = CurveReport(profiles, contests(profiles), settings, notes, list(split_findings(datasets)))
        curve = TuningCurve(report)
        if folder is not None:
            curve.save(folder)
    return curve


def _cells(
    named: dict[str, Any], datasets: list[Dataset], scoring: Any, seed: int, notes: list[str]
) -> list[Cell]:
    """One for each search and data set, with the learners as an audit would have them."""
    regression = datasets[0].regression
    procedures = {
        name: _procedure(name, each, notes) for name, each in load_learners(named, regression).items()
    }
    if scoring is None:
        metric = _shared_metric([each.search for each in procedures.values() if each.search], regression)
    else:
        metric = resolve_metric(scoring, regression)
    # A built-in learner stays a name, by which it is fitted to the metric and to groups or time.
    unwrapped = {
        name: each if isinstance(each, str) else procedures[name].estimator for name, each in named.items()
    }
    methods = methods_of(Settings(learners=unwrapped), datasets, [metric])
    keys = {dataset: key_of(dataset) for dataset in datasets}
    return [
        Cell(name, methods[dataset][name], dataset, keys[dataset], [plan_for(INTERNAL, dataset, seed)], seed)
        for name in named
        for dataset in datasets
    ]


def _follow(cells: list[Cell], final_size: float, runner: Runner) -> dict[Cell, list[Followed]]:
    """Every split of every cell, the first splits first, so that a mistake shows before the long part."""
    tasks = {
        cell: [
            Follow(
                f"split {number}",
                split,
                final_size,
                derive_seed(cell.seed, cell.dataset.name, cell.name, number),
            )
            for number, split in enumerate(cell.dataset.splits, start=1)
        ]
        for cell in cells
    }
    jobs = [(cell, task) for cell in cells for task in tasks[cell]]
    runner.run(jobs, "Searches", trials=[(cell, tasks[cell][0]) for cell in cells])
    for cell, task in jobs:
        if failure := cell.failures.get(task.key):
            raise AuditError(
                f"Learner {cell.name!r} failed on {task.name} of {cell.dataset.name}: "
                f"{failure.reason.rstrip('.')}.{advice_for(failure.reason, cell.dataset)}"
            )
    return {cell: [Followed.of(cell.outcomes[task.key]) for task in tasks[cell]] for cell in cells}


def _procedure(name: str, learner: Any, notes: list[str]) -> Procedure:
    if isinstance(learner, FinalSelection):
        notes.append(f"{name}: the curve is that of the search inside its FinalSelection.")
        return _procedure(name, learner.search, notes)
    procedure = adapt(learner)
    if procedure.search is None:
        tuners = ", ".join(procedure.hidden_tuners)
        hidden = f" ({tuners} keeps its candidates to itself)" if tuners else ""
        raise AuditError(
            f"Learner {name!r} has no search to follow{hidden}. Give a search such as GridSearchCV(...), or "
            "a pipeline that ends in one."
        )
    if isinstance(procedure.search.search, FinalSelection):
        raise AuditError(
            f"Learner {name!r} ends in FinalSelection. Give it without that wrapper: the report compares "
            "final selection with the plain search."
        )
    return procedure


def _shared_metric(searches: Iterable[Search], regression: bool) -> Metric:
    first, *others = (search.scoring for search in searches)
    if first is not None and all(other == first for other in others):
        return metric_of(first)
    return resolve_metric(None, regression)


def _profiles(followed: Mapping[Cell, list[Followed]]) -> list[Profile]:
    by_method: dict[str, list[Profile]] = {}
    for cell, runs in followed.items():
        search, metric = cell.method.procedure.search, cell.method.metric
        assert search is not None
        found = profile(
            cell.name,
            cell.dataset.name,
            runs,
            (own_measure(search, metric).scale, scale_of(metric)),
            shuffled=is_grid(search.search),
            test_ratio=float(np.mean([len(test) / len(train) for train, test in cell.dataset.splits])),
        )
        by_method.setdefault(cell.name, []).append(found)
    profiles = []
    for own in by_method.values():
        profiles += [pooled(own), *own] if len(own) >= FEWEST_TO_POOL else own
    return profiles
