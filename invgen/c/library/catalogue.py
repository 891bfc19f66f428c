"""Finds the model of a function: in the C files of `models/`, or among those that Python code lowers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.library import checked, intrinsics, options, printing, scanning, structs
from invgen.c.library.invocation import INTRINSICS, Invocation, Lowering
from invgen.c.lower.operations import Operations
from invgen.c.read.pragmas import Pragmas
from invgen.c.read.source import Chunk
from invgen.c.read.syntax import Node, Parser
from invgen.c.read.tokens import Dialect
from invgen.c.symbols import Alias, Origin, Scope, Symbol, Value, integer
from invgen.c.target import Target
from invgen.c.types import INT, Integer, NotModelled, Pointer, Real, Signature, Type
from invgen.errors import Span
from invgen.ir import floats

if TYPE_CHECKING:
    from invgen.c.lower.declarators import Declarators

__all__ = [
    "checked",
    "intrinsics",
    "options",
    "printing",
    "scanning",
    "structs",
]  # imported for the functions that they register

FAILURES = ("__assert_fail", "__assert_rtn", "__assert", "__assert_func", "reach_error", "__VERIFIER_error")
NONDET = "__VERIFIER_nondet_"
_REFUSED = {
    "the floating-point environment": "fesetround feenableexcept",
    "threads": "pthread_create thrd_create",
    "other processes": "fork vfork",
    "signals": "raise alarm kill",
    "exit handlers": "at_quick_exit",
    "stack allocation": "alloca",
    "a system call": "syscall",
    "closing every stream": "fcloseall",
}
_REASONS = {name: reason for reason, names in _REFUSED.items() for name in names.split()}
_SAME = {
    **{"putc": "fputc", "getc": "fgetc", "_IO_putc": "fputc", "_IO_getc": "fgetc"},
    **{"__error": "__errno_location", "__errno": "__errno_location"},
    **{
        "__getdelim": "getdelim",
        "__isnan": "isnan",
        "__isnanf": "isnan",
        "__isinf": "isinf",
        "__isinff": "isinf",
    },
    **{"isinf_sign": "isinf", "__builtin_huge_val": "__builtin_inf", "__builtin_huge_valf": "__builtin_inff"},
    **{
        "scalbn": "ldexp",
        "scalbnf": "ldexpf",
        "__signbit": "signbit",
        "__signbitf": "signbit",
        "signbitf": "signbit",
    },
    **{
        name + "64": name
        for name in ("fopen", "freopen", "tmpfile", "open", "creat", "stat", "lstat", "fstat")
    },
    **{"_setjmp": "setjmp", "__sigsetjmp": "sigsetjmp", "_longjmp": "longjmp"},
}
_DECORATED = re.compile(r"__isoc\d\d_(\w+)|(\w+)_unlocked")
_BUILT_IN = re.compile(
    r"(?:m|c|re)alloc|mem(?:cpy|move|set|chr)|str(?:n?c(?:py|at)|r?chr|str|pbrk|len|c?spn)|l+abs|fwrite"
)
_BUILT_IN_GNU = re.compile(r"strn?dup|stpcpy|mempcpy|strnlen|r?index")
"""Of the models with a result that is no `int`, those that compilers know with no declaration."""
_DEFINITION = re.compile(r"^(static )?\w[^(\n]*?(\w+)\(.*?(?:\{[^\n]*\}|\{\n.*?^\})$", re.M | re.S)
_COMMENT = re.compile(r"/\*.*?\*/", re.S)
_PARSER = Parser(Dialect(), ("size_t", "ptrdiff_t", "wchar_t", "va_list"))


class Model(NamedTuple):
    name: str
    definition: Node = None
    lower: Lowering | None = None
    declared: Signature | None = None


@cache
def _texts() -> dict[str, tuple[str, bool]]:
    """The source of each function, and whether programs can call it."""
    files = sorted(Path(__file__).with_name("models").glob("*.c"))
    found = _DEFINITION.finditer(_COMMENT.sub("", "\n".join(file.read_text() for file in files)))
    return {match[2]: (match[0], not match[1]) for match in found}


def names() -> list[str]:
    """The functions that have a model."""
    return [*(name for name, (_, is_public) in _texts().items() if is_public), *_MATH]


@lru_cache(maxsize=16)
def scope(target: Target) -> Scope:
    """The names that the models can use, beside one another."""
    long, size = target.integers["long"], target.size
    aliases = {
        "size_t": Alias(size),
        "wchar_t": Alias(target.sized(4, target.wchar.scalar.signed)),
        "ptrdiff_t": Alias(target.difference),
        "va_list": Alias(target.argument_list),
    }
    constants = {
        **{"INT_MIN": integer(INT.scalar.low), "INT_MAX": integer(INT.scalar.high)},
        **{"LONG_MIN": integer(long.scalar.low, long), "LONG_MAX": integer(long.scalar.high, long)},
        **{
            "LLONG_MAX": integer(types.INT64.scalar.high, types.INT64),
            "SIZE_MAX": integer(size.scalar.high, size),
        },
        **{"PTRDIFF_MAX": integer(target.difference.scalar.high, target.difference)},
        **{"ENOMEM": integer(12), "EINVAL": integer(22), "GLIBC": integer(int(target.is_glibc))},
    }
    return Scope(Origin(target, _PARSER, Pragmas((), False), None), None, {**aliases, **constants})


@cache
def internal(name: str) -> Model:
    """What a model calls."""
    if name in INTRINSICS:
        return Model(name, lower=INTRINSICS[name])
    if name in _MATH:
        return Model(name, lower=partial(_math, *_MATH[name]))
    return Model(name, _PARSER.read(Chunk(_texts()[name][0], Span(name, 1), None, False, True))[0])


def _canonical(name: str) -> str | None:
    plain = name.removeprefix("__builtin_")
    decorated = _DECORATED.fullmatch(plain)
    for option in (name, plain, *(filter(None, decorated.groups()) if decorated else ())):
        option = _SAME.get(option, option)
        if (
            _texts().get(option, ("", False))[1]
            or option in _MATH
            or option in _REASONS
            or option in FAILURES
        ):
            return option
    return NONDET if name.startswith(NONDET) else None


def knows(name: str) -> bool:
    return _canonical(name) is not None


def model_of(symbol: Symbol) -> Model | None:
    """A definition in a system header is only a faster form of the library's own."""
    name = _canonical(symbol.name)
    if name is None or (symbol.defined and not symbol.system):
        return None
    if name in _REASONS:
        return Model(name, lower=_refused)
    if name in FAILURES or name == NONDET:
        return Model(name, lower=lambda c, *_: fail(c.out, c.name, ()))
    if name in _MATH:
        return internal(name)
    is_gnu = isinstance(symbol.type, Signature) and isinstance(symbol.type.result, Pointer)
    forms = (
        [f"_gnu_{name}"] * is_gnu
        + [f"_wide_{name}"] * _is_widened(symbol)
        + [f"_fortified_{name}"] * symbol.defined
    )
    declared = symbol.type if symbol.system and isinstance(symbol.type, Signature) else None
    return internal(next((form for form in forms if form in _texts()), name))._replace(
        name=name, declared=declared
    )


