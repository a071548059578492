"""The way from the script's operations to the world outside."""

from collections.abc import Callable
from typing import Any

from protocol_audit.checks.watch.op import Op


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
