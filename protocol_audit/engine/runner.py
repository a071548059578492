"""Runs the tasks of every cell, and stores each outcome as it arrives."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from protocol_audit.engine.cells import Cell
from protocol_audit.engine.failures import describe_failures
from protocol_audit.engine.forms import Form
from protocol_audit.engine.outcomes import Failure, Outcome
from protocol_audit.engine.parallel import progress_bar
from protocol_audit.engine.store import Store
from protocol_audit.engine.tasks import Task
from protocol_audit.engine.workers import Executor
from protocol_audit.errors import AuditError
from protocol_audit.searches.fingerprint import unchanged_code

Job = tuple[Cell, Task]


@dataclass(eq=False)
class Runner:
    """One run's work. `say` is given a sentence on what was found in the store."""

    executor: Executor
    store: Store
    progress: bool = True
    say: Callable[[str], None] = lambda message: None
    _cells: set[Cell] = field(default_factory=set, init=False)
    _forms: dict[str, Form] = field(default_factory=dict, init=False)

    def carry_out(self, cells: Sequence[Cell], keep_going: bool = False) -> None:
        """Finish every task that the cells lack. Unless told to keep going, raise if any failed."""
        audited = [cell for cell in cells if cell.role == "audited"]
        trials: list[Job] = [(cell, cell.selections()[0]) for cell in audited]
        selections: list[Job] = [(cell, task) for cell in cells for task in cell.selections()]
        if keep_going:
            self.run([*trials, *selections], "Selections")
        elif not self.run(selections, "Selections", trials):
            raise AuditError(
                "The trial on each data set's first split failed, so the long run did not start.\n"
                f"{describe_failures(audited)}\nMend these, or pass --keep-going to leave out what fails."
            )
        self.run([(cell, task) for cell in cells for task in cell.fits()], "Fits")
        if troubled := [cell for cell in cells if cell.failures]:
            for cell in troubled:
                cell.replace_unfittable()
            self.run([(cell, task) for cell in troubled for task in cell.fits()], "Fits")
        if not keep_going and (failures := describe_failures(audited)):
            raise AuditError(
                f"Some of the work failed, so there is no report.\n{failures}\nMend the cause and run the"
                " same command again, or add --keep-going to leave these splits out for every method."
            )

    def run(self, jobs: Sequence[Job], description: str, trials: Sequence[Job] = ()) -> bool:
        """Run what is not yet done, the trials first. If one of those fails, stop and return False."""
        self._restore([*trials, *jobs])
        on_trial = set(filter(_is_open, trials))
        waiting = deque(filter(_is_open, dict.fromkeys([*trials, *jobs])))
        # Workers that no trial needs may start on the rest, with one task each.
        held_back = max(len(waiting) - len(on_trial) - self.executor.workers + 1, 0)
        running: dict[Future[Outcome | Failure], Job] = {}
        passed = True
        with progress_bar(len(waiting), description, self.progress) as bar:
            while on_trial or (passed and (waiting or running)):
                must_wait = held_back if on_trial else 0
                while len(waiting) > must_wait and len(running) < self.executor.backlog:
                    job = waiting.popleft()
                    running[self.executor.submit(*job, self._forms.get(job[0].key))] = job
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    if self._strayed(job[0], future.result()):
                        waiting.appendleft(job)
                        continue
                    if not self._record(*job, future.result()) and job in on_trial:
                        passed = False
                    on_trial.discard(job)
                    bar.update()
        return passed

    def _strayed(self, cell: Cell, result: Outcome | Failure) -> bool:
        """Whether a task that began before the form was settled took another. The first to end settles it."""
        return isinstance(result, Outcome) and self._forms.setdefault(cell.key, result.form) != result.form

    def _restore(self, jobs: Sequence[Job]) -> None:
        """Hands each cell that is new to this run those of its stored outcomes that can be trusted."""
        jobs = [(cell, task) for cell, task in jobs if cell not in self._cells]
        cells = list(dict.fromkeys(cell for cell, _ in jobs))
        self._cells.update(cells)
        n_damaged = self.store.n_damaged
        stored = {key: self.store.outcomes(key) for key in {cell.key for cell in cells}}
        if n_damaged := self.store.n_damaged - n_damaged:
            self.say(f"{n_damaged:,} stored results are damaged, and are computed again. The rest are kept.")
        if not any(stored.values()):
            return
        is_unchanged = unchanged_code()
        for key, outcomes in stored.items():
            stored[key] = {task: outcome for task, outcome in outcomes.items() if is_unchanged(outcome.code)}

        agreement = self._spot_check([job for job in jobs if job[0].key not in self._forms], stored)
        for key in self._distrusted(cells, agreement):
            stored[key] = {}
        for cell in cells:
            cell.outcomes.update(stored[cell.key])
        if n_stored := sum(task.key in cell.outcomes for cell in cells for task in cell.tasks()):
            self.say(f"{n_stored:,} selections and fits are already stored.")

    def _distrusted(self, cells: Sequence[Cell], agreement: Mapping[Cell, bool | None]) -> set[str]:
        """The keys of the cells whose stored outcomes cannot be used. Those that are wrong are forgotten."""
        changed = dict.fromkeys(cell.name for cell, agrees in agreement.items() if agrees is False)
        for name in changed:
            self.say(f"{name} no longer gives the result that is stored for it, so it starts afresh.")
        wrong = {cell.key for cell in cells if cell.name in changed}
        for key in wrong:
            self.store.forget(key)
        # What could not be checked stays in the store, since the failure may pass.
        return wrong | {cell.key for cell, agrees in agreement.items() if agrees is None}

    def _spot_check(
        self, jobs: Sequence[Job], stored: dict[str, dict[str, Outcome]]
    ) -> dict[Cell, bool | None]:
        """Does one stored task of each learner on each data set again, and says whether it gives the same.

        No list of what a fit depends on is complete: it may read a file or an environment variable. The
        oldest task is taken, as the likeliest to be stale. The answer is None if it now fails.
        """
        wanted = {(cell.key, task.key): (cell, task) for cell, task in jobs}
        checks = []
        for key, outcomes in stored.items():
            if oldest := next((task for task in outcomes if (key, task) in wanted), None):
                cell, task = wanted[key, oldest]
                checks.append((cell, outcomes[oldest], self.executor.submit(cell, task, None)))
        agreement: dict[Cell, bool | None] = {}
        with progress_bar(len(checks), "Spot checks", self.progress) as bar:
            for cell, before, future in checks:
                agreement[cell] = None
                if isinstance(now := future.result(), Outcome):
                    self._forms[cell.key] = now.form
                    agreement[cell] = now.agrees_with(before)
                bar.update()
        return agreement

    def _record(self, cell: Cell, task: Task, result: Outcome | Failure) -> bool:
        if isinstance(result, Failure):
            cell.failures[task.key] = result  # not stored: the next run tries again
            return False
        cell.outcomes[task.key] = result
        self.store.add(cell.key, task.key, result)
        return True


def _is_open(job: Job) -> bool:
    cell, task = job
    return task.key not in cell.outcomes and task.key not in cell.failures
