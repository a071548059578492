"""Chooses the number of neighbours on folds of the training rows, and scores the winner once."""

from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 15, 29]}, cv=3).fit(X_train, y_train)
print(f"Accuracy: {search.score(X_test, y_test):.3f} (in the search: {search.best_score_:.3f})")
