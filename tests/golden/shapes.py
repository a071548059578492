"""A result for each shape of input, from fixed scores, tables and stores. Nothing is fitted."""

import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from protocol_audit import compare, load_audit
from protocol_audit.audits.record import result_of
from protocol_audit.protocols import resolve_protocols

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "data" / "published"


def record(
    methods,
    protocols=(),
    *,
    datasets=("d",),
    structure="rows",
    lockbox=20,
    baselines=(("DUMMY", 45),),
    metric="error (%)",
    seed=0,
    claims=(),
    **options,
):
    """A run's record as its store holds it. `methods` gives each one's error, and its gain by protocol."""
    random = np.random.RandomState(seed)  # unlike a Generator's, its numbers never change
    resolved = resolve_protocols(protocols)
    scores, pooled, repeats = [], [], []
    columns = {**methods, **{name: (error, {}) for name, error in baselines}}
    for dataset in datasets:
        splits, blocks = random.normal(0, 3, 10), random.normal(0, 0.3, 20)
        for method, (error, gains) in columns.items():
            honest = error + splits + random.normal(0, 1.5, 10)
            jackknife = blocks + random.normal(0, 0.15, 20)
            luck = random.normal(0, 4, lockbox)
            for protocol in resolved:
                name, gain = protocol.name, gains.get(protocol.name, 0)
                own = (honest - gain + bool(gain) * random.normal(0, 0.5, 10)).round(2)
                purpose = "reported" if method in methods else "baseline"
                for split, score in enumerate(own.tolist(), start=1):
                    rows = 160, 40, "{}", purpose, 1
                    scores.append((dataset, method, name, split, score, metric, False, *rows))
                mean = round(own.mean(), 2)
                pooled.append(
                    (dataset, method, name, metric, mean, (mean + jackknife).round(2).tolist(), False)
                )
                if method in methods and (gain or name == "internal"):
                    gaps = (luck - gain + bool(gain) * random.normal(0, 2, lockbox)).round(2)
                    for repeat, gap in enumerate(gaps.tolist(), start=1):
                        box = "lockbox", repeat, error + gap, error, 0.0, 0.2
                        repeats.append((dataset, method, name, metric, *box))
    facts = {
        "n_rows": 200,
        "n_units": 40 if structure == "groups" else 200,
        "units_tested": 8 if structure == "groups" else 40,
        "n_splits": 10,
        "splitting": "",
        "grouped": structure == "groups",
        "group_name": "subject" if structure == "groups" else "",
        "in_time": structure == "time",
        "is_prepared": True,
        "positive": None,
    }
    usual = {"alpha": 0.05, "test": "nemenyi", "correction": None, "margin": None, "control": None}
    return {
        "title": "",
        "command": "",
        "analysis": usual | {"highlight": [], "seed": 0} | options,
        "claims": [
            {"better": better, "worse": worse, "better_protocol": None, "worse_protocol": None}
            for better, worse in claims
        ],
        "protocols": [asdict(protocol) for protocol in resolved],
        "averaged_draws": {},
        "settings": {},
        "versions": {},
        "datasets": [{"name": name} for name in datasets],
        "notes": [],
        "findings": [],
        "self_tuning": [],
        "baselines": [],
        "scores": _table(
            scores,
            "dataset method protocol split score metric higher_is_better n_train n_test params purpose draw",
        ),
        "selections": _table([], "dataset method split selection_score params"),
        "exposure": _table([], "dataset method protocol share"),
        "within": {
            "alone": len(datasets) < 6,
            "left_out": [],
            "data": dict.fromkeys(datasets, facts),
            "labels": dict.fromkeys(datasets),
            "methods": {name: {"tuned": [], "n_candidates": None, "matched": True} for name in methods},
            "kinds": {},
            "dummy": "DUMMY" if baselines else None,
            "pooled": _table(pooled, "dataset method protocol metric score jackknife by_repeat"),
            "repeats": _table(
                repeats, "dataset method protocol metric role repeat reported hidden same_group same_fold"
            ),
            "predictions": {},
        },
    }


def _table(rows, columns):
    return pd.DataFrame(rows, columns=columns.split()).to_dict("list")


def run(*arguments, **options):
    return result_of(record(*arguments, **options))


def stored(name):
    with tempfile.TemporaryDirectory() as folder:
        return load_audit(shutil.copytree(ROOT / "tests" / "released" / name / "run", Path(folder, "run")))


def table(n_datasets, leads, seed=0):
    """Accuracies in a wide table, in which each method has its lead over the others."""
    random = np.random.RandomState(seed)
    scores = random.uniform(70, 90, (n_datasets, 1)) + random.normal(size=(n_datasets, len(leads)))
    names = [f"{first}{second}" for first in "abcde" for second in "vwxyz"][:n_datasets]
    return pd.DataFrame((scores + list(leads.values())).round(2), index=names, columns=list(leads))


def with_gaps():
    scores = table(12, {"Heron": 2, "Ibis": 1, "Jay": 0, "Kite": 0})
    scores.iloc[[0, 4], 1] = np.nan
    return compare(scores, metric="accuracy (%)", missing="worst", control="Kite")


SHAPES = {
    "published-tables": lambda: compare(
        PUBLISHED / "internal_error.csv", PUBLISHED / "median_error.csv", higher_is_better=False
    ),
    "no-winner": lambda: compare(PUBLISHED / "regularised_ard_error.csv", higher_is_better=False),
    "mixed-protocols": lambda: compare(
        (ROOT / "examples/compare/submission.txt").read_text("utf-8"),
        metric="error (%)",
        protocols={"KRR": "median", "*": "copied"},
    ),
    "gaps-and-control": with_gaps,
    "bayes-with-margin": lambda: compare(
        table(15, {"Heron": 1.5, "Ibis": 0, "Jay": 0}), metric="accuracy (%)", test="bayes", margin=0.5
    ),
    "folds": lambda: compare((ROOT / "examples/compare/folds.csv").read_text("utf-8")),
    "stored-two-data-sets": lambda: stored("made"),
    "stored-one-data-set": lambda: stored("one-dataset"),
    "run-without-flaws": lambda: run({"SVM": (20, {}), "Tree": (28, {})}, margin=2.0),
    "run-on-groups": lambda: run(
        {"Forest": (22, {"ignore-groups": 5, "tune-once": 0.1}), "KNN": (24, {"ignore-groups": 17})},
        ["ignore-groups", "tune-once"],
        structure="groups",
        claims=[("KNN", "Forest")],
    ),
    "run-on-time": lambda: run(
        {"Ridge": (30, {"best-on-test": 2})},
        ["best-on-test"],
        structure="time",
        baselines=[("DUMMY", 45), ("LAST", 22)],
        lockbox=0,
    ),
    "run-on-three-data-sets": lambda: run(
        {"SVM": (20, {"before-split": 6}), "Tree": (21, {})}, ["before-split"], datasets=("p", "q", "r")
    ),
    "run-on-many-data-sets": lambda: run(
        {"New": (20, {"median": 1.5}), "Old": (20, {"median": 0.01})},
        ["median"],
        datasets=tuple("abcdefghij"),
        lockbox=0,
        baselines=(),
        claims=[("New", "Old")],
    ),
}
