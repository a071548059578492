"""Makes the standard library repeatable, and keeps all work in one process where it can be observed."""

import concurrent.futures
import multiprocessing.pool
import random
from typing import Any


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
    seed, fallback = random.Random.seed, random.Random(1)
    random.Random.seed = lambda self, a=None, version=2: seed(  # type: ignore[method-assign]
        self, fallback.getrandbits(64) if a is None else a, version
    )
