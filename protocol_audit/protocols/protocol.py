"""A way of splitting rows, choosing hyperparameters and reporting a score."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, get_args

from protocol_audit.errors import AuditError, suggest
from protocol_audit.scores import STEADY_SELECTIONS

SelectOn = Literal["own-training", "first-splits", "all-rows", "holdout", "fresh-rows"]
ValidateOn = Literal["inner", "test"]
Combine = Literal["median", "mode", "best"]
Report = Literal["test-score", "selection-score"]
ThresholdOn = Literal["training", "test"]

MOST_REPEATS = 1000

_CHOICES = {
    "select_on": SelectOn,
    "validate_on": ValidateOn,
    "combine": Combine,
    "report": Report,
    "threshold_on": ThresholdOn,
}
_COMBINED = {
    "median": "each hyperparameter's median",
    "mode": "the commonest choice",
    "best": "the choice that scored best",
}


@dataclass(frozen=True)
class Protocol:
    """Which rows select, how selections combine, and what is reported. The defaults are the honest protocol.

    Parameters
    ----------
    name
        As it appears in the report.
    select_on
        ``"own-training"``: every split selects on its own training rows. The others select beforehand, and
        use the result on every split: on the training rows of the ``"first-splits"``, on ``"all-rows"``, on
        the training side of a random ``"holdout"`` split, or on newly generated ``"fresh-rows"``.
    selections
        How many first splits, hold-out splits or fresh samples select.
    validate_on
        What judges a candidate: the search's own ``"inner"`` criterion, or the ``"test"`` side of the split.
    holdout
        The share of the rows on the test side of a hold-out split.
    combine
        How several selections become one: ``"median"``, ``"mode"`` or ``"best"``.
    report
        The ``"test-score"`` of a fit on each split, or the ``"selection-score"`` that won the search.
    seeds
        Fit with this many seeds on each split, and report the best test score.
    before_split
        True fits the data set's preparation and every step of a pipeline but the last on all the rows, and
        splits the result. A step's name does so up to and including that step.
    ignore_groups, ignore_time
        Split the rows at random, where the honest protocol keeps groups whole or runs forwards in time.
    threshold_on
        ``"test"`` picks a classifier's decision threshold on the rows that score it. The audit's other
        protocols then pick theirs within the ``"training"`` rows. In any other audit, models keep their own.

    Examples
    --------
    >>> Protocol("Rätsch", select_on="first-splits", selections=5).shares_selections
    True
    """

    name: str
    _: KW_ONLY
    select_on: SelectOn = "own-training"
    selections: int = 1
    validate_on: ValidateOn = "inner"
    holdout: float = 0.5
    combine: Combine = "median"
    report: Report = "test-score"
    seeds: int = 1
    before_split: bool | str = False
    ignore_groups: bool = False
    ignore_time: bool = False
    threshold_on: ThresholdOn = "training"

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise AuditError(f"Protocol {self.name!r}: {problem}")

    @property
    def shares_selections(self) -> bool:
        """Whether every split uses the same hyperparameters."""
        return self.select_on != "own-training"

    @property
    def rests_on_one_draw(self) -> bool:
        """Whether so few selections are shared that their luck skews the protocol's bias."""
        return self.shares_selections and self.selections < STEADY_SELECTIONS

    @property
    def flatters_by_construction(self) -> bool:
        """Whether its only flaw is to report the best of several test scores: then its shift is its bias."""
        picks_on_test = self.seeds > 1 or self.validate_on == "test"
        return picks_on_test and replace(self, seeds=1, validate_on="inner") == Protocol(self.name)

    @property
    def changes_rows(self) -> bool:
        """Whether it splits or prepares the rows in another way, which can move any learner's score."""
        return bool(self.before_split or self.ignore_groups or self.ignore_time)

    @property
    def changes_selection(self) -> bool:
        """Whether it tunes in another way, which can move only the score of a search."""
        return self.shares_selections or self.validate_on == "test" or self.report == "selection-score"

    @property
    def description(self) -> str:
        """The protocol in plain sentences."""
        sentences = []
        if ignored := [noun for noun in ("groups", "time") if getattr(self, f"ignore_{noun}")]:
            sentences.append(f"Rows are split at random, whatever their {' or '.join(ignored)}.")
        if self.before_split:
            steps = (
                "every step but the last"
                if self.before_split is True
                else f"the steps up to {self.before_split}"
            )
            sentences.append(f"The preparation and {steps} are fitted on all the rows, before the split.")
        if self.changes_selection or not self.changes_rows:
            sentences.append(self._describe_selection())
        if self.threshold_on == "test":
            sentences.append("The decision threshold is the one that does best on each split's test rows.")
        if self.report == "selection-score":
            sentences.append("The score that won the search is reported.")
        if self.seeds > 1:
            sentences.append(f"The best test score of {self.seeds} seeds is reported.")
        return " ".join(sentences)

    def _describe_selection(self) -> str:
        several = self.selections > 1
        count, s = (str(self.selections), "s") if several else ("one", "")
        first = f"first {count} splits" if several else "first split"
        shares = f"{100 * (1 - self.holdout):g}/{100 * self.holdout:g}"
        rows = {
            "own-training": "in every split, on its training rows",
            "first-splits": f"on the training rows of the {first}",
            "all-rows": "once, on all the rows",
            "holdout": f"on {count} random {shares} split{s} of the rows",
            "fresh-rows": f"on {count} newly generated training set{s}",
        }[self.select_on]
        text = f"Hyperparameters are selected {rows}"
        if self.validate_on == "test":
            text += ", by their score on the test side"
        if self.shares_selections:
            shared = _COMBINED[self.combine] if several else "that choice"
            text += f", and {shared} is used on every split"
        return f"{text}."

    def _problem(self) -> str | None:
        return self._bad_value() or self._conflict()

    def _bad_value(self) -> str | None:
        if not isinstance(self.name, str) or not self.name.strip() or set("()") & set(self.name):
            return "name must be text without brackets, since reports write METHOD (name)."
        for key, literal in _CHOICES.items():
            if (value := getattr(self, key)) not in get_args(literal):
                return f"{key} cannot be {value!r}. {suggest(str(value), get_args(literal))}"
        for key in ("selections", "seeds"):
            if not isinstance(value := getattr(self, key), int) or not 1 <= value <= MOST_REPEATS:
                return f"{key} is {value!r}. It must be a whole number from 1 to {MOST_REPEATS}."
        if not isinstance(self.holdout, float) or not 0 < self.holdout < 1:
            return f"holdout is {self.holdout!r}. It must be a share between 0 and 1, such as 0.5."
        if not isinstance(self.before_split, bool | str) or self.before_split == "":
            return f"before_split is {self.before_split!r}. Give True, or the name of a pipeline's step."
        return None

    def _conflict(self) -> str | None:
        """Between fields that are each valid."""
        if self.select_on == "fresh-rows" and self.changes_rows:
            return "fresh rows are in no split, so no flaw of the split can reach them. Audit the two apart."
        if self.selections > 1 and self.select_on in ("own-training", "all-rows"):
            return (
                f"{self.select_on!r} makes one selection. For {self.selections}, set select_on to"
                " 'first-splits'."
            )
        if self.holdout != Protocol.holdout and self.select_on != "holdout":
            return "holdout has no effect unless select_on is 'holdout'. Set that, or leave holdout out."
        if self.validate_on == "test" and self.select_on in ("all-rows", "fresh-rows"):
            return f"{self.select_on!r} has no test side to validate on. Set select_on to 'holdout'."
        if self.report == "selection-score" and max(self.seeds, self.selections) > 1:
            return "a selection score comes from one search. Leave out seeds and selections."
        if self.report == "selection-score" and self.threshold_on == "test":
            return "a selection score has no test rows to pick a threshold on. Audit the two apart."
        return None
