"""The settings of an audit, each declared once.

The fields of `Study`, the arguments of `audit`, the keys of a study file and the flags of ``run`` all follow
from `Settings`. A new setting is one field there. ``--help`` reads it too, so this imports nothing heavy.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

from protocol_audit.errors import AuditError, suggest
from protocol_audit.known_protocols import spellings
from protocol_audit.known_tests import CORRECTIONS, TESTS, Correction, Test

if TYPE_CHECKING:
    from protocol_audit.protocols import Protocol

T = TypeVar("T")

# The headings of `run --help`.
USUAL, READING, SPLITS, VERDICT, RUNNING = HEADINGS = (
    "Usual options",
    "Reading the data",
    "Splits",
    "The verdict",
    "Running",
)


@dataclass(frozen=True)
class About:
    """What is declared of a setting, besides its name, type and default.

    `text` says what it is, `python` what else it takes there, and `default` what leaving it out means.
    Its flag stands under `heading`, and takes a `value` such as ``COLUMN``; without a heading there is none.
    A setting of `many` values is a repeatable flag, and a list in a study file. One that is `of_data` is also
    a field of `Data`. `in_file` is its type in a study file, where that is more than text.
    """

    text: str
    heading: str = ""
    value: str = ""
    default: str = ""
    python: str = ""
    flag: str = ""
    many: bool = False
    least: int | None = None
    of_data: bool = False
    in_file: Any = None


def setting(default: T, /, *about: Any, **more: Any) -> T:
    """A field with its default, followed by the arguments of `About`."""
    return field(default=default, metadata={"about": About(*about, **more)})


@dataclass(frozen=True, eq=False)
class Settings:
    """All that decides an audit's scores and its verdict."""

    learners: Any = setting(
        None,
        "logistic, svm, knn, forest, boosting or dummy; a kernel machine (krr, klr, gpc, krr-ard, gpc-ard, "
        "krr-br, krr-ard-br); or your own search, as file.py:object or module:object.",
        USUAL,
        "SPEC",
        flag="--learner",
        many=True,
        python="Also a search or an estimator itself, a list of these, or a dict of them by name. "
        "By default, krr.",
    )
    data: Any = setting(
        None,
        "A table (text, Excel, Parquet or ARFF), an .npz or .mat file, a folder of them, a built-in "
        "set's name or openml:ID.",
        USUAL,
        "PATH",
        "the built-in suite",
        many=True,
        python="Also a DataFrame, ``(X, y)`` or a `Data`, a list of these, or a dict of them by name.",
    )
    _: KW_ONLY

    # The data.
    target: str | None = setting(None, "The column to predict.", USUAL, "COLUMN", of_data=True)
    groups: Any = setting(
        None,
        "Rows that share this column's value stay on one side of a split.",
        USUAL,
        "COLUMN",
        of_data=True,
        python="Also one value for each row.",
    )
    time: Any = setting(
        None,
        "Splits train on the past and test on what follows, by this column.",
        USUAL,
        "COLUMN",
        of_data=True,
        python="Also one number or date for each row.",
    )
    positive: Any = setting(
        None,
        "The positive class, for scores such as sensitivity and F1.",
        READING,
        "LABEL",
        "the last in sorted order",
        of_data=True,
        in_file=str | int | bool,
    )
    drop: Sequence[str] = setting(
        (), "A column that is no feature.", READING, "COLUMN", many=True, of_data=True
    )
    categorical: Sequence[str] = setting(
        (), "A column whose numbers are codes.", READING, "COLUMN", many=True, of_data=True
    )
    allow: Sequence[str] = setting(
        (),
        "A column that is meant as it stands: it is not set aside, and does not stop the run.",
        READING,
        "COLUMN",
        many=True,
        of_data=True,
    )
    missing_code: Sequence[float | str] = setting(
        (),
        "A value that stands for missing, such as -9999, or COLUMN=VALUE for one column alone. Rows with "
        "such a target are left out.",
        READING,
        "VALUE",
        many=True,
        of_data=True,
        in_file=str | int | float,
    )
    header: str | Sequence[str] | None = setting(
        None,
        "The names of the columns, for a file whose first line is already data.",
        READING,
        "A,B,...",
        of_data=True,
        in_file=str | list[str],
    )
    transpose: bool = setting(
        False, "The file has a column for each sample, as tables of genes do.", READING, of_data=True
    )
    task: Literal["classification", "regression"] | None = setting(
        None,
        "classification or regression.",
        READING,
        "KIND",
        "what the learners, or else the target, suggest",
    )
    preprocess: Literal["auto", "standard", "none"] | None = setting(
        None,
        "standard imputes, encodes and scales on the training rows; auto does so for tables and the "
        "built-in suite; none hands the rows over as they are.",
        READING,
        "HOW",
        "auto",
        of_data=True,
    )
    encoding: str | None = setting(
        None,
        "Of CSV and ARFF files, such as cp1252.",
        READING,
        "NAME",
        "Unicode or, for CSV, Windows-1252",
        of_data=True,
    )
    max_rows: int | None = setting(
        None, "Sample larger data sets down to this many rows.", READING, "N", least=2, of_data=True
    )

    # The splits.
    cv: Any = setting(
        None,
        "10 (folds), 4x5 (repeated folds), shuffle:30:0.25 or timeseries:8.",
        SPLITS,
        "SCHEME",
        "the data's own splits, or else 4x5",
        of_data=True,
        in_file=str | int,
        python="Also a scikit-learn splitter, or a list of ``(train, test)`` indices.",
    )
    splits: int | None = setting(None, "At most this many for each data set.", SPLITS, "N", least=1)
    space: str | Sequence[str] | None = setting(
        None,
        "The two columns of coordinates. Blocks of the map, as wide as the target is correlated, stay on one "
        "side of a split.",
        SPLITS,
        "X,Y",
        of_data=True,
        in_file=str | list[str],
    )
    gap: float | str | None = setting(
        None,
        "The time between training and test rows, such as 7d.",
        SPLITS,
        "LENGTH",
        "0",
        of_data=True,
        in_file=float | int | str,
    )
    inner_cv: Literal["own", "match"] = setting(
        "own", "match makes your search's own folds respect the groups or the time.", SPLITS, default="own"
    )
    seed: int = setting(0, "Seed for everything random.", SPLITS, "N", "0", least=0)

    # What is measured.
    protocols: "str | Protocol | Sequence[str | Protocol]" = setting(
        ("median",),
        f"What to audit against nested cross-validation (internal): {', '.join(spellings())}, several as "
        "A+B, or all.",
        USUAL,
        "NAME",
        "median",
        flag="--protocol",
        many=True,
        python="Also `Protocol` objects.",
    )
    steps: str | Sequence[str] = setting(
        (),
        "A step in front of each learner, in the order given: select:K keeps the K best features, pca:K the "
        "first K principal components, and oversample repeats rows until the classes are even.",
        USUAL,
        "STEP",
        flag="--step",
        many=True,
    )
    scoring: Any = setting(
        None,
        "error, accuracy, auc, sensitivity, specificity, ppv, npv, brier, f1, r2, mae, rmse, or any of "
        "scikit-learn's scorers. Of several, the first leads.",
        USUAL,
        "NAME",
        "error in percent; r2 for regression",
        many=True,
        python="Also a scorer itself, a list of these, or a dict of them by name.",
    )
    shortcuts: bool = setting(
        True, "Without shortcuts, the candidates of a search share no work. The scores are the same.", RUNNING
    )

    # The verdict.
    lockbox: int | None = setting(
        None,
        "How many times to hide a fifth of a data set, to test each protocol on it alone; 0 turns that off.",
        VERDICT,
        "N",
        "20, where it can tell something; 0 with many data sets",
        least=0,
    )
    margin: float | None = setting(
        None,
        "The largest difference that does not matter, in the units of the scores. Pairs are then also "
        "tested for equivalence, and a smaller bias is negligible.",
        VERDICT,
        "X",
    )
    claims: str | Sequence[str] = setting(
        (),
        "A sentence for the report to answer, such as 'A beats B' or 'A (median) beats B (internal)'.",
        VERDICT,
        "TEXT",
        flag="--claim",
        many=True,
    )
    alpha: float = setting(0.05, "The level of every test.", VERDICT, "A", "0.05")
    test: Test = setting(
        "nemenyi",
        f"What decides a pair across data sets: {', '.join(TESTS)}.",
        VERDICT,
        "NAME",
        "nemenyi; wilcoxon for two methods",
    )
    correction: Correction | None = setting(
        None,
        f"For the number of pairs: {', '.join(CORRECTIONS)}. Nemenyi's test has its own, so this turns it "
        "into dunn.",
        VERDICT,
        "NAME",
        "holm",
    )
    control: str | None = setting(None, "Also test every method against this one.", VERDICT, "METHOD")
    highlight: str | Sequence[str] = setting(
        (), "Point out this method in figures.", VERDICT, "METHOD", many=True
    )
    explain: bool = setting(
        False,
        "Also measure why the median flatters: the luck of the first five splits and, on generated data, "
        "leakage against averaging.",
        VERDICT,
    )
    draws: int = setting(
        5, "Groups of selections to try, with --explain or across many data sets.", VERDICT, "N", "5", least=1
    )
    title: str = setting("", "The report's title.")


