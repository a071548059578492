"""A protocol laid out on one data set: the rows behind the hyperparameters of every split."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from protocol_audit.datasets import Dataset, Indices, Split
from protocol_audit.datasets.resampling import ignoring_groups, ignoring_time
from protocol_audit.datasets.splitting import holdout_split
from protocol_audit.errors import AuditError
from protocol_audit.protocols.protocol import Protocol
from protocol_audit.seeds import derive_seed

Purpose = Literal["reported", "averaged", "redrawn", "fresh", "part", "baseline"]

_NO_ROWS = np.empty(0, dtype=np.int32)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one selection.

    The search learns from `learn`, or from `fresh` newly generated rows. Candidates are judged on
    `validate`, or else by the search's own criterion. The winner is then scored on `test`, if any.
    """

    name: str
    learn: Indices = field(repr=False)
    validate: Indices | None = field(default=None, repr=False)
    test: Indices | None = field(default=None, repr=False)
    fresh: int = 0

    @property
    def seen(self) -> Indices:
        return self.learn if self.validate is None else np.concatenate([self.learn, self.validate])


@dataclass(frozen=True, eq=False)
class Plan:
    """`samples[i]` are the selections that combine into the hyperparameters of the data set's i-th split.

    A protocol that shares its selections leaves to chance which ones: each such group is a draw. A plan's
    `purpose` is to give the scores that a paper would have "reported" from the first draw, the scores
    "averaged" over draws, on which bias is tested, or those of one further `draw`, to explain the bias:
    "redrawn" as the protocol does, or from "fresh" rows. Other plans only give the reported scores a context:
    one "part" of a combined protocol alone, or the dummy "baseline".
    """

    protocol: Protocol
    dataset: Dataset
    samples: tuple[tuple[Sample, ...], ...] = field(repr=False)
    purpose: Purpose = "reported"
    draw: int = 1

    @property
    def is_as_published(self) -> bool:
        """Whether it runs the protocol as a paper would, and not another draw of it."""
        return self.purpose in ("reported", "part", "baseline")

    @cached_property
    def exposure(self) -> float:
        """The share of the rows behind a reported score that took part in choosing what was scored."""
        protocol = self.protocol
        picks_by_score = protocol.report == "selection-score" or protocol.seeds > 1
        if picks_by_score or protocol.before_split or protocol.threshold_on == "test":
            return 1.0
        shares = []
        for split, samples in zip(self.dataset.splits, self.samples, strict=True):
            seen = np.zeros(len(self.dataset.y), dtype=bool)
            for sample in samples:
                seen[sample.seen] = True
            shares.append(seen[split.test].mean())
        return float(np.mean(shares))


def _check_suits(protocol: Protocol, dataset: Dataset) -> None:
    """Refuse a data set that the protocol cannot be run on."""
    count = len(dataset.splits)
    if protocol.select_on == "first-splits" and count < protocol.selections:
        fewer = f"median:{count}" if count > 1 else "tune-once"
        raise AuditError(
            f"The protocol {protocol.name} selects on the first {protocol.selections} splits, and data set"
            f" {dataset.name!r} has only {count}. Give more with --splits or --cv, or audit --protocol"
            f" {fewer}."
        )
    if protocol.select_on == "fresh-rows" and dataset.generate is None:
        raise AuditError(
            f"The protocol {protocol.name} needs newly generated rows, which data set {dataset.name!r} cannot"
            " give. Use --data ringnorm, twonorm or waveform."
        )


def as_split_by(protocol: Protocol, dataset: Dataset, seed: int) -> Dataset:
    """The data set with the splits that this protocol uses, which plans for it are then laid out on."""
    if protocol.ignore_groups and dataset.groups is None:
        raise AuditError(
            f"The protocol {protocol.name} ignores groups, and data set {dataset.name!r} has none. Name their"
            " column with --groups."
        )
    if protocol.ignore_time and dataset.time is None:
        raise AuditError(
            f"The protocol {protocol.name} ignores time, and data set {dataset.name!r} is not split by it."
            " Name its column with --time."
        )
    if protocol.ignore_time:
        dataset = ignoring_time(dataset, derive_seed(seed, dataset.name))
    if protocol.ignore_groups:
        dataset = ignoring_groups(dataset, derive_seed(seed, dataset.name))
    return dataset


def plan_for(protocol: Protocol, dataset: Dataset, seed: int = 0) -> Plan:
    """The protocol as a paper would run it."""
    _check_suits(protocol, dataset)
    if protocol.shares_selections:
        return _draws(protocol, dataset, seed, 1, "reported")[0]
    numbers = range(1, len(dataset.splits) + 1)
    return Plan(protocol, dataset, tuple((_sample(protocol, dataset, number, seed),) for number in numbers))


def redrawn_plans(protocol: Protocol, dataset: Dataset, seed: int, draws: int) -> list[Plan]:
    """The protocol with its second group of selections, its third and so on, as far as there are any."""
    return _draws(protocol, dataset, seed, draws, "redrawn")[1:] if protocol.shares_selections else []


