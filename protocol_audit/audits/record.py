"""All that a run's report is made from, as JSON values. The store keeps it, to make the report again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.audits.design import Design
from protocol_audit.audits.within import predictions_table, record_within, splits_of
from protocol_audit.datasets import Dataset
from protocol_audit.datasets.inspection import split_findings, twin_share
from protocol_audit.engine.measurements import Measurements
from protocol_audit.findings import Finding
from protocol_audit.protocols import Protocol
from protocol_audit.report.context import Context, DataFacts, MethodFacts
from protocol_audit.report.result import Result, build_result
from protocol_audit.report.run_warnings import with_messages
from protocol_audit.report.scores.bias import causes_section
from protocol_audit.scores import COLUMNS
from protocol_audit.searches.description import describe_learner, libraries_of
from protocol_audit.stats import Claim
from protocol_audit.stats.bias import split_bias

Record = dict[str, Any]


def record_of(design: Design, measured: Measurements, command: str) -> Record:
    study = design.study
    odd_splits = split_findings(design.datasets)
    learners = {cell.name: cell.method.procedure.estimator for cell in design.audited}
    return {
        "title": study.title,
        "command": command,
        "analysis": {
            "alpha": float(study.alpha),
            "test": study.test,
            "correction": study.correction,
            "margin": None if study.margin is None else float(study.margin),
            "control": study.control,
            "highlight": list(study.highlight),
            "seed": int(study.seed),
        },
        "claims": [asdict(claim) for claim in design.claims],
        "protocols": [asdict(protocol) for protocol in design.protocols],
        "averaged_draws": _averaged_draws(design),
        "settings": {
            "seed": int(study.seed),
            "scoring": ", ".join(metric.name for metric in design.metrics),
            "lockbox": max(cell.repeat for cell in design.cells),
            "inner_cv": study.inner_cv,
            "shortcuts": measured.shortcuts,
            **{f"learner {name}": describe_learner(learner) for name, learner in learners.items()},
        },
        "versions": libraries_of(list(learners.values())),
        "datasets": [_facts(dataset) for dataset in design.datasets],
        "notes": [
            *(
                f"{dataset.name}: {note.rstrip('.')}."
                for dataset in design.datasets
                for note in dataset.notes
            ),
            *measured.notes,
            *(f"Left out of all: {reason}" for reason in design.left_out.values()),
        ],
        "findings": [finding.to_dict() for finding in (*measured.findings, *odd_splits, *design.warnings)],
        "self_tuning": list(measured.self_tuning),
        "baselines": list(measured.baselines),
        "scores": measured.scores.to_dict("list"),
        "selections": measured.selections.to_dict("list"),
        "exposure": measured.exposure.to_dict("list"),
        "within": record_within(design, measured),
    }


def upgraded(record: Record) -> Record:
    """The record of any released version, in today's form."""
    scores, options = record["scores"], dict(record["analysis"])
    notes = list(record["notes"])
    if options["test"] == "conover":
        options["test"] = "dunn"
        notes.append(
            "The run asked for Conover's test, which names too many winners. Dunn's takes its place."
        )
    methods = dict.fromkeys(
        name
        for name, purpose in zip(scores["method"], scores["purpose"], strict=True)
        if purpose == "reported"
    )
    if len(methods) == 1:  # it was accepted, and did nothing
        options["control"] = None
    within = record.get("within") or _within_from_sizes(record["datasets"], methods)
    return record | {"analysis": options, "notes": notes, "within": {"kinds": {}} | within}


def _within_from_sizes(datasets: Sequence[Mapping[str, Any]], methods: Iterable[str]) -> dict[str, Any]:
    """The first stores knew no more of each data set than its sizes."""
    data = {
        facts["name"]: DataFacts(
            n_rows=facts["rows"],
            n_units=facts["rows"],
            units_tested=facts["test rows"],
            n_splits=facts["splits"],
            splitting="",
            grouped=False,
            group_name="",
            in_time=False,
            is_prepared=facts["features prepared"] != "no",
            positive=None,
        )
        for facts in datasets
    }
    return {
        "alone": len(datasets) == 1,
        "left_out": [],
        "data": {name: asdict(facts) for name, facts in data.items()},
        "methods": {name: asdict(MethodFacts([], None, matched=False)) for name in methods},
        "dummy": None,
        "pooled": {},
        "repeats": {},
        "predictions": {},
    }


