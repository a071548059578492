"""Reads what a finished search left behind: `cv_results_`, an Optuna study, or out-of-fold predictions."""

from protocol_audit.tuning.logs.log import FoldLog, Log, LogOptions, PredictionLog
from protocol_audit.tuning.logs.reading import read_log

__all__ = ["FoldLog", "Log", "LogOptions", "PredictionLog", "read_log"]
