"""Cawley's test of the median protocol: only the variance of the selection criterion changes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from protocol_audit.engine.parallel import Mapper, in_turn
from protocol_audit.learners import KernelRidgeClassifier, KernelSearch, SplitSample
from protocol_audit.report import style
from protocol_audit.report.document import Document, Figure, Table
from protocol_audit.simulations.claims import Claim, Content, document, is_positive, points
from protocol_audit.simulations.problems import ripley
from protocol_audit.tuning.curve import Band, mean_of
from protocol_audit.tuning.picks import Floats
from protocol_audit.tuning.report.common import cell, estimate_record
from protocol_audit.tuning.report.drawing import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS, TRAINING_ROWS = 256, 128
SPLITS = 10
MEDIAN_OF = 5
REPEATS = (1, 2, 4, 8, 16, 32)
PROTOCOLS = ("internal", "median")


@dataclass(frozen=True, eq=False)
class Outcome:
    """Errors in percent by protocol, with a row per data set and a column for each of `repeats`.

    `reported` is the mean error on the splits' test rows, and `true` that of the same models by quadrature.
    """

    bayes_error: float
    repeats: tuple[int, ...]
    reported: dict[str, Floats]
    true: dict[str, Floats]

    @property
    def bias(self) -> Floats:
        """Positive where the median protocol flatters."""
        return self.reported["internal"] - self.reported["median"]

    @property
    def averaging(self) -> Floats:
        """The part of the bias that is there because a median of five makes better models."""
        return self.true["internal"] - self.true["median"]

    @property
    def leak(self) -> Floats:
        """The rest, which is there because test rows took part in the selections."""
        return self.bias - self.averaging


def run(trials: int, seed: int = 0, mapper: Mapper = in_turn, repeats: tuple[int, ...] = REPEATS) -> Outcome:
    one = partial(run_trial, seed=seed, repeats=repeats)
    errors = np.array(mapper(one, range(trials), "Split-sample"))
    reported, true = (dict(zip(PROTOCOLS, kind, strict=True)) for kind in errors.transpose(3, 2, 0, 1))
    return Outcome(ripley.bayes_error(), repeats, reported, true)


def run_trial(trial: int, seed: int, repeats: tuple[int, ...]) -> Floats:
    """One data set's mean errors: repeats × (internal, median) × (reported, true)."""
    rng = np.random.default_rng([seed, trial])
    X, y = ripley.sample(ROWS, rng)
    splits = [np.split(rng.permutation(ROWS), [TRAINING_ROWS]) for _ in range(SPLITS)]

    def errors(models: list[KernelRidgeClassifier]) -> Floats:
        reported = [
            100 * np.mean(model.predict(X[test]) != y[test])
            for model, (_, test) in zip(models, splits, strict=True)
        ]
        return np.array([np.mean(reported), np.mean([ripley.true_error(model) for model in models])])

    table = []
    for count in repeats:
        searches = [
            KernelSearch(KernelRidgeClassifier(), SplitSample(count, seed=number)).fit(X[train], y[train])
            for number, (train, _) in enumerate(splits)
        ]
        first = [search.best_params_ for search in searches[:MEDIAN_OF]]
        median = {name: np.median([params[name] for params in first]) for name in first[0]}
        internal = [search.best_estimator_ for search in searches]
        fixed = [searches[0].estimator_for(median).fit(X[train], y[train]) for train, _ in splits]
        table.append([errors(internal), errors(fixed)])
    return np.array(table)


def report(name: str, trials: int, seed: int, mapper: Mapper) -> Document:
    return document(content(run(trials, seed, mapper)), name, trials, seed)


