"""The part of a run's record that speaks of each data set alone, and its way back to an analysis."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from protocol_audit.audits.design import Design
from protocol_audit.audits.pipeline_words import pipeline_in_words
from protocol_audit.datasets import Dataset
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.measurements import Measurements
from protocol_audit.engine.predictions import unpack
from protocol_audit.report.context import DataFacts, MethodFacts
from protocol_audit.stats.series import Splits, Structure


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
        "data": {dataset.name: asdict(_data_facts(dataset)) for dataset in design.datasets},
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


def _data_facts(dataset: Dataset) -> DataFacts:
    tested = [
        len(test) if dataset.groups is None else len(pd.unique(dataset.groups[test]))
        for _, test in dataset.splits
    ]
    labels = _labels(dataset) or []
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
        positive=str(labels[1]) if len(labels) == 2 else None,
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
