"""The statements of a failing sequence of calls, as a driver runs them."""

from __future__ import annotations

import re
from typing import NamedTuple

from invgen.results import Bug

_WORD = re.compile(
    r'"(?:\\.|[^"\\])*"|\b(?:(calloc|strcpy)\(|(malloc|calloc|realloc|any_callback|same_pointer)\b(?!\()|(NULL)\b)'
)
DEFINITIONS = (
    '#pragma GCC diagnostic ignored "-Wincompatible-pointer-types"',
    "/* The client's own blocks are not among the allocations that are counted. */",
    "INVGEN_USES(void *, __interceptor_calloc, (__SIZE_TYPE__, __SIZE_TYPE__));",
    "#define invgen_own_calloc invgen___interceptor_calloc",
    "#define invgen_own_strcpy __builtin_strcpy",
    "static void *invgen_given_malloc(__SIZE_TYPE__ size) { return __builtin_malloc(size); }",
    "static void *invgen_given_calloc(__SIZE_TYPE__ n, __SIZE_TYPE__ size) { return __builtin_calloc(n, size); }",
    "static void *invgen_given_realloc(void *old, __SIZE_TYPE__ size) { return __builtin_realloc(old, size); }",
    "static void *invgen_given_same_pointer(void *pointer) { return pointer; }",
    "static long long invgen_given_any_callback() { return invgen_input(); }",
)


class Sequence(NamedTuple):
    lines: list[str]
    kept: int = 0


def sequence(bug: Bug) -> Sequence:
    """Leaks are looked for while the client's variables still exist."""
    return Sequence([*(_WORD.sub(_native, line) for line in bug.calls), "invgen_stop();"])


def _native(found: re.Match[str]) -> str:
    if found[1]:
        return f"invgen_own_{found[1]}("
    return f"(void *)invgen_given_{found[2]}" if found[2] else "(void *)0" if found[3] else found[0]
