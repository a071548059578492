"""Who is ahead in the reference comparison, in sentences."""

from statistics import fmean

from protocol_audit.report import phrases
from protocol_audit.report.audit.score_cells import ScoreCells
from protocol_audit.report.subject import Subject
from protocol_audit.scores import REFERENCE
from protocol_audit.stats import Comparison
from protocol_audit.stats.wording import count, listed, number, sentences


def plain_names(subject: Subject, comparison: Comparison) -> dict[str, str]:
    """By label: the bare method, where all columns share one protocol."""
    columns = [subject.columns[label] for label in comparison.ranks]
    shared = len({column.protocol for column in columns}) == 1
    return {column.label: column.method if shared else column.label for column in columns}


def leaders(comparison: Comparison) -> list[str]:
    best = min(comparison.ranks.values())
    return [label for label, rank in comparison.ranks.items() if rank == best]


def standing(subject: Subject, reference: Comparison) -> tuple[str, str]:
    """The outcome in one sentence, and the numbers behind it."""
    names, alpha = plain_names(subject, reference), subject.alpha
    wins = [pair for pair in reference.pairs if pair.significant]
    datasets = count(reference.n_datasets, "data set")
    ranks = [f"{rank:.2f} for {names[label]}" for label, rank in reference.ranks.items()]
    ranked = f"The {'best ' * (len(ranks) > 5)}mean ranks are {listed(ranks[:5])}."
    under = f"Under {REFERENCE}, " if subject.analysis.bias and reference.protocol == REFERENCE else ""
    there = f"{under}there" if under else "There"
    if phrases.is_untested(reference):
        lead = f"{there} are too few data sets to test the differences between methods."
        return lead, mean_scores(subject) if reference.n_datasets == 1 else f"{ranked[:-1]}, on {datasets}."
    if not wins:
        among = f"among {len(names):,} methods" if ranks[3:] else f"between {listed(list(names.values()))}"
        return (
            f"{there} is no significant difference {among} on {datasets} ({_why_not(reference, alpha)}).",
            ranked,
        )

    winner = min((pair.better for pair in wins), key=reference.ranks.__getitem__)
    own = [pair for pair in wins if pair.better == winner]
    beaten = [names[pair.worse] for pair in own]
    rivals = f"{len(own):,} of the other {len(names) - 1:,} methods" if own[5:] else listed(beaten)
    first = "ranks first and " if leaders(reference) == [winner] and ranks[2:] else ""
    lead = (
        f"{under}{names[winner]} {first}is significantly better than {rivals} on {datasets} "
        f"({phrases.evidence(reference, own, alpha)})."
    )
    if len(names) == 2:
        return lead, f"It wins on {own[0].wins}, ties on {own[0].ties} and loses on {own[0].losses}."
    return lead, sentences(ranked, _level_with(reference, winner, names), _tally(reference, len(wins), alpha))


def mean_scores(subject: Subject) -> str:
    """The scores of the columns that are not audited, best first."""
    analysis = subject.analysis
    labels = (
        list(subject.reference.ranks) if subject.reference else [*subject.columns.keys() - subject.audited]
    )
    names = plain_names(subject, subject.reference) if subject.reference else {}
    metric = analysis.metric.removesuffix(" (%)") or "score"
    percent = "%" * analysis.metric.endswith(" (%)")
    if len(analysis.datasets) == 1:
        cells, (dataset,) = ScoreCells(subject), analysis.datasets
        what, scores = f"{metric} on {dataset}", [cells.in_words(label, dataset) for label in labels]
    elif analysis.commensurable:
        what = f"mean {metric} over {count(len(analysis.datasets), 'data set')}"
        scores = [number(fmean(subject.columns[label].means.values())) for label in labels]
    else:
        return ""
    each = [
        f"{score}{percent} for {names.get(name, name)}" for score, name in zip(scores, labels, strict=True)
    ]
    return f"The {what} is {listed(each)}."


def against_control(subject: Subject, reference: Comparison) -> str:
    """Empty without a control, or where the reference comparison has no test to follow up."""
    control, names = reference.control, plain_names(subject, reference)
    if control is None or phrases.is_untested(reference):
        return ""
    differing = [other for other in control.others if other.holm_significant]
    better = [names[other.label] for other in differing if other.rank_gap > 0]
    worse = [names[other.label] for other in differing if other.rank_gap < 0]
    sides = [
        f"{listed(side)} significantly {how}" for side, how in ((better, "better"), (worse, "worse")) if side
    ]
    found = ", and ".join(sides) or "no significant difference"
    return f"Against the control, {names[control.label]}, Holm's procedure on the mean ranks finds {found}."


def _why_not(reference: Comparison, alpha: float) -> str:
    if reference.friedman and reference.friedman.rejects:
        post_hoc = phrases.name_of_test(reference)
        return f"{phrases.omnibus(reference, alpha)}, but the {post_hoc} separates no pair"
    return phrases.omnibus(reference, alpha)


def _level_with(reference: Comparison, winner: str, names: dict[str, str]) -> str:
    level = [
        names[pair.worse if pair.better == winner else pair.better]
        for pair in reference.pairs
        if winner in (pair.better, pair.worse) and not pair.significant
    ]
    return f"The test does not separate {names[winner]} from {listed(level, 'or')}." if level else ""


def _tally(reference: Comparison, n_wins: int, alpha: float) -> str:
    return (
        f"In all, {n_wins:,} of {len(reference.pairs):,} pairs differ{'s' * (n_wins == 1)} significantly "
        f"({phrases.omnibus(reference, alpha)})."
    )
