"""Bodies for functions that are taken on trust: callbacks, allocators, and externs with a contract.

They are ordinary IR, so the interpreter and the checker agree on them, and each states its assumption.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence

from invgen import ir
from invgen.c.symbols import Symbol
from invgen.c.types import Signature
from invgen.errors import InputError
from invgen.ir import flow
from invgen.layout import DataModel, Field, Layout, Scalar
from invgen.settings import Settings

_NAMES: dict[ir.Role, str] = {
    "callback": "callback",
    "malloc": "allocator",
    "calloc": "zeroing_allocator",
    "free": "deallocator",
}
_RESULT = "$result"
_VARIABLE = re.compile(r"(?<!->)(?<![\w.])\w+\b(?!\s*:)")
"""A word that is not a field."""
Code = Sequence[ir.Instruction | flow.Mark]


def named_role(name: str, settings: Settings) -> ir.Role | None:
    """What the project's settings call this function or function pointer."""
    if name in settings.allocators:
        return "malloc"
    if name in settings.zeroing_allocators:
        return "calloc"
    return "free" if name in settings.deallocators else None


def signature(caller: ir.Function, call: ir.Call) -> ir.CallType:
    return call.types, caller.variables[call.dst].value.scalar if call.dst else None


def for_pointers(
    functions: Iterable[ir.Function], used: Container[str], model: DataModel
) -> Iterator[tuple[tuple[ir.Role, ir.CallType], ir.Function]]:
    """One for each role that a call through a pointer could have. A precondition says which it has."""
    calls = {
        signature(function, call): span
        for function in functions
        for call, span in zip(function.code, function.spans, strict=True)
        if isinstance(call, ir.Call) and not isinstance(call.callee, ir.Addr)
    }
    names: set[str] = set()
    for (types, scalar), span in calls.items():
        params = [Field(f"arg{index}", 0, kind) for index, kind in enumerate(types)]
        result = scalar and Field("result", 0, scalar)
        for role, name in _NAMES.items():
            if _body(role, params, result, model) is None:
                continue
            number = 1
            while name in used or name in names:
                number += 1
                name = f"{_NAMES[role]}{number}"
            names.add(name)
            yield (
                (role, (types, scalar)),
                acting(role, ir.Extern(name, span, tuple(params), result), "&" + name, model),
            )


def acting(
    role: ir.Role, extern: ir.Extern, shown: str, model: DataModel, never_fails: bool = False
) -> ir.Function:
    code = _body(role, extern.params, extern.result, model)
    if code is None:
        raise InputError(f"{extern.span}: the type of `{shown}` does not let it act like `{role}`")
    assumption = f"`{shown}` acts like `{role}`"
    if never_fails and role != "free":
        assumption += " and never returns NULL"
        failed = ir.Branch(ir.Compare("==", model.pointer, ir.Reg(_RESULT), ir.Const(0)), 4, 5)
        code = (*code[:-1], failed, flow.Mark(4), ir.Halt(), flow.Mark(5), code[-1])
    if role == "callback":
        assumption = (
            f"`{shown}` stands for any function that returns any value whatever it is given, "
            "and neither changes, frees nor keeps any of the program's memory"
        )
    return _function(extern, code, assumption)


def named_globals(contract: str, extern: ir.Extern, symbols: Iterable[Symbol]) -> list[ir.Expr]:
    """The address of each variable that the text of a contract may name."""
    names = set(_VARIABLE.findall(contract)) - {param.name for param in extern.params}
    return [ir.Addr(s.key) for s in symbols if s.name in names and not isinstance(s.type, Signature)]


def promising(extern: ir.Extern, changed: Sequence[ir.Expr], model: DataModel) -> ir.Function:
    """For an extern with a contract. It never returns, so it meets any postcondition.

    It takes the addresses `changed`, so that a caller knows only what the postcondition says of those globals.
    """
    code = (ir.Call(None, ir.Addr(ir.PROMISE), tuple(changed), (model.pointer,) * len(changed)), ir.Halt())
    return _function(extern, code, f"`{extern.name}` has no body: it keeps its contract")


def _body(role: ir.Role, params: Sequence[Field], result: Field | None, model: DataModel) -> Code | None:
    done, word, size_t = ir.Return(ir.Reg(_RESULT)), model.difference, model.size
    if role == "callback":
        if result is None:
            return (ir.Return(None),)
        if result.scalar.pointer:
            return ir.Input("$any", word.low, word.high), ir.Return(
                ir.Cast(word, model.pointer, ir.Reg("$any"))
            )
        return ir.Input(_RESULT, result.scalar.low, result.scalar.high), done
    if role == "free":
        index = freed(params)
        if index is None or result is not None:
            return None
        return ir.Free(ir.Reg("%" + params[index].name)), ir.Return(None)
    numbers = [param for param in params if not param.scalar.pointer]
    widest = [param for param in numbers if param.scalar.size == max(p.scalar.size for p in numbers)]
    sizes = [ir.Cast(param.scalar, size_t, ir.Reg("%" + param.name)) for param in widest]
    if not sizes or result is None or not result.scalar.pointer:
        return None
    if role == "malloc" or len(sizes) == 1:
        return ir.Alloc(_RESULT, sizes[0], role == "calloc"), done
    count, size = sizes[:2]
    return (
        ir.Branch(ir.Compare("==", size_t, size, ir.Const(0)), 2, 1),
        flow.Mark(1),
        ir.Assign(_RESULT, ir.Const(0)),
        ir.Branch(ir.Compare("<=", size_t, count, ir.Binary("/", size_t, ir.Const(size_t.high), size)), 2, 3),
        flow.Mark(2),
        ir.Alloc(_RESULT, ir.Binary("*", size_t, count, size), True),
        flow.Mark(3),
        done,
    )


def freed(params: Sequence[Field]) -> int | None:
    """Which parameter a deallocator frees: the last `void *`, or else the last pointer."""
    pointers = [index for index, param in enumerate(params) if param.scalar.pointer]
    return max(pointers, key=lambda index: (params[index].target is None, index), default=None)


def _variable(key: str, scalar: Scalar, target: str | None = None) -> ir.Variable:
    name = (
        f"{target or 'void'} *" if scalar.pointer else f"{'' if scalar.signed else 'u'}int{8 * scalar.size}_t"
    )
    return ir.Variable(
        key, key.lstrip("%"), Layout(name, scalar.size, (Field("[0]", 0, scalar, target),)), False
    )


def _function(extern: ir.Extern, code: Code, assumption: str) -> ir.Function:
    variables = [_variable("%" + param.name, param.scalar, param.target) for param in extern.params]
    params = tuple(variable.key for variable in variables)
    if extern.result:
        variables += (
            _variable(_RESULT, extern.result.scalar),
            _variable("$any", Scalar(extern.result.scalar.size, True)),
        )
    by_key = {variable.key: variable for variable in variables}
    body = flow.finish([flow.Line(instruction, extern.span, params) for instruction in code], by_key)
    return ir.Function(extern.name, extern.span, params, extern.result, by_key, *body, (assumption,), None)
