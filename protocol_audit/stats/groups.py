"""The bars of a critical-difference diagram."""

import numpy as np

from protocol_audit.stats.ranking import Bools


def groups(differ: Bools) -> list[list[int]]:
    """Sets of columns in which no two differ, such that any two that do not differ share a set.

    `differ` is symmetric, in rank order. No set can be enlarged, and none has a single member. Under
    Nemenyi's test these are the usual runs of neighbours; under Wilcoxon's a set may skip a column.
    """
    alike = ~differ
    np.fill_diagonal(alike, False)
    unjoined = alike.copy()
    found = []
    for first in range(len(alike)):
        while unjoined[first].any():
            members, candidates = [first], alike[first].copy()
            preferred = unjoined[first]
            while candidates.any():
                # Taking a partner not yet joined first keeps the bars few.
                wanted = candidates & preferred
                members.append(int(np.argmax(wanted if wanted.any() else candidates)))
                candidates &= alike[members[-1]]
            unjoined[np.ix_(members, members)] = False
            found.append(sorted(members))
    return sorted(found)
