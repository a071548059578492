"""Kernel machines and the search that tunes them, as ordinary scikit-learn estimators."""

from protocol_audit.learners.criteria.evidence import Evidence
from protocol_audit.learners.criteria.holdout import CrossValidation, SplitSample, ValidationSet
from protocol_audit.learners.criteria.leave_one_out import ApproximateLeaveOneOut
from protocol_audit.learners.criteria.press import Press
from protocol_audit.learners.criteria.regularised import Regularised
from protocol_audit.learners.models.gaussian_process import EPGaussianProcessClassifier
from protocol_audit.learners.models.logistic import KernelLogisticRegression
from protocol_audit.learners.models.ridge import KernelRidgeClassifier, KernelRidgeRegressor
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
