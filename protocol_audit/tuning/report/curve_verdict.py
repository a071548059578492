"""What the over-fitting curves say, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from protocol_audit.findings import Finding
from protocol_audit.report.wording import count, listed, number
from protocol_audit.tuning.picks import PICKS, Indices
from protocol_audit.tuning.profiles import Contest, Profile
from protocol_audit.tuning.report.common import amount, negated, score_text, scored, unit
from protocol_audit.tuning.searched import OBJECTIVE

MOST_REMARKS = 2
"""Sentences below the table of several curves. The folded sections hold them all."""


def leading(profiles: Sequence[Profile]) -> list[Profile]:
    """The profiles that the verdict speaks of: the pooled ones, where there are any."""
    return [profile for profile in profiles if profile.dataset is None] or list(profiles)


def on_profile(profile: Profile, profiles: Sequence[Profile]) -> str:
    """All that can be said of one curve."""
    turn = [_on_overfitting(profile), *_on_turn(profile), *_on_data_sets(profile, profiles)]
    return " ".join([*turn, _on_optimism(profile), *_on_picks(profile)])


def verdict(profiles: Sequence[Profile], contests: Sequence[Contest]) -> list[str]:
    """One curve is told in sentences. Of several, the table gives the figures."""
    shown = leading(profiles)
    if len(shown) == 1:
        turn = [*_on_turn(shown[0]), *_on_data_sets(shown[0], profiles)]
        return [_on_overfitting(shown[0]), " ".join(turn), _on_optimism(shown[0])]
    # An order that does depend on the budget is a warning.
    orders = [
        on_order(contest)
        for contest in contests
        if contest.first in shown and not contest.race.order_depends_on_budget
    ]
    losses = [text for profile in shown for text in _on_data_sets(profile, profiles)]
    return [_on_several(shown), *[*losses, *orders][:MOST_REMARKS]]


def next_step(profiles: Sequence[Profile]) -> str:
    shown = leading(profiles)
    for profile in shown:
        if profile.picks and profile.gain_from("among_leaders").is_positive:
            return f"For {_subject(profile)}: {' '.join(_on_picks(profile))}"
    for profile in shown:
        if profile.overfits:
            return f"Try a budget of {count(profile.turn.enough, 'evaluation')} for {_subject(profile)}."
    if any(profile.runs == 1 for profile in shown):
        return "Try more splits or data sets, to tell whether the loss is real."
    return "Report the nested score, never the search's own: protocol-audit run --protocol internal"


def warnings(profiles: Sequence[Profile], contests: Sequence[Contest]) -> list[str]:
    """What the verdict does not say already. A search's own warning is told once for all data sets."""
    datasets: dict[tuple[str, str], list[str]] = {}
    for profile in profiles:
        for warning in profile.warnings:
            datasets.setdefault((profile.method, warning), []).append(str(profile.dataset))
    return [
        *(on_order(contest) for contest in contests if contest.race.order_depends_on_budget),
        *(f"{method} on {listed(names)}: {warning}" for (method, warning), names in datasets.items()),
    ]


def findings(profiles: Sequence[Profile], contests: Sequence[Contest]) -> tuple[Finding, ...]:
    found = [
        Finding(
            "warning",
            " ".join([_on_overfitting(profile), *_on_turn(profile)]),
            evidence={"about": "over-fitting", "method": profile.method, "dataset": profile.dataset},
        )
        for profile in profiles
        if profile.overfits
    ]
    found += [
        Finding("warning", on_order(contest), evidence={"about": "order", "dataset": contest.first.dataset})
        for contest in contests
        if contest.race.order_depends_on_budget
    ]
    found += [
        Finding("warning", f"{_subject(profile)}. On {splits} of {profile.runs} splits: {warning}")
        for profile in profiles
        for warning, splits in profile.warnings.items()
    ]
    return tuple(found)


def place(profile: Profile) -> str:
    return f"over {profile.runs} data sets" if profile.dataset is None else f"on {profile.dataset}"


def on_order(contest: Contest) -> str:
    first, second, race = contest.first.method, contest.second.method, contest.race
    pair = f"{first} and {second} {place(contest.first)}"
    ahead = [
        f"{name} is ahead {_at(budgets, race.budgets)}"
        for name, budgets in ((first, race.first_ahead), (second, race.second_ahead))
        if budgets.size
    ]
    if race.order_depends_on_budget:
        return f"The order of {pair} depends on the budget: {', and '.join(ahead)}."
    if contest.first.runs == 1:
        return (
            f"The test scores of {pair} {'cross' if race.means_cross else 'keep their order'} in this split."
        )
    crossing = " Their means do cross." if race.means_cross else ""
    if ahead:
        never = f"{ahead[0]}, and never clearly behind"
        return f"No evidence that the order of {pair} turns round: {never}.{crossing}"
    return f"{pair} cannot be told apart at any budget.{crossing}"


