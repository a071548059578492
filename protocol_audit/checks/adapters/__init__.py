"""What the check knows about libraries: one adapter for each. None imports its library until the script has.

To add one, subclass `watch.adapter.Adapter`, list it here, and test it in tests/checks/libraries.
"""

from protocol_audit.checks.adapters.catboost import CatBoost
from protocol_audit.checks.adapters.imbalanced_learn import ImbalancedLearn
from protocol_audit.checks.adapters.keras import Keras
from protocol_audit.checks.adapters.lightgbm import LightGBM
from protocol_audit.checks.adapters.numpy import NumPy
from protocol_audit.checks.adapters.optuna import Optuna
from protocol_audit.checks.adapters.pandas import Pandas
from protocol_audit.checks.adapters.polars import Polars
from protocol_audit.checks.adapters.pytorch import PyTorch
from protocol_audit.checks.adapters.scikit_learn import ScikitLearn
from protocol_audit.checks.adapters.skorch import Skorch
from protocol_audit.checks.adapters.statsmodels import Statsmodels
from protocol_audit.checks.adapters.supporting import Joblib, Plotting, PyArrow, SciPy
from protocol_audit.checks.adapters.xgboost import XGBoost
from protocol_audit.checks.watch.adapter import register

register(NumPy(), Pandas(), Polars(), SciPy(), PyArrow(), Joblib(), Plotting())
register(ScikitLearn(), ImbalancedLearn(), Statsmodels(), Optuna())
register(XGBoost(), LightGBM(), CatBoost(), PyTorch(), Keras(), Skorch())
