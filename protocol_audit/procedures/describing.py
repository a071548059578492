"""What a report says about a learner, so that the run can be repeated."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from protocol_audit.procedures.adapter import parts_of


def describe_learner(estimator: Any) -> str:
    """Its constructor call on one line, without the memory addresses that differ from run to run."""
    try:
        text = estimator.__repr__(N_CHAR_MAX=3000)
    except TypeError:  # not scikit-learn's own repr
        text = repr(estimator)
    return re.sub(r"\s+", " ", re.sub(r" at 0x\w+", "", text))


def libraries_of(estimators: Iterable[Any]) -> dict[str, str]:
    """The version of each library that a part of these learners comes from."""
    packages = {
        type(part).__module__.partition(".")[0] for estimator in estimators for part in parts_of(estimator)
    }
    versions = {
        name: getattr(sys.modules.get(name), "__version__", None)
        for name in sorted(packages - {"protocol_audit"})
    }
    return {
        "scikit-learn" if name == "sklearn" else name: str(found) for name, found in versions.items() if found
    }
