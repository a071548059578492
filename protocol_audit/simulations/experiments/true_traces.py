"""The trace of a kernel search on Ripley's mixture, with true errors in place of test scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from protocol_audit.learners import KernelSearch
from protocol_audit.simulations.problems import ripley
from protocol_audit.tuning.curve import Scale, Trace
from protocol_audit.tuning.picks import History

TRUE_ERROR = Scale("true error (%)")


def true_trace(search: KernelSearch, X: ArrayLike, y: ArrayLike) -> Trace:
    """Fit each leader of a fitted search on these rows. No other candidate can be on the curve."""
    results: dict[str, Any] = search.cv_results_
    history = History(-results["mean_test_score"])
    errors = np.full(len(history.losses), np.nan)
    for leader in history.shortlist():
        model = search.estimator_for(results["params"][leader]).fit(X, y)
        errors[leader] = ripley.true_error(model)
    leading = history.leading()
    return Trace(history.losses[leading], errors[leading])
