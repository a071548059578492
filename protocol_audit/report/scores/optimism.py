"""What each protocol does to a score on one data set: sentences, tables and the waterfall."""

from collections.abc import Iterator

from protocol_audit.findings import FLAGS
from protocol_audit.report import phrases
from protocol_audit.report.document import Figure, Paragraph, Section, Table
from protocol_audit.report.figures.waterfall import Chart, Row, estimate_row
from protocol_audit.report.scores.estimates import by_metric, heading
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import AMBER, BLUE, FAINT, GREEN, MUTED, PURPLE, RED
from protocol_audit.report.wording import capitalised, count, listed, p_value, plain_protocol, sentences
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats import Estimate, OneDataset, Optimism, Waterfall
from protocol_audit.stats.results import by_gravity

# What fits 80 columns, and leaves words for the sentences.
MOST_COLUMNS = 3
MOST_ROWS = 10
# In figures.
MOST_STEPS = 10
MOST_METHODS = 12
MOST_WATERFALLS = 8

_COLOURS = {"flatters": RED, "hurts": PURPLE, "untested": AMBER}


def _scores(report: Report, one: OneDataset, optimism: Optimism) -> tuple[str, str]:
    """The score under the protocol, and the honest one."""
    labels = label(optimism.method, optimism.protocol), label(optimism.method, REFERENCE)
    audited, honest = (report.measure_of(one).score(one.scores[name].score) for name in labels)
    return audited, honest


def flaw_sentence(report: Report, one: OneDataset, optimism: Optimism, *, alone: bool = False) -> str:
    """Unless it stands `alone`, it follows the honest score of a run's best method."""
    (audited, honest), amount = _scores(report, one, optimism), report.measure_of(one).amount
    verb = "would report" if report.context.from_run else "reports"
    reports = f"{capitalised(plain_protocol(optimism.protocol))} {verb} {audited}"
    if alone or not report.context.from_run or optimism.method != one.methods[0].method:
        reports += f" for {optimism.method} against an honest {honest}"
    change = f"{amount(abs(optimism.shift))} {'better' if optimism.shift > 0 else 'worse'}"
    match optimism.outcome:
        case "no change":
            return f"The {optimism.protocol} protocol changed nothing for {optimism.method}."
        case "untested" if optimism.repeats:
            too_few = f"{optimism.repeats} are too few"
            return f"{reports}, which is {change}. That is not tested; use more repeats, as {too_few}."
        case "untested":
            return f"{reports}, which is {change}; that shift is untested."
        case "small":
            return f"{reports}: a small shift, which was not tested."
        case "negligible":
            return f"{reports}: a negligible shift."
        case "no evidence":
            return f"{reports}: no evidence of bias{_bound(report, one, [optimism])}."
    if optimism.mean is None or optimism.shift * optimism.mean > 0:
        return f"{reports}, so it {optimism.outcome} by {amount(abs(optimism.shift))}."
    # One set of splits can go against what many repeats show.
    return f"{reports} on these splits, yet on average it {optimism.outcome} by {amount(abs(optimism.mean))}."


def optimism_message(report: Report, one: OneDataset, optimism: Optimism) -> str:
    """The flaw with the evidence for it."""
    measure, test = report.measure_of(one), ""
    if optimism.mean is not None and optimism.adjusted_p is not None:
        test = (
            f"In {optimism.repeats} repeats the optimism is {measure.amount(optimism.mean)}"
            f" ({measure.limits_of_difference(optimism.interval)};"
            f" {p_value(optimism.adjusted_p, report.alpha)})."
        )
    elif optimism.flatters:
        test = "It picks the best of several test scores, so that shift needs no test."
    where = f"On {one.dataset}:" if len(report.analysis.datasets) > 1 else ""
    return sentences(where, flaw_sentence(report, one, optimism, alone=True), test)


def _bound(report: Report, one: OneDataset, found: list[Optimism]) -> str:
    limit = max(each.at_most or 0 for each in found)
    if limit > 0:
        return f", and it is at most {report.measure_of(one).amount(limit)}"
    return " in the flattering direction"


