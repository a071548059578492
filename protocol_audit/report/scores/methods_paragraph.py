"""A methods paragraph to paste into a paper. It states only what was run."""

from collections.abc import Iterator

from protocol_audit import __version__
from protocol_audit.known_protocols import PROTOCOLS
from protocol_audit.protocols import parts_of
from protocol_audit.report import phrases
from protocol_audit.report.context import DataFacts, MethodFacts
from protocol_audit.report.document import Block, Bullets, Details, Quote
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import count, listed, plain_protocol, sentences
from protocol_audit.scores import REFERENCE

MOST_SEARCHES = 3

_REFERENCES = {
    "Cawley and Talbot, 2010": "Cawley, G. C. and Talbot, N. L. C. (2010). On over-fitting in model"
    " selection and subsequent selection bias in performance evaluation. Journal of Machine Learning"
    " Research, 11, 2079–2107.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
    "Journal of Statistics, 6, 65–70.",
    "Nadeau and Bengio, 2003": "Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error."
    " Machine Learning, 52, 239–281.",
    "Schuirmann, 1987": "Schuirmann, D. J. (1987). A comparison of the two one-sided tests procedure and the"
    " power approach for assessing the equivalence of average bioavailability. Journal of Pharmacokinetics"
    " and Biopharmaceutics, 15, 657–680.",
}


def methods_blocks(report: Report) -> list[Block]:
    """The paragraph, and the works that it cites."""
    paragraph = methods_paragraph(report)
    references = [entry for cited, entry in _REFERENCES.items() if cited in paragraph]
    return [Quote(paragraph), *([Details("References", [Bullets(references)])] if references else [])]


def methods_paragraph(report: Report) -> str:
    return sentences(
        _design(report),
        *_steps(report),
        *_tuning(report),
        _threshold(report),
        _scores(report),
        *_comparisons(report),
        *_flaws(report),
        *_optimism(report),
        f"We used protocol-audit {__version__}.",
    )


def _design(report: Report) -> str:
    methods = [_with_model(name, facts) for name, facts in report.context.method_facts.items()]
    one, names = report.first, listed(methods, most=6)
    if len(report.analysis.leading) > 1:
        return (
            f"We evaluated {names} on each of {len(report.analysis.leading)} data sets, all methods on"
            " the same splits."
        )
    data = _facts(report)
    groups = f" from {data.n_units:,} {data.groups}" if data.grouped else ""
    splits = count(data.n_splits, "split")
    how = f"{splits} ({data.splitting})" if data.splitting and not data.splitting.startswith(splits) else ""
    return (
        f"We evaluated {names} on {one.dataset} ({data.n_rows:,} rows{groups}) in"
        f" {how or data.splitting or splits}."
    )


def _with_model(name: str, facts: MethodFacts) -> str:
    return f"{facts.pipeline[-1]} ({name})" if facts.pipeline and facts.pipeline[-1] != name else name


def _steps(report: Report) -> Iterator[str]:
    """Methods with the same steps share a sentence."""
    methods, by_steps = report.context.method_facts, dict[tuple[str, ...], list[str]]()
    for name, facts in methods.items():
        if steps := tuple(facts.pipeline[:-1]):
            by_steps.setdefault(steps, []).append(name)
    for steps, names in by_steps.items():
        is_shared = len(names) == len(methods)
        which = "The pipeline" if is_shared else f"The pipeline of {listed(names, most=len(names))}"
        yield f"{which} began with {listed(steps, most=len(steps))}."
    if all(facts.is_prepared for facts in report.context.data_facts.values()):
        yield "All preprocessing was fitted on the training rows alone."
    elif by_steps:
        yield "These steps were fitted on the training rows alone."


def _threshold(report: Report) -> str:
    if (metric := report.context.threshold_by) is None:
        return ""
    return (
        f"The decision threshold was picked for the best {metric} by cross-validation in each training set."
    )


def _flaws(report: Report) -> Iterator[str]:
    audited = [each for name, each in report.context.protocols.items() if name != REFERENCE]
    flaws = list(dict.fromkeys(part for protocol in audited for part in parts_of(protocol)))
    if not flaws:
        return
    names = listed([plain_protocol(flaw.name) for flaw in flaws], most=len(flaws))
    together = ", alone and together" if any(len(parts_of(protocol)) > 1 for protocol in audited) else ""
    yield f"For comparison, we repeated the evaluation with {count(len(flaws), 'flaw')}{together}: {names}."
    for flaw in flaws:
        if flaw.name.partition(":")[0] not in PROTOCOLS:
            yield f"Under {flaw.name}, {flaw.description[0].lower()}{flaw.description[1:]}"


