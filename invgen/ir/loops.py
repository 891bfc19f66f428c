"""What brings a loop to its end, as far as its code shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts, flow, fold
from invgen.ir.flow import Mark
from invgen.layout import Scalar

MAX_COPIES = 8
"""Through how many registers a value is traced."""
_STOPS = (ir.Fail, ir.Unsupported, ir.Halt)


class Trace(NamedTuple):
    """How a value comes from a register: by a load at each of these offsets in turn, and then a constant."""

    loads: tuple[int, ...] = ()
    amount: int = 0
    types: frozenset[Scalar] = frozenset()
    """Those that it is converted to."""
    wraps: bool = False


class Counter(NamedTuple):
    """A register that each assignment in the loop moves in one direction."""

    key: str
    type: Scalar
    steps: dict[int, Trace]


def of(code: Sequence[ir.Instruction | Mark], variables: flow.Variables) -> Iterator[Loop]:
    """Of final code, or of code with labels."""
    edges = flow.edges(code)
    ends = {to: pc for pc, targets in enumerate(edges) for to in targets if to <= pc}
    found = (Loop(code, edges, variables, head, end) for head, end in ends.items())
    return (loop for loop in found if loop.body)


class Loop:
    def __init__(
        self,
        code: Sequence[ir.Instruction | Mark],
        edges: Sequence[tuple[int, ...]],
        variables: flow.Variables,
        head: int,
        end: int,
    ) -> None:
        self.head, self._edges, self._variables = head, edges, variables
        sources = defaultdict(list)
        for pc in range(head, end + 1):
            for to in edges[pc]:
                sources[to].append(pc)
        cycle, work = set[int](), [head]
        while work:
            work += (earlier := set(sources[work.pop()]) - cycle)
            cycle |= earlier
        self._cycle = cycle if head in cycle else set()
        self.body = {pc: i for pc in sorted(self._cycle) if not isinstance(i := code[pc], Mark)}
        """What may run on a way round."""
        self.writers: dict[str, list[int]] = {}
        for pc, item in self.body.items():
            if (key := facts.written(item)) and not isinstance(item, ir.Declare):
                self.writers.setdefault(key, []).append(pc)

        def leaves(pc: int) -> bool:
            while pc not in cycle and isinstance(code[pc], Mark) and edges[pc]:
                pc += 1
            return pc not in cycle and not isinstance(code[pc], _STOPS)

        self.exits = {
            pc: (item, leaves(edges[pc][0]))
            for pc, item in self.body.items()
            if isinstance(item, ir.Branch) and any(map(leaves, edges[pc]))
        }
        """Each test that may lead out, with the answer that does."""

    def passes(self, places: Collection[int]) -> bool:
        """Whether each round runs one of these."""
        seen, work = set[int](), [self.head]
        while work:
            if (pc := work.pop()) not in places:
                work += (later := self._cycle.intersection(self._edges[pc]) - seen)
                seen |= later
        return self.head not in seen

    def is_fixed(self, expression: ir.Expr, copies: int = MAX_COPIES) -> bool:
        """Whether it has one value in all rounds."""
        for key in facts.registers([expression]) & self.writers.keys():
            source = self._source(key)
            if not (copies and isinstance(source, ir.Assign) and self.is_fixed(source.value, copies - 1)):
                return False
        return True

    def _source(self, key: str) -> ir.Instruction | None:
        """The one instruction that sets it before each use."""
        places = self.writers.get(key, ())
        return self.body[places[0]] if len(places) == 1 and (key[0] == "$" or self.passes(places)) else None

    def trace(
        self, value: ir.Expr | ir.Instruction | None, key: str, copies: int = MAX_COPIES
    ) -> Trace | None:
        """Of an expression, or of what an instruction sets."""
        match value:
            case ir.Reg(name):
                return (
                    Trace()
                    if name == key
                    else self.trace(copies and self._source(name) or None, key, copies - 1)
                )
            case ir.Assign(_, inner):
                return self.trace(inner, key, copies)
            case ir.Load(_, inner, scalar) if scalar.pointer and (found := self.trace(inner, key, copies)):
                return Trace((*found.loads, found.amount))
            case ir.Offset(inner, ir.Const(count), scale) if found := self.trace(inner, key, copies):
                return found._replace(amount=found.amount + count * scale)
            case ir.Binary("+" | "-" as op, scalar, inner, ir.Const(count), wraps):
                amount = Scalar(scalar.size, True).wrap(count) * (1 if op == "+" else -1)
                found = self.trace(inner, key, copies)
                return found and found._replace(amount=found.amount + amount, wraps=found.wraps or wraps)
            case ir.Cast(source, scalar, inner) if found := self.trace(inner, key, copies):
                return found._replace(
                    types=found.types | {scalar}, wraps=found.wraps or scalar.size < source.size
                )
        return None

    def _steps(self, key: str) -> dict[int, Trace]:
        """Empty unless each assignment to it starts from its own value."""
        found = {pc: trace for pc in self.writers[key] if (trace := self.trace(self.body[pc], key))}
        return found if len(found) == len(self.writers[key]) else {}

    def tests(self, key: str) -> Iterator[tuple[ir.Compare, Trace, ir.Expr]]:
        """The conditions for going on that each round puts on it, each with the other side."""
        for pc, (branch, answer) in self.exits.items():
            test = fold.negated(branch.condition) if answer else branch.condition
            for side, other in ((test.left, test.right), (test.right, test.left)):
                if (trace := self.trace(side, key)) and self.passes([pc]):
                    yield test, trace, other

    @cached_property
    def counters(self) -> list[Counter]:
        """Those that are tested or lead to memory. None at all if some round may move none of them."""
        found = []
        for key in self.writers:
            steps, scalar = self._steps(key), self._variables[key].value.scalar
            if len({step.amount > 0 for step in steps.values()}) == 1 and all(
                step.amount and not step.loads and all(kind.size >= scalar.size for kind in step.types)
                for step in steps.values()
            ):
                counter = Counter(key, scalar, steps)
                if self.is_held(counter) or (not scalar.pointer and any(self.tests(key))):
                    found.append(counter)
        return found if self.passes({pc for counter in found for pc in counter.steps}) else []

    def is_held(self, counter: Counter) -> bool:
        """Whether the loop ends, or fails, before it can go through all its values."""
        key, scalar, steps = counter
        is_single = [abs(step.amount) for step in steps.values()] == [1]
        for test, trace, other in self.tests(key):
            is_alike = test.type == scalar or (not trace.amount and _holds(scalar, other))
            is_met = test.op == "<" or (test.op != "<=" and self.is_fixed(other))
            is_bounded = test.op in ("<", "<=") and not trace.loads
            if is_bounded if scalar.pointer else is_single and is_alike and is_met:
                return True
        is_wide = scalar.size == 8 or not any(step.wraps for step in steps.values())
        accesses = [
            pc
            for pc, item in self.body.items()
            if isinstance(item, ir.Load | ir.Store) and self._moves_with(item.address, key)
        ]
        return is_wide and self.passes(accesses)

    def _moves_with(self, address: ir.Expr, key: str) -> bool:
        while not (trace := self.trace(address, key)) and isinstance(address, ir.Offset):
            if trace := self.trace(address.index, key):
                break
            address = address.base
        size = self._variables[key].value.scalar.size
        return trace is not None and not trace.loads and all(kind.size >= size for kind in trace.types)

    @property
    def ends(self) -> bool:
        is_counted = bool(self.counters) and all(map(self.is_held, self.counters))
        return is_counted or any(map(self._dwindles, self.writers))

    def _dwindles(self, key: str) -> bool:
        """Each round divides it, and none goes on with 0."""

        def divides(item: ir.Instruction) -> bool:
            match item:
                case ir.Assign(_, ir.Binary(op, scalar, ir.Reg(name), ir.Const(number))) if name == key:
                    return (op == "/" and number > 1) or (op == ">>" and number > 0 and not scalar.signed)
            return False

        def at_zero(test: ir.Compare, other: ir.Expr) -> ir.Expr:
            return fold.compare(
                test.op,
                test.type,
                *(side if side is other else fold.ZERO for side in (test.left, test.right)),
            )

        places = self.writers[key]
        return (
            all(divides(self.body[pc]) for pc in places)
            and self.passes(places)
            and any(
                not trace.amount and at_zero(test, other) == fold.ZERO
                for test, trace, other in self.tests(key)
            )
        )

    @cached_property
    def chain(self) -> ir.Chain | None:
        """A pointer that each round moves along links. After each it may go `back` to a container."""
        for key, places in self.writers.items():
            steps = list(self._steps(key).values())
            if len({s.amount for s in steps}) == 1 and all(s.loads for s in steps) and self.passes(places):
                back = steps[0].amount
                links = {at + back * (not n) for step in steps for n, at in enumerate(step.loads)}
                stops = self._stops(key, steps[0]) if len(steps) == len(steps[0].loads) == 1 else ()
                return ir.Chain(_less(ir.Reg(key), back), tuple(sorted(links)), tuple(stops))
        return None

    def _stops(self, key: str, step: Trace) -> Iterator[ir.Expr]:
        """The links at which a test of the pointer, or of the next one, ends the loop."""
        for test, trace, other in self.tests(key):
            is_fixed = self.writers.keys().isdisjoint(facts.registers([other]))
            if test.op == "!=" and test.type.pointer and is_fixed and trace.loads in ((), step.loads):
                yield _less(other, trace.amount + step.amount * (not trace.loads))


def _less(pointer: ir.Expr, amount: int) -> ir.Expr:
    return ir.Offset(pointer, ir.Const(-amount), 1)


def _holds(scalar: Scalar, value: ir.Expr) -> bool:
    """Whether the expression has only values of this type."""
    if isinstance(value, ir.Const):
        return scalar.low <= value.value <= scalar.high
    return isinstance(value, ir.Cast) and value.source == scalar
