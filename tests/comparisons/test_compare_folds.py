import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from protocol_audit import AuditError, compare
from protocol_audit.tables import Options, read_tables

RNG = np.random.default_rng(3)
SCORES = pd.DataFrame(
    RNG.normal(0.82, 0.02, (6, 1)) + RNG.normal(0, 0.01, (6, 3)) + [0.05, 0.04, 0], columns=["A", "B", "C"]
).round(3)


def named(pattern):
    return SCORES.rename(index=lambda n: pattern.format(n=n + 1, repeat=n // 3, fold=n % 3))


def corrected(first, second, share):
    """Nadeau and Bengio's distribution of the mean difference, from their paper."""
    gaps = SCORES[first] - SCORES[second]
    return stats.t(5, gaps.mean(), np.sqrt((1 / 6 + share / (1 - share)) * gaps.var()))


@pytest.mark.parametrize(
    ("table", "options", "share"),
    [
        (named("Fold {n}"), {}, 1 / 6),
        (named("seed_{n}").rename({"seed_2": "seed_2 (best)"}), {}, 1 / 6),
        (named("Rep{repeat}.Fold{fold}"), {}, 1 / 3),
        (named("iris fold {n} (n = 25)").T, {}, 1 / 6),
        (named("Pli {n}"), {"rows": "folds"}, 1 / 6),
        (named("Split {n}"), {"test_share": 0.3}, 0.3),
        (SCORES.rename_axis("CV fold").assign(n_train=75, n_test=25), {}, 0.25),
    ],
)
def test_folds_are_splits_of_one_data_set(table, options, share):
    options = options | ({"layout": "transposed"} if "A" in table.index else {})
    reading = read_tables([table], Options(higher_is_better=True, **options))
    assert reading.scores["dataset"].nunique() == 1
    assert reading.as_table().to_numpy().tolist() == SCORES.to_numpy().tolist()
    assert reading.test_share == pytest.approx(share)
    said = " ".join(reading.assumptions)
    assert ("is assumed" in said) == (share in (1 / 6, 1 / 3))
    assert ("say nothing about other data" in said) == ("seed_1" in table.index)


def test_a_test_share_below_a_tenth_is_never_assumed():
    folds = pd.concat([SCORES] * 5, ignore_index=True).rename(index="Fold {}".format)
    assert read_tables([folds], Options(higher_is_better=True)).test_share == 0.1


def test_rows_that_could_be_either_say_so_or_are_refused():
    def read(table, **options):
        return read_tables([table], Options(higher_is_better=True, **options))

    assert "--rows folds" in read(SCORES).assumptions[-1]
    assert read(named("Fold {n}"), rows="datasets").test_share is None
    with pytest.raises(AuditError, match="--exclude Holdout"):
        read(named("Fold {n}").rename({"Fold 6": "Holdout"}))


def test_the_differences_are_the_corrected_t_tests_and_there_is_no_friedman_test(tmp_path):
    result = compare(named("Fold {n}"), metric="accuracy", control="C")
    pairs = [("A", "B"), ("A", "C"), ("B", "C")]
    p = [2 * corrected(*pair, 1 / 6).cdf(0) for pair in pairs]
    report = json.loads((result.save(tmp_path) / "report.json").read_bytes())
    assert [(pair["better"], pair["worse"]) for pair in report["differences"]] == pairs
    assert [pair["p"] for pair in report["differences"]] == pytest.approx(p)
    assert list(result.differences["adjusted_p"]) == pytest.approx(multipletests(p, method="holm")[1])
    assert report["comparisons"][0]["friedman"] is None
    assert "A beats C." in result.verdict
    assert "C loses to A and B" in result.verdict


def test_the_bayesian_test_is_the_correlated_t_test():
    result = compare(named("Fold {n}"), metric="accuracy", test="bayes", margin=0.01)
    posterior = corrected("A", "B", 1 / 6)
    chances = result.comparisons["reference"].pair("A", "B").bayes
    assert [chances.better, chances.worse] == pytest.approx([posterior.sf(0.01), posterior.cdf(-0.01)])
    assert f"P(better) = {chances.better:.2f}" in result.verdict


@pytest.mark.parametrize("index", [range(6), [3, 9, 4, 11, 12, 7], [0, 1, 2, 0, 1, 2]])
def test_an_index_beside_the_folds_names_no_data_sets(index, tmp_path):
    table = SCORES.assign(repeat=[0, 0, 0, 1, 1, 1], fold=[0, 1, 2] * 2).set_axis(index)
    table.to_csv(tmp_path / "saved.csv")
    for source in (table, tmp_path / "saved.csv"):
        reading = read_tables([source], Options(higher_is_better=True))
        assert reading.as_table().to_numpy().tolist() == SCORES.to_numpy().tolist()
        assert reading.test_share == pytest.approx(1 / 3)


def test_nor_does_it_part_the_folds_whose_title_stands_above_it(tmp_path):
    by_method = SCORES.T.rename_axis(index="model", columns="fold").reset_index()
    by_method.to_html(tmp_path / "saved.html")
    reading = read_tables([tmp_path / "saved.html"], Options(higher_is_better=True))
    assert reading.as_table().to_numpy().tolist() == SCORES.to_numpy().tolist()
