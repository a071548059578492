"""What an audit is to measure."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

from protocol_audit.audits.design import design_of
from protocol_audit.audits.preview import Preview, preview_of
from protocol_audit.audits.settings import Settings, parameters_of
from protocol_audit.datasets.source import COLUMN_LISTS, DATA_SETTINGS, Data, as_names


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
