import numpy as np
import pytest
from matplotlib.figure import Figure
from optuna.distributions import FloatDistribution
from optuna_integration import OptunaSearchCV
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
)
from sklearn.naive_bayes import GaussianNB

from protocol_audit import (
    AuditError,
    EvolutionaryFeatureSearch,
    FinalSelection,
    OptunaSearch,
    TuningCurve,
    tuning_curve,
)
from protocol_audit.datasets import Rows
from protocol_audit.learners import builtin_learner
from protocol_audit.searches import adapt
from protocol_audit.tuning.searched import Searched, own_measure, score

pytestmark = pytest.mark.filterwarnings("ignore:.*experimental")

X, Y = make_classification(120, 5, flip_y=0.2, random_state=0)
SPLITS = list(KFold(2).split(X))
SPACE = {"var_smoothing": [1e-9, 0.3, 3, 30]}


def curve_of(learners, data=(X, Y), **options):
    defaults = {"cv": KFold(2), "preprocess": "none", "final_size": 0, "jobs": 1, "progress": False}
    return tuning_curve(learners, data, **defaults | options)


def objective(trial, X, y):
    model = GaussianNB(var_smoothing=trial.suggest_float("var_smoothing", 0.01, 30, log=True))
    return model.fit(X[::2], y[::2]).score(X[1::2], y[1::2])


