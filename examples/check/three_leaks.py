"""Tells Parkinson's disease from voice recordings, with three common leaks."""

import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

voice = pd.read_csv("examples/data/voice.csv")
X, y = voice.drop(columns=["subject", "status"]), voice["status"]
folds = KFold(5, shuffle=True, random_state=0)
X = SelectKBest(k=12).fit_transform(X, y)
model = make_pipeline(StandardScaler(), KNeighborsClassifier())
search = GridSearchCV(model, {"kneighborsclassifier__n_neighbors": [1, 5, 15]}, cv=folds).fit(X, y)
scores = cross_val_score(search.best_estimator_, X, y, cv=folds, scoring="balanced_accuracy")
print(f"Balanced accuracy: {scores.mean():.3f}")
