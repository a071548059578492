import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from protocol_audit import AuditError
from protocol_audit.searches import load_learners

MODEL = """
import paper_config
from sklearn.preprocessing import FunctionTransformer
model = FunctionTransformer(lambda X: paper_config.VALUE)
"""


def test_two_folders_each_import_their_own_helper(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is restored
    for name in "AB":
        (tmp_path / name).mkdir()
        (tmp_path / name / "paper_config.py").write_text(f"VALUE = {name!r}")
        (tmp_path / name / "model.py").write_text(MODEL)
    learners = load_learners({name: f"{tmp_path / name / 'model.py'}:model" for name in "AB"})
    assert [learner.func(None) for learner in learners.values()] == ["A", "B"]


def test_names():
    tuned = make_pipeline(StandardScaler(), GridSearchCV(SVC(), {"C": [1]}))
    assert list(load_learners(["KRR-ard", tuned, {"Mine": "klr"}])) == ["KRR-ARD", "SVC", "Mine"]
    with pytest.raises(AuditError, match="Two learners are called 'SVC'"):
        load_learners([tuned, SVC()])