SEARCHES = {
    "grid": GridSearchCV(GaussianNB(), SPACE, cv=2),
    "failures": GridSearchCV(GaussianNB(), {"var_smoothing": [-1, 0.1, 3]}, cv=2),
    "random": RandomizedSearchCV(GaussianNB(), SPACE, n_iter=3, cv=2, scoring="roc_auc", random_state=0),
    "halving": HalvingGridSearchCV(GaussianNB(), SPACE, cv=2, random_state=0),
    "optuna": OptunaSearchCV(
        GaussianNB(), {"var_smoothing": FloatDistribution(0.01, 30)}, n_trials=3, cv=2, random_state=0
    ),
    "objective": OptunaSearch(
        objective,
        lambda params: GaussianNB(**params),
        direction="maximize",
        n_trials=3,
        scoring="accuracy",
        random_state=0,
    ),
    "evolution": EvolutionaryFeatureSearch(GaussianNB(), cv=0.5, population=3, generations=2, random_state=0),
    "fresh": EvolutionaryFeatureSearch(
        GaussianNB(), cv=0.5, population=3, generations=1, fresh=True, random_state=0
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SEARCHES)
def test_the_curve_ends_where_the_search_itself_does(name):
    search, scoring = SEARCHES[name], "roc_auc" if name == "random" else "accuracy"
    fits = [clone(search).fit(X[train], Y[train]) for train, _ in SPLITS]
    seen = np.mean([fit.best_score_ for fit in fits])
    tested = np.mean(
        [
            get_scorer(scoring)(fit.best_estimator_, X[test], Y[test])
            for fit, (_, test) in zip(fits, SPLITS, strict=True)
        ]
    )
    result = curve_of(search, final_size=0.2)
    last, factor = result.curves.iloc[-1], 1 if name == "random" else 100
    expected = (seen, tested) if name == "random" else (100 * (1 - seen), 100 * (1 - tested))
    assert (last.selection, last.test) == pytest.approx(expected)
    assert result.summary.optimism[0] == pytest.approx(factor * (seen - tested))
    assert result.summary.filter(like="gain_").notna().all(axis=None)
    assert not any("rule of its own" in finding.message for finding in result.findings)


def test_each_point_is_what_a_shorter_search_returns():
    curves = curve_of(SEARCHES["objective"]).curves
    for budget in (1, 2):
        shorter = clone(SEARCHES["objective"]).set_params(n_trials=budget)
        errors = [1 - shorter.fit(X[train], Y[train]).score(X[test], Y[test]) for train, test in SPLITS]
        assert curves.test[budget - 1] == pytest.approx(100 * np.mean(errors))


@pytest.mark.parametrize("name", ["krr", "klr"])
def test_kernel_criteria_are_taken_again_in_their_own_units(name):
    rows = Rows(*make_classification(30, 6, n_informative=3, n_classes=3, random_state=0))
    search = builtin_learner(name).fit(rows.X, rows.y)
    scorer, left_out = own_measure(adapt(search).search).scorer, []
    for row in range(30):
        rest, one = rows.take(np.delete(np.arange(30), row)), rows.take(np.array([row]))
        left_out.append(score(scorer, clone(search.best_estimator_).fit(rest.X, rest.y), one.X, one.y))
    assert np.mean(left_out) == pytest.approx(search.best_score_, rel=1e-6 if name == "krr" else 0.1)


class Scripted(ClassifierMixin, BaseEstimator):
    """A search whose own score always rises, while its candidates err on these shares of any rows."""

    def __init__(self, errors=(), step=0):
        self.errors = errors
        self.step = step

    def fit(self, X, y):
        steps = range(len(self.errors))
        self.cv_results_ = {"params": [{"step": step} for step in steps], "mean_test_score": list(steps)}
        self.best_params_, self.best_score_, self.classes_ = {"step": steps[-1]}, steps[-1], np.unique(y)
        return self

    def estimator_for(self, params):
        return Scripted(self.errors, **params)

    def predict(self, X):
        return X[:, 0].astype(int) ^ (X[:, 1] < self.errors[self.step])


def scripted_rows(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=1000)
    return np.column_stack([y, rng.random(1000)]), y


def test_over_fitting_is_found_final_selection_mends_it_and_the_order_turns():
    learners = {"long": Scripted((0.3, 0.1, 0.2, 0.4)), "steady": Scripted((0.25,))}
    result = curve_of(learners, scripted_rows(0), cv=KFold(10), final_size=0.2)
    long = result.summary.iloc[0]
    assert (long.overfits, long.enough, long.best) == (True, 2, 2)
    assert long.lost_low < 30 < long.lost_high
    assert long.gain_among_leaders == long.gain_among_all == pytest.approx(long.lost)
    assert long.gain_fittest == 0
    assert [finding.evidence["about"] for finding in result.findings] == ["over-fitting", "order"]
    assert "wrap it in FinalSelection" in result.verdict
    assert result.plot("long", ax=Figure().add_subplot()).lines[0].get_ydata() == pytest.approx(
        [30, 10, 20, 40], abs=4
    )


def test_four_data_sets_are_also_pooled():
    result = curve_of(
        Scripted((0.3, 0.1, 0.4)), {name: scripted_rows(seed) for seed, name in enumerate("abcd")}
    )
    assert result.summary.dataset.isna().tolist() == [True, False, False, False, False]
    assert result.summary.lost[0] == pytest.approx(result.summary.lost[1:].mean())
    assert "over 4 data sets over-fits" in result.verdict


def test_many_curves_still_fit_a_screen():
    learners = {f"S{number}": Scripted((0.3, 0.1, 0.1 * number)) for number in range(1, 5)}
    text = str(curve_of(learners, {"a": scripted_rows(0), "b": scripted_rows(1)}, cv=KFold(10)))
    assert text.startswith("S2 on a, S2 on b, S3 on a, S3 on b and 2 more over-fit.\n")
    assert len(text.split()) <= 200


def test_one_split_gives_a_curve_but_no_verdict():
    result = curve_of(Scripted((0.3, 0.1, 0.4)), scripted_rows(0), splits=1)
    assert not result.summary.overfits[0]
    assert "One split cannot tell" in result.verdict
    assert "nan" not in result.verdict


def test_a_search_with_its_own_rule_is_pointed_out():
    search = GridSearchCV(
        GaussianNB(), SPACE, cv=2, refit=lambda results: results["mean_test_score"].argmin()
    )
    assert "rule of its own" in curve_of(search).findings[0].message


def test_final_selection_is_unwrapped():
    plain, wrapped = (
        curve_of({"a": each}).curves for each in (SEARCHES["grid"], FinalSelection(SEARCHES["grid"]))
    )
    assert wrapped.equals(plain)


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (GaussianNB(), {}, "no search to follow"),
        (GridSearchCV(GaussianNB(), {"typo": [1]}), {}, "failed on split 1.*typo"),
        (SEARCHES["grid"], {"final_size": 1}, "--final-size"),
    ],
)
def test_what_cannot_be_followed_is_refused(learner, options, message):
    with pytest.raises(AuditError, match=message):
        curve_of(learner, **options)


