"""The atomic built-ins of gcc and clang. With one thread, each is a plain read and write."""

from __future__ import annotations

import re
from collections.abc import Sequence

from invgen import ir
from invgen.c import types
from invgen.c.lower.operations import Place
from invgen.c.lower.places import Places
from invgen.c.symbols import NOTHING, Value, integer
from invgen.c.types import NotModelled, Pointer

_NAME = re.compile(r"__(atomic|c11_atomic|sync)_(\w+)")
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^", "nand": "&"}
_UPDATE = re.compile(rf"fetch_(?:and_(?=.))?({'|'.join(_OPERATORS)})|({'|'.join(_OPERATORS)})_(?:and_)?fetch")


def is_atomic(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def lower(out: Places, name: str, args: Sequence[Value]) -> Value:
    family, action = _NAME.findall(name)[0]
    if action in ("thread_fence", "signal_fence", "synchronize"):
        return NOTHING
    if action in ("is_lock_free", "always_lock_free"):
        return out.unspecified(integer(1, types.BOOL))
    if family == "atomic" and action in ("load", "store", "exchange", "compare_exchange"):
        return _by_address(
            out, action, [out.pointee(arg) for arg in args if isinstance(arg.type, Pointer)], args
        )
    match action.removesuffix("_n"), args:
        case "load", [target, *_]:
            return _read(out, out.pointee(target))
        case "store" | "init", [target, value, *_]:
            out.write(out.pointee(target), value)
            return NOTHING
        case "exchange" | "lock_test_and_set", [target, value, *_]:
            return _exchange(out, out.pointee(target), value)
        case "test_and_set", [target, *_]:
            return out.convert(_exchange(out, Place(types.UCHAR, target.expr), integer(1)), types.BOOL)
        case "clear" | "lock_release", [target, *_]:
            out.write(
                Place(types.UCHAR, target.expr) if action == "clear" else out.pointee(target), integer(0)
            )
            return NOTHING
        case "compare_exchange", [target, expected, value, weak, *_]:
            return _attempt(out, out.pointee(target), expected, value, weak)
        case "compare_exchange_strong" | "compare_exchange_weak", [target, expected, value, *_]:
            return _attempt(out, out.pointee(target), expected, value, integer(int("weak" in action)))
        case "bool_compare_and_swap" | "val_compare_and_swap", [target, expected, value, *_]:
            old = _read(out, place := out.pointee(target))
            same = out.copy(Value(_same(out, old, out.convert(expected, place.type)), types.BOOL))
            with out.when(out.truth(same)):
                out.write(place, value)
            return old if action.startswith("val") else same
        case _, [target, value, *_] if update := _UPDATE.fullmatch(action):
            old = _read(out, place := out.pointee(target))
            new = out.write(place, _updated(out, update[1] or update[2], old, value, family == "c11_atomic"))
            return old if update[1] else new
    raise NotModelled(f"`{name}`")


def _by_address(out: Places, action: str, places: Sequence[Place], args: Sequence[Value]) -> Value:
    """gcc's generic forms, whose values lie in memory."""
    match action, places:
        case ("load", [source, target]) | ("store", [target, source]):
            out.write(target, _read(out, source._replace(type=target.type)))
        case "exchange", [target, source, result]:
            out.write(result, _exchange(out, target, _read(out, source._replace(type=target.type))))
        case "compare_exchange", [target, _, source]:
            return _attempt(out, target, args[1], _read(out, source._replace(type=target.type)), args[3])
        case _:
            raise NotModelled(f"this call of `__atomic_{action}`")
    return NOTHING


def _read(out: Places, place: Place) -> Value:
    """Its value stays as it is when the object changes."""
    if isinstance(place.type, types.Record):
        return out.write(Place(place.type, out.scratch(place.type)), out.read(place))
    return out.read(place)


def _exchange(out: Places, place: Place, value: Value) -> Value:
    old = _read(out, place)
    out.write(place, value)
    return old


def _same(out: Places, a: Value, b: Value) -> ir.Expr:
    if not isinstance(a.type, types.Integer | Pointer):
        raise NotModelled("an atomic comparison of floats or structs")
    return out.compare("==", a, b)


def _attempt(out: Places, place: Place, expected: Value, value: Value, weak: Value) -> Value:
    """The weak form may fail for no reason, though never in a run."""
    wanted, old = Place(place.type, expected.expr), _read(out, place)
    same, result = _same(out, old, out.read(wanted)), out.copy(integer(0, types.BOOL))
    assert isinstance(result.expr, ir.Reg)
    with out.when(same):
        is_sure = weak.expr == ir.Const(0)
        with out.when(ir.Const(1) if is_sure else out.truth(out.unspecified(integer(1, types.BOOL)))):
            out.write(place, value)
            out.emit(ir.Assign(result.expr.var, ir.Const(1)))
    with out.when(out.compare("==", result, integer(0))):
        out.write(wanted, old)
    return result


def _updated(out: Places, action: str, old: Value, value: Value, scales: bool) -> Value:
    """Atomic arithmetic wraps, and gcc's moves a pointer by bytes."""
    if isinstance(old.type, Pointer):
        start = old if scales else Value(old.expr, types.BYTE_POINTER)
        amount = out.convert(value, out.target.difference)
        return Value(out.binary(_OPERATORS[action], start, amount).expr, old.type)
    new = out.binary(_OPERATORS[action], old, out.convert(value, old.type), wraps=True)
    return out.binary("^", new, out.convert(integer(-1), new.type)) if action == "nand" else new
