"""The classic demonstrations of a flawed protocol, beside what their authors published."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline

from protocol_audit.datasets import Data
from protocol_audit.engine.parallel import Mapper
from protocol_audit.errors import AuditError
from protocol_audit.report import style
from protocol_audit.report.document import Document, Figure, Table
from protocol_audit.report.wording import share
from protocol_audit.reviews.noise import Recipe, noise, run_trials
from protocol_audit.simulations.claims import Claim, Content, document
from protocol_audit.tuning.curve import Scale, mean_of
from protocol_audit.tuning.picks import Floats
from protocol_audit.tuning.report.common import amount, estimate_record
from protocol_audit.tuning.report.drawing import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Scores:
    """What the recipe's protocol and the honest one reported in each trial."""

    flawed: Floats
    honest: Floats


def _even_noise(n_rows: int, n_features: int, n_folds: int) -> Callable[[np.random.Generator], Data]:
    """Two classes of equal size, on which every classifier errs half of the time."""
    return partial(noise, n_rows // 2, n_rows // 2, n_features, n_folds, None)


def _unbalanced_noise(rng: np.random.Generator) -> Data:
    n_rows = 10_000
    return Data((rng.random((n_rows, 5)), (np.arange(n_rows) % 10 == 0).astype(int)), cv="shuffle:1:0.25")


def _records_of_subjects(rng: np.random.Generator) -> Data:
    """Illness moves each feature by 1. Subjects, and one subject's records, vary by as much."""
    n_subjects, n_records, n_features = 12, 100, 10
    subject = np.repeat(np.arange(n_subjects), n_records)
    ill = subject % 2
    of_subject = rng.standard_normal((n_subjects, n_features))[subject]
    X = ill[:, None] + of_subject + rng.standard_normal((len(subject), n_features))
    return Data((X, ill), groups=subject, cv=2)


def _selected_neighbour() -> Any:
    return make_pipeline(SelectKBest(k=100), KNeighborsClassifier(1))


def _selected_logistic() -> Any:
    return make_pipeline(SelectKBest(k=10), LogisticRegression())


def _shrunken_centroids() -> Any:
    # From keeping most of the features to keeping a handful.
    return GridSearchCV(NearestCentroid(), {"shrink_threshold": np.linspace(0.1, 1.5, 15)}, cv=10)


def _oversampled_forest() -> Any:
    try:
        from imblearn.over_sampling import SMOTE
        from imblearn.pipeline import make_pipeline as make_sampling_pipeline
    except ImportError:
        raise AuditError("This simulation needs SMOTE. Install imbalanced-learn.") from None
    return make_sampling_pipeline(SMOTE(), RandomForestClassifier(100))


RECIPES = {
    "selection-on-noise": {
        "50 × 5,000": Recipe(_even_noise(50, 5000, 5), _selected_neighbour, "before-split")
    },
    "varma-simon": {
        # Every outer fold costs a search, and two of them estimate the same error as ten.
        "40 × 6,000": Recipe(
            _even_noise(40, 6000, 10), _shrunken_centroids, "tune-once+best-cv-score", splits=2
        )
    },
    "vabalas": {
        f"{n_rows:,} × 50": Recipe(_even_noise(n_rows, 50, 10), _selected_logistic, "before-split")
        for n_rows in (40, 100, 1000)
    },
    "oversampling": {"10,000 × 5": Recipe(_unbalanced_noise, _oversampled_forest, "before-split", "roc_auc")},
    "records-against-subjects": {
        "1,200 × 10": Recipe(_records_of_subjects, partial(RandomForestClassifier, 50), "ignore-groups")
    },
}
"""For each demonstration, by the rows and features of their data."""


def scores_of(recipe: Recipe, trials: int, seed: int, mapper: Mapper, name: str) -> Scores:
    found = run_trials(recipe, trials, seed, mapper, name)
    return Scores(found.described.iloc[:, 0].to_numpy(), found.honest.iloc[:, 0].to_numpy())


def report(name: str, trials: int, seed: int, mapper: Mapper) -> Document:
    outcome = {size: scores_of(recipe, trials, seed, mapper, size) for size, recipe in RECIPES[name].items()}
    return document(content(name, outcome), name, trials, seed)


ERROR, AUC = Scale("error (%)"), Scale("AUC", higher_is_better=True)


@dataclass(frozen=True, kw_only=True)
class Paper:
    """A published score is a number or, where we have seen no figure, the paper's finding in a word or two.

    `chance` is the true score, where the data is noise.
    """

    authors: str
    flaw: str
    flawed: float | str
    honest: float | str
    method: str
    chance: float | None = 50
    scale: Scale = ERROR


PAPERS = {
    "selection-on-noise": Paper(
        authors="Hastie et al. (2009)",
        flaw="Selecting features before the split",
        flawed=3,
        honest=50,
        method="The 100 features with the highest F statistic go to the nearest neighbour, over five folds. "
        "The published figures are from section 7.10.2 of The Elements of Statistical Learning, by way of "
        "notes that quote it.",
    ),
    "varma-simon": Paper(
        authors="Varma and Simon (2006)",
        flaw="Reporting a search's own best score",
        flawed="biased",
        honest="chance",
        method="Shrunken centroids are tuned over 15 thresholds by ten-fold cross-validation. Nested "
        "cross-validation scores two of ten outer folds. The published findings are from the abstract; the "
        "grid and the sizes may differ from the paper's.",
    ),
    "vabalas": Paper(
        authors="Vabalas et al. (2019)",
        flaw="Selecting features before the split",
        flawed="biased",
        honest="unbiased",
        method="The 10 features with the highest F statistic go to logistic regression, over ten folds. This "
        "is simpler than the paper's set-up, which also tunes. Its abstract reports that the bias is still "
        "there with 1,000 rows, and gives no figure.",
    ),
    "oversampling": Paper(
        authors="Vandewiele et al. (2021)",
        flaw="Oversampling before the split",
        flawed=0.955,
        honest=0.485,
        chance=0.5,
        scale=AUC,
        method="A tenth of the rows are positive. SMOTE balances the classes for a forest of 100 trees, and "
        "a quarter of the rows are tested. The published figures are from the README of the authors' code.",
    ),
    "records-against-subjects": Paper(
        authors="Saeb et al. (2017)",
        flaw="Splitting records in place of subjects",
        flawed=5.7,
        honest=24.4,
        chance=None,
        method="Twelve subjects have 100 records each, and half of them are ill. Illness, the subject and "
        "the record move each feature by as much. A forest of 50 trees learns from half and is tested on the "
        "rest. The published figures are means of the authors' stored results for such settings, with "
        "standard errors of 0.8 and 2.8.",
    ),
}
# Varma and Simon's abstract gives the share of their data sets on which the reported error was this low.
_LOW_ERROR, _PUBLISHED_SHARE = 30, 0.185


def content(name: str, outcome: Mapping[str, Scores]) -> Content:
    paper, (size, first) = PAPERS[name], next(iter(outcome.items()))
    protocol = RECIPES[name][size].protocol
    rows = [[data, *_means(scores, paper)] for data, scores in outcome.items()]
    flawed, honest = _means(first, paper)
    what, percent = ("an error", "%") if paper.scale == ERROR else (f"an {paper.scale.name}", "")
    where = "pure noise" if paper.chance else "simulated data"
    return Content(
        title=paper.flaw,
        answer=(
            f"{paper.flaw} gives {what} of {flawed}{percent} on {where} ({size}), where the honest "
            f"protocol gives {honest}{percent}."
        ),
        table=Table(
            [paper.scale.name, protocol, "internal"],
            [*rows, [paper.authors, str(paper.flawed), str(paper.honest)]],
            "Means over the trials by rows × features, and what was published.",
        ),
        summary=[_on_low_errors(first.flawed)] if name == "varma-simon" else [],
        claims=[claim for data, scores in outcome.items() for claim in _claims(paper, data, scores)],
        results=[
            Figure(
                "protocols",
                "What each trial reports under the flawed protocol and under the honest one.",
                partial(panels, [(data, partial(_draw, paper, scores)) for data, scores in outcome.items()]),
            )
        ],
        method=f"After {paper.authors}. Each trial draws new data and audits {protocol}. {paper.method}",
        numbers={
            "protocol": protocol,
            "metric": paper.scale.name,
            "published": {"by": paper.authors, "flawed": paper.flawed, "honest": paper.honest},
            "measured": [
                {
                    "data": data,
                    "flawed": estimate_record(mean_of(scores.flawed)),
                    "honest": estimate_record(mean_of(scores.honest)),
                }
                for data, scores in outcome.items()
            ],
        },
        command_for_users=f"run --protocol {protocol}",
    )


def _means(scores: Scores, paper: Paper) -> list[str]:
    places = 1 if paper.scale == ERROR else 3
    return [f"{values.mean():.{places}f}" for values in (scores.flawed, scores.honest)]


def _on_low_errors(errors: Floats) -> str:
    low = float(np.mean(errors.round(6) < _LOW_ERROR))
    return (
        f"The search's own error is below {_LOW_ERROR}% on {share(low)} of the data sets; the paper has "
        f"{_PUBLISHED_SHARE:.1%}."
    )


def _claims(paper: Paper, data: str, scores: Scores) -> Iterator[Claim]:
    optimism = mean_of(paper.scale.loss(scores.honest - scores.flawed))
    yield Claim(
        f"{paper.flaw} flatters on {data}", optimism.is_positive, f"by {amount(optimism, paper.scale)}"
    )
    if paper.chance:
        lead = mean_of(paper.scale.loss(paper.chance - scores.honest))
        yield Claim(
            f"The honest protocol does not beat chance on {data}",
            not lead.is_positive,
            f"it leads chance by {amount(lead, paper.scale)}",
        )


def _draw(paper: Paper, scores: Scores, ax: Axes) -> None:
    sides = ((scores.flawed, paper.flawed, style.RED), (scores.honest, paper.honest, style.BLUE))
    for position, (values, published, colour) in enumerate(sides):
        spread = position + np.linspace(-0.2, 0.2, len(values))
        ax.plot(spread, values, "o", color=colour, markersize=3, alpha=0.5)
        ax.hlines(values.mean(), position - 0.3, position + 0.3, color=style.INK, label="mean")
        if not isinstance(published, str):
            ax.plot(position + 0.38, published, "<", color=style.GREEN, markersize=7, label="published")
    if paper.chance:
        ax.axhline(paper.chance, color=style.MUTED, linewidth=0.8, linestyle=":", label="chance")
    ax.set_xticks([0, 1], ["flawed", "honest"])
    ax.set(xlim=(-0.5, 1.5), ylabel=paper.scale.name)