def result_of(record: Record, **analysis: Any) -> Result:
    """The result, with these options of the analysis in place of the recorded ones."""
    options, within = record["analysis"] | analysis, record["within"]
    if "test" in analysis:  # the recorded correction belongs to the recorded test
        options["correction"] = analysis.get("correction")
    every_row = pd.DataFrame(record["scores"])
    rows = every_row[every_row["metric"] == every_row["metric"].iloc[0]]
    scores = _reported(rows)
    protocols = {fields["name"]: Protocol(**fields) for fields in record["protocols"]}
    claims, unanswerable = _claims(record, scores)
    causes = split_bias(rows, options["alpha"])
    context = Context(
        title=record["title"],
        from_run=True,
        findings=with_messages(Finding(**finding) for finding in record["findings"]),
        caveats=unanswerable,
        notes=record["notes"],
        protocols=protocols,
        tried_all=bool(within["left_out"]),
        every_score=_reported(every_row),
        predictions=partial(predictions_table, within),
        data_facts={name: DataFacts(**facts) for name, facts in within["data"].items()},
        method_facts={name: MethodFacts(**facts) for name, facts in within["methods"].items()},
        threshold_by=within.get("threshold_by"),
        dummy=within["dummy"],
        exposure=pd.DataFrame(record["exposure"]),
        selections=pd.DataFrame(record["selections"]),
        self_tuning=record["self_tuning"],
        baselines=record["baselines"],
        command=record["command"],
        settings=record["settings"],
        versions=record["versions"],
        datasets=record["datasets"],
        sections=[causes_section(causes, options["alpha"])] if causes else [],
        data={"causes": [asdict(cause) for cause in causes]} if causes else {},
    )
    # A run fits only what its own unit of replication needs to judge a protocol, so that choice stands.
    replicates = "splits" if within["alone"] else "data sets"
    return build_result(
        scores,
        context,
        splits=splits_of(within, every_row),
        replicates=None if within["alone"] and len(protocols) == 1 else replicates,
        averaged=rows[rows["purpose"] == "averaged"],
        averaged_draws=record["averaged_draws"],
        redraws=rows[rows["purpose"] == "redrawn"],
        claims=claims,
        **options,
    )


def _reported(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[rows["purpose"] == "reported", list(COLUMNS)].reset_index(drop=True)


def _averaged_draws(design: Design) -> dict[str, int]:
    """By protocol, the fewest groups of selections in an average whose luck does not cancel."""
    counts: dict[str, int] = {}
    for plan in (plan for cell in design.audited for plan in cell.plans if plan.purpose == "averaged"):
        groups, name = len(set(plan.samples)), plan.protocol.name
        # When the splits only pass their own selections round, their luck cancels against the reference's.
        if groups < len(plan.samples) or plan.protocol.select_on != "first-splits":
            counts[name] = min(groups, counts.get(name, groups))
    return counts


def _claims(record: Record, scores: pd.DataFrame) -> tuple[list[Claim], list[str]]:
    """The claims that these scores can answer, and a sentence on each of the others."""
    columns = {
        *zip(scores["method"], scores["protocol"], strict=True),
        *((name, None) for name in scores["method"]),
    }
    claims, unanswerable = [], []
    for claim in (Claim(**fields) for fields in record["claims"]):
        if {(claim.better, claim.better_protocol), (claim.worse, claim.worse_protocol)} <= columns:
            claims.append(claim)
        else:
            unanswerable.append(
                f"The claim that {claim.better} beats {claim.worse} has no scores to answer it."
            )
    return claims, unanswerable


def _facts(dataset: Dataset) -> dict[str, Any]:
    twins = twin_share(dataset)
    return {
        "name": dataset.name,
        "rows": len(dataset.y),
        "features": int(np.prod(dataset.X.shape[1:])),
        "classes": None if dataset.regression else len(pd.unique(dataset.y)),
        "splits": len(dataset.splits),
        "training rows": round(float(np.mean([len(split.train) for split in dataset.splits]))),
        "test rows": round(float(np.mean([len(split.test) for split in dataset.splits]))),
        "features prepared": "no" if dataset.preparation is None else "on training rows",
        "test rows with a twin in training": None if twins is None else f"{twins:.0%}",
    }
