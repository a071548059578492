import numpy as np
import pytest
from scipy.stats import norm

from protocol_audit.datasets import load_datasets, suite

# Training rows, test rows, features and splits, as Rätsch, Onoda and Müller (2001) give them.
SIZES = {
    "banana": (400, 4900, 2, 100),
    "breast_cancer": (200, 77, 9, 100),
    "diabetis": (468, 300, 8, 100),
    "flare_solar": (666, 400, 9, 100),
    "german": (700, 300, 20, 100),
    "heart": (170, 100, 13, 100),
    "image": (1300, 1010, 18, 20),
    "ringnorm": (400, 7000, 20, 100),
    "splice": (1000, 2175, 60, 20),
    "thyroid": (140, 75, 5, 100),
    "titanic": (150, 2051, 3, 100),
    "twonorm": (400, 7000, 20, 100),
    "waveform": (400, 4600, 21, 100),
}


def test_the_suite_has_the_published_sizes_and_clean_splits():
    suite = load_datasets()
    assert {
        data.name: (*map(len, data.splits[0]), data.X.shape[1], len(data.splits)) for data in suite
    } == SIZES
    for data in suite:
        assert set(data.y) == {0, 1}
        assert all(
            np.array_equal(np.sort(np.concatenate(split)), np.arange(len(data.y))) for split in data.splits
        )


def test_splits_follow_the_seed_and_not_their_number():
    few, many, other = (
        load_datasets("heart", **settings)[0] for settings in ({"splits": 2}, {}, {"seed": 1})
    )
    assert np.array_equal(few.splits[1].train, many.splits[1].train)
    assert not np.array_equal(other.splits[1].train, many.splits[1].train)


def test_features_are_standardised_on_the_training_rows():
    (heart,) = load_datasets("heart", splits=1)
    raw_train, raw_test = (heart.X[rows].astype(float) for rows in heart.splits[0])
    _, test = heart.prepare(*heart.splits[0])
    assert pytest.approx((raw_test - raw_train.mean(axis=0)) / raw_train.std(axis=0)) == test.X


def test_twonorm_has_its_known_bayes_error():
    X, y = suite.twonorm(100_000, 0)
    assert np.mean((X.sum(axis=1) > 0) != y) == pytest.approx(norm.cdf(-2), abs=0.002)
