"""Kernel machines at fixed hyperparameters, as scikit-learn estimators."""
