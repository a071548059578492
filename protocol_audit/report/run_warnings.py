"""What a run warns of, in words: odd splits, failures, and what the learners themselves said.

Each such finding names its `rule` in its evidence, beside the facts that the rule's sentence needs.
"""

import re
import shlex
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from protocol_audit.findings import Finding
from protocol_audit.report.wording import count, listed, sentences, share

Facts = Mapping[str, Any]

# For the rules whose facts fit a sentence as they are.
_SENTENCES = {
    "unseen-class": "{dataset}: {n_affected} of its {n_splits} splits test on a class that they do not train "
    "on. Merge or remove the rarest classes.",
    "rows-on-both-sides": "{dataset}: {n_affected} of its {n_splits} splits have rows on both sides (up to "
    "{most_rows}), so even the internal protocol tests on rows that it trained on. Mend the splits.",
    "groups-on-both-sides": "{dataset}: {n_affected} of its {n_splits} splits have a group on both sides, "
    "which flatters every protocol. Use a splitter that keeps groups whole.",
    "unknown-order": "{dataset}: its splits run forwards through the rows as they stand, and nothing shows "
    "that these are in order of time. Name the column of times with --time.",
    "inner-folds": "The search of {method} ignores the {ignored} in its own folds. Its score is still"
    " honest, but it may pick settings that suit a leak. Add --inner-cv match.",
    "fixed-inner-folds": "The search of {method} ignores the {ignored}, and has no folds to replace. Its"
    " score is still honest, but it may pick settings that suit a leak.",
    "no-lockbox": "No protocol could be tested on {dataset}: {reason}.",
    "method-left-out": "{method} failed on every split, and is left out.",
    "dataset-left-out": "{dataset} is left out, since each of its splits failed for some method.",
}


def with_messages(findings: Iterable[Finding]) -> list[Finding]:
    """The findings, with words for those that have none yet."""
    return [
        finding if finding.message else replace(finding, message=_message(finding.evidence))
        for finding in findings
    ]


def warnings_of(findings: Iterable[Finding], caveats: Iterable[str] = ()) -> list[str]:
    """Every warning once: what holds alike for several methods or data sets takes one line."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        if finding.kind == "warning":
            groups.setdefault(_likeness(finding), []).append(finding)
    return list(dict.fromkeys([*caveats, *map(_merged, groups.values())]))


def _likeness(finding: Finding) -> Hashable:
    facts = finding.evidence
    if facts.get("rule") == "learner-warning":
        return facts["rule"], re.sub(r"\d[\d.e+-]*", "#", facts["warning"])
    if "rule" in facts and ("method" in facts or "dataset" in facts):
        return facts["rule"], facts.get("reason"), facts.get("unreachable")
    return finding.message


def _merged(alike: Sequence[Finding]) -> str:
    first, *others = alike
    if first.evidence.get("rule") == "learner-warning":
        return _learner_warning([finding.evidence for finding in alike])
    names = list(dict.fromkeys(_concerns(f.evidence) for f in others if f.message != first.message))
    return sentences(first.message, f"Likewise for {listed(names, most=2)}." if names else "")


def _concerns(facts: Facts) -> str:
    return " on ".join(facts[key] for key in ("method", "dataset") if key in facts)


def _message(facts: Facts) -> str:
    match facts["rule"]:
        case "repeated-splits":
            return _repeated_splits(facts["datasets"])
        case "duplicate-rows":
            return (
                f"{facts['dataset']}: {share(facts['share'])} of test rows have a duplicate among their "
                "training rows, which flatters every protocol. Remove the duplicates, or keep them together "
                "with --groups."
            )
        case "rests-on-column":
            return (
                f"The score rests on one column, {facts['column']!r}: a quick probe, which is not your "
                f"learner, scores {facts['with_column']:.2f} with it and {facts['without_column']:.2f} "
                "without, where 1 is perfect and 0 is guessing."
            )
        case "likely-groups":
            return _likely_groups(facts)
        case "failed":
            under = f" under {facts['under']}" if facts.get("under") else ""
            return (
                f"{facts['method']} failed on {facts['dataset']}{under}, {listed(facts['failed'])}: "
                f"{facts['reason'].rstrip('.')}.{facts.get('advice', '')}"
            )
        case "lost-repeats":
            return (
                f"{facts['method']} failed in {facts['repeats']} of the repeats that test for optimism, "
                f"which are left out: {facts['reason'].rstrip('.')}."
            )
        case "splits-left-out":
            numbers = [str(number) for number in facts["splits"]]
            noun, verb = ("Split", "is") if len(numbers) == 1 else ("Splits", "are")
            return (
                f"{noun} {listed(numbers)} of {facts['dataset']} failed, and {verb} left out for every "
                "method and protocol."
            )
        case "self-tuning":
            return _self_tuning(facts)
        case "stand-in":
            return (
                f"{facts['method']}: the median of its selections could not be fitted on "
                f"{listed(facts['datasets'])}, so the selection that agrees most with the others was used."
            )
        case "learner-warning":
            return _learner_warning([facts])
        case "rarer-warnings":
            kinds = count(len(facts["warnings"]), "rarer kind")
            return f"{facts['method']} gave {kinds} of warning too, which report.json lists."
        case rule:
            return _SENTENCES[rule].format_map(facts)


def _repeated_splits(datasets: Mapping[str, Facts]) -> str:
    name, facts = next(iter(datasets.items()))
    repeat, original = facts["example"]
    where = f" in {count(len(datasets), 'data set')}" if len(datasets) > 1 else ""
    return (
        f"Some splits are repeated{where}: {name} has {facts['n_distinct']} distinct of {facts['n_splits']} "
        f"(split {repeat} repeats split {original}). All are kept, so standard errors are a little too small."
    )


def _likely_groups(facts: Facts) -> str:
    feature = facts["feature"]
    fix = f"--groups {shlex.quote(feature)}" if facts["has_name"] else "it as groups (--groups)"
    return (
        f"{facts['dataset']}: the feature {feature!r} looks like an identifier of {facts['n_groups']:,} "
        f"groups, which the splits put on both sides. To score on new groups, give {fix}."
    )


def _self_tuning(facts: Facts) -> str:
    if facts["unreachable"]:
        extent = "No flaw of tuning was tried on it, and its bias was not measured."
    else:
        extent = "Only its outer search was audited, and that part's bias was not measured."
    return (
        f"{facts['method']} tunes itself in {listed(facts['tunes_itself'])}, where no protocol can reach. "
        f"{extent} To audit it, list those hyperparameters in a search such as GridSearchCV."
    )


def _learner_warning(alike: Sequence[Facts]) -> str:
    """The learner's own text, then who gave it, how often and where."""
    times = sum((Counter(facts["datasets"]) for facts in alike), Counter[str]())
    methods = listed([facts["method"] for facts in alike], most=2)
    where = next(iter(times)) if len(times) == 1 else count(len(times), "data set")
    n_fits = sum(facts["n_fits"] for facts in alike)
    return f"{alike[0]['warning'].rstrip('.')} ({methods}; {times.total():,} of {n_fits:,} fits, on {where})."
