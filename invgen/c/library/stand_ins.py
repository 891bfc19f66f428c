"""Bodies for functions that are taken on trust: callbacks, allocators, and externs with a contract.

They are ordinary IR, so the interpreter and the checker agree on them, and each states its assumption.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from invgen import ir
from invgen.c.symbols import Symbol
from invgen.c.types import Signature
from invgen.errors import InputError, Span
from invgen.ir import flow
from invgen.layout import BYTE, DataModel, Field, Layout, Scalar
from invgen.settings import Settings

_NAMES: dict[ir.Role, str] = {
    "callback": "callback",
    "malloc": "allocator",
    "calloc": "zeroing_allocator",
    "realloc": "reallocator",
    "free": "deallocator",
    "xmalloc": "sure_allocator",
    "xcalloc": "sure_zeroing_allocator",
    "xrealloc": "sure_reallocator",
}
SURE: dict[ir.Role, ir.Role] = {"malloc": "xmalloc", "calloc": "xcalloc", "realloc": "xrealloc"}
_FALLIBLE = {sure: role for role, sure in SURE.items()}
_RESULT, _BYTE, _KEPT = "$result", "$byte", "$kept"
MAX_FILLED = 32
"""A callback that is handed a variable with more scalars than this is assumed to leave it alone."""
_VARIABLE = re.compile(r"(?<!->)(?<![\w.])\w+\b(?!\s*:)")
"""A word that is not a field."""
Code = Sequence[ir.Instruction | flow.Mark]


def named_role(name: str, settings: Settings) -> ir.Role | None:
    """What the project's settings call this function or function pointer."""
    if name in settings.allocators:
        return "malloc"
    if name in settings.zeroing_allocators:
        return "calloc"
    if name in settings.reallocators:
        return "realloc"
    return "free" if name in settings.deallocators else None


def is_declared(name: str, settings: Settings) -> bool:
    """Whether the project's settings say what this function does, so that its body is not read."""
    others = (*settings.never_return, *settings.only_read, *dict(settings.fixed_allocators))
    return name in others or named_role(name, settings) is not None


def declared(extern: ir.Extern, name: str, settings: Settings, model: DataModel) -> ir.Function:
    """The body that the settings give a function."""
    is_sure, result = name in settings.never_fail, extern.result
    if role := named_role(name, settings):
        return acting(role, extern, name, model, is_sure)
    if name in settings.never_return:
        return _function(extern, (ir.Halt(),), f"`{name}` ends the program")
    gives_pointer = result is not None and result.scalar.pointer
    if name in settings.only_read:
        if gives_pointer:
            raise InputError(
                f"{extern.span}: `{name}` returns a pointer, so it needs a contract and not `only_read`"
            )
        code = (*_reading(extern.params, model), *(_body("callback", (), result, model) or ()))
        return _function(
            extern, code, f"`{name}` returns any value, changes nothing, and stays inside what it is given"
        )
    if not gives_pointer:
        raise InputError(f"{extern.span}: the type of `{name}` does not let it act like `malloc`")
    size = dict(settings.fixed_allocators)[name]
    code = ir.Alloc(_RESULT, ir.Const(size), False), ir.Return(ir.Reg(_RESULT))
    assumption = f"`{name}` acts like `malloc({size})`"
    return _function(extern, *(_sure(code, assumption, model) if is_sure else (code, assumption)))


def _reading(params: Sequence[Field], model: DataModel) -> Iterator[ir.Instruction | flow.Mark]:
    """The first byte at each typed pointer that is not NULL."""
    for number, param in enumerate(param for param in params if param.target):
        pointer, read, after = ir.Reg("%" + param.name), 10 + 2 * number, 11 + 2 * number
        yield ir.Branch(ir.Compare("==", model.pointer, pointer, ir.Const(0)), after, read)
        yield from (flow.Mark(read), ir.Load(_BYTE, pointer, BYTE), flow.Mark(after))


def _sure(code: Code, assumption: str, model: DataModel) -> tuple[Code, str]:
    failed = ir.Branch(ir.Compare("==", model.pointer, ir.Reg(_RESULT), ir.Const(0)), 8, 9)
    return (
        *code[:-1],
        failed,
        flow.Mark(8),
        ir.Halt(),
        flow.Mark(9),
        code[-1],
    ), assumption + " and never returns NULL"


def signature(caller: ir.Function, call: ir.Call) -> ir.CallType:
    return call.types, caller.variables[call.dst].value.scalar if call.dst else None


