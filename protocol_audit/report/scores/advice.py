"""What to do about the findings, and how to repeat the work."""

import platform
import shlex
from collections.abc import Mapping
from importlib.metadata import version

from protocol_audit import __version__
from protocol_audit.protocols import Protocol
from protocol_audit.protocols.protocol import MOST_REPEATS
from protocol_audit.report import phrases
from protocol_audit.report.context import DataFacts
from protocol_audit.report.document import Block, Bullets, Code, Details, Paragraph, Section, Table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import listed, plain_protocol
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.optimism import USUAL_REPEATS

_SAME_PROTOCOL = "Evaluate every method on the same splits, tuning it afresh within each training set."
# After these warnings, not even the honest score should be reported.
_FLATTER_EVERY_PROTOCOL = ("likely-groups", "duplicate-rows", "rows-on-both-sides", "groups-on-both-sides")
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
        **({"test": "corrected resampled t"} if report.on_splits and analysis.test == "t" else {}),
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
    return [_step_on_splits(report)] if report.on_splits else _steps_across(report)


def _step_on_splits(report: Report) -> str:
    rules = {finding.evidence.get("rule"): finding.evidence for finding in report.findings}
    if not rules.keys().isdisjoint(_FLATTER_EVERY_PROTOCOL):
        return "Keep related rows on one side, as the warning says. Until then, any score may be flattered."
    if facts := rules.get("rests-on-column"):
        column = shlex.quote(facts["column"])
        return (
            f"Make sure that {column} is known when a prediction is made. If it is not, add --drop {column}."
        )
    if "mixed-protocols" in report.kinds:
        return _SAME_PROTOCOL
    return _step_after_run(report) if report.context.from_run else _step_after_folds(report)


def _step_after_folds(report: Report) -> str:
    flaw = report.first.largest_flaw
    if flaw and flaw.flatters:
        return f"Report the scores under {REFERENCE}, and base any claim on those."
    if flaw and flaw.outcome == "untested":
        return f"Report the scores under {REFERENCE}. A table cannot test a shift; protocol-audit run can."
    if any(pair.significant for pair in report.first.pairs.get("reference", ())):
        return "Report the wins for this data set, once you know that no method was tuned on these splits."
    return _on_the_comparison(report)


def _step_after_run(report: Report) -> str:
    context, one, flaw = report.context, report.first, report.first.largest_flaw
    if flaw and flaw.flatters:
        remedy = _remedy(context.protocols[flaw.protocol], context.data_facts[one.dataset])
        return f"Report the honest score and, in your own code, {remedy}."
    if flaw and flaw.outcome == "untested" and flaw.repeats:
        repeats = max(USUAL_REPEATS, min(3 * flaw.repeats, MOST_REPEATS))
        return f"Report the honest score. To test the shift, pass --lockbox {repeats}."
    if flaw and flaw.outcome == "untested":
        return f"Report the honest score. A test takes --lockbox {USUAL_REPEATS}, and enough rows to hide."
    if not context.tried_all:
        return "Report the honest score. To see what other shortcuts would report, add --protocol all."
    if not one.optimism:
        return "No flaw can reach a learner without steps, search or seed. Give your whole pipeline."
    return "Report the honest score: the report ends with a methods paragraph to paste."


def _remedy(protocol: Protocol, facts: DataFacts) -> str:
    if protocol.ignore_groups:
        return f"keep {facts.groups} whole in the split (GroupKFold)"
    if protocol.ignore_time:
        return "split forwards in time (TimeSeriesSplit)"
    if protocol.before_split:
        return "cross-validate the whole Pipeline, with every step inside it"
    return "fix the seed beforehand" if protocol.seeds > 1 else "tune within each training set"


def _steps_across(report: Report) -> list[str]:
    analysis, kinds = report.analysis, report.kinds
    flattered = any(bias.flatters for bias in analysis.bias)
    honest_scores = f"Report the scores from {plain_protocol(REFERENCE)}"
    needed = [f.evidence["needed"] for f in analysis.findings if f.evidence.get("rule") in TOO_FEW]
    self_tuning = listed(sorted(report.context.self_tuning), most=2)
    steps = [
        (flattered, f"{honest_scores}, and base any claim on those."),
        ("mixed-protocols" in kinds, _SAME_PROTOCOL),
        (
            any(bias.outcome == "flatters unless tuned once" for bias in analysis.bias),
            f"{honest_scores}. To settle the bias, give the protocol its known name, such as median.",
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
        more = "more data" if report.on_splits else "more data sets"
        return f"Name no winner: that takes a larger difference, or {more}."
    if {column.protocol for column in report.analysis.columns} == {""}:
        return "Check how each method was tuned, and declare it in the header, as in “KRR (median)”."
    return "Report the wins that the test supports. The section “For a paper” words them."
