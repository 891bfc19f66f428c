"""What functions may do to memory, and so which orders of an expression's operands must be told apart."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from invgen import ir
from invgen.ir import aliasing, facts, flow, fold, loops
from invgen.layout import Scalar

MAX_PERMUTED = 3
"""How many operands with conflicting effects are run in every order."""
_INFALLIBLE = (
    ir.Assign,
    ir.Input,
    ir.Ask,
    ir.Unspecified,
    ir.Declare,
    ir.Label,
    ir.Branch,
    ir.Jump,
    ir.Halt,
    ir.Alloc,
)
OUTGOING = (ir.Input, ir.Ask, ir.Unmodelled)
_WRITING = (ir.Store, ir.Free, ir.Copy, ir.Fill, ir.Receive, ir.Permute)
_READING = (ir.Assign, ir.Load, ir.Measure, ir.Scan, ir.Branch, ir.Jump, ir.Label, ir.Exclusive)


class Touch(NamedTuple):
    writes: bool
    variable: str | None
    """None for whatever a pointer reaches."""
    pointer: bool | None
    """Whether it moves a pointer or a number, which may not alias (C11 6.5p7). None for raw bytes."""

    def conflicts(self, other: Touch) -> bool:
        variables = self.variable, other.variable
        return (
            (self.writes or other.writes)
            and (self.variable == other.variable or (None in variables and ir.ERRNO not in variables))
            and (self.pointer == other.pointer or None in (self.pointer, other.pointer))
        )


class Influence(Enum):
    """What a call may change, of the memory that was there before and of the world outside."""

    NONE = 0
    NEAR = 1
    """Only variables, and what its arguments point to."""
    MORE = 2


class Orders(NamedTuple):
    """How to run the operands of an expression, by their positions."""

    orders: tuple[tuple[int, ...], ...]
    """Of those that have code. None at all if there are too many."""
    rehearsed: tuple[int, ...] = ()
    """These only read, and are also run beforehand: an operand before them may never return."""


class Effects:
    """What each function may read and write of the memory that exists when it is called."""

    def __init__(self, program: ir.Program, assertions_end_runs: bool) -> None:
        self._program, self._taken = program, facts.address_taken(program)
        self._endings = (ir.Halt, ir.Fail) if assertions_end_runs else (ir.Halt,)
        self._touches_of: dict[str, set[Touch]] = {
            name: {Touch(True, None, None)} for name in program.externs
        }
        self._constructors: set[str] = set()
        self._stoppers: set[str] = set()
        self._spinners: set[str] = set()
        """They recurse, or have a loop that is not seen to end."""
        self._lingerers: set[str] = set()
        """They may stop, if only when an allocation fails."""
        self._readers: set[str] = set()
        """They change nothing, and always come back."""
        self._varying: set[str] = set()
        """They allocate, take input or call what is not modelled, so two calls are not as good as one."""
        self._outgoing: set[str] = set()
        """They deal with the world outside."""
        self._far: set[str] = set()
        """They may change or free memory that they reach through a pointer from memory."""
        graph = facts.call_graph(program)
        for group in facts.components(graph):
            functions = [program.functions[name] for name in group]
            self._constructors.update(group)  # assumed for the recursive calls, then checked
            if not all(self._returns_fresh(function) for function in functions):
                self._constructors.difference_update(group)
            summary: set[Touch] = set()
            for function in functions:
                touches = self._touches(function.code, self._old(function))
                summary.update(touch for touch in touches if touch.variable not in function.variables)
            self._touches_of.update(dict.fromkeys(group, summary))
            if any(self._may_stop(function) for function in functions):
                self._stoppers.update(group)
            code, callees = [i for f in functions for i in f.code], {c for name in group for c in graph[name]}
            cycles = (loop for f in functions for loop in loops.of(f.code, f.variables))
            if callees & {*group, *self._spinners} or not all(loop.ends for loop in cycles):
                self._spinners.update(group)
            elif any(isinstance(i, self._endings) for i in code) or callees & self._lingerers:
                self._lingerers.update(group)
            elif all(
                isinstance(i, (*_READING, ir.Head, ir.Return, ir.Declare)) or self._is_reader(i) for i in code
            ):
                self._readers.update(group)
            if any(map(_varies, code)) or callees & self._varying:
                self._varying.update(group)
            if any(isinstance(i, OUTGOING) for i in code) or callees & self._outgoing:
                self._outgoing.update(group)
            if callees & self._far or any(reaches_far(f.code, self._writes) for f in functions):
                self._far.update(group)

    def _writes(self, call: ir.Call) -> bool:
        names = facts.callees(call, self._taken)
        return any(touch.writes for name in names for touch in self._touches_of.get(name, ()))

    def orders(self, operands: Sequence[Sequence[ir.Instruction]]) -> Orders | None:
        """None if running them from left to right shows all that any order can do."""
        active = tuple(index for index, code in enumerate(operands) if code)
        touches = [self._touches(operands[index], None) for index in active]
        pairs = itertools.permutations(touches, 2)
        if any(a.conflicts(b) for first, second in pairs for a in first if a.writes for b in second):
            return Orders(tuple(itertools.permutations(active)) if len(active) <= MAX_PERMUTED else ())
        stopping = [
            index
            for index in active
            if any(self._stops(i) or self._calls(i, self._spinners) for i in operands[index])
        ]
        lingering = [
            index for index in active if any(self._calls(i, self._lingerers) for i in operands[index])
        ]
        first = min(stopping + lingering, default=len(operands))
        hidden = [n for n in active if n > first and not all(map(_is_safe, operands[n]))]
        reading = tuple(n for n in hidden if all(only_reads(i) or self._is_reader(i) for i in operands[n]))
        if not any(n > stopping[0] for n in hidden if stopping and n not in reading):
            return Orders((active,), reading) if reading else None
        others = tuple(index for index in active if index not in stopping)
        orders = tuple((*others, *stopping[n:], *stopping[:n]) for n in range(len(stopping)))
        return Orders(orders, reading if lingering else ())

    def is_pure(self, name: str, is_const: bool) -> bool:
        """A call may be dropped, or share another's result. If it `is_const`, it reads only constants too."""
        fixed = {key for key, item in self._program.globals.items() if item.constant}
        return name not in self._stoppers | self._varying and not any(
            touch.writes or (is_const and touch.variable not in fixed) for touch in self._touches_of[name]
        )

    def influence(self, call: ir.Call) -> Influence:
        names = facts.callees(call, self._taken)
        writes = [touch for name in names for touch in self._touches_of.get(name, ()) if touch.writes]
        if not names or names & (self._outgoing | self._far | self._program.externs.keys()):
            return Influence.MORE
        return Influence.NEAR if writes else Influence.NONE

    def is_allocator(self, name: str) -> bool:
        """It gives NULL or a new block, and stores no pointer, either to that block or in it."""
        code = self._program.functions[name].code
        stores = (i.value for i in code if isinstance(i, ir.Store) and i.type.pointer)
        return name in self._constructors and all(isinstance(value, ir.Const) for value in stores)

    def _is_reader(self, instruction: ir.Instruction) -> bool:
        return (
            isinstance(instruction, ir.Call)
            and isinstance(instruction.callee, ir.Addr)
            and instruction.callee.var in self._readers
        )

    def _calls(self, instruction: ir.Instruction, names: set[str]) -> bool:
        return isinstance(instruction, ir.Call) and not names.isdisjoint(
            facts.callees(instruction, self._taken)
        )

    def _stops(self, instruction: ir.Instruction) -> bool:
        if isinstance(instruction, ir.Call):
            return self._calls(instruction, self._stoppers)
        return isinstance(instruction, self._endings) and not getattr(instruction, "impossible", False)

    def _may_stop(self, function: ir.Function) -> bool:
        """It may end the program, or has a loop with no way out, even if every allocation succeeds."""
        code = function.code
        edges = [_after_success(code, pc) for pc in range(len(code))]
        passed = flow.reached(edges, 0)
        if any(self._stops(code[pc]) for pc in passed):
            return True
        return any(
            not any(isinstance(code[later], ir.Return) for later in flow.reached(edges, pc))
            for pc in passed
            if isinstance(code[pc], ir.Head)
        )

    def _returns_fresh(self, function: ir.Function) -> bool:
        old = self._old(function)
        results = [i.value for i in function.code if isinstance(i, ir.Return) and i.value]
        return all(_is_fresh(fold.root(value), old) for value in results)

    def _old(self, function: ir.Function) -> set[str]:
        """The registers that may point to a block that was not allocated during this call."""
        work = list(function.params)
        copies = defaultdict(list)
        for instruction in function.code:
            match instruction:
                case ir.Assign(dst, value) if isinstance(source := fold.root(value), ir.Reg):
                    copies[source.var].append(dst)
                case ir.Alloc() | ir.Declare() | ir.Assign(_, ir.Const()):
                    pass
                case ir.Call(_, ir.Addr(name)) if name in self._constructors:
                    pass
                case _ if key := facts.written(instruction):
                    work.append(key)
        old = set()
        while work:
            old.add(key := work.pop())
            work += copies.pop(key, ())
        return old

    def _touches(self, code: Iterable[ir.Instruction], old: set[str] | None) -> set[Touch]:
        found: set[Touch] = set()

        def touch(writes: bool, address: ir.Expr, scalar: Scalar | None = None) -> None:
            base = fold.root(address)
            if old is None or not _is_fresh(base, old):
                variable = base.var if isinstance(base, ir.Addr) else None
                found.add(Touch(writes, variable, scalar and scalar.pointer))

        for instruction in code:
            match instruction:
                case ir.Load(_, address, scalar, alias):
                    touch(False, address, scalar if aliasing.is_plain(alias) else None)
                case ir.Store(address, _, scalar, alias):
                    touch(True, address, scalar if aliasing.is_plain(alias) else None)
                case ir.Free(address) | ir.Fill(address) | ir.Receive(address) | ir.Permute(address):
                    touch(True, address)
                case ir.Copy(target, source):
                    touch(True, target)
                    touch(False, source)
                case ir.Measure(_, address) | ir.BlockSize(_, address):
                    touch(False, address)
                case ir.Scan(_, _, pointers):
                    for address in pointers:
                        touch(False, address)
                case ir.Unmodelled():
                    found.update(
                        Touch(True, key, None) for key in facts.changed_by(instruction, self._program)
                    )
                case ir.Call():
                    for callee in facts.callees(instruction, self._taken):
                        found |= self._touches_of.get(callee, set())
        return found


