"""What every part of the observer shares during one run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from protocol_audit.checks.records import Cut, Moment, Rows, RunPlan, Step, StepKind, Trace
from protocol_audit.checks.watch.op import Gate, Op
from protocol_audit.checks.watch.store import Store
from protocol_audit.checks.watch.tags import Tag
from protocol_audit.checks.watch.values import digest

# Loops repeat a site without end. These many turns cover the folds and candidates of usual scripts.
_STEPS_PER_SITE = 300
_CUTS_PER_SITE = 30
_MOST_FAULTS = 20


class State:
    def __init__(self, plan: RunPlan) -> None:
        self.plan = plan
        self.trace = Trace()
        self.store = Store()
        self.user_files: set[str] = set()
        self.gate = Gate()
        self.calls: Counter[str] = Counter()
        """The calls that the script's code holds, by name."""
        self.called: set[int] = set()
        """The sites of those that have run."""
        self.loops: list[list[int]] = []
        """For each running loop: its turn, and the scores that it runs over."""
        self.paused = False
        """Set inside library calls that are understood as a whole, such as a fit."""
        self.site = 0
        """The site of the running call."""
        self.running: Op | None = None
        """The library call that is being understood as a whole."""
        self.updates = 0
        """The gradient steps so far."""
        self.looped_over_data = False
        self.conditions: dict[int, Tag] | None = None
        """The summaries that a running comprehension or `apply` has looked at."""
        self.filled: dict[int, list[Any]] | None = None
        """The lists that a running loop over a file's lines appends to."""
        self.yielded: list[Tag] | None = None
        """The tags of what a generator yields, while a call consumes it."""
        self._time = 0
        self._moments: Counter[Moment] = Counter()
        self._steps: Counter[int] = Counter()
        self._cuts: Counter[int] = Counter()

    def now(self) -> int:
        self._time += 1
        return self._time

    @property
    def has_used_data(self) -> bool:
        """Whether the script has begun to use its data, so that new arrays may be copies of it."""
        return self.looped_over_data or any(fit.labels is not None for fit in self.trace.fits[:200])

    def note_conditions(self, tags: Iterable[Tag]) -> None:
        """Remember the summaries among these, if a comprehension or an `apply` is running."""
        if self.conditions is not None:
            self.conditions.update({id(tag): tag for tag in tags if tag.rows is None})

    def moment(self, site: int, purpose: int = 0) -> Moment:
        place = (site, purpose, *(loop[0] for loop in self.loops))
        self._moments[place] += 1
        return (*place, self._moments[place])

    def log_step(self, site: int, kind: StepKind, content: Any) -> int:
        """Returns the checksum of the content, or 0 once a site has been logged often enough."""
        self._steps[site] += 1
        if self._steps[site] > _STEPS_PER_SITE:
            return 0
        self.trace.steps.append(Step(site, self.now(), digest(content), kind))
        return self.trace.steps[-1].digest

    def log_cut(self, site: int, rows: Rows | None, by_library: bool = False, scores: int = 0) -> None:
        self._cuts[site] += 1
        if self.plan.recording is None and self._cuts[site] <= _CUTS_PER_SITE:
            self.trace.cuts.append(Cut(site, self.now(), rows, by_library, scores))

    @contextmanager
    def observing(self, site: int) -> Iterator[None]:
        """Wraps the observer's own work, which must never break the script: a failure is noted instead.

        Looking at a value can run the script's code, which is not watched meanwhile.
        """
        was_paused, self.paused = self.paused, True
        try:
            yield
        except Exception as error:
            if len(self.trace.faults) < _MOST_FAULTS:
                self.trace.faults.append((self.trace.sites[site], repr(error)[:200]))
        finally:
            self.paused = was_paused
