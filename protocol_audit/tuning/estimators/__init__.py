"""Igel's advice as scikit-learn estimators."""
