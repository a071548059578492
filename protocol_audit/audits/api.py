"""The Python interface: what an audit is to measure, running it, and opening one that was stored."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ParamSpec, Self, cast

from protocol_audit.audits.design import design_of
from protocol_audit.audits.execution import choose_executor, run_design
from protocol_audit.audits.preview import Preview, preview_of
from protocol_audit.audits.record import result_of, upgraded
from protocol_audit.audits.settings import ABOUT, Settings, parameters_of, setting
from protocol_audit.datasets.source import COLUMN_LISTS, DATA_SETTINGS, Data, as_names
from protocol_audit.engine.store import FILE, damaged_record, open_store
from protocol_audit.errors import AuditError, suggest
from protocol_audit.report.result import Result
from protocol_audit.stats import Correction, Test


@dataclass(frozen=True, eq=False)
class Study(Settings):
    __doc__ = f"""Learners, data, protocols and claims: all that decides the scores and the verdict.

`audit` runs it. A setting of the data holds for every source that does not have its own: see `Data`.

{parameters_of(Settings)}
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


P = ParamSpec("P")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Arguments(Settings):
    """The arguments of `audit`: the settings of a study, then how to run it."""

    out: str | os.PathLike[str] | None = setting(
        None, "A folder for the report. Work is stored there as it finishes, and is never done twice."
    )
    jobs: int | None = setting(
        None, "Worker processes. With 1, everything runs in this process.", default="one for each core"
    )
    timeout: float | None = setting(None, "Seconds after which one selection or fit counts as failed.")
    keep_going: bool = setting(
        False, "Leave out the splits that fail, for every method, instead of raising `AuditError`."
    )
    client: Any = setting(None, "A Dask client, or a scheduler's address, to run on.")
    progress: bool = setting(True, "Whether to show a progress bar.")


def _taking(declaration: Callable[P, Any]) -> Callable[[Callable[..., Result]], Callable[P, Result]]:
    """Shows a dataclass's fields as a function's arguments, to type checkers and in `help`."""

    def decorate(function: Any) -> Callable[P, Result]:
        function.__signature__ = inspect.signature(declaration).replace(return_annotation=Result)
        text = inspect.getdoc(function) or ""
        function.__doc__ = text.replace("<parameters>", parameters_of(declaration))
        return cast(Callable[P, Result], function)

    return decorate


@_taking(_Arguments)
def audit(learners: Any = None, data: Any = None, **given: Any) -> Result:
    """Evaluate learners under the honest protocol and under others, and say what the others made up.

    `learners` may also be a whole `Study`, whose settings the other arguments then override.

    <parameters>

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
    known = [each.name for each in fields(_Arguments)]
    for name in given.keys() - known:
        raise TypeError(f"audit() has no argument {name!r}. {suggest(name, known)}")
    how = _Arguments(**given)
    settings = {name: value for name, value in given.items() if name in ABOUT}
    if isinstance(learners, Study):
        study = overridden(learners, **settings, **({} if data is None else {"data": data}))
    else:
        study = Study(learners, data, **settings)
    executor = choose_executor(how.jobs, how.timeout, how.client)
    return run_design(design_of(study), executor, how.out, keep_going=how.keep_going, progress=how.progress)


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
        return result_of(
            upgraded(record), **{name: value for name, value in changes.items() if value is not None}
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, AuditError):
            raise
        raise damaged_record(path / FILE) from error
