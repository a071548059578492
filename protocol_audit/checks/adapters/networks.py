"""Neural networks: PyTorch, Keras and skorch."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from protocol_audit.checks.records import Array, Fit, Labels, bits
from protocol_audit.checks.watch.adapter import (
    Adapter,
    ArrayLibrary,
    Kind,
    Patches,
    callbacks,
    wrap,
)
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import (
    EMPTY,
    LAGGED,
    SPANS,
    Tag,
    merge,
    single,
    stack,
)
from protocol_audit.checks.watch.values import (
    inherits,
    kind,
)


@dataclass
class _History:
    """The training of one network."""

    site: int
    labels: dict[int, Any] = field(default_factory=dict)
    anchors: dict[int, int] = field(default_factory=dict)
    steps: int = 0
    fit: tuple[int, int] = (0, 0)
    """The number of steps at which a fit was last recorded, and the bit of that fit."""


class PyTorch(ArrayLibrary):
    """Training is a loop here, so the rows that a network learned from are those of its losses."""

    packages = ("torch",)
    kinds: ClassVar[Mapping[str, Kind]] = {"Tensor": "array"}
    shuffles = ("randperm", "random_split")

    def __init__(self) -> None:
        self._histories: WeakKeyDictionary[Any, _History] = WeakKeyDictionary()
        self._learning: Any = None

    def patches(self) -> Patches:
        return {"torch.utils.data": _follow_batches}

    def describe(self, op: Op) -> None:
        if inherits(op.callee, "Module"):
            op.name, op.module = "forward", "torch"

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name == "backward":
            self._learn(calls, op)
        if op.name != "forward" or len(op.args) != 1:
            return False
        calls.models.predict(op, op.receiver, by_library=False)
        if kind(op.result) != "array":
            return True
        network = op.callee if op.receiver is None else op.receiver
        if op.result.requires_grad and network.training:
            self._learning = network if next(network.parameters(), None) is not None else self._learning
        elif network in self._histories and (tag := calls.store.own(op.result)) is not None:
            calls.store.put(op.result, tag.but(models=self._fit(calls, network)))
        return True

    def _learn(self, calls: Calls, op: Op) -> None:
        """The outermost network returns last, so it is the one that this loss trains."""
        calls.state.updates += 1
        for number in bits((calls.store.own(op.receiver) or EMPTY).scores):
            loss = calls.state.trace.evaluations[number]
            loss.trained = True
            if self._learning is not None and loss.anchors is not None and loss.labels.columns:
                history = self._histories.setdefault(self._learning, _History(loss.site))
                rows = loss.labels.rows.tolist()
                history.labels.update(zip(rows, loss.labels.values.tolist(), strict=True))
                history.anchors.update(zip(rows, loss.anchors.tolist(), strict=True))
                history.steps += 1

    def _fit(self, calls: Calls, network: Any) -> int:
        history, fits = self._histories[network], calls.state.trace.fits
        if history.fit[0] != history.steps:
            labels = Labels(np.array(list(history.labels.values())), np.array(list(history.labels)))
            anchors = np.array(list(history.anchors.values()))
            name, now = type(network).__name__, calls.state.now()
            fits.append(
                Fit(history.site, name, "model", now, anchors, labels, anchors=anchors, certain=False)
            )
            history.fit = (history.steps, 1 << (len(fits) - 1))
        return history.fit[1]

    def follow(self, flow: Flow, op: Op, inputs: list[Tagged]) -> Tag | None:
        tag = inputs[0][1]
        if op.name != "unfold" or op.argument(0, "dimension") != 0 or tag.size <= 1:
            return None
        width, step = op.argument(1, "size"), op.argument(2, "step")
        return flow.selection.windows.all_at_once(op.site, tag, width, np.arange(width - 1, tag.size, step))

    def as_array(self, value: Any) -> Array:
        return np.asarray(value.detach().cpu().numpy() if kind(value) == "array" else value)


def _follow_batches(calls: Calls, data: Any) -> None:
    import torch

    store = calls.store
    torch.manual_seed(0)

    def item(original: Any, dataset: Any, index: Any) -> Any:
        members = original(dataset, index)
        if kind(index) == "number":
            for member, tensor in zip(members, dataset.tensors, strict=True):
                store.put(member, single(store.of(tensor) or EMPTY, int(index)))
        return members

    def loader(original: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        original(instance, *args, **kwargs)
        # Only now, since the loader refuses settings for workers unless it is given some workers.
        instance.num_workers = instance.timeout = 0
        instance.collate_fn = functools.partial(collate, instance.collate_fn)

    def collate(original: Any, items: Any) -> Any:
        batch = original(items)
        if kind(batch) in ("list", "tuple", "dict") and kind(items[0]) in ("list", "tuple", "dict"):
            for key in batch if kind(batch) == "dict" else range(len(batch)):
                tags = [_as_sample(store.own(entry[key]) or EMPTY) for entry in items]
                if all(tag.size == 1 for tag in tags):
                    store.put(batch[key], stack(tags, [1] * len(tags)))
        return batch

    wrap(data.TensorDataset, "__getitem__", item)
    wrap(data.DataLoader, "__init__", loader)


def _as_sample(tag: Tag) -> Tag:
    """An item of a dataset that holds several rows is a window, which stands for the last."""
    return tag if tag.size <= 1 else merge([single(tag, -1), Tag(flags=LAGGED | SPANS)])


class Keras(Adapter):
    packages = ("keras",)
    preload = False  # the script may choose the backend before it imports Keras
    readers = ("load_data",)
    predictions = ("predict", "predict_on_batch", "forward")
    scores = ("evaluate", "test_on_batch")
    score_tables = ("history",)

    def describe(self, op: Op) -> None:
        if inherits(op.callee, "Model"):
            op.name, op.module, op.receiver = "forward", "keras", op.callee

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name != "fit" or not inherits(op.receiver, "Model"):
            return False
        calls.store.put(op.result, calls.models.fit(op, op.receiver))  # the history
        return True

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        deciding = callbacks(estimator, op, "earlystopping", "reducelronplateau")
        return slice(None) if deciding else None

    def score_columns(self, table: Any) -> list[Any]:
        return [curve for name, curve in table.items() if name.startswith("val_")]

    def predict(self, estimator: Any, features: Any) -> Any:
        return estimator.predict(features, verbose=0)


class Skorch(Adapter):
    """Its networks are estimators, which may be given their validation rows when they are made."""

    packages = ("skorch",)
    datasets = ("Dataset",)

    def validation_data(self, estimator: Any, op: Op) -> list[tuple[Any, Any]]:
        # `predefined_split` makes a partial function.
        dataset = getattr(getattr(estimator, "train_split", None), "keywords", {}).get("valid_ds")
        return [] if dataset is None else [(dataset, None)]

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        return slice(None) if callbacks(estimator, op, "earlystopping", "checkpoint") else None
