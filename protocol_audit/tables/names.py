"""Pairs the data sets, methods and splits of the tables by name, and finds each method's protocol."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from pathlib import PurePath

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.known_protocols import PROTOCOLS
from protocol_audit.scores import REFERENCE, UNVERIFIABLE, label
from protocol_audit.tables.cells import NARROW
from protocol_audit.tables.options import ReadingLog, each, some
from protocol_audit.tables.titles import NOUNS, fold, words

KNOWN = (*PROTOCOLS, *UNVERIFIABLE, "external", "non-nested")
"""Anything else in brackets, as in ``k-NN (k=1)``, is part of the name unless --protocol gives that word."""

NONE = "none"

_SYNONYMS = {"nested": REFERENCE, "nested-cv": REFERENCE, "non-nested-cv": "non-nested"}
_BRACKETS = re.compile(
    r"(?P<stem>.+?)\s*[(\[](?:(?P<rest>[^()\[\]]+)[,;])?\s*(?P<last>[^()\[\],;]+)[)\]](?P<mark>[*†‡]*)"
)
_MOST_COMPARED = 500
"""So many names with gaps are searched for near misses."""


def match_names(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """Give each data set and method one spelling, and each column its protocol."""
    naming = ["method", "protocol", "declared", "file", "source"]
    column = records.groupby(naming, sort=False).ngroup().to_numpy()
    resolved = [
        _method_and_protocol(title, protocol and _stated_protocol(protocol, source), declared, file, log)
        for title, protocol, declared, file, source in records[naming].drop_duplicates().to_numpy()
    ]
    methods, protocols = np.array(resolved, dtype=object)[column].T
    records = records.assign(method=methods, protocol=protocols)
    for role in ("dataset", "metric") if log.aliases else ():
        records[role] = _mapped(records[role], lambda name: log.aliases.get(name) or name)
    for role in ("dataset", "method", "protocol", "metric"):
        records[role] = _one_spelling(records, role, log)
    records["split_name"] = records["split"]
    records["split"] = _number_splits(records["split"])
    return records


def _mapped(names: pd.Series, function: Callable[[str], object]) -> pd.Series:
    codes, distinct = pd.factorize(names)
    mapped = np.array([function(name) for name in distinct], dtype=object)
    return pd.Series(mapped[codes], index=names.index, dtype=object)


def _one_spelling(records: pd.DataFrame, role: str, log: ReadingLog) -> pd.Series:
    """A run never slips in a name, so its ``svm`` and ``SVM`` are two methods."""
    names = records[role]
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(fold(name), name) for name in names.unique()}
    within_runs = records.loc[records["from_run"], ["source", role]].drop_duplicates()
    twins = within_runs.assign(folded=within_runs[role].map(fold)).duplicated(
        ["source", "folded"], keep=False
    )
    spelling |= {name: name for name in within_runs.loc[twins, role]}
    if matched := [f"{name!r} as {kept!r}" for name, kept in spelling.items() if name != kept]:
        log.notes.append(f"Names that differ only in case, spaces or underscores match: {some(matched, 4)}.")
    return _mapped(names, spelling.__getitem__) if matched else names


def _number_splits(labels: pd.Series) -> pd.Series:
    """Splits count from 1. Equal labels get equal numbers, wherever they stand."""
    labels = _mapped(labels, lambda text: re.sub(r"^(\d+)\.0$", r"\1", text))
    distinct = [text for text in labels.unique() if text]
    if all(text.isdecimal() and 0 < int(text) < 2**31 for text in distinct):
        return _mapped(labels, lambda text: int(text or 1)).astype(int)

    def key(text: str) -> tuple[str, ...]:
        return tuple(
            part.zfill(20) if part.isdecimal() else fold(part) for part in re.findall(r"\d+|\D+", text)
        )

    numbers = {parts: number for number, parts in enumerate(sorted({*map(key, distinct)}), 1)}
    return _mapped(labels, lambda text: numbers.get(key(text), 1)).astype(int)


def refuse_near_misses(records: pd.DataFrame, log: ReadingLog) -> None:
    """Two names that are nearly the same, and never meet in one row or column, are probably one."""
    if (
        records.groupby(["dataset", "label"]).ngroups
        == records["dataset"].nunique() * records["label"].nunique()
    ):
        return
    sentences, aliases = [], {}
    for role, partner in (("dataset", "label"), ("method", "dataset")):
        source = records.groupby(role, sort=False)["source"].first()
        for known, name in _near_misses(records.groupby(role, sort=False)[partner].agg(frozenset)):
            if not log.aliases.get(name) and log.aliases.get(known) != known:
                aliases[name] = known
                sentences.append(
                    f"{name!r} in {source[name]} is nearly the {NOUNS[role]} {known!r} in {source[known]}."
                )
    if aliases:
        raise NeedsFlags(
            "\n".join(sentences),
            Fix("they are the same", each("--alias", (f"{name}={known}" for name, known in aliases.items()))),
            Fix("they are not", each("--alias", (f"{name}={name}" for name in aliases))),
        )


def _near_misses(partners: pd.Series) -> Iterator[tuple[str, str]]:
    """Each name with the nearest earlier one. `partners` are the names with which each has scores."""
    n_partners = len(frozenset().union(*partners))
    with_gaps = list(islice((item for item in partners.items() if len(item[1]) < n_partners), _MOST_COMPARED))

    for position, (name, own) in enumerate(with_gaps):
        rivals = [other for other, its in with_gaps[:position] if not own & its]
        likeness, known = max(((_likeness(name, other), other) for other in rivals), default=(0, ""))
        if likeness >= 0.8:
            yield known, name


def _likeness(first: str, second: str) -> float:
    """From 0 to 1. Numbered names, such as ecg200 and ecg5000, are different."""
    first, second = "".join(words(first)), "".join(words(second))
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return 0
    matcher = SequenceMatcher(None, first, second)
    if min(len(first), len(second)) > 3 and (first.startswith(second) or second.startswith(first)):
        return max(0.8, matcher.ratio())
    return matcher.ratio() if matcher.quick_ratio() >= 0.8 else 0


def suggest_twins(records: pd.DataFrame, log: ReadingLog) -> None:
    """``RBF-KRR (median)`` cannot be audited against ``KRR (internal)`` until an alias joins them."""
    columns = {
        (method, protocol)
        for method, protocol in records[["method", "protocol"]].drop_duplicates().to_numpy()
    }
    audited = sorted(column for column in columns if column[1] not in ("", REFERENCE, *UNVERIFIABLE))
    alone = [(method, protocol) for method, protocol in audited if (method, REFERENCE) not in columns]
    honest = sorted({method for method, protocol in columns if protocol == REFERENCE} - dict(audited).keys())
    aliases = [
        f'--alias "{method}={other}"'
        for method, _ in alone[:50]
        for other in honest
        if {*words(other)} <= {*words(method)} or _likeness(method, other) >= 0.8
    ]
    if aliases:
        log.caveats.append(
            f"Some methods may stand under two names. A bias is measured only where one method has both "
            f"protocols, so if they are the same, pass {' '.join(dict.fromkeys(aliases))}."
        )
    if bare := [(method, protocol) for method, protocol in alone if (method, "") in columns]:
        log.caveats.append(
            f"{bare[0][0]} declares no protocol, so {label(*bare[0])} is not audited against it. "
            f"If it was tuned within each training set, pass --protocol {REFERENCE}."
        )


def names_from_files(files: list[str]) -> dict[str, str]:
    """A method's or data set's name for each file: its stem, or its folder where the stems are alike."""
    parts = {file: re.split(r"[\\/]", re.sub(r"\.\w+$", "", file)) for file in files}
    for depth in range(1, 4):
        names = {file: path[max(len(path) - depth, 0)] for file, path in parts.items()}
        if len({*names.values()}) == len(names):
            break
    endings = {name.rpartition("_")[2] if "_" in name.strip("_") else "" for name in names.values()}
    if len(names) > 1 and len(endings) == 1 and "" not in endings:  # HC2_accuracy, ROCKET_accuracy
        return {file: name.rpartition("_")[0] for file, name in names.items()}
    return names


def _spelled(text: str) -> str:
    name = re.sub(r"[\s_]+", "-", text.strip().lower())
    return _SYNONYMS.get(name, name)


def known_protocol(text: str, log: ReadingLog) -> str:
    """The protocol's own spelling, or empty if the text names none."""
    name = _spelled(text)
    declared = {_spelled(protocol) for protocol in log.options.protocols.values()} - {NONE}
    # As in "median:3", "before-split:scaler" and "ignore-groups+tune-once".
    flaws = [re.sub(r":\d+$|(?<=before-split):.+", "", flaw) for flaw in name.split("+")]
    return name if name in declared or all(flaw in KNOWN for flaw in flaws) else ""