def content(outcome: Outcome) -> Content:
    parts = {
        "bias": outcome.bias,
        "from better models": outcome.averaging,
        "from seen test rows": outcome.leak,
    }
    errors, repeats = outcome.reported, outcome.repeats
    bias, averaging, leak = (values.mean(axis=0) for values in parts.values())
    return Content(
        title="The median protocol and the noise of the criterion",
        answer=(
            f"The median protocol reports an error {bias[0]:.2f} points below nested cross-validation's when "
            f"the criterion has one split, and {bias[-1]:.2f} when it has {repeats[-1]}."
        ),
        table=Table(
            ["splits in the criterion", *parts],
            [
                [str(count), *(f"{values[:, column].mean():.2f}" for values in parts.values())]
                for column, count in enumerate(repeats)
            ],
            "In points of error.",
        ),
        summary=[
            f"With one split, {averaging[0]:.2f} points come from a median of {MEDIAN_OF} selections making "
            f"better models than one selection does, and {leak[0]:.2f} from test rows that took part in them."
        ],
        command_for_users="run --protocol median",
        claims=_claims(outcome),
        results=[
            Figure(
                "protocols",
                "The error that each protocol reports, with 95% intervals of the mean over the data sets.",
                partial(
                    panels, [("", partial(_draw, repeats=repeats, lines=errors, label="reported error (%)"))]
                ),
            ),
            Figure(
                "bias",
                "The median protocol's bias, and the two parts that it is the sum of. Positive is "
                "flattering.",
                partial(panels, [("", partial(_draw_bias, repeats=repeats, parts=parts))]),
            ),
            Table(
                ["splits in the criterion", *errors, *parts],
                [
                    [
                        str(count),
                        *(f"{values[:, column].mean():.2f}" for values in errors.values()),
                        *(cell(Band.of_mean(values).at(column)) for values in parts.values()),
                    ]
                    for column, count in enumerate(repeats)
                ],
                "Reported error in percent, and the bias in points with 95% intervals.",
            ),
        ],
        method=(
            f"After Cawley (2012), on a problem whose truth is known. Each trial draws {ROWS} rows of "
            f"Ripley's mixture and splits them {SPLITS} times into {TRAINING_ROWS} training rows and a test "
            "set. Kernel ridge regression is tuned on squared error over a number of random 90:10 splits of "
            "the training rows. Internal tunes on every training set; median takes the median of the first "
            f"{MEDIAN_OF} choices. The difference in the models' true error, by quadrature, is the part of "
            "the bias that comes from better models. The rest comes from test rows that selection saw."
        ),
        numbers={
            "bayes_error": outcome.bayes_error,
            "splits_in_criterion": repeats,
            "reported_error": {name: _estimates(values) for name, values in errors.items()},
            "true_error": {name: _estimates(values) for name, values in outcome.true.items()},
            **{name.replace(" ", "_"): _estimates(values) for name, values in parts.items()},
        },
    )


def _estimates(values: Floats) -> list[Any]:
    return [estimate_record(mean_of(column)) for column in values.T]


def _draw(ax: Axes, repeats: tuple[int, ...], lines: dict[str, Floats], label: str) -> None:
    for (name, values), colour, marker in zip(lines.items(), style.PALETTE, style.MARKERS, strict=False):
        band = Band.of_mean(values)
        ax.fill_between(repeats, band.low, band.high, color=colour, alpha=0.12, linewidth=0)
        ax.plot(repeats, band.centre, color=colour, marker=marker, label=name)
    ax.set(xscale="log", xticks=repeats, xlabel="random splits that the criterion averages", ylabel=label)
    ax.minorticks_off()
    style.plain_log_ticks(ax.xaxis)
    ax.grid(axis="y")


def _draw_bias(ax: Axes, repeats: tuple[int, ...], parts: dict[str, Floats]) -> None:
    ax.axhline(0, color=style.MUTED, linewidth=0.8)
    _draw(ax, repeats, parts, "points of error")


def _claims(outcome: Outcome) -> list[Claim]:
    internal, most = outcome.reported["internal"], outcome.repeats[-1]
    excess = mean_of(outcome.bias[:, 0] - outcome.bias[:, -1])
    means = outcome.bias.mean(axis=0)
    return [
        is_positive(
            f"Under internal, averaging the criterion over {most} splits in place of one lowers the error",
            internal[:, 0] - internal[:, -1],
        ),
        is_positive("The median protocol flatters the noisiest criterion", outcome.bias[:, 0]),
        Claim(
            "It flatters the noisiest criterion most",
            bool(means.argmax() == 0 and excess.is_positive),
            f"the bias is {means[0]:.2f} points with one split, at most {means[1:].max():.2f} with "
            f"more, and {means[-1]:.2f} with {most}; first and last differ by {points(excess)}",
        ),
    ]
