"""The metric of the joined tables, and whether higher is better."""

import re
from collections.abc import Iterable

import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.tables import metrics
from protocol_audit.tables.options import Session, quoted, some

_WORD = {True: "higher", False: "lower"}
_TRUTH = {
    "true": True,
    "1": True,
    "wahr": True,
    "vrai": True,
    "false": False,
    "0": False,
    "falsch": False,
    "faux": False,
}


def settle_metric(records: pd.DataFrame, session: Session) -> pd.Series:
    """Each record's metric. Only different data sets may have different ones."""
    found = [name for name in records["metric"].unique() if name]
    same = {name: next(other for other in found if metrics.same_metric(other, name)) for name in found}
    wanted = session.options.metric
    if len({*same.values()}) > 1:
        names = records["metric"].map(same)
        if names.groupby(records["dataset"]).nunique().max() > 1:
            raise AuditError(
                f"The tables have different metrics: {some(quoted(found))}. Compare them separately, "
                f'or pass --alias "{found[1]}={found[0]}" if they are the same.'
            )
        return names.fillna("score")
    if found and wanted:
        metrics.choose_metric(found[:1], wanted, "The table")
    name = found[0] if found and (metrics.is_metric(found[0]) or not wanted) else wanted or "score"
    if (records["percent"].any() or "%" in (wanted or "")) and "%" not in name:
        name += " (%)"
    return pd.Series(name, index=records.index)


def settle_direction(records: pd.DataFrame, session: Session) -> bool:
    """As stated, or as the metric's name or a run's own column says. Never from the scores."""
    stated = session.options.higher_is_better
    recorded = {}
    if "higher_is_better" in records:
        for text in records["higher_is_better"].dropna().unique():
            if text.lower() not in _TRUTH:
                raise AuditError(f"The column higher_is_better holds {text!r}. Write True or False there.")
            recorded[_TRUTH[text.lower()]] = "the column higher_is_better"
    named = {metrics.direction_of(name): repr(name) for name in records["metric"].unique()}
    for role in ("dataset", "method"):
        named |= {metrics.arrow_in(name): repr(name) for name in records[role].unique()}
    known = {higher: why for higher, why in (recorded or named).items() if higher is not None}
    for signs in (known, {} if recorded else _in_brackets(records["dataset"].unique())):
        if True in signs and False in signs:
            raise AuditError(
                f"Higher is better by {signs[True]}, but lower is better by {signs[False]}. "
                "Compare scores of different directions separately, leaving out the others with --exclude."
            )
    if stated is None and not known:
        metric = records["metric"].iloc[0]
        cause = (
            "The table does not say" if metric.startswith("score") else f"The name {metric!r} does not tell"
        )
        raise AuditError(f"{cause} which scores are better. Pass --lower-is-better or --higher-is-better.")
    if stated is None:
        ((higher, why),) = known.items()
        session.notes.append(f"{_WORD[higher].capitalize()} is better, going by {why}.")
        return higher
    if (not stated) in known:
        clash = f"--{_WORD[stated]}-is-better contradicts {known[not stated]}."
        if recorded:
            raise AuditError(f"{clash} Leave out the flag.")
        session.caveats.append(f"{clash} The ranks follow the flag: check that it is right.")
    return stated


def _in_brackets(datasets: Iterable[str]) -> dict[bool, str]:
    """As in ``housing (RMSE)``. That may be no metric, so it can show a clash but settles nothing."""
    found = ((re.search(r"[(\[]([^()\[\]]+)[)\]]$", name), name) for name in datasets)
    named = {metrics.direction_of(inside[1]): repr(name) for inside, name in found if inside}
    return {higher: why for higher, why in named.items() if higher is not None}
