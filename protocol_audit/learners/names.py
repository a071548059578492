"""The learners that `--learner` knows by name."""

from typing import Any

from protocol_audit.errors import AuditError, suggest
from protocol_audit.learners.criteria import Regularised
from protocol_audit.learners.everyday import EVERYDAY_NAMES, everyday_learner
from protocol_audit.learners.models import (
    EPGaussianProcessClassifier,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
)
from protocol_audit.learners.search import KernelSearch

BUILTIN_NAMES = ("krr", "klr", "gpc", "krr-ard", "gpc-ard", "krr-br", "krr-ard-br")
"""The kernel machines, each of which is a `KernelSearch`."""
LEARNER_NAMES = (*EVERYDAY_NAMES, *BUILTIN_NAMES)

_CLASSIFIERS = {
    "krr": KernelRidgeClassifier,
    "klr": KernelLogisticRegression,
    "gpc": EPGaussianProcessClassifier,
}


def builtin_learner(
    name: str, regression: bool = False, *, scoring: Any = None, probabilities: bool = False
) -> Any:
    """The unfitted search that a built-in name stands for.

    The everyday learners pick by `scoring`, a scikit-learn scorer; the kernel machines have criteria of
    their own. With `probabilities`, ``svm`` is calibrated so that it can give them.

    >>> builtin_learner("krr-ard")
    KernelSearch(estimator=KernelRidgeClassifier(kernel='ard'))
    >>> builtin_learner("forest").param_grid
    {'min_samples_leaf': [1, 5]}
    """
    if name.casefold() in EVERYDAY_NAMES:
        return everyday_learner(name.casefold(), regression, scoring, probabilities)
    if name.casefold() not in BUILTIN_NAMES:
        raise AuditError(f"There is no built-in learner {name!r}. {suggest(name, LEARNER_NAMES)}")
    family, *variants = name.casefold().split("-")
    if regression and family != "krr":
        raise AuditError(
            f"{name.upper()} is a classifier, and the target is a quantity. "
            "For regression use krr, krr-ard, krr-br or krr-ard-br."
        )
    model = KernelRidgeRegressor if regression else _CLASSIFIERS[family]
    return KernelSearch(
        model("ard" if "ard" in variants else "rbf"), Regularised() if "br" in variants else None
    )
