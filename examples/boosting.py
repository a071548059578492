"""XGBoost with early stopping, tuned by a plain Optuna objective over a conditional space."""

from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

from protocol_audit import OptunaSearch


def objective(trial, X, y):
    """X and y are one split's training rows, so the rows that stop the boosting come from those."""
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    trial.suggest_float("learning_rate", 0.03, 0.5, log=True)
    if trial.suggest_categorical("grow_policy", ["depthwise", "lossguide"]) == "depthwise":
        trial.suggest_int("max_depth", 1, 6)
    else:
        trial.suggest_int("max_leaves", 2, 32, log=True)
    model = XGBClassifier(n_estimators=300, early_stopping_rounds=10, **trial.params)
    model.fit(X_fit, y_fit, eval_set=[(X_stop, y_stop)], verbose=False)
    trial.set_user_attr("n_estimators", model.best_iteration + 1)  # reaches build() with the parameters
    return model.best_score


def build(params):
    return XGBClassifier(**params)


search = OptunaSearch(objective, build, direction="minimize", n_trials=12)
