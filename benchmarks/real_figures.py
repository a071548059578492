"""Reproduces, through `audit`, what flawed and honest protocols score in plain scikit-learn.

    python benchmarks/real_figures.py SHARED [WORD ...] [--jobs N]

SHARED holds `real/figures.csv` and its data sets. Words choose the cases that contain one of them.
A score agrees if it lies within three joint standard errors of the reference. Of 50 scores that truly
agree, one would fall outside that in about one run of eight. The exit status is 1 if any does.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from real_recipes import cases
from scipy.stats import sem

from protocol_audit.engine.parallel import in_parallel
from protocol_audit.simulations.demonstrations import Scores, scores_of

MOST_ERRORS = 3


def measure(recipes, trials, jobs, name):
    """Of two recipes, the first gives the flawed score and the second the honest one."""
    runs = [scores_of(recipe, trials, 0, in_parallel(jobs, progress=False), name) for recipe in recipes]
    return Scores(np.abs(runs[0].flawed), np.abs(runs[-1].honest))  # scikit-learn negates a loss


def agrees(side, scores, reference):
    ours, theirs, their_error = getattr(scores, side), reference[side], reference[f"{side}_se"]
    errors = (ours.mean() - theirs) / np.hypot(sem(ours), their_error)
    verdict = "agrees" if abs(errors) <= MOST_ERRORS else "DIFFERS"
    print(
        f"  {side}  {ours.mean():8.4g} ± {sem(ours):<7.2g} reference {theirs:8.4g} ± {their_error:<7.2g}"
        f" {errors:+5.1f} se  {verdict}",
        flush=True,
    )
    return verdict == "agrees"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    folder = given.shared / "real"
    if not (folder / "figures.csv").is_file():
        print(f"Skipped: there is no {folder / 'figures.csv'}.")
        return 0

    references, outcomes = pd.read_csv(folder / "figures.csv").to_dict("records"), []
    for reference, (words, trials, *recipes) in zip(references, cases(folder), strict=True):
        name = "; ".join(reference[key] for key in ("case", "data", "learner", "metric"))
        assert words in name, f"the recipe for {words!r} stands beside {name!r}"
        if given.words and not any(word in name for word in given.words):
            continue
        started = time.perf_counter()
        scores = measure(recipes, trials, given.jobs, name)
        print(f"{name} ({trials} trials, {time.perf_counter() - started:.0f} s)")
        outcomes += [agrees(side, scores, reference) for side in ("flawed", "honest")]
    print(f"{sum(outcomes)} of {len(outcomes)} scores agree.")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
