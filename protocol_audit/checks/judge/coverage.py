"""Chooses the sets of rows to probe, and tells a validation score beside a test score from a result."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from protocol_audit.checks.judge.blame import moved_inputs
from protocol_audit.checks.judge.comparison import Comparison, prediction_changes
from protocol_audit.checks.judge.probes import ScoredSet, all_sets, chosen_sets, is_helpers_fold
from protocol_audit.checks.judge.reported import Reading, Reported, is_average, share, union
from protocol_audit.checks.judge.trial import Hit, Trials, Verdict
from protocol_audit.checks.records import Rows, among, bits, known

LEAST_PROBED = 0.05
"""A pass needs probes of this share of the scored rows. Folds run the same code, so a few speak for the
rest, and at this share the limit of runs below still covers a walk forward of 400 steps."""
# Each set of rows costs at least one run: first for different scores, then for further folds.
_MOST_SETS, _MOST_FOLDS = 12, 20
_MOST_TESTS = _MOST_FURTHER = 3
# A loop may report one set of rows thousands of times. The last reports speak for the rest.
_LATEST_REPORTS = 20
# Folds of one split differ by a row or so. A test set this much smaller is not just another fold.
_MUCH_SMALLER = 1.5
_TEST = re.compile(r"(?<![a-z])test", re.IGNORECASE)
_VALIDATION = re.compile(r"(?<![a-z])(val(id\w*)?|dev|cv|train\w*)(?![a-z])", re.IGNORECASE)


def later_tests(
    reading: Reading, results: list[Reported], entry: Reported, hit: Hit | None = None
) -> Iterator[Reported]:
    """The scores, on other rows, of whatever this evaluation helped to choose."""
    own, rows = reading[entry.number], reading.rows(entry.number)
    if own.marked:
        return
    averages = {other.claim.scores for other in results if is_average(other.claim)}
    at_site = [n for n, e in enumerate(reading.trace.evaluations) if e.site == own.site]
    chosen_by = max(
        (reading[n].time for n in at_site if share(reading.rows(n), rows) > 0.9), default=own.time
    )
    for other in results:
        test, test_rows = reading[other.number], reading.rows(other.number)
        if test.predictions is None or not len(test_rows) or share(test_rows, rows):
            continue
        if any({entry.number, other.number} <= set(bits(mask)) for mask in averages):
            continue
        if share(test_rows, reading.fitted(own.models)) or _roles_are_reversed(entry, other):
            continue
        if test.time > chosen_by or (
            hit and Comparison(reading, other, hit.trace, test_rows, None).effect().status == "changed"
        ):
            yield other


def _roles_are_reversed(entry: Reported, other: Reported) -> bool:
    """Only the script's words can tell choosing on test rows from choosing on validation rows."""
    words, other_words = entry.claim.label, other.claim.label
    if entry.output.site == other.output.site and entry.output is not other.output:
        # One line reports each set in turn, and names the set only once.
        words, other_words = entry.output.text, other.output.text
    return bool(_TEST.search(words) and not _VALIDATION.search(words) and _VALIDATION.search(other_words))


def may_choose(reading: Reading, scored: ScoredSet) -> bool:
    """Whether the trace leaves room for a choice on these rows: a comparison, a rival or a search."""
    shown = {entry.number for entry in scored.members}
    last = reading[scored.members[-1].number]
    scoring = [n for n in range(len(reading.trace.evaluations)) if share(scored.rows, reading.rows(n))]
    mask = sum(1 << n for n in scoring)
    if not last.by_library or any(choice.scores & mask for choice in reading.trace.choices):
        return True
    for other in (reading[n] for n in scoring if n not in shown):
        is_same = other.predictions is not None and np.array_equal(other.labels.rows, last.labels.rows)
        if not is_same or prediction_changes(last, other).any():
            return True
    earlier = [fit for fit in reading.trace.fits if fit.time < last.time and not fit.by_helper]
    return any(share(scored.rows, union([fit.label_rows, fit.watched])) for fit in earlier)