def _stated_protocol(text: str, where: str) -> str:
    """A protocol from a flag or a column of protocols, where any name is allowed but a slip is not."""
    name = _spelled(text)
    if meant := _near_miss(name):
        raise AuditError(f"{where}: {text!r} is no known protocol. Did you mean {meant!r}?")
    return name if name in KNOWN or name == NONE else text.strip()


def _near_miss(name: str) -> str:
    close = (
        []
        if name in (*KNOWN, "medium", "media") or ":" in name
        else get_close_matches(name, KNOWN, n=1, cutoff=0.82)
    )
    return close[0] if close and abs(len(close[0]) - len(name)) < 2 else ""


def _method_and_protocol(
    title: str, protocol: str, declared: bool, file: str, log: ReadingLog
) -> tuple[str, str]:
    """Apply the aliases and find the protocol.

    `protocol` is what the table says apart from the title. If it has a whole column for that (`declared`),
    brackets in the title are left alone.
    """
    name = log.aliases.get(title) or title
    flagged = log.protocols.get(title, name)
    method = name
    if not declared and _spelled(flagged or "") != NONE:
        method, in_title = _split_title(name, title, bool(flagged), log)
        protocol = in_title or protocol
    stem, method = method, (log.aliases.get(method) if name == title else None) or method
    if not protocol and not flagged:
        path = PurePath(file)
        flagged = log.protocols.get(stem, method, file, path.name, path.stem)
        flagged = flagged or log.options.protocols.get("*")
    if flagged:
        protocol = _stated_protocol(flagged, "--protocol")
    return method, "" if protocol == NONE else protocol


def _split_title(name: str, title: str, flagged: bool, log: ReadingLog) -> tuple[str, str]:
    """``KRR`` and ``median`` for ``KRR (median)``. `title` is the name before any alias."""
    found = _BRACKETS.fullmatch(name.translate(NARROW))
    if not found:
        return name, ""
    if protocol := known_protocol(found["last"], log):
        return (f"{found['stem']} ({found['rest'].strip()})" if found["rest"] else found["stem"]), protocol
    meant = _near_miss(_spelled(found["last"]))
    if meant and not flagged:
        raise NeedsFlags(
            f"{title!r} names no known protocol.",
            Fix(f"{meant!r} was meant", ("--protocol", f"{title}={meant}")),
            Fix("it is just a name", ("--protocol", f"{title}={NONE}")),
        )
    return (found["stem"] if meant else name), ""
