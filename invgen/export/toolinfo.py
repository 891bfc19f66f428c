"""The BenchExec tool-info module. Name it in a benchmark as `tool="invgen.export.toolinfo"`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from benchexec import result
from benchexec.tools.template import BaseTool2, UnsupportedFeatureException

from invgen.report import status


class _Property(NamedTuple):
    options: tuple[str, ...]
    answers: dict[str, str]
    """By how the line of an error ends. No other bug says whether the property holds."""


_PROPERTIES = {
    "valid-deref": _Property(
        ("--property", "memory", "--leaks", "lost"),
        {
            "[deref]": result.RESULT_FALSE_DEREF,
            "[free]": result.RESULT_FALSE_FREE,
            "[leak]": result.RESULT_FALSE_MEMTRACK,
        },
    ),
    "valid-memcleanup": _Property(
        ("--property", "memory", "--leaks", "unfreed"), {"[leak]": result.RESULT_FALSE_MEMCLEANUP}
    ),
    "call(reach_error())": _Property(
        ("--property", "all", "--leaks", "ignore"),
        {"`reach_error` is reached [assert]": result.RESULT_FALSE_REACH},
    ),
}
"""By what a property file holds."""
_MODELS = {"LP64": "-m64", "ILP32": "-m32"}


class Tool(BaseTool2):
    """invgen, for the properties valid-memsafety, valid-memcleanup and unreach-call."""

    def executable(self, tool_locator: Any) -> str:
        return str(tool_locator.find_executable("invgen"))

    def name(self) -> str:
        return "invgen"

    def version(self, executable: str) -> str:
        return str(self._version_from_tool(executable, line_prefix="invgen, version"))

    def cmdline(self, executable: str, options: list[str], task: Any, rlimits: Any) -> list[str]:
        model = (task.options or {}).get("data_model")
        if model not in (None, *_MODELS):
            raise UnsupportedFeatureException("invgen models only the data models ILP32 and LP64")
        # BenchExec's own test of a module names a file that does not exist.
        is_given = task.property_file and Path(task.property_file).is_file()
        text = Path(task.property_file).read_text() if is_given else "valid-deref"
        wanted = next((item for key, item in _PROPERTIES.items() if key in text), None)
        if wanted is None:
            raise UnsupportedFeatureException(
                "invgen checks only valid-memsafety, valid-memcleanup and unreach-call"
            )
        first, *others = task.input_files
        defaults = [*wanted.options, "--malloc-never-fails", "--function", "main"]
        defaults += ["--timeout", str(rlimits.cputime)] if rlimits.cputime else []
        defaults += [_MODELS[model]] if model else []
        defaults += [word for file in others for word in ("--with", file)]
        return [executable, "infer", *defaults, "--emit", "witness", "-o", "witness.yml", *options, first]

    def determine_result(self, run: Any) -> str:
        if run.exit_code.value == status.SAFE:
            return str(result.RESULT_TRUE_PROP)
        if run.exit_code.value not in (status.BUG, status.UNDECIDED):
            return str(result.RESULT_ERROR)
        leaks = run.cmdline[run.cmdline.index("--leaks") + 1]
        answers = next(item.answers for item in _PROPERTIES.values() if leaks in item.options)
        errors = [line for line in run.output if ": error: " in line and run.exit_code.value == status.BUG]
        found = (answer for line in errors for ending, answer in answers.items() if line.endswith(ending))
        return str(next(found, result.RESULT_UNKNOWN))
