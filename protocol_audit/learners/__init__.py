"""Kernel machines and the search that tunes them, as ordinary scikit-learn estimators."""

from protocol_audit.learners.criteria.holdout import CrossValidation, SplitSample, ValidationSet
from protocol_audit.learners.criteria.press import Press
from protocol_audit.learners.criteria.regularised import Regularised
from protocol_audit.learners.models.ridge import KernelRidgeClassifier, KernelRidgeRegressor
from protocol_audit.learners.names import BUILTIN_NAMES, builtin_learner
from protocol_audit.learners.search import KernelSearch

__all__ = [
    "BUILTIN_NAMES",
    "CrossValidation",
    "KernelRidgeClassifier",
    "KernelRidgeRegressor",
    "KernelSearch",
    "Press",
    "Regularised",
    "SplitSample",
    "ValidationSet",
    "builtin_learner",
]
