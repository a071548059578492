"""The command line. Commands import the scientific stack only once they run."""

from typing import Any

import click

from protocol_audit import __version__
from protocol_audit.errors import AuditError


class CouldNotRun(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Turns expected failures into one message and exit status 2, since 1 means a finding."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AuditError, OSError) as error:
            raise CouldNotRun(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="protocol-audit")
def main() -> None:
    """Tell whether a result is real or was made by the way it was evaluated."""
