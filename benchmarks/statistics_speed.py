"""CPU time of the two tests of pairs that we compute ourselves, beside scikit-posthocs, which has them too.

    python benchmarks/statistics_speed.py

An audit repeats them for each method under each protocol, and Wilcoxon's also for each altered table. Last
comes the whole analysis of the same table.
"""

import time

import numpy as np
import pandas as pd
import scikit_posthocs

from protocol_audit.stats import analyse
from protocol_audit.stats.pair_tests import nemenyi_p, wilcoxon
from protocol_audit.stats.ranking import Noise, rank

DATASETS, METHODS = 121, 179  # as in Fernández-Delgado et al. (2014)
PAIRS = np.triu_indices(METHODS, 1)


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def race(name, ours, theirs):
    (our_p, our_seconds), (their_p, their_seconds) = timed(ours), timed(theirs)
    gap = np.abs(our_p - their_p.to_numpy()[PAIRS]).max()
    print(
        f"{name}: {our_seconds:.2f} s against {their_seconds:.2f} s, {their_seconds / our_seconds:.0f} times "
        f"as fast; p differs by {gap:.0e}"
    )


if __name__ == "__main__":
    values = np.random.default_rng(0).normal(np.linspace(80, 88, METHODS), 2, (DATASETS, METHODS))
    print(f"{DATASETS} data sets, {METHODS} methods")
    race(
        "Nemenyi",
        lambda: nemenyi_p(rank(values, Noise()), *PAIRS),
        lambda: scikit_posthocs.posthoc_nemenyi_friedman(values),
    )
    race(
        "Wilcoxon",
        lambda: wilcoxon(values.T[None], Noise()).p[0],
        lambda: scikit_posthocs.posthoc_wilcoxon(list(values.T)),
    )
    scores = pd.DataFrame(values.round(1)).reset_index(names="dataset")
    scores = scores.melt("dataset", var_name="method", value_name="score")
    _, seconds = timed(lambda: analyse(scores.assign(higher_is_better=True, resolution=0.1)))
    print(f"The whole analysis: {seconds:.1f} s")
