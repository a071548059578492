"""The cases of `real/figures.csv` as recipes for `audit`, for `real_figures.py`.

The reference gives each set-up in a line. What that leaves open is filled in with the usual choice.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

from protocol_audit import Data
from protocol_audit.reviews.noise import Recipe
from protocol_audit.simulations.demonstrations import RECIPES

AUC, MAE, MAPE = "roc_auc", "neg_mean_absolute_error", "neg_mean_absolute_percentage_error"


class HalvingRFE(TransformerMixin, BaseEstimator):
    """SVM-RFE that drops half of the remaining genes at each step, down to 16."""

    def fit(self, X, y):
        self.kept_ = np.arange(X.shape[1])
        while len(self.kept_) > 16:
            weights = np.abs(SVC(kernel="linear").fit(X[:, self.kept_], y).coef_[0])
            self.kept_ = self.kept_[np.argsort(-weights)[: max(len(self.kept_) // 2, 16)]]
        return self

    def transform(self, X):
        return X[:, self.kept_]


class ClassMeanImputer(TransformerMixin, BaseEstimator):
    """Fills the rows that it is fitted on with their class's mean, and later rows with the overall mean."""

    def fit(self, X, y):
        self.means_ = np.nanmean(X, axis=0)
        return self

    def fit_transform(self, X, y):
        self.fit(X, y)
        table = pd.DataFrame(X)
        return table.fillna(table.groupby(y).transform("mean")).to_numpy()

    def transform(self, X):
        return np.where(np.isnan(X), self.means_, X)


def variance(X, y):
    return X.var(axis=0)


def fixed(data, rng):
    """The same rows in every trial. Only the splits change."""
    return data


def with_shuffled_groups(data, rng):
    return replace(data, groups=rng.permutation(data.source[data.groups]), drop=[data.groups])


def with_permuted_labels(data, rng):
    X, y = data.source
    return replace(data, source=(X, rng.permutation(y)))


def with_blanks(data, rng):
    X, y = data.source
    return replace(data, source=(np.where(rng.random(X.shape) < 0.3, np.nan, X), y))


def with_random_training_rows(data, rng):
    """Each forward split trains on as many rows from any time, and tests on what is left of its period."""
    rows, splits = np.arange(len(data.source)), []
    for past, period in TimeSeriesSplit(data.cv).split(rows):
        train = rng.choice(rows, len(past), replace=False)
        splits.append((train, np.setdiff1d(period, train)))
    return replace(data, time=None, drop=[data.time], allow=[data.time], cv=splits)


def heavy_tails(rng):
    """As in Moscovich and Rosset's code: five of the columns are five times as large."""
    X = rng.standard_t(4, size=(40, 100))
    X[:, :5] *= 5
    y = X @ rng.standard_normal(100) + rng.normal(scale=np.sqrt(5 * 5**2 + 95), size=40)
    return Data((X, y), cv=2)


def half_missing(rng):
    y = np.arange(1000) % 2
    X = np.where(rng.random(1000) < 0.5, np.nan, y + rng.standard_normal(1000))
    return Data((X[:, None], y), cv=5)


def lagged(counts):
    """The features of scikit-learn's example on lagged features."""
    lags = {f"lag {hours}": counts.shift(hours) for hours in (1, 2, 3, 24, 25, 168, 169)}
    windows = {
        f"{kind} {hours}": counts.shift(1).rolling(hours).agg(kind)
        for hours in (24, 168)
        for kind in ("mean", "max", "min")
    }
    return pd.DataFrame({"cnt": counts, **lags, **windows}).dropna()


def learner(*steps):
    return partial(make_pipeline, *steps)


def published(name, position=0):
    return list(RECIPES[name].values())[position]