def test_a_loss_that_shared_rows_could_explain_is_no_finding():
    splits = ShuffleSplit(20, test_size=0.9, random_state=0)
    result = curve_of(Scripted((0.2, 0.205)), scripted_rows(0), cv=splits)
    assert result.summary.lost_low[0] < 0 < result.summary.lost[0]
    assert result.verdict.startswith("No clear evidence")
    assert not result.summary.overfits[0]
    assert not result.findings


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["grid", "random", "halving", "evolution"])
def test_test_rows_reach_no_selection_and_no_pick(name):
    """With every test label turned over, the same picks have exactly the opposite errors."""
    options = {"cv": SPLITS[:1], "final_size": 0.3, "scoring": "error", "preprocess": "standard"}
    turned = np.where(np.isin(np.arange(120), SPLITS[0][1]), 1 - Y, Y)
    plain, other = (curve_of({"a": SEARCHES[name]}, (X, y), **options) for y in (Y, turned))
    assert other.curves.selection.equals(plain.curves.selection)
    np.testing.assert_allclose(other.curves.test, 100 - plain.curves.test)
    picks = ["gain_fittest", "gain_among_all", "gain_among_leaders"]
    np.testing.assert_allclose(other.summary[picks], -plain.summary[picks], atol=1e-9)


def test_a_gain_that_could_be_chance_is_not_stated_as_fact():
    slight, clear = (curve_of(Scripted((0.3, end)), scripted_rows(0), cv=KFold(4)) for end in (0.296, 0.1))
    assert slight.summary.gained_low[0] < 0 < clear.summary.gained_low[0]
    assert "may still have been helping" in slight.verdict
    assert "was still helping" in clear.verdict


@pytest.mark.filterwarnings("ignore")
def test_a_common_failure_comes_with_its_fix():
    with pytest.raises(AuditError, match="--groups"):
        curve_of(GridSearchCV(GaussianNB(), SPACE, cv=GroupKFold(2)))


def test_a_scorer_names_the_users_label():
    scorer = make_scorer(f1_score, pos_label=1)
    search = GridSearchCV(GaussianNB(), {"priors": [None, [0.9, 0.1]]}, cv=2, scoring=scorer)
    coded, plain = (curve_of(search, (X, Y + 1), preprocess=way).curves for way in ("standard", "none"))
    assert coded.test.iloc[-1] == pytest.approx(plain.test.iloc[-1])


def test_a_stored_split_is_not_searched_again(tmp_path, monkeypatch):
    def searches_for(**options):
        calls.clear()
        return curve_of(Scripted((0.3, 0.1)), scripted_rows(0), cv=KFold(3), **options), len(calls)

    calls, run = [], Searched.run
    monkeypatch.setattr(Searched, "run", lambda *given: calls.append(1) or run(*given))
    monkeypatch.setattr(TuningCurve, "save", lambda self, out: out)
    assert searches_for(out=tmp_path, splits=2)[1] == 2
    resumed, count = searches_for(out=tmp_path)
    assert count == 2  # the new split, and a spot check of one that was stored
    assert resumed.summary.equals(searches_for()[0].summary)
    assert searches_for(out=tmp_path, final_size=0.2)[1] == 6


def test_along_time_the_latest_training_rows_are_set_aside(monkeypatch):
    searched, run = [], Searched.run
    monkeypatch.setattr(Searched, "run", lambda *given: searched.append(given[1].X[:, 0]) or run(*given))
    curve_of(SEARCHES["grid"], time=X[:, 0], cv=2, splits=1, final_size=0.25)
    assert [times.tolist() for times in searched] == [sorted(X[:, 0])[:count] for count in (40, 30)]
