"""A study with every name resolved and every plan laid out. Nothing has been fitted yet."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from protocol_audit.audits.applicability import Applicability, Methods, picks_thresholds
from protocol_audit.audits.layout import Layout
from protocol_audit.audits.methods import dummy_for, last_value_for, methods_of, metrics_of
from protocol_audit.audits.settings import Settings, check_settings
from protocol_audit.datasets import Dataset, load_datasets
from protocol_audit.datasets.resampling import why_nothing_can_be_hidden
from protocol_audit.datasets.source import DATA_SETTINGS, Task
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.thresholds import criterion_for
from protocol_audit.errors import AuditError
from protocol_audit.findings import Finding, warning
from protocol_audit.metrics import Metric
from protocol_audit.protocols import Protocol, resolve_protocols
from protocol_audit.protocols.names import is_all
from protocol_audit.protocols.protocol import MOST_REPEATS
from protocol_audit.searches import task_of
from protocol_audit.searches.specs import name_learners
from protocol_audit.stats import Claim
from protocol_audit.stats.claims import known_name, read_claims
from protocol_audit.stats.optimism import USUAL_REPEATS
from protocol_audit.stats.options import check_control, check_effect, check_options
from protocol_audit.stats.signed_rank import datasets_needed

DUMMY, LAST = "DUMMY", "LAST"


@dataclass(frozen=True, eq=False)
class Design:
    """`protocols` starts with the reference, and `metrics` with the leading one.

    `verdict_per_dataset` holds where there are too few data sets to test across them.
    `left_out` has the reason for each protocol that `all` passed over.
    """

    study: Settings
    datasets: Sequence[Dataset]
    protocols: Sequence[Protocol]
    metrics: Sequence[Metric]
    claims: Sequence[Claim]
    cells: Sequence[Cell]
    verdict_per_dataset: bool
    left_out: Mapping[str, str]
    warnings: Sequence[Finding]

    @property
    def audited(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.role == "audited"]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.name for cell in self.audited))

    @property
    def threshold_by(self) -> str | None:
        """What the models pick their decision threshold by, where they pick one."""
        criterion = criterion_for(self.metrics) if picks_thresholds(self.protocols) else None
        return None if criterion is None else criterion.label

    @property
    def n_selections(self) -> int:
        return sum(len(cell.selections()) for cell in self.cells if cell.has_search)

    @property
    def n_fits(self) -> int:
        """At most, outside the searches: each selection's winner, then the settings that protocols reuse."""
        return sum(
            len(cell.dataset.splits) + cell.most_fits() for cell in self.cells if cell.role != "baseline"
        )


def design_of(study: Settings) -> Design:
    """Check all that can be checked before any fit."""
    _check_settings(study)
    study = replace(study, learners=name_learners(study.learners))
    given = [study.protocols] if isinstance(study.protocols, str | Protocol) else list(study.protocols)
    named = resolve_protocols(each for each in given if not is_all(each))
    datasets = load_datasets(
        study.data,
        task=_task(study),
        splits=study.splits,
        seed=study.seed,
        **{name: getattr(study, name) for name in DATA_SETTINGS},
    )
    metrics = metrics_of(study, datasets)
    methods = methods_of(study, datasets, metrics)
    names = list(methods[datasets[0]])
    applicability = Applicability(methods, study.seed, picks_thresholds(named))
    for protocol in named:
        applicability.check(protocol)
    protocols = resolve_protocols(given, applicability.applies)
    claims = read_claims(study.claims, names, [protocol.name for protocol in protocols])
    study = _with_known_names(study, names)
    n_compared = len({*names, DUMMY}) if len(datasets) == 1 else len(names)
    check_effect(
        study.test,
        study.correction,
        study.margin,
        n_methods=n_compared,
        n_datasets=len(datasets),
        audits=len(protocols) > 1,
    )
    check_control(study.control, len(names))

    n_tests = max(len(names) * (len(protocols) - 1), 1)
    verdict_per_dataset = len(datasets) < datasets_needed(n_tests, study.alpha)
    # A flaw of tuning is worth auditing by its shift alone. A flaw of the split needs its test.
    needs_test = bool(study.lockbox) or any(protocol.changes_rows for protocol in named)
    cells: list[Cell] = []
    warnings: list[Finding] = []
    for dataset in datasets:
        layout = Layout(study, dataset, methods[dataset], protocols, verdict_per_dataset)
        tests, untested = _tests_of(layout, needs_test)
        cells += [*layout.audited(), *_baselines_of(layout, metrics), *tests]
        warnings += [*untested, *_inner_fold_warnings(dataset, methods[dataset])]
    audited = {protocol.name for protocol in protocols}
    left_out = {name: reason for name, reason in applicability.left_out.items() if name not in audited}
    return Design(study, datasets, protocols, metrics, claims, cells, verdict_per_dataset, left_out, warnings)