def _tuning(report: Report) -> Iterator[str]:
    data = _facts(report)
    if not (searches := {name: facts for name, facts in report.context.method_facts.items() if facts.tuned}):
        return
    described = [f"{name}: {_search(facts)}" for name, facts in searches.items()]
    detail = f" ({'; '.join(described)})" if len(described) <= MOST_SEARCHES else ""
    folds = (
        _inner_folds(data)
        if len(report.analysis.leading) == 1 and all(each.matched for each in searches.values())
        else ""
    )
    yield (
        f"Hyperparameters{detail} were chosen afresh within each training set{folds}, as nested"
        " cross-validation requires (Cawley and Talbot, 2010)."
    )


def _search(facts: MethodFacts) -> str:
    tuned = listed(facts.tuned, most=3)
    return f"{tuned}, {facts.n_candidates:,} candidates" if facts.n_candidates else tuned


def _inner_folds(data: DataFacts) -> str:
    if data.in_time:
        return ", on folds that also ran forwards in time"
    return f", on folds that also kept {data.groups} whole" if data.grouped else ""


def _scores(report: Report) -> str:
    one = report.first
    by_repeat, data = one.by_repeat, _facts(report)
    names: dict[str, list[str]] = {}
    for each in report.analysis.by_dataset:
        if each.dataset == one.dataset:
            how = "pooled over the folds" if each.by_repeat else "averaged over the splits"
            names.setdefault(how, []).append(report.measure_of(each).name)
    what = "We report " + ", and ".join(f"{listed(own, most=len(own))}, {how}" for how, own in names.items())
    if (positive := report.positive_class(one.dataset)) is not None:
        where = report.on(one) if len(report.analysis.leading) > 1 else ""
        what += f", with {positive} as the positive class{where}"
    variances = []
    if data.n_splits > 1 and not by_repeat:
        variances.append("the corrected resampled variance (Nadeau and Bengio, 2003)")
    if one.reference[0].pooled is not None:
        blocks = data.groups if data.grouped else "periods" if data.in_time else "blocks of rows"
        variances.append(f"a jackknife over {blocks}")
    if not variances:
        return f"{what}."
    source = f"the larger of {listed(variances)}" if len(variances) > 1 else variances[0]
    return f"{what}; {phrases.level(report.alpha)} intervals rest on {source}."


def _comparisons(report: Report) -> Iterator[str]:
    one, analysis = report.first, report.analysis
    if not (pairs := [pair for pair in one.pairs.get("reference", ()) if pair.p is not None]):
        return
    baselines = ["a baseline that ignores the features"] if report.context.dummy else []
    baselines += ["one that carries the last value forward"] if "LAST" in one.baselines else []
    including = f", including {listed(baselines)}," if baselines else ""
    name = analysis.correction or "holm"
    cited = " (Holm, 1979)" if name == "holm" else ""
    correction = f", with {name.title()}'s correction{cited}" if len(pairs) > 1 else ""
    yield f"Methods{including} were compared by {_test_of_pairs(report)}{correction}."
    if analysis.margin:
        margin = report.measure_of(one).amount(analysis.margin)
        yield f"Equivalence within {margin} was judged by two one-sided tests (Schuirmann, 1987)."


def _test_of_pairs(report: Report) -> str:
    one, facts = report.first, _facts(report)
    tests = []
    if facts.n_splits > 1 and not one.by_repeat:
        forwards = facts.in_time and one.reference[0].pooled is not None
        tests.append(
            "a t-test over the forward splits (with its variance raised by a quarter)"
            if forwards
            else "the corrected resampled t-test on the variance of a single repeat"
        )
    if one.reference[0].pooled is not None and (facts.grouped or facts.in_time or not tests):
        tests.append("a paired jackknife t-test")
    return f"the more cautious of {' and '.join(tests)}" if len(tests) > 1 else tests[0]


def _facts(report: Report) -> DataFacts:
    return report.context.data_facts[report.first.dataset]


def _optimism(report: Report) -> Iterator[str]:
    one = report.first
    repeats = {each.protocol: each.repeats for each in one.optimism if each.repeats}
    tested = [protocol for protocol in report.context.protocols.values() if protocol.name in repeats]
    if hidden := [protocol.name for protocol in tested if protocol.name != "ignore-time"]:
        units = _facts(report).groups if _facts(report).grouped else "rows"
        names = listed(hidden) if len(hidden) <= 2 else f"{len(hidden)} of these protocols"
        yield (
            f"To measure the optimism of {names}, we hid a random fifth of the {units}"
            f" {max(repeats.values())} times, ran each protocol on the rest, and set its score against that"
            " of its own models on the hidden part."
        )
    if orders := [repeats[protocol.name] for protocol in tested if protocol.ignore_time]:
        yield (
            f"To measure the gain from ignoring time, we repeated the forward splits on {orders[0]} random"
            " orders."
        )
