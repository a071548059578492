"""`protocol-audit review`."""

from pathlib import Path
from typing import Any

import click

from protocol_audit.cli import options


@click.command(
    cls=options.Command,
    short_help="Review a published study from what it states.",
    example="protocol-audit review --positives 38 --negatives 262 --score sensitivity=0.95 --score ppv=0.80",
    groups={
        "What the paper reports": "--positives --negatives --score --cv --subjects",
        "To run its protocol on noise": "--features --step --learner --protocol --trials",
    },
)
@click.option(
    "--positives", type=int, required=True, metavar="P", help="Positive rows, before any oversampling."
)
@click.option("--negatives", type=int, required=True, metavar="N", help="Negative rows.")
@click.option(
    "--score",
    "scores",
    multiple=True,
    required=True,
    metavar="METRIC=VALUE",
    help="As printed, such as f1=0.90 or accuracy=93.5%. The metrics are accuracy, error, balanced_accuracy, "
    "sensitivity (recall), specificity, ppv (precision), npv, f1, mcc and roc_auc. Repeatable.",
)
@click.option(
    "--cv",
    metavar="SCHEME",
    help="10 (folds), 4x5 (repeated folds) or shuffle:30:0.25.  [default: one test set of these sizes]",
)
@click.option(
    "--subjects", type=int, metavar="S", help="The number of subjects, where each has several rows."
)
@click.option("--features", type=int, metavar="D", help="The number of features, before any were selected.")
@click.option(
    "--step",
    "steps",
    multiple=True,
    metavar="STEP",
    help="select:K, pca:K or oversample, in front of the learner. Repeatable, in order.",
)
@click.option(
    "--learner", metavar="SPEC", help="As for run: logistic, forest, file.py:object.  [default: an RBF SVM]"
)
@click.option(
    "--protocol",
    metavar="NAME",
    help="As for run: before-split, ignore-groups, tune-once, or several joined by +.  "
    "[default: the honest one]",
)
@click.option("--trials", type=int, metavar="N", help="Sets of noise to draw.  [default: 40]")
@options.seed
@options.jobs
@options.out
def review(out: Path, seed: int | None, **stated: Any) -> None:
    """Review a published study of two classes from what it states, without its data.

    Says whether its scores are possible together, what interval its size allows, and what its protocol
    scores on pure noise. The report has a paragraph for the referee.
    """
    from protocol_audit.report.overwriting import check_out
    from protocol_audit.reviews.api import review as run

    check_out(out, "review")
    result = run(seed=seed or 0, **stated)
    options.announce(result, result.save(out))
