"""The sections and tables on how large a bias is across data sets, and where it comes from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Figure, Heading, Paragraph, Section, Table
from protocol_audit.report.figures.bias import forest, luck
from protocol_audit.report.figures.rows import MOST_ROWS
from protocol_audit.report.scores.report import RELATIVE, Report, shares_seen
from protocol_audit.report.wording import listed, number, sentences, share
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats import Bias, DatasetBias, Estimate
from protocol_audit.stats.bias import Causes

# Panels side by side in one forest plot. Drawing is the slow part of a report, so the plots are few.
PANELS = 3
MOST_FORESTS = 4
MOST_DETAILED = PANELS * MOST_FORESTS


def bias_section(report: Report) -> Section:
    biases = report.measured_bias
    if not biases:
        return Section("Bias", [])
    detailed = sorted(biases, key=lambda bias: not bias.flatters)[:MOST_DETAILED]
    detailed = [bias for bias in biases if bias in detailed]
    lead = sentences(
        f"Bias is how much better a method scores under a protocol than under {REFERENCE}, on the same data "
        "and splits. Positive is flattering.",
        _baselines(report),
    )
    blocks: list[Block] = [Paragraph(lead)]
    if len(report.analysis.datasets) == 1:
        blocks.append(full_table(report, biases))
    else:
        blocks += [*_forests(report, detailed), full_table(report, biases)]
        blocks.append(Details("Bias by data set", list(tables_by_dataset(report, detailed))))
        if cut := phrases.shown_of(len(detailed), len(biases), "biases by data set"):
            blocks.append(Paragraph(cut))
    return Section("Bias", [*blocks, *_groups_of_selections(report, biases)])


def draws_section(report: Report) -> Section:
    """For a verdict on splits, which has no section on bias to hold it."""
    return Section("Other selections", _groups_of_selections(report, report.measured_bias))


def protocols_section(report: Report) -> Section:
    context, seen = report.context, shares_seen(report.context)
    names = list(dict.fromkeys([*context.protocols, *seen]))
    if not names:
        return Section("Protocols", [])
    columns = {"Protocol": names}
    if context.protocols:
        columns["What it does"] = [context.protocols[name].description for name in names]
    if seen:
        columns["Test rows seen"] = [phrases.cell(seen.get(name), share) for name in names]
    caption = (
        "Test rows seen: the share of a split's test rows that took part in choosing its hyperparameters."
    )
    blocks: list[Block] = [
        Table(list(columns), list(zip(*columns.values(), strict=True)), caption if seen else "")
    ]
    if context.exposure is not None and any(seen.values()) and len(report.analysis.datasets) > 1:
        shares = context.exposure.groupby(["dataset", "protocol"])["share"].mean().dropna().to_dict()
        rows = [
            [dataset, *(phrases.cell(shares.get((dataset, name)), share) for name in seen)]
            for dataset in report.analysis.datasets
        ]
        blocks.append(Details("Test rows seen, by data set", [Table(["Data set", *seen], rows)]))
    return Section("Protocols", blocks)


def _baselines(report: Report) -> str:
    names = sorted({*report.context.baselines} - {bias.method for bias in report.measured_bias})
    return f"No protocol changes {listed(names, 'or')}, for want of a search." if names else ""


def _forests(report: Report, biases: Sequence[Bias]) -> Iterator[Figure]:
    for start in range(0, len(biases), PANELS):
        part = biases[start : start + PANELS]
        name = f"bias-{start // PANELS + 1}" if start else "bias"
        yield Figure(name, _forest_caption(report, part), partial(forest, report, part))


def _forest_caption(report: Report, biases: Sequence[Bias]) -> str:
    what = "Bias on each data set"
    if any(bias.expected for bias in biases):
        what += " as published"
    if any(cell.interval for bias in biases for cell in bias.datasets.values()):
        what += f", with {phrases.level(report.alpha)} intervals paired over its splits"
    parts = [f"{what}."]
    if any(bias.flatters for bias in biases):
        parts.append("A diamond is the mean over data sets, filled where the protocol flatters the method.")
    else:
        parts.append("A diamond is the mean over data sets.")
    if len(report.analysis.datasets) > MOST_ROWS:
        parts.append("With this many data sets, the rows are sorted by bias and not named.")
    return sentences(*parts)


def _groups_of_selections(report: Report, biases: Sequence[Bias]) -> list[Block]:
    relative = all(map(report.is_relative, biases))
    spreads = {
        label(bias.method, bias.protocol): draws
        for bias in biases[:MOST_ROWS]
        if (draws := bias.relative_luck if relative else bias.luck)
    }
    if not spreads:
        return []
    unit = f" ({RELATIVE})" if relative else report.unit_note
    rows = [
        [
            name,
            number(own.draws[0]),
            str(len(own.draws)),
            number(own.mean),
            phrases.spanned(own.draws, number),
        ]
        for name, own in spreads.items()
    ]
    lead = (
        "A protocol that reuses the selections of a few splits could as well have taken other splits. "
        "The mean over such groups belongs to the protocol, and the distance from that mean is chance."
    )
    caption = sentences(
        "The mean bias with the selections that the protocol used, and with each other group of them.",
        phrases.shown_of(MOST_ROWS, len(biases), "biases"),
    )
    return [
        Heading("Had other searches been reused"),
        Paragraph(lead),
        Figure("luck", caption, partial(luck, spreads, unit)),
        Table(["Method", f"As published{unit}", "Groups", "Their mean", "Their range"], rows),
    ]


_OUTCOMES = {"flatters": "flattered", "hurts": "harmed", "flatters unless tuned once": "flattered?"}
MOST_IN_BRIEF = 4
"""A row costs about ten of the terminal's 200 words."""

