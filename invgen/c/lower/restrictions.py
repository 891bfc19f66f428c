"""What is written, and accessed through a `restrict` pointer, is accessed in no other way (C11 6.7.3.1)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts, flow, fold
from invgen.ir.flow import Line, Mark


class _Use(NamedTuple):
    address: ir.Expr
    size: ir.Expr | None
    writes: bool
    follows: bool = False


def guarded(
    lines: Sequence[Line], key: str, variables: Mapping[str, ir.Variable], is_parameter: bool
) -> list[Line]:
    """With a check before each access that does not go through the register `key`."""
    code = [line.instruction for line in lines if not isinstance(line.instruction, Mark)]
    based = _based(code, key)
    own = [use for item in code for use in _uses(item) if fold.root(use.address) in based]
    escapes = any(isinstance(item, ir.Store) and fold.root(item.value) in based for item in code)
    if not own and not escapes:
        return list(lines)
    is_written = escapes or any(use.writes for use in own)
    sets = is_parameter + sum(facts.written(i) == key and not isinstance(i, ir.Declare) for i in code)
    reach = None if escapes or sets > 1 else _reach(own, key)
    found, held = [], _held(lines, key, based, is_parameter)
    for pc, line in enumerate(lines):
        item = line.instruction
        for address, size, writes, follows in (
            _uses(item) if pc in held and not isinstance(item, Mark) else ()
        ):
            root = fold.root(address)
            is_newer = is_parameter and isinstance(root, ir.Addr) and root.var in variables and not follows
            is_apart = isinstance(root, ir.Const) or is_newer
            if (writes or is_written) and root not in based and not is_apart:
                overlap = (
                    (reach[0] - size.value + 1, reach[1] - 1)
                    if reach and isinstance(size, ir.Const)
                    else None
                )
                check = ir.Exclusive(address, ir.Reg(key), overlap, follows and not escapes)
                found.append(line._replace(instruction=check))
        found.append(line)
    return found


def _held(lines: Sequence[Line], key: str, based: set[ir.Expr], is_parameter: bool) -> set[int]:
    """The lines before which it may hold a pointer, to a block that has not been freed."""
    code = [line.instruction for line in lines]
    edges = flow.edges(code)
    sets = (
        pc for pc, i in enumerate(code) if not isinstance(i, Mark | ir.Declare) and facts.written(i) == key
    )
    work, found = [*[0] * is_parameter, *(to for pc in sets for to in edges[pc])], set()
    while work:
        if (pc := work.pop()) not in found and (is_parameter or key in lines[pc].scope):
            found.add(pc)
            work += () if isinstance(item := code[pc], ir.Free) and item.pointer in based else edges[pc]
    return found


def _uses(instruction: ir.Instruction) -> Iterator[_Use]:
    match instruction:
        case ir.Load(address=address, type=scalar) | ir.Store(address=address, type=scalar):
            yield _Use(address, ir.Const(scalar.size), isinstance(instruction, ir.Store))
        case ir.Copy(target, source, size):
            yield from (_Use(target, size, True), _Use(source, size, False))
        case ir.Fill(target, _, size) | ir.Receive(target, size):
            yield _Use(target, size, True)
        case ir.Measure(_, pointer):
            yield _Use(pointer, None, False)
        case ir.Scan(_, _, pointers, length):
            yield from (_Use(pointer, length, False) for pointer in pointers)
        case ir.Call(_, callee, args, scalars):
            yield from [_Use(callee, None, True, True)] * isinstance(callee, ir.Addr)
            yield from (
                _Use(arg, None, True, True)
                for arg, scalar in zip(args, scalars, strict=True)
                if scalar.pointer
            )


def _based(code: Sequence[ir.Instruction], key: str) -> set[ir.Expr]:
    """The registers that only ever hold the pointer, moved or not."""
    sources: dict[ir.Expr, set[ir.Expr | None]] = {}
    for item in code:
        if (name := facts.written(item)) and not isinstance(item, ir.Declare):
            value = fold.root(item.value) if isinstance(item, ir.Assign) else None
            sources.setdefault(ir.Reg(name), set()).update({value} - {ir.Reg(name), fold.ZERO})
    based: set[ir.Expr] = {ir.Reg(key)}
    while more := {register for register, found in sources.items() if found and found <= based} - based:
        based |= more
    return based


def _reach(uses: Sequence[_Use], key: str) -> tuple[int, int] | None:
    """The first byte that they touch and the one after the last, if those are constants."""
    ends: list[int] = []
    for address, size, *_ in uses:
        amount = 0
        while isinstance(address, ir.Offset) and isinstance(address.index, ir.Const):
            amount += address.index.value * address.scale
            address = address.base
        if address != ir.Reg(key) or not isinstance(size, ir.Const):
            return None
        ends += amount, amount + size.value
    return min(ends), max(ends)
