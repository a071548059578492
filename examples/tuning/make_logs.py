"""Writes the example logs beside this file: a search of 40 trees on the heart data, in three forms."""

from pathlib import Path

import optuna
import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from protocol_audit.datasets import load_datasets

HERE = Path(__file__).parent
SPACE = {"max_depth": [2, 3, 5, 8], "max_features": [2, 4, 6, 9, 13], "min_samples_leaf": [1, 8]}

(heart,) = load_datasets("heart")
X, y = heart.X[:150], heart.y[:150]
folds = StratifiedKFold(5, shuffle=True, random_state=0)


def tree(**params):
    return DecisionTreeClassifier(random_state=0, **params)


def objective(trial):
    params = {name: trial.suggest_categorical(name, values) for name, values in SPACE.items()}
    scores = cross_val_score(tree(**params), X, y, cv=folds)
    trial.set_user_attr("fold_scores", scores.round(6).tolist())
    return scores.mean()


results = pd.DataFrame(GridSearchCV(tree(), SPACE, cv=folds).fit(X, y).cv_results_)
results.drop(columns=results.filter(like="_time")).round(6).to_csv(HERE / "cv_results.csv", index=False)

predictions = {
    "depth{max_depth}_features{max_features}_leaf{min_samples_leaf}".format(**params): cross_val_predict(
        tree(**params), X, y, cv=folds
    )
    for params in results["params"]
}
pd.DataFrame({"disease": y, **predictions}).to_csv(HERE / "predictions.csv", index=False)

study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GridSampler(SPACE, seed=0))
study.optimize(objective)
trials = study.trials_dataframe(attrs=("number", "value", "params", "user_attrs", "state"))
trials.round(6).to_csv(HERE / "optuna_trials.csv", index=False)
