"""The classic demonstrations of a flawed protocol, as recipes for `audit`.

What each paper found is in the report's module of the same name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline

from protocol_audit.datasets import Data
from protocol_audit.errors import AuditError
from protocol_audit.tuning.estimates import Floats


@dataclass(frozen=True)
class Recipe:
    """`draw` makes one trial's data, with its scheme of splits, of which at most `splits` are scored."""

    draw: Callable[[np.random.Generator], Data]
    learner: Callable[[], Any]
    protocol: str
    scoring: Any = None
    splits: int | None = None


@dataclass(frozen=True, eq=False)
class Scores:
    """What the recipe's protocol and the honest one reported in each trial."""

    flawed: Floats
    honest: Floats


@dataclass(frozen=True)
class Demonstration:
    """`recipes` go by the size of their data, and `trials` is the full experiment's number."""

    trials: int
    recipes: dict[str, Recipe]


def noise(n_rows: int, n_features: int, n_folds: int, rng: np.random.Generator) -> Data:
    """Two classes of equal size, on which every classifier errs half of the time."""
    return Data((rng.standard_normal((n_rows, n_features)), np.arange(n_rows) % 2), cv=n_folds)


def _unbalanced_noise(rng: np.random.Generator) -> Data:
    n_rows = 10_000
    return Data((rng.random((n_rows, 5)), (np.arange(n_rows) % 10 == 0).astype(int)), cv="shuffle:1:0.25")


def _records_of_subjects(rng: np.random.Generator) -> Data:
    """Illness moves each feature by 1. Subjects, and one subject's records, vary by as much."""
    n_subjects, n_records, n_features = 12, 100, 10
    subject = np.repeat(np.arange(n_subjects), n_records)
    ill = subject % 2
    of_subject = rng.standard_normal((n_subjects, n_features))[subject]
    X = ill[:, None] + of_subject + rng.standard_normal((len(subject), n_features))
    return Data((X, ill), groups=subject, cv=2)


def _selected_neighbour() -> Any:
    return make_pipeline(SelectKBest(k=100), KNeighborsClassifier(1))


def _selected_logistic() -> Any:
    return make_pipeline(SelectKBest(k=10), LogisticRegression())


def _shrunken_centroids() -> Any:
    # From keeping most of the features to keeping a handful.
    return GridSearchCV(NearestCentroid(), {"shrink_threshold": np.linspace(0.1, 1.5, 15)}, cv=10)


def _oversampled_forest() -> Any:
    try:
        from imblearn.over_sampling import SMOTE
        from imblearn.pipeline import make_pipeline as make_sampling_pipeline
    except ImportError:
        raise AuditError("This simulation needs SMOTE. Install imbalanced-learn.") from None
    return make_sampling_pipeline(SMOTE(), RandomForestClassifier(100))


DEMONSTRATIONS = {
    "selection-on-noise": Demonstration(
        100, {"50 × 5,000": Recipe(partial(noise, 50, 5000, 5), _selected_neighbour, "before-split")}
    ),
    "varma-simon": Demonstration(
        50,
        # Every outer fold costs a search, and two of them estimate the same error as ten.
        {
            "40 × 6,000": Recipe(
                partial(noise, 40, 6000, 10), _shrunken_centroids, "tune-once+best-cv-score", splits=2
            )
        },
    ),
    "vabalas": Demonstration(
        50,
        {
            f"{n_rows:,} × 50": Recipe(partial(noise, n_rows, 50, 10), _selected_logistic, "before-split")
            for n_rows in (40, 100, 1000)
        },
    ),
    "oversampling": Demonstration(
        5, {"10,000 × 5": Recipe(_unbalanced_noise, _oversampled_forest, "before-split", "roc_auc")}
    ),
    "records-against-subjects": Demonstration(
        60, {"1,200 × 10": Recipe(_records_of_subjects, partial(RandomForestClassifier, 50), "ignore-groups")}
    ),
}
