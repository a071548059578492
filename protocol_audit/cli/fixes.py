"""Turns a refusal into whole commands that can be pasted."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import click

from protocol_audit.errors import AuditError, Fix, NeedsFlags

Attempt = Callable[[list[str]], str | None]
"""Tries the command with these arguments, writes nothing, and raises what it would raise. It may return a
sentence that says how the input was read."""

MOST_OFFERS, MOST_ATTEMPTS = 8, 60
"""Beyond so many offers, each further fix is completed by the likeliest answers only."""

_ONE_WILL_DO = ("--missing", "--test")
"""Answers that are a matter of choice, so that the first will do where they only complete a command."""


def with_commands(refusal: NeedsFlags, attempt: Attempt) -> AuditError:
    """The refusal with a command for each of its fixes. Only commands that were tried, and work, are printed.

    One fix may only lead to the next question. So each is completed by the answers to what follows, all of
    whose conditions are stated above the command.
    """
    context = click.get_current_context()
    name, *arguments = context.meta["arguments"]
    search = _Search(name, context.command, attempt)
    for fix in refusal.fixes:
        search.follow([fix], arguments)
    if not search.offers:
        obstacles = [f"No flag settles that, because of this: {error}" for error in search.errors[:1]]
        return AuditError("\n\n".join([refusal.problem, *obstacles])) if obstacles else refusal
    paragraphs = [refusal.problem, *search.offers]
    if search.is_cut_short and (flags := shlex.join(refusal.fixes[0].flags)):
        paragraphs.append(f"If none fits, answer this question alone, as with {flags}, to be asked the next.")
    return AuditError("\n\n".join(paragraphs))


@dataclass
class _Search:
    """The commands that have been found to work, and the errors that others ended in."""

    name: str
    command: click.Command
    attempt: Attempt
    offers: list[str] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)
    is_cut_short: bool = False
    n_attempts: int = 0

    def follow(self, fixes: list[Fix], arguments: list[str]) -> None:
        """Apply the last of these fixes, and offer the commands that it leads to."""
        self.n_attempts += 1
        arguments = _apply(fixes[-1], arguments, self.command)
        try:
            reading = self.attempt(arguments)
        except NeedsFlags as question:
            self._answer(question, fixes, arguments)
        except (AuditError, click.UsageError) as error:
            self.errors.append(error)
        else:
            lines = [_heading(fixes), shlex.join(["protocol-audit", self.name, *arguments]), reading]
            self.offers.append("\n  ".join(filter(None, lines)))

    def _answer(self, question: NeedsFlags, fixes: list[Fix], arguments: list[str]) -> None:
        n_before = len(self.offers)
        for fix in question.fixes:
            if fix in fixes or self.n_attempts >= MOST_ATTEMPTS:
                continue
            has_room = len(self.offers) < MOST_OFFERS and not {*fix.flags} & {*_ONE_WILL_DO}
            # Neither direction is the likelier, and the wrong one would turn the ranking upside down.
            if len(self.offers) == n_before or has_room or "--lower-is-better" in fix.flags:
                self.follow([*fixes, fix], arguments)
            else:
                self.is_cut_short = True


def _apply(fix: Fix, arguments: Sequence[str], command: click.Command) -> list[str]:
    options = {name: p for p in command.params if isinstance(p, click.Option) for name in p.opts}
    replaced = {*fix.without, *(word for word in fix.flags if word in options and not options[word].multiple)}
    kept: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            return [*kept, *fix.flags, word, *words]
        takes_next = word in options and not options[word].is_flag
        typed = [word, next(words)] if takes_next else [word]
        if word.partition("=")[0] not in replaced:
            kept += typed
    return [*kept, *fix.flags]


def _heading(fixes: list[Fix]) -> str:
    conditions = ", and ".join(fix.when for fix in fixes if fix.when)
    effects = " and ".join(fix.effect for fix in fixes if fix.effect)
    if conditions:
        return f"If {conditions}, this {effects}:" if effects else f"If {conditions}:"
    return f"This {effects or 'works'}:"
