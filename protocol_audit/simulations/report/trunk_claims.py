"""What Igel (2013) says of Trunk's problem."""

import numpy as np

from protocol_audit.simulations.experiments.significance import smaller_median
from protocol_audit.simulations.experiments.trunk import SCENARIOS, Outcome, Scenario
from protocol_audit.simulations.report.claims import Claim, is_lower, points, shows_hallmark
from protocol_audit.tuning.curve import Curve
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.picks import PICKS, Pick, Ties

_FIXED: dict[Scenario, str] = {"hold-out": "a hold-out set", "cross-validation": "cross-validation"}


def claims(outcome: Outcome) -> list[Claim]:
    hold_out, folds, fresh = (outcome.scenarios[name] for name in SCENARIOS)
    return [
        *(
            shows_hallmark(
                f"With {words}, fitness falls while true error turns up",
                outcome.scenarios[name].curve,
                "generation",
            )
            for name, words in _FIXED.items()
        ),
        _delays(folds.curve, hold_out.curve),
        _beats_hold_out("fittest", folds.last("fittest"), hold_out.last("fittest")),
        _does_not_overfit(fresh.curve),
        *claims_on_final_selection(outcome, "earlier"),
    ]


def claims_on_final_selection(outcome: Outcome, ties: Ties) -> list[Claim]:
    def last(name: Scenario, pick: Pick) -> Floats:
        return outcome.scenarios[name].last(pick, ties)

    return [
        *(
            _beats_hold_out(pick, last("cross-validation", pick), last("hold-out", pick))
            for pick in list(PICKS)[1:]
        ),
        *(
            is_lower(
                f"With {words}, choosing among generations' best beats choosing among all (p < 0.001)",
                last(name, "among_leaders"),
                last(name, "among_all"),
                alpha=0.001,
            )
            for name, words in _FIXED.items()
        ),
        is_lower(
            "With fresh data, the fittest beats final selection",
            last("fresh", "fittest"),
            min(last("fresh", "among_leaders"), last("fresh", "among_all"), key=np.median),
        ),
        is_lower(
            "With fresh data, choosing among generations' best still beats choosing among all",
            last("fresh", "among_leaders"),
            last("fresh", "among_all"),
        ),
    ]


def _beats_hold_out(pick: Pick, folds: Floats, hold_out: Floats) -> Claim:
    return is_lower(f"Cross-validation beats hold-out, picking by {PICKS[pick]}", folds, hold_out)


def _delays(folds: Curve, hold_out: Curve) -> Claim:
    test = smaller_median(hold_out.test.argmin(axis=1), folds.test.argmin(axis=1))
    evidence = (
        f"a trial's true error is lowest in generation {test.second:g} against {test.first:g} (medians), "
        f"rank-sum p = {test.p:.2g}"
    )
    return Claim("Cross-validation delays over-fitting", test.holds, evidence)


def _does_not_overfit(curve: Curve) -> Claim:
    turn = curve.turn()
    evidence = f"mean true error is lowest in generation {turn.best}, and ends higher by {points(turn.lost)}"
    return Claim("With fresh data in each generation, there is no over-fitting", not turn.overfits, evidence)
