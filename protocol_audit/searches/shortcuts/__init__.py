"""Fits that share the work which they have in common, with scikit-learn's own results to the last digit.

`fit_with_shortcuts` is the one way in. To add a shortcut for a kind of model, write a file that defines a
`Shortcut`, list it in `candidates.SHORTCUTS`, and add its searches to the tests' list.
"""

from protocol_audit.searches.shortcuts.cache import sharing
from protocol_audit.searches.shortcuts.fitting import fit_with_shortcuts

__all__ = ["fit_with_shortcuts", "sharing"]
