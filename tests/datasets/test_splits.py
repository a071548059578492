import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from protocol_audit import AuditError, audit
from protocol_audit.datasets import load_datasets
from protocol_audit.datasets.inspection import split_findings
from protocol_audit.datasets.space import correlation_range
from protocol_audit.datasets.splitting import forward_splits
from protocol_audit.datasets.times import read_time

DAYS = pd.date_range("2024-01-10", periods=30)


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+01:00", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", " %d %b %Y "]
)
def test_dates_are_read_however_they_are_written(layout):
    time, gap = read_time(DAYS.strftime(layout), "2d", 30)
    assert time.tolist() == (86400 * np.arange(30)).tolist()
    assert gap == 2 * 86400


@pytest.mark.parametrize(
    ("times", "gap", "cause"),
    [
        (["01/02/2024", "03/02/2024", "05/02/2024"], None, "day or the month first"),
        (["2024-01-01", "soon", "2024-01-03"], None, "'soon' in data row 2"),
        (["spring", "summer", "autumn"], None, "'spring' in data row 1"),
        ([1, None, 3], None, "missing in data row 2"),
        (DAYS[:3], 7, "such as 7d"),
        ([1, 2, 3], "7d", "in their unit"),
    ],
)
def test_doubtful_times_are_named(times, gap, cause):
    with pytest.raises(AuditError, match=cause):
        read_time(times, gap, 3)


@pytest.mark.parametrize("seed", range(5))
def test_forward_splits_keep_the_gap_and_the_groups(seed):
    random = np.random.default_rng(seed)
    time, groups = random.integers(40, size=200).astype(float), random.integers(30, size=200)
    for train, test in forward_splits(time, 4, gap=2, groups=groups):
        assert time[train].max() + 2 < time[test].min()
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("n_rows", [7, 23])
def test_forward_splits_of_single_rows_are_scikit_learns(n_rows):
    ours, theirs = forward_splits(np.arange(float(n_rows)), 3), TimeSeriesSplit(3).split(range(n_rows))
    assert [[list(side) for side in split] for split in ours] == [list(map(list, split)) for split in theirs]


def test_forward_splits_need_a_known_order():
    (dataset,) = load_datasets((np.eye(30), np.arange(30) / 7), cv="timeseries:3")
    assert [finding.evidence["rule"] for finding in split_findings([dataset])] == ["unknown-order"]


@pytest.mark.parametrize("groups", [None, "land"])
def test_a_panel_of_three_years_runs(groups):
    index = pd.MultiIndex.from_product([range(30), [2001, 2002, 2003]], names=["land", "year"])
    panel = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), index, ["x", "y"])
    quick = {"protocols": [], "lockbox": 0, "jobs": 1, "progress": False}
    scores = audit("logistic", panel, target="y", time="year", groups=groups, **quick).scores
    assert scores.query("method == 'LOGISTIC'").score.count() == 2


def test_the_time_is_a_feature_where_it_is_allowed_or_alone():
    series = pd.DataFrame({"day": range(30), "y": np.random.default_rng(0).normal(size=30)})
    assert load_datasets(series, target="y", time="day")[0].feature_names == ("day",)
    series["x"] = np.arange(30) % 7
    assert load_datasets(series, target="y", time="day")[0].feature_names == ("x",)
    assert load_datasets(series, target="y", time="day", allow="day")[0].feature_names == ("day", "x")


def test_every_repeat_of_grouped_folds_is_stratified_and_differs():
    groups = np.repeat(np.arange(40), 3)
    (dataset,) = load_datasets((np.eye(120), groups < 10), groups=groups)
    assert [dataset.y[test].sum() for _, test in dataset.splits] == [6] * 20
    assert len({tuple(test) for _, test in dataset.splits}) == 20


def surface(length, random, places):
    """A random field whose correlation at a distance d is exp(−d²/2·length²)."""
    waves = places @ random.normal(0, 1 / length, (2, 300)) + random.uniform(0, 2 * np.pi, 300)
    values = np.cos(waves).sum(axis=1)
    return (values - values.mean()) / values.std()


@pytest.mark.parametrize("length", [0.2, 0.6])
def test_the_range_of_a_known_correlation(length):
    random = np.random.default_rng(0)
    places = random.uniform(0, 10, (1000, 2))
    expected = length * np.sqrt(-2 * np.log(0.05))
    assert correlation_range(places, surface(length, random, places)[:, None]) == pytest.approx(
        expected, rel=0.3
    )


def test_blocks_in_space_are_groups_of_the_size_stated():
    random = np.random.default_rng(0)
    places = random.uniform(0, 10, (300, 2))
    table = pd.DataFrame(places, columns=["east", "north"]).assign(
        a=random.random(300), y=surface(0.6, random, places)
    )
    (dataset,) = load_datasets(table, target="y", space="east,north", cv=3)
    widths = table[["east", "north"]].groupby(dataset.groups).agg(np.ptp)
    side = float(dataset.notes[0].split("blocks, ")[1].split()[0])
    assert 0.8 * side < widths.max().max() < 1.01 * side
    assert dataset.feature_names == ("a",)
    assert load_datasets(table, target="y", space="east,north", allow="east", cv=3)[0].feature_names == (
        "east",
        "a",
    )


def test_as_many_folds_as_rows_leave_one_out():
    (dataset,) = load_datasets((np.arange(12.0)[:, None], np.arange(12) % 2), cv=12)
    assert sorted(split.test.tolist() for split in dataset.splits) == [[row] for row in range(12)]