def _baselines_of(layout: Layout, metrics: Sequence[Metric]) -> Iterator[Cell]:
    """For a verdict on one data set. A learner of the same name takes a baseline's place."""
    if not layout.verdict_per_dataset:
        return
    dataset, taken = layout.dataset, {name.upper() for name in layout.methods}
    if DUMMY not in taken and (dummy := dummy_for(dataset, metrics)):
        yield from layout.baseline(DUMMY, dummy)
    if LAST not in taken and dataset.time is not None:
        yield from layout.last_value(LAST, last_value_for(dataset, metrics))


def _tests_of(layout: Layout, needs_test: bool) -> tuple[list[Cell], list[Finding]]:
    """The repeats that test the protocols on one data set, and a warning if no rows can be hidden."""
    dataset, asked = layout.dataset, layout.study.lockbox
    usual = USUAL_REPEATS if layout.verdict_per_dataset else 0
    repeats = usual if asked is None else int(asked)
    orders = list(layout.random_orders(repeats))
    obstacle = why_nothing_can_be_hidden(dataset) if repeats and layout.has_use_for_lockbox else None
    if obstacle is None:
        return [*orders, *layout.lockboxes(repeats)], []
    if needs_test:
        raise AuditError(
            f"The lockbox cannot test a protocol on {dataset.name}: {obstacle}. Give more data, or pass"
            " --lockbox 0 to see the shift without a test."
        )
    return orders, [warning("no-lockbox", dataset=dataset.name, reason=obstacle)]


def _inner_fold_warnings(dataset: Dataset, methods: Methods) -> Iterator[Finding]:
    structure = {"groups": dataset.groups is not None, "time": dataset.time is not None}
    ignored = " and ".join(noun for noun, is_there in structure.items() if is_there)
    for name, method in methods.items():
        if method.procedure.ignores(**structure):
            rule = "fixed-inner-folds" if method.procedure.matched().ignores(**structure) else "inner-folds"
            yield warning(rule, method=name, dataset=dataset.name, ignored=ignored)


def _with_known_names(study: Settings, methods: Collection[str]) -> Settings:
    def known(flag: str, name: str) -> str:
        try:
            return known_name(name, methods, "learner")
        except AuditError as error:
            raise AuditError(f"{flag}: {error}") from error

    highlight = [study.highlight] if isinstance(study.highlight, str) else study.highlight
    return replace(
        study,
        control=None if study.control is None else known("--control", study.control),
        highlight=[known("--highlight", name) for name in highlight],
    )


def _task(study: Settings) -> Task | None:
    made_for = task_of(study.learners)
    if study.task and made_for and study.task != made_for:
        raise AuditError(
            f"--task is {study.task}, but the learners are made for {made_for}. Leave --task out."
        )
    return study.task or made_for


def _check_settings(study: Settings) -> None:
    check_settings(study)
    for name in ("draws", "lockbox"):
        if (value := getattr(study, name) or 0) > MOST_REPEATS:
            raise AuditError(f"{name} is {value}. The limit is {MOST_REPEATS}.")
    if study.lockbox == 1:
        raise AuditError("--lockbox is 1, and a test needs several repeats. Give 20, or 0 for no test.")
    check_options(study.alpha, study.test, None, study.correction, study.margin)
