"""The command line. Each command parses its options, calls one library function and prints the outcome."""

from __future__ import annotations

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from invgen import __version__
from invgen.cli.output import complain
from invgen.errors import InputError
from invgen.report import status

_COMMANDS = {
    "infer": "verify",
    "check": "verify",
    "trace": "heaps",
    "predict": "heaps",
    "entail": "entail",
    "generate": "model",
    "train": "model",
    "evaluate": "model",
    "study": "study",
}
"""The module of each."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"invgen.cli.{_COMMANDS[name]}"), name) if name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        """Give every way of ending its own status; click would use 1, which here means a bug."""
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            click.echo("invgen: interrupted", err=True)
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)
        except InputError as problem:
            complain(str(problem))
            ctx.exit(status.BAD_INPUT)
        except Exception as problem:
            from invgen.project.faults import describe

            complain(describe(problem))
            ctx.exit(status.FAULT)
        finally:
            signal.signal(signal.SIGTERM, previous)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="invgen")
def main() -> None:
    """Infer and prove separation-logic invariants for C code that uses linked structures.

    Exit status: 0 everything is safe, 1 a bug was found, 2 bad usage or unreadable input, 3 undecided,
    4 a fault in invgen.
    """