def cases(folder: Path):
    """For each row of the reference in turn, words of its case or learner, the trials and the recipes."""
    voice = Data(pd.read_csv(folder / "parkinsons_voice.csv"), target="status", groups="subject", cv=5)
    records = replace(voice, groups=None, drop=["subject"], allow=["subject"])
    table = pd.read_csv(folder / "preterm_ehg.csv")
    preterm = Data((table.drop(columns="preterm").to_numpy(), table["preterm"].to_numpy()), cv=10)
    table = pd.read_csv(folder / "colon.csv")
    genes = scale(np.log(table.drop(columns="tissue").to_numpy()), axis=1)
    colon = Data((genes, table["tissue"].to_numpy()), cv=10)
    bike = Data(pd.read_csv(folder / "bike_hourly.csv"), target="cnt", time="time", cv=8)
    blocks = TimeSeriesSplit(3, gap=48, max_train_size=10_000, test_size=3000)
    lags = Data(lagged(bike.source["cnt"]), target="cnt", cv=blocks)

    scaler, logistic, linear_svm = StandardScaler(), LogisticRegression(max_iter=1000), SVC(kernel="linear")
    neighbour, forest = learner(KNeighborsClassifier(1)), learner(RandomForestClassifier(50))
    boosting, rfe = learner(HistGradientBoostingRegressor()), learner(scaler, HalvingRFE(), linear_svm)
    grid = {"C": [0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1, 1]}
    search = partial(GridSearchCV, SVC(), grid, cv=StratifiedKFold(5, shuffle=True))

    def by_subject(model, draw=fixed):
        return Recipe(partial(draw, voice), model, "ignore-groups")

    def before_split(data, model, scoring=None, draw=fixed):
        return Recipe(partial(draw, data), model, "before-split", scoring)

    def oversampled(model):
        return before_split(preterm, learner(scaler, SMOTE(), model), AUC)

    five_folds = replace(preterm, cv=5)
    return [
        ("Saeb", 30, published("records-against-subjects")),
        ("1-NN", 20, by_subject(neighbour)),
        ("logistic", 20, by_subject(learner(logistic))),
        ("forest", 10, by_subject(forest)),
        ("meaningless groups", 20, by_subject(neighbour, with_shuffled_groups)),
        ("Vandewiele", 3, published("oversampling")),
        ("RBF SVM", 10, oversampled(SVC())),
        ("logistic", 10, oversampled(logistic)),
        ("forest", 4, oversampled(RandomForestClassifier(50))),
        ("Ambroise", 20, before_split(colon, rfe)),
        ("labels permuted", 20, before_split(colon, rfe, draw=with_permuted_labels)),
        ("top-50", 20, before_split(colon, learner(scaler, SelectKBest(k=50), linear_svm))),
        ("ESL", 50, published("selection-on-noise")),
        ("Vabalas", 30, published("vabalas", 0)),
        ("Vabalas", 30, published("vabalas", 1)),
        ("Vabalas", 30, published("vabalas", 2)),
        ("time ignored", 3, Recipe(partial(fixed, bike), boosting, "ignore-time", MAE)),
        (
            "matched rows",
            3,
            Recipe(partial(with_random_training_rows, bike), boosting, "internal", MAE),
            Recipe(partial(fixed, bike), boosting, "internal", MAE),
        ),
        ("lagged", 3, Recipe(partial(fixed, lags), boosting, "ignore-time", MAPE)),
        ("Varma", 20, published("varma-simon")),
        ("flat v nested", 8, Recipe(partial(fixed, records), search, "tune-once+best-cv-score")),
        (
            "Moscovich",
            400,
            Recipe(
                heavy_tails,
                learner(SelectKBest(variance, k=10), LinearRegression(fit_intercept=False)),
                "before-split",
                "neg_mean_squared_error",
            ),
        ),
        ("scaling", 20, before_split(five_folds, learner(scaler, KNeighborsClassifier(15)), AUC)),
        (
            "imputation",
            20,
            before_split(five_folds, learner(SimpleImputer(), scaler, logistic), AUC, with_blanks),
        ),
        (
            "Kapoor",
            15,
            Recipe(
                half_missing, learner(ClassMeanImputer(), RandomForestClassifier(25)), "before-split", AUC
            ),
        ),
    ]
