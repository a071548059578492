"""The judge on made-up traces. No process is started: a small function plays the script."""

from dataclasses import replace

import numpy as np
import pytest

from protocol_audit.checks.judge import proxies
from protocol_audit.checks.judge.inquiry import Inquiry
from protocol_audit.checks.records import (
    TABLE_SHIFT,
    Claim,
    Column,
    Cut,
    Evaluation,
    Fit,
    Labels,
    Output,
    RunPlan,
    Site,
    Step,
    Trace,
    Windows,
    among,
    known,
)

LOAD, SHUFFLE, SPLIT, FEATURE, FIT, SCORE, PRINT = range(1, 8)
N = 200
ROWS = (7 << TABLE_SHIFT) + np.arange(N)
RANDOM = np.random.default_rng(0).permutation(N)
AT_RANDOM, IN_ORDER = [(RANDOM[:140], RANDOM[140:])], [(np.arange(140), np.arange(140, N))]


def table(**extra):
    rng = np.random.default_rng(1)
    data = {name: rng.normal(size=N) for name in "abc"}
    return data | {"y": (data["a"] + rng.normal(size=N) > 0) * 1.0} | extra


def honest(data, train, test):
    return data["a"][test] + data["y"][train].mean()


class Script:
    """Loads `data`, and for each fold predicts with `model` and prints one number for them all."""

    def __init__(self, data, folds, model=honest, features="abc", batch=N, fitted=True, adjust=None, **facts):
        self.__dict__.update(locals())
        self.plans = []

    def __call__(self, plan):
        self.plans.append(plan)
        data = {name: values.copy() for name, values in self.data.items()}
        for change in plan.changes:
            data[change.column.name][change.positions] = self.data[change.column.name][change.donors]
        loaded = {n: Column(7, "t.csv", n, v, LOAD, 2 << k, True) for k, (n, v) in enumerate(data.items())}
        trace = Trace(sites=[Site("s.py", line, "shift") for line in range(8)], columns=list(loaded.values()))
        trace.column_names = list(data)
        trace.declared = {name: [(ROWS, data[name])] for name in data}

        def labels(at):
            return Labels(data["y"][at], ROWS[at], (loaded["y"],), exact=True)

        for train, test in self.folds:
            trace.cuts.append(Cut(SPLIT, 1, ROWS[train]))
            if self.fitted:
                fit = Fit(FIT, "Model", "model", 3, ROWS[train], labels(train), anchors=ROWS[train])
                trace.fits.append(fit)
            for at in np.array_split(test, -(-len(test) // self.batch)):
                moment, predictions = (len(trace.evaluations),), self.model(data, train, at)
                own = Evaluation(SCORE, moment, "score", 4, labels(at), predictions, anchors=ROWS[at])
                own.models = own.fits = 1 << len(trace.fits) >> 1
                own.by_library, own.columns = self.fitted, sum(loaded[name].bit for name in self.features)
                trace.evaluations.append(replace(own, steps=1 << FEATURE, **self.facts))
        hits = np.mean([np.mean(e.labels.values == e.predictions) for e in trace.evaluations])
        trace.outputs.append(Output(PRINT, (), "", 5, (Claim((1 << len(trace.evaluations)) - 1, hits),)))
        if self.adjust:
            self.adjust(trace, data)
        return trace


def inquire(script, **options):
    inquiry = Inquiry(script, RunPlan(**options))
    inquiry.conduct()
    return inquiry


def found(script, **options):
    return [(issue.rule, issue.site) for issue in inquire(script, **options).issues]


def test_a_sound_script_takes_two_runs_and_all_its_rows_are_probed():
    script = Script(table(), AT_RANDOM)
    inquiry = inquire(script)
    assert (inquiry.issues, len(script.plans), inquiry.verified[0].facts["share"]) == ([], 2, 1)


def test_a_leak_is_confirmed():
    (issue,) = inquire(Script(table(), AT_RANDOM, lambda data, train, test: data["y"][test])).issues
    assert issue.rule == "depends-on-scored-labels"


def test_predictions_that_change_by_themselves_are_no_leak():
    rng = np.random.default_rng(0)
    assert found(Script(table(), AT_RANDOM, lambda _, __, test: rng.random(len(test)))) == [
        ("not-repeatable", SCORE)
    ]


def test_batches_are_probed_together():
    script = Script(table(), AT_RANDOM, batch=1)
    assert (inquire(script).verified[0].facts["rows"], len(script.plans)) == (60, 2)

    def one_batch_leaks(data, train, test):
        return data["y"][test] if test[0] == RANDOM[150] else honest(data, train, test)

    assert found(Script(table(), AT_RANDOM, one_batch_leaks, batch=1))[0][0] == "depends-on-scored-labels"


@pytest.mark.parametrize(("most_folds", "rules"), [(20, []), (2, ["too-few-probed"])])
def test_a_pass_needs_enough_folds(monkeypatch, most_folds, rules):
    monkeypatch.setattr("protocol_audit.checks.judge.coverage._MOST_FOLDS", most_folds)
    one_out = [(np.delete(np.arange(N), k), np.array([k])) for k in range(100)]
    one_out += [(np.delete(np.arange(N), [k, k + 1]), np.array([k, k + 1])) for k in range(100, N, 2)]
    inquiry = inquire(Script(table(), one_out))
    assert [issue.rule for issue in inquiry.issues] == rules
    assert (inquiry.verified[0].facts["share"] >= 0.05) == (not rules)


def doubled(data):
    return {name: np.tile(values[: N // 2], 2) for name, values in data.items()}


def test_the_share_of_twins_is_that_of_a_plain_count():
    (issue,) = inquire(Script(doubled(table()), AT_RANDOM)).issues
    twins = sum((row + N // 2) % N in RANDOM[:140] for row in RANDOM[140:])
    assert (issue.rule, issue.site, issue.facts["rows"]) == ("duplicate-rows", SPLIT, twins)


def test_a_running_number_hides_no_twins():
    data = doubled(table()) | {"d": np.arange(float(N))}
    assert found(Script(data, AT_RANDOM, features="abcd")) == [("duplicate-rows", SPLIT)]


@pytest.mark.parametrize("levels", [2, 4, 6, 10])
@pytest.mark.parametrize("seed", range(5))
def test_chance_explains_twins_among_categories_even_if_they_fix_the_label(levels, seed):
    rng = np.random.default_rng(seed)
    data = {name: rng.integers(levels, size=N) * 1.0 for name in "abc"}
    assert found(Script(data | {"y": sum(data.values()) % 2}, AT_RANDOM)) == []


def test_twins_with_other_labels_are_no_copies():
    assert found(Script(doubled(table()) | {"y": table()["y"]}, AT_RANDOM)) == []


def test_groups():
    data = table(patient=np.arange(N) // 5 * 1.0)
    assert found(Script(data, AT_RANDOM), groups="patient") == [("groups-on-both-sides", SPLIT)]
    assert found(Script(data, IN_ORDER), groups="patient") == []
    assert found(Script(data, IN_ORDER), groups="patients") == [("column-unknown", 0)]
    # Undeclared and unrelated to the label, they are only a blind spot.
    undeclared = inquire(Script(data, AT_RANDOM))
    assert not undeclared.issues and "groups" in [note.name for note in undeclared.blind_spots]
    data |= {name: np.repeat(data[name][: N // 5], 5) for name in "aby"}
    data |= {name: data[name] + 0.05 * data["c"] for name in "ab"}
    assert found(Script(data, AT_RANDOM)) == [("possible-groups", SPLIT)]
    assert found(Script(data, IN_ORDER)) == []


def test_groups_inside_a_path():
    person = np.arange(N) // 5
    data = table(path=np.array([f"scans/p{who}/take{row % 5}.png" for row, who in enumerate(person)]))
    data |= {name: data[name][person] + 0.05 * table()["c"] for name in "ab"} | {"y": data["y"][person]}
    (issue,) = inquire(Script(data, AT_RANDOM)).issues
    assert (issue.rule, issue.facts["column"]) == ("possible-groups", "path:2")
    assert found(Script(data, AT_RANDOM), groups="path:2") == [("groups-on-both-sides", SPLIT)]
    assert found(Script(data, IN_ORDER), groups="path:2") == found(Script(data, IN_ORDER)) == []


def test_the_months_of_a_date_are_no_groups():
    days = (np.datetime64("2020-01-01") + np.arange(N) * 2).astype(str)
    days[3] = "nan"
    data = table(day=days, empty=np.full(N, "nan"), y=np.arange(N) // 30 % 2 * 1.0)
    data["a"] = np.arange(N) + 9 * data["a"]
    assert found(Script(data, AT_RANDOM)) == []


def test_missing_values_are_no_group():
    patient = np.where(np.arange(N) % 2, np.nan, np.arange(N))
    assert found(Script(table(patient=patient), AT_RANDOM), groups="patient") == []


def test_the_shuffle_before_a_cut_is_blamed():
    def shuffle(trace, _):
        trace.cuts.insert(0, Cut(SHUFFLE, 0, None))

    script = Script(table(day=np.arange(float(N))), AT_RANDOM, adjust=shuffle)
    assert found(script, time="day") == [("trained-on-later-rows", SHUFFLE)]


def test_a_hand_made_model_is_tested_for_the_rows_that_it_learns_from():
    data, middle = table(day=np.arange(float(N))), np.arange(100, 150)
    past, both = np.arange(100), np.r_[:100, 150:N]
    assert found(Script(data, [(past, middle)], fitted=False), time="day") == []
    assert found(Script(data, [(both, middle)], fitted=False), time="day") == [
        ("trained-on-later-rows", SPLIT)
    ]


DAYS = np.datetime64("2021-01-01") + np.arange(N)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%M+02:00"])
def test_dates_as_people_write_them(form):
    written = np.array([day.strftime(form) for day in DAYS.tolist()])
    assert found(Script(table(day=written), IN_ORDER), time="day") == []
    assert found(Script(table(day=written[::-1]), IN_ORDER), time="day") == [("trained-on-later-rows", SPLIT)]


@pytest.mark.parametrize("values", [["01/02/2021", "02/01/2021"], ["early", "late"]])
def test_dates_that_cannot_be_ordered_are_not_guessed(values):
    assert found(Script(table(day=np.repeat(values, N // 2)), IN_ORDER), time="day") == [
        ("column-unknown", 0)
    ]


@pytest.mark.parametrize(
    ("folds", "step", "expected"),
    [(AT_RANDOM, 1, [("overlapping-windows", SPLIT)]), (IN_ORDER, 1, []), (AT_RANDOM, 10, [])],
)
def test_windows(folds, step, expected):
    def cut(trace, _):
        trace.windows[FEATURE] = Windows(10, step, [ROWS])

    assert found(Script(table(), folds, adjust=cut)) == expected


@pytest.mark.parametrize("ahead", [-1, 0, 1])
@pytest.mark.parametrize(("time", "rule"), [(None, "possible-look-ahead"), ("day", "look-ahead")])
def test_look_ahead(ahead, time, rule):
    def shift(trace, data):
        trace.steps.append(Step(FEATURE, 2, hash(data["b"].tobytes()), "lead"))

    def forecast(data, train, test):
        return np.roll(data["b"], -ahead)[test]

    script = Script(table(day=np.arange(float(N))), IN_ORDER, forecast, adjust=shift, from_neighbours=True)
    assert found(script, time=time) == ([(rule, FEATURE)] if ahead > 0 else [])


def test_tomorrows_holiday_is_known_today():
    data = table(day=np.arange(float(N)), b=np.arange(N) % 7 // 5 * 1.0)
    assert found(Script(data, IN_ORDER, lambda data, _, test: np.roll(data["b"], -1)[test]), time="day") == []


def test_a_proxy_is_named_only_if_the_model_uses_it():
    data = table()
    data["b"] = data["y"] + np.random.default_rng(2).normal(0, 0.1, N)
    assert found(Script(data, AT_RANDOM)) == []
    (issue,) = inquire(Script(data, AT_RANDOM, lambda data, _, test: data["b"][test])).issues
    assert (issue.rule, issue.facts["column"]) == ("proxy-feature", "b")


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_no_feature_of_classic_data_is_a_proxy(name):
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert not any(proxies.closeness(values, y * 1.0) for values in X.T)


def test_todays_price_is_no_proxy_for_tomorrows_but_a_multiple_is():
    from scipy.stats import spearmanr

    price = np.random.default_rng(0).normal(0.3, 1, 500).cumsum()
    assert spearmanr(price[:-1], price[1:]).statistic > 0.99
    assert proxies.closeness(price[:-1], price[1:]) is None
    assert proxies.closeness(0.02 * price, price) == {"correlation": pytest.approx(1)}
    shuffled = np.random.default_rng(0).permutation(499)
    today, tomorrow = price[:-1][shuffled], price[1:][shuffled]
    assert proxies.closeness(today, tomorrow)["correlation"] == pytest.approx(spearmanr(today, tomorrow)[0])


@pytest.mark.parametrize("size", [0, 1, 50])
def test_sets_of_rows_agree_with_numpy(size):
    rows, others = np.random.default_rng(size).integers(-1, 20, (2, size))
    np.testing.assert_array_equal(known(rows), np.setdiff1d(rows, [-1]))
    np.testing.assert_array_equal(among(rows, others), np.isin(rows, others) & (rows >= 0))
