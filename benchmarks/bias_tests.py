"""Would another test across data sets find the published bias more often than the signed-rank test?

    python benchmarks/bias_tests.py

Each simulated audit draws 13 data sets like Cawley's. Power is for one flattered learner among 1, 3 and 6.
False alarms are for as many unbiased learners, with noise twice the paired standard error, which is what
splits that share their rows can give.
"""

from itertools import product

import numpy as np
from scipy.stats import norm
from tabulate import tabulate

from protocol_audit.simulations.error_rates import PUBLISHED_BIAS, PUBLISHED_SE
from protocol_audit.stats.signed_rank import signed_rank

AUDITS, DATASETS, ALPHA = 10_000, 13, 0.05
LEARNERS = (1, 3, 6)
SIGNS = np.array(list(product((1.0, -1.0), repeat=DATASETS)))


def sign_flip_p(values):
    """The exact two-sided test of each row's sum, over every flip of its signs."""
    return np.array([np.mean(np.abs(SIGNS @ row) >= abs(row.sum()) - 1e-9) for row in values])


def random_effects_weights(bias, se):
    between = np.maximum(np.mean(bias**2 - se**2, axis=1, keepdims=True), 0)
    return 1 / (se**2 + between)


def random_effects_p(bias, se):
    """DerSimonian and Laird's meta-analysis, which takes the standard errors at their word."""
    fixed = 1 / se**2
    total = fixed.sum(axis=1)
    pooled = np.average(bias, weights=fixed, axis=1)
    q = (fixed * (bias - pooled[:, None]) ** 2).sum(axis=1)
    between = np.maximum(q - (DATASETS - 1), 0) / (total - (fixed**2).sum(axis=1) / total)
    weights = 1 / (se**2 + between[:, None])
    return 2 * norm.sf(abs((weights * bias).sum(axis=1)) / np.sqrt(weights.sum(axis=1)))


TESTS = {
    "signed ranks (in use)": lambda bias, se: signed_rank(bias).p,
    "signed ranks of bias / se": lambda bias, se: signed_rank(bias / se).p,
    "sign flips": lambda bias, se: sign_flip_p(bias),
    "sign flips of bias / se": lambda bias, se: sign_flip_p(bias / se),
    "sign flips, random-effects weights": lambda bias, se: sign_flip_p(
        bias * random_effects_weights(bias, se)
    ),
    "sign flips, one-sided": lambda bias, se: sign_flip_p(bias) / 2,
    "random-effects meta-analysis": random_effects_p,
    "Stouffer's sum of bias / se": lambda bias, se: 2 * norm.sf(abs((bias / se).sum(axis=1)) / DATASETS**0.5),
}


def main():
    rng = np.random.default_rng(0)
    like = rng.integers(len(PUBLISHED_BIAS), size=(AUDITS, DATASETS))
    truth, se = np.array(PUBLISHED_BIAS)[like], np.array(PUBLISHED_SE)[like]
    noise = se * rng.standard_normal(like.shape)
    rows = []
    for name, test in TESTS.items():
        p = test(truth + noise, se)
        power = [np.mean(p <= ALPHA / learners) for learners in LEARNERS]
        # The noise is symmetric, so half of the rejections are on the side that raises an alarm.
        null_p = test(2 * noise, se)
        false_alarms = [1 - (1 - np.mean(null_p <= ALPHA / k) / 2) ** k for k in LEARNERS]
        rows.append([name, *power, *false_alarms])
    header = [f"{rate}, {k}" for rate in ("power", "false alarms") for k in LEARNERS]
    print(tabulate(rows, ["test", *header], floatfmt=".1%"))


if __name__ == "__main__":
    main()
