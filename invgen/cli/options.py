"""The options that several commands share."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from typing import Any

import click

from invgen.c.read import flags
from invgen.settings import NO_MODEL

Decorator = Callable[[Any], Any]

_FLAGS = {
    "-I DIR": "Search this folder for headers.",
    "-D X[=V]": "Define a macro.",
    "-U X": "Undefine a macro.",
    "-include FILE": "Read this header first.",
    "-m32, -std=X, -O2, -f...": "Other flags of the compiler. All are passed on in their order.",
}
_WITH_VALUE = ("-D", "-U", "-target", "-arch", *flags.PATHS)
_ALONE = re.compile(r"-(?:[fmO]|W[\w,]|std=|-target=|-?specs=).*|-(?:pthread|ansi|nostdinc|g\w*)")


class CompilerCommand(click.Command):
    """Takes a C compiler's flags, and passes them on in their order as `cpp_flags`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        with formatter.section("Compiler flags"):
            formatter.write_dl(list(_FLAGS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {name for param in self.params if not getattr(param, "is_flag", True) for name in param.opts}
        own: list[str] = []
        passed: list[str] = []
        rest = iter(args)
        for arg in rest:
            if arg in valued or arg == "--":
                own += [arg, *itertools.islice(rest, None if arg == "--" else 1)]
            elif arg in _WITH_VALUE:
                if (value := next(rest, None)) is None:
                    raise click.BadOptionUsage(arg, f"Option '{arg}' requires an argument.", ctx)
                passed += arg, value
            elif name := next((name for name in _WITH_VALUE if arg.startswith(name)), None):
                passed += name, arg.removeprefix(name).removeprefix("=" * name.startswith("--"))
            else:
                (passed if _ALONE.fullmatch(arg) else own).append(arg)
        left = super().parse_args(ctx, own)
        ctx.params["cpp_flags"] = tuple(passed)
        return left


class _ModelPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value == NO_MODEL else super().convert(value, param, ctx)


def _all(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def report_format(*formats: str) -> Decorator:
    return click.option(
        "--format",
        "form",
        type=click.Choice(formats),
        default=formats[0],
        show_default=True,
        help="Of the output.",
    )


def timeout(unit: str) -> Decorator:
    return click.option(
        "--timeout",
        type=click.FloatRange(0, 1e6, min_open=True),
        default=60.0,
        show_default=True,
        metavar="SECONDS",
        help=f"For each {unit}.",
    )


output = click.option(
    "-o", "--output", type=click.Path(dir_okay=False), metavar="PATH", help="Write here, not to stdout."
)
seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="For every random choice."
)
model = click.option(
    "--model",
    type=_ModelPath(exists=True, dir_okay=False),
    metavar="MODEL",
    help="A model from `invgen train`, in place of the shipped one; `none` uses no network.",
)
program = _all(
    click.option("--cc", metavar="COMPILER", help="The C compiler. Default: $CC, or else cc."),
    click.option(
        "--with",
        "units",
        multiple=True,
        metavar="PATH",
        help="More of the project, which is linked and gets no verdicts; repeatable.",
    ),
    click.option(
        "--function",
        "functions",
        multiple=True,
        metavar="NAME",
        help="Analyse this function on its own; repeatable. Default: main, or else every function.",
    ),
    click.option("--requires", metavar="FORMULA", help="The precondition of that function."),
    click.option("--malloc-never-fails", is_flag=True, help="Assume that allocation succeeds."),
    click.option(
        "--property",
        type=click.Choice(["memory", "all"]),
        default="all",
        show_default=True,
        help="`all` also proves assertions; under `memory` a failed one ends the run.",
    ),
    click.option(
        "--leaks",
        type=click.Choice(["lost", "unfreed", "ignore"]),
        default="lost",
        show_default=True,
        help="`unfreed` also counts the blocks that are still allocated when the program ends.",
    ),
    timeout("entry point"),
    seed,
)
execution = _all(
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Local processes. Default: one a core.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option(
        "--cache",
        type=click.Path(file_okay=False),
        metavar="DIR",
        help="Keep results here. Folders and compilation databases use ~/.cache/invgen by default.",
    ),
    click.option("--no-cache", is_flag=True, help="Neither read nor keep results."),
    click.option(
        "--recheck", is_flag=True, help="Reuse a stored `safe` only after checking its certificate."
    ),
)
