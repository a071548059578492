"""KRR, KLR and GPC under the internal and the median protocol."""

from protocol_audit.report.document import Paragraph
from study.columns import STANDARD_ERRORS, Beside, criterion, errors, median_bias, within
from study.parts import Claim, Part, outcome, ranked_as_published

METHODS = ("GPC", "KLR", "KRR")
FEWEST_AGREEING = 36
EVIDENCE_TOLERANCE = 0.015


def three_learners(result):
    part, scores = Part("Three learners, two protocols"), result.scores
    internal, median = (
        [
            Beside.of(method, errors(scores, method, protocol), f"{protocol}_error", f"{method} ({protocol})")
            for method in METHODS
        ]
        for protocol in ("internal", "median")
    )
    part.blocks.append(
        Paragraph(
            "Under internal, every training set tunes its own model. Under median, the first five do, and "
            "every split uses the median of their hyperparameters."
        )
    )
    part.add_diagram("only-krr-median", "KRR alone takes the median protocol.", result, "median/KRR")
    part.add_diagram("all-median", "All three take the median protocol.", result, "median")
    part.add_table("Test error in percent, internal", internal)
    part.add_table("Test error in percent, median", median)
    bias = Beside.of("KRR", median_bias(scores, "KRR"), "krr_median_bias", "bias")
    part.add_table("Bias of the median protocol in points, paired by split", [bias])
    chosen = criterion(scores, result.selections, "GPC")
    evidence = Beside.of("GPC", chosen, "gpc_ard_neg_log_evidence", "RBF")
    part.add_table("Minus the log evidence at the chosen hyperparameters", [evidence])

    theirs = ranked_as_published(internal=internal, median=median)

    def claim(statement, name, verdicts):
        ours = result.comparisons[name]
        found = {(pair.better, pair.worse, pair.verdict) for pair in ours.pairs if pair.significant}
        return Claim(statement, outcome(theirs.comparisons[name]), outcome(ours), found == verdicts)

    spurious = {("KRR (median)", f"{other} (internal)", "spurious") for other in ("GPC", "KLR")}
    agreeing, total = within(internal)
    part.claims += [
        claim("No learner beats another under internal", "reference", set()),
        claim("KRR spuriously beats both others when it alone takes the median", "median/KRR", spurious),
        claim("No learner beats another when all take the median", "median", set()),
        Claim(
            f"At least {FEWEST_AGREEING} internal errors are within {STANDARD_ERRORS} standard errors",
            "",
            f"{agreeing} of {total}",
            agreeing >= FEWEST_AGREEING,
        ),
        evidence_agrees(evidence),
    ]
    return part


def evidence_agrees(column):
    worst = (column.differences / column.theirs["mean"]).abs().max(skipna=False)
    statement = f"GPC's −log evidence is within {EVIDENCE_TOLERANCE:.1%} on every set"
    return Claim(statement, "", f"at most {worst:.2%} off", bool(worst <= EVIDENCE_TOLERANCE))
