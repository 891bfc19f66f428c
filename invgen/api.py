"""The Python interface: the commands `infer` and `check` as functions."""

from __future__ import annotations

import os
from typing import Any

from invgen.errors import InputError
from invgen.project.analysis import Command
from invgen.project.planning import plan
from invgen.project.runner import Execution, run
from invgen.project.shelf import Shelf
from invgen.results import Comparison, Result
from invgen.settings import Settings
from invgen.storage import StrPath


def infer(*paths: StrPath, **options: Any) -> list[Result]:
    """Infer and prove invariants for C files, folders or `compile_commands.json` files.

    The options are the fields of `Settings` and of `Execution`. There is one result for each entry
    point, in order. A file that cannot be read gives a result with the verdict `error`.
    """
    return _analyse("infer", paths, options)


def check(*paths: StrPath, **options: Any) -> list[Result]:
    """Like `infer`, but prove only the annotations that the source holds."""
    return _analyse("check", paths, options)


def compare(baseline: StrPath, *paths: StrPath, command: Command = "infer", **options: Any) -> Comparison:
    """Like `infer` or `check`, and say what has changed since the JSON report `baseline`."""
    from invgen.baseline import changes, stored

    if command not in ("infer", "check"):
        raise InputError("the command must be `infer` or `check`")
    earlier, names = stored.read(baseline), [os.fspath(path) for path in paths]
    settings, execution = configure(options)
    results = run(command, names, settings, execution)
    jobs = plan(command, names, settings, Shelf(settings.timeout)).jobs
    return changes.compare(os.fspath(baseline), earlier, results, jobs)


def _analyse(command: Command, paths: tuple[StrPath, ...], options: dict[str, Any]) -> list[Result]:
    return run(command, [os.fspath(path) for path in paths], *configure(options))


def configure(options: dict[str, Any]) -> tuple[Settings, Execution]:
    execution = Execution(**{name: options.pop(name) for name in Execution._fields if name in options})
    for name in ("cpp_flags", "units", "functions"):
        value = options.get(name, ())
        options[name] = tuple(map(os.fspath, [value] if isinstance(value, str | os.PathLike) else value))
    if options.get("model") is not None:
        options["model"] = os.fspath(options["model"])
    settings = Settings(**options)
    if settings.property not in ("memory", "all"):
        raise InputError("the property must be `memory` or `all`")
    if settings.leaks not in ("lost", "unfreed", "ignore"):
        raise InputError("`leaks` must be `lost`, `unfreed` or `ignore`")
    if not 0 < settings.timeout <= 1e6:
        raise InputError("the timeout must be more than 0 and at most 1,000,000 seconds")
    if execution.jobs is not None and execution.jobs < 1:
        raise InputError("the number of jobs must be at least 1")
    return settings, execution