class Coverage:
    """Probes one set of scored rows after another, and knows what share of them has been cleared."""

    def __init__(
        self,
        reading: Reading,
        results: list[Reported],
        pending: list[Reported],
        trials: Trials,
        within: Rows | None = None,
    ) -> None:
        """With `within`, only these of the scored rows are probed."""
        self.reading, self.results, self.trials = reading, results, trials
        self.cleared: list[tuple[ScoredSet, Verdict]] = []
        self.sets = all_sets(reading, pending)
        if within is not None:
            narrowed = (replace(scored, rows=scored.rows[among(scored.rows, within)]) for scored in self.sets)
            self.sets = [scored for scored in narrowed if len(scored.rows)]
        self._failed: set[tuple[object, ...]] = set()
        self._verdicts: dict[bytes, Verdict] = {}

    def failures(self) -> Iterator[tuple[ScoredSet, Verdict]]:
        """The sets of results that leak or cannot be verified. The others go to `cleared`."""
        if not self._clear_together(unless_suspect=True):
            yield from self._failures()
        if self._failed or self.share_probed() >= LEAST_PROBED or self._clear_together(unless_suspect=False):
            return
        left = [scored for scored in self._of_results() if scored.rows.tobytes() not in self._verdicts]
        needed = LEAST_PROBED * len(self.rows_scored()) - len(self.rows_probed())
        # Spread over the folds. If even the most that are allowed would not do, none is worth a run.
        count = int(np.ceil(needed / np.mean([len(scored.rows) for scored in left]))) if left else 0
        for at in np.linspace(0, len(left) - 1, count if count <= _MOST_FOLDS else 0).astype(int):
            if (verdict := self._judge(replace(left[at], thorough=False))).status not in ("clean", "moved"):
                yield left[at], verdict
                return

    def _of_results(self) -> list[ScoredSet]:
        kept = set(self.results)
        return [scored for scored in self.sets if kept.intersection(scored.members)]

    def rows_scored(self) -> Rows:
        return union(scored.rows for scored in self._of_results())

    def rows_probed(self) -> Rows:
        probed = union(self.trials.rows_compared(scored) for scored, _ in self.cleared)
        return np.intersect1d(probed, self.rows_scored(), assume_unique=True)

    def share_probed(self) -> float:
        return len(self.rows_probed()) / max(len(self.rows_scored()), 1)

    def _clear_together(self, unless_suspect: bool) -> bool:
        """One run can clear all folds of a library's cross-validation."""
        members = list(dict.fromkeys(entry for scored in self.sets for entry in scored.members))
        evaluations = [self.reading[entry.number] for entry in members]
        targets = {tuple(map(id, own.labels.columns)) for own in evaluations}
        if len(targets) != 1 or any(
            own.lagged or not is_helpers_fold(self.reading, own) for own in evaluations
        ):
            return False
        together = self._assessed(ScoredSet(union(scored.rows for scored in self.sets), members))
        if together.suspect and unless_suspect:
            return False
        if (verdict := self.trials.judge_together(together)).status == "clean":
            self.cleared.append((together, verdict))
        return verdict.status == "clean"

    def _assessed(self, scored: ScoredSet) -> ScoredSet:
        return replace(scored, suspect=may_choose(self.reading, scored))

    def _failures(self) -> Iterator[tuple[ScoredSet, Verdict]]:
        unmoved = []
        for scored in chosen_sets(self.reading, self.sets)[:_MOST_SETS]:
            places = {self.reading.place(entry) for entry in scored.members}
            if places <= self._failed:
                continue
            inner = self.cleared and not self._was_set_aside_first(scored.members[-1])
            if inner and all(
                self._stands_beside_a_test(entry) for entry in scored.members[-_LATEST_REPORTS:]
            ):
                self._set_aside(scored)
                continue
            verdict = self._judge(scored)
            if verdict.status == "clean":
                continue
            entry = verdict.hit.entry if verdict.hit else scored.members[-1]
            excused = self._stands_beside_a_test(entry, verdict)
            if excused and not self._was_set_aside_first(entry):
                self._set_aside(scored)
            elif verdict.status == "moved":
                unmoved.append((scored, verdict))
            else:
                verdict = replace(verdict, status="ambiguous") if excused else verdict
                self._failed |= places
                yield scored, verdict
                yield from self._further_leaks(scored, verdict)
        # A score on some of the rows, such as those of one class, is covered by a probe of all of them.
        for scored, verdict in unmoved:
            if not any(share(scored.rows, cleared.rows) == 1 for cleared, _ in self.cleared):
                self._failed |= {self.reading.place(entry) for entry in scored.members}
                yield scored, verdict

    def _further_leaks(self, scored: ScoredSet, verdict: Verdict) -> Iterator[tuple[ScoredSet, Verdict]]:
        """Other models that are scored on these rows may each have a leak of their own."""
        for _ in range(_MOST_FURTHER):
            if verdict.status != "leak" or verdict.hit is None:
                return
            members = [entry for entry in scored.members if not self._shares_cause(entry, verdict.hit)]
            if not members:
                return
            scored = replace(scored, members=members)
            verdict = self.trials.judge(self._assessed(scored))
            if verdict.hit and verdict.status == "leak":
                if self._stands_beside_a_test(verdict.hit.entry, verdict):
                    return
                yield scored, verdict

    def _shares_cause(self, entry: Reported, hit: Hit) -> bool:
        """Whether a score is shown with one that leaks, or rests on its model or on a step that it moved."""
        own, leaking = self.reading[entry.number], self.reading[hit.entry.number]
        if self.reading.place(entry) == self.reading.place(hit.entry) or own.models == leaking.models:
            return True
        return any(
            own.steps >> step.site & 1 for step in moved_inputs(self.reading.trace, hit.trace, leaking)
        )

    def _judge(self, scored: ScoredSet) -> Verdict:
        key = scored.rows.tobytes()
        if key not in self._verdicts:
            self._verdicts[key] = self.trials.judge(self._assessed(scored))
            if self._verdicts[key].status == "clean":
                self.cleared.append((scored, self._verdicts[key]))
        return self._verdicts[key]

    def _stands_beside_a_test(self, entry: Reported, verdict: Verdict | None = None) -> bool:
        """A test counts if it is sound. One with a leak of its own counts if it is much the smaller."""
        tests = set(later_tests(self.reading, self.results, entry, verdict.hit if verdict else None))
        if any(
            self.reading.place(test) in self._failed and self.reading.place(test) != self.reading.place(entry)
            for test in tests
        ):
            return True
        if any(tests.intersection(scored.members) for scored, _ in self.cleared):
            return True
        if verdict is None:
            return False
        for scored in [scored for scored in self.sets if tests.intersection(scored.members)][-_MOST_TESTS:]:
            status = self._judge(scored).status
            smaller = _MUCH_SMALLER * len(scored.rows) < len(self.reading.rows(entry.number))
            if status == "clean" or (status == "leak" and smaller and self._will_be_reported(scored)):
                return True
        return False

    def _was_set_aside_first(self, entry: Reported) -> bool:
        """Whether these rows were split off first, as test rows are, and the others only from the rest."""
        rows, splits = self.reading.rows(entry.number), self.reading.trace.splits
        rests = [known(rest) for rest, held in splits if np.array_equal(known(held), rows)]
        divided = any(np.array_equal(union(sides), rest) for rest in rests for sides in splits)
        return divided and not _VALIDATION.search(entry.claim.label)

    def _will_be_reported(self, scored: ScoredSet) -> bool:
        chosen = chosen_sets(self.reading, self.sets)[:_MOST_SETS]
        return any(other.rows is scored.rows for other in chosen)

    def _set_aside(self, scored: ScoredSet) -> None:
        """Drop from the results a score that is only shown beside them, with all its folds or batches."""
        tests = {self.reading.place(entry) for cleared, _ in self.cleared for entry in cleared.members}
        places = {self.reading.place(entry) for entry in scored.members} - tests
        dropped = set(scored.members)
        self.results = [e for e in self.results if e not in dropped and self.reading.place(e) not in places]
