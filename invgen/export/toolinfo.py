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
    "assert": result.RESULT_FALSE_REACH,
}
_BUG = re.compile(rf": error: .* \[({'|'.join(_VIOLATIONS)})\]$")


class Tool(BaseTool2):
    """invgen, for the properties valid-memsafety and unreach-call of LP64 programs."""

    def executable(self, tool_locator: Any) -> str:
        return str(tool_locator.find_executable("invgen"))

    def name(self) -> str:
        return "invgen"

    def version(self, executable: str) -> str:
        return str(self._version_from_tool(executable, line_prefix="invgen, version"))

    def cmdline(self, executable: str, options: list[str], task: Any, rlimits: Any) -> list[str]:
        if (task.options or {}).get("data_model", "LP64") != "LP64":
            raise UnsupportedFeatureException("invgen models only the data model LP64")
        wanted = Path(task.property_file).read_text() if task.property_file else "valid-deref"
        if "valid-deref" not in wanted and "call(reach_error())" not in wanted:
            raise UnsupportedFeatureException("invgen checks only valid-memsafety and unreach-call")
        defaults = ["--malloc-never-fails", "--property", "memory" if "valid-deref" in wanted else "all"]
        defaults += ["--timeout", str(rlimits.cputime)] if rlimits.cputime else []
        defaults += ["--emit", "witness", "-o", "witness.yml"]
        return [executable, "infer", *defaults, *options, task.single_input_file]

    def determine_result(self, run: Any) -> str:
        """A memory error says nothing about `reach_error`, so for that property it is no answer."""
        if run.exit_code.value == status.SAFE:
            return str(result.RESULT_TRUE_PROP)
        if run.exit_code.value not in (status.BUG, status.UNDECIDED):
            return str(result.RESULT_ERROR)
        kind = next((found[1] for line in run.output if (found := _BUG.search(line))), None)
        reachability = "all" in run.cmdline
        if run.exit_code.value == status.BUG and kind and (kind == "assert") == reachability:
            return str(_VIOLATIONS[kind])
        return str(result.RESULT_UNKNOWN)
