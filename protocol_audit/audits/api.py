"""Audit a protocol, and open an audit that was stored."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from protocol_audit.audits.design import design_of
from protocol_audit.audits.record import result_of
from protocol_audit.audits.running import choose_executor, run_design
from protocol_audit.audits.settings import InnerCV
from protocol_audit.audits.study import Study, overridden
from protocol_audit.datasets.source import Preprocess, Task
from protocol_audit.engine.store import FILE, damaged_record, open_store
from protocol_audit.errors import AuditError
from protocol_audit.protocols import Protocol
from protocol_audit.report.result import Result
from protocol_audit.stats import Correction, Test


class _AsInStudy:
    def __repr__(self) -> str:
        return "<as in Study>"


AS_IN_STUDY: Any = _AsInStudy()
"""Marks an argument that was not given, which must not override a study's own setting."""


def audit(
    learners: Any = None,
    data: Any = None,
    *,
    protocols: str | Protocol | Sequence[str | Protocol] = AS_IN_STUDY,
    claims: str | Sequence[str] = AS_IN_STUDY,
    target: str | None = AS_IN_STUDY,
    positive: Any = AS_IN_STUDY,
    groups: Any = AS_IN_STUDY,
    time: Any = AS_IN_STUDY,
    gap: float | str | None = AS_IN_STUDY,
    drop: Sequence[str] = AS_IN_STUDY,
    categorical: Sequence[str] = AS_IN_STUDY,
    max_rows: int | None = AS_IN_STUDY,
    cv: Any = AS_IN_STUDY,
    preprocess: Preprocess | None = AS_IN_STUDY,
    encoding: str | None = AS_IN_STUDY,
    task: Task | None = AS_IN_STUDY,
    splits: int | None = AS_IN_STUDY,
    scoring: Any = AS_IN_STUDY,
    lockbox: int | None = AS_IN_STUDY,
    inner_cv: InnerCV = AS_IN_STUDY,
    shortcuts: bool = AS_IN_STUDY,
    seed: int = AS_IN_STUDY,
    explain: bool = AS_IN_STUDY,
    draws: int = AS_IN_STUDY,
    alpha: float = AS_IN_STUDY,
    test: Test = AS_IN_STUDY,
    correction: Correction | None = AS_IN_STUDY,
    margin: float | None = AS_IN_STUDY,
    control: str | None = AS_IN_STUDY,
    highlight: str | Sequence[str] = AS_IN_STUDY,
    title: str = AS_IN_STUDY,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    keep_going: bool = False,
    client: Any = None,
    progress: bool = True,
) -> Result:
    """Evaluate learners under the honest protocol and under others, and say what the others made up.

    Parameters
    ----------
    learners
        A dict of names to scikit-learn searches, or anything else that `Study` takes; or a whole `Study`.
        By default, kernel ridge regression.
    data
        A path, a DataFrame (with `target`), ``(X, y)``, or a dict of these by name. By default, the
        built-in suite.
    out
        A folder for the report. Work is stored there as it finishes, and is never done twice.
    jobs
        Worker processes; by default one for each core. With 1, everything runs in this process.
    timeout
        Seconds after which one selection or fit counts as failed.
    keep_going
        Leave out the splits that fail, for every method, instead of raising `AuditError`.
    client
        A Dask client, or a scheduler's address, to run on.
    progress
        Whether to show a progress bar.

    Notes
    -----
    Every other argument is that of `Study`, and has its default. Beside a whole study, it overrides.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.svm import SVC
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1, 10]})
    >>> result = audit({"SVM": search}, "heart", splits=5, lockbox=3, jobs=1, progress=False)
    >>> result.optimism[["method", "protocol", "repeats"]]
      method protocol  repeats
    0    SVM   median        3
    """
    arguments = locals()
    names = (field.name for field in fields(Study) if field.kw_only)
    settings = {name: arguments[name] for name in names if arguments[name] is not AS_IN_STUDY}
    if isinstance(learners, Study):
        study = overridden(learners, **settings, **({} if data is None else {"data": data}))
    else:
        study = Study(learners, data, **settings)
    executor = choose_executor(jobs, timeout, client)
    return run_design(design_of(study), executor, out, keep_going=keep_going, progress=progress)


def load_audit(
    folder: str | os.PathLike[str],
    *,
    alpha: float | None = None,
    test: Test | None = None,
    correction: Correction | None = None,
    margin: float | None = None,
    control: str | None = None,
    highlight: str | Sequence[str] = (),
) -> Result:
    """The last audit that finished in this folder, analysed again. It needs neither learners nor data.

    The options are those of `Study`. One that is left out keeps the value that the audit had.
    """
    path = Path(folder).expanduser()
    if not (path / FILE).is_file():
        raise AuditError(f"There is no {FILE} in {path}. Give the --out folder of an earlier run.")
    with open_store(path) as store:
        record = store.last_run()
    if record is None:
        raise AuditError(
            f"No run has finished in {path}. Repeat its command, which goes on where it stopped."
        )
    changes = {
        "alpha": alpha,
        "test": test,
        "correction": correction,
        "margin": margin,
        "control": control,
        "highlight": highlight or None,
    }
    try:
        return result_of(record, **{name: value for name, value in changes.items() if value is not None})
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, AuditError):
            raise
        raise damaged_record(path / FILE) from error
