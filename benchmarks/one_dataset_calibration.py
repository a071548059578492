"""How often the verdicts on one data set are wrong, through `audit` itself.

Usage: python benchmarks/one_dataset_calibration.py [--audits N] [--rows N]... [--jobs N] [PART]...
The parts are harmless, power and honest. It prints the tables of docs/calibration.md.
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from one_dataset import light
from one_dataset.worlds import FRESH_ROWS, HALVES, World
from sklearn.pipeline import Pipeline

from protocol_audit import AuditError, audit
from protocol_audit.engine.parallel import map_in_parallel
from protocol_audit.metrics import resolve_metrics
from protocol_audit.seeds import derive_seed

ALPHA = 0.05
WORLDS = [World(*settings) for settings in product((60, 200, 1000), light.SCORING)]


def learner_for(world, columns=None):
    return (light.NeighboursRegressor if world.metric == "R²" else light.NeighboursClassifier)(columns)


def audited(world, learners, X, y, seed, **settings):
    scoring = light.SCORING[world.metric]
    return audit(learners, (X, y), scoring=scoring, seed=seed, jobs=1, progress=False, **settings)


def flattering(result):
    """As if each protocol had been audited alone, without Holm's correction, which is the harder test."""
    table = result.optimism.set_index("protocol")
    return ((table["p"].astype(float) <= ALPHA) & (table["mean"].astype(float) > 0)).to_dict()


def meaningless_groups(world, random, seed):
    X, y = world.rows(random, world.n_rows)
    pipeline = Pipeline([("scale", light.Scale()), ("model", learner_for(world))])
    groups = world.groups(random, world.n_rows, world.n_groups)
    protocols = ["ignore-groups", "before-split"]
    # The lockbox draws its own folds, so one repeat of the reported ones is enough here.
    return flattering(audited(world, pipeline, X, y, seed, groups=groups, protocols=protocols, cv=5))


def exchangeable_time(world, random, seed):
    X, y = world.rows(random, world.n_rows)
    time = np.arange(world.n_rows)
    return flattering(audited(world, learner_for(world), X, y, seed, time=time, protocols="ignore-time"))


def selection_on_noise(world, random, seed):
    X, y = random.normal(size=(world.n_rows, 100)), np.arange(world.n_rows) % 2
    pipeline = Pipeline([("select", light.BestTen()), ("model", learner_for(world))])
    return {
        "found": flattering(audited(world, pipeline, X, y, seed, protocols="before-split"))["before-split"]
    }


def tie_and_coverage(structure, world, random, seed):
    """The truth is the score on new data of the model that is fitted on all the rows."""
    groups = world.groups(random, world.n_rows, world.n_groups) if structure == "groups" else None
    time = np.arange(world.n_rows) if structure == "time" else None
    X, y = world.rows(random, world.n_rows, structure, groups)
    learners = {name: learner_for(world, half) for name, half in zip("AB", HALVES, strict=True)}
    result = audited(world, learners, X, y, seed, groups=groups, time=time, protocols="internal")
    # Rows of new groups, or far ahead in time, are distributed as independent ones are.
    fresh = world.rows(random, FRESH_ROWS)
    metric = resolve_metrics(light.SCORING[world.metric], world.metric == "R²")[0]
    estimates = result.estimates.set_index("method")
    covered = [
        estimates.loc[name, "low"] <= metric(learner.fit(X, y), *fresh) <= estimates.loc[name, "high"]
        for name, learner in learners.items()
    ]
    pairs = result.differences
    (pair,) = pairs[~(pairs["better"] + pairs["worse"]).str.contains("DUMMY")].itertuples()
    return {
        f"published t, {structure}": pair.p <= ALPHA,
        f"win, {structure}": pair.one_repeat_p <= ALPHA,
        f"covered, {structure}": np.mean(covered),
    }


PARTS = {
    "harmless": (WORLDS, {"groups": meaningless_groups, "time": exchangeable_time}),
    "power": ([World(200, "error")], {"selection": selection_on_noise}),
    "honest": (WORLDS, {name: partial(tie_and_coverage, name) for name in ("independent", "groups", "time")}),
}


def one_audit(part, world, number):
    found = {"rows": world.n_rows, "metric": world.metric, "refused": 0.0}
    experiments = PARTS[part][1]
    for name, experiment in experiments.items():
        seed = derive_seed(number, part, name, world)
        try:
            found |= experiment(world, np.random.default_rng(seed), seed)
        except AuditError:  # such as too few positives to hide, or a first period with one class
            found["refused"] += 1 / len(experiments)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--audits", type=int, default=100)
    parser.add_argument("--rows", type=int, action="append", help="Only these sizes.")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        worlds = [world for world in PARTS[part][0] if world.n_rows in (arguments.rows or [world.n_rows])]
        cases = list(product(worlds, range(arguments.audits)))
        found = map_in_parallel(lambda case, part=part: one_audit(part, *case), cases, arguments.jobs, part)
        table = pd.DataFrame(found).set_index(["rows", "metric"]).astype(float)
        rates = table.groupby(["rows", "metric"], sort=False).mean()
        rates.loc[("all", ""), :] = table.mean()
        print(f"\n{part}, in percent of {arguments.audits} audits each")
        print((100 * rates).round(1).reset_index().to_markdown(index=False), flush=True)


if __name__ == "__main__":
    main()
