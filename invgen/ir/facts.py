"""What can be read off the IR without running it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from invgen import ir

_LEAVES = {ir.Const, ir.Reg, ir.Addr}
_ENDINGS = {ir.Return, ir.Repeat, ir.Halt, ir.Fail, ir.Unsupported}


def operands(instruction: ir.Instruction) -> tuple[ir.Expr, ...]:
    match instruction:
        case ir.Assign(_, a) | ir.Load(_, a) | ir.Alloc(_, a) | ir.BlockSize(_, a) | ir.Arm(_, a):
            return (a,)
        case ir.Measure(_, a, more) | ir.Unspecified(_, a, other=more):
            return (a, more) if more else (a,)
        case ir.Branch(test):
            return (test,)
        case ir.Store(a, b) | ir.Receive(a, b) | ir.Exclusive(a, b) | ir.Leap(a, b):
            return a, b
        case ir.Free(a) | ir.Label(a):
            return (a,)
        case ir.Copy(a, b, c) | ir.Fill(a, b, c) | ir.Permute(a, b, c):
            return a, b, c
        case ir.Call(_, callee, args):
            return callee, *args
        case ir.Scan(_, _, pointers, size, limit, numbers):
            return (*pointers, *filter(None, (size, limit)), *numbers)
        case ir.Return(value) if value:
            return (value,)
        case ir.Apart(a, b, c, d):
            return a, b, c, d
        case ir.Format(args=args) | ir.Input(args=args) | ir.Ask(args=args):
            return args
    return ()


def parts(expressions: Iterable[ir.Expr]) -> Iterator[ir.Expr]:
    """The expressions and all that they contain."""
    work = list(expressions)
    while work:
        expression = work.pop()
        yield expression
        if type(expression) in _LEAVES:
            continue
        if isinstance(expression, ir.Offset):
            work += expression.base, expression.index
        elif isinstance(expression, (ir.Compare, ir.Binary)):
            work += expression.left, expression.right
        elif isinstance(expression, ir.Cast):
            work.append(expression.value)
        elif isinstance(expression, ir.Float):
            work += expression.args


def registers(expressions: Iterable[ir.Expr]) -> set[str]:
    return {part.var for part in parts(expressions) if isinstance(part, ir.Reg)}


def addresses(expressions: Iterable[ir.Expr]) -> list[str]:
    return [part.var for part in parts(expressions) if isinstance(part, ir.Addr)]


def written(instruction: ir.Instruction) -> str | None:
    """The register that it sets."""
    return instruction.var if isinstance(instruction, ir.Declare) else getattr(instruction, "dst", None)


def successors(instruction: object, pc: int) -> tuple[int, ...]:
    if isinstance(instruction, ir.Jump):
        return (instruction.target,)
    if isinstance(instruction, ir.Branch):
        return instruction.then, instruction.otherwise
    return () if type(instruction) in _ENDINGS else (pc + 1,)


def size(program: ir.Program) -> int:
    return sum(len(function.code) for function in program.functions.values())


@lru_cache(maxsize=64)
def constants(program: ir.Program) -> tuple[int, ...]:
    """The integer constants that are compared against."""
    return tuple(sorted(set[int]().union(*map(_constants, program.functions.values()))))


@lru_cache(maxsize=4096)
def _constants(function: ir.Function) -> set[int]:
    return {
        side.value
        for part in parts(e for instruction in function.code for e in operands(instruction))
        if isinstance(part, ir.Compare) and not part.type.pointer
        for side in (part.left, part.right)
        if isinstance(side, ir.Const)
    }


@lru_cache(maxsize=64)
def address_taken(program: ir.Program) -> frozenset[str]:
    """The functions that a call through a pointer may reach."""
    initial = addresses(value for item in program.globals.values() for _, _, value in item.initial or ())
    used = set(initial).union(*map(_taken, program.functions.values()))
    taken = (key for key in used if key in program.functions or key in program.externs)
    return frozenset((*taken, *program.stand_ins.values()))


@lru_cache(maxsize=4096)
def _taken(function: ir.Function) -> list[str]:
    return addresses(e for i in function.code for e in (i.args if isinstance(i, ir.Call) else operands(i)))


def changed_by(call: ir.Unmodelled, program: ir.Program) -> list[str]:
    """The globals that a function with no body may write to."""
    return [
        key
        for key, item in program.globals.items()
        if item.exposed and (not call.system or item.initial is None or key == ir.ERRNO)
    ]


def callees(call: ir.Call, taken: frozenset[str]) -> frozenset[str]:
    return frozenset({call.callee.var}) if isinstance(call.callee, ir.Addr) else taken


@lru_cache(maxsize=64)
def call_graph(program: ir.Program) -> Mapping[str, set[str]]:
    taken = address_taken(program)
    return {
        name: {
            callee
            for instruction in function.code
            if isinstance(instruction, ir.Call)
            for callee in callees(instruction, taken)
            if callee in program.functions
        }
        for name, function in program.functions.items()
    }


def reached_from(program: ir.Program, names: Iterable[str]) -> set[str]:
    """These functions, and all that they may call."""
    graph, found = call_graph(program), set(names)
    while more := {callee for name in found for callee in graph[name]} - found:
        found |= more
    return found


def components(graph: Mapping[str, set[str]]) -> list[list[str]]:
    """The strongly connected components, callees first (Gabow's path-based algorithm)."""
    found: list[list[str]] = []
    place: dict[str, int] = {}
    path: list[str] = []
    roots: list[int] = []
    work = [(name, False) for name in graph]
    while work:
        name, leaving = work.pop()
        if leaving:
            if roots[-1] == place[name]:
                found.append(path[roots[-1] :])
                del path[roots.pop() :]
                place.update(dict.fromkeys(found[-1], len(graph)))
        elif name in place:
            while roots and roots[-1] > place[name]:
                roots.pop()
        else:
            place[name] = len(path)
            roots.append(len(path))
            path.append(name)
            work += [(name, True), *((callee, False) for callee in graph[name])]
    return found


@lru_cache(maxsize=64)
def recursive(program: ir.Program) -> frozenset[str]:
    """The functions on a cycle of the call graph."""
    graph = call_graph(program)
    return frozenset(
        name for group in components(graph) for name in group if len(group) > 1 or name in graph[name]
    )


@lru_cache(maxsize=4096)
def assigned(function: ir.Function) -> frozenset[str]:
    """The parameters that the function writes to."""
    return frozenset(function.params).intersection(map(written, function.code))