Columns = dict[str, list[str]]
"""Cells by the title of their column."""


def brief_table(report: Report) -> Table:
    """The gravest few biases as they were tested, and a row that counts the rest."""
    biases, rest = report.moved_bias[:MOST_IN_BRIEF], report.moved_bias[MOST_IN_BRIEF:]
    columns = {"Method": _labels(biases), **_brief_sizes(report, biases), **_brief_tests(report, biases)}
    rows = _rows(columns)
    if rest:
        flattered = sum(bias.flatters for bias in rest)
        more = f"{len(rest):,} more, {flattered:,} flattered" if flattered else f"{len(rest):,} more"
        rows.append([more, *[""] * (len(columns) - 1)])
    caption = f"Bias is how much better a method scores than under {REFERENCE}, on the same splits."
    if any(_only_holm_doubts(report, bias) for bias in biases):
        caption += " Holm's p allows for the number of tests, and the intervals do not."
    strong = {(row, 1) for row, bias in enumerate(biases) if bias.flatters}
    return Table(list(columns), rows, caption, strong)


def _brief_sizes(report: Report, biases: Sequence[Bias]) -> Columns:
    def sized(bias: Bias, value: float) -> str:
        return f"{number(value)}%" if report.is_relative(bias) else number(value)

    means = [sized(bias, report.quoted(bias).mean) for bias in biases]
    intervals = [phrases.limits(report.quoted(bias).interval) for bias in biases]
    if not any(map(report.differs_as_published, biases)):
        return {"Bias": means, _interval_title(report): intervals}
    published = [sized(bias, report.as_published(bias)) for bias in biases]
    return {"Expected bias": means, _interval_title(report): intervals, "As published": published}


def _brief_tests(report: Report, biases: Sequence[Bias]) -> Columns:
    if not any(bias.testable for bias in biases):
        return {}
    title = "p" if all(bias.holm_p == bias.p for bias in biases) else "Holm p"
    return {
        title: [_p(report, bias, bias.holm_p) for bias in biases],
        "Verdict": [_OUTCOMES.get(bias.outcome, bias.outcome) for bias in biases],
    }


def full_table(report: Report, biases: Sequence[Bias]) -> Table:
    columns, notes = {"Method": _labels(biases), **_sizes(report, biases)}, []
    if any(bias.conservative for bias in biases) and not all(map(report.is_relative, biases)):
        columns["Conservative interval"] = [
            phrases.limits(None if bias.outcome == "no change" else bias.conservative) for bias in biases
        ]
        notes.append(
            "The conservative interval is Nadeau and Bengio's, which allows for splits that share rows."
        )
    if len(report.analysis.datasets) > 1 and not any(bias.expected for bias in biases):
        columns["Better on"] = [f"{bias.n_flattered} of {len(bias.datasets)}" for bias in biases]
    if any(bias.testable for bias in biases):
        columns["p"] = [_p(report, bias, bias.p) for bias in biases]
        columns["Holm p"] = [_p(report, bias, bias.holm_p) for bias in biases]
        notes.append("The p-values are of the two-sided signed-rank test over data sets.")
    if any(bias.expected for bias in biases):
        notes.append("Where there is an expected bias, the test is of that.")
    columns["Verdict"] = [_OUTCOMES.get(bias.outcome, bias.outcome) for bias in biases]
    strong = {(row, len(columns) - 1) for row, bias in enumerate(biases) if bias.flatters}
    return Table(list(columns), _rows(columns), sentences(*notes), strong)


