"""All that a run's report is made from, as JSON values. The store keeps it, to make the report again."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from protocol_audit.audits.design import Design
from protocol_audit.datasets import Dataset
from protocol_audit.datasets.inspection import split_findings, twin_share
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.measurements import Measurements
from protocol_audit.engine.predictions import unpack
from protocol_audit.findings import Finding
from protocol_audit.metrics import Metric
from protocol_audit.protocols import Protocol
from protocol_audit.report.context import Context, DataFacts, MethodFacts
from protocol_audit.report.result import Result, build_result
from protocol_audit.report.run_warnings import with_messages
from protocol_audit.report.scores.bias import causes_section
from protocol_audit.scores import COLUMNS
from protocol_audit.searches.description import describe_learner, libraries_of, pipeline_in_words
from protocol_audit.stats import Claim
from protocol_audit.stats.bias import split_bias
from protocol_audit.stats.series import Splits, Structure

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


def record_within(design: Design, measured: Measurements) -> dict[str, Any]:
    cells = {cell.name: cell for cell in reversed(design.cells)}
    dummies = (
        name
        for name, cell in cells.items()
        if isinstance(cell.method.procedure.estimator, DummyClassifier | DummyRegressor)
    )
    return {
        "alone": design.verdict_per_dataset,
        "left_out": list(design.left_out),
        "data": {dataset.name: asdict(_data_facts(dataset, design.metrics)) for dataset in design.datasets},
        "labels": {dataset.name: _labels(dataset) for dataset in design.datasets},
        "methods": {
            name: asdict(_method_facts(cells[name], measured.selections, len(design.datasets) == 1))
            for name in design.methods
            if name in set(measured.scores["method"])
        },
        "kinds": {metric.name: metric.kind for metric in design.metrics},
        "threshold_by": design.threshold_by,
        "dummy": next(dummies, None),
        "pooled": measured.pooled.to_dict("list"),
        "repeats": measured.repeats.to_dict("list"),
        "predictions": measured.predictions,
    }


def splits_of(record: Mapping[str, Any], rows: pd.DataFrame) -> Splits:
    """`rows` are the run's scores, each with the purpose of its plan."""
    data = record["data"]
    kept_apart: dict[str, Structure] = {name: "groups" for name, facts in data.items() if facts["grouped"]}
    kept_apart |= {name: "time" for name, facts in data.items() if facts["in_time"]}
    return Splits(
        scores=rows[rows["purpose"].isin(["reported", "part", "baseline"])],
        pooled=pd.DataFrame(record["pooled"]),
        repeats=pd.DataFrame(record["repeats"]),
        n_units={name: facts["n_units"] for name, facts in data.items()},
        structure=kept_apart,
        kinds=record["kinds"],
    )


def predictions_table(record: Mapping[str, Any]) -> pd.DataFrame:
    """The out-of-fold predictions, in the user's own labels and numbers of rows."""
    tables = []
    for dataset, by_method in record.get("predictions", {}).items():
        labels = record["labels"][dataset]
        for method, packed in by_method.items():
            arrays = unpack(packed)
            table = {"dataset": dataset, "method": method, "split": arrays["split"], "row": arrays["row"]}
            for column, name in {"target": "y", "prediction": "predict"}.items():
                if name in arrays:
                    table[column] = arrays[name] if labels is None else pd.Index(labels)[arrays[name]]
            if "predict_proba" in arrays:
                table |= {
                    f"p({label})": arrays["predict_proba"][:, code] for code, label in enumerate(labels)
                }
            elif np.ndim(arrays.get("decision_function", 0)) == 1:
                table["margin"] = arrays["decision_function"]
            tables.append(pd.DataFrame(table))
    if not tables:
        return pd.DataFrame(columns=["dataset", "method", "split", "row", "target", "prediction"])
    return pd.concat(tables, ignore_index=True)


def _labels(dataset: Dataset) -> list[Any] | None:
    """Of the classes in sorted order, as values that JSON can carry."""
    if dataset.sorted_classes is None:
        return None
    codes = dataset.sorted_classes.tolist()
    labels = pd.Series([dataset.classes[code] for code in codes] if dataset.classes else codes).tolist()
    return [label if isinstance(label, str | int | float) else str(label) for label in labels]


def _data_facts(dataset: Dataset, metrics: Sequence[Metric]) -> DataFacts:
    tested = [
        len(test) if dataset.groups is None else len(pd.unique(dataset.groups[test]))
        for _, test in dataset.splits
    ]
    labels = _labels(dataset) or []
    # A scorer may count the other class as positive, and then no one class can be named.
    has_positive = len(labels) == 2 and all(each.own_class in (None, labels[1]) for each in metrics)
    return DataFacts(
        n_rows=len(dataset.y),
        n_units=dataset.n_units,
        units_tested=float(np.median(tested)),
        n_splits=len(dataset.splits),
        splitting=dataset.splitting,
        grouped=dataset.groups is not None,
        group_name=dataset.group_name,
        in_time=dataset.time is not None,
        is_prepared=dataset.preparation is not None,
        positive=str(labels[1]) if has_positive else None,
    )


def _method_facts(cell: Cell, selections: pd.DataFrame, is_alone: bool) -> MethodFacts:
    """Unless its data set `is_alone`, the preparation is left out, since each has its own."""
    procedure, dataset = cell.method.procedure, cell.source
    chosen = selections.loc[selections["method"] == cell.name, "params"]
    tuned = dict.fromkeys(name.rpartition("__")[2] for params in chosen for name in json.loads(params))
    # A learner that took the table as it is was spared the data set's preparation.
    is_prepared = all(outcome.form.features == "usual" for outcome in cell.outcomes.values())
    parts = [dataset.preparation if is_prepared and is_alone else None, procedure.estimator]
    return MethodFacts(
        tuned=list(tuned),
        n_candidates=procedure.search.n_candidates if procedure.search else None,
        matched=not procedure.ignores(dataset.groups is not None, dataset.time is not None),
        pipeline=pipeline_in_words(parts, tuned),
    )
