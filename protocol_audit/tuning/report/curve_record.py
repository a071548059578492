"""The numbers behind the curves, for `report.json`."""

from typing import Any

from protocol_audit.tuning.curve import Curve, Turn
from protocol_audit.tuning.estimates import Band
from protocol_audit.tuning.profiles import Contest, Profile
from protocol_audit.tuning.report.common import estimate_record


def turn_record(turn: Turn) -> dict[str, Any]:
    return {
        "enough": turn.enough,
        "best": turn.best,
        "gained": estimate_record(turn.gained),
        "lost": estimate_record(turn.lost),
    }


def curve_record(curve: Curve) -> dict[str, Any]:
    turn = curve.turn()
    return {
        "overfits": turn.overfits,
        **turn_record(turn),
        "selection_metric": curve.selection_scale.name,
        "evaluations": curve.budgets,
        "selection": _band(Band.of_mean(curve.selection)),
        "test": _band(Band.of_mean(curve.test)),
    }


def profile_record(profile: Profile) -> dict[str, Any]:
    curve, conservative = profile.curve, profile.conservative
    return {
        "method": profile.method,
        "dataset": profile.dataset,
        "runs": profile.runs,
        "optimism": estimate_record(curve.optimism()),
        **curve_record(curve),
        "overfits": profile.overfits,
        "conservative": {
            "lost": estimate_record(conservative.turn.lost),
            "optimism": estimate_record(conservative.curve.optimism()),
        },
        "picks": {
            pick: {"gain": estimate_record(profile.gain_from(pick)), "test": scores.mean(axis=0)}
            for pick, scores in profile.picks.items()
        },
    }


def contest_record(contest: Contest) -> dict[str, Any]:
    race = contest.race
    return {
        "first": contest.first.method,
        "second": contest.second.method,
        "dataset": contest.first.dataset,
        "depends_on_budget": contest.conservative.order_depends_on_budget,
        "means_cross": race.means_cross,
        "evaluations": race.budgets,
        "lead": _band(race.lead),
        "conservative": {"lead": _band(contest.conservative.lead)},
    }


def _band(band: Band) -> dict[str, Any]:
    return {"mean": band.centre, "low": band.low, "high": band.high}
