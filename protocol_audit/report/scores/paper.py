"""What goes into a paper: a results paragraph and booktabs tables, as text and as LaTeX."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from protocol_audit.known_tests import TESTS
from protocol_audit.report import latex, phrases
from protocol_audit.report.document import Paragraph, Quote, Section, Table
from protocol_audit.report.figures.comparison import comparison_sketch
from protocol_audit.report.figures.tikz import tikz
from protocol_audit.report.scores import calibration
from protocol_audit.report.scores.diagrams import drawn_comparisons
from protocol_audit.report.scores.estimates import differences_table, estimates_table
from protocol_audit.report.scores.methods_paragraph import methods_blocks, methods_paragraph
from protocol_audit.report.scores.opening import paragraphs_of, spurious_wins
from protocol_audit.report.scores.pairs import omnibus_sentence
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.scores import has_rank_row, scores_table
from protocol_audit.report.scores.standing import (
    against_control,
    equivalence,
    gaps_left_out,
    mean_scores,
    plain_names,
)
from protocol_audit.report.style import report_style
from protocol_audit.report.wording import count, listed, p_value, sentences
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats import Comparison, OneDataset, Score

TABLE, PARAGRAPH, PREVIEW = "report-table.tex", "report-paragraph.tex", "report-preview.tex"
DIAGRAM = "report-diagram.tex"
MOST_RANKS = 8
MOST_WINNERS = 4
MOST_BIASES = 4


def has_methods_paragraph(report: Report) -> bool:
    """A run with a verdict on each data set tells how it was made. Other reports tell their results."""
    return report.on_splits and report.context.from_run


def paper_section(report: Report) -> Section:
    if has_methods_paragraph(report):
        return Section("Methods, for a paper", methods_blocks(report), folded=False)
    files = (
        f"{PARAGRAPH} holds this paragraph and {TABLE} the table of scores, which needs booktabs. "
        f"To see them set with the figure, run pdflatex on {PREVIEW} in this folder."
    )
    if drawn_comparisons(report):
        files += f" {DIAGRAM} is the diagram in TikZ, which compiles alone or as an input."
    return Section("For a paper", [Quote(paper_paragraph(report)), Paragraph(files)], in_markdown=False)


def table_section(report: Report) -> Section:
    tables = [each.table for each in paper_tables(report)] if has_methods_paragraph(report) else []
    files = Paragraph(
        f"{TABLE} holds this table in LaTeX, which needs booktabs, and {PARAGRAPH} the methods paragraph. "
        f"To see them set with the figures, run pdflatex on {PREVIEW} in this folder."
    )
    return Section("All scores in one table, for a paper", [*tables, files] if tables else [])


def paper_paragraph(report: Report) -> str:
    if has_methods_paragraph(report):
        return methods_paragraph(report)
    return sentences(*paragraphs_of(report)) if report.on_splits else results_paragraph(report)


def latex_files(report: Report) -> dict[str, str]:
    first_drawn = dict(list(drawn_comparisons(report).items())[:1])
    figures = ["answer"] if report.on_splits else list(first_drawn)
    if calibration.probabilities_by_method(report):
        figures.append(calibration.FIGURE)
    files = {
        TABLE: "\n\n".join(_latex_tables(report)) + "\n",
        PARAGRAPH: latex.prose(paper_paragraph(report)) + "\n",
        PREVIEW: preview_of(figures),
    }
    for comparison in first_drawn.values():
        with report_style():  # names are measured in the report's font
            files[DIAGRAM] = tikz(comparison_sketch(report, comparison))
    return files


def _latex_tables(report: Report) -> Iterator[str]:
    if not report.on_splits:
        table = scores_table(report, two_line_header=True)
        yield latex.booktabs(table, "scores", footer_rows=has_rank_row(report))
        return
    if not report.context.from_run:
        yield latex.booktabs(estimates_table(report, report.first), "scores")
    for number, (table, n_flawed) in enumerate(paper_tables(report) if report.context.from_run else ()):
        yield latex.booktabs(table, f"scores-of-{number + 1}" if number else "scores", footer_rows=n_flawed)
    if (differences := differences_table(report, report.first)).rows:
        yield latex.booktabs(differences, "differences")


def preview_of(figures: list[str]) -> str:
    """A document that sets the paragraph, these figures and the table."""
    diagrams = [
        rf"\begin{{center}}\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]"
        rf"{{figures/{name}.pdf}}\end{{center}}"
        for name in figures
    ]
    preview = [
        r"\documentclass{article}",
        r"\usepackage[margin=3cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        rf"\noindent\input{{{PARAGRAPH}}}",
        *diagrams,
        rf"\input{{{TABLE}}}",
        r"\end{document}",
    ]
    return "\n".join(preview) + "\n"


def results_paragraph(report: Report) -> str:
    analysis, reference = report.analysis, report.reference
    what = f"compared {len(reference.ranks):,} methods" if reference else f"evaluated {report.methods[0]}"
    honest = all(c.protocol == REFERENCE for c in analysis.columns if c.label not in report.audited)
    how = f", choosing hyperparameters afresh within each training set (the {REFERENCE} protocol)"
    mixed = "The methods were not all evaluated under one known protocol, which may account for differences."
    return sentences(
        f"We {what} on {count(len(analysis.datasets), 'data set')}{how if honest else ''}.",
        f"The measure is {report.metric}; {report.direction}." if report.metric else "",
        _missing(report),
        *(_comparison(report, reference) if reference else [mean_scores(report)]),
        mixed if "mixed-protocols" in report.kinds else "",
        *_bias(report),
    )


def _missing(report: Report) -> str:
    missing = report.analysis.missing
    if missing is None:
        n_gaps = gaps_left_out(report)
        return f"With {count(n_gaps, 'score')} missing, we used every score there is." if n_gaps else ""
    dropped = f"left out {listed(missing.dropped)}" if missing.dropped else "ranked missing scores worst"
    return f"With {count(missing.n_cells, 'score')} missing, we {dropped}."


def _comparison(report: Report, reference: Comparison) -> Iterator[str]:
    names, alpha = plain_names(report, reference), report.alpha
    if reference.n_datasets == 1:
        yield mean_scores(report)
    else:
        ranks = [f"{rank:.2f} for {names[name]}" for name, rank in reference.ranks.items()]
        which = "The best" if len(ranks) > MOST_RANKS else "The"
        yield f"{which} mean ranks are {listed(ranks[:MOST_RANKS], most=MOST_RANKS)}."
    if phrases.is_untested(reference):
        yield "There are too few data sets to test the differences."
        return
    if reference.test == "bayes":
        yield _bayesian(report, reference, names)
    elif reference.omnibus is None:
        yield _two_methods(reference, names, alpha)
    else:
        yield omnibus_sentence(reference, alpha)
        yield _post_hoc(reference, names) if reference.omnibus.rejects else ""
    yield against_control(report, reference)
    yield equivalence(report, reference, names)


def _two_methods(reference: Comparison, names: dict[str, str], alpha: float) -> str:
    (pair,) = reference.pairs
    assert pair.p is not None
    finds = "finds" if pair.significant else "does not find"
    losses = "1 loss" if pair.losses == 1 else f"{pair.losses:,} losses"
    return (
        f"The two-sided {phrases.name_of_test(reference)} {finds} {names[pair.better]} significantly better "
        f"than {names[pair.worse]} at α = {alpha:g} ({p_value(pair.p, alpha)}; {count(pair.wins, 'win')}, "
        f"{count(pair.ties, 'tie')} and {losses})."
    )


def _bayesian(report: Report, reference: Comparison, names: dict[str, str]) -> str:
    margin = report.analysis.margin
    how = f"a margin of ±{margin:g}" if margin else "no margin"
    wins = _wins(reference, names) or "no method better than another"
    sure = f"with a probability of at least {1 - report.alpha:g} and the agreement of Wilcoxon–Holm"
    return f"The Bayesian signed-rank test with {how} finds, {sure}, {wins}."


def _post_hoc(reference: Comparison, names: dict[str, str]) -> str:
    if reference.correction:
        name = TESTS[reference.test].title.replace("Wilcoxon", "Wilcoxon signed-rank")
        test = f"The two-sided {name} test with {reference.correction.title()}'s correction"
    else:
        test = f"The {TESTS[reference.test].title} test"
        if reference.critical_difference is not None:
            test += f" (critical difference {reference.critical_difference:.2f})"
    if wins := _wins(reference, names):
        return f"{test} finds {wins}. No other difference is significant."
    return f"{test} finds no pair significantly different."


def _wins(reference: Comparison, names: dict[str, str]) -> str:
    """To follow "finds". Empty if there are none."""
    losers: dict[str, list[str]] = {}
    for pair in reference.pairs:
        if pair.significant:
            losers.setdefault(names[pair.better], []).append(names[pair.worse])
    if len(losers) > MOST_WINNERS:
        return f"a winner in {sum(map(len, losers.values())):,} of the {len(reference.pairs):,} pairs"
    return "; ".join(f"{winner} better than {listed(beaten)}" for winner, beaten in losers.items())


def _bias(report: Report) -> Iterator[str]:
    biases = sorted(report.measured_bias, key=lambda bias: not bias.flatters)
    yield from (bias.message for bias in biases[:MOST_BIASES])
    if others := [label(b.method, b.protocol) for b in biases[MOST_BIASES:] if b.flatters]:
        yield f"The scores of {listed(others)} are flattered too."
    for wins in spurious_wins(report)[:MOST_WINNERS]:
        losers = listed([pair.worse for pair in wins.pairs])
        yield (
            f"{wins.winner} appears significantly better than {losers} "
            f"({phrases.evidence(wins.comparison, wins.pairs, report.alpha)}), "
            "which is an artefact of the protocol."
        )


MOST_METRICS_ON_A_LINE = 3
"""With more, the intervals get a row of their own, so that the table stays as wide as a page."""

FLATTERS = "*"


class PaperTable(NamedTuple):
    """The last `n_flawed` rows are those of flawed protocols."""

    table: Table
    n_flawed: int


def paper_tables(report: Report) -> list[PaperTable]:
    """One for each data set."""
    by_name: dict[str, list[OneDataset]] = {}
    for one in report.analysis.by_dataset:
        by_name.setdefault(one.dataset, []).append(one)
    return [_table(report, metrics) for metrics in by_name.values()]


def _table(report: Report, metrics: Sequence[OneDataset]) -> PaperTable:
    # A baseline need not have a score in every metric.
    scores = {score.label: score for one in metrics for score in one.reference}.values()
    honest = [row for score in scores for row in _honest_rows(report, metrics, score)]
    audited = {
        (score.method, score.protocol): score for score in metrics[0].audited if _moved(metrics, score)
    }
    in_order = product((score.method for score in scores), report.context.protocols)
    flawed = [_flawed_row(report, metrics, audited[key]) for key in in_order if key in audited]
    header = ["Method", *(report.measure_of(one).title for one in metrics)]
    return PaperTable(Table(header, [*honest, *flawed], _caption(report, metrics, flawed)), len(flawed))


def _honest_rows(report: Report, metrics: Sequence[OneDataset], score: Score) -> list[list[str]]:
    values, intervals = [], []
    for one in metrics:
        measure, own = report.measure_of(one), one.scores.get(score.label)
        values.append(measure.cell(own.score if own else None))
        # A baseline's AUC is 0.5 on any rows, and an interval without width would only be clutter.
        has_width = own and own.interval and own.interval.low < own.interval.high
        intervals.append(measure.limits(own.interval) if own and has_width else "")
    name = score.method
    if len(metrics) > MOST_METRICS_ON_A_LINE and any(intervals):
        # A dash is shorter, but could not be told from a minus.
        return [
            [name, *values],
            ["", *(each if "−" in each else each.replace(" to ", "–") for each in intervals)],
        ]
    return [
        [
            name,
            *(f"{value} ({each})" if each else value for value, each in zip(values, intervals, strict=True)),
        ]
    ]


def _moved(metrics: Sequence[OneDataset], score: Score) -> bool:
    """Whether the protocol changed any of this method's scores."""
    shifts = (one.optimism_of(score.method, score.protocol) for one in metrics)
    return any(shift is not None and shift.outcome != "no change" for shift in shifts)


