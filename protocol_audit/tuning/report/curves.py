"""The report on users' own searches: over-fitting curves, the three picks, and order by budget."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from protocol_audit.findings import Finding
from protocol_audit.report.document import (
    Block,
    Bullets,
    Document,
    Figure,
    Paragraph,
    Section,
    Table,
    Tone,
    record,
)
from protocol_audit.report.run_warnings import warnings_of, with_messages
from protocol_audit.report.wording import listed
from protocol_audit.tuning.curve import Band, Curve, Turn
from protocol_audit.tuning.picks import PICKS, SHUFFLES
from protocol_audit.tuning.profiles import Contest, Profile
from protocol_audit.tuning.report import curve_verdict
from protocol_audit.tuning.report.common import cell, estimate_record, score_text
from protocol_audit.tuning.report.drawing import Painter, draw_curve, draw_picks, draw_race, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def turn_record(turn: Turn) -> dict[str, Any]:
    return {
        "enough": turn.enough,
        "best": turn.best,
        "gained": estimate_record(turn.gained),
        "lost": estimate_record(turn.lost),
    }


def curve_record(curve: Curve) -> dict[str, Any]:
    turn = curve.turn()
    return {
        "overfits": turn.overfits,
        **turn_record(turn),
        "selection_metric": curve.selection_scale.name,
        "evaluations": curve.budgets,
        "selection": _band(Band.of_mean(curve.selection)),
        "test": _band(Band.of_mean(curve.test)),
    }


def profile_record(profile: Profile) -> dict[str, Any]:
    curve = profile.curve
    return {
        "method": profile.method,
        "dataset": profile.dataset,
        "runs": profile.runs,
        "optimism": estimate_record(curve.optimism()),
        **curve_record(curve),
        "picks": {
            pick: {"gain": estimate_record(profile.gain_from(pick)), "test": scores.mean(axis=0)}
            for pick, scores in profile.picks.items()
        },
    }


def contest_record(contest: Contest) -> dict[str, Any]:
    race = contest.race
    return {
        "first": contest.first.method,
        "second": contest.second.method,
        "dataset": contest.first.dataset,
        "depends_on_budget": race.order_depends_on_budget,
        "means_cross": race.means_cross,
        "evaluations": race.budgets,
        "lead": _band(race.lead),
    }


def _band(band: Band) -> dict[str, Any]:
    return {"mean": band.centre, "low": band.low, "high": band.high}


MOST_PANELS = 24
MOST_ROWS_AT_A_GLANCE = 6


@dataclass(frozen=True, eq=False)
class CurveReport:
    profiles: Sequence[Profile]
    contests: Sequence[Contest]
    settings: Mapping[str, Any]
    notes: Sequence[str]
    on_data: Sequence[Finding] = ()

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*curve_verdict.findings(self.profiles, self.contests), *with_messages(self.on_data))

    @property
    def leading(self) -> list[Profile]:
        return curve_verdict.leading(self.profiles)

    def document(self) -> Document:
        methods = list(dict.fromkeys(profile.method for profile in self.profiles))
        datasets = list(dict.fromkeys(profile.dataset for profile in self.profiles if profile.dataset))
        sections = [Section("The over-fitting curve", list(self._curves(methods)))]
        if self.profiles[0].picks:
            sections.append(Section("Three ways to pick the result", list(self._picks())))
        if self.contests:
            sections.append(Section("Order by budget", list(self._orders())))
        scale = self.profiles[0].curve.test_scale
        return Document(
            title=f"Over-fitting in the search of {listed(methods)}",
            subtitle=f"{listed(datasets)}; {scale.name}",
            verdict=curve_verdict.verdict(self.profiles, self.contests),
            table=self._overview(),
            warnings=warnings_of(
                with_messages(self.on_data), curve_verdict.warnings(self.profiles, self.contests)
            ),
            next_step=curve_verdict.next_step(self.profiles),
            tone=self._tone(),
            sections=[*sections, Section("Method", list(self._method()))],
            data=record(
                self.findings,
                self.settings,
                metric=scale.name,
                higher_is_better=scale.higher_is_better,
                curves=[profile_record(profile) for profile in self.profiles],
                orders=[contest_record(contest) for contest in self.contests],
                notes=self.notes,
            ),
        )

    def _overview(self) -> Table:
        """Those that over-fit come first, in case there are too many to show."""
        profiles = sorted(self.leading, key=lambda profile: not profile.overfits)
        rows = [
            [
                *_names(profile),
                f"{profile.turn.enough:,} of {profile.curve.budgets[-1]:,}",
                cell(profile.turn.lost),
                cell(profile.curve.optimism()),
            ]
            for profile in profiles[:MOST_ROWS_AT_A_GLANCE]
        ]
        if hidden := len(profiles) - len(rows):
            rows.append([f"and {hidden} more", "", "", "", ""])
        return Table(
            ["search", "data", "enough after", "lost by the end", "optimism"],
            rows,
            "The evaluations after which search stopped helping, the test score lost from its best to the "
            "end, and how much the search's own score flatters. Brackets hold 95% intervals.",
        )

    def _tone(self) -> Tone:
        return "bad" if any(profile.overfits for profile in self.profiles) else "neutral"

    def _curves(self, methods: list[str]) -> Iterator[Block]:
        pooled = self.leading[0].dataset is None
        bands = "data sets, each moved to the same level" if pooled else "these splits"
        yield _figure(
            "curve",
            "After each number of evaluations: the best selection score so far, and that candidate's score "
            f"on untouched test rows. Bands are 95% intervals of the mean over {bands}.",
            [(_title(profile), partial(draw_profile, profile=profile)) for profile in self.leading],
        )
        yield Table(
            ["search", "data", "evaluations", "enough", "best", "gained", "lost", "optimism"],
            [_row(profile) for profile in self.profiles],
            "The mean test score is best after “best” evaluations, and within one standard error of that "
            "after “enough”. “Gained” runs up to the best and “lost” from there on. Brackets hold 95% "
            "intervals, and a loss is in bold where its interval rules out zero. Optimism is in the units of "
            "the search's own measure.",
            {(row, 6) for row, profile in enumerate(self.profiles) if profile.overfits},
        )
        yield Bullets([curve_verdict.on_profile(profile, self.profiles) for profile in self.leading])
        for position, method in enumerate(methods if pooled else (), start=1):
            own = [profile for profile in self.profiles if profile.method == method and profile.dataset]
            painters = [(str(profile.dataset), partial(draw_profile, profile=profile)) for profile in own]
            yield _figure(f"curves-{position}", f"{method} on each data set.", painters, columns=3)

    def _picks(self) -> Iterator[Block]:
        yield Paragraph(
            f"The search ran a second time with {self.settings['final_size']:.0%} of the training rows set "
            "aside for final selection. Its result can then be the candidate with the best selection score, "
            "the best of all candidates on the rows set aside, or the best there of those that were once "
            "the leader. Every pick was fitted on all the training rows before it was tested."
        )
        yield _figure(
            "picks",
            "The mean test score of each pick, had the search stopped after so many evaluations.",
            [(_title(profile), partial(_draw_picks, profile=profile)) for profile in self.leading],
        )
        yield Table(
            ["search", "data", "test score as it is", *PICKS.values()],
            [
                [
                    *_names(profile),
                    score_text(profile.curve.test[:, -1].mean()),
                    *(cell(profile.gain_from(pick)) for pick in PICKS),
                ]
                for profile in self.profiles
            ],
            "What each pick gains over the search as it is, at the full budget. The first shows the price of "
            "searching on fewer rows.",
        )

    def _orders(self) -> Iterator[Block]:
        painters = []
        for contest in self.contests:
            if (first := contest.first) in self.leading:
                paint = partial(draw_race, contest=contest)
                painters.append((curve_verdict.place(first).removeprefix("on "), paint))
        yield _figure(
            "order",
            "One search's lead over the other on the same splits, with a 95% band that holds at all "
            "budgets at once. A search that has ended keeps its result. An evaluation may cost more in one "
            "than in the other.",
            painters,
        )
        yield Bullets([curve_verdict.on_order(contest) for contest in self.contests])

    def _method(self) -> Iterator[Block]:
        yield Paragraph(
            "Each search ran on each training set alone. Every candidate that led it was then fitted on "
            "that training set and scored on its test rows, which no choice has seen. Since splits share "
            "rows, intervals on one data set are Nadeau and Bengio's. They are wide, and extremely so where "
            "test sets are larger than training sets. Intervals over several data sets take each as one "
            "observation. Those of gains and losses allow for the best budget having been found by looking. "
            "It was found on the test rows, so the score at that budget is no longer an honest estimate."
        )
        grids = dict.fromkeys(profile.method for profile in self.profiles if profile.shuffled)
        notes = [f"{name} is a grid: its curves are means over {SHUFFLES} shuffled orders." for name in grids]
        if notes or self.notes:
            yield Bullets([*notes, *self.notes])


def draw_profile(ax: Axes, profile: Profile) -> None:
    draw_curve(ax, profile.curve, levelled=profile.dataset is None)


def _draw_picks(ax: Axes, profile: Profile) -> None:
    draw_picks(ax, profile.picks, float(profile.curve.test[:, -1].mean()), profile.curve.test_scale)


def _figure(name: str, caption: str, painters: Sequence[tuple[str, Painter]], columns: int = 2) -> Figure:
    if len(painters) > MOST_PANELS:
        caption += f" The first {MOST_PANELS} of {len(painters)} are shown; report.json has them all."
    return Figure(
        name, caption, partial(panels, painters[:MOST_PANELS], columns, 2.6 if columns == 2 else 1.7)
    )


def _title(profile: Profile) -> str:
    return f"{profile.method} {curve_verdict.place(profile)}"


def _row(profile: Profile) -> list[str]:
    turn = profile.turn
    budgets = (f"{budget:,}" for budget in (profile.curve.budgets[-1], turn.enough, turn.best))
    return [*_names(profile), *budgets, cell(turn.gained), cell(turn.lost), cell(profile.curve.optimism())]


def _names(profile: Profile) -> list[str]:
    return [profile.method, profile.dataset or f"all {profile.runs}"]