def other_flaws(report: Report, one: OneDataset) -> Iterator[str]:
    """The protocols that are not shown to move any method's score, by what is known of them."""
    gravest: dict[str, Optimism] = {}
    for each in sorted(one.optimism, key=by_gravity):
        gravest.setdefault(each.protocol, each)
    if one.largest_flaw:  # the headline tells it
        del gravest[one.largest_flaw.protocol]
    by_outcome: dict[str, list[str]] = {}
    for protocol, each in gravest.items():
        by_outcome.setdefault(each.outcome, []).append(protocol)
    for outcome, protocols in by_outcome.items():
        yield _alike_flaws(report, one, outcome, protocols)


def _alike_flaws(report: Report, one: OneDataset, outcome: str, protocols: list[str]) -> str:
    names = [report.short_name(protocol) for protocol in protocols]
    own = [each for each in one.optimism if each.protocol in protocols and each.outcome == outcome]
    if outcome == "no evidence":
        return f"No evidence of bias from {listed(names, 'or', most=3)}{_bound(report, one, own)}."
    repeats = max(each.repeats for each in own)
    openings = {
        "untested": f"Not tested by {repeats} repeats" if repeats else "Not tested",
        "negligible": "Negligible",
        "small": "Small, and not tested",
    }
    return f"{openings[outcome]}: the shifts from {listed(names, most=3)}." if outcome in openings else ""


def in_further_metrics(report: Report, one: OneDataset) -> str:
    """A flaw that the first metric does not show, as AUC does not show a threshold."""
    for other in report.further_metrics(one):
        flaw = other.largest_flaw
        if flaw is None or (first := one.optimism_of(flaw.method, flaw.protocol)) is None:
            continue
        if first.outcome == "no change" or (flaw.flatters and not first.flatters):
            sentence = flaw_sentence(report, other, flaw, alone=True)
            return f"In {report.measure_of(other).name}, {sentence[0].lower()}{sentence[1:]}"
    return ""


def idle_flaws(report: Report, one: OneDataset) -> str:
    """The protocols that changed no score of a method, in any metric."""
    further = (each for other in report.further_metrics(one) for each in other.optimism)
    moved = {(each.method, each.protocol) for each in further if each.outcome != "no change"}
    idle = [each for each in one.optimism if each.outcome == "no change"]
    idle = [each for each in idle if (each.method, each.protocol) not in moved]
    by_methods: dict[str, list[str]] = {}
    for protocol in dict.fromkeys(each.protocol for each in idle):
        methods = listed([each.method for each in idle if each.protocol == protocol], "or", most=2)
        by_methods.setdefault(methods, []).append(protocol)
    clauses = (
        f"{listed(names, most=2)} changed nothing for {methods}" for methods, names in by_methods.items()
    )
    return f"Here {'; '.join(clauses)}." if idle else ""


def flagged_wins(report: Report, one: OneDataset) -> str:
    """The plainest of the wins that a protocol makes or hides."""
    flagged = [
        finding
        for finding in report.findings
        if finding.kind in FLAGS and finding.dataset == one.dataset and "audited" in finding.evidence
    ]
    if not flagged:
        return ""
    first = min(flagged, key=lambda finding: (finding.kind != "spurious", "+" in str(finding.protocol)))
    winner, loser = one.scores[str(first.better)], one.scores[str(first.worse)]
    rival = report.called(loser.label if loser in one.reference else label(loser.method, REFERENCE))
    protocol, more = report.short_name(str(first.protocol)), ""
    if n_more := len(flagged) - 1:
        more = f" The report lists {n_more:,} more."
    if first.kind == "masked":
        return f"Masked: {winner.method} beats {rival}, but {protocol} hides that.{more}"
    if loser.protocol == REFERENCE and loser.method not in one.baselines:
        rival = f"an honestly scored {rival}"
    return f"Spurious: {winner.method} beats {rival} only under {protocol}.{more}"


def by_protocol_table(report: Report, one: OneDataset) -> Table:
    """For the opening: what each protocol reports for each of a few methods."""
    measure, honest = report.measure_of(one), one.reference
    rows = [
        [f"honest ({REFERENCE})", *(measure.cell(score.score) for score in honest)],
        [f"{phrases.level(report.alpha)} interval", *(measure.limits(score.interval) for score in honest)],
    ]
    protocols = list(dict.fromkeys(each.protocol for each in sorted(one.optimism, key=by_gravity)))
    strong = set()
    for protocol in protocols[:MOST_ROWS]:
        cells = []
        for column, score in enumerate(honest, start=1):
            optimism = one.optimism_of(score.method, protocol)
            if optimism is None:
                cells.append("")
                continue
            mark = f" {optimism.outcome}" if optimism.outcome in _COLOURS else ""
            cells.append(measure.cell(one.scores[label(score.method, protocol)].score) + mark)
            if optimism.flatters:
                strong.add((len(rows), column))
        rows.append([report.short_name(protocol), *cells])
    if n_more := len(protocols[MOST_ROWS:]):
        rows.append([f"{n_more:,} more", *[""] * len(honest)])
    caption = "What each protocol reports. Where a score is not marked, no bias that matters is shown."
    return Table([measure.title, *(score.method for score in honest)], rows, caption, strong, is_prose=True)


