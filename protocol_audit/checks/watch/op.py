"""One operation of the checked code, and the gate through which it reaches the world outside."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(slots=True)
class Op:
    """A call, an operator, a subscript or an attribute."""

    site: int
    name: str
    receiver: Any = None
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    result: Any = None
    form: Literal["call", "operator", "item", "attribute", "loop"] = "call"
    module: str = ""
    callee: Any = None
    before: Any = None
    """A copy of the operand that the operation changes in place."""
    sides: tuple[Any, ...] = ()
    """For `==` and `!=`, the tag that each side had when it was computed."""
    order: Any = None
    """For a shuffle, the positions from which it is going to take its rows."""
    answers: int | None = None
    """A checksum of a model's predictions, before a call that no adapter knows."""

    @property
    def operands(self) -> list[Any]:
        values = [*self.args, *self.kwargs.values()]
        return values if self.receiver is None else [self.receiver, *values]

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    def argument(self, position: int, *names: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    def by_name(self) -> dict[str, Any]:
        """The arguments under the names of their parameters, however they were passed."""
        try:
            names = list(inspect.signature(self.callee).parameters)
        except (TypeError, ValueError):  # compiled functions may have no signature
            names = []
        return dict(zip(names, self.args, strict=False)) | self.kwargs


class Gate:
    """Carries out each operation as it is. The gates of `run.answers` record some, or answer for them."""

    def call(self, op: Op, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return run(*args, **kwargs)

    def read(self, site: int, get: Callable[[Any, Any], Any], base: Any, key: Any) -> Any:
        """An attribute or an item."""
        return get(base, key)

    def iterable(self, site: int, iterable: Any) -> Any:
        """What a loop is to run over."""
        return iterable

    def manager(self, site: int, manager: Any) -> Any:
        """What a `with` statement is to enter."""
        return manager

    def finish(self) -> None:
        """The script has ended."""