def _at(budgets: Indices, every: Indices) -> str:
    if len(budgets) == len(every):
        return "at every budget"
    if len(budgets) == 1:
        return f"after {count(int(budgets[0]), 'evaluation')}"
    gaps = "" if (np.diff(budgets) == 1).all() else "at times "
    return f"{gaps}from {budgets[0]:,} to {budgets[-1]:,} evaluations"


def _subject(profile: Profile) -> str:
    return f"{profile.method} {place(profile)}"


def _on_overfitting(profile: Profile) -> str:
    if profile.runs == 1:
        return f"One split cannot tell whether {_subject(profile)} over-fits."
    if profile.overfits:
        return f"{_subject(profile)} over-fits."
    return f"No clear evidence that {_subject(profile)} over-fits."


def _on_several(profiles: Sequence[Profile]) -> str:
    if all(profile.runs == 1 for profile in profiles):
        return "One split cannot tell whether these searches over-fit."
    if found := [_subject(profile) for profile in profiles if profile.overfits]:
        return f"{listed(found)} {'over-fit' if len(found) > 1 else 'over-fits'}."
    return "No clear evidence that any of these searches over-fits."


def _on_turn(profile: Profile) -> Iterator[str]:
    curve = profile.curve
    turn, last, scale = profile.turn, int(curve.budgets[-1]), curve.test_scale
    if profile.runs == 1:
        yield (
            f"It had its best test score after {turn.best:,} of {count(last, 'evaluation')}, and lost "
            f"{amount(turn.lost, scale)} after that."
        )
        return
    gain = f"improved the test {scale.name.removesuffix(' (%)')} by {amount(turn.gained, scale)}"
    if last == 1:
        yield "It has only one candidate."
    elif turn.enough == last:
        helping = "was still helping" if turn.gained.is_positive else "may still have been helping"
        yield f"Search {helping} at the last of its {last:,} evaluations, and had {gain}."
    elif turn.enough == curve.budgets[0]:
        yield f"None of its {last:,} evaluations clearly improved on where it started."
    else:
        yield (
            f"Search stopped helping after {turn.enough:,} of {last:,} evaluations. At its best it had "
            f"{gain}."
        )
    if turn.lost.mean > 0:
        yield f"Going on from evaluation {turn.best:,}, the best, lost {amount(turn.lost, scale)}."


def _on_data_sets(profile: Profile, profiles: Sequence[Profile]) -> Iterator[str]:
    if profile.dataset is not None:
        return
    own = (each for each in profiles if each.method == profile.method and each is not profile)
    turns = {each.dataset: each.turn for each in own}
    losses = sorted(((turn.lost.mean, name) for name, turn in turns.items() if turn.overfits), reverse=True)
    if losses:
        named = listed([f"{name} ({number(lost)})" for lost, name in losses])
        yield f"Taken one by one, {profile.method} over-fits on {len(losses)} of {len(turns)}: {named}."


def _on_optimism(profile: Profile) -> str:
    curve, optimism = profile.curve, profile.curve.optimism()
    scale = curve.selection_scale
    if optimism is None or curve.retest is None:
        if scale.name == OBJECTIVE:
            return (
                "Its optimism is unknown. To measure it, tell the search which `scoring` its values are of."
            )
        return f"Its {scale.name} cannot be taken on test rows, so the optimism of that is unknown."
    both = (
        f"{scored(score_text(curve.selection[:, -1].mean()), scale)} in the search and "
        f"{score_text(curve.retest[:, -1].mean())}{'%' if unit(scale) else ''} on untouched rows"
    )
    if optimism.is_positive:
        return f"Its selection score is optimistic by {amount(optimism, scale)}: {both}."
    if optimism.is_negative:
        return f"Its selection score is pessimistic by {amount(negated(optimism), scale)}: {both}."
    return f"Its winner has {both}, an optimism of {amount(optimism, scale)}."


def _on_picks(profile: Profile) -> Iterator[str]:
    if not profile.picks:
        return
    scale, gain = profile.curve.test_scale, profile.gain_from("among_leaders")
    start = PICKS["among_leaders"].capitalize()
    if gain.is_positive:
        advice = "wrap it in FinalSelection"
        yield f"{start} does better than the search as it is, by {amount(gain, scale)}: {advice}."
    elif gain.is_negative:
        yield (
            f"{start} does worse than the search as it is, by {amount(negated(gain), scale)}: keep the "
            "search."
        )
    elif abs(gain.mean) < 1e-12:
        yield f"{start} gives the same mean test score as the search as it is."
    else:
        way = "better" if gain.mean > 0 else "worse"
        doubt = "" if profile.runs == 1 else ", which could be chance"
        yield f"{start} does {number(abs(gain.mean))}{unit(scale)} {way} than the search as it is{doubt}."