def _is_widened(symbol: Symbol) -> bool:
    """Its header has made `time_t` or `off_t` wider than `long`."""
    kind = symbol.type
    return (
        symbol.system and isinstance(kind, Signature) and types.INT64 in (kind.result, *(kind.params or ()))
    )


def builtin_of(reader: Declarators, symbol: Symbol, declared: Signature) -> Model | None:
    """What the compiler takes the program's own function for. With other types it is the program's alone."""
    model = model_of(Symbol(symbol.key, symbol.name, declared, symbol.span))
    true = model and _signature(reader, model)
    if true is None:
        raise NotModelled(f"a call of the program's own `{symbol.name}` without `-fno-builtin`")
    own, target = (declared.result, *(declared.params or true.params or ())), reader.target
    kinds = (true.result, *(true.params or ()))
    fits = len(own) == len(kinds) and all(
        a == b or (_passes(target, a, b) and target.size_of(a) == target.size_of(b))
        for a, b in zip(own, kinds, strict=True)
    )
    return model if fits else None


def with_true_sizes(reader: Declarators, name: str, args: Sequence[Node], values: list[Value]) -> list[Value]:
    """A checking form needs no limit where it is given the compiler's own bound on its target."""

    def is_bound(node: Node) -> bool:
        called = getattr(getattr(node, "name", None), "name", None)
        if called not in ("__builtin_object_size", "__builtin_dynamic_object_size") or not node.args:
            return False
        return repr(node.args.exprs[0]) == repr(args[0]) and reader.constant(node.args.exprs[-1]) < 2

    if not name.endswith("_chk"):
        return values
    most = integer(reader.target.size.scalar.high, reader.target.size)
    return [most if is_bound(node) else value for node, value in zip(args, values, strict=True)]


