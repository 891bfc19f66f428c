"""The C library and SV-COMP's functions, lowered onto the IR's primitives."""

from __future__ import annotations

from invgen import ir
from invgen.c import types
from invgen.c.library import stdio, strings
from invgen.c.library.models import MODELS, Invocation, allocate, model
from invgen.c.lower.operations import Operations
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import INT, LONG, SIZE, VOID, VOID_POINTER, NotModelled, Signature, Type
from invgen.ir import fold
from invgen.ir.fold import ZERO

__all__ = ["stdio", "strings"]  # imported for the models that they register

FAILURES = ("__assert_fail", "reach_error", "__VERIFIER_error")
_NONDET = "__VERIFIER_nondet_"
_NONDET_TYPES: dict[str, Type] = {
    **{name.replace("unsigned ", "u").replace(" ", ""): kind for name, kind in types.INTEGERS.items()},
    **{"bool": types.BOOL, "unsigned": types.UNSIGNED, "size_t": SIZE, "pointer": VOID_POINTER},
}
_REFUSED = {
    "non-local jumps": ("setjmp", "_setjmp", "__sigsetjmp", "sigsetjmp", "longjmp", "_longjmp", "siglongjmp"),
    "threads": ("pthread_create", "thrd_create"),
    "other processes": ("fork", "vfork"),
    "signals": ("signal", "sigaction", "raise", "alarm"),
    "exit handlers": ("atexit", "at_quick_exit"),
    "stack allocation": ("alloca",),
}
_REASONS = {name: reason for reason, names in _REFUSED.items() for name in names}


def knows(name: str) -> bool:
    return name in MODELS or name in FAILURES or name in _REASONS or name.startswith(_NONDET)


def implicit_signature(name: str) -> Signature:
    """The type of a function that is called without a declaration."""
    return Signature(_NONDET_TYPES.get(name.removeprefix(_NONDET), INT) if knows(name) else INT, None)


def call(out: Operations, name: str, values: list[Value], result: Type, used: bool) -> Value:
    if name in _REASONS:
        raise NotModelled(f"`{name}` ({_REASONS[name]})")
    if name in FAILURES:
        return fail(out, name, [])
    if name.startswith(_NONDET):
        if not isinstance(result, types.Integer | types.Real):
            raise NotModelled(f"an arbitrary pointer from `{name}`")
        return out.input(result)
    params, lower = MODELS[name]
    if len(values) < len(params):
        raise NotModelled(f"a call of `{name}` with too few arguments")
    # Only the representation changes, so that no `Label` comes of passing a `void *`.
    converted = [
        Value(value.expr, kind)
        if isinstance(kind, types.Pointer) and isinstance(value.type, types.Pointer)
        else out.convert(value, kind or value.type)
        for value, kind in zip(values, params, strict=False)
    ]
    return lower(Invocation(out, name, used, values[len(params) :]), *converted)


def fail(out: Operations, name: str, text: list[bytes]) -> Value:
    shown = text[0].decode(errors="replace") if text else None
    out.emit(ir.Fail(f"the assertion `{shown}` fails" if shown else f"`{name}` is reached"))
    return integer(0)


@model("malloc", SIZE)
def _malloc(c: Invocation, size: Value) -> Value:
    return allocate(c.out, size)


@model("calloc", SIZE, SIZE)
def _calloc(c: Invocation, count: Value, size: Value) -> Value:
    out = c.out
    if isinstance(count.expr, ir.Const):
        count, size = size, count
    if isinstance(count.expr, ir.Const) and isinstance(size.expr, ir.Const):
        fits = count.expr.value * size.expr.value <= SIZE.scalar.high
        return allocate(out, out.binary("*", count, size), zeroed=True) if fits else integer(0, VOID_POINTER)
    key, end = out.temporary(VOID_POINTER), out.label()
    if size.expr not in (ZERO, fold.ONE):
        with out.when(out.truth(size)):
            most = out.binary("/", integer(SIZE.scalar.high, SIZE), size)
            with out.when(out.compare(">", count, most)):
                out.emit(ir.Assign(key, ZERO))
                out.jump(end)
    out.emit(ir.Alloc(key, out.binary("*", count, size).expr, True))
    out.place(end)
    return Value(ir.Reg(key), VOID_POINTER)


@model("realloc", VOID_POINTER, SIZE)
def _realloc(c: Invocation, old: Value, size: Value) -> Value:
    """The old pointer always dies. In a run the block moves; a proof lets it keep its address."""
    out = c.out
    kept = Value(ir.Reg(key := out.temporary(SIZE)), SIZE)
    out.emit(ir.Assign(key, ZERO))
    with out.when(out.truth(old)):
        out.emit(ir.BlockSize(key, old.expr))
        out.stop_if(
            out.compare("==", size, integer(0)), ir.Unsupported("`realloc` to size 0 is not modelled")
        )
    new = allocate(out, size)
    with out.when(out.truth(new)), out.when(out.truth(old)):
        with out.when(out.compare("<", size, kept)):
            out.emit(ir.Assign(key, size.expr))
        out.emit(ir.Copy(new.expr, old.expr, kept.expr))
        out.emit(ir.Free(old.expr, moved=True))
    return new


@model("free", VOID_POINTER)
def _free(c: Invocation, pointer: Value) -> Value:
    c.out.emit(ir.Free(pointer.expr))
    return NOTHING


@model("exit _exit _Exit quick_exit abort trap")
def _exit(c: Invocation) -> Value:
    c.out.emit(ir.Halt())
    return integer(0)


@model("unreachable")
def _unreachable(c: Invocation) -> Value:
    raise NotModelled("reaching `__builtin_unreachable`")


@model("__VERIFIER_assume assume_abort_if_not __VERIFIER_assert assert", None)
def _check(c: Invocation, holds: Value) -> Value:
    ending = ir.Halt() if "assume" in c.name else ir.Fail("the assertion fails")
    c.out.stop_if(c.out.compare("==", holds, integer(0)), ending)
    return integer(0)


@model("expect", LONG, LONG)
def _expect(c: Invocation, value: Value, expected: Value) -> Value:
    return value


@model("srand srandom prefetch __VERIFIER_plot")
def _nothing(c: Invocation) -> Value:
    return Value(ZERO, VOID)


@model("rand random")
def _rand(c: Invocation) -> Value:
    return c.out.input(INT if c.name == "rand" else LONG, 0, INT.scalar.high)


@model("time", types.Pointer(LONG))
def _time(c: Invocation, target: Value) -> Value:
    now = c.out.input(LONG)
    with c.out.when(c.out.truth(target)):
        c.out.emit(ir.Store(target.expr, now.expr, LONG.scalar))
    return now


@model("abs labs llabs", None)
def _abs(c: Invocation, value: Value) -> Value:
    out = c.out
    value = out.convert(value, INT if c.name == "abs" else LONG)
    key = out.temporary(value.type)
    out.emit(ir.Assign(key, value.expr))
    with out.when(out.compare("<", value, integer(0))):
        out.emit(ir.Assign(key, out.binary("-", integer(0), value).expr))
    return Value(ir.Reg(key), value.type)


@model("__errno_location")
def _errno(c: Invocation) -> Value:
    """`errno` is an `extern` with no definition, so it starts as any value."""
    symbol = c.out.linker.symbol("errno", "errno", INT, c.out.span)
    c.out.assumptions["library calls leave `errno` as it is"] = None
    return Value(ir.Addr(symbol.key), types.Pointer(INT))
