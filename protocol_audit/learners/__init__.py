"""Kernel machines and the search that tunes them, as ordinary scikit-learn estimators."""

from protocol_audit.learners.criteria import ApproximateLeaveOneOut, Evidence, Press, Regularised
from protocol_audit.learners.holdout import CrossValidation, SplitSample, ValidationSet
from protocol_audit.learners.models import (
    EPGaussianProcessClassifier,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
)
from protocol_audit.learners.names import BUILTIN_NAMES, builtin_learner
from protocol_audit.learners.search import KernelSearch

__all__ = [
    "BUILTIN_NAMES",
    "ApproximateLeaveOneOut",
    "CrossValidation",
    "EPGaussianProcessClassifier",
    "Evidence",
    "KernelLogisticRegression",
    "KernelRidgeClassifier",
    "KernelRidgeRegressor",
    "KernelSearch",
    "Press",
    "Regularised",
    "SplitSample",
    "ValidationSet",
    "builtin_learner",
]