def _flawed_row(report: Report, metrics: Sequence[OneDataset], score: Score) -> list[str]:
    row = [f"{score.method}, {report.short_name(score.protocol)}"]
    for one in metrics:
        own, shift = one.scores.get(score.label), one.optimism_of(score.method, score.protocol)
        mark = FLATTERS if shift and shift.flatters else ""
        row.append(report.measure_of(one).cell(own.score if own else None) + mark)
    return row


def _caption(report: Report, metrics: Sequence[OneDataset], flawed: Sequence[Sequence[str]]) -> str:
    lead, measures = metrics[0], [report.measure_of(one) for one in metrics]
    losses = [measure.name for measure in measures if measure.direction.startswith("lower")]
    positive = report.positive_class(lead.dataset)
    is_marked = any(cell.endswith(FLATTERS) for row in flawed for cell in row[1:])
    return sentences(
        f"Honest scores{report.on(lead)}, with {phrases.level(report.alpha)} intervals.",
        f"Lower is better for {listed(losses, most=len(losses))}." if losses else "",
        f"The positive class is {positive}." if positive is not None else "",
        f"{report.context.dummy} is the best guess that ignores the features."
        if report.context.dummy
        else "",
        "LAST carries the last known value forward." if "LAST" in lead.baselines else "",
        "The rows that name a protocol show what that flaw would have reported." if flawed else "",
        f"{FLATTERS} marks a score that it is shown to flatter." if is_marked else "",
    )
