"""The honest score of a leaking script, against what the same script prints when it is mended by hand."""

import io
from contextlib import redirect_stdout

import pytest

NOISE = """\
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
rng = np.random.default_rng(0)
X, y = rng.normal(size=(120, 60)), rng.integers(2, size=120)
"""


def printed(code):
    with redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return float(output.getvalue().split()[-1])


@pytest.mark.parametrize(
    ("leaking", "mended", "metric"),
    [
        (
            "X = SelectKBest(k=8).fit_transform(X, y)\n"
            "print(100 * cross_val_score(GaussianNB(), X, y, cv=3, scoring='f1_macro').mean())",
            "model = make_pipeline(SelectKBest(k=8), GaussianNB())\n"
            "print(100 * cross_val_score(model, X, y, cv=3, scoring='f1_macro').mean())",
            "macro F1 (%)",
        ),
        (
            "print(roc_auc_score(y[80:], GaussianNB().fit(X, y).predict_proba(X[80:])[:, 1]))",
            "print(roc_auc_score(y[80:], GaussianNB().fit(X[:80], y[:80]).predict_proba(X[80:])[:, 1]))",
            "AUC",
        ),
        (
            "s = GridSearchCV(GaussianNB(), {'var_smoothing': [0.01, 9]}, cv=2, scoring='neg_log_loss')\n"
            "print(-s.fit(X, y).best_score_)",
            "s = GridSearchCV(GaussianNB(), {'var_smoothing': [0.01, 9]}, cv=2, scoring='neg_log_loss')\n"
            "print(-cross_val_score(s, X, y, cv=2).mean())",
            "log loss",
        ),
    ],
    ids=["step", "model", "search"],
)
def test_withholding_and_nesting_give_the_very_score_of_the_mended_script(run_check, leaking, mended, metric):
    score = run_check(NOISE + leaking, size=True).score
    assert (score.metric, score.reported) == (metric, pytest.approx(printed(NOISE + leaking)))
    assert score.honest == pytest.approx(printed(NOISE + mended))
    assert score.interval.low < score.honest < score.interval.high
