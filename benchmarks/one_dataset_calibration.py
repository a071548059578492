"""How often the verdicts on one data set are wrong, in simulated audits.

Usage: python benchmarks/one_dataset_calibration.py [--audits N] [--rows N]... [--jobs N] [PART]...
The parts are harmless, power and honest. It prints the tables of docs/calibration.md.

The splits, the lockboxes and every decision are the product's own. The fits are done in bare NumPy, and each
experiment is first run through `audit` too, which has to give the same p-values and intervals.
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from one_dataset import light, quick
from one_dataset.worlds import FRESH_ROWS, HALVES, World
from sklearn.pipeline import Pipeline

from protocol_audit import AuditError, audit
from protocol_audit.engine.parallel import map_in_parallel
from protocol_audit.seeds import derive_seed

WORLDS = [World(*settings) for settings in product((60, 200, 1000), light.SCORING)]


def learner_for(world, columns=None):
    return (light.NeighboursRegressor if world.metric == "R²" else light.NeighboursClassifier)(columns)


def audited(world, seed, learners, data, *, verify=False, **settings):
    """What the audit finds on its one data set."""
    settings |= {"scoring": light.SCORING[world.metric], "seed": seed, "preprocess": "none"}
    analysis = quick.analysis_of(learners, data, **settings)
    if analysis is None or verify:
        real = audit(learners, data, jobs=1, progress=False, **settings)._report.analysis
        if analysis is not None:
            np.testing.assert_allclose(numbers_of(analysis), numbers_of(real), rtol=1e-6, atol=1e-12)
        analysis = real
    return analysis.by_dataset[0]


def numbers_of(analysis):
    (found,) = analysis.by_dataset
    pairs = [pair for pair in found.pairs.get("reference", ()) if found.baselines.isdisjoint(pair.methods)]
    limits = [limit for score in found.methods for limit in (score.interval.low, score.interval.high)]
    return np.array([*limits, *(each.p for each in (*pairs, *found.optimism))], dtype=float)


# The lockbox draws its own folds, so one repeat of the reported ones is enough where only it is measured.


def meaningless_groups(world, random, run):
    data, groups = world.rows(random, world.n_rows), world.groups(random, world.n_rows, world.n_groups)
    found = run({"A": learner_for(world)}, data, groups=groups, protocols="ignore-groups", cv=5)
    return {"meaningless groups": found.optimism[0].flatters}


def scaling(world, random, run):
    pipeline = Pipeline([("scale", light.Scale()), ("model", learner_for(world))])
    found = run({"A": pipeline}, world.rows(random, world.n_rows), protocols="before-split", cv=5)
    return {"scaling before the split": found.optimism[0].flatters}


def exchangeable_time(world, random, run):
    data, time = world.rows(random, world.n_rows), np.arange(world.n_rows)
    found = run({"A": learner_for(world)}, data, time=time, protocols="ignore-time")
    return {"exchangeable time": found.optimism[0].flatters}


def selection_on_noise(world, random, run):
    data = random.normal(size=(world.n_rows, 100)), np.arange(world.n_rows) % 2
    pipeline = Pipeline([("select", light.BestTen()), ("model", learner_for(world))])
    return {
        "selection found": run({"A": pipeline}, data, protocols="before-split", cv=5).optimism[0].flatters
    }


def tie_and_coverage(structure, world, random, run):
    """A and B are equal. The truth is the score on new data of the model that is fitted on all the rows."""
    groups = world.groups(random, world.n_rows, world.n_groups) if structure == "groups" else None
    time = np.arange(world.n_rows) if structure == "time" else None
    X, y = world.rows(random, world.n_rows, structure, groups)
    learners = {name: learner_for(world, half) for name, half in zip("AB", HALVES, strict=True)}
    found = run(learners, (X, y), groups=groups, time=time, protocols="internal")
    # Rows of new groups, or far ahead in time, are distributed as independent ones are.
    new_X, new_y = world.rows(random, FRESH_ROWS)
    truth = light.SCORES[found.metric](new_y, learners["A"].fit(X, y).mean_target(new_X))
    limits = found.scores["A (internal)"].interval
    return {
        f"win, {structure}": found.pair("reference", "A (internal)", "B (internal)").significant,
        f"covered, {structure}": limits.low <= truth <= limits.high,
    }


PARTS = {
    "harmless": (WORLDS, {"groups": meaningless_groups, "scaling": scaling, "time": exchangeable_time}),
    "power": ([World(200, "error")], {"selection": selection_on_noise}),
    "honest": (WORLDS, {name: partial(tie_and_coverage, name) for name in ("independent", "groups", "time")}),
}


def one_audit(part, world, number):
    found = {"rows": world.n_rows, "metric": world.metric}
    worlds, experiments = PARTS[part]
    for place, (name, experiment) in enumerate(experiments.items()):
        seed = derive_seed(number, part, name, world)
        # The check is slow, so each world does it for one experiment, and together they cover every metric.
        index = worlds.index(world)
        verify = number == 0 and (index + index // 3) % len(experiments) == place
        try:
            found |= experiment(
                world, np.random.default_rng(seed), partial(audited, world, seed, verify=verify)
            )
        except AuditError:  # such as too few positives to hide; the counts show how often
            continue
    return found


def rates(outcomes):
    """In percent with its standard error, and the count."""
    share, n = outcomes.mean(), outcomes.count()
    return f"{100 * share:.1f} ± {100 * np.sqrt(share * (1 - share) / n):.1f} ({outcomes.sum():.0f}/{n})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--audits", type=int, default=100, help="For each size and metric.")
    parser.add_argument("--rows", type=int, action="append", help="Only these sizes.")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        worlds = [world for world in PARTS[part][0] if world.n_rows in (arguments.rows or [world.n_rows])]
        cases = list(product(worlds, range(arguments.audits)))
        found = map_in_parallel(lambda case, part=part: one_audit(part, *case), cases, arguments.jobs, part)
        table = pd.DataFrame(found).set_index(["rows", "metric"]).astype(float)
        for by in (["rows", "metric"], ["rows"]):
            print(f"\n{part}, by {' and '.join(by)}")
            print(table.groupby(by, sort=False).agg(rates).reset_index().to_markdown(index=False), flush=True)


if __name__ == "__main__":
    main()
