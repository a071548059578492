"""Measures the auditor itself, on simulated audits whose true bias is known."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from operator import attrgetter
from textwrap import fill
from typing import TYPE_CHECKING, Any

from protocol_audit.engine.parallel import Mapper
from protocol_audit.report import style
from protocol_audit.report.document import Bullets, Code, Details, Document, Figure, Paragraph, Section, Table
from protocol_audit.report.wording import count
from protocol_audit.simulations import error_rates
from protocol_audit.simulations.error_rates import (
    AVERAGED_MEDIAN,
    BIASED,
    DIFFERENT_LEARNERS,
    EQUAL_LEARNERS,
    FIRST_FIVE,
    HIDDEN_SKEW,
    ONE_DRAW,
    ONE_FLATTERED,
    SCENARIOS,
    UNBIASED,
    ErrorRates,
    Rates,
    Scenario,
    measure_rates,
    measure_split_coverage,
)

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

ALPHA = 0.05
LEARNERS, DATASETS = (1, 3, 6), (8, 13, 30)
ROW_SHARES = (0.0, 0.5, 1.0)


def calibrate(trials: int, seed: int, mapper: Mapper) -> ErrorRates:
    """Simulate `trials` audits for each scenario and size."""
    rates = mapper(
        lambda cell: measure_rates(cell[0], cell[1], cell[2], trials, seed, ALPHA),
        list(product(SCENARIOS, LEARNERS, DATASETS)),
        "Simulating audits",
    )
    splits = tuple(measure_split_coverage(share, trials, seed, ALPHA) for share in ROW_SHARES)
    return ErrorRates(trials, seed, ALPHA, tuple(rates), splits)


def report(name: str, trials: int, seed: int, mapper: Mapper) -> Document:
    return calibration_document(calibrate(trials, seed, mapper))


_PUBLISHED_MEAN = sum(error_rates.PUBLISHED_BIAS) / len(error_rates.PUBLISHED_BIAS)
_NONE_TESTED = "Audits with a false alarm. Where it is 0%, there are too few data sets to test."


def calibration_document(measured: ErrorRates) -> Document:
    audits = count(measured.trials, "simulated audit")
    return Document(
        title="Calibration of the auditor",
        subtitle=f"{audits} for each scenario and size, α = {measured.alpha:g}",
        tone="bad" if measured.excess else "good",
        verdict=_verdict(measured),
        table=_power_on_13(measured),
        warnings=[
            "Where noise is skewed and the auditor cannot know it, as in a published table, false alarms are "
            f"{_span(measured.of(*HIDDEN_SKEW), 'false_alarm')}."
        ],
        sections=[part(measured) for part in (_false_alarms, _power, _coverage, _limits, _method)],
        data=asdict(measured) | {"scenarios": [asdict(scenario) for scenario in error_rates.SCENARIOS]},
    )


def _span(cells: Iterable[Rates], name: str) -> str:
    values = [getattr(rates, name) for rates in cells]
    return f"{min(values):.1%} to {max(values):.1%}"


def _verdict(measured: ErrorRates) -> list[str]:
    unbiased, alpha = measured.of(*UNBIASED), measured.alpha
    bound = f"{alpha:.0%} by more than simulation error ({100 * measured.margin(alpha):.1f} points)"
    kept = f"No rate exceeds {bound}."
    if measured.excess:
        kept = f"In {count(len(measured.excess), 'setting')} the rate exceeds {bound}."
    return [
        f"An unbiased protocol is called spurious in {_span(unbiased, 'false_alarm')} of audits, over "
        f"{len(unbiased)} settings. {kept}",
        f"The {1 - alpha:.0%} interval covers the mean bias of the audited data sets in "
        f"{_span(measured.of(*UNBIASED, *BIASED), 'covers')} of cases. Where a bias is as uneven as the "
        f"published one, it covers the bias on new data sets in {_span(measured.of(*BIASED), 'covers_new')}.",
    ]


def _power_on_13(measured: ErrorRates) -> Table:
    names = {
        AVERAGED_MEDIAN: "median, as a run tests it",
        FIRST_FIVE: "median, on the first five splits alone",
        ONE_DRAW: "one selection, not averaged",
    }
    learners = sorted({rates.n_learners for rates in measured.rates})
    return Table(
        ["Bias found on 13 data sets", *(count(k, "learner") for k in learners)],
        [
            [name, *(f"{rates.found:.0%}" for rates in measured.of(scenario) if rates.n_datasets == 13)]
            for scenario, name in names.items()
        ],
        f"Audits that find a bias of the published size, {_PUBLISHED_MEAN:.2f} points on average.",
    )


def _grid(measured: ErrorRates, scenarios: Sequence[Scenario], name: str, caption: str) -> Table:
    """One row for each scenario and number of learners; one column for each number of data sets."""
    sizes = sorted({rates.n_datasets for rates in measured.rates})
    rows: dict[tuple[str, int], list[str]] = {}
    for scenario in scenarios:
        for rates in sorted(measured.of(scenario), key=attrgetter("n_learners", "n_datasets")):
            rows.setdefault((scenario.title, rates.n_learners), []).append(f"{getattr(rates, name):.1%}")
    return Table(
        ["Scenario", "Learners", *(f"{n} data sets" for n in sizes)],
        [[title, str(k), *cells] for (title, k), cells in rows.items()],
        caption,
    )


def _spans(
    measured: ErrorRates, scenarios: Sequence[Scenario], columns: dict[str, str], caption: str
) -> Table:
    rows = [[item.title, *(_span(measured.of(item), name) for name in columns)] for item in scenarios]
    return Table(["Scenario", *columns.values()], rows, caption)


def _false_alarms(measured: ErrorRates) -> Section:
    several = replace(measured, rates=tuple(rates for rates in measured.rates if rates.n_learners > 1))
    columns = {"false_alarm_between": "Called spurious", "changed": "Became significant"}
    return Section(
        "False alarms",
        [
            Figure(
                "false-alarms",
                "Share of audits of an unbiased protocol in which anything is called spurious. Hollow marks: "
                "the learners really differ. The dashed line is α.",
                partial(false_alarm_panels, measured, EQUAL_LEARNERS, DIFFERENT_LEARNERS),
            ),
            Details("The rates", [_grid(measured, UNBIASED, "false_alarm", _NONE_TESTED)]),
            Paragraph(
                "Most false alarms are a method beating itself. Between different learners they are rarer. A "
                "rule without the test of bias would flag every win that became significant:"
            ),
            _spans(
                several, UNBIASED, columns, "Audits with such a win over another learner, over all sizes."
            ),
        ],
    )


def _power(measured: ErrorRates) -> Section:
    one_flattered = measured.of(ONE_FLATTERED, ONE_DRAW, AVERAGED_MEDIAN)
    others = [rates for rates in one_flattered if rates.n_learners > 1]
    return Section(
        "Finding a bias of the published size",
        [
            Figure(
                "power",
                "Share of audits in which a given flattered learner is found to be flattered.",
                partial(power_panels, measured, (AVERAGED_MEDIAN, FIRST_FIVE, ONE_DRAW)),
            ),
            Details("The rates", [_grid(measured, [*BIASED, FIRST_FIVE], "found", "Audits that find it.")]),
            Paragraph(
                "With one draw the test allows for skew, which costs power; 0% means too few data sets to "
                "test. Where one learner is flattered, a win of another is wrongly called spurious in "
                f"{_span(others, 'false_alarm')} of audits."
            ),
        ],
    )


def _coverage(measured: ErrorRates) -> Section:
    columns = {
        "covers": "Interval, these data sets",
        "bounded": "“At most”, these data sets",
        "covers_new": "Interval, new data sets",
        "bounded_new": "Limit of --bias-from, new data sets",
    }
    rows = [[f"{s.row_share:.0%}", f"{s.paired:.1%}", f"{s.conservative:.1%}"] for s in measured.splits]
    return Section(
        "Coverage",
        [
            _spans(
                measured,
                [*EQUAL_LEARNERS, *BIASED],
                columns,
                "Limits that hold the true mean bias, over all sizes.",
            ),
            Paragraph(
                "One of the 13 published biases is five times their mean. An audit that has no such data set "
                "cannot know of it, so its interval speaks for the audited data sets, and less for new ones. "
                "The limit that --bias-from holds against a table of as many other data sets is wider."
            ),
            Table(
                ["Noise that belongs to the rows", "Paired interval", "Conservative interval"],
                rows,
                f"Coverage on one data set of {error_rates.ROWS} rows, with {error_rates.RANDOM_SPLITS} "
                f"random splits that each test {error_rates.TEST_ROWS}.",
            ),
        ],
    )


def _limits(measured: ErrorRates) -> Section:
    return Section(
        "Where the bound does not hold",
        [
            Paragraph(
                "The signed-rank test takes the noise of a median of five selections to be symmetric. Here "
                "that protocol has no bias on average, but its noise is skewed."
            ),
            _grid(measured, HIDDEN_SKEW, "false_alarm", "Audits with a false alarm."),
            Paragraph(
                "This is a stress test. In this model a median of five has that skew only together "
                "with the gain that was subtracted here, and is then truly flattering. A run is free of it, "
                "since it averages over groups of five."
            ),
        ],
    )


def _method(measured: ErrorRates) -> Section:
    notes = [
        "Simulated tables of mean scores pass through the code that decides every verdict and interval.",
        "Each data set is drawn like one of the 13 for which Cawley (2012) gives the bias of kernel ridge "
        "regression under the median protocol, and takes that bias and its standard error as its scale.",
        f"Learners vary on each data set with a standard deviation of {error_rates.LEARNER_SPREAD} points. "
        f"Where they really differ, each is {error_rates.LEARNER_STEP} points better than the last.",
        "Symmetric noise: the measured bias is the true one plus normal noise with that standard error.",
        "One selection: a selection loses in proportion to the square of a normal error. The reference has "
        f"the mean loss of {error_rates.SPLITS} selections, and the protocol the loss of the first. "
        "Averaged, it has one draw for each split, as first-split has in a run, or five.",
        "Median: the same losses, with the noise of the published standard error added. Each split takes the "
        "median of the first five selections or, averaged, of the group that a run would draw for it.",
    ]
    command = f"protocol-audit simulate calibration --trials {measured.trials} --seed {measured.seed}"
    return Section("Method", [Bullets(notes), Code(command)])


_MOST_COLUMNS = 4
_HOLLOW = {"linestyle": "none", "markerfacecolor": "none", "markersize": 7}


def false_alarm_panels(
    measured: ErrorRates, equal: Sequence[Scenario], different: Sequence[Scenario]
) -> matplotlib.figure.Figure:
    """A panel for each scenario of `equal` learners, with its twin in `different` drawn hollow."""
    figure = _panels(measured, equal, "false_alarm", "False alarms")
    for ax, scenario in zip(figure.axes, different, strict=True):
        _draw_rates(ax, measured, scenario, "false_alarm", **_HOLLOW)
        ax.axhline(measured.alpha, color=style.INK, linestyle="--", linewidth=1)
    figure.axes[0].set_ylim(bottom=0)
    return figure


def power_panels(measured: ErrorRates, scenarios: Sequence[Scenario]) -> matplotlib.figure.Figure:
    figure = _panels(measured, scenarios, "found", "Bias found")
    figure.axes[0].set_ylim(0, 1)
    return figure


def _panels(
    measured: ErrorRates, scenarios: Sequence[Scenario], rate: str, label: str
) -> matplotlib.figure.Figure:
    """`rate` names a field of `Rates`."""
    from matplotlib.ticker import PercentFormatter

    columns = min(len(scenarios), _MOST_COLUMNS)
    rows = math.ceil(len(scenarios) / columns)
    figure = style.new_figure(height=0.8 + 1.9 * rows)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    sizes = sorted({rates.n_datasets for rates in measured.rates})
    for spare in axes.flat[len(scenarios) :]:
        spare.remove()
    for ax, scenario in zip(figure.axes, scenarios, strict=True):
        _draw_rates(ax, measured, scenario, rate)
        ax.set_xticks(range(len(sizes)), [str(n) for n in sizes])
        ax.set_title(fill(scenario.title, 72 // columns), fontsize=style.FONT_SIZE)
        ax.grid(axis="y")
    for ax in figure.axes[-columns:]:  # the lowest of each column
        ax.tick_params(labelbottom=True)
        ax.set_xlabel("Data sets")
    for ax in axes[:, 0]:
        ax.set_ylabel(label)
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))
    return figure


def _draw_rates(ax: Axes, measured: ErrorRates, scenario: Scenario, rate: str, **look: Any) -> None:
    for series, learners in enumerate(sorted({rates.n_learners for rates in measured.rates})):
        values = [getattr(rates, rate) for rates in measured.of(scenario) if rates.n_learners == learners]
        places = [place + 0.1 * (series - 1) for place in range(len(values))]  # so that marks do not overlap
        look |= {"color": style.PALETTE[series], "marker": style.MARKERS[series]}
        ax.plot(places, values, label=count(learners, "learner"), clip_on=False, **look)
