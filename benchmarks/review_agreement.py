"""Holds `review`'s verdicts on seeded random studies against mlscorecheck (Kovács and Fazekas).

    python benchmarks/review_agreement.py [--studies N]

Half of the studies report their true scores, and half have each moved in its last digits. The peer is given
the same range around each score. The command fails if a real study is called impossible, or if a verdict
differs from the peer's on a question that both ask, unless brute force settles it our way.
"""

import argparse
import logging
import sys
from collections import Counter

import numpy as np
from mlscorecheck.check.binary import check_1_dataset_known_folds_mos, check_1_testset_no_kfold
from sklearn.model_selection import StratifiedKFold

from protocol_audit.metrics import Counts
from protocol_audit.reviews.consistency import consistency_of
from protocol_audit.reviews.paper import Paper, read_scheme, read_scores

PEERS_NAMES = {"accuracy": "acc", "sensitivity": "sens", "specificity": "spec", "balanced_accuracy": "bacc"}
LINEAR = list(PEERS_NAMES)
PEERS_NAMES |= {"ppv": "ppv", "npv": "npv", "f1": "f1p", "mcc": "mcc"}


def draw_study(
    random: np.random.Generator, n_folds: int, is_real: bool
) -> tuple[Paper, list[dict[str, int]]]:
    positives, negatives = (int(size) for size in random.integers(20, 200, 2))
    y = np.repeat([1, 0], [positives, negatives])
    tests = [test for _, test in StratifiedKFold(n_folds).split(y, y)] if n_folds > 1 else [np.arange(len(y))]
    p, n = np.array([(y[test].sum(), len(test) - y[test].sum()) for test in tests]).T
    tp, tn = (random.binomial(size, random.uniform(0.55, 0.95)) for size in (p, n))
    counts = Counts(tp, n - tn, p - tp, tn)
    digits = int(random.integers(2, 5))
    scores = {}
    for name in random.choice(LINEAR if n_folds > 1 else list(PEERS_NAMES), 3, replace=False):
        moved = 0 if is_real else random.integers(-4, 5) / 10**digits
        scores[name] = f"{np.clip(getattr(counts, name)().mean() + moved, 0, 1):.{digits}f}"
    paper = Paper(positives, negatives, read_scores(scores), read_scheme(n_folds if n_folds > 1 else None))
    return paper, [{"p": int(a), "n": int(b)} for a, b in zip(p, n, strict=True)]


def peer_says_possible(paper: Paper, folds: list[dict[str, int]]) -> bool:
    scores = {PEERS_NAMES[score.name]: sum(score.limits) / 2 for score in paper.scores}
    eps = max(score.limits[1] - score.limits[0] for score in paper.scores) / 2  # they have the same digits
    sizes = {"p": paper.positives, "n": paper.negatives}
    if len(folds) == 1:
        found = check_1_testset_no_kfold(
            sizes, scores, eps, numerical_tolerance=1e-9, prefilter_by_pairs=False
        )
    else:
        found = check_1_dataset_known_folds_mos(sizes, {"folds": folds}, scores, eps, verbosity=0, timeout=20)
    return not found["inconsistency"]


def brute_force_finds_a_matrix(paper: Paper) -> bool:
    tp, tn = np.indices((paper.positives + 1, paper.negatives + 1))
    counts = Counts(tp, paper.negatives - tn, paper.positives - tp, tn)
    values = {score: getattr(counts, score.name)() for score in paper.scores}
    fits = [(score.limits[0] <= each) & (each <= score.limits[1]) for score, each in values.items()]
    return bool(np.all(fits, axis=0).any())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    studies = parser.parse_args().studies
    logging.disable(logging.INFO)
    random, has_failed = np.random.default_rng(0), False
    for title, n_folds in (("One test set", 1), ("Means over five folds", 5)):
        tally: Counter[str] = Counter()
        for number in range(studies):
            is_real = number % 2 == 0
            paper, folds = draw_study(random, n_folds, is_real)
            found, theirs = consistency_of(paper), peer_says_possible(paper, folds)
            if found.possible is None:
                outcome = "undecided by us"
            elif found.possible == theirs and (theirs or not is_real):
                outcome = "both possible" if theirs else "both impossible"
            elif found.possible and n_folds > 1:
                # The peer is asked about one filling of the folds, and we try them all.
                outcome = f"possible only for us, {list(found.readings)[-1]}"
            elif theirs and not is_real and n_folds == 1 and not brute_force_finds_a_matrix(paper):
                outcome = "impossible for us and for brute force; the peer's interval arithmetic is looser"
            else:
                outcome, has_failed = "DISAGREE", True
                print(paper, found.readings)
            tally[outcome] += 1
        print(title, *(f"  {count:4}  {outcome}" for outcome, count in tally.most_common()), sep="\n")
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
