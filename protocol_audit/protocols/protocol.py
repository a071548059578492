"""A way of choosing hyperparameters and reporting a score."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from protocol_audit.errors import AuditError, suggest

SelectOn = Literal["own-training", "first-splits", "all-rows", "holdout", "fresh-rows"]
ValidateOn = Literal["inner", "test"]
Combine = Literal["median", "mode", "best"]
Report = Literal["test-score", "selection-score"]

STEADY_SELECTIONS = 5
MOST_REPEATS = 1000

_CHOICES = {"select_on": SelectOn, "validate_on": ValidateOn, "combine": Combine, "report": Report}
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
    def description(self) -> str:
        """The protocol in plain sentences."""
        count = f"{self.selections} " * (self.selections > 1)
        plural = "s" * (self.selections > 1)
        shares = f"{100 * (1 - self.holdout):g}/{100 * self.holdout:g}"
        rows = {
            "own-training": "in every split, on its training rows",
            "first-splits": f"on the training rows of the first {count}split{plural}",
            "all-rows": "once, on all the rows",
            "holdout": f"on {count or 'one '}random {shares} split{plural} of the rows",
            "fresh-rows": f"on {count or 'one '}newly generated training set{plural}",
        }[self.select_on]
        text = f"Hyperparameters are selected {rows}"
        if self.validate_on == "test":
            text += ", by their score on the test side"
        if self.shares_selections:
            shared = _COMBINED[self.combine] if self.selections > 1 else "that choice"
            text += f", and {shared} is used on every split"
        if self.report == "selection-score":
            return f"{text}. The score that won the search is reported."
        if self.seeds > 1:
            return f"{text}. The best test score of {self.seeds} seeds is reported."
        return f"{text}."

    def _problem(self) -> str | None:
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
        return None
