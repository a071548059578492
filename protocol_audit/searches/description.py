"""What a report says about a learner: its exact call, its libraries, and its steps in words."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import f_classif, f_regression
from sklearn.pipeline import Pipeline

from protocol_audit.learners.steps import f_test
from protocol_audit.searches.fingerprint import reach_of
from protocol_audit.searches.kinds import read_search
from protocol_audit.searches.parts import parts_of

# They set how many threads and how much memory a fit may use.
_AROUND_EVERY_FIT = {"psutil", "threadpoolctl"}


def describe_learner(estimator: Any) -> str:
    """Its constructor call on one line, without the memory addresses that differ from run to run."""
    try:
        text: str = estimator.__repr__(N_CHAR_MAX=3000)
    except TypeError:  # not scikit-learn's own repr
        text = repr(estimator)
    for frozen in _scipy_distributions(estimator):
        arguments = [*map(repr, frozen.args), *(f"{name}={value!r}" for name, value in frozen.kwds.items())]
        text = text.replace(repr(frozen), f"{frozen.dist.name}({', '.join(arguments)})")
    return re.sub(r"\s+", " ", re.sub(r" at 0x\w+", "", text))


def libraries_of(estimators: Sequence[Any]) -> dict[str, str]:
    """The version of each library that these learners use."""
    packages = sorted((reach_of(estimators).libraries | _AROUND_EVERY_FIT) - {"protocol_audit"})
    versions = {name: getattr(import_module(name), "__version__", None) for name in packages}
    return {
        "scikit-learn" if name == "sklearn" else name: str(found) for name, found in versions.items() if found
    }


def _scipy_distributions(estimator: Any) -> Iterator[Any]:
    for part in parts_of(estimator):
        space = getattr(part, "param_distributions", ())
        for grid in [space] if isinstance(space, Mapping) else space:
            yield from (values for values in grid.values() if hasattr(values, "dist"))


# The methods paragraph

# By the name of the class, less "Classifier" or "Regressor". Any other goes by that name.
_WORDS = {
    "StandardScaler": "standardisation",
    "OneHotEncoder": "one-hot encoding",
    "TfidfVectorizer": "TF-IDF weighting of the words",
    "Oversample": "random oversampling",
    "RandomOverSampler": "random oversampling",
    "LogisticRegression": "logistic regression",
    "Ridge": "ridge regression",
    "SVC": "a support vector machine",
    "SVR": "a support vector machine",
    "KNeighbors": "nearest neighbours",
    "RandomForest": "a random forest",
    "HistGradientBoosting": "gradient boosting",
    "KernelRidge": "kernel ridge regression",
    "KernelLogisticRegression": "kernel logistic regression",
    "EPGaussianProcess": "a Gaussian process classifier",
}
_STANDARDISATION = _WORDS["StandardScaler"]
_PCA = "principal component"


def pipeline_in_words(parts: list[Any], tuned: Collection[str]) -> list[str]:
    """The steps of these estimators in turn, the last of which is the model.

    `tuned` names the hyperparameters that a search chooses, whose given values must not be quoted.

    >>> from protocol_audit.learners.names import builtin_learner
    >>> from protocol_audit.learners.steps import read_steps, with_steps
    >>> pipeline_in_words([with_steps(builtin_learner("forest"), read_steps("pca:3"), False)], [])
    ['reduction to 3 principal components', 'a random forest']
    """
    words: list[str] = []
    for part in parts:
        for step in _steps(part, tuned):
            # To standardise again changes nothing, unless the features are new ones.
            if step != _STANDARDISATION or step not in words or _PCA in words[-1]:
                words.append(step)
    return words


def _steps(part: Any, tuned: Collection[str]) -> Iterator[str]:
    if isinstance(part, Pipeline):
        for name, step in part.steps:
            yield from [f"a tuned choice of {name}"] if name in tuned else _steps(step, tuned)
    elif isinstance(part, ColumnTransformer):
        for _, step, columns in part.transformers:
            if not (isinstance(columns, list) and not columns):
                yield from _steps(step, tuned)
    elif part is None or isinstance(part, str):
        return  # "passthrough" or "drop"
    elif read_search(part) and hasattr(part, "estimator"):
        yield from _steps(part.estimator, tuned)
    else:
        yield _words_for(part, tuned)


def _words_for(part: Any, tuned: Collection[str]) -> str:
    name = type(part).__name__
    if name == "SelectKBest":
        test = " by an F-test" if part.score_func in (f_classif, f_regression, f_test) else ""
        return f"selection of the {'' if 'k' in tuned else f'{part.k} '}best features{test}"
    if name == "PCA":
        is_count = isinstance(part.n_components, int) and "n_components" not in tuned
        return f"reduction to {f'{part.n_components} ' if is_count else ''}{_PCA}s"
    if name == "SimpleImputer":
        return "imputation" if "strategy" in tuned else f"{part.strategy} imputation".replace("_", " ")
    if name == "CalibratedClassifierCV" and part.estimator is not None:
        return f"{_words_for(part.estimator, tuned)} with calibrated probabilities"
    if name == "TransformedTargetRegressor" and part.regressor is not None:
        return f"{_words_for(part.regressor, tuned)} on a transformed target"
    return _WORDS.get(name.removesuffix("Classifier").removesuffix("Regressor"), name)
