"""What must hold of every report, on seeded random runs and tables."""

import json
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocol_audit import AuditError, compare
from protocol_audit.audits.record import result_of
from protocol_audit.report.data_files import render_json
from protocol_audit.report.result import build_result
from protocol_audit.report.scores.assembly import json_of
from protocol_audit.report.scores.opening import tone_of
from protocol_audit.stats import Claim

SHAPES = runpy.run_path(str(Path(__file__).parent / "shapes.py"))
record = SHAPES["record"]
METHODS = ("Heron", "Ibis", "Jay")
PROTOCOLS = ("best-seed", "before-split", "median")


def random_record(seed, **settings):
    """Leads and gains lie near what the tests can tell, where views would part first."""
    random = np.random.RandomState(seed)
    protocols = PROTOCOLS[seed % 3 :]
    methods = {
        name: (20 + random.uniform(0, 6), {each: random.choice([0, 0.05, 1, 4]) for each in protocols})
        for name in METHODS[: 2 + seed % 2]
    }
    options = [{}, {"test": "bayes"}, {"margin": 2.0}, {"alpha": 0.2}, {"control": "Ibis"}][seed % 5]
    datasets = [f"set {number}" for number in range([1, 1, 3, 10][seed % 4])]
    drawn = {"datasets": datasets, "seed": seed, "claims": [("Heron", "Ibis")]}
    if len(datasets) == 10:
        drawn |= {"lockbox": 0, "baselines": ()}
    return record(methods, protocols, **drawn | options | settings)


def decisions(result):
    return {
        (comparison.id, pair.better, pair.worse): (pair.significant, pair.verdict, pair.equivalent, pair.p)
        for comparison in result.comparisons.values()
        for pair in comparison.pairs
    }


@pytest.mark.parametrize("seed", range(8))
def test_run_agrees_with_compare_on_its_own_scores(seed):
    stored = random_record(seed, lockbox=0)  # a table holds no lockbox
    run = result_of(stored)
    again = compare(run.scores, **{name: value for name, value in stored["analysis"].items() if value})
    ours, theirs = decisions(run), decisions(again)
    assert ours.keys() == theirs.keys()
    for pair, decided in ours.items():
        assert decided == pytest.approx(theirs[pair]), pair
    assert [bias.outcome for bias in run.bias] == [bias.outcome for bias in again.bias]


@pytest.mark.parametrize("seed", range(12))
def test_no_two_views_disagree(seed):
    structure = ("rows", "groups", "time")[seed % 3]
    result = result_of(random_record(seed, structure=structure))
    data = json.loads(render_json(json_of(result._report)))
    alpha, flagged = data["alpha"], [each for each in data["findings"] if each["kind"] == "spurious"]
    assert result.verdict.splitlines() == data["verdict"]
    assert (
        (tone_of(result._report) == "bad") == bool(flagged) == any(bias["flatters"] for bias in data["bias"])
    )

    for bias in data["bias"]:
        labels = f"{bias['method']} ({bias['protocol']})", f"{bias['method']} (internal)"
        assert bias["flatters"] == any((each["better"], each["worse"]) == labels for each in flagged)
        own = [row for row in data["optimism"] if f"{row['method']} ({row['protocol']})" == labels[0]]
        assert not own or bias["flatters"] == any(row["flatters"] for row in own)

    for row in (*data["differences"], *data["optimism"]):
        if row["adjusted_p"] is not None:
            excludes_zero = row["interval"]["low"] > 0 or row["interval"]["high"] < 0
            assert excludes_zero == (row["adjusted_p"] <= alpha)
            shown = row.get("significant") or row.get("outcome") in ("flatters", "hurts", "negligible")
            assert shown == excludes_zero or (row.get("bayes") and not shown)
    assert all(row["at_most"] >= row["shift"] for row in data["optimism"])
    assert result.differences["significant"].tolist() == [row["significant"] for row in data["differences"]]

    if data["replicates"] == "splits":
        for pair in data["comparisons"][0]["pairs"]:
            names = pair["better"], pair["worse"]
            rows = [row for row in data["differences"] if row["comparison"] == "reference"]
            wins = [row for row in rows if (row["better"], row["worse"]) == names and row["significant"]]
            assert pair["significant"] == (len(wins) == len(data["datasets"]))
    for claim in result.answers:
        pair = result.comparisons[claim.comparison].pair(claim.better, claim.worse)
        assert (claim.outcome == "spurious") == (pair.verdict == "spurious" and pair.better == claim.better)
        assert claim.outcome != "holds" or pair.significant