def reaches_far(code: Collection[ir.Instruction], writes: Callable[[ir.Call], bool]) -> bool:
    """Whether it may change or free what a pointer leads to that it has loaded, or got from a call."""
    far = {item.dst for item in code if isinstance(item, ir.Load | ir.Call)}
    copies = [(i.dst, getattr(fold.root(i.value), "var", "")) for i in code if isinstance(i, ir.Assign)]
    while more := {key for key, source in copies if source in far} - far:
        far |= more
    targets = [facts.operands(item)[0] for item in code if isinstance(item, _WRITING)]
    for call in (item for item in code if isinstance(item, ir.Call) and writes(item)):
        targets += (arg for arg, scalar in zip(call.args, call.types, strict=True) if scalar.pointer)
    return any(isinstance(root, ir.Reg) and root.var in far for root in map(fold.root, targets))


def _is_fresh(base: ir.Expr, old: set[str]) -> bool:
    return isinstance(base, ir.Const) or (isinstance(base, ir.Reg) and base.var not in old)


def _is_safe(instruction: ir.Instruction) -> bool:
    """It cannot fail, nor lose a block by overwriting a variable."""
    if isinstance(instruction, ir.Assign) and not instruction.dst.startswith("$"):
        return False
    return isinstance(instruction, _INFALLIBLE) or (
        isinstance(instruction, ir.Load) and isinstance(instruction.address, ir.Addr)
    )


