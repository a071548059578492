"""What a report says about a learner, so that the run can be repeated."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from protocol_audit.searches.fingerprint import reach_of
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
