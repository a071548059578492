"""Stacks of tables that are judged together: the observed one, or many altered copies of it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from protocol_audit.stats.ranking import Floats, Indices, Noise, rank, spread
from protocol_audit.stats.table import Table


class Variants(Protocol):
    size: int
    n_datasets: int
    noise: Noise

    def take(self, columns: Sequence[int]) -> Floats:
        """Scores, as variants × columns × data sets."""

    def rank_sums(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        """Each variant's rank sums of these columns, and its total spread of ranks."""


class Stack:
    """Any variants × data sets × columns array."""

    def __init__(self, values: Floats, noise: Noise) -> None:
        self.values, self.noise = values, noise
        self.size, self.n_datasets = len(values), values.shape[1]

    def take(self, columns: Sequence[int]) -> Floats:
        return np.ascontiguousarray(self.values[..., list(columns)].swapaxes(1, 2))

    def rank_sums(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        ranks = rank(self.values[..., list(columns)], self.noise)
        return ranks.sum(axis=1), spread(ranks).sum(axis=1)


class LeftOut:
    """The table without each of some data sets in turn, which changes no other data set's ranks."""

    def __init__(self, table: Table, omitted: Indices) -> None:
        self.values, self.noise, self.omitted = table.values, table.noise, omitted
        self.size, self.n_datasets = len(omitted), len(table.datasets) - 1

    def take(self, columns: Sequence[int]) -> Floats:
        kept = np.arange(self.n_datasets)
        rows = kept + (kept >= self.omitted[:, None])
        return np.ascontiguousarray(self.values[:, list(columns)][rows].swapaxes(1, 2))

    def rank_sums(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        ranks = rank(self.values[:, list(columns)], self.noise)
        spreads = spread(ranks)
        return ranks.sum(axis=0) - ranks[self.omitted], spreads.sum() - spreads[self.omitted]


def observed(table: Table) -> Stack:
    return Stack(table.values[None], table.noise)


def resampled(table: Table, count: int, rng: np.random.Generator) -> Stack:
    """Each data set's splits drawn with replacement, the same for every column."""
    values = np.repeat(table.values[None], count, axis=0)
    for row, splits in enumerate(table.splits):
        weights = rng.multinomial(len(splits), np.full(len(splits), 1 / len(splits)), count).astype(float)
        drawn = weights @ ~np.isnan(splits)
        np.divide(weights @ np.nan_to_num(splits), drawn, out=values[:, row], where=drawn > 0)
    return Stack(values, table.noise)


def unrounded(table: Table, count: int, rng: np.random.Generator) -> Stack:
    """Tables that would be printed with the same digits."""
    shifts = rng.uniform(-0.5, 0.5, (count, *table.values.shape))
    return Stack(table.values + shifts * np.nan_to_num(table.resolution), table.noise)


def jittered(table: Table, count: int, rng: np.random.Generator) -> Stack:
    """Each cell moved by its printed standard error, independently: a table does not say how they pair."""
    shifts = rng.standard_normal((count, *table.values.shape))
    return Stack(table.values + shifts * np.nan_to_num(table.errors), table.noise)
