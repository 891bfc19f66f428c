"""What an optimiser may settle or rewrite by taking signed arithmetic not to overflow.

A formula says what a number is, but not that an overflow made it. So ranges are followed through the code, as a
compiler follows them. A range that is too narrow only costs a proof.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts, fold, integers
from invgen.ir.points import Point
from invgen.ir.regions import Region
from invgen.layout import Scalar

MAX_INLINED, MAX_DEPTH = 200, 2
"""The result of a call is followed through so many instructions, and so many calls deep."""
_FAR = 1 << 64


class Range(NamedTuple):
    low: int
    high: int
    presumed: bool = False
    """It holds only if nothing has overflowed."""

    def within(self, low: int, high: int) -> Range:
        return Range(min(max(self.low, low), high), max(min(self.high, high), low), self.presumed)


ANY = Range(-_FAR, _FAR)
Key = str | ir.Expr | Region
Known = dict[Key, Range]
"""Of registers, and of the integers at addresses."""
Given = tuple[tuple[Key, Range], ...]


class Answers(NamedTuple):
    """For one instruction."""

    tests: Mapping[ir.Compare, bool]
    operands: Mapping[ir.Binary, tuple[ir.Expr, int]]
    """The operations that may be right only while this operand lies from 0 to this number."""


class Flow(NamedTuple):
    before: Mapping[int, Known]
    answers: Mapping[int, Answers]
    result: Range


class Foregone:
    def __init__(self, program: ir.Program) -> None:
        self._functions = program.functions
        self._flows: dict[tuple[str, Given, int], Flow] = {}
        self._contexts: dict[tuple[Point, str], Flow] = {}

    def answers(self, callers: Point, name: str) -> Mapping[int, Answers]:
        return self._called(callers, name).answers

    def _called(self, callers: Point, name: str) -> Flow:
        if (callers, name) not in self._contexts:
            given: Given = ()
            if callers:
                caller, pc = self._functions[callers[-1][0]], callers[-1][1]
                known, call = self._called(callers[:-1], caller.name).before.get(pc, {}), caller.code[pc]
                assert isinstance(call, ir.Call)
                given = tuple(item for item in self._given(caller, call, name, known) if item[1].presumed)
            self._contexts[callers, name] = self._flow(name, given, 0)
        return self._contexts[callers, name]

    def _given(self, caller: ir.Function, call: ir.Call, name: str, known: Known) -> Given:
        args = zip(self._functions[name].params, call.args, call.types, strict=False)
        return tuple((key, range_of(caller, arg, known)) for key, arg, scalar in args if not scalar.pointer)

    def _flow(self, name: str, given: Given, depth: int) -> Flow:
        if (name, given, depth) in self._flows:
            return self._flows[name, given, depth]
        function, before, work = self._functions[name], {0: Known(given)}, [0]
        while work:
            pc = heapq.heappop(work)
            for to, known in self._after(function, pc, before[pc], depth):
                known = {k: v for k, v in known.items() if type(k) is not str or k in function.live[to]}
                if (old := before.get(to)) is not None:
                    known = {k: joined(old[k], v, to <= pc) for k, v in known.items() if k in old}
                if known != old:
                    before[to] = known
                    if to not in work:
                        heapq.heappush(work, to)
        answers, result = {}, None
        for pc, known in before.items():
            item = function.code[pc]
            found = Answers(dict(_settled(function, item, known)), dict(_rewritten(function, item, known)))
            if any(found):
                answers[pc] = found
            if isinstance(item, ir.Return) and item.value:
                value = range_of(function, item.value, known)
                result = joined(result or value, value)
        self._flows[name, given, depth] = flow = Flow(before, answers, result or ANY)
        return flow

    def _after(self, function: ir.Function, pc: int, known: Known, depth: int) -> Iterator[tuple[int, Known]]:
        item, value = function.code[pc], ANY
        match item:
            case ir.Branch(test, then, otherwise):
                for to, holding in ((then, test), (otherwise, fold.negated(test))):
                    if (narrower := _assuming(function, holding, known)) is not None:
                        yield to, narrower
                return
            case ir.Assign(_, expr):
                value = range_of(function, expr, known)
            case ir.Load(_, address):
                value = known.get(address, ANY)
            case ir.Input() | ir.Ask() | ir.Unspecified():
                value = Range(item.low, item.high)
            case ir.Call(str(), ir.Addr(name)) if name in self._functions and depth < MAX_DEPTH:
                callee = self._functions[name]
                if callee.result and not callee.result.scalar.pointer and len(callee.code) <= MAX_INLINED:
                    value = self._flow(name, self._given(function, item, name, known), depth + 1).result
        dst = facts.written(item)
        after = {key: old for key, old in known.items() if not _is_changed(key, item, dst)}
        if dst and value != ANY:
            after[dst] = value
        if isinstance(item, ir.Store) and item.type.signed and not item.type.pointer:
            after[item.address] = range_of(function, item.value, known)
        for to in facts.successors(item, pc):
            yield to, after


@lru_cache(maxsize=4)
def of(program: ir.Program) -> Foregone:
    return Foregone(program)


def _is_changed(key: Key, item: ir.Instruction, dst: str | None) -> bool:
    if isinstance(key, str | Region):
        return key == dst
    if isinstance(item, ir.Store):
        return item.type.signed and not all(isinstance(fold.root(at), ir.Addr) for at in (key, item.address))
    return isinstance(item, ir.Call | ir.Copy | ir.Fill | ir.Receive) or dst in facts.registers([key])


def joined(old: Range, new: Range, widens: bool = False) -> Range:
    low = old.low if old.low <= new.low else -_FAR if widens else new.low
    high = old.high if old.high >= new.high else _FAR if widens else new.high
    return Range(low, high, old.presumed or new.presumed)


def _settled(function: ir.Function, item: ir.Instruction, known: Known) -> Iterator[tuple[ir.Compare, bool]]:
    for test in facts.parts(facts.operands(item)):
        if isinstance(test, ir.Compare) and any(
            range_of(function, side, known).presumed for side in (test.left, test.right)
        ):
            for answer, other in ((True, fold.negated(test)), (False, test)):
                if _assuming(function, other, known) is None:
                    yield test, answer


def _rewritten(
    function: ir.Function, item: ir.Instruction, known: Known
) -> Iterator[tuple[ir.Binary, tuple[ir.Expr, int]]]:
    """A mask may be dropped, and a division or a shift done with the other sign. A signed remainder stays small."""
    for expr in facts.parts(facts.operands(item)):
        match expr:
            case ir.Binary("&", _, operand, ir.Const(most)) | ir.Binary("&", _, ir.Const(most), operand):
                pass
            case ir.Binary("/" | ">>", scalar, operand) | ir.Binary("%", Scalar(_, False) as scalar, operand):
                most = Scalar(scalar.size, True).high
            case _:
                continue
        low, high, presumed = range_of(function, operand, known)
        if presumed and low >= 0 and high <= most and not most & (most + 1):
            yield expr, (operand, most)


def _assuming(function: ir.Function, test: ir.Compare, known: Known) -> Known | None:
    """None if the test cannot hold."""
    if test.type.pointer:
        return known
    a, b = (range_of(function, side, known) for side in (test.left, test.right))
    gap, after = int(test.op == "<"), dict(known)
    for side, own, other, is_left in ((test.left, a, b, True), (test.right, b, a, False)):
        low, high = own.low, own.high
        if test.op == "!=" and other.low == other.high:
            low, high = low + (low == other.low), high - (high == other.low)
        if test.op == "==" or (test.op != "!=" and is_left):
            high = min(high, other.high - gap)
        if test.op == "==" or (test.op != "!=" and not is_left):
            low = max(low, other.low + gap)
        if low > high:
            return None
        if (
            isinstance(side, ir.Cast)
            and side.type.low <= side.source.low
            and side.source.high <= side.type.high
        ):
            side = side.value
        if isinstance(side, ir.Reg):
            after[side.var] = Range(low, high, own.presumed)
    return after


def range_of(function: ir.Function, expr: ir.Expr, known: Known) -> Range:
    match expr:
        case ir.Const(value):
            return Range(value, value)
        case ir.Reg(key):
            scalar = function.variables[key].value.scalar
            return known.get(key, ANY).within(scalar.low, scalar.high)
        case ir.Compare():
            return Range(0, 1)
        case ir.Cast(_, scalar, inner):
            return _wrapped(range_of(function, inner, known), scalar)
        case ir.Binary(op, scalar, left, right, wraps) if not scalar.pointer:
            a, b = range_of(function, left, known), range_of(function, right, known)
            exact = Range(*_computed(op, scalar, a, b), a.presumed or b.presumed)
            if wraps:
                return _wrapped(exact, scalar)
            inside = exact.within(scalar.low, scalar.high)
            return inside._replace(presumed=exact.presumed or inside != exact)
    return ANY


def _wrapped(value: Range, scalar: Scalar) -> Range:
    return value if scalar.low <= value.low and value.high <= scalar.high else Range(scalar.low, scalar.high)


def _computed(op: ir.Arithmetic, scalar: Scalar, a: Range, b: Range) -> tuple[int, int]:
    if op in ("+", "-", "*") or (op == "/" and b.low > 0) or (op == ">>" and 0 <= b.low <= b.high < 64):
        corners = [integers.ARITHMETIC[op](x, y) for x, y in product(a[:2], b[:2])]
        return min(corners), max(corners)
    if op == "%":
        most = max(-b.low, b.high, 1) - 1
        return max(min(a.low, 0), -most), min(max(a.high, 0), most)
    if op == "&" and max(a.low, b.low) >= 0:
        return 0, min(side.high for side in (a, b) if side.low >= 0)
    if op in ("|", "^", "/") and min(a.low, b.low) >= 0:
        return 0, (1 << max(a.high, b.high).bit_length()) - 1
    return scalar.low, scalar.high
