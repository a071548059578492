"""Checks a user's options for the analysis. One that would have no effect is an error."""

import math
from collections.abc import Collection, Sequence
from numbers import Real

import numpy as np

from protocol_audit.errors import AuditError, suggest
from protocol_audit.known_tests import CORRECTIONS, TESTS, Correction, Test
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.missing import CHOICES
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.table import Table

MOST_BAYESIAN_WORK = 5e9
"""In scores ranked: a few minutes."""

# These serve any number of methods and data sets, by giving way to the test that fits.
_ALWAYS_ACCEPTED = ("nemenyi", "wilcoxon")
TESTS_OF_SPLITS = ("t", "bayes")


def check_options(
    alpha: float,
    test: Test,
    missing: str | None,
    correction: Correction | None = None,
    margin: float | None = None,
) -> Rule:
    """What can be checked without knowing the methods and data sets."""
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise AuditError(f"alpha is {alpha!r}, but must be a number between 0 and 1, such as 0.05.")
    if test not in tuple(TESTS):
        raise AuditError(f"There is no test {test!r}. {suggest(str(test), TESTS)}")
    if margin is not None and not (isinstance(margin, Real) and 0 <= margin < math.inf):
        raise AuditError(
            f"The margin is {margin!r}, but must be a number that is not negative: the largest "
            "difference that does not matter, in the units of the scores."
        )
    _check_missing(missing, test)
    if correction is not None:
        test = _corrected_test(test, correction)
    return Rule(test, alpha, correction or "holm", float(margin) if margin else None)


def check_effect(
    test: Test,
    correction: Correction | None,
    margin: float | None,
    *,
    n_methods: int,
    n_datasets: int,
    audits: bool = False,
) -> None:
    """Refuse options that would change nothing with so few methods or data sets.

    Baselines count among the methods. Where a protocol is audited, the margin also bounds a negligible bias.
    """
    if n_methods < 2 and (test not in _ALWAYS_ACCEPTED or correction or (margin and not audits)):
        flag = "--correction" if correction else "--margin" if test in _ALWAYS_ACCEPTED else f"--test {test}"
        raise AuditError(f"{flag} is for comparing methods, and there is only one. Leave it out.")
    if n_datasets == 1 and test not in (*_ALWAYS_ACCEPTED, *TESTS_OF_SPLITS):
        raise AuditError(f"--test {test} is a test across data sets, and there is only one. Leave it out.")
    if n_methods == 2 and correction:
        raise AuditError("Two methods make one pair, so there is nothing to correct. Leave out --correction.")
    if n_methods == 2 and test not in _ALWAYS_ACCEPTED and not TESTS[test].serves_two:
        usable = ", ".join(name for name, known in TESTS.items() if known.serves_two)
        raise AuditError(f"--test {test} needs three or more methods. For two, choose from: {usable}.")


def check_control(control: str | None, n_methods: int) -> None:
    if control is not None and n_methods < 2:
        raise AuditError("--control is for comparing methods, and there is only one. Leave it out.")


def check_table(table: Table, layout: Layout, rule: Rule, control: str | None) -> None:
    """Refuse options that the tests across these data sets cannot serve."""
    n, k = len(table.datasets), len(layout.base)
    if n == 1 and (rule.margin or rule.test in TESTS_OF_SPLITS):
        flag = "--margin" if rule.margin else f"--test {rule.test}"
        raise AuditError(f"{flag} needs several data sets or several folds of one. Leave it out.")
    if rule.test == "bayes" and rule.work(n, k) * len(layout.plans) > MOST_BAYESIAN_WORK:
        raise AuditError(
            f"The Bayesian test of every pair of {k:,} methods on {n:,} data sets would take too long. "
            "Compare fewer methods, or choose another --test."
        )
    if control is not None and rule.known.skips_gaps and np.isinf(table.values).any():
        raise AuditError(
            "The test against a control needs a table without gaps. Leave out --control, or choose "
            f"--missing in place of --test {rule.test}."
        )


def find_control(control: str, layout: Layout) -> int:
    """The control's position in the reference, from a label or a method's name."""
    base = [layout.keys[column] for column in layout.base]
    names: dict[str, list[int]] = {}
    for position, key in enumerate(base):
        names.setdefault(key.method, []).append(position)
    names |= {key.label: [position] for position, key in enumerate(base)}
    names |= {layout.keys[twin.column].label: [layout.base.index(twin.reference)] for twin in layout.twins}
    control = _as_spelled(control, names)
    if control not in names:
        raise AuditError(f"The control {control!r} is not among the methods. {suggest(control, names)}")
    if len(names[control]) > 1:
        labels = " or ".join(repr(base[position].label) for position in names[control])
        raise AuditError(f"The control {control!r} has several columns. Name one: {labels}.")
    return names[control][0]


def find_highlighted(highlight: str | Sequence[str], layout: Layout) -> tuple[str, ...]:
    """The labels of the columns that are named, by label or by method."""
    known = dict.fromkeys(name for key in layout.keys for name in (key.method, key.label))
    names = [_as_spelled(name, known) for name in ([highlight] if isinstance(highlight, str) else highlight)]
    for name in names:
        if name not in known:
            raise AuditError(f"There is no method {name!r} to highlight. {suggest(str(name), known)}")
    return tuple(dict.fromkeys(key.label for key in layout.keys if key.method in names or key.label in names))


def _as_spelled(typed: str, known: Collection[str]) -> str:
    """The known name that differs at most in letter case, if there is just one."""
    alike = [name for name in known if name.casefold() == str(typed).casefold()]
    return alike[0] if len(alike) == 1 else typed


def _check_missing(missing: str | None, test: Test) -> None:
    if missing is None:
        return
    if missing not in CHOICES:
        raise AuditError(f"There is no treatment {missing!r} of missing cells. {suggest(missing, CHOICES)}")
    if TESTS[test].skips_gaps:
        raise AuditError(f"--test {test} takes a table with its gaps, so leave out --missing {missing}.")


def _corrected_test(test: Test, correction: Correction) -> Test:
    if correction not in CORRECTIONS:
        raise AuditError(f"There is no correction {correction!r}. {suggest(str(correction), CORRECTIONS)}")
    # Nemenyi's test is Dunn's with a correction built in, which the one asked for replaces.
    if test == "nemenyi":
        return "dunn"
    if not TESTS[test].corrected:
        raise AuditError(
            f"The {TESTS[test].title} test has no p-values to correct. Leave out --correction, or "
            "choose another --test."
        )
    return test
