"""What an audit is to measure."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

from protocol_audit.audits.design import design_of
from protocol_audit.audits.preview import Preview, preview_of
from protocol_audit.audits.settings import Settings
from protocol_audit.datasets.source import COLUMN_LISTS, DATA_SETTINGS, Data, as_names


@dataclass(frozen=True, eq=False)
class Study(Settings):
    """Learners, data, protocols and claims: all that decides the scores and the verdict. `audit` runs it.

    Parameters
    ----------
    learners
        A dict of names to searches or estimators; or one of them, a built-in name, a
        ``"file.py:object"``, or a list of these. By default, ``"krr"``.
    data
        A path, a built-in set's name, a DataFrame, ``(X, y)`` or a `Data`; or a list of these, or a dict
        of them by name. By default, the built-in suite.
    protocols
        Names or `Protocol` objects, each audited against ``internal``. ``"A+B"`` has both flaws, and
        ``"all"`` stands for each that applies, alone and together.
    claims
        Sentences such as ``"A beats B"`` or ``"A (median) beats B (internal)"``, which the report answers.
    target, positive, groups, time, gap, drop, categorical, max_rows, cv, preprocess, encoding
        As in `Data`, for every source that does not have its own.
    task
        ``"classification"`` or ``"regression"``. By default the learners say, or else the target.
    splits
        At most this many for each data set.
    scoring
        A scikit-learn scorer or its name. By default the error in percent, or R² for regression.
        A list of them, or a dict by name, is scored from the same fits, and the first leads.
    lockbox
        How many times to hide a fifth of a data set, to test each protocol on that data set alone. By
        default 20 where there are too few data sets to test across them, and otherwise 0.
    inner_cv
        ``"match"`` makes the folds inside each search respect the groups or the time, as the splits do.
    shortcuts
        False fits every candidate of a search by itself, even where they could share work.
    seed
        For the splits that are drawn, and for every `random_state` that is not set.
    explain
        Also measure why a protocol flatters: its bias with other groups of selections and, on generated
        data, with selections on fresh rows.
    draws
        How many such groups.
    alpha, test, correction, margin, control, highlight
        As for `compare`: the level of the tests, what decides a pair, the correction for many pairs, the
        largest difference that does not matter, a method to set every other against as well, and methods
        for the figures to point out.
    title
        Of the report.
    """

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """The study in a TOML file. Its paths are relative to that file."""
        from protocol_audit.audits.study_file import read_study_file  # pydantic is slow to load

        return cls(**read_study_file(path))

    def preview(self, *, jobs: int | None = None, timeout: float | None = None) -> Preview:
        """The plans, what their selections would see, the work, and its time as a short trial suggests."""
        return preview_of(design_of(self), jobs=jobs, timeout=timeout)


def overridden(study: Study, **settings: Any) -> Study:
    """With these settings in force for every source. Columns to drop or encode add up."""
    for name in COLUMN_LISTS & settings.keys():
        settings[name] = (*as_names(getattr(study, name)), *as_names(settings[name]))
    data = study.data
    if isinstance(data, list):
        cleared: dict[str, Any] = dict.fromkeys((set(DATA_SETTINGS) - COLUMN_LISTS) & settings.keys())
        data = [replace(source, **cleared) if isinstance(source, Data) else source for source in data]
    return replace(study, **{"data": data, **settings})
