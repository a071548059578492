"""What to do about the findings, and how to repeat the work."""

import platform
from collections.abc import Mapping
from importlib.metadata import version

from protocol_audit import __version__
from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Bullets, Code, Details, Paragraph, Section, Table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import listed, plain_protocol
from protocol_audit.scores import REFERENCE

TOO_FEW = ("too-few-for-bias", "too-few-to-compare")


def advice_section(report: Report) -> Section:
    """The opening has the first step."""
    steps = next_steps(report)[1:]
    return Section("What else to do", [Bullets(steps)] if steps else [])


def repeat_section(report: Report) -> Section:
    context = report.context
    blocks: list[Block] = [Code(context.command)] if context.command else []
    shown = settings(report)
    if shown["test"] == "nemenyi" and not any(c.testable and c.friedman for c in report.analysis.comparisons):
        del shown["test"]  # It is the default, and decided nothing here.
    blocks.append(Table(["Setting", "Value"], [[name, _text(value)] for name, value in shown.items()]))
    if context.datasets:
        keys = list(context.datasets[0])
        rows = [[_text(dataset.get(key)) for key in keys] for dataset in context.datasets]
        blocks.append(Details("The data sets", [Table([key.replace("_", " ") for key in keys], rows)]))
    libraries = ", ".join(f"{name} {number}" for name, number in versions(report).items())
    return Section("How to repeat this", [*blocks, Paragraph(f"Versions: {libraries}.")])


def settings(report: Report) -> dict[str, object]:
    analysis = report.analysis
    return {
        "metric": analysis.metric,
        "test": analysis.test,
        "alpha": analysis.alpha,
        **report.context.settings,
    }


def versions(report: Report) -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "matplotlib")}
    own = {"protocol-audit": __version__, "Python": platform.python_version()}
    return {**own, **libraries, **report.context.versions}


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items()) or phrases.ABSENT
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value)) or phrases.ABSENT
    return phrases.ABSENT if value is None else str(value)


def next_steps(report: Report) -> list[str]:
    """The most pressing first."""
    analysis, kinds = report.analysis, report.kinds
    flattered = any(bias.flatters for bias in analysis.bias)
    honest_scores = f"Report the scores from {plain_protocol(REFERENCE)}"
    needed = [f.evidence["needed"] for f in analysis.findings if f.evidence.get("rule") in TOO_FEW]
    self_tuning = listed(sorted(report.context.self_tuning), most=2)
    steps = [
        (flattered, f"{honest_scores}, and base any claim on those."),
        (
            "mixed-protocols" in kinds,
            "Evaluate every method on the same splits, tuning it afresh within each training set.",
        ),
        (
            needed,
            f"Add data sets: a test across them needs {max(needed, default=0)}, and more splits cannot "
            "replace them.",
        ),
        (self_tuning, f"To audit {self_tuning}, move the tuning into a search such as GridSearchCV."),
        (analysis.bias and not flattered, f"{honest_scores}: other data or a larger search may show a bias."),
        ("fragile" in kinds, "Treat the fragile pairs as undecided until more data sets settle them."),
        (
            any(win.measured is None for win in analysis.break_even),
            "Measure the protocol's bias with protocol-audit run, and give that folder to --bias-from.",
        ),
        (report.reference or not analysis.bias, _on_the_comparison(report)),
    ]
    return [step for applies, step in steps if applies]


def _on_the_comparison(report: Report) -> str:
    if report.reference is None:
        return "Add another method, or the same one under another protocol."
    if all(pair.equivalent for pair in report.reference.pairs):
        return (
            "Report the methods as equivalent within the margin, and choose on other grounds, such as cost."
        )
    if not any(pair.significant for pair in report.reference.pairs):
        return "Name no winner: that takes a larger difference, or more data sets."
    if {column.protocol for column in report.analysis.columns} == {""}:
        return "Check how each method was tuned, and declare it in the header, as in “KRR (median)”."
    return "Report the wins that the test supports. The section “For a paper” words them."
