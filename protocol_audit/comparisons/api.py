"""`compare`: the report for a results table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from protocol_audit.comparisons.measured_bias import read_biases
from protocol_audit.findings import Finding
from protocol_audit.report.context import Context
from protocol_audit.report.result import Result, build_result
from protocol_audit.stats import Correction, Missing, Test
from protocol_audit.stats.claims import read_claims
from protocol_audit.stats.results import Claim
from protocol_audit.tables import Layout, Options, Reading, Rows, Source, read_tables

Names = str | Sequence[str]


def compare(
    *tables: Source | Sequence[Source],
    higher_is_better: bool | None = None,
    metric: str | None = None,
    test: Test = "nemenyi",
    alpha: float = 0.05,
    correction: Correction | None = None,
    margin: float | None = None,
    control: str | None = None,
    highlight: Names = (),
    claims: Names = (),
    missing: Missing | None = None,
    protocols: str | Mapping[str, str] | None = None,
    bias_from: str | os.PathLike[str] | Result | None = None,
    layout: Layout | None = None,
    dataset_column: Names = (),
    method_column: Names = (),
    score_column: str | None = None,
    split_column: Names = (),
    rows: Rows | None = None,
    test_share: float | None = None,
    select_by: str | None = None,
    aliases: Mapping[str, str] | None = None,
    exclude: Names = (),
    keep: Names = (),
    to_percent: Names = (),
    missing_code: Names = (),
    table: int | str | Sequence[int | str] = (),
    header: Sequence[str] = (),
    part: int | None = None,
    sd_of: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> Result:
    """Rank and test the methods of a results table, and audit the protocols that it declares.

    >>> result = compare("data/published/regularised_ard_error.csv", higher_is_better=False)
    >>> list(result.comparisons["reference"].ranks)
    ['EP-GPC', 'LSSVM-BR', 'LSSVM']

    Args:
        tables: Paths of files or folders, DataFrames, open files, or a table's text. They are joined by
            the names of their data sets and methods.
        higher_is_better: Needed unless the metric's name settles it.
        metric: Names the metric, or chooses one where a table has several.
        test: What decides a pair: "nemenyi", "wilcoxon", "bayes" or another name that `--test` takes.
        alpha: The level of every test.
        correction: For the number of pairs: "holm" (the default), "shaffer", "finner" or "hommel". Nemenyi's
            test has its own, so this turns it into Dunn's.
        margin: The largest difference that does not matter, in the units of the scores. Pairs are then also
            tested for equivalence.
        control: A method to test every other against as well.
        highlight: Methods for the figures to point out.
        claims: Statements such as "A beats B". The verdict and the paragraph for a referee answer each.
        missing: What to do about cells without a score: "drop-datasets", "drop-methods" or "worst".
        protocols: The protocol of each named column or file, or one for all columns that declare none.
            In a mapping, the key "*" stands for those.
        bias_from: The folder or result of an earlier audit, whose bias is held against each break-even bias.
        layout: "wide" (a row for each data set), "transposed", "long" (a row for each score) or
            "per-method" (a file for each method). Needed only where the titles do not tell.
        dataset_column: The column that names the data sets, or several that do so together.
        method_column: The same for the methods.
        score_column: The column of scores, in long form.
        split_column: The columns that name the fold, seed or repeat.
        rows: What the rows of a wide table are, where their names do not tell: "datasets", or the "folds"
            or "seeds" of one data set.
        test_share: The share of the rows that each split of one data set tests on, such as 0.2. By default
            it comes from the table's sizes, or else is one over the number of folds, but at least 0.1.
        select_by: In a sweep, the column that picks each method's run, such as a validation score.
        aliases: New names for data sets, methods and metrics, by their names in a table.
        exclude: Rows and columns to leave out, by name.
        keep: Rows and columns that hold scores, though they look like summaries or descriptions.
        to_percent: Methods or data sets whose scores are fractions, where the others are percentages.
        missing_code: What else marks a cell without a score, such as "N" or "-1".
        table: Which of a file's tables to read: a number from 1, a sheet, a heading, a LaTeX label or "all".
        header: Names for the columns, in place of the table's own.
        part: Which score to read from cells such as ``90.2/83.2``, from 1, where no title names them.
        sd_of: The spreads beside the scores are standard deviations over this many runs, and not
            standard errors.
        decimal: "." or ",", where the numbers leave it open.
        encoding: Of text files that are neither Unicode nor Windows-1252.
        seed: For the altered tables that measure how firm a result is. No verdict depends on it.
    """
    options = Options(
        higher_is_better=higher_is_better,
        metric=metric,
        layout=layout,
        dataset_column=_names(dataset_column),
        method_column=_names(method_column),
        score_column=score_column,
        split_column=_names(split_column),
        rows=rows,
        test_share=test_share,
        select_by=select_by,
        aliases=dict(aliases or {}),
        protocols={"*": protocols} if isinstance(protocols, str) else dict(protocols or {}),
        exclude=_names(exclude),
        keep=_names(keep),
        to_percent=_names(to_percent),
        missing_code=_names(missing_code),
        table=_names(table),
        header=_names(header),
        part=part,
        sd_of=sd_of,
        decimal=decimal,
        encoding=encoding,
    )
    analysis: dict[str, Any] = {
        "test": test,
        "alpha": alpha,
        "correction": correction,
        "margin": margin,
        "control": control,
        "highlight": highlight,
        "claims": claims,
        "missing": missing,
        "seed": seed,
    }
    return compare_reading(read_tables(tables, options), options, bias_from, **analysis)


def compare_reading(
    reading: Reading,
    options: Options,
    bias_from: str | os.PathLike[str] | Result | None,
    command: str = "",
    **analysis: Any,
) -> Result:
    """The second half of `compare`, so that the command can show the notes on reading in between."""
    biases, remarks = read_biases(bias_from, reading.scores) if bias_from is not None else (None, [])
    stated = {name: value for name, value in asdict(options).items() if value or value is False}
    if analysis.get("control"):
        analysis["control"] = reading.spelling_of(analysis["control"])
    if highlight := analysis.pop("highlight", None):
        analysis["highlight"] = [reading.spelling_of(name) for name in _names(highlight)]
    claims = _names(analysis.pop("claims", ()))
    analysis["test_share"] = reading.test_share
    context = Context(
        findings=[Finding("warning", caveat) for caveat in reading.caveats],
        notes=reading.notes,
        caveats=[*reading.caveats, *reading.assumptions, *remarks],
        command=command,
        data={"best_on_test": [asdict(each) for each in reading.optimism]} if reading.optimism else {},
        settings=stated | {name: value for name, value in analysis.items() if value is not None},
    )
    return build_result(
        reading.scores, context, bias_from=biases, claims=claims_in(claims, reading), **analysis
    )


def claims_in(texts: Names, reading: Reading) -> list[Claim]:
    """Raises if a claim names a method or protocol that the table lacks."""
    scores = reading.scores
    return read_claims(texts, scores["method"].unique().tolist(), scores["protocol"].unique().tolist())


def _names(given: int | str | Sequence[int | str]) -> tuple[str, ...]:
    return (str(given),) if isinstance(given, int | str) else tuple(map(str, given))
