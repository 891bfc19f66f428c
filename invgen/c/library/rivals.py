"""Functions that the program defines under a name of the C library.

The compiler takes such a name for the library's function. It may compute a call itself, and may call the
program's definition where the source has no such call.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from invgen import ir
from invgen.c.symbols import Linker, Symbol, Value
from invgen.c.target import Target
from invgen.c.types import NotModelled, Pointer
from invgen.errors import Span
from invgen.ir import facts, fold

_BUILT_IN = re.compile(
    r"""(?:m|c|re)alloc | aligned_alloc | posix_memalign | free | alloca | abort | _?exit | _Exit
      | (?:l{0,2}|imax)abs | ffsl{0,2} | b(?:cmp|copy|zero) | r?index | w?mem(?:c?cpy|pcpy|move|set|r?chr|cmp)
      | st[rp]n?cpy | strn?(?:cat|cmp|casecmp|len|dup) | str(?:r?chr|str|pbrk|c?spn|ftime|tok|xfrm|to[dfl]|toul|tou?ll)
      | wcs(?:len|n?cmp|chr) | v?(?:f|s|sn)?(?:printf|scanf) | (?:f?put[cs]|putchar|fwrite|f?printf)(?:_unlocked)?
      | fopen | fread | ato(?:i|l|ll) | to(?:w?lower|w?upper|ascii) | isascii
      | isw?(?:alnum|alpha|blank|cntrl|x?digit|graph|lower|print|punct|space|upper)
      | (?: c?a?(?:sin|cos|tan)h? | atan2 | sincos | c?(?:exp|log|pow|sqrt) | exp(?:2|10|m1) | log(?:2|10|1p|b) | cbrt
          | [cf]abs | ceil | floor | trunc | l{0,2}(?:round|rint) | nearbyint | roundeven | fm(?:od|in|ax|a) | fdim
          | hypot | copysign | frexp | ldexp | modf | scalbl?n | ilogb | rem(?:ainder|quo) | next(?:after|toward)
          | erfc? | [lt]?gamma | [jy][01n] | nan | is(?:nan|inf) | finite | signbit | c(?:arg|imag|real|proj) | conj
        )[fl]?""",
    re.VERBOSE,
)
"""The library's functions of which gcc or clang knows the meaning."""
ALLOCATORS = ("malloc", "calloc", "realloc", "free")
ENDINGS = ("abort", "exit", "_exit", "_Exit")
_MOVES = ("memcpy", "memmove", "memset")
_STRINGS = (*_MOVES, "memcmp", "bcmp", "mempcpy", "memchr", "strlen", "strnlen", "strcpy", "stpcpy", "strchr")
_OUTPUT = ("puts", "putchar", "putc", "fputs", "fputc", "fwrite", "vfprintf")
_REWRITES = {
    r"v?f?printf|fputs|fwrite": _OUTPUT,
    r"v?sn?printf": ("strcpy", "memcpy"),
    r"mem(?:cpy|pcpy|move)|bcopy|st[rp]n?cpy": ("memcpy", "memmove", "strcpy"),
    r"strn?cat": ("strlen", "strcat", "strcpy", "memcpy"),
    r"strr?chr|r?index|strstr|strpbrk|strcspn": ("strlen", "strchr"),
    r"bzero": ("memset",),
    r"bcmp|strncmp": ("memcmp", "strcmp"),
}
"""What a call may become at any level of optimisation."""
_OPTIMISED_REWRITES = {
    r"v?sn?printf|mem.*|st[rp].*|b(?:cmp|copy|zero)|r?index": (*_STRINGS, "strcmp", "strncmp", "strdup"),
    r"f?put.*|v?f?printf": (*_OUTPUT, "strlen"),
    r"get(?:char|line)": ("getc", "getdelim"),
    r"ato[ilf]+": ("strtol", "strtoll", "strtod"),
    r"(?:sin|cos|tan|pow|exp.*|log.*|sqrt|floor|ceil|trunc|round|fmod)f?": (
        *(name + end for name in ("sincos", "tan", "sqrt", "cbrt", "pow", "ldexp") for end in ("", "f")),
        *(name + end for name in ("exp", "exp2", "exp10", "log", "log2", "log10") for end in ("", "f")),
        *("floorf", "ceilf", "truncf", "roundf"),
    ),
}


def optimises(target: Target) -> bool:
    return next((flag for flag in reversed(target.flags) if flag.startswith("-O")), "-O0") != "-O0"


def is_rival(target: Target, symbol: Symbol) -> bool:
    is_own = symbol.defined and not symbol.system and not symbol.static
    return is_own and bool(_BUILT_IN.fullmatch(symbol.name)) and target.knows(symbol.name)


def may_be_bypassed(target: Target, name: str, args: Sequence[Value]) -> bool:
    """Without optimisation, compilers compute only functions of numbers, and calls with a constant argument."""
    if name in ALLOCATORS:
        if optimises(target):
            raise NotModelled(f"an optimised call of the program's own `{name}` without `-fno-builtin`")
        return name in ("realloc", "free") and any(arg.expr == fold.ZERO for arg in args[:1])
    if optimises(target) or not any(isinstance(arg.type, Pointer) for arg in args):
        return name not in ENDINGS
    roots = [fold.root(arg.expr) for arg in args]
    is_fixed = (
        isinstance(root, ir.Const) or (isinstance(root, ir.Addr) and root.var[0] != "%") for root in roots
    )
    return any(is_fixed) or len(set(roots)) < len(roots) or (target.is_clang and name.startswith("mem"))


def _first_defined(linker: Linker, names: Iterable[str]) -> str | None:
    return next(filter(linker.defines, names), None)


def check_call(linker: Linker, name: str) -> None:
    """Refuses a call of the library that may turn into a call of the program."""
    target = linker.target
    tables = [_REWRITES] * target.knows(name) + [_OPTIMISED_REWRITES] * optimises(target)
    others = [other for table in tables for key in table if re.fullmatch(key, name) for other in table[key]]
    if any(flag.startswith("-static") for flag in target.flags):  # The library's own calls lead there too.
        others += (*_STRINGS, *_OUTPUT)
    if own := _first_defined(linker, (other for other in others if other != name)):
        raise NotModelled(f"`{name}`, which may become a call of the program's own `{own}`,")


def check_move(linker: Linker) -> None:
    """Any compiler, even a freestanding one, may copy or clear an object with a call."""
    if own := _first_defined(linker, _MOVES):
        raise NotModelled(
            f"copying or clearing an object, which may become a call of the program's own `{own}`,"
        )


def problem(linker: Linker, program: ir.Program) -> tuple[Span, str] | None:
    """An optimiser makes calls of loops, and finds out which function a pointer holds."""
    if not optimises(linker.target):
        return None
    for key in sorted(facts.address_taken(program)):
        if is_rival(linker.target, symbol := linker.symbols[key]):
            return symbol.span, f"a pointer to the program's own `{symbol.name}` without `-fno-builtin`"
    own = _first_defined(linker, filter(linker.target.knows, (*_MOVES, "strlen", "bcmp")))
    for function in program.functions.values() if own else ():
        for instruction, span in zip(function.code, function.spans, strict=True):
            if isinstance(instruction, ir.Head):
                return span, f"a loop, which may become a call of the program's own `{own}`,"
    return None