def for_pointers(
    functions: Iterable[ir.Function], used: Container[str], model: DataModel
) -> Iterator[tuple[tuple[ir.Role, ir.CallType], ir.Function]]:
    """One for each role that a call through a pointer could have. A precondition says which it has."""
    calls: dict[ir.CallType, Span] = {}
    handed: dict[ir.CallType, dict[int, Layout]] = defaultdict(dict)
    for function in functions:
        for call, span in zip(function.code, function.spans, strict=True):
            if isinstance(call, ir.Call) and not isinstance(call.callee, ir.Addr):
                calls[kind := signature(function, call)] = span
                handed[kind].update(_variables_handed(function, call))
    names: set[str] = set()
    for (types, scalar), span in calls.items():
        params = [Field(f"arg{index}", 0, kind) for index, kind in enumerate(types)]
        result = scalar and Field("result", 0, scalar)
        for role, name in _NAMES.items():
            if _body(_FALLIBLE.get(role, role), params, result, model) is None:
                continue
            number = 1
            while name in used or name in names:
                number += 1
                name = f"{_NAMES[role]}{number}"
            names.add(name)
            extern, filled = ir.Extern(name, span, tuple(params), result), handed[types, scalar]
            is_filling = role == "callback" and filled
            body = _filler(extern, filled, model) if is_filling else acting(role, extern, "&" + name, model)
            yield (role, (types, scalar)), body


def _variables_handed(function: ir.Function, call: ir.Call) -> Iterator[tuple[int, Layout]]:
    """The caller's own variables whose addresses it passes, by position."""
    for index, argument in enumerate(call.args):
        variable = function.variables.get(argument.var) if isinstance(argument, ir.Addr) else None
        is_own = variable and variable.name[0] != "$" and ir.Protect(variable.key) not in function.code
        if variable and is_own and 0 < len(variable.layout.fields) <= MAX_FILLED:
            yield index, variable.layout


def _filling(scalar: Scalar) -> str:
    return f"$any{scalar.size}{'' if scalar.signed else 'u'}"


def _filler(extern: ir.Extern, handed: Mapping[int, Layout], model: DataModel) -> ir.Function:
    """A callback that leaves any values in the variables whose addresses it is given."""
    code: list[ir.Instruction | flow.Mark] = []
    for index, layout in handed.items():
        for leaf in layout.fields:
            number, key = leaf.scalar._replace(pointer=False), _filling(leaf.scalar)
            value = ir.Cast(number, leaf.scalar, ir.Reg(key)) if leaf.scalar.pointer else ir.Reg(key)
            place = ir.Offset(ir.Reg("%" + extern.params[index].name), ir.Const(leaf.offset), 1)
            code += ir.Input(key, number.low, number.high), ir.Store(place, value, leaf.scalar)
    assumption = (
        f"`&{extern.name}` stands for any function that returns any value, may fill in the variables that it is "
        "handed, and neither changes, frees nor keeps any other memory of the program's"
    )
    return _function(extern, (*code, *(_body("callback", (), extern.result, model) or ())), assumption)


def acting(
    role: ir.Role, extern: ir.Extern, shown: str, model: DataModel, never_fails: bool = False
) -> ir.Function:
    if role in _FALLIBLE:
        return acting(_FALLIBLE[role], extern, shown, model, never_fails=True)
    code = _body(role, extern.params, extern.result, model)
    if code is None:
        raise InputError(f"{extern.span}: the type of `{shown}` does not let it act like `{role}`")
    assumption = f"`{shown}` acts like `{role}`"
    if never_fails and role != "free":
        code, assumption = _sure(code, assumption, model)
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
    if role == "realloc":
        index = freed(params)
        return None if index is None else _resizing(ir.Reg("%" + params[index].name), sizes[-1], model)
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


def _resizing(old: ir.Expr, size: ir.Expr, model: DataModel) -> Code:
    """As glibc does it: a size of 0 frees the block."""
    new, kept, zero = ir.Reg(_RESULT), ir.Reg(_KEPT), ir.Const(0)
    return (
        ir.Branch(ir.Compare("==", model.pointer, old, zero), 1, 2),
        *(flow.Mark(1), ir.Alloc(_RESULT, size, False), ir.Jump(7)),
        *(flow.Mark(2), ir.BlockSize(_KEPT, old), ir.Branch(ir.Compare("==", model.size, size, zero), 3, 4)),
        *(flow.Mark(3), ir.Free(old), ir.Assign(_RESULT, zero), ir.Jump(7)),
        *(flow.Mark(4), ir.Alloc(_RESULT, size, False)),
        ir.Branch(ir.Compare("==", model.pointer, new, zero), 7, 5),
        *(flow.Mark(5), ir.Branch(ir.Compare("<", model.size, size, kept), 10, 6)),
        *(flow.Mark(10), ir.Assign(_KEPT, size)),
        *(flow.Mark(6), ir.Copy(new, old, kept), ir.Free(old, moved=True)),
        *(flow.Mark(7), ir.Return(new)),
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
    variables += [_variable(i.dst, i.type) for i in code if isinstance(i, ir.Load)]
    if extern.result and any(isinstance(i, ir.BlockSize) for i in code):
        variables.append(_variable(_KEPT, Scalar(extern.result.scalar.size, False)))
    filled = (i for i in code if isinstance(i, ir.Store) and isinstance(i.value, ir.Reg | ir.Cast))
    variables += [_variable(_filling(i.type), i.type._replace(pointer=False)) for i in filled]
    by_key = {variable.key: variable for variable in variables}
    body = flow.finish([flow.Line(instruction, extern.span, params) for instruction in code], by_key)
    return ir.Function(extern.name, extern.span, params, extern.result, by_key, *body, (assumption,), None)