def by_method_table(report: Report) -> Table:
    """For the opening: each method's score, and what flatters it most."""
    leading, title = report.analysis.leading, report.measure_of(report.first).title
    several, audited = len(leading) > 1, bool(report.analysis.bias)
    header = ["Data set"] if several else []
    header += ["Method", title, f"{phrases.level(report.alpha)} interval"]
    header += ["Most flattered by", "To"] if audited else []
    rows: list[list[str]] = []
    strong = set()
    for one in leading:
        measure = report.measure_of(one)
        for score in one.methods if several else one.reference:
            row = [one.dataset] if several else []
            if score.label in report.analysis.highlighted and len(rows) < MOST_ROWS:
                strong.add((len(rows), len(row)))
            row += [
                report.short_label(score.label),
                measure.cell(score.score),
                measure.limits(score.interval),
            ]
            if flattering := [each for each in one.optimism if each.method == score.method and each.flatters]:
                worst = min(flattering, key=by_gravity).protocol
                row += [report.short_name(worst), measure.cell(one.scores[label(score.method, worst)].score)]
            rows.append(row + [phrases.ABSENT] * (len(header) - len(row)))
    if n_more := len(rows[MOST_ROWS:]):
        rows[MOST_ROWS:] = [[f"{n_more:,} more", *[""] * (len(header) - 1)]]
    caption = f"Honest scores, by nested cross-validation ({REFERENCE})." if report.context.from_run else ""
    return Table(header, rows, caption, strong)


def optimism_section(report: Report) -> Section:
    if not (tables := by_metric(report, _optimism_table)):
        return Section("Optimism", [])
    tested = {each.protocol for one in report.analysis.by_dataset for each in one.optimism if each.repeats}
    explanation = sentences(
        "The shift is how much better a protocol scores than the honest one on these splits.",
        "To test it, a fifth of the data is hidden, many times over. The optimism is how far the protocol's"
        " score beats what its models earn on the hidden rows, less the same gap for the honest protocol. It"
        " holds for this data set alone."
        if tested
        else "",
        "Time is tested by scoring the forward splits on rows in random orders."
        if any(report.context.protocols[name].ignore_time for name in tested)
        else "",
        "A protocol that picks the best of several test scores flatters by its whole shift, without a test."
        if any(each.flatters and not each.repeats for one in report.analysis.leading for each in one.optimism)
        else "",
    )
    return Section("Optimism", [Paragraph(explanation), *tables])


def _optimism_table(report: Report, one: OneDataset) -> Table:
    found, measure = sorted(one.optimism, key=by_gravity), report.measure_of(one)
    columns = {
        "Protocol": [report.short_name(each.protocol) for each in found],
        "Method": [each.method for each in found],
        "Reports": [measure.cell(one.scores[label(each.method, each.protocol)].score) for each in found],
        "Shift": [measure.size(each.shift) for each in found],
    }
    if any(each.repeats for other in report.analysis.by_dataset for each in other.optimism):
        columns |= {
            "Optimism": [phrases.cell(each.mean, measure.size) for each in found],
            f"{phrases.level(report.alpha)} interval": [
                measure.limits_of_difference(each.interval) for each in found
            ],
            "Holm p": [phrases.bare_p(each.adjusted_p, report.alpha) for each in found],
        }
    columns["Verdict"] = ["small, untested" if each.outcome == "small" else each.outcome for each in found]
    strong = {(row, len(columns) - 1) for row, each in enumerate(found) if each.flatters}
    return Table(list(columns), list(zip(*columns.values(), strict=True)), heading(report, one), strong)


