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

MAX_COPIES = 6
"""Through how many registers a value is traced."""
MAX_WAYS = 2
"""And through how many assignments to each."""
_STOPS = (ir.Fail, ir.Unsupported, ir.Halt)


class Trace(NamedTuple):
    """How a value comes from a register: by a load at each of these offsets in turn, and then a constant."""

    loads: tuple[int, ...] = ()
    amount: int = 0
    width: int = 8
    """The size of the narrowest type that it is converted to."""
    wraps: bool = False

    def plus(self, amount: int, wraps: bool) -> Trace:
        return self._replace(amount=self.amount + amount, wraps=self.wraps or wraps)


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
            match self._sources(key):
                case [ir.Assign(_, value)] if copies and self.is_fixed(value, copies - 1):
                    pass
                case _:
                    return False
        return True

    def is_induction(self, key: str) -> bool:
        """Whether the loop changes it, and only by constants."""
        traces = [self._trace(self.body[pc], key) for pc in self.writers.get(key, ())]
        return bool(traces) and all(trace and not trace.loads for trace in traces)

    def _sources(self, key: str) -> list[ir.Instruction]:
        """Its assignments, if one of them runs in the round before each use."""
        places = self.writers.get(key, ())
        return [self.body[pc] for pc in places] if key[0] == "$" or self.passes(places) else []

    def _traces(self, value: ir.Expr | ir.Instruction, key: str, copies: int = MAX_COPIES) -> list[Trace]:
        """Of an expression, or of what an instruction sets. None at all if it may come from elsewhere."""
        match value:
            case ir.Reg(name) if name == key:
                return [Trace()]
            case ir.Reg(name) if copies and len(sources := self._sources(name)) <= MAX_WAYS:
                ways = [self._traces(source, key, copies - 1) for source in sources]
                return [trace for way in ways for trace in way] * all(ways)
            case ir.Assign(_, inner):
                return self._traces(inner, key, copies)
            case ir.Load(_, inner, scalar) if scalar.pointer:
                return [Trace((*t.loads, t.amount)) for t in self._traces(inner, key, copies)]
            case ir.Offset(inner, ir.Const(count), scale):
                return [t.plus(count * scale, False) for t in self._traces(inner, key, copies)]
            case ir.Binary("+" | "-" as op, scalar, inner, ir.Const(count), wraps):
                amount = Scalar(scalar.size, True).wrap(count) * (1 if op == "+" else -1)
                return [t.plus(amount, wraps) for t in self._traces(inner, key, copies)]
            case ir.Cast(source, scalar, inner):
                found = (t.plus(0, scalar.size < source.size) for t in self._traces(inner, key, copies))
                return [t._replace(width=min(t.width, scalar.size)) for t in found]
        return []

    def _trace(self, value: ir.Expr | ir.Instruction, key: str) -> Trace | None:
        found = set(self._traces(value, key))
        return found.pop() if len(found) == 1 else None

    def _tests(self, key: str) -> Iterator[tuple[ir.Compare, Trace, ir.Expr]]:
        """The conditions for going on that each round puts on it, each with the other side."""
        for pc, (branch, answer) in self.exits.items():
            test = fold.negated(branch.condition) if answer else branch.condition
            for side, other in ((test.left, test.right), (test.right, test.left)):
                if (trace := self._trace(side, key)) and self.passes([pc]):
                    yield test, trace, other

    @cached_property
    def counters(self) -> list[Counter]:
        """Those that are tested or lead to memory. None at all if some round may move none of them."""
        found = []
        for key, places in self.writers.items():
            scalar = self._variables[key].value.scalar
            traces = {pc: self._trace(self.body[pc], key) for pc in places}
            steps = {
                pc: t for pc, t in traces.items() if t and t.amount and not t.loads and t.width >= scalar.size
            }
            if len(steps) == len(places) and len({step.amount > 0 for step in steps.values()}) == 1:
                counter = Counter(key, scalar, steps)
                if self.is_held(counter) or (not scalar.pointer and any(self._tests(key))):
                    found.append(counter)
        return found if self.passes({pc for counter in found for pc in counter.steps}) else []

    def is_held(self, counter: Counter) -> bool:
        """Whether the loop ends, or fails, before it can go through all its values."""
        key, scalar, steps = counter
        is_single = [abs(step.amount) for step in steps.values()] == [1]
        for test, trace, other in self._tests(key):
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
        while not (trace := self._trace(address, key)) and isinstance(address, ir.Offset):
            if trace := self._trace(address.index, key):
                break
            address = address.base
        size = self._variables[key].value.scalar.size
        return trace is not None and not trace.loads and trace.width >= size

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
                for test, trace, other in self._tests(key)
            )
        )

    @cached_property
    def chain(self) -> ir.Chain | None:
        """A pointer that each round takes from the last, and moves along links."""
        for key, places in self.writers.items():
            early = (e for pc, item in self.body.items() if pc <= places[0] for e in facts.operands(item))
            if key[0] == "$" or key not in facts.registers(early):
                continue
            ways = [self._traces(self.body[pc], key) for pc in places]
            steps = {step for way in ways for step in way}
            if all(ways) and all(step.loads for step in steps) and self.passes(places):
                first = {step.loads[0] for step in steps}
                links = {n for step in steps for n in (*step.loads[1:], *(step.amount + at for at in first))}
                is_single = len(places) == sum(len(step.loads) for step in steps) == 1
                stops = self._stops(key, *steps) if is_single else ()
                return ir.Chain(ir.Reg(key), tuple(sorted(first)), tuple(sorted(links)), tuple(stops))
        return None

    def _stops(self, key: str, step: Trace) -> Iterator[ir.Expr]:
        """The links at which a test of the pointer, or of the next one, ends the loop."""
        for test, trace, other in self._tests(key):
            is_fixed = self.writers.keys().isdisjoint(facts.registers([other]))
            if test.op == "!=" and test.type.pointer and is_fixed and trace.loads in ((), step.loads):
                yield ir.Offset(other, ir.Const(-trace.amount - step.amount * (not trace.loads)), 1)


def _holds(scalar: Scalar, value: ir.Expr) -> bool:
    """Whether the expression has only values of this type."""
    if isinstance(value, ir.Const):
        return scalar.low <= value.value <= scalar.high
    return isinstance(value, ir.Cast) and value.source == scalar
