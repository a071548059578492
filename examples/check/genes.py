"""Predicts relapse from made-up gene levels, with three biopsies of each patient and three common leaks."""

import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

table = pd.read_csv("examples/data/biopsies.csv")
X, y = table.drop(columns=["patient", "relapse"]), table["relapse"]
folds = KFold(5, shuffle=True, random_state=0)
X = SelectKBest(k=60).fit_transform(X, y)
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 15]}, cv=folds).fit(X, y)
scores = cross_val_score(search.best_estimator_, X, y, cv=folds)
print(f"Accuracy: {scores.mean():.3f}")
