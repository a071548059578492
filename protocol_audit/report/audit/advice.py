"""What to do about the findings, and how to repeat the work."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version

from protocol_audit import __version__
from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Bullets, Code, Details, Paragraph, Section, Table
from protocol_audit.report.subject import Subject
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats.wording import listed


def advice_section(subject: Subject) -> Section:
    steps = [*_on_bias(subject), *_on_protocols(subject), *_on_ranking(subject)]
    return Section("What to do", [Bullets(steps)] if steps else [])


def repeat_section(subject: Subject) -> Section:
    context = subject.context
    blocks: list[Block] = [Code(context.command)] if context.command else []
    blocks.append(Table(["Setting", "Value"], [[name, _text(v)] for name, v in settings(subject).items()]))
    if context.datasets:
        keys = list(context.datasets[0])
        rows = [[_text(dataset.get(key)) for key in keys] for dataset in context.datasets]
        blocks.append(Details("The data sets", [Table([key.replace("_", " ") for key in keys], rows)]))
    libraries = ", ".join(f"{name} {number}" for name, number in versions(subject).items())
    return Section("How to repeat this", [*blocks, Paragraph(f"Versions: {libraries}.")])


def settings(subject: Subject) -> dict[str, object]:
    analysis = subject.analysis
    return {
        "metric": analysis.metric,
        "test": analysis.test,
        "alpha": analysis.alpha,
        **subject.context.settings,
    }


def versions(subject: Subject) -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "matplotlib")}
    own = {"protocol-audit": __version__, "Python": platform.python_version()}
    return {**own, **libraries, **subject.context.versions}


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items()) or phrases.ABSENT
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value)) or phrases.ABSENT
    return phrases.ABSENT if value is None else str(value)


def _on_bias(subject: Subject) -> Iterator[str]:
    biases = subject.measured_bias
    if flattered := [label(bias.method, bias.protocol) for bias in biases if bias.flatters]:
        yield (
            f"In place of the scores of {listed(flattered)}, report those under {REFERENCE}, where the "
            "whole search is run afresh within each training set. They are in the table of scores."
        )
    elif biases:
        yield (
            f"Report the scores under {REFERENCE}. A bias that was not shown here can still appear with "
            "fewer rows or a larger search."
        )
    if "spurious" in subject.kinds and subject.reference:
        yield "Withdraw any claim that rests on a spurious win, and test claims on the reference comparison."
    if "masked" in subject.kinds:
        yield "Do not conclude that the masked pairs perform alike: evaluated honestly, they differ."
    if "fragile" in subject.kinds:
        yield "Treat the fragile pairs as undecided until more data sets settle them."
    if not all(bias.testable for bias in biases):
        yield "To test for a bias, add data sets (--data). More splits of the same rows cannot replace them."
    if subject.context.from_run and any(b.protocol.startswith("median") and not b.luck for b in biases):
        yield (
            "To see how much of the median's bias is the luck of its first few splits, run again with "
            "--explain and at least twice as many splits as it combines."
        )
    if names := sorted(subject.context.self_tuning):
        yield f"To audit {listed(names)}, move the tuning into a search, such as GridSearchCV."


def _on_protocols(subject: Subject) -> Iterator[str]:
    protocols = {column.protocol for column in subject.analysis.columns}
    if "mixed-protocols" in subject.kinds:
        yield (
            "Evaluate every method on the same splits, choosing its hyperparameters afresh within each "
            "training set. Scores copied from another paper cannot stand in for that."
        )
    elif protocols == {""}:
        yield (
            "Check how each method's hyperparameters were chosen. The tests take the scores at face value, "
            "and the table declares no protocol. A header such as KRR (median) declares one."
        )
    if any(win.measured is None for win in subject.analysis.break_even):
        yield (
            "Measure the protocol's bias on a similar learner with protocol-audit run, and give that report "
            "to --bias-from, to see whether it reaches the break-even bias."
        )


def _on_ranking(subject: Subject) -> Iterator[str]:
    reference = subject.reference
    if reference is None:
        return
    wins = [pair for pair in reference.pairs if pair.significant]
    if phrases.is_untested(reference):
        yield "Do not claim that one method is better in general: that takes more data sets."
    elif not wins:
        yield "Do not name a winner, nor call the methods equal: the test could not tell them apart."
    elif weak := [f"{p.better} over {p.worse}" for p in wins if p.firmness and not p.firmness.firm]:
        yield f"Claim with care the wins that small changes to the scores undo: {listed(weak, most=3)}."