def fresh_plans(protocol: Protocol, dataset: Dataset, seed: int, draws: int) -> list[Plan]:
    """The protocol with newly generated rows in place of its first splits: averaging without leakage."""
    if protocol.select_on != "first-splits" or protocol.validate_on == "test" or dataset.generate is None:
        return []
    return _draws(replace(protocol, select_on="fresh-rows"), dataset, seed, draws, "fresh")


def averaged_plans(protocol: Protocol, dataset: Dataset, seed: int, draws: int) -> list[Plan]:
    """A plan that gives each split another draw. Its mean is the protocol's expected score.

    The luck of the one group that a paper uses is common to all its splits, so their mean keeps it. There
    is no plan where nothing can be drawn again, or where a steady protocol would need further searches.
    """
    count, is_free = len(dataset.splits), _reuses_reference(protocol)
    if not is_free and not protocol.rests_on_one_draw:
        return []
    groups = _groups(protocol, dataset, seed, count if is_free else min(draws, count))
    if len(groups) < 2:
        return []
    in_turn = tuple(groups[(index + 1) % len(groups)] for index in range(count))  # from the second draw on
    return [Plan(protocol, dataset, in_turn, "averaged")]


def random_groups(count: int, size: int, seed: int) -> Indices:
    """For each of `count` splits, the `size` splits that come first in some random order of them all.

    A split may be in its own group, as it may be among a paper's first five. Every split is in exactly
    `size` groups, so that one unusually good or bad selection weighs no more here than in the reference.

    >>> np.bincount(random_groups(6, 5, seed=0).ravel()).tolist()
    [5, 5, 5, 5, 5, 5]
    """
    random = np.random.RandomState(seed)  # numpy keeps this stream the same in every release
    circle, starts = random.permutation(count), random.permutation(count)
    steps = random.choice(count, size, replace=False)
    return circle[(starts[:, None] + steps) % count].astype(np.int32)


def _draws(protocol: Protocol, dataset: Dataset, seed: int, draws: int, purpose: Purpose) -> list[Plan]:
    """A plan for each of the first `draws` groups that differ, which uses that group on every split."""
    distinct: dict[frozenset[Sample], tuple[Sample, ...]] = {}
    for group in _groups(protocol, dataset, seed, draws):
        distinct.setdefault(frozenset(group), group)
    return [
        Plan(protocol, dataset, (group,) * len(dataset.splits), purpose, draw)
        for draw, group in enumerate(list(distinct.values())[:draws], start=1)
    ]


def _groups(protocol: Protocol, dataset: Dataset, seed: int, draws: int) -> list[tuple[Sample, ...]]:
    """The groups of selections that the protocol might have shared, its own first.

    Every average and range over draws is over these. Where groups cost no search there is a random one for
    each split. Otherwise there are up to `draws`, with no selection in common.
    """
    size, count = protocol.selections, len(dataset.splits)
    if draws == 1 or _order_is_fixed(protocol, dataset):
        members = np.arange(size)[None]
    elif _reuses_reference(protocol) and size > 1:
        others = random_groups(count, size, derive_seed(seed, dataset.name, "groups"))
        members = np.vstack([np.arange(size), others])
    else:
        available = min(draws, count // size) if protocol.select_on == "first-splits" else draws
        members = np.arange(available * size).reshape(available, size)
    samples = [_sample(protocol, dataset, index + 1, seed) for index in range(members.max() + 1)]
    return [tuple(samples[member] for member in group) for group in members]


def _reuses_reference(protocol: Protocol) -> bool:
    """Whether its selections are ones that the reference makes anyway."""
    return protocol.select_on == "first-splits" and protocol.validate_on == "inner"


def _order_is_fixed(protocol: Protocol, dataset: Dataset) -> bool:
    """Whether another draw would reorder splits or rows that run forwards in time.

    Later splits train on the test rows of earlier ones, a leak that the protocol itself does not have.
    """
    reorders = protocol.select_on in ("first-splits", "all-rows")
    forwards = dataset.time is not None or all(train.max() < test.min() for train, test in dataset.splits)
    return reorders and forwards


def _sample(protocol: Protocol, dataset: Dataset, number: int, seed: int) -> Sample:
    validated = protocol.validate_on == "test"
    match protocol.select_on:
        case "all-rows" if number == 1:
            return Sample("all rows", dataset.visible)
        case "all-rows":
            # What is left to chance is how the search folds the rows, which another order changes.
            name = f"all rows in order {number}"
            order = np.random.RandomState(derive_seed(seed, dataset.name, name)).permutation(dataset.visible)
            return Sample(name, order)
        case "fresh-rows":
            return Sample(f"fresh sample {number}", _NO_ROWS, fresh=len(dataset.splits[0].train))
        case "holdout":
            name = f"hold-out split {number}"
            train, test = holdout_split(dataset, protocol.holdout, derive_seed(seed, dataset.name, name))
            return Sample(name, train, validate=test if validated else None)
        case _:
            return _split_sample(number, dataset.splits[number - 1], validated)


def _split_sample(number: int, split: Split, validated: bool = False) -> Sample:
    name = f"split {number}"
    return (
        Sample(name, split.train, validate=split.test)
        if validated
        else Sample(name, split.train, test=split.test)
    )
