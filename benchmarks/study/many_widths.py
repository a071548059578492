"""What one width for each feature does to test error and to bias, and whether regularising it helps."""

from scipy.stats import wilcoxon

from protocol_audit.report.document import Paragraph, Table
from study.columns import Beside, cell, criterion, errors, median_bias, published, summary, within
from study.parts import Claim, Part, outcome, ranked, ranked_as_published

ALPHA = 0.05


def lower_on_most(statement, lower, higher):
    ours = int((lower.ours["mean"] < higher.ours["mean"]).sum())
    theirs = int((lower.theirs["mean"] < higher.theirs["mean"]).sum())
    total = len(lower.ours)
    return Claim(statement, f"{theirs} of {total}", f"{ours} of {total}", ours > total / 2)


def rbf_against_ard(scores, selections):
    part = Part("RBF against ARD")
    first, second = published("krr_ard_error", "ARD"), published("regularised_ard_error", "LSSVM")
    agreeing, total = within([Beside("KRR-ARD", second, first)])
    part.blocks.append(
        Paragraph(
            "The ARD kernel has a width for each feature. Its criterion has many minima, and the slides give "
            "neither a start nor a stopping rule, so the pattern can be reproduced and the digits cannot: "
            f"the slides' own two tables of KRR's error with ARD agree on {agreeing} of {total} sets. "
            "Our search starts from the RBF optimum."
        )
    )
    for family, name, file in [("KRR", "PRESS", "press"), ("GPC", "−log evidence", "neg_log_evidence")]:
        kernels, prefix = {"RBF": family, "ARD": f"{family}-ARD"}, f"{family.lower()}_ard"
        error = [Beside.of(m, errors(scores, m), f"{prefix}_error", kernel) for kernel, m in kernels.items()]
        value = [
            Beside.of(m, criterion(scores, selections, m), f"{prefix}_{file}", kernel)
            for kernel, m in kernels.items()
        ]
        caption = f"Test error of {family} with each kernel."
        part.add_diagram(f"{family.lower()}-ard", caption, ranked(scores, kernels.values()))
        part.add_table(f"Test error of {family} in percent", error)
        part.add_table(f"{name} of {family} at the chosen hyperparameters", value)
        part.claims += [
            lower_on_most(f"ARD lowers {family}'s {name} on most sets", value[1], value[0]),
            lower_on_most(f"ARD raises {family}'s test error on most sets", *error),
        ]
    return part


def regularised(scores):
    part = Part("The regularised criterion")
    part.blocks.append(
        Paragraph(
            "The slides call KRR LSSVM here, and take these two tables from other runs than those above. "
            "The regularised criterion (BR) falls without limit as the kernel flattens. Where our search "
            "meets no local minimum it ends on a bound, with a nearly linear model. The warnings count those."
        )
    )
    by_kernel = {}
    for kernel, suffix in [("RBF", ""), ("ARD", "-ARD")]:
        names = {f"KRR{suffix}": "LSSVM", f"KRR{suffix}-BR": "LSSVM-BR", f"GPC{suffix}": "EP-GPC"}
        table = f"regularised_{kernel.lower()}_error"
        columns = [Beside.of(method, errors(scores, method), table, name) for method, name in names.items()]
        add_ranking(part, f"regularised-{kernel.lower()}", f"With the {kernel} kernel", scores, columns)
        part.add_table(f"Test error in percent with the {kernel} kernel", columns)
        statement = f"Regularising the criterion lowers KRR's error on most sets with {kernel}"
        part.claims.append(lower_on_most(statement, columns[1], columns[0]))
        by_kernel[kernel] = columns
    add_ranking(part, "regularised-all", "With both kernels", scores, [*by_kernel["RBF"], *by_kernel["ARD"]])
    return part


def add_ranking(part, name, caption, scores, columns):
    theirs = outcome(ranked_as_published(internal=columns).comparisons["reference"])
    ours = ranked(scores, [column.name for column in columns])
    part.add_diagram(name, f"{caption}. The published table gives {theirs}.", ours)


def more_bias(scores):
    part = Part("More hyperparameters, more bias")
    biases = {method: summary(median_bias(scores, method)) for method in ("KRR", "KRR-ARD", "GPC", "GPC-ARD")}
    rows = [[name, *(cell(bias.loc[name]) for bias in biases.values())] for name in biases["KRR"].index]
    rows.append(["mean", *(f"{bias['mean'].mean():.3f}" for bias in biases.values())])
    part.blocks += [
        Paragraph(
            "The slides state this without a table. We compare each data set's bias under the two kernels by "
            "a two-sided signed-rank test. The bias has two sources, which this does not separate: test rows "
            "take part in the five selections, and a median of five varies less than one."
        ),
        Table(["data set", *biases], rows, "Internal error minus median error in points, paired by split."),
    ]
    for family in ("KRR", "GPC"):
        few, many = biases[family]["mean"], biases[f"{family}-ARD"]["mean"]
        p = wilcoxon(many - few).pvalue
        ours = (
            f"{many.mean():.2f} points against {few.mean():.2f}; "
            f"larger on {(many > few).sum()} of {len(few)}; p = {p:.2g}"
        )
        holds = bool(p < ALPHA and (many - few).median() > 0)
        part.claims.append(Claim(f"The median flatters {family} more with ARD", "no figure", ours, holds))
    return part
