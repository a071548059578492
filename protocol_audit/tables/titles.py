"""The usual titles in results tables. A title that is not here costs the user a question at most."""

import re
import unicodedata
from functools import lru_cache


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ROLES = {
    "dataset": "dataset data benchmark problem problema task corpus instance environment env game function",
    "method": "method classifier algorithm model learner estimator regressor approach framework clf algo "
    "system solver optimizer agent",
    "split": "split fold seed run resample repeat repetition rep replicate trial iteration iter randomstate "
    "randomseed cvfold outerfold",
    "metric": "metric measure scoring",
    "protocol": "protocol",
}
"""Titles of columns that hold names. Where two columns fit one role, the earlier word wins."""

NOUNS = {role: role for role in ROLES} | {"dataset": "data set"}
PARTS_OF_THE_DATA = word_set("train training test testing val valid validation dev")
SPREAD = word_set("std sd stdev stddev se sem stderr ±")
CENTRE = word_set("mean avg average")

_ROLE_OF = {
    word + ending: (role, 2 * position + (ending in ("id", "idx", "index")))
    for role, titles in ROLES.items()
    for position, word in enumerate(titles.split())
    for ending in ("", "s", "name", "names", "id", "idx", "index", "no", "number")
}
_SPLIT_WORD = "|".join([*ROLES["split"].split(), "cv", "kfold", "k-fold", "random[ _]state"])
SPLIT = re.compile(
    rf"(?<![a-z])(?:(?:{_SPLIT_WORD})[\s_#=:.-]*(?:no\.? ?)?\d+(?:(?:/| of )\d+)?(?!\d)"
    rf"|\d+(?:st|nd|rd|th)[ _-](?:{_SPLIT_WORD}))",
    re.IGNORECASE,
)
"""``Fold 3``, ``seed_0``, ``2nd fold``, or each half of ``Rep1.Fold2``."""

# MLflow and Weights & Biases put the kind of a column before its name.
_SETTING_PREFIX = re.compile(r"(?:params?|config|hparams?|hp|args)[._/:]", re.IGNORECASE)
_PREFIX = re.compile(rf"^(?:(?:metrics|summary|tags)[./]|{_SETTING_PREFIX.pattern})", re.IGNORECASE)
_SIZES = {
    "n_train": word_set("ntrain numtrain trainsize ntraining trainingsize trainrows ntrainsamples"),
    "n_test": word_set("ntest numtest testsize ntesting testrows ntestsamples testshare testfraction"),
}

_SUMMARY = SPREAD | CENTRE | word_set(
    "median geomean rank ranks ranking win wins ties losses total sum min max minimum maximum best worst "
    "overall count deviation variance pvalue wtl avgrank meanrank bias diff difference delta δ gain "
    "improvement imp impr improv iqm"
)  # fmt: skip
_AROUND_SUMMARY = word_set(
    "of on over across the all no num number times score scores result results accuracy acc error rate "
    "performance perf friedman geometric geo arithmetic harmonic absolute relative rel standard st dev "
    "top 1st first data set sets dataset datasets task tasks tie loss draw macro micro weighted"
)
_TALLY = re.compile(
    r"(?i)A\.R\.|[-+−=≈~•◦]( ?/ ?[-+−=≈~•◦]){1,2}|w ?/ ?[tdl] ?/ ?[tdl].*|.*\bp[- _]val(ue)?s?\b.*"
)
_COUNTS = word_set(
    "size samples instances examples rows features attributes classes labels dim dimensions length train "
    "test year id no index"
)
_COSTS = word_set("params param parameters flops gflops macs time runtime latency memory fps throughput cost")
_AROUND_COSTS = word_set(
    "of no num number m k b g s ms sec min h mb gb fit predict score mean total train training test "
    "inference cpu gpu model seconds hours"
)


@lru_cache(maxsize=1 << 16)
def fold(name: str) -> str:
    """The text shared by names that differ only in case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold()) or name


def tidied(name: str) -> str:
    """The name with single spaces, and each accent joined to its letter."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|±", name.casefold())


def without_prefix(title: str) -> str:
    """``model`` for ``params.model``."""
    return _PREFIX.sub("", title)


def role_of(title: str) -> tuple[str, int]:
    """The role of a column with this title, if any, and how far down the role's list the title is.

    In a split corner, such as ``Data set \\ Method``, the first half names the rows.
    """
    first_half = re.split(r"[\\/(]", without_prefix(title))[0]
    return _ROLE_OF.get("".join(words(first_half)), ("", 0))


def is_corner(title: str) -> bool:
    """Whether this could title the column of row names."""
    return bool(role_of(title)[0]) or fold(title) in ("name", "id", "no.", "#", "unnamed:0")


def names_a_split(label: str) -> bool:
    """Whether this is like ``fold 3``, ``seed_42`` or scikit-learn's ``split0_test_score``."""
    return bool(SPLIT.fullmatch(re.sub(r"(?i)[ _](test[ _])?score$", "", label)))


def names_a_setting(title: str) -> bool:
    """Whether a tracker says so, as in ``params.depth``."""
    return bool(_SETTING_PREFIX.match(title))


def names_a_size(title: str) -> str:
    """The side of a split whose size this column gives: "n_train", "n_test" or neither."""
    spelling = "".join(words(without_prefix(title)))
    return next((size for size, spellings in _SIZES.items() if spelling in spellings), "")


@lru_cache(maxsize=1 << 16)
def is_summary(name: str) -> bool:
    """Whether this is like ``Average rank``, ``# wins`` or ``Mean (13 sets)``."""
    if _TALLY.fullmatch(name):
        return True
    if re.fullmatch(r"(?i)(?!rank)[a-z]+[ _-]\d+|\d.*±.*", name):
        return False  # max-3, best_2, or a score
    rest = [word for word in words(name) if word not in _AROUND_SUMMARY and not word.isdigit()]
    return bool(rest) and all(word in _SUMMARY for word in rest)


def may_name_a_method(summary: str) -> bool:
    """Whether a summary's title also names a method somewhere, as Mean, Min-max and GAIN do."""
    return not re.search(r"(?i)rank|wins?\b|std|value|/|A\.R\.", summary)


def counts_something(title: str) -> bool:
    """Whether this is like ``#features``, ``n_train`` or ``Classes``."""
    found = [word for word in words(title) if word not in ("n", "num", "number", "of")]
    return title.startswith("#") or (bool(found) and all(word in _COUNTS for word in found))


def is_cost(title: str) -> bool:
    """Whether this is like ``Params (M)`` or ``fit_time``."""
    found = [word for word in words(title) if word not in _AROUND_COSTS]
    return bool(found) and all(word in _COSTS for word in found)
