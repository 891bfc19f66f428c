"""`invgen infer` and `invgen check`."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from invgen.cli import options
from invgen.cli.output import check_output, complain, deliver, is_terminal, line_width, wants_colour
from invgen.report.status import exit_status, regression_status

if TYPE_CHECKING:
    from invgen.project.analysis import Command

_paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
_format = options.report_format("text", "json", "sarif", "html")
_emit = click.option(
    "--emit",
    "target",
    type=click.Choice(["c", "verifast", "viper", "smtlib", "witness", "driver", "formulas"]),
    help="Write a file for another tool, in place of the report.",
)
_formulas = click.option("--formulas", is_flag=True, help="Show every contract and invariant, however many.")
_baseline = click.option(
    "--baseline", metavar="REPORT.json", help="Fail only for what is worse than in this earlier JSON report."
)
_in_place = click.option("--in-place", is_flag=True, help="With --emit c: replace each input.")
_output = click.option(
    "-o", "--output", metavar="PATH", help="Write here, not to stdout. With --emit it may be a folder, DIR/."
)


@click.command(cls=options.CompilerCommand)
@_paths
@options.program
@options.model
@_format
@_formulas
@_baseline
@_emit
@_output
@_in_place
@click.option("--replace-stale", is_flag=True, help="With --emit c: write again the annotations that fail.")
@options.execution
def infer(**given: Any) -> None:
    """Infer invariants and prove them, or show a failing run.

    Each PATH is a C file, a folder of them or a compile_commands.json.
    """
    _verify("infer", **given)


@click.command(cls=options.CompilerCommand)
@_paths
@options.program
@_format
@_formulas
@_baseline
@_emit
@_output
@_in_place
@options.execution
def check(**given: Any) -> None:
    """Check the annotations written in the source.

    Nothing is inferred and no model is loaded. Each PATH is a C file, a folder of them or a
    compile_commands.json.
    """
    _verify("check", **given)


def _verify(
    command: Command,
    paths: tuple[str, ...],
    form: str,
    target: str | None,
    output: str | None,
    in_place: bool,
    formulas: bool,
    baseline: str | None,
    cache: Any,
    no_cache: bool,
    replace_stale: bool = False,
    **given: Any,
) -> None:
    from invgen import api
    from invgen.project import planning, runner, sources
    from invgen.project.shelf import Shelf

    if in_place and (target != "c" or output):
        raise click.UsageError("--in-place goes with --emit c, and without -o")
    if replace_stale and target != "c":
        raise click.UsageError("--replace-stale goes with --emit c")
    if target:
        from invgen.cli.emit import emit

        if form != "text" or given["scheduler"] or baseline is not None:
            raise click.UsageError("--emit goes with none of --format, --baseline and --scheduler")
        settings, _ = api.configure(given)
        jobs = planning.plan(command, paths, settings, Shelf(settings.timeout)).jobs
        sys.exit(emit(target, jobs, output, in_place, replace_stale))
    if output:
        files = (source.path for source in sources.find([*paths, *given["units"]]))
        check_output(output, [*paths, *files, baseline or ""])
    if cache is None and any(map(sources.is_collection, paths)):
        from invgen.project.cache import default_folder

        cache = default_folder()
    given |= {
        "cache": None if no_cache else cache,
        "progress": is_terminal(sys.stderr),
        "pictures": form == "html",
    }
    comparison = None if baseline is None else api.compare(baseline, *paths, command=command, **given)
    results = comparison.results if comparison else runner.run(command, list(paths), *api.configure(given))
    for cause in dict.fromkeys(result.reason for result in results if result.verdict == "error"):
        complain(cause or "")
    layout = {"colour": wants_colour(output), "width": line_width(output), "formulas": formulas}
    render = import_module(f"invgen.report.{form}").render
    deliver([render(results, comparison, **(layout if form == "text" else {}))], output)
    if comparison and (form != "text" or output not in (None, "-")):
        from invgen.report.text import changes

        click.echo(changes(comparison), err=True, nl=False)
    sys.exit(regression_status(comparison) if comparison else exit_status(results))
