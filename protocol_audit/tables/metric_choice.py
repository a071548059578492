"""Chooses among the metrics that a table names, or asks the user."""

from collections.abc import Iterable

from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.metrics import is_generic, is_metric, meaning_of, same_formula
from protocol_audit.tables.options import quoted, some
from protocol_audit.tables.vocabulary import fold, is_cost, words


def unknown_direction(metric: str) -> NeedsFlags:
    cause = "The table does not say" if metric.startswith("score") else f"The name {metric!r} does not tell"
    return NeedsFlags(
        f"{cause} which scores are better.",
        Fix("higher is better", ("--higher-is-better",)),
        Fix("lower is better", ("--lower-is-better",)),
    )


def choose_metric(found: Iterable[str], wanted: str | None, source: str) -> str:
    """The one metric to compare, out of those that a table names."""
    names = list(dict.fromkeys(found))
    if wanted is None:
        if len(names) > 1:
            raise NeedsFlags(f"{source} holds several metrics: {some(quoted(names))}.", *_choices(names))
        return names[0]
    fitting = [name for name in names if fold(name) == fold(wanted)]
    fitting = fitting or [name for name in names if {*words(wanted)} <= {*words(name)}]
    fitting = fitting or [name for name in names if _is_alias(wanted, name)]
    if len(fitting) > 1:
        raise NeedsFlags(f"--metric {wanted!r} fits {some(quoted(fitting))} in {source}.", *_choices(fitting))
    if not fitting and (len(names) > 1 or is_metric(names[0])):
        raise AuditError(f"{source} has no metric {wanted!r}. {suggest(wanted, names)}")
    return (fitting or names)[0]


def _is_alias(wanted: str, name: str) -> bool:
    """``accuracy`` can mean ``val_acc``, but ``test accuracy`` cannot."""
    return same_formula(wanted, name) and meaning_of(wanted).rows <= meaning_of(name).rows


def _choices(names: list[str]) -> list[Fix]:
    """The likeliest few: known metrics, with test scores first and costs last."""
    known = [name for name in names if is_metric(name) or is_generic(name)] or names
    ordered = sorted(known, key=lambda name: (is_cost(name), "test" not in words(name)))
    return [Fix(f"you mean {name!r}", ("--metric", name)) for name in ordered[:3]]
