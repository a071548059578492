"""How far one method's chosen hyperparameters vary from split to split."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report.figures.rows import MOST_ROWS, finish, fit_ticks, row_panels
from protocol_audit.report.style import BLUE, MARKERS, PALETTE, SKY
from protocol_audit.report.wording import count


@dataclass(frozen=True)
class Spread:
    """One hyperparameter on one data set. The elements of vectors are pooled in `numbers`."""

    numbers: tuple[float, ...]
    words: Counter[str]
    n_set: int
    n_selections: int
    is_vector: bool

    def describe(self) -> str:
        parts = [f"{word} ×{times}" for word, times in self.words.most_common(4)]
        if len(self.words) > 4:
            parts.append(count(len(self.words) - 4, "other"))
        if self.numbers:
            low, middle, high = (_short(v) for v in np.quantile(self.numbers, [0, 0.5, 1]))
            summary = middle if low == high else f"{middle} ({low} to {high})"
            parts.insert(0, summary + (" over all elements" if self.is_vector else ""))
        if self.n_set < self.n_selections:
            parts.append(f"unset ×{self.n_selections - self.n_set}")
        return ", ".join(parts)


Spreads = dict[str, dict[str, Spread]]
"""By hyperparameter, then by data set."""


def gather(selections: pd.DataFrame) -> Spreads:
    """The spreads in one method's rows, which have the columns `dataset` and `params`."""
    chosen = {
        str(dataset): [json.loads(text) or {} for text in rows["params"].dropna() if text]
        for dataset, rows in selections.groupby("dataset", sort=False)
    }
    names = dict.fromkeys(name for settings in chosen.values() for setting in settings for name in setting)
    return {
        name: {dataset: _spread(name, settings) for dataset, settings in chosen.items()} for name in names
    }


def _spread(name: str, settings: Sequence[dict[str, Any]]) -> Spread:
    values = [setting[name] for setting in settings if name in setting]
    numbers: list[float] = []
    words: Counter[str] = Counter()
    is_vector = False
    for value in values:
        if _is_number(value):
            numbers.append(value)
        elif isinstance(value, list) and _is_vector(value):
            numbers += value
            is_vector = True
        else:
            text = " ".join(str(value).split())
            words[text if len(text) <= 40 else f"{text[:39]}…"] += 1
    return Spread(tuple(numbers), words, len(values), len(settings), is_vector)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _is_vector(values: Iterable[object]) -> bool:
    """A list of whole numbers, such as the sizes of layers, is one choice rather than a vector."""
    return all(map(_is_number, values)) and any(isinstance(value, float) for value in values)


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}".replace("-", "−")


MOST_PROTOCOLS = 2
"""More would not fit the legend."""

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def spread_figure(spreads: Spreads, reused: Mapping[str, Spreads]) -> Figure:
    """A panel for each hyperparameter. `reused` holds, by protocol, the values that it fitted with."""
    datasets = list(next(iter(spreads.values())))[:MOST_ROWS]
    # The steps of a pipeline are left out of the titles, unless they tell two hyperparameters apart.
    titles = [name.rpartition("__")[2] for name in spreads]
    titles = titles if len({*titles}) == len(titles) else list(spreads)
    figure, axes = row_panels(datasets, titles, legend=True, row_height=13 if datasets[1:] else 26)
    for ax, (name, by_dataset) in zip(axes, spreads.items(), strict=True):
        fixed = {
            protocol: _single_values(datasets, used.get(name, {}))
            for protocol, used in list(reused.items())[:MOST_PROTOCOLS]
        }
        _draw_panel(ax, [by_dataset[dataset] for dataset in datasets], fixed)
    return finish(figure)


def _single_values(datasets: list[str], used: Mapping[str, Spread]) -> dict[int, float]:
    """By row, the one number that was used on every split."""
    counts = {row: Counter(used[name].numbers) for row, name in enumerate(datasets) if name in used}
    return {row: next(iter(values)) for row, values in counts.items() if len(values) == 1}


def _draw_panel(ax: Axes, spreads: list[Spread], fixed: Mapping[str, Mapping[int, float]]) -> None:
    rows = [row for row, spread in enumerate(spreads) if spread.numbers]
    if not rows:
        return
    quantiles = np.array([np.quantile(spreads[row].numbers, [0, 0.25, 0.5, 0.75, 1]) for row in rows])
    marked = [value for values in fixed.values() for value in values.values()]
    smallest = min(quantiles.min(), *marked, np.inf)
    logarithmic = smallest > 0 and quantiles.max() > 30 * smallest
    place = np.log10 if logarithmic else np.asarray
    low, lower, middle, upper, high = place(quantiles).T
    ax.hlines(rows, low, high, color=BLUE, linewidth=0.8, label="range")
    ax.hlines(rows, lower, upper, color=SKY, linewidth=5, label="middle half")
    ax.plot(middle, rows, "|", color=BLUE, markersize=8, markeredgewidth=1.5, label="middle value")
    for index, (protocol, values) in enumerate(fixed.items(), start=1):
        if values:
            color, marker = PALETTE[index % len(PALETTE)], MARKERS[(index + 2) % len(MARKERS)]
            xs, name = place(list(values.values())), f"fixed by {protocol}"
            ax.plot(xs, list(values), marker, color=color, markersize=3.5, label=name)
    if logarithmic:
        # Exponents on a linear axis, since a logarithmic one spends most of its time on minor ticks.
        fit_ticks(ax, _power_of_ten, integer=True)


def _power_of_ten(exponent: float) -> str:
    return f"{10**exponent:g}" if abs(exponent) <= 3 else "10" + f"{exponent:.0f}".translate(_SUPERSCRIPT)
