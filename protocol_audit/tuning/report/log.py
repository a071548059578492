"""The report on a search's log: its best score, corrected."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from protocol_audit.findings import Finding
from protocol_audit.report import style
from protocol_audit.report.document import Document, Figure, Paragraph, Quote, Section, Table, record
from protocol_audit.report.phrases import fixed, yes_or_no
from protocol_audit.report.wording import count, sentences
from protocol_audit.tuning.correction import DRAWS, Correction
from protocol_audit.tuning.logs import FoldLog, Log
from protocol_audit.tuning.picks import Indices
from protocol_audit.tuning.report.common import decimals, scored, unit
from protocol_audit.tuning.report.drawing import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN, MOST_LISTED, FEW_LISTED = 100, 25, 3
SHORT_NAME, LONG_NAME = 44, 200
"""Characters of a candidate's name: in the terminal's table, and elsewhere."""


@dataclass(frozen=True, eq=False)
class LogReport:
    log: Log
    correction: Correction
    source: str
    seed: int

    @property
    def best(self) -> float:
        return float(self.correction.scores[self.correction.winner])

    @property
    def optimism(self) -> float:
        return abs(self.best - self.correction.corrected)

    @property
    def best_first(self) -> Indices:
        return np.argsort(self.log.scale.loss(self.correction.scores), kind="stable")

    @property
    def findings(self) -> tuple[Finding, ...]:
        partial = (f"{reason} The corrected score may still be optimistic." for reason in self.log.partial)
        return tuple(Finding("warning", message) for message in (*partial, *self.log.warnings))

    @property
    def is_optimistic(self) -> bool:
        """Whether the correction shows in the digits that are printed."""
        return self._text(self.best) != self._text(self.correction.corrected)

    def verdict(self) -> list[str]:
        log = self.log
        answer = (
            f"The best of {len(log.candidates):,} candidates has {scored(self._text(self.best), log.scale)}. "
            f"Corrected for having been picked, that is {self._corrected()}."
        )
        name = log.candidates[self.correction.winner]
        in_full = f"The winner is {_cut(name, LONG_NAME)}." if len(name) > SHORT_NAME else ""
        return [answer, sentences(in_full, self._on_ties()), *log.assumptions]

    def _on_ties(self) -> str:
        tied = int(self.correction.tied.sum()) - 1
        if not tied:
            return "No other candidate ties with the winner."
        how_many = "all" if tied == len(self.log.candidates) - 1 else f"{tied:,}"
        return f"The winner is tied with {how_many} of the others, so a simpler one may do as well."

    def _next_step(self) -> str:
        if not self.is_optimistic:
            return "Report the best score with its interval: picking it added no bias that this log can show."
        optimism = self._text(self.optimism) + unit(self.log.scale)
        return f"Report the corrected score: the best one is optimistic by about {optimism}."

    def document(self) -> Document:
        log = self.log
        shown = "" if len(log.candidates) <= MOST_DRAWN else f" The best {MOST_DRAWN} are shown."
        figure = Figure(
            "candidates",
            f"The candidates' scores, best first, and the winner's corrected score with its interval.{shown}",
            partial(panels, [("", self.draw)]),
        )
        sentence = (
            f"The selected configuration, one of {len(log.candidates):,}, had "
            f"{scored(self._text(self.best), log.scale)} in cross-validation, and {self._corrected()} after "
            f"bootstrap bias correction over {log.resampled}."
        )
        return Document(
            title="The best score, corrected",
            subtitle=f"{self.source}: {log.kind}, {count(len(log.candidates), 'candidate')}, {log.resampled}",
            verdict=self.verdict(),
            tone="caution" if self.findings or self.is_optimistic else "neutral",
            table=self._table(FEW_LISTED, SHORT_NAME),
            warnings=[finding.message for finding in self.findings],
            next_step=self._next_step(),
            sections=[
                Section("The candidates", [figure, self._table(MOST_LISTED, LONG_NAME)]),
                Section("What to report", [Quote(sentence)]),
                Section("Method", [Paragraph(text) for text in (self._method(), *log.notes)]),
            ],
            data=record(
                self.findings,
                {"seed": self.seed},
                tuning=self._numbers(),
                assumptions=log.assumptions,
                notes=log.notes,
            ),
        )

    def draw(self, ax: Axes) -> None:
        order, found = self.best_first[:MOST_DRAWN], self.correction
        ranks, scores, tied = np.arange(len(order)) + 1, found.scores[order], found.tied[order]
        ax.axhspan(*found.interval, color=style.GREEN, alpha=0.1, linewidth=0)
        ax.plot(1, scores[0], "D", color=style.RED, markersize=6, label="winner")
        for chosen, label, face in (
            (tied & (ranks > 1), "tied with it", style.BLUE),
            (~tied, "worse", "none"),
        ):
            if chosen.any():
                ax.plot(ranks[chosen], scores[chosen], "o", color=style.BLUE, mfc=face, label=label)
        ax.axhline(found.corrected, color=style.GREEN, label="corrected score, with 95% interval")
        ax.set(xlabel="candidates, best first", ylabel=self.log.scale.name)
        ax.locator_params(axis="x", integer=True)

    def _text(self, value: float) -> str:
        low, high = self.correction.interval
        return fixed(value, max(decimals(self.best, 3), decimals(high - low, 2)))

    def _corrected(self) -> str:
        low, high = map(self._text, self.correction.interval)
        percent = "%" if unit(self.log.scale) else ""
        return f"{self._text(self.correction.corrected)}{percent} (95% interval {low} to {high})"

    def _table(self, most: int, width: int) -> Table:
        """The best candidates, with their names cut to `width` characters."""
        found, order = self.correction, self.best_first
        rows = []
        for index in order[:most]:
            name = self.log.candidates[index]
            tied = "winner" if index == found.winner else yes_or_no(bool(found.tied[index]))
            rows.append([_cut(name, width), self._text(found.scores[index]), tied])
        caption = f"The best {most}; report.json has them all." if len(order) > most else ""
        return Table(["candidate", self.log.scale.name, "tied"], rows, caption, {(0, 1)})

    def _method(self) -> str:
        source = "Paraschakis et al. 2024" if isinstance(self.log, FoldLog) else "Tsamardinos et al. 2018"
        return (
            f"The {self.log.resampled} were resampled {DRAWS:,} times. Each time a winner was picked on what "
            f"was drawn and scored on the rest; the corrected score is the mean of those scores ({source}). "
            "Its interval is conservative. A candidate is tied when the 95% interval of its gap to the "
            "winner includes zero. Only the choice among these candidates is corrected: not earlier "
            "searches on the same data, nor features or preprocessing that were chosen outside the folds."
        )

    def _numbers(self) -> dict[str, Any]:
        log, found = self.log, self.correction
        return {
            "best_score": self.best,
            "corrected_score": found.corrected,
            "interval": found.interval,
            "optimism": self.optimism,
            "metric": log.scale.name,
            "higher_is_better": log.scale.higher_is_better,
            "resampled": log.resampled,
            "winner": log.candidates[found.winner],
            "candidates": [
                {"name": log.candidates[index], "score": found.scores[index], "tied": found.tied[index]}
                for index in self.best_first
            ],
        }


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