ABOUT: dict[str, About] = {each.name: each.metadata["about"] for each in fields(Settings)}
_TYPES = {each.name: each.type for each in fields(Settings)}


def choices_of(name: str) -> tuple[str, ...]:
    """The words that a setting may be, where its type lists them."""
    kinds = (_TYPES[name], *get_args(_TYPES[name]))
    return next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())


def plain_type_of(name: str) -> type:
    """What one written value of a setting is read as: a truth value, a number, or else text."""
    return next((kind for kind in (bool, int, float) if _TYPES[name] in (kind, kind | None)), str)


def check_settings(settings: Settings) -> None:
    """Refuse a value that its declaration rules out."""
    for name, about in ABOUT.items():
        value, choices = getattr(settings, name), choices_of(name)
        if value is None:
            continue
        if about.least is not None and (not isinstance(value, Integral) or int(value) < about.least):
            raise AuditError(f"{name} is {value!r}. It must be a whole number, at least {about.least}.")
        if choices and value not in choices:
            raise AuditError(f"{name} is {value!r}. {suggest(str(value), choices)}")


def parameters_of(declaration: Any) -> str:
    """The "Parameters" section of a docstring, for a dataclass whose fields are settings."""
    lines = ["Parameters", "----------"]
    for each in fields(declaration):
        about = each.metadata["about"]
        parts = [about.text, about.python or ("Several make a list." if about.many else "")]
        if about.default:
            parts.append(f"By default, {about.default}.")
        text = " ".join(filter(None, parts))
        lines += [each.name, *textwrap.wrap(text, 100, initial_indent="    ", subsequent_indent="    ")]
    return "\n".join(lines)
