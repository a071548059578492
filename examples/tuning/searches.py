"""Searches to try `protocol-audit tuning --learner examples/tuning/searches.py:NAME` on."""

from scipy.stats import loguniform
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from protocol_audit import EvolutionaryFeatureSearch, FinalSelection

grid = GridSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [0.001, 0.01, 0.1]}, cv=3)
random = RandomizedSearchCV(
    SVC(), {"C": loguniform(0.01, 1000), "gamma": loguniform(1e-4, 1)}, n_iter=12, cv=3
)
evolution = EvolutionaryFeatureSearch(GaussianNB(), cv=0.5, population=10, generations=10)
careful = FinalSelection(evolution)
