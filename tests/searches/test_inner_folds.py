from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneGroupOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from protocol_audit import AuditError
from protocol_audit.searches import adapt, load_learners
from protocol_audit.searches.fingerprint import fingerprint

ROWS = np.arange(60)
X, y, GROUPS, TIMES = ROWS[:, None] * 1.0, ROWS % 2, ROWS % 5, ROWS // 2 * 1.0


class Recording(DummyClassifier):
    def fit(self, X, y):
        self.rows_ = X[:, 0].astype(int)
        return super().fit(X, y)


def folds_seen(cv, gap=0, **given):
    seen = []

    def scorer(model, X, y):
        seen.append((model.rows_, X[:, 0].astype(int)))
        return 0

    search = GridSearchCV(Recording(), {}, cv=cv, scoring=scorer)
    adapt(make_pipeline(FunctionTransformer(), search)).matched(gap).select(X, y, **given)
    return seen


@pytest.mark.parametrize(
    ("cv", "groups", "time"),
    [
        (None, True, True),
        (KFold(3), True, True),
        (GroupKFold(3), False, True),
        (LeaveOneGroupOut(), False, True),
        (TimeSeriesSplit(3), True, False),
    ],
)
def test_what_folds_ignore(cv, groups, time):
    procedure = adapt(GridSearchCV(DummyClassifier(), {}, cv=cv))
    assert (procedure.ignores(True, False), procedure.ignores(False, True)) == (groups, time)
    assert not procedure.ignores(False, False)
    assert not procedure.matched().ignores(True, True)


def test_matched_folds_keep_groups_together():
    seen = folds_seen(3, groups=GROUPS)
    assert len(seen) == 3
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in seen)
    assert len(folds_seen(10, groups=GROUPS)) == 5


def test_matched_folds_run_forwards_with_the_gap():
    seen = folds_seen(3, gap=2, times=TIMES)
    assert [TIMES[test].min() - TIMES[train].max() for train, test in seen] == [3, 3, 3]
    with pytest.raises(AuditError, match="shorter --gap"):
        folds_seen(3, gap=25, times=TIMES)


def test_without_groups_or_times_the_folds_are_the_users():
    assert [list(test) for _, test in folds_seen(KFold(3))] == [list(test) for _, test in KFold(3).split(X)]


def test_built_in_learners():
    knn, krr, gpc = map(adapt, load_learners(["knn", "krr", "gpc"]).values())
    assert [each.ignores(True, False) for each in (knn, krr, gpc)] == [False, True, True]
    assert [each.matched().ignores(True, False) for each in (knn, krr, gpc)] == [False, False, True]
    folds = krr.matched().select(X, y, GROUPS).search.criterion.cv.split(X, y)
    assert [len(set(GROUPS[test])) for _, test in folds] == [1] * 5


def test_matching_changes_the_fingerprint_and_shortcuts_do_not():
    procedure = adapt(GridSearchCV(DummyClassifier(), {}))
    assert fingerprint(procedure) == fingerprint(replace(procedure, shortcuts=False))
    assert len({fingerprint(each) for each in (procedure, procedure.matched(), procedure.matched(1))}) == 3
