"""Ordinary scikit-learn searches. Audit one with `--learner examples/searches.py:svm`."""

from scipy.stats import randint
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

svm = GridSearchCV(SVC(), {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.03, 0.3]}, cv=3)

knn = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 11, 21]}, cv=3)

forest = RandomizedSearchCV(
    RandomForestClassifier(n_estimators=50),
    {"max_depth": [3, 6, None], "min_samples_leaf": randint(1, 10), "max_features": ["sqrt", 0.5]},
    n_iter=6,
    cv=3,
)

# A dict brings several learners at once, under these names.
quick = {"SVM": svm, "kNN": knn}
