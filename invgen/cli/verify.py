"""`invgen infer` and `invgen check`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from invgen.cli import options
from invgen.cli.output import check_output, complain, deliver, wants_colour
from invgen.report.status import exit_status
from invgen.results import Result

_paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
_format = options.report_format("text", "json", "sarif")


@click.command(cls=options.CompilerCommand)
@_paths
@options.program
@options.model
@_format
@options.output
@options.execution
def infer(**given: Any) -> None:
    """Infer invariants and prove them, or show a failing run.

    Each PATH is a C file, a folder of them or a compile_commands.json.
    """
    from invgen import api

    _verify(api.infer, **given)


@click.command(cls=options.CompilerCommand)
@_paths
@options.program
@_format
@options.output
@options.execution
def check(**given: Any) -> None:
    """Check the annotations written in the source.

    Nothing is inferred and no model is loaded. Each PATH is a C file, a folder of them or a
    compile_commands.json.
    """
    from invgen import api

    _verify(api.check, **given)


def _verify(
    analyse: Callable[..., list[Result]],
    paths: tuple[str, ...],
    form: str,
    output: str | None,
    cache: Any,
    no_cache: bool,
    **given: Any,
) -> None:
    from invgen.project import sources

    if output:
        check_output(
            output, [*paths, *given["units"], *(source.path for source in sources.find(list(paths)))]
        )
    if cache is None and any(map(sources.is_collection, paths)):
        from invgen.project.cache import default_folder

        cache = default_folder()
    results = analyse(*paths, cache=None if no_cache else cache, progress=sys.stderr.isatty(), **given)
    for cause in dict.fromkeys(result.reason for result in results if result.verdict == "error"):
        complain(cause or "")
    deliver([_render(results, form, wants_colour(output))], output)
    sys.exit(exit_status(results))


def _render(results: Sequence[Result], form: str, colour: bool) -> str:
    from invgen.report import json, sarif, text

    if form == "text":
        return text.render(results, colour)
    return json.render(results) if form == "json" else sarif.render(results)
