"""The few changes to libraries that make runs repeatable and keep all work in one process."""

import concurrent.futures
import functools
import multiprocessing.pool
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from protocol_audit.leakage.watch.folds import Folds
from protocol_audit.leakage.watch.tags import EMPTY, single, stack
from protocol_audit.leakage.watch.values import kind

_SEARCH_SCORES = -1


class InlineExecutor(concurrent.futures.Executor):
    """Does each task at once, where it can be observed."""

    def __init__(self, *_: Any, initializer: Any = None, initargs: Any = (), **__: Any) -> None:
        if initializer is not None:
            initializer(*initargs)

    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[Any]:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def serial_stand_in(callee: Any) -> Any:
    """What the script gets in place of a pool of workers."""
    name, module = (str(getattr(callee, key, "")) for key in ("__name__", "__module__"))
    if name.endswith("PoolExecutor") and module.startswith("concurrent"):
        return InlineExecutor
    if name in ("Pool", "ThreadPool") and module.startswith("multiprocessing"):
        return lambda processes=None, initializer=None, initargs=(), *_, **__: (
            multiprocessing.pool.ThreadPool(1, initializer, initargs)
        )
    return None


def pin_randomness() -> None:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    # NumPy seeds every unseeded generator through this name.
    np.random.bit_generator.randbits = random.Random(0).getrandbits  # type: ignore[attr-defined]
    seed, fallback = random.Random.seed, random.Random(1)
    random.Random.seed = lambda self, a=None, version=2: seed(  # type: ignore[method-assign]
        self, fallback.getrandbits(64) if a is None else a, version
    )


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any], static: bool = False) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, staticmethod(patched) if static else patched)


class Patches:
    """Patches each library once the script has imported it."""

    def __init__(self, folds: Folds) -> None:
        self.folds, self.replay, self.store = folds, folds.flow.replay, folds.store
        self._pending: dict[str, Callable[[Any], None]] = {
            "joblib": self._joblib,
            "sklearn.model_selection": self._scikit_learn,
            "imblearn.under_sampling": self._imbalanced_learn,
            "optuna": self._optuna,
            "torch": self._torch,
        }
        self._modules = 0

    def refresh(self) -> None:
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            for name in [name for name in self._pending if name in sys.modules]:
                self._pending.pop(name)(sys.modules[name])

    def _joblib(self, module: Any) -> None:
        def serial(original: Any, parallel: Any, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("n_jobs", None)
            original(parallel, 1, *args[1:], **kwargs)

        _wrap(module.Parallel, "__init__", serial)

    def _scikit_learn(self, module: Any) -> None:
        def split(original: Any, splitter: Any, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
            return original(splitter, X, y if y is None else self.replay.strata(y), *args, **kwargs)

        for name in ("StratifiedKFold", "StratifiedShuffleSplit", "StratifiedGroupKFold"):
            _wrap(getattr(module, name), "split", split)
        for name in ("_fit_and_score", "_fit_and_predict"):
            _wrap(module._validation, name, self.folds.fold)
        _wrap(module._search.BaseSearchCV, "_select_best_index", self._select, static=True)

    def _select(self, original: Any, refit: Any, metric: str, results: Any) -> Any:
        """When exaggerating, a search whose scores moved picks another candidate."""
        best, state = original(refit, metric, results), self.replay.state
        scores = np.asarray(results.get(f"mean_test_{metric}", ()), float)
        if self.replay.moved(_SEARCH_SCORES, scores) is None:
            return best
        state.trace.exaggerated += 1
        usable = np.flatnonzero(np.isfinite(scores))
        return int(usable[-1] if state.plan.exaggerate > 0 else usable[0])

    def _imbalanced_learn(self, module: Any) -> None:
        def undersample(original: Any, sampler: Any, X: Any, y: Any) -> Any:
            # Dropping rows at random within each class is a stratified split.
            kept, _ = original(sampler, X, self.replay.strata(y))
            return kept, y[sampler.sample_indices_]

        _wrap(module.RandomUnderSampler, "_fit_resample", undersample)

    def _optuna(self, module: Any) -> None:
        _wrap(module.Study, "optimize", lambda run, *args, **kwargs: run(*args, **{**kwargs, "n_jobs": 1}))

    def _torch(self, module: Any) -> None:
        store, data = self.store, module.utils.data
        module.manual_seed(0)

        def item(original: Any, dataset: Any, index: Any) -> Any:
            members = original(dataset, index)
            if kind(index) == "number":
                for member, tensor in zip(members, dataset.tensors, strict=True):
                    store.put(member, single(store.of(tensor) or EMPTY, int(index)))
            return members

        def loader(original: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
            serial = {"num_workers": 0, "persistent_workers": False, "prefetch_factor": None}
            original(instance, *args, **{name: serial.get(name, value) for name, value in kwargs.items()})
            instance.collate_fn = functools.partial(collate, instance.collate_fn)

        def collate(original: Any, items: Any) -> Any:
            batch = original(items)
            if kind(batch) in ("list", "tuple", "dict") and kind(items[0]) in ("list", "tuple", "dict"):
                for key in batch if kind(batch) == "dict" else range(len(batch)):
                    tags = [store.own(entry[key]) or EMPTY for entry in items]
                    if all(tag.size == 1 for tag in tags):
                        store.put(batch[key], stack(tags, [1] * len(tags)))
            return batch

        _wrap(data.TensorDataset, "__getitem__", item)
        _wrap(data.DataLoader, "__init__", loader)
