"""Puts the findings and notes of `check` into sentences. Templates are filled from their evidence."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from protocol_audit.checks.judge.issue import Note
from protocol_audit.checks.rules import BY_CAUSE, RULES
from protocol_audit.errors import suggest
from protocol_audit.findings import Finding

_SHARE = "{rows:,} of the {scored:,} scored rows ({share:.0%})"
_OVERLAP = "{name} is fitted on {rows_in_training:,} of the {scored:,} rows that it is scored on"
CAUSES = {
    "fitted-on-labels": "{name} is fitted on the labels of {rows:,} of the {scored:,} scored rows, and the "
    "model learns from its output.",
    "fitted-on-scored": f"{_OVERLAP}.",
    "overlapping-cuts": f"This line takes rows that the other side has too, so {_OVERLAP}.",
    "copied": f"Rows are copied here, so {_OVERLAP}.",
    "blended": "Training rows are made here from rows that are later scored.",
    "best-of-many": "The reported number is the best of {candidates} scores, so the scored labels chose it.",
    "best-of-search": "The result is the best of {candidates} candidates' scores, on the rows that chose it.",
    "step-uses-labels": "{name} uses the labels of scored rows, and its result reaches their predictions.",
    "column-from-label": "This column is made from each row's own label, and the model is given it.",
    "labels-reach-model": "The labels of the scored rows reach the model here.",
    "line-unknown": "The labels of the scored rows reach their predictions, but the line is unknown.",
    "choice": "This line chooses by scores on the rows that the result is then reported on.",
    "filtered-by-errors": "This line keeps rows by how well they were predicted, and only those are scored.",
    "stopping": "{name} keeps the round that is best on the rows that are then scored.",
    "search": "{name} chooses settings with the labels of rows that are scored later.",
    "later-labels": "This line reads later rows, and so hands the model the value that it is to predict.",
    "later-values": "{name} reads later rows. Changing only later values changed "
    "{predictions_changed:,} of the earlier forecasts; an unchanged run did not.",
    "later-covariates": "{name} reads later rows of a column other than the target, and earlier "
    "forecasts change with them. With --time, that is a leak.",
    "shuffled-lags": "The rows are shuffled, so scored labels are among the lags of training rows.",
    "duplicate-rows": f"{_SHARE} have an identical row in training, far more than chance explains. The "
    "copies are in the data loaded at {loaded_at}.",
    "overlapping-windows": f"{_SHARE} share values with a later training window. Windows of {{width}} rows "
    "are cut at {cut_at}.",
    "groups-on-both-sides": f"{_SHARE} share their {{column!r}} with a training row.",
    "trained-on-later-rows": f"By {{column!r}}, {_SHARE} are earlier than rows that the model learned from.",
    "preparation": "{name} learns from the features of scored rows, though not from their labels.",
    "possible-groups": f"{{column!r}} forms {{groups:,}} groups of similar rows, and {_SHARE} share theirs "
    "with a training row. A quick model (not yours) scores {mixed:.2f} on such rows and {apart:.2f} on new "
    "groups, where 1 is perfect and 0 is guessing. To make that a leak, add --groups {flag}.",
    "proxy-of-classes": "The feature {column!r} alone gives the label of about {agreement:.0%} of the rows.",
    "proxy-of-numbers": "The feature {column!r} has a rank correlation of {correlation:.3f} with the target.",
    "crashed": "The script stopped with {error}",
    "refused": "The check caused this failure, by refusing a write outside its copy of the folder: {error}",
    "out-of-time": "The limit of {timeout:g} s passed during run {run}.",
    "unguarded-files": "This line may write to your files through compiled code or another program. This "
    "system cannot block that, so the script was not run on altered data.",
    "unguarded-network": "This line may reach a server through compiled code or another program. This "
    "system cannot block that, so the script was not run on altered data.",
    "not-served": "This line needs the network. Runs on altered data have none, and what the first run got "
    "here could not be handed to them.",
    "read-back": "This line gets data from outside after the script has sent some there. Altered data is "
    "never sent, so its effect on what comes back is unknown.",
    "cache-needs-network": "This line needs the network to rebuild {file}. That file is a cache, which "
    "could hide a leak, and only the first run may connect.",
    "no-such-column": "No column {column!r} is loaded. {suggestion}",
    "column-unlinked": "The scored and training rows could not be followed back to {column!r}.",
    "unreadable-times": "Values of {column!r} such as {example!r} are no times, or can be read in two ways.",
    "no-such-metric": "No reported score matches {metric!r}. The scores are: {scores}.",
    "score-not-shown": "A score is computed here, but it was not seen to be printed, logged or saved.",
    "no-score": "No labels were seen to be compared with predictions.",
    "training-score-only": "The only score that was seen is on training rows, but others are predicted too.",
    "training-fit-drawn": "Only a fit to the training rows is drawn.",
    "best-drawn": "Only the best scores of a search are drawn, and no score on held-out rows.",
    "search-table-only": "Only a search's own table of scores is reported.",
    "no-training": "The model was not fitted in this run, so the rows that it learned from are unknown.",
    "several-columns": "The labels are made from several columns: {columns}.",
    "labels-from-feature": "The labels are a formula of the simulated feature, and cannot be changed alone.",
    "labels-lost": "The labels of this score could not be followed back to loaded data.",
    "rows-lost": f"{_SHARE} could not be followed back to loaded data, so their labels were not probed.",
    "check-failed": "The check itself failed here, so a leak could have gone unseen: {error}",
    "moved": "The scored rows or their labels did not change as planned when the loaded labels were changed.",
    "probe-crashed": "The script failed when it was run with changed labels: {error}",
    "unrepeatable": "Two runs on the same data gave different predictions, although all seeds were pinned.",
    "ambiguous": "These rows were split off first, as a test set is, and they drive a choice.",
    "inconclusive": "The predictions depend on other scored rows' labels, and no folds were visible.",
    "too-few-probed": f"Only {_SHARE} were probed, since each fold takes a run. A pass needs {{least:.0%}}.",
    "given-labels": "{name} is given the labels of scored rows, and may shape their predictions.",
    "unknown-pick": "The reported number is one of several scores on the same rows, picked out of sight.",
    "needs-probes": "One run cannot show whether these predictions depend on the scored rows' labels.",
    "kin-unsettled": f"{_SHARE} have related or later rows, and it is not known whether the model learned "
    "from those.",
}
NOTES = {
    "result": "The result is reported at {reported_at}.",
    "probed": f"Changing the labels of {_SHARE} changed none of their predictions.",
    "probed-row-by-row": f"With the labels of {_SHARE} changed, predictions used other rows' labels, as "
    "forecasts do. Rows that were tried alone did not use their own.",
    "rebuilt": "The script had to rebuild its caches, since they could hide a leak: {files}.",
    "ready-made": "How the features in {files} were made: they arrive ready-made.",
    "no-look-ahead": "Changing later values changed none of {rows:,} earlier forecasts.",
    "search-table": "It is a search's table of all candidates. Shuffling all {rows:,} labels left the "
    "search's features unchanged.",
    "groups-apart": "No {column!r} stands on both sides of a split.",
    "time-in-order": "By {column!r}, no model learned from rows later than those it is scored on.",
    "trace-only": "All probes (--trace-only): a leak through features or choices can go unseen.",
    "max-rows": "All but {rows} rows of each table (--max-rows).",
    "no-size": "The honest score, and further leaks that this one may hide (--no-size).",
    "hidden-leaks": "Further leaks into the same score: one that is left open would hide them.",
    "unguarded": "The kernel's guard, which this system lacks. Compiled code could "
    "write to files whose paths the script does not show.",
    "constants": "Whether the numbers at {written_at} were tuned on these rows in earlier runs.",
    "too-large": "Duplicates, proxies and undeclared groups: the data is too large to compare.",
    "sides-unseen": "Duplicates, groups and time: the two sides of the split were not seen.",
    "separate-files": "How the training and test files were made.",
    "unnamed-columns": "Groups or an order in time: the data has no named columns.",
    "groups": "Whether rows with one {column!r} belong together. If so, add --groups {flag}.",
    "time": "Whether the order of {column!r} matters. If so, add --time {flag}.",
    "order-unknown": "Features that look ahead: the order of the rows in time is unknown without --time.",
    "look-ahead": "Features that look ahead: later values could not be changed with the split kept.",
}
REPAIRS = {
    "nest": "the whole search was scored on outer folds",
    "defer": "{name} was given each model's training rows only",
    "copies": "copies of a row were kept on one side of each split, and scored once",
    "kin": "its splitter was handed splits of the same sizes that keep related rows together",
    "forwards": "its splitter was handed splits that run forwards in time",
    "withhold": "the scored rows were withheld from {name}",
    "blind": "the scored rows were given false labels, in {parts} parts, and their predictions were scored "
    "against the true ones",
}
NO_NUMBER = {
    "future-feature": "A feature holds values from the future, and only you can say what should replace it.",
    "label-is-feature": "A feature is made directly from labels, and only you can say what should "
    "replace it.",
    "way-unknown": "It is not known how the labels reach the model, so no repair can be trusted.",
    "labels-are-lags": "The scored labels are also the past of later forecasts, so they cannot be hidden.",
    "rows-chosen": "The scored labels decide which rows are scored, so no fixed rows can be kept apart.",
    "made-up-rows": "The script makes up rows in its own code, and they cannot be kept out of the split.",
    "no-predictions": "The result comes out of a library, without the predictions that are behind it.",
    "no-held-out-period": "No period of the series is held out, and which one to hold out is your choice.",
    "rows-lost": "The scored rows could not be followed back to loaded data.",
    "unknown-metric": "The reported number could not be recomputed from the predictions by a usual metric.",
    "no-number-shown": "The script shows no single number for these predictions. Print or return the score.",
    "split-moved": "The script splits its rows differently when their labels are hidden.",
    "score-not-shown": "The repaired script did not show this number.",
    "repair-failed": "The repaired script stopped with {error}",
    "repair-ineffective": "The leak lies in a split or a fit that cannot be changed from outside.",
    "repaired-unverified": "The repaired script could not be shown to be free of further leaks.",
    "two-kinds-of-split": "The split has to be changed in two ways, and how to combine them is your choice.",
    "out-of-time": "The limit of {timeout:g} s passed while it was being measured. Raise --timeout.",
    "needs-network": "The script cannot be rerun on altered data without reaching a server.",
    "sizing-failed": "The check failed while it measured the script: {error}",
}
_DEFAULTS = {"name": "This line", "candidates": "several", "error": "an error"}
_MOST_LISTED = 8


def worded(finding: Finding) -> Finding:
    """The finding with its message and its remedy."""
    evidence = dict(finding.evidence)
    evidence["fix"] = BY_CAUSE.get(evidence["cause"], RULES[evidence["rule"]].fix)
    sentences = [_filled(CAUSES[evidence["cause"]], evidence)]
    if "labels_changed" in evidence:
        sentences.append(_probe(evidence))
    if evidence.get("proved"):
        sentences.append("Cutting the labels off at this line removed their effect.")
    return replace(finding, message=" ".join(sentences), evidence=evidence)


def sentence(note: Note) -> str:
    return _filled(NOTES[note.name], note.facts)


def how_repaired(repairs: Iterable[Note]) -> str:
    clauses = [_filled(REPAIRS[note.name], note.facts) for note in repairs]
    return f"The script was run again, unedited: {'; '.join(clauses)}."


def why_no_number(note: Note) -> str:
    return _filled(NO_NUMBER[note.name], note.facts)


def _filled(template: str, facts: Mapping[str, Any]) -> str:
    values = {name: ", ".join(v[:_MOST_LISTED]) if isinstance(v, list) else v for name, v in facts.items()}
    if "column" in facts:
        values["flag"] = shlex.quote(facts["column"])
        values["suggestion"] = suggest(facts["column"], facts["columns"]) if facts.get("columns") else ""
    return template.format_map(_DEFAULTS | values).strip()


def _probe(evidence: Mapping[str, Any]) -> str:
    rows, changed = evidence["labels_changed"], evidence["predictions_changed"]
    cause = f"Changing the labels of {rows:,} scored rows" if rows > 1 else "Changing one scored row's label"
    if evidence["enlarged"]:
        cause += ", and enlarging the numbers that this moved,"
    effect = f"changed {changed:,} of their predictions" if rows > 1 else "changed its prediction"
    if evidence["other_rows"]:
        effect = "made the script report other rows"
    return f"{cause} {effect}; an unchanged run did not."
