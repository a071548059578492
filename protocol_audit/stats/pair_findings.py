"""Each pair's verdict as a finding, most important first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from protocol_audit.findings import Finding
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.bias_messages import BiasWords
from protocol_audit.stats.bias_results import Bias, BreakEven
from protocol_audit.stats.break_even_messages import unlike_protocols
from protocol_audit.stats.results import Comparison, Pair
from protocol_audit.stats.table import Key, Table
from protocol_audit.stats.verdicts import Judge
from protocol_audit.stats.wording import firmness_sentence, p_value, sentences

IMPORTANCE = ("spurious", "masked", "mixed-protocols", "fragile", "confirmed")
MOST_OF_A_KIND = 500


@dataclass(frozen=True)
class Narrator:
    """`biases` are by the audited column's label."""

    table: Table
    judge: Judge
    comparisons: Sequence[Comparison]
    biases: Mapping[str, Bias]
    break_even: Sequence[BreakEven]

    @cached_property
    def keys(self) -> dict[str, Key]:
        return {key.label: key for key in self.table.keys if not key.averaged}

    @cached_property
    def _honest_pairs(self) -> dict[frozenset[str], Pair]:
        return {frozenset((pair.better, pair.worse)): pair for pair in self.comparisons[0].pairs}

    @cached_property
    def _break_evens(self) -> dict[tuple[str, str], BreakEven]:
        return {(item.better, item.worse): item for item in self.break_even}

    def findings(self) -> tuple[list[Finding], Counter[str]]:
        """The findings, and how many of each kind were left out for number. Every flag is kept."""
        judged = [(within, pair) for within in self.comparisons for pair in within.pairs if pair.verdict]
        judged = [(within, pair) for within, pair in judged if not self._repeats(within)]
        judged.sort(key=lambda item: self._importance(*item))
        findings: list[Finding] = []
        counts: Counter[str] = Counter()
        for within, pair in judged:
            kind = str(pair.verdict)
            counts[kind] += 1
            if kind in ("spurious", "masked") or counts[kind] <= MOST_OF_A_KIND:
                findings.append(self.finding(within, pair))
        return findings, counts - Counter(finding.kind for finding in findings)

    def _repeats(self, within: Comparison) -> bool:
        """Whether this is the reference over again, beside a comparison with every method audited."""
        if (
            within.role != "one"
            or not self.biases[Key(str(within.method), str(within.protocol)).label].unchanged
        ):
            return False
        return within.protocol in self._audited_together

    @cached_property
    def _audited_together(self) -> set[str | None]:
        return {within.protocol for within in self.comparisons if within.role == "all"}

    def _importance(self, within: Comparison, pair: Pair) -> tuple[float, ...]:
        break_even = self._break_evens.get((pair.better, pair.worse))
        return (
            IMPORTANCE.index(str(pair.verdict)),
            pair.better not in self.biases and pair.worse not in self.biases and within.role != "reference",
            break_even is None,
            not (break_even and break_even.at_risk),
            # What holds with every method under the protocol is the plainest thing to confirm.
            within.role != ("all" if pair.verdict == "confirmed" else "one"),
            within.role == "self",
            within.ranks[pair.better],
        )

    def finding(self, within: Comparison, pair: Pair) -> Finding:
        assert pair.verdict is not None
        subject = "The win" if pair.verdict == "mixed-protocols" else "This verdict"
        return Finding(
            kind=pair.verdict,
            message=sentences(self._explain(within, pair), firmness_sentence(pair.firmness, subject)),
            comparison=within.id,
            protocol=within.protocol or self.keys[pair.better].protocol or None,
            better=pair.better,
            worse=pair.worse,
            evidence=self._evidence(within, pair),
        )

    def describe_test(self, within: Comparison, pair: Pair) -> str:
        """The test that decided a pair, and its p-value."""
        alpha = self.judge.alpha
        if within.friedman and not within.friedman.rejects:
            return f"Friedman {p_value(within.friedman.p, alpha)}"
        if within.test == "nemenyi":
            return f"Nemenyi {p_value(pair.p, alpha)}"
        corrected = pair.p != pair.wilcoxon_p or len(within.ranks) > 2
        return f"Wilcoxon{'–Holm' * corrected} {p_value(pair.p, alpha)}"

    def _honest(self, within: Comparison, pair: Pair) -> Pair:
        return self._honest_pairs[
            frozenset(within.counterparts[label] for label in (pair.better, pair.worse))
        ]

    def _explain(self, within: Comparison, pair: Pair) -> str:
        better, worse = pair.better, pair.worse
        if within.role == "self":
            if pair.verdict == "fragile":
                return self.biases[worse].message
            same = f"{better} beats {worse}, which is the same method: only the protocol differs."
            return sentences(same, self.biases[better].message)
        beats = f"{better} beats {worse} ({self.describe_test(within, pair)})"
        if pair.verdict == "mixed-protocols":
            break_even = self._break_evens.get((better, worse)) if within.role == "reference" else None
            return sentences(
                f"{beats}.",
                unlike_protocols(self.keys[better], self.keys[worse]),
                break_even.message if break_even else "",
            )
        honest = self._honest(within, pair)
        honestly = self.describe_test(self.comparisons[0], honest)
        if better not in self.biases and worse not in self.biases:
            return self._bystanders(within, pair, honestly)
        audited = [self.keys[label].method for label in (better, worse) if label in self.biases]
        under = f"with {audited[0] if len(audited) == 1 else 'both'} under {REFERENCE}"
        if pair.verdict == "confirmed":
            return f"{beats}, and still does {under} ({honestly})."
        if pair.significant:
            instead = "the opposite holds" if honest.significant else "the difference is not significant"
            lead, lifted, other = f"{beats}, but {under} {instead} ({honestly}).", better, worse
        else:
            lead = (
                f"{honest.better} beats {honest.worse} ({honestly}), but {better} and {worse} do not differ "
                f"significantly ({self.describe_test(within, pair)})."
            )
            lifted, other = worse, better
        if pair.verdict == "fragile":
            return sentences(lead, self._why_fragile(lifted, other))
        bias = self.biases[lifted]
        size = BiasWords(bias, self.table, self.judge.alpha).size()
        flatters = f"The {bias.protocol} protocol flatters {bias.method} by {size}"
        if other in self.biases and not self.biases[other].unchanged:
            flatters += f", significantly more than {self.keys[other].method}"
        return f"{lead} {flatters}{', and so hides a real difference' * (pair.verdict == 'masked')}."

    def _bystanders(self, within: Comparison, pair: Pair, honestly: str) -> str:
        names, test = f"{pair.better} beats {pair.worse}", self.describe_test(within, pair)
        here, there = f'in "{within.name}" ({test})', f"in the reference comparison ({honestly})"
        if pair.verdict == "confirmed":
            return f"{names} {here}, as it does {there}."
        holds, fails = (here, there) if pair.significant else (there, here)
        return f"{names} {holds}, but not {fails}. Neither one's scores changed: the other columns did."

    def _why_fragile(self, lifted: str, other: str) -> str:
        method, rival = self.keys[lifted].method, self.keys[other].method
        bias, theirs = self.biases.get(lifted), self.biases.get(other)
        if (
            theirs
            and theirs.holm_p <= self.judge.alpha
            and not theirs.flatters
            and not (bias and bias.flatters)
        ):
            return f"The protocol makes {rival} score worse, and is not shown to flatter {method}."
        if bias is None or bias.unchanged:
            reason = f"the scores of {method} did not change"
        elif not bias.testable:
            reason = f"there are too few data sets to test whether the protocol flatters {method}"
        elif not bias.flatters:
            reason = f"there is no evidence that the protocol flatters {method}"
        else:
            reason = f"the protocol does not flatter {method} significantly more than {rival}"
        return f"The change is not put down to flattery, because {reason}."

    def _evidence(self, within: Comparison, pair: Pair) -> dict[str, Any]:
        evidence: dict[str, Any] = {
            "test": within.test,
            "p": pair.p,
            "significant": pair.significant,
            "rank_gap": pair.rank_gap,
            "mean_difference": pair.mean_difference,
        }
        if within.role not in ("self", "reference"):
            honest = self._honest(within, pair)
            evidence |= {"reference_p": honest.p, "reference_significant": honest.significant}
        sides = [label for label in (pair.better, pair.worse) if label in self.biases]
        if sides:
            evidence["bias"] = {label: bias_evidence(self.biases[label]) for label in sides}
        if len(sides) == 2:
            numbers = [list(self.biases).index(label) for label in sides]
            evidence["shift_p"] = float(self.judge.shift(*self.judge.biases[0, numbers]).p)
        if within.role == "reference" and (item := self._break_evens.get((pair.better, pair.worse))):
            evidence |= {"break_even": item.bias, "at_risk": item.at_risk}
        if pair.firmness:
            hinges = pair.firmness.hinges_on
            evidence["firmness"] = asdict(pair.firmness) | {
                "hinges_on": None if hinges is None else [*hinges]
            }
        return evidence


def bias_evidence(bias: Bias) -> dict[str, Any]:
    interval = bias.interval and [bias.interval.low, bias.interval.high]
    return {"mean": bias.mean, "interval": interval, "p": bias.p, "holm_p": bias.holm_p}
