"""The command line. Commands import the scientific stack only once they run."""

import atexit
import codecs
import gc
import io
import sys
import traceback
from typing import Any

import click

from protocol_audit import __version__
from protocol_audit.cli.check import check
from protocol_audit.cli.compare import compare
from protocol_audit.cli.report import report
from protocol_audit.cli.review import review
from protocol_audit.cli.run import run
from protocol_audit.cli.simulate import simulate
from protocol_audit.cli.tuning import tuning
from protocol_audit.errors import AuditError

_ASCII_FALLBACK = "protocol-audit"
_ASCII_SIGNS = {
    "−": "-",
    "–": "-",
    "—": "-",
    "±": "+/-",
    "×": "x",
    "≤": "<=",
    "≥": ">=",
    "α": "alpha",
    "²": "2",
}


def _ascii_fallback(error: UnicodeError) -> tuple[str, int]:
    """Stand-ins for what a narrow encoding lacks, as when Windows redirects output in cp1252."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(str.maketrans(_ASCII_SIGNS))
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(_ASCII_FALLBACK, _ascii_fallback)


class CouldNotRun(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Turns every failure into one message and exit status 2, since 1 means a finding."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors=_ASCII_FALLBACK)
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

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
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            traceback.print_exc()
            raise CouldNotRun(
                "This is a bug in protocol-audit. Please report it with the lines above."
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="protocol-audit")
def main() -> None:
    """Tell whether a result is real or was made by the way it was evaluated.

    \b
    Example:
      protocol-audit run --data rows.csv --target y --learner forest --protocol all
    """
    # The collector would rescan pandas and matplotlib as they load, and again at exit: slow for a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


main.add_command(run)
main.add_command(compare)
main.add_command(check)
main.add_command(review)
main.add_command(report)
main.add_command(tuning)
main.add_command(simulate)
