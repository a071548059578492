"""Review a published study from what it states, without its data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from protocol_audit.engine.parallel import in_parallel
from protocol_audit.errors import AuditError
from protocol_audit.learners.steps import read_steps
from protocol_audit.protocols import Protocol, resolve_protocols
from protocol_audit.report.base import BaseResult, in_pyplot
from protocol_audit.report.document import Document
from protocol_audit.reviews import report
from protocol_audit.reviews.consistency import consistency_of
from protocol_audit.reviews.evidence import TRIALS, Evidence, Method, is_too_large, noise_of
from protocol_audit.reviews.intervals import intervals_of
from protocol_audit.reviews.paper import Paper, check_count, read_scheme, read_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TRIALS = 100_000
MOST_FEATURES = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Review(BaseResult):
    """What a paper's own figures say of its result. Scores are fractions, however they were printed."""

    _evidence: Evidence

    @property
    def possible(self) -> bool | None:
        """Whether the scores can hold together. None if that could not be decided."""
        return self._evidence.consistency.possible

    @property
    def conflicts(self) -> list[list[str]]:
        """The smallest sets of scores that cannot hold together."""
        return [[score.name for score in conflict] for conflict in self._evidence.consistency.conflicts]

    @property
    def scores(self) -> pd.DataFrame:
        """Each `metric` as `reported`, with its interval from `low` to `high`.

        Where noise was run, `noise_mean`, `noise_high`, `noise_p` and `noise_honest` say what it scores.
        """
        rows = []
        for score in self._document.data["review"]["scores"]:
            noise = {f"noise_{key}": value for key, value in (score["noise"] or {}).items()}
            rows.append(
                {"metric": score["metric"], "reported": score["reported"], **score["interval"], **noise}
            )
        return pd.DataFrame(rows)

    @property
    def paragraph(self) -> str:
        """A paragraph for a referee's report."""
        return report.paragraph(self._evidence)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the scores' intervals beside what noise scores, on `ax` or on a new pyplot figure."""
        chart = report.chart(self._evidence)
        if ax is None:
            return in_pyplot(chart.figure)
        chart.draw(ax)
        return ax

    def _build_document(self) -> Document:
        return report.document(self._evidence)


def review(
    positives: int,
    negatives: int,
    scores: Mapping[str, str | float] | Sequence[str],
    *,
    cv: int | str | None = None,
    features: int | None = None,
    subjects: int | None = None,
    steps: str | Sequence[str] = (),
    learner: Any = None,
    protocol: str | None = None,
    trials: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = True,
) -> Review:
    """Say whether a paper's scores are possible, how precise its size lets them be, and what noise scores.

    Args:
        positives: The rows of the positive class, before any oversampling.
        negatives: The rows of the other class.
        scores: The paper's scores by metric. Give them as text, such as ``"0.90"`` or ``"93.5%"``, to keep
            the precision with which they were printed.
        cv: The paper's splits: ``10``, ``"4x5"`` or ``"shuffle:30:0.25"``. Without it, the scores are those
            of one test set with these class sizes.
        features: The number of features, before any were selected. Noise is run only if it is given.
        subjects: The number of subjects, where each has several rows.
        steps: What stands in front of the learner, such as ``"select:20"``, ``"pca:10"`` or ``"oversample"``.
        learner: A built-in learner's name, or anything else that `audit` takes. By default, an RBF SVM.
        protocol: The protocol that the paper describes, such as ``"before-split"``. By default, nested CV.
        trials: How many sets of noise are drawn. By default, 40.
        jobs: Worker processes. By default, one for each core. Results do not depend on it.

    Examples:
        >>> found = review(38, 262, {"sensitivity": "0.95", "specificity": "0.93", "accuracy": "0.97"})
        >>> found.possible, found.conflicts
        (False, [['specificity', 'accuracy']])
    """
    method = Method(_protocol(protocol, subjects), tuple(map(str, read_steps(steps))), learner, features)
    paper = Paper(
        positives,
        negatives,
        read_scores(scores),
        read_scheme(cv),
        subjects,
        keeps_subjects_whole=subjects not in (None, positives + negatives)
        and not method.protocol.ignore_groups,
        scores_oversampled_rows="oversample" in method.steps and bool(method.protocol.before_split),
    )
    noise = None
    if features is None:
        _refuse_what_needs_features(learner=learner, trials=trials)
    else:
        check_count("--features", features, 1, MOST_FEATURES)
        trials = TRIALS if trials is None else trials
        check_count("--trials", trials, 2, MOST_TRIALS)
        if not is_too_large(paper, features):
            noise = noise_of(paper, method, trials, seed, in_parallel(jobs, progress))
    return Review(Evidence(paper, method, consistency_of(paper), intervals_of(paper), noise, seed))


def _protocol(name: str | None, subjects: int | None) -> Protocol:
    honest, *others = resolve_protocols([] if name is None else [name])
    if len(others) > 1:
        raise AuditError("A paper has one protocol. Join its flaws with +, as in before-split+tune-once.")
    protocol = others[0] if others else honest
    if protocol.ignore_groups and subjects is None:
        raise AuditError(
            f"The protocol {protocol.name} splits a subject's rows. Add --subjects with their number."
        )
    if protocol.ignore_time or protocol.select_on == "fresh-rows":
        raise AuditError(
            f"The protocol {protocol.name} cannot be run on noise. Leave it out, or use `run` on the data."
        )
    return protocol


def _refuse_what_needs_features(**given: Any) -> None:
    for name, value in given.items():
        if value is not None:
            raise AuditError(
                f"--{name} is for the run on noise, which needs --features. Add that, or leave it out."
            )
