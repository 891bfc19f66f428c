"""Results go to stdout or to a file, and everything else to stderr."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from invgen.errors import InputError
from invgen.report.terminal import WIDTH, printable
from invgen.storage import check_writable, writing


def complain(cause: str) -> None:
    click.echo(f"invgen: error: {printable(cause)}", err=True)


def say(line: str) -> None:
    deliver([printable(line) + "\n"], None)


def deliver(pieces: Iterable[str], output: str | None) -> None:
    if output not in (None, "-"):
        with writing(output or "") as stream:
            stream.writelines(pieces)
        return
    with standard_output() as stream:
        encoding = stream.encoding
        stream.writelines(piece.encode(encoding, "backslashreplace").decode(encoding) for piece in pieces)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    if sys.stdout is None:
        raise InputError("standard output cannot be written: it is closed")
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as problem:
        raise InputError(f"standard output cannot be written: {problem.strerror}") from None


def check_output(output: str | None, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, an output that would replace an input or that has no folder."""
    if output is None or output == "-":
        return
    if os.path.isdir(output):
        raise InputError(f"{output}: cannot be written: it is a folder")
    if not os.path.isdir(os.path.dirname(output) or "."):
        raise InputError(f"{output}: cannot be written: there is no such folder")
    if os.path.isfile(output) and any(os.path.exists(p) and os.path.samefile(p, output) for p in inputs):
        raise InputError(f"{output}: is an input, and the output would replace it")
    check_writable(output)


def wants_colour(output: str | None) -> bool:
    return output is None and is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")


def line_width(output: str | None) -> int:
    """That of the terminal, or `$COLUMNS`. A file gets the same wherever it is written."""
    return max(40, shutil.get_terminal_size((WIDTH, 0)).columns) if output in (None, "-") else WIDTH


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()