def _refused(c: Invocation, *_: Value) -> Value:
    raise NotModelled(f"`{c.name}` ({_REASONS[c.name]})")


def fail(out: Operations, name: str, texts: Sequence[bytes]) -> Value:
    shown = texts[0 if name == "__assert_fail" else -1].decode(errors="replace") if texts else None
    out.emit(ir.Fail(f"the assertion `{shown}` fails" if shown else f"`{name}` is reached"))
    return integer(0)


_MATH = {
    name + suffix: (name, kind)
    for name in floats.FUNCTIONS
    for suffix, kind in (("", types.DOUBLE), ("f", types.FLOAT))
}


def _math(name: str, kind: Real, c: Invocation, *args: Value) -> Value:
    if len(args) != floats.FUNCTIONS[name][0]:
        raise NotModelled(f"a call of `{c.name}` with the wrong number of arguments")
    return intrinsics.compute(c, name, kind, args)


def _signature(reader: Declarators, model: Model) -> Signature | None:
    if model.name in _MATH:
        kind = _MATH[model.name][1]
        return Signature(kind, (kind,) * floats.FUNCTIONS[_MATH[model.name][0]][0])
    if model.definition is None:
        return None
    outer, reader.scope = reader.scope, scope(reader.target)
    signature, reader.scope = reader.resolve(model.definition.decl.type), outer
    assert isinstance(signature, Signature)
    return signature


def implicit_result(reader: Declarators, symbol: Symbol) -> Type:
    """Of a function that is called with no declaration."""
    name, target, model = symbol.name, reader.target, model_of(symbol)
    if model and model.name == NONDET:
        spelt = name.removeprefix(NONDET)
        kinds = {
            key.replace("unsigned ", "u").replace(" ", ""): kind for key, kind in target.integers.items()
        }
        others: dict[str, Type] = {
            "bool": types.BOOL,
            "unsigned": types.UNSIGNED,
            "size_t": target.size,
            "pointer": types.VOID_POINTER,
        }
        return others.get(spelt) or kinds.get(spelt, INT)
    signature = model and _signature(reader, model)
    is_standard = (
        _BUILT_IN.fullmatch(name) or name in _MATH or (target.is_gnu and _BUILT_IN_GNU.fullmatch(name))
    )
    is_known = name.startswith("__builtin_") or (is_standard and target.knows(name))
    return signature.result if signature and is_known else INT


def check_use(
    reader: Declarators, model: Model, declared: Signature, args: Sequence[Value], used: bool
) -> None:
    """A program's own declaration may be of another function with the same name."""
    true = _signature(reader, model)
    if true is None:
        return
    target = reader.target
    fits = not used or declared.result == types.VOID
    if not fits and _passes(target, true.result, declared.result):
        fits = target.size_of(declared.result) <= max(target.size_of(true.result), 4)
    if declared.params is not None and not true.variadic:
        fits &= len(declared.params) <= len(true.params or ())
    for own, param in zip(declared.params or (), true.params or (), strict=False):
        fits &= not (
            isinstance(own, Pointer) and isinstance(own.to, types.Record) and param == Pointer(target.char)
        )
    for arg, param in zip(args, true.params or (), strict=False):
        is_converted = param == types.BOOL or (declared.params is None and isinstance(param, Real))
        fits &= is_converted or isinstance(arg.expr, ir.Const) or _passes(target, arg.type, param)
        if (
            declared.params is not None
            and target.model.pointer.size == 4
            and types.INT64 in (arg.type, param)
        ):
            fits &= target.size_of(arg.type) == target.size_of(param)  # One of them takes two words.
    if not fits:
        how = "with no declaration" if declared.params is None else "with types other than the library's"
        raise NotModelled(f"a call of `{model.name}` {how}")


def _passes(target: Target, given: Type, taken: Type) -> bool:
    if given == taken or isinstance(given, Real) or isinstance(taken, Real):
        return given == taken
    if not isinstance(given, Integer | Pointer) or not isinstance(taken, Integer | Pointer):
        return False
    return type(given) is type(taken) or target.size_of(given) == target.size_of(taken)
