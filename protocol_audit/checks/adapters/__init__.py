"""What the check knows about libraries: one adapter for each. None imports its library until the script has.

To add one, subclass `watch.adapter.Adapter`, list it here, and test it in tests/checks/libraries.
"""

from protocol_audit.checks.adapters.boosting import CatBoost, LightGBM, XGBoost
from protocol_audit.checks.adapters.networks import Keras, PyTorch, Skorch
from protocol_audit.checks.adapters.numpy import NumPy
from protocol_audit.checks.adapters.optuna import Optuna
from protocol_audit.checks.adapters.pandas import Pandas
from protocol_audit.checks.adapters.polars import Polars
from protocol_audit.checks.adapters.scikit_learn import ImbalancedLearn, ScikitLearn
from protocol_audit.checks.adapters.statsmodels import Statsmodels
from protocol_audit.checks.adapters.supporting import Joblib, Plotting, PyArrow, SciPy
from protocol_audit.checks.watch.adapter import register

register(NumPy(), Pandas(), Polars(), SciPy(), PyArrow(), Joblib(), Plotting())
register(ScikitLearn(), ImbalancedLearn(), Statsmodels(), Optuna())
register(XGBoost(), LightGBM(), CatBoost(), PyTorch(), Keras(), Skorch())