def lockbox_by_dataset(report: Report) -> str:
    """Where the data sets together give the verdict, what a lockbox that was asked for adds."""
    leading = report.analysis.leading
    if not any(one.optimism for one in leading):
        return ""
    n_flattered = sum(any(each.flatters for each in one.optimism) for one in leading)
    return (
        f"Alone, the lockbox shows flattery on {n_flattered or 'none'} of {count(len(leading), 'data set')}."
    )


def shown_method(one: OneDataset) -> str:
    """Whose waterfall leads: that of the largest flaw, which the headline tells."""
    return one.largest_flaw.method if one.largest_flaw else one.methods[0].method


def waterfalls_section(report: Report) -> Section:
    others = [
        (one, waterfall.method)
        for one in report.analysis.leading
        for waterfall in one.waterfalls
        if _moves(waterfall) and (one, waterfall.method) != (report.first, shown_method(report.first))
    ]
    figures = [
        waterfall_figure(report, one, method, f"waterfall-{number}")
        for number, (one, method) in enumerate(others[:MOST_WATERFALLS], start=2)
    ]
    return Section("The other waterfalls", figures)


def waterfall_figure(report: Report, one: OneDataset, method: str, name: str) -> Figure:
    waterfall = _waterfall_of(one, method)
    if waterfall is None:
        caption = f"Each method's {'honest ' * report.context.from_run}score{report.on(one)}."
    elif waterfall.combined:
        caption = (
            f"From the score of {method}{report.on(one)} with all these flaws to its honest one. Each"
            " flaw gets the shift that it causes alone, and their overlap is shared in proportion to those"
            " shifts. Grey marks a flaw that is not shown to matter."
        )
    else:
        caption = (
            f"Each bar runs from what a protocol reports for {method}{report.on(one)} to the honest score."
        )
    return waterfall_chart(report, one, method).as_figure(name, caption)


def waterfall_chart(report: Report, one: OneDataset, method: str) -> Chart:
    """The way from this method's flawed scores to its honest one, and then every method's interval."""
    measure, waterfall = report.measure_of(one), _waterfall_of(one, method)
    rows = list(_waterfall_rows(report, one, waterfall)) if waterfall else []
    title = "Honest" if report.is_all_honest else "Scores"
    rows.append(Row(f"{title}, {phrases.level(report.alpha)} intervals"))
    for place, score in enumerate(one.reference):
        is_baseline, is_highlighted = (
            score.method in one.baselines,
            score.label in report.analysis.highlighted,
        )
        if place < MOST_METHODS or score.method == method or is_baseline or is_highlighted:
            colour = MUTED if is_baseline else GREEN if is_highlighted else BLUE
            name = report.short_label(score.label)
            rows.append(estimate_row(name, score.estimate, measure.cell(score.score), colour))
    honest = next(score.score for score in one.reference if score.method == method)
    chart = Chart(rows, f"{measure.title}, {measure.direction}", honest)
    return chart.negated() if measure.sign < 0 else chart


def _moves(waterfall: Waterfall) -> bool:
    return any(step.start != step.end for step in waterfall.steps)


def _waterfall_of(one: OneDataset, method: str) -> Waterfall | None:
    return next((each for each in one.waterfalls if each.method == method and _moves(each)), None)


def _waterfall_rows(report: Report, one: OneDataset, waterfall: Waterfall) -> Iterator[Row]:
    measure, steps = report.measure_of(one), waterfall.steps
    outcomes = {each.protocol: each.outcome for each in one.optimism if each.method == waterfall.method}
    if waterfall.combined is None:
        yield Row(f"{waterfall.method}, with each flaw")
        for step in [step for step in steps if step.start != step.end][:MOST_STEPS]:
            note = f"{measure.cell(step.start)} ({outcomes[step.flaw]})"
            yield Row(
                step.flaw, step.start, step.end, note=note, colour=_COLOURS.get(outcomes[step.flaw], FAINT)
            )
        return

    start, end = steps[0].start, steps[-1].end
    yield Row(f"{waterfall.method}, flaw by flaw")
    yield estimate_row(f"with {len(steps)} flaws", Estimate(start, None), measure.cell(start), RED)
    for step in steps:
        change = measure.sign * (step.end - step.start)
        note = f"{'+' if change > 0 else ''}{measure.size(change)}"
        colour = _COLOURS.get(outcomes.get(step.flaw, ""), FAINT)
        yield Row(f"mend {step.flaw}", step.start, step.end, note=note, colour=colour)
    yield estimate_row("with none", Estimate(end, None), measure.cell(end))
