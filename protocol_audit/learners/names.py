"""The learners that `--learner` knows by name."""

from protocol_audit.errors import AuditError, suggest
from protocol_audit.learners.criteria.regularised import Regularised
from protocol_audit.learners.models.gaussian_process import EPGaussianProcessClassifier
from protocol_audit.learners.models.logistic import KernelLogisticRegression
from protocol_audit.learners.models.ridge import KernelRidgeClassifier, KernelRidgeRegressor
from protocol_audit.learners.search import KernelSearch

BUILTIN_NAMES = ("krr", "klr", "gpc", "krr-ard", "gpc-ard", "krr-br", "krr-ard-br")
_CLASSIFIERS = {
    "krr": KernelRidgeClassifier,
    "klr": KernelLogisticRegression,
    "gpc": EPGaussianProcessClassifier,
}


def builtin_learner(name: str, regression: bool = False) -> KernelSearch:
    """The unfitted search that a built-in name stands for.

    >>> builtin_learner("krr-ard")
    KernelSearch(estimator=KernelRidgeClassifier(kernel='ard'))
    """
    if name.casefold() not in BUILTIN_NAMES:
        raise AuditError(f"There is no built-in learner {name!r}. {suggest(name, BUILTIN_NAMES)}")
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
