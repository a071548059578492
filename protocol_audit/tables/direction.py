"""The metric of the joined tables, and whether higher is better."""

import re
from collections.abc import Iterable

import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables.metric_choice import fitting
from protocol_audit.tables.options import ReadingLog, each, quoted, some, unknown_direction

_WORD = {True: "higher", False: "lower"}
# As spreadsheets write them in English, German and French.
_TRUTH = dict.fromkeys(("true", "1", "wahr", "vrai"), True) | dict.fromkeys(
    ("false", "0", "falsch", "faux"), False
)


def settle_metric(records: pd.DataFrame, log: ReadingLog) -> pd.Series:
    """Each record's metric. Only different data sets may have different ones."""
    found = [name for name in records["metric"].unique() if name]
    same = {name: next(other for other in found if metrics.same_metric(other, name)) for name in found}
    if len({*same.values()}) < 2:
        return pd.Series(_one_name(next(iter(found), ""), records["percent"].any(), log), index=records.index)
    names = records["metric"].map(same)
    if names.groupby(records["dataset"]).nunique().max() > 1:
        raise AuditError(
            f"The scores have different metrics: {some(quoted(found))}. Compare them separately. "
            "If two names do stand for one metric, join them with --alias OLD=NEW."
        )
    return names.fillna("score")


def _one_name(found: str, in_percent: bool, log: ReadingLog) -> str:
    """--metric names the scores, unless the table already gives them a known name."""
    wanted = log.options.metric or ""
    if wanted and metrics.is_metric(found) and not fitting([found], wanted):
        raise NeedsFlags(
            f"The table has no metric {wanted!r}. It holds {found!r}.", Fix("", (), ("--metric",))
        )
    name = found if metrics.is_metric(found) else wanted or found or "score"
    return f"{name} (%)" if (in_percent or "%" in wanted) and "%" not in name else name


def settle_direction(records: pd.DataFrame, log: ReadingLog) -> bool:
    """As stated, or as the metric's name or a run's own column says. Never from the scores."""
    stated, recorded = log.options.higher_is_better, _recorded(records)
    known = recorded or _named(records)
    if not recorded:
        _refuse_both(_in_brackets(records["dataset"].unique()), records)
    _refuse_both(known, records)
    if stated is None and not known:
        raise unknown_direction(records["metric"].iloc[0])
    if stated is None:
        ((higher, why),) = known.items()
        log.notes.append(f"{_WORD[higher].capitalize()} is better, going by {why}.")
        return higher
    if (not stated) in known:
        flag = f"--{_WORD[stated]}-is-better"
        clash = f"{flag} contradicts {known[not stated]}."
        if recorded:
            raise NeedsFlags(clash, Fix("", without=(flag,)))
        log.caveats.append(f"{clash} The ranks follow the flag: check that it is right.")
    return stated


def _recorded(records: pd.DataFrame) -> dict[bool, str]:
    """The directions in a run's own column, each with the words that say where it is from."""
    texts = records["higher_is_better"].dropna().unique() if "higher_is_better" in records else []
    for text in texts:
        if text.lower() not in _TRUTH:
            raise AuditError(f"The column higher_is_better holds {text!r}. Write True or False there.")
    return {_TRUTH[text.lower()]: "the column higher_is_better" for text in texts}


def _named(records: pd.DataFrame) -> dict[bool, str]:
    named = {metrics.direction_of(name): repr(name) for name in records["metric"].unique()}
    for role in ("dataset", "method"):
        named |= {metrics.arrow_in(name): repr(name) for name in records[role].unique()}
    return {higher: why for higher, why in named.items() if higher is not None}


def _refuse_both(signs: dict[bool, str], records: pd.DataFrame) -> None:
    if len(signs) < 2:
        return
    pointing: dict[bool | None, dict[str, None]] = {True: {}, False: {}, None: {}}
    for dataset, metric in records[["dataset", "metric"]].drop_duplicates().to_numpy():
        own = [*_in_brackets([dataset]), metrics.arrow_in(dataset), metrics.direction_of(metric)]
        pointing[next((higher for higher in own if higher is not None), None)][dataset] = None
    replaced = ("--higher-is-better", "--lower-is-better")
    raise NeedsFlags(
        f"Higher is better by {signs[True]}, but lower is better by {signs[False]}. "
        "Compare scores of different directions separately.",
        *(
            Fix(
                f"you mean those where {_WORD[higher]} is better",
                (*each("--exclude", pointing[not higher]), f"--{_WORD[higher]}-is-better"),
                replaced,
            )
            for higher in (True, False)
            if pointing[not higher]
        ),
    )


def _in_brackets(datasets: Iterable[str]) -> dict[bool, str]:
    """As in ``housing (RMSE)``. That may be no metric, so it can show a clash but settles nothing."""
    found = ((re.search(r"[(\[]([^()\[\]]+)[)\]]$", name), name) for name in datasets)
    named = {metrics.direction_of(inside[1]): repr(name) for inside, name in found if inside}
    return {higher: why for higher, why in named.items() if higher is not None}
