"""One operation of the checked code, as the observer and the adapters see it."""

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
