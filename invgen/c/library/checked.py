"""`__builtin_add_overflow` and its kin, whose code depends on the types of their arguments."""

from __future__ import annotations

from invgen import ir
from invgen.c import types
from invgen.c.library.invocation import Invocation, intrinsic, word
from invgen.c.lower.operations import Operations, Place
from invgen.c.symbols import Value, integer
from invgen.c.types import INT, Integer, NotModelled, Pointer


@intrinsic
def _with_overflow(c: Invocation, operator: Value) -> Value:
    """Computes in 64 bits of the result's sign, which each operand must fit. Smaller ones always do."""
    out, op = c.out, word(c, operator)
    match [value.type for value in c.rest]:
        case Integer() as first, Integer() as second, Pointer(Integer() as kind):
            a, b, target = c.rest
        case _:
            raise NotModelled(f"`{c.name}` on these arguments")
    is_small = max(first.scalar.size, second.scalar.size, kind.scalar.size) < 8
    wide = types.INT64 if kind.scalar.signed or is_small else types.UINT64
    for value, own in ((a, first), (b, second)):
        if own.scalar.low < wide.scalar.low or own.scalar.high > wide.scalar.high:
            limit = ("<", integer(0)) if own.scalar.signed else (">", integer(wide.scalar.high, wide))
            out.refuse_if(out.compare(limit[0], value, limit[1]), f"`{c.name}` on numbers of mixed signs")
    a, b = out.convert(a, wide), out.convert(b, wide)
    flag, end = out.temporary(INT), out.label()
    out.emit(ir.Assign(flag, ir.Const(1)))
    result = out.binary(op, a, b, wraps=True)
    _leave_if_it_wraps(out, op, a, b, end)
    with out.when(out.compare("==", out.convert(out.convert(result, kind), wide), result)):
        out.emit(ir.Assign(flag, ir.Const(0)))
    out.place(end)
    out.write(Place(kind, target.expr), result)
    return Value(ir.Reg(flag), INT)


def _leave_if_it_wraps(out: Operations, op: str, a: Value, b: Value, end: int) -> None:
    """For each sign of `b`, `a` is compared with the limit that the inverse operation gives."""
    assert isinstance(a.type, Integer)
    a, b = (b, a) if op != "-" and isinstance(a.expr, ir.Const) else (a, b)
    scalar, kind, inverse = out.target.scalar_of(a.type), a.type, {"+": "-", "-": "+", "*": "/"}[op]
    ways = {
        "+": [(">", 0, ">", scalar.high), ("<", 0, "<", scalar.low)],
        "-": [("<", 0, ">", scalar.high), (">", 0, "<", scalar.low)],
        "*": [
            (">", 0, ">", scalar.high),
            (">", 0, "<", scalar.low),
            ("<", 0, "<", scalar.high),
            ("<", -1, ">", scalar.low),
        ],
    }
    for sign, edge, relation, limit in ways[op]:
        if scalar.signed or sign == ">":
            with out.when(out.compare(sign, b, integer(edge))):
                bound = out.binary(inverse, integer(limit, kind), b, wraps=True)
                with out.when(out.compare(relation, a, bound)):
                    out.jump(end)
