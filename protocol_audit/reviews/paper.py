"""What a paper states: its class sizes, its splits and its scores as they were printed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral

from protocol_audit.datasets.splitting import FOLDS, SHUFFLE
from protocol_audit.errors import AuditError, suggest
from protocol_audit.metrics import Definition, meaning_of

AUC = "roc_auc"
METRICS = (
    *("accuracy", "error", "balanced_accuracy", "sensitivity", "specificity"),
    *("ppv", "npv", "f1", "mcc", AUC),
)
MOST_ROWS = 1_000_000
MOST_SPLITS = 10_000

_NUMBER = re.compile(r"(-?(?:\d+\.?\d*|\.\d+))\s*(%?)")
# Scores that were computed in single precision are off by up to this much.
_FLOATING_POINT_ERROR = 1e-7


@dataclass(frozen=True)
class Score:
    """A reported score. `value` is always a fraction, and `step` is what its last digit is worth."""

    name: str
    metric: Definition
    text: str
    value: float
    step: float
    in_percent: bool

    @property
    def limits(self) -> tuple[float, float]:
        """The true scores that would be printed like this one, whether they were rounded or cut off."""
        # Cutting off digits lowers a positive score. It can move a negative one either way.
        below = self.step if self.text.startswith("-") or self.value <= 0 else self.step / 2
        return self.value - below - _FLOATING_POINT_ERROR, self.value + self.step + _FLOATING_POINT_ERROR


@dataclass(frozen=True)
class Scheme:
    """How rows were scored: in `repeats` rounds of `folds` folds, or of one random `test_share`."""

    text: str
    repeats: int
    folds: int = 1
    test_share: float | None = None


@dataclass(frozen=True)
class Paper:
    """A study of two classes. Without a `scheme`, the class sizes are those of its one test set.

    `keeps_subjects_whole` and `scores_oversampled_rows` follow from its protocol.
    """

    positives: int
    negatives: int
    scores: tuple[Score, ...]
    scheme: Scheme | None = None
    subjects: int | None = None
    keeps_subjects_whole: bool = False
    scores_oversampled_rows: bool = False

    @property
    def rows(self) -> int:
        return self.positives + self.negatives

    def __post_init__(self) -> None:
        check_count("--positives", self.positives, 1, MOST_ROWS)
        check_count("--negatives", self.negatives, 1, MOST_ROWS)
        if self.subjects is not None:
            check_count("--subjects", self.subjects, 2, self.rows)
        if self.scheme is None:
            return
        units, noun = (self.subjects, "subjects") if self.keeps_subjects_whole else (self.rows, "rows")
        if units and self.scheme.folds > units:
            raise AuditError(
                f"--cv {self.scheme.text} has more folds than there are {noun} ({units:,}). Give fewer folds."
            )


def check_count(flag: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise AuditError(f"{flag} is {value!r}. Give a whole number from {least:,} to {most:,}.")


def read_scheme(cv: str | int | None) -> Scheme | None:
    """
    >>> read_scheme("4x5")
    Scheme(text='4x5', repeats=4, folds=5, test_share=None)
    """
    if cv is None:
        return None
    text = str(cv).strip().lower()
    if (match := FOLDS.fullmatch(text)) and int(match[2]) > 1:
        scheme = Scheme(text, int(match[1] or 1), folds=int(match[2]))
    elif (match := SHUFFLE.fullmatch(text)) and float(match[2] or 0.25) > 0:
        scheme = Scheme(text, int(match[1]), test_share=float(match[2] or 0.25))
    else:
        raise AuditError(
            f"--cv is {cv!r}. Give 10 for ten folds, 4x5 for four repeats of five, or shuffle:30:0.25 for 30 "
            "random splits that test on a quarter. For leave-one-out, give the number of rows. For one test "
            "set, leave --cv out and give that set's class sizes."
        )
    if scheme.repeats * scheme.folds > MOST_SPLITS:
        raise AuditError(f"--cv {text} makes more than {MOST_SPLITS:,} splits, which is the limit.")
    return scheme


def read_scores(given: Mapping[str, str | float] | Iterable[str]) -> tuple[Score, ...]:
    """From values by metric, or from texts such as ``accuracy=93.5%``."""
    if isinstance(given, Mapping):
        pairs = [(str(name), str(value)) for name, value in given.items()]
    else:
        pairs = [_name_and_value(text) for text in ([given] if isinstance(given, str) else given)]
    if not pairs:
        raise AuditError("No score was given. Add the paper's scores, as in --score accuracy=0.93.")
    scores: dict[str, Score] = {}
    for name, value in pairs:
        score = _read_score(name.strip(), value.strip())
        if earlier := scores.get(score.metric.name):
            raise AuditError(
                f"{earlier.name}={earlier.text} and {score.name}={score.text} are the same metric. "
                "Review one model's scores at a time."
            )
        scores[score.metric.name] = score

    # An error of 0.8 among percentages is far more likely to be 0.8% than 80%.
    error = scores.get("error")
    if error and error.value and not error.in_percent:  # noqa: SIM102
        if error.value > 0.5 or any(score.in_percent for score in scores.values()):
            raise AuditError(
                f"{error.name}={error.text} could be a fraction or a percentage. "
                f"Write {error.name}={error.text}% or {error.name}={Decimal(error.text).scaleb(2):f}%."
            )
    return tuple(scores.values())


def _name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = str(text).partition("=")
    if not equals:
        raise AuditError(f"--score is {text!r}. Write the metric and its value, as in accuracy=0.93.")
    return name, value


def _read_score(name: str, text: str) -> Score:
    meaning = meaning_of(name)
    metric = meaning.definition
    if metric is None or metric.name not in METRICS or meaning.negated or meaning.variant:
        raise AuditError(f"review does not know the two-class score {name!r}. {suggest(name, METRICS)}")
    # No score runs into the thousands, so a comma can only be a decimal comma.
    match = _NUMBER.fullmatch(text.replace("−", "-").replace(",", "."))
    if not match:
        raise AuditError(
            f"The value of {name} is {text!r}. Give it as the paper prints it, as in 0.93 or 93%."
        )
    printed = Decimal(match[1])
    in_percent = bool(match[2]) or meaning.in_percent or abs(printed) > 1
    value = printed.scaleb(-2) if in_percent else printed
    low, high = metric.bounds
    # Without a sign, 1.2 is a slip rather than a score of 1.2%, unless lower is better.
    is_slip = metric.higher_is_better and 1 < abs(printed) < 2 and not (match[2] or meaning.in_percent)
    if is_slip or not low <= value <= high:
        raise AuditError(
            f"{name} cannot be {text}. Give a fraction from {low:g} to {high:g}, or a percentage with %."
        )
    step = min(10.0 ** int(value.as_tuple().exponent), 0.1)  # nobody rounds a score to 0 or 1
    return Score(name, metric, match[1] + ("%" if in_percent else ""), float(value), step, in_percent)
