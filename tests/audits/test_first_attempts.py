"""What a first audit of a table says when it goes wrong, or when its score should not be believed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from protocol_audit import AuditError, audit

QUICK = {"target": "ill", "protocols": "internal", "splits": 3, "lockbox": 0, "jobs": 1, "progress": False}


@pytest.fixture
def herd():
    """Five rows for each of 20 animals."""
    rng, animal = np.random.default_rng(0), np.arange(100) // 5
    table = pd.DataFrame(rng.normal(size=(20, 3))[animal] + rng.normal(0, 0.1, (100, 3))).add_prefix("x")
    return table.assign(farm=rng.choice(["hill", "dale"], 100), animal_id=animal, ill=animal % 2)


def test_a_learner_that_meets_text_is_told_how_to_encode_it(herd):
    with pytest.raises(AuditError, match="--preprocess standard"):
        audit(LogisticRegression(), herd, preprocess="none", groups="animal_id", **QUICK)


def test_a_score_from_split_groups_is_not_recommended_for_reporting(herd):
    mixed = audit(LogisticRegression(), herd, groups="animal_id", cv=KFold(3, shuffle=True), **QUICK)
    assert "Next: Keep related rows on one side" in str(mixed)
    grouped = audit(LogisticRegression(), herd, groups="animal_id", **QUICK)
    assert "Keep related rows" not in str(grouped)


def test_the_methods_paragraph_claims_only_the_splits_that_were_run(herd, tmp_path):
    audit(LogisticRegression(), herd, groups="animal_id", **QUICK).save(tmp_path)
    assert "in 3 splits (the first of 4 repeats of" in (tmp_path / "report.md").read_text(encoding="utf-8")
