"""The BenchExec tool-info module. Name it in a benchmark as `tool="invgen.export.toolinfo"`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from benchexec import result
from benchexec.tools.template import BaseTool2, UnsupportedFeatureException

from invgen.report import status

_VIOLATIONS = {
    "deref": result.RESULT_FALSE_DEREF,
    "free": result.RESULT_FALSE_FREE,
    "leak": result.RESULT_FALSE_MEMTRACK,
}
_MEMORY_BUG = re.compile(rf": error: .* \[({'|'.join(_VIOLATIONS)})\]$")
_REACHED = ": error: `reach_error` is reached [assert]"
_MODELS = {"LP64": "-m64", "ILP32": "-m32"}


class Tool(BaseTool2):
    """invgen, for the properties valid-memsafety and unreach-call."""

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
        wanted = Path(task.property_file).read_text() if task.property_file else "valid-deref"
        if "valid-deref" not in wanted and "call(reach_error())" not in wanted:
            raise UnsupportedFeatureException("invgen checks only valid-memsafety and unreach-call")
        defaults = ["--malloc-never-fails", "--property", "memory" if "valid-deref" in wanted else "all"]
        defaults += ["--timeout", str(rlimits.cputime)] if rlimits.cputime else []
        defaults += [_MODELS[model]] if model else []
        defaults += ["--emit", "witness", "-o", "witness.yml"]
        return [executable, "infer", *defaults, *options, task.single_input_file]

    def determine_result(self, run: Any) -> str:
        """No other bug says whether `reach_error` is called, so for that property it is no answer."""
        if run.exit_code.value == status.SAFE:
            return str(result.RESULT_TRUE_PROP)
        if run.exit_code.value not in (status.BUG, status.UNDECIDED):
            return str(result.RESULT_ERROR)
        for line in run.output if run.exit_code.value == status.BUG else ():
            if "all" in run.cmdline and line.endswith(_REACHED):
                return str(result.RESULT_FALSE_REACH)
            if "all" not in run.cmdline and (found := _MEMORY_BUG.search(line)):
                return str(_VIOLATIONS[found[1]])
        return str(result.RESULT_UNKNOWN)
