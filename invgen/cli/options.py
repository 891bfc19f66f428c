"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]

_PREPROCESSOR = {
    "include_dir": ("-I", "DIR", "Search this folder for headers."),
    "define": ("-D", "X[=V]", "Define a macro."),
    "undefine": ("-U", "X", "Undefine a macro."),
    "include": ("-include", "FILE", "Read this header first."),
}


class CompilerCommand(click.Command):
    """Takes a C compiler's preprocessor flags, and passes them on in their order as `cpp_flags`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params[:0] = [
            click.Option([flag, name], multiple=True, metavar=metavar, help=text)
            for name, (flag, metavar, text) in _PREPROCESSOR.items()
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        args = [part for arg in args[:end] for part in _unjoined(arg)] + args[end:]
        rest = super().parse_args(ctx, list(args))
        _, _, order = self.make_parser(ctx).parse_args(args)
        values = {name: iter(ctx.params.pop(name)) for name in _PREPROCESSOR}
        names = [param.name for param in order if param.name and param.name in values]
        ctx.params["cpp_flags"] = tuple(
            part for name in names for part in (_PREPROCESSOR[name][0], next(values[name]))
        )
        return rest


def _unjoined(arg: str) -> list[str]:
    file = arg.removeprefix("-include")
    return ["-include", file] if file and file != arg else [arg]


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
    type=click.Path(exists=True, dir_okay=False),
    metavar="MODEL",
    help="A model from `invgen train`, in place of the shipped one.",
)
program = _all(
    click.option(
        "--with",
        "units",
        multiple=True,
        metavar="FILE.c",
        help="Another file of the same program; repeatable.",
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
)