def numbers(result, original):
    """Every estimate, p-value and verdict, under the names from before any renaming."""

    def name(text):
        for new, old in original.items():
            text = text.replace(new, old)
        return text

    found = {tuple(map(name, pair)): decided for pair, decided in decisions(result).items()}
    for bias in result.bias:
        found[name(bias.method), bias.protocol] = bias.mean, bias.holm_p, bias.at_most, bias.outcome
    for row in result.estimates.itertuples():
        found[name(row.dataset), name(row.method), row.protocol] = row.score, row.low, row.high
    # Of two columns that tie in rank, either may stand first.
    return {frozenset(key): value for key, value in found.items()}


@pytest.mark.parametrize("seed", range(4))
def test_renaming_and_reordering_change_no_number(seed):
    stored = random_record(seed, structure="groups")
    renamed = {"Heron": "Zebra", "Jay": "Ant", "set 0": "work", "error (%)": "my loss"}
    text = json.dumps(stored)
    for old, new in renamed.items():
        text = text.replace(json.dumps(old), json.dumps(new))
    other = json.loads(text)
    other["within"]["kinds"] = {"my loss": "error (%)"}
    for holder, key in ((other, "scores"), (other["within"], "pooled"), (other["within"], "repeats")):
        holder[key] = pd.DataFrame(holder[key]).sample(frac=1, random_state=seed).to_dict("list")

    before = numbers(result_of(stored), {})
    after = numbers(result_of(other), {new: old for old, new in renamed.items()})
    assert before.keys() == after.keys()
    for key, values in before.items():
        assert values == pytest.approx(after[key]), key


def test_a_scorers_name_does_not_decide_whether_data_sets_share_a_scale():
    stored = record(
        {"A": (20, {"median": 1})}, ["median"], datasets=list("abcdefgh"), lockbox=0, metric="foo"
    )
    scores = pd.DataFrame(stored["scores"])
    scores.loc[scores["dataset"] == "a", "score"] /= 50
    stored["scores"], stored["within"]["kinds"] = scores.to_dict("list"), {"foo": "mae"}
    assert not result_of(stored)._report.analysis.commensurable
    stored["within"]["kinds"] = {"foo": "error (%)"}
    assert result_of(stored)._report.analysis.commensurable


FLAGS = [
    {"alpha": 0.2},
    {"test": "wilcoxon"},
    {"test": "quade"},
    {"test": "bayes"},
    {"correction": "finner"},
    {"margin": 3.0},
    {"control": "Ibis"},
    {"highlight": "Ibis"},
    {"claims": (Claim("Heron", "Ibis"),)},
]


@cache
def scores_of(n_datasets, n_methods):
    methods = {name: (20 + 0.7 * place, {}) for place, name in enumerate(METHODS[:n_methods])}
    stored = record(methods, datasets=[f"set {n}" for n in range(n_datasets)], baselines=(), lockbox=0)
    return pd.DataFrame(stored["scores"]).drop(columns=["purpose", "draw"])


@cache
def told(*shape, **options):
    result = build_result(scores_of(*shape), firmness=False, **options)
    return result.verdict, decisions(result), result.effect_sizes


@pytest.mark.parametrize("flag", FLAGS, ids=lambda flag: str(*flag.items())[:30])
@pytest.mark.parametrize("shape", [(1, 2), (1, 3), (2, 3), (8, 2), (8, 3)], ids=str)
def test_a_flag_that_is_accepted_changes_something(shape, flag):
    try:
        with_flag = told(*shape, **flag)
    except AuditError as refusal:
        assert f"--{next(iter(flag))}" in str(refusal)
        return
    # Between two methods on many data sets, Wilcoxon's test is the default.
    is_default = flag == {"test": "wilcoxon"} and shape == (8, 2)
    assert (with_flag == told(*shape)) == is_default
