"""A review in words: the answer, its table and figure, and a paragraph for the referee's report."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from protocol_audit.findings import Finding, Tone
from protocol_audit.report.document import Document, Paragraph, Quote, Section, Table, record
from protocol_audit.report.figures.waterfall import Chart, Row
from protocol_audit.report.style import BLUE, MUTED, RED
from protocol_audit.report.wording import capitalised, count, listed, p_value, plain_protocol, sentences
from protocol_audit.reviews.evidence import ALPHA, FOLDS, MOST_CELLS, MOST_ROWS, Evidence, Noise
from protocol_audit.reviews.paper import Paper, Score
from protocol_audit.scores import REFERENCE

_ANSWERS = {True: "yes", False: "no", None: "undecided"}


def document(evidence: Evidence) -> Document:
    paper, noise = evidence.paper, evidence.noise
    answers = [_on_consistency(evidence), _on_size(evidence)]
    if noise:
        # What speaks most against the result comes first.
        is_gravest = noise.reaches_the_claim and evidence.consistency.possible is not False
        answers.insert(0 if is_gravest else len(answers), _on_noise(evidence, noise))
    readings = [[words, _ANSWERS[fits]] for words, fits in evidence.consistency.readings.items()]
    return Document(
        title="Review of a study's scores",
        subtitle=_cases(paper),
        verdict=answers,
        tone=_tone(evidence),
        table=_table(evidence),
        figure=chart(evidence).as_figure("review", _caption(evidence)),
        next_step=_next_step(evidence),
        sections=[
            Section("For your referee's report", [Quote(paragraph(evidence))], folded=False),
            Section(
                "What was assumed",
                [
                    *map(Paragraph, _assumptions(evidence)),
                    *([Table(["If the scores were computed", "they fit"], readings)] if readings else []),
                ],
            ),
        ],
        data=record(_findings(evidence), _settings(evidence), review=_numbers(evidence)),
    )


# The three answers.


def _on_consistency(evidence: Evidence) -> str:
    found, paper = evidence.consistency, evidence.paper
    if not found.checked:
        return "An AUC alone cannot conflict with the class sizes."
    if found.possible is False:
        return f"The scores are impossible for {_cases(paper)}: {_conflict(evidence)}."
    if found.possible is None:
        undecided = next(words for words, fits in found.readings.items() if fits is None)
        return (
            f"It is undecided whether the scores are possible for {_cases(paper)}. No way to get them was "
            f"found, but they may have been {undecided}."
        )
    fitting = list(found.readings)[-1]
    condition = f" if they were {fitting}" if len(found.readings) > 1 else ""
    unchecked = " (the AUC cannot be checked)" if len(found.checked) < len(paper.scores) else ""
    return f"The scores are possible for {_cases(paper)}{condition}{unchecked}."


def _conflict(evidence: Evidence) -> str:
    first, *others = evidence.consistency.conflicts
    scores = listed([_named(score) for score in first], most=len(first))
    where = (
        "no confusion matrix gives"
        if evidence.paper.scheme is None
        else "neither pooled nor averaged test sets give"
    )
    more = f" (the report lists {count(len(others), 'more conflict')})" if others else ""
    return f"{where} {scores}{' together' if first[1:] else ''}{more}"


def _on_size(evidence: Evidence) -> str:
    paper = evidence.paper
    widest = max(
        paper.scores, key=lambda score: evidence.intervals[score].high - evidence.intervals[score].low
    )
    size = count(paper.subjects, "subject") if paper.subjects else "this many cases"
    return (
        f"With {size}, the true {widest.metric.label} could be anywhere from {_interval(evidence, widest)} "
        "(95% interval)."
    )


def _on_noise(evidence: Evidence, noise: Noise) -> str:
    lead = noise.lead
    found, protocol = noise.scores[lead], evidence.method.protocol.name
    honest = "" if protocol == REFERENCE else f" (the honest protocol gives {_like(lead, found.honest)})"
    scored = (
        f"On pure noise, {plain_protocol(protocol)} gives a mean {lead.metric.label} of "
        f"{_like(lead, found.mean)}{honest}"
    )
    is_all = len(noise.scores) == len(evidence.paper.scores) > 1
    claim = "all the reported scores" if is_all else f"the reported {_labels(list(noise.scores))}"
    tally = (
        f"{noise.reached:,} of {noise.trials:,} trials"
        if noise.reached
        else f"none of {noise.trials:,} trials"
    )
    if noise.reaches_the_claim:
        return f"The result is no evidence of a real effect. {scored}, and reaches {claim} in {tally}."
    alone = [score.metric.label for score, each in noise.scores.items() if each.p > ALPHA]
    if noise.reaches_the_claim is None:
        rest = "That is too few to judge by: add --trials 40."
    else:
        rest = f"It does reach the {listed(alone)} alone." if alone else ""
    return sentences(f"{scored}. It reaches {claim} in {tally} ({p_value(noise.p, ALPHA)}).", rest)


def _next_step(evidence: Evidence) -> str:
    paper, method = evidence.paper, evidence.method
    if evidence.consistency.possible is False:
        folds = ", and add --cv if the scores are means over folds" if paper.scheme is None else ""
        return f"Check which class is positive{folds}. Then ask the authors for their confusion matrix."
    if method.features is None:
        return (
            "To see what the paper's protocol scores on noise, add --features, and its --step and --protocol."
        )
    if evidence.noise is None:
        return (
            f"Noise is run on at most {MOST_ROWS:,} rows and {MOST_CELLS:,} values, so it was left out. "
            "Review a smaller study of the same design to see how the protocol behaves."
        )
    if method.learner is None:
        return "An RBF SVM stood in for the paper's model. Name the nearest to that with --learner."
    return "The report has a paragraph for the authors."


def _tone(evidence: Evidence) -> Tone:
    if evidence.consistency.possible is False or (evidence.noise and evidence.noise.reaches_the_claim):
        return "bad"
    # Possible scores are no proof of a sound study, so nothing here is ever "good".
    return "caution" if evidence.consistency.possible is None else "neutral"


# The paragraph for the authors.


def paragraph(evidence: Evidence) -> str:
    paper, found, noise = evidence.paper, evidence.consistency, evidence.noise
    parts = []
    if found.possible is False:
        conflict = listed([_named(score) for score in found.conflicts[0]], most=len(found.checked))
        ways = " in one test set" if paper.scheme is None else ", whether pooled or averaged over the splits"
        parts.append(
            f"I was unable to reconcile the reported {conflict} with {_cases(paper)}{ways}, even allowing "
            "for rounding. I may have misread the set-up; could the authors give the confusion matrices, and "
            "say how each score was computed?"
        )
    elif found.possible is None:
        parts.append("Could the authors give the confusion matrices, and say how the scores were averaged?")
    elif found.checked:
        how = f", provided that they were {list(found.readings)[-1]}" if len(found.readings) > 1 else ""
        parts.append(f"The reported {_labels(found.checked)} can be reconciled with {_cases(paper)}{how}.")

    ranges = [f"{_interval(evidence, score)} for the {score.metric.label}" for score in paper.scores]
    size = f"With {count(paper.subjects, 'subject')}" if paper.subjects else "At this sample size"
    parts.append(
        f"{size}, I estimate {'95% intervals' if ranges[1:] else 'a 95% interval'} of "
        f"{listed(ranges, most=len(ranges))}; it would help readers if the paper stated such intervals."
    )
    if noise:
        parts.append(_noise_for_authors(evidence, noise))
    return sentences(*parts)


def _noise_for_authors(evidence: Evidence, noise: Noise) -> str:
    lead = noise.lead
    found, protocol = noise.scores[lead], evidence.method.protocol.name
    ran = (
        f"I also ran my reading of the protocol, {_design(evidence)}, on {noise.trials:,} simulated data "
        "sets of the same size in which the features are unrelated to the classes. The mean "
        f"{lead.metric.label} was {_like(lead, found.mean)}, and {noise.reached or 'none'} of them "
        f"reached the reported {_labels(list(noise.scores))}."
    )
    no_verdict = (
        "This does not mean that the finding is wrong, only that the present evaluation cannot establish it."
    )
    subjects = ", and with each subject on one side of the split" if evidence.paper.subjects else ""
    request = (
        f"Under nested cross-validation the same data give {_like(lead, found.honest)}. I would ask the "
        f"authors to repeat the evaluation with every step fitted and tuned on the training rows{subjects}."
    )
    return sentences(
        ran, no_verdict if noise.reaches_the_claim else "", "" if protocol == REFERENCE else request
    )


def _design(evidence: Evidence) -> str:
    method = evidence.method
    model = method.learner if isinstance(method.learner, str) else "the given learner"
    if method.learner is None:
        model = "an RBF SVM"
    return f"{plain_protocol(method.protocol.name)} with {listed([*method.steps, model])}"


def _assumptions(evidence: Evidence) -> list[str]:
    paper, method = evidence.paper, evidence.method
    texts = [
        "All scores are of one model and of the positive class, not averages over both classes. Each may "
        "have been rounded or cut off at its last digit. An AUC is not held against the other scores.",
        "The intervals count each subject once, where there are subjects, and otherwise each row. Repeats "
        "and oversampled rows add nothing. Intervals show the luck of the sample, not a protocol's bias.",
    ]
    if paper.scores_oversampled_rows:
        texts.append("Oversampling is taken to have made the two classes equally large.")
    if evidence.noise and method.features:
        splits = f"--cv {paper.scheme.text}" if paper.scheme else f"{FOLDS} folds, since no --cv was given"
        signature = (
            "Each subject's rows are of one class and share a signature, which varies as much between "
            "subjects as the rows do within one. Real subjects may be more alike, or less."
        )
        texts.append(
            sentences(
                f"The noise has {count(method.features, 'independent normal feature')}. Each trial draws it "
                f"anew and runs {_design(evidence)}, split by {splits}.",
                signature if paper.subjects else "",
            )
        )
    conflicts = [
        listed([_named(score) for score in each], most=len(each)) for each in evidence.consistency.conflicts
    ]
    if conflicts[1:]:
        texts.append(f"Each of these is impossible by itself: {'; '.join(conflicts)}.")
    return texts


# The table and the figure.


def _table(evidence: Evidence) -> Table:
    noise = evidence.noise
    header = ["Score", "Reported", "95% interval"]
    if noise:
        header += ["On noise", "Reached, p", "Honest on noise"]
    rows = []
    for score in evidence.paper.scores:
        row = [capitalised(score.metric.label), score.text, _interval(evidence, score)]
        if noise and (found := noise.scores.get(score)):
            row += [_like(score, found.mean), f"{found.p:.2g}", _like(score, found.honest)]
        rows.append(row + [""] * (len(header) - len(row)))
    return Table(header, rows, "The reported scores, and what a study of this size allows.")


def chart(evidence: Evidence) -> Chart:
    protocol, rows = evidence.method.protocol.name, []
    for score in evidence.paper.scores:
        interval, name = evidence.intervals[score], capitalised(score.metric.label)
        if not (evidence.noise and (found := evidence.noise.scores.get(score))):
            rows.append(Row(name, interval.low, interval.high, score.value, score.text, BLUE))
            continue
        rows += [
            Row(name),
            Row("reported", interval.low, interval.high, score.value, score.text, BLUE),
            Row(f"noise, {protocol}", found.low, found.high, found.mean, _like(score, found.mean), RED),
        ]
        if protocol != REFERENCE:
            rows.append(
                Row(
                    "noise, honest",
                    found.honest,
                    found.honest,
                    found.honest,
                    _like(score, found.honest),
                    MUTED,
                )
            )
    return Chart(rows, "Score, as a fraction", None)


def _caption(evidence: Evidence) -> str:
    on_noise = "A red line holds nine in ten of the trials on noise." if evidence.noise else ""
    return sentences("Each reported score with its 95% interval.", on_noise)


# report.json


def _numbers(evidence: Evidence) -> dict[str, Any]:
    found, noise = evidence.consistency, evidence.noise
    return {
        "possible": found.possible,
        "conflicts": [_names(conflict) for conflict in found.conflicts],
        "readings": [{"reading": words, "fits": fits} for words, fits in found.readings.items()],
        "scores": [
            {
                "metric": score.name,
                "reported": score.value,
                "interval": asdict(evidence.intervals[score]),
                "noise": asdict(noise.scores[score]) if noise and score in noise.scores else None,
            }
            for score in evidence.paper.scores
        ],
        "noise": {"trials": noise.trials, "reached": noise.reached, "p": noise.p} if noise else None,
        "paragraph": paragraph(evidence),
    }


def _findings(evidence: Evidence) -> list[Finding]:
    findings = []
    if evidence.noise and evidence.noise.reaches_the_claim:
        message = _on_noise(evidence, evidence.noise)
        findings.append(Finding("warning", message, evidence={"rule": "reached-by-noise"}))
    if evidence.consistency.possible is False:
        findings.insert(
            0, Finding("warning", _on_consistency(evidence), evidence={"rule": "impossible-scores"})
        )
    elif evidence.consistency.possible is None:
        findings.insert(
            0, Finding("unverified", _on_consistency(evidence), evidence={"rule": "undecided-scores"})
        )
    return findings


def _settings(evidence: Evidence) -> dict[str, Any]:
    paper, method = evidence.paper, evidence.method
    return {
        "positives": paper.positives,
        "negatives": paper.negatives,
        "cv": paper.scheme and paper.scheme.text,
        "features": method.features,
        "subjects": paper.subjects,
        "steps": method.steps,
        "learner": method.learner and str(method.learner),
        "protocol": method.protocol.name,
        "seed": evidence.seed,
    }


# Phrases.


def _cases(paper: Paper) -> str:
    return f"{count(paper.positives, 'positive')} and {count(paper.negatives, 'negative')}"


def _names(scores: Sequence[Score]) -> list[str]:
    return [score.name for score in scores]


def _labels(scores: Sequence[Score]) -> str:
    return listed([score.metric.label for score in scores], most=len(scores))


def _named(score: Score) -> str:
    return f"{score.metric.label} {score.text}"


def _like(score: Score, value: float) -> str:
    """A value in the score's own unit, with two or three digits."""
    digits = 3 if score.step < 0.005 else 2
    return f"{100 * value:.{digits - 2}f}%" if score.in_percent else f"{value:.{digits}f}"


def _interval(evidence: Evidence, score: Score) -> str:
    interval = evidence.intervals[score]
    return f"{_like(score, interval.low)} to {_like(score, interval.high)}"
