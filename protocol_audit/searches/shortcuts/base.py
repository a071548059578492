"""What a shortcut for one kind of model consists of."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.utils import Tags, get_tags


class Shortcut(NamedTuple):
    """`shared_over(model)` names the settings in which models may differ and still share their work.
    It names none for a model that the shortcut does not recognise.

    `fit(models, X, y, X_test)` gives for each model something that predicts `X_test` exactly as that model
    would after its own fit. Where it cannot be sure of that it gives None, and the model is fitted alone.
    """

    name: str
    shared_over: Callable[[Any], tuple[str, ...]]
    fit: Callable[[Sequence[Any], Any, Any, Any], Sequence[Any]]
    fewest_models: int = 2


class Predictions:
    """Stands in for a fitted model before a scorer, and answers for one fold's validation rows only."""

    def __init__(self, like: Any, **methods: Callable[[], Any]) -> None:
        self._like = like
        if hasattr(like, "classes_"):
            self.classes_ = like.classes_
        for name, answer in methods.items():
            setattr(self, name, _as_method(name, answer))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._like)


def _as_method(name: str, answer: Callable[[], Any]) -> Callable[[Any], Any]:
    def method(X: Any) -> Any:
        return answer()

    method.__name__ = name  # scikit-learn's scorers go by it
    return method


def from_probabilities(like: Any, probabilities: Any) -> Predictions:
    """For a classifier that predicts its most probable class, and the first of those that tie."""
    return Predictions(
        like, predict=lambda: like.classes_[probabilities.argmax(axis=1)], predict_proba=lambda: probabilities
    )


def is_count(value: Any) -> bool:
    """A model with anything else in place of a count is fitted alone, so that it fails as it should."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
