"""`compare` on the folds or seeds of one data set, by the test that `run` uses."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.known_tests import Correction
from protocol_audit.report.context import Context
from protocol_audit.report.folds.opening import Folds
from protocol_audit.report.one_dataset.opening import is_about_too_few
from protocol_audit.report.result import Result, build_result
from protocol_audit.report.scores.report import Report
from protocol_audit.stats.corrections import ADJUST
from protocol_audit.stats.one_dataset import Difference, Series, differences_among, series_of
from protocol_audit.stats.options import check_options


def compare_folds(
    scores: pd.DataFrame,
    test_share: float,
    context: Context,
    correction: Correction | None = None,
    **options: Any,
) -> Result:
    """`options` are those of `stats.analyse`, which checks them and finds the protocols' differences."""
    result = build_result(scores, context, **options)
    report = result._report
    analysis, reference = report.analysis, report.reference
    check_options(analysis.alpha, "t", None, correction, None)
    if correction and (reference is None or len(reference.ranks) < 3):
        raise AuditError(
            "There is at most one pair of methods, so nothing to correct. Leave out --correction."
        )
    if reference is None:
        return result
    every = series_of(scores.assign(n_train=1 - test_share, n_test=test_share))
    series = sorted((s for s in every if s.label in reference.ranks), key=lambda s: -s.sign * s.mean)
    settings: dict[str, Any] = {
        "margin": analysis.margin,
        "correction": correction,
        "bayes": analysis.test == "bayes",
    }
    differences = differences_among(series, analysis.alpha, **settings)
    control = next((s.label for s in series if options.get("control") in (s.label, s.method)), None)
    folds = Folds(
        series,
        differences,
        control,
        _against(control, differences, analysis.alpha, correction),
        test_share,
        correction or "holm",
        settings["bayes"],
    )
    audited = [
        pair
        for lineup in _audited(every, report)
        for pair in differences_among(lineup, analysis.alpha, **settings)
    ]
    return Result(_with_differences(report, folds, audited), _folds=folds)


def _audited(every: list[Series], report: Report) -> list[list[Series]]:
    """For each audited protocol, the methods under it."""
    twins = [series for series in every if series.label in report.audited]
    protocols = dict.fromkeys(series.protocol for series in twins)
    return [[series for series in twins if series.protocol == protocol] for protocol in protocols]


def _against(
    control: str | None, differences: list[Difference], alpha: float, correction: Correction | None
) -> list[Difference]:
    pairs = [pair for pair in differences if control in (pair.better, pair.worse) and pair.p is not None]
    if not pairs:
        return []
    # Shaffer's procedure counts on every pair being tested.
    adjusted = ADJUST["holm" if correction in (None, "shaffer") else correction](
        np.array([pair.one_repeat_p for pair in pairs])
    )
    return [
        replace(pair, adjusted_p=float(p), significant=bool(p <= alpha))
        for pair, p in zip(pairs, adjusted, strict=True)
    ]


def _with_differences(report: Report, folds: Folds, audited: list[Difference]) -> Report:
    analysis, context = report.analysis, report.context
    # The signed-rank test of one data set has no probabilities to give, and the correlated t-test has.
    chances = {(pair.better, pair.worse): pair.bayes for pair in folds.differences}
    reference, *others = analysis.comparisons
    pairs = tuple(replace(pair, bayes=chances.get((pair.better, pair.worse))) for pair in reference.pairs)
    # Nobody expects a test across one data set, so its absence is no finding.
    findings = tuple(each for each in analysis.findings if analysis.bias or not is_about_too_few(each))
    test = "bayes" if folds.bayes else "corrected resampled t"
    return replace(
        report,
        analysis=replace(analysis, comparisons=(replace(reference, pairs=pairs), *others), findings=findings),
        context=replace(
            context,
            settings={**context.settings, "test": test, "test_share": folds.test_share},
            data={**context.data, "differences": [*folds.differences, *audited]},
        ),
    )
