"""What the results of all commands share."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from protocol_audit.findings import Finding
from protocol_audit.report.document import Document
from protocol_audit.report.html import notebook_html
from protocol_audit.report.style import report_style
from protocol_audit.report.writing import write_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class BaseResult:
    """A result that prints as its answer, shows its first figure in a notebook, and saves as a report.

    A subclass gives `_build_document`. If it is a dataclass, it needs `repr=False`.
    """

    @property
    def verdict(self) -> str:
        """The conclusion in plain sentences, one paragraph to a line."""
        document = self._document
        return "\n".join(filter(None, [*document.verdict, *document.warnings, document.next_step]))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """From most to least important."""
        return tuple(Finding(**finding) for finding in self._document.data.get("findings", ()))

    @property
    def notes(self) -> tuple[str, ...]:
        """How the input was read."""
        return tuple(self._document.data.get("notes", ()))

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Write the report into the folder `out`, and return that folder. Other files there are kept."""
        return write_report(self._document, out)

    @cached_property
    def _document(self) -> Document:
        return self._build_document()

    def _build_document(self) -> Document:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self._document)

    def _repr_html_(self) -> str:
        return notebook_html(self._document)


def in_pyplot(fill: Callable[[Figure], object]) -> Axes:
    """The first axes of a new pyplot figure, which `fill` draws in the report's style."""
    from matplotlib import pyplot

    # Choosing a backend alters the settings, so it has to happen outside the report's style.
    figure = pyplot.figure()
    with report_style():
        fill(figure)
    return figure.axes[0]
