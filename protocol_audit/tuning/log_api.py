"""Corrects a finished search's best score, from its log alone."""

import os
from pathlib import Path
from typing import Any

from protocol_audit.metrics import direction_of
from protocol_audit.tuning.logs import LogOptions, read_log
from protocol_audit.tuning.report.log import LogReport
from protocol_audit.tuning.results import CorrectedScore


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