def tables_by_dataset(report: Report, biases: Sequence[Bias]) -> Iterator[Table]:
    def with_error(cell: DatasetBias) -> str:
        return number(cell.mean) if cell.se is None else f"{number(cell.mean)} ± {number(cell.se)}"

    unit = report.unit_note
    contents: dict[str, Callable[[DatasetBias], str]] = {
        f"Expected bias{unit}.": lambda cell: phrases.cell(cell.averaged),
        f"Bias as published{unit}, ± its paired standard error if there are splits.": with_error,
        "Its conservative (Nadeau–Bengio) interval.": lambda cell: phrases.limits(cell.conservative),
        "Its range over groups of selections.": lambda cell: phrases.spanned(cell.draws, number),
    }
    for caption, written in contents.items():
        rows = [
            [name, *(written(b.datasets[name]) if name in b.datasets else phrases.ABSENT for b in biases)]
            for name in report.analysis.datasets
        ]
        if any(text != phrases.ABSENT for row in rows for text in row[1:]):
            yield Table(["Data set", *_labels(biases)], rows, caption)


def _sizes(report: Report, biases: Sequence[Bias]) -> Columns:
    """Each bias with its interval: as expected, if that was measured, and as published."""
    published: list[Estimate | None]
    expected: list[Estimate | None]
    if all(map(report.is_relative, biases)):
        unit = f" ({RELATIVE})"
        published, expected = [b.relative for b in biases], [b.relative_averaged for b in biases]
    else:
        unit = report.unit_note
        published, expected = [Estimate(b.mean, b.interval) for b in biases], [b.expected for b in biases]

    def means(estimates: Sequence[Estimate | None]) -> list[str]:
        return [phrases.cell(estimate.mean if estimate else None) for estimate in estimates]

    def intervals(estimates: Sequence[Estimate | None]) -> list[str]:
        # Where no score changed, "0 to 0" would pass for a precise measurement.
        return [
            phrases.limits(estimate.interval if estimate and bias.outcome != "no change" else None)
            for bias, estimate in zip(biases, estimates, strict=True)
        ]

    if not any(expected):
        return {f"Bias{unit}": means(published), _interval_title(report): intervals(published)}
    return {
        f"Expected bias{unit}": means(expected),
        _interval_title(report): intervals(expected),
        "As published": means(published),
        "Its interval": intervals(published),
    }


def _only_holm_doubts(report: Report, bias: Bias) -> bool:
    """Whether a reader would see "no evidence" beside an interval that probably excludes zero."""
    return bias.p is not None and bias.holm_p is not None and bias.p <= report.alpha < bias.holm_p


def _labels(biases: Sequence[Bias]) -> list[str]:
    return [label(bias.method, bias.protocol) for bias in biases]


def _interval_title(report: Report) -> str:
    return f"{phrases.level(report.alpha)} interval"


def _p(report: Report, bias: Bias, p: float | None) -> str:
    return phrases.bare_p(p if bias.testable else None, report.alpha)


def _rows(columns: Mapping[str, Sequence[str]]) -> list[list[str]]:
    return [list(row) for row in zip(*columns.values(), strict=True)]


def causes_section(causes: Sequence[Causes], alpha: float) -> Section:
    rows = [
        [
            cause.dataset,
            label(cause.method, cause.protocol),
            *map(_shown, (cause.total, cause.averaging, cause.leakage)),
        ]
        for cause in causes
    ]
    explanation = (
        "Reusing a combination of selections can flatter in two ways. Test rows took part in those"
        " selections, which is leakage. And a combination varies less than one selection does, which is"
        " averaging: a gain that nobody with one training set can have. On generated data the selections were"
        " made again on fresh rows that no split tests on. The bias that remains is averaging, and the rest"
        " is leakage."
    )
    caption = (
        f"Bias averaged over groups of selections, with {100 * (1 - alpha):g}% intervals that allow for the "
        "luck of both the groups and the splits. Positive is flattering."
    )
    table = Table(["Data set", "Method", "Bias", "From averaging", "From leakage"], rows, caption)
    return Section("Leakage or averaging", [Paragraph(explanation), table])


def _shown(estimate: Estimate) -> str:
    limits = estimate.interval
    return number(estimate.mean) + (f" [{number(limits.low)}, {number(limits.high)}]" if limits else "")
