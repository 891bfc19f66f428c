"""Finds the expressions in which the order of the operands can change what happens."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts, fold
from invgen.layout import Scalar


class Access(NamedTuple):
    writes: bool
    variable: str | None
    """None for whatever a pointer reaches."""
    pointer: bool | None
    """Whether it moves a pointer or a number, which may not alias (C11 6.5p7). None for raw bytes."""

    def conflicts(self, other: Access) -> bool:
        return (
            (self.writes or other.writes)
            and (self.variable == other.variable or None in (self.variable, other.variable))
            and (self.pointer == other.pointer or None in (self.pointer, other.pointer))
        )


class Effects:
    """What each function may read and write of the memory that exists when it is called."""

    def __init__(self, program: ir.Program) -> None:
        self._taken = facts.address_taken(program)
        self._summaries: dict[str, set[Access]] = {
            name: {Access(True, None, None)} for name in program.externs
        }
        self._constructors: set[str] = set()
        for group in facts.components(facts.call_graph(program)):
            functions = [program.functions[name] for name in group]
            self._constructors.update(group)  # assumed for the recursive calls, then checked
            if not all(self._returns_fresh(function) for function in functions):
                self._constructors.difference_update(group)
            summary: set[Access] = set()
            for function in functions:
                accesses = self._accesses(function.code, self._old(function))
                summary.update(access for access in accesses if access.variable not in function.variables)
            self._summaries.update(dict.fromkeys(group, summary))

    def conflict(self, operands: list[list[ir.Instruction]]) -> bool:
        accesses = [self._accesses(code, None) for code in operands if code]
        return any(
            a.conflicts(b)
            for first, second in itertools.permutations(accesses, 2)
            for a in first
            if a.writes
            for b in second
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

    def _accesses(self, code: Iterable[ir.Instruction], old: set[str] | None) -> set[Access]:
        found: set[Access] = set()

        def touch(writes: bool, address: ir.Expr, scalar: Scalar | None = None) -> None:
            base = fold.root(address)
            if old is None or not _is_fresh(base, old):
                variable = base.var if isinstance(base, ir.Addr) else None
                found.add(Access(writes, variable, scalar.pointer if scalar and scalar.size > 1 else None))

        for instruction in code:
            match instruction:
                case ir.Load(_, address, scalar):
                    touch(False, address, scalar)
                case ir.Store(address, _, scalar):
                    touch(True, address, scalar)
                case ir.Free(address) | ir.Fill(address):
                    touch(True, address)
                case ir.Copy(target, source):
                    touch(True, target)
                    touch(False, source)
                case ir.Measure(_, address) | ir.BlockSize(_, address):
                    touch(False, address)
                case ir.Scan(_, _, pointers):
                    for address in pointers:
                        touch(False, address)
                case ir.Call():
                    for callee in facts.callees(instruction, self._taken):
                        found |= self._summaries.get(callee, set())
        return found


def _is_fresh(base: ir.Expr, old: set[str]) -> bool:
    return isinstance(base, ir.Const) or (isinstance(base, ir.Reg) and base.var not in old)
