"""Selection by rows that a protocol names, and the scores that a search claims for itself."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from protocol_audit.errors import AuditError
from protocol_audit.metrics import Metric, MetricScorer
from protocol_audit.rows import take_rows
from protocol_audit.searches.fingerprint import fingerprint
from protocol_audit.searches.kinds import Search, own_score, read_search
from protocol_audit.searches.procedure import Procedure, Selection


def select_on_validation(
    procedure: Procedure,
    X: Any,
    y: Any,
    groups: Any,
    n_learn: int,
    metric: Metric,
    seed: int,
    times: Any = None,
) -> Selection:
    """Choose the candidate that, fitted on the first `n_learn` rows, scores best on the rest.

    The selection's score is that best value of the metric, negated if lower is better.
    """
    search = procedure.search
    assert search is not None
    learn, validate = np.arange(n_learn), np.arange(n_learn, len(y))

    if isinstance(getattr(search.search, "error_score", None), Real):
        # A number that is bad on the search's scale can be the best on the metric's, as 0 is for an error.
        procedure = procedure.with_search_settings(error_score=math.nan)

    scorer = MetricScorer(metric)
    # Steps that stand before a search would be fitted on both sides, so such a pipeline is replayed.
    if search.scores_folds and not isinstance(procedure.estimator, Pipeline):
        aimed = procedure.with_search_settings(cv=[(learn, validate)], scoring=scorer, refit=False)
        return replace(aimed, is_matched=False).select(X, y, groups, seed, refit=False)

    rows = take_rows(X, learn), y[learn], None if groups is None else groups[learn]
    selection = procedure.select(*rows, seed, None if times is None else times[learn])
    tried = [candidate.params for candidate in selection.candidates if not math.isnan(candidate.score)]
    tried = tried or [selection.params]
    models = (procedure.fit_with(params, *rows, seed) for params in tried)
    scores = [scorer(model, take_rows(X, validate), y[validate]) for model in models]
    best = int(np.argmax(scores))
    fitted = read_search(selection.search)
    assert fitted is not None
    return replace(
        selection, params=tried[best], model=None, score=scores[best], branch=fitted.branch(tried[best])
    )


def check_claims_metric(search: Search, metric: Metric) -> None:
    """Refuse a search whose own best score is no value of the audit's metric."""
    if estimates_itself(search):
        if metric.scoring not in ("accuracy", "r2"):
            raise AuditError(
                "its search estimates only the error, or R² for regression. Leave out --scoring."
            )
    elif search.scoring is None:
        raise AuditError(
            "its search has no scoring, so its best score is not in the audit's units. Leave it out."
        )
    elif search.scoring is own_score:
        raise AuditError(
            f"its search picks by its model's own score, which need not be {metric.name!r}. Give the search "
            "and --scoring the same scorer."
        )
    elif fingerprint(get_scorer(search.scoring)) != fingerprint(get_scorer(metric.scoring)):
        raise AuditError(
            f"its search picks by {search.scoring!r}, and the audit scores {metric.name!r}, so the two cannot"
            " be compared. Give --scoring the search's scorer."
        )


def estimates_itself(search: Search) -> bool:
    """Whether the search picks by a criterion of its own, but can state its winner's held-out score."""
    return hasattr(search.search, "held_out_score")


def held_out_score(selection: Selection, X: Any, y: Any) -> float:
    """For a search that `estimates_itself`: that estimate, on the rows that it was fitted on."""
    model = selection.model
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    return float(selection.search.held_out_score(X, y))