def _after_success(code: Sequence[ir.Instruction], pc: int) -> tuple[int, ...]:
    """The successors, less the way that a test takes when the allocation just before it has failed."""
    match code[pc]:
        case ir.Branch(ir.Compare("==" | "!=" as op, _, ir.Reg(key), ir.Const(0)), then, otherwise):
            before = pc - 1
            while before > 0 and isinstance(code[before], ir.Label):
                before -= 1
            if pc and isinstance(alloc := code[before], ir.Alloc) and alloc.dst == key:
                return (then if op == "!=" else otherwise,)
    return facts.successors(code[pc], pc)


def only_reads(instruction: ir.Instruction) -> bool:
    return isinstance(instruction, _READING) and (facts.written(instruction) or "$").startswith("$")


def _varies(instruction: ir.Instruction) -> bool:
    if isinstance(instruction, ir.Alloc):
        return not instruction.stack
    return isinstance(instruction, ir.Input | ir.Unmodelled)


def allocates_product(function: ir.Function, positions: Sequence[int]) -> bool:
    """Each block that it allocates has the product of these parameters for its size, and it asks no callee for one."""
    wanted = sorted(key for index, key in enumerate(function.params) if index in positions)

    def factors(size: ir.Expr) -> list[str]:
        match size:
            case ir.Cast(_, _, inner):
                return factors(inner)
            case ir.Binary("*", _, left, right):
                return factors(left) + factors(right)
        return [size.var if isinstance(size, ir.Reg) else ""]

    for item in function.code:
        key = facts.written(item)
        if key in wanted or (isinstance(item, ir.Alloc) and sorted(factors(item.size)) != wanted):
            return False
        if key and isinstance(item, ir.Call) and function.variables[key].value.scalar.pointer:
            return False
    return True
