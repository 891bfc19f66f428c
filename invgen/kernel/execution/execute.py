"""Symbolic execution of the IR from one cut point to the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from invgen import ir
from invgen.causes import Cause
from invgen.errors import Deadline, Span
from invgen.ir import facts, foregone, hazards, taints
from invgen.ir.jumps import LEAVES, leaping
from invgen.ir.pointers import Site
from invgen.ir.points import Point, entry_of, exit_of, function_of, moved, owner_of
from invgen.kernel.execution import calls, effects, externs, jumps, leaks, undefined
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.execution.events import Alarm, Arrival, Ended, Event, Path, Refusal, Retry
from invgen.kernel.execution.naming import Naming
from invgen.kernel.execution.stack import ASSUMPTION, Stack
from invgen.kernel.prover import Matched, Prover, Unmatched
from invgen.kernel.symbolic import values
from invgen.kernel.symbolic.keys import ASIDE, CALL_RESULT, RESULT, Part
from invgen.kernel.symbolic.state import Block, Kind, State, Undecided
from invgen.kernel.symbolic.trail import Entry
from invgen.layout import BYTES, STREAM, Scalar
from invgen.logic.formula import Contract
from invgen.logic.terms import NULL, Term, at_most, constant
from invgen.settings import Settings

MAX_CALL_DEPTH = 300


class Executor:
    def __init__(
        self,
        naming: Naming,
        settings: Settings,
        deadline: Deadline,
        contract: Callable[[str], Contract | None],
        unrolled: Callable[[Point], bool],
        prover: Prover,
    ) -> None:
        self.naming, self.program, self.settings, self.deadline = naming, naming.program, settings, deadline
        self.contract, self.unrolled, self.prover = contract, unrolled, prover
        self.as_run = False
        """For the search for inputs: they are recorded, and overflow wraps."""
        self.aside = False
        """Whether a caller goes on at once from a call that only observes."""
        self._observers: dict[str, bool] = {}
        self.assumptions: dict[str, None] = {}
        self.passed_loops: set[Site] = set()
        self.entered: set[str] = set()
        """The loops that had no invariant, and the functions that were executed at a call."""
        self.marks: taints.Marks = {}
        """What may not be believed, since a tainted number may reach it."""
        self.seeds: set[taints.Seed] = set()
        self.passed: set[Site] = set()
        self._joins: dict[str, set[int]] = {}
        self._stack = Stack(self.program, settings.malloc_never_fails)

    def span(self, stack: Point) -> Span:
        name, pc = stack[
            -1 if self.program.functions[function_of(stack)].has_source or len(stack) == 1 else -2
        ]
        return self.program.functions[name].spans[pc]

    def joins(self, name: str) -> set[int]:
        if name not in self._joins:
            code = self.program.functions[name].code
            counts = Counter(
                to for pc, instruction in enumerate(code) for to in facts.successors(instruction, pc)
            )
            returns = {pc + 1 for pc, instruction in enumerate(code) if isinstance(instruction, ir.Call)}
            self._joins[name] = {pc for pc, count in counts.items() if count > 1} | returns
        return self._joins[name]

    def advance(self, path: Path) -> Iterator[Path | Event]:
        """Execute straight code, changing the path's state, until control forks, joins or leaves."""
        state, stack = path
        name, pc = stack[-1]
        function, joins = self.program.functions[name], self.joins(name)
        access = Access(state, self.program, len(stack) - 1, function.variables, as_run=self.as_run)
        answers = {} if self.as_run else foregone.of(self.program).answers(stack[:-1], name)
        try:
            while True:
                instruction, access.foregone = function.code[pc], answers.get(pc)
                self.passed.add((name, pc))
                access.suspects = suspects = self.marks.get((name, pc))
                instruction = (suspects and suspects.instead) or instruction
                state.record("execute", stack[:-1], name, pc)
                here = moved(stack, pc)
                if not self.as_run:
                    undefined.check(access, self.naming, here, self.deadline, self.seeds)
                if isinstance(instruction, _CONTROL):
                    following = list(self._control(access, instruction, here))
                    self._sow(access, here)
                    yield from following
                    return
                if isinstance(instruction, ir.Free) and not instruction.stack:
                    self._stack.check_free(access, instruction.pointer, here)
                if not isinstance(instruction, ir.Exclusive) and not effects.apply(
                    access, instruction, self.prover
                ):
                    return
                self._sow(access, here)
                if (pc := pc + 1) in joins:
                    yield Path(state, moved(stack, pc))
                    return
        except Undecided as undecided:
            state.trail = _without_last_execution(state)
            yield from (Retry(part, moved(stack, pc)) for part in state.split(undecided.question))
        except Unproved as problem:
            if not self.prover.refutes(state):
                yield Alarm(state, problem.kind, self.span(moved(stack, pc)), problem.message, problem.cause)

    def _sow(self, access: Access, stack: Point) -> None:
        while access.made:
            self.seeds.add(taints.Seed(stack[-1], *access.made.pop()))

    def _control(self, access: Access, instruction: ir.Instruction, stack: Point) -> Iterator[Path | Event]:
        state, (name, pc) = access.state, stack[-1]

        def to(target: int, state: State = state) -> Path:
            return Path(state, moved(stack, target))

        match instruction:
            case ir.Jump(target):
                yield to(target)
            case ir.Branch(test, then, otherwise):
                fact = access.condition(test)
                if not fact.terms and not access.foregone and not access.suspects:
                    yield to(then if fact.holds_at(fact.const) else otherwise)
                    return
                ways = ((otherwise, fact.negated()), (then, fact))
                blind = [access.is_unreliable(test, fact, answer) for answer in (False, True)]
                for (target, answer), part, is_blind in zip(ways, (state.copy(), state), blind, strict=True):
                    part.record("branch", target, answer)
                    if is_blind or part.assume(answer):
                        yield to(target, part)
            case ir.Head() if instruction.unrolled or self.unrolled(stack):
                self.passed_loops.add((name, pc))
                yield to(pc + 1)
            case ir.Head():
                yield self._leak(state, stack) or Arrival(state, stack)
            case ir.Alloc(dst, size, zeroed, stream=stream):
                count = access.value(size)
                if self.program.is_optimised and not count.sym and count.off > state.model.largest:
                    raise Unproved("unsupported", ir.DELETED_ALLOCATION.reason, ir.DELETED_ALLOCATION.cause)
                if instruction.stack:
                    if not self._stack.fits(
                        access, instruction, self.settings.malloc_never_fails or self.as_run
                    ):
                        self.assumptions[ASSUMPTION] = None
                elif not self.settings.malloc_never_fails and not stream:
                    failed = state.copy()
                    failed.env[access.frame, dst] = NULL
                    failed.record("allocate", False)
                    yield to(pc + 1, failed)
                elif not state.proves(at_most(count, constant(state.model.largest))) and (
                    alarm := self._leak(state, stack)
                ):
                    yield alarm  # The runs in which the size is impossible end here.
                state.env[access.frame, dst] = Term(sym := state.fresh())
                state.blocks[sym] = Block(0, count, Kind.HEAP, STREAM if stream else BYTES, {}, zeroed)
                if not instruction.stack:
                    state.record("allocate", True)
                if state.assume(at_most(count, constant(state.model.largest))):
                    yield to(pc + 1)
            case ir.Call():
                yield from self._call(access, instruction, stack)
            case ir.Arm():
                jumps.arm(access, instruction, stack)
                yield to(pc + 1)
            case ir.Leap():
                spoilt = hazards.of(self.program, self.deadline).spoilt_buffers
                if landing := jumps.land(access, instruction, stack, ir.Arm not in spoilt):
                    yield Path(state, landing)
                else:
                    contract = self.contract(owner_of(stack))
                    is_handler = contract is not None and not contract.ensures
                    jumps.leave(access, instruction, stack, is_handler, ir.Leap not in spoilt)
                    self.assumptions[LEAVES] = None
                    yield self._leak(state, (), self.span(stack)) or Ended(state)
            case ir.Return(result):
                yield self._return(access, None if result is None else access.value(result), stack)
            case ir.Fail(message, kind) if instruction.counts(self.settings.property):
                raise Unproved(kind, message)
            case ir.Halt(impossible=True) | ir.Repeat():
                yield self.end(Path(state, stack))
            case ir.Halt() | ir.Fail():
                yield self._leak(state, stack) or self._unfreed(state, stack) or Ended(state)
            case ir.Unsupported(reason, cause):
                raise Unproved("unsupported", reason, cause)
            case _:
                raise AssertionError(instruction)

    def end(self, path: Path) -> Alarm | Ended:
        """Where no run goes on, or another path covers those that do."""
        return self._leak(*path) or Ended(path.state)

    def _leak(self, state: State, stack: Point, span: Span | None = None) -> Alarm | None:
        lost = self.prover.leaking(state, self.naming.roots(stack, state))
        if lost is not None and self.settings.leaks == "ignore":
            leaks.discard(state, self.naming.roots(stack, state))
            return None
        return (
            None
            if lost is None
            else Alarm(lost, "leak", span or self.span(stack), "a block may have been lost by this point")
        )

    def _unfreed(self, state: State, stack: Point) -> Alarm | None:
        """The program ends here. Under a contract, its callers may hold blocks that the state does not show."""
        if self.settings.leaks != "unfreed" or self.program.entry != "main":
            return None
        heap = state.copy()
        for block in self._stack.blocks(heap, stack):
            heap.blocks.pop(block.sym, None)
        if self.contract(owner_of(stack)) is None and (not leaks.remains(heap) or self.prover.refutes(heap)):
            return None
        return Alarm(state, "leak", self.span(stack), "a block may still be allocated when the program ends")

    def _call(self, access: Access, call: ir.Call, stack: Point) -> Iterator[Path | Event]:
        state, target = access.state, access.value(call.callee)
        args = [access.value(arg) for arg in call.args]
        block = state.blocks.get(target.sym)
        callee = self.program.functions.get(target.sym[1:]) if block and block.kind is Kind.FUNCTION else None
        if callee is None or target.off:
            for after, result in externs.call(self, access, call, target, args, stack):
                yield self._resume(after, result, stack)
            return
        scalars = [callee.variables[key].value.scalar for key in callee.params]
        if [scalar.size for scalar in scalars] != [
            scalar.size for scalar in call.types[: len(scalars)]
        ] or not callee.takes(call):
            raise Unproved("unsupported", f"the arguments do not fit the parameters of `{callee.name}`")
        typed = zip(args, call.types, scalars, strict=False)
        args = [
            arg if given == scalar else values.convert(state, arg, scalar) for arg, given, scalar in typed
        ]
        self._stack.check_call(state, stack, callee.name, args)
        self.assumptions.update(dict.fromkeys(callee.assumptions))
        if (contract := self.contract(callee.name)) is not None:
            self._stack.check_contract(state, stack, callee.name, args)
            if not contract.ensures and callee.name in leaping(self.program):
                left = jumps.abandoned(access, stack)
                yield from filter(None, [self._leak(left, (), self.span(stack))])
            yield from self._by_contract(state, callee, args, contract, stack)
            return
        if len(stack) >= MAX_CALL_DEPTH and any(name == callee.name for name, _ in stack):
            cause = Cause("missing-contract", callee.name)
            raise Unproved("limit", f"`{callee.name}` is recursive and has no contract", cause)
        if self.aside and self._only_observes(callee):
            yield self._set_aside(state, stack)
        self.entered.add(callee.name)
        state.env.update(((len(stack), key), arg) for key, arg in zip(callee.params, args, strict=True))
        yield Path(state, (*stack, (callee.name, 0)))

    def _set_aside(self, state: State, stack: Point) -> Path:
        """The caller goes on as it was, with any result. The callee's paths are followed for their faults."""
        caller = state.copy()
        state.env[ASIDE] = constant(len(stack))
        return self._resume(caller, None, stack)

    def _only_observes(self, function: ir.Function) -> bool:
        """It returns no pointer, changes no memory, and has no loop, recursion or other way to end a run."""
        if function.name not in self._observers:
            self._observers[function.name] = False
            self._observers[function.name] = not (function.result and function.result.scalar.pointer) and all(
                isinstance(item, ir.Assign | ir.Load | ir.Declare | ir.Branch | ir.Jump | ir.Return)
                or (
                    isinstance(item, ir.Call)
                    and isinstance(item.callee, ir.Addr)
                    and item.callee.var in self.program.functions
                    and self.contract(item.callee.var) is None
                    and self._only_observes(self.program.functions[item.callee.var])
                )
                for item in function.code
            )
        return self._observers[function.name]

    def _by_contract(
        self, state: State, callee: ir.Function, args: Sequence[Term], contract: Contract, stack: Point
    ) -> Iterator[Path | Event]:
        for leaf in calls.consume(self.prover, state, self.naming, callee, args, contract):
            if isinstance(leaf, Unmatched):
                yield Refusal(leaf, entry_of(callee.name), self.span(stack))
                continue
            frame = calls.frame_of(leaf, self.naming, callee)
            if self._stack.may_be_freed(frame, stack, callee.name):
                yield Alarm(
                    leaf.state, "free", self.span(stack), "this call may free a block that lies on the stack"
                )
                continue
            if self.settings.leaks != "ignore" and calls.may_lose(
                self.prover, leaf, frame, self.naming.roots(stack, frame)
            ):
                yield Alarm(
                    leaf.state, "leak", self.span(stack), "a block may be lost before or during this call"
                )
                continue
            for after in self._outcomes(frame, leaf, callee, contract, stack):
                result = after.env.get(CALL_RESULT)
                after.drop(Part.CALL)
                yield self._resume(after, _typed(callee, result), stack)

    def _outcomes(
        self, frame: State, leaf: Matched, callee: ir.Function, contract: Contract, stack: Point
    ) -> list[State]:
        return list(calls.produce(frame, leaf, self.naming, callee, contract))

    def _resume(self, state: State, result: tuple[Scalar, Term] | None, stack: Point) -> Path:
        name, pc = stack[-1]
        caller = self.program.functions[name]
        call = caller.code[pc]
        assert isinstance(call, ir.Call)
        if call.dst is not None:
            key, scalar = (len(stack) - 1, call.dst), caller.variables[call.dst].value.scalar
            state.env.pop(key, None)
            if result is not None and result[0].size == scalar.size:
                state.env[key] = (
                    result[1] if result[0] == scalar else values.convert(state, result[1], scalar)
                )
        return Path(state, moved(stack, pc + 1))

    def _return(self, access: Access, result: Term | None, stack: Point) -> Path | Event:
        state, (name, pc) = access.state, stack[-1]
        function = self.program.functions[name]
        for key in function.scope[pc]:
            if function.variables[key].in_memory:
                state.release(state.env[access.frame, key].sym)
        state.drop(access.frame)
        if state.env.get(ASIDE) == constant(len(stack) - 1):
            return Ended(state)
        if len(stack) > 1:
            return self._resume(state, _typed(function, result), stack[:-1])
        if name == "main" and (alarm := self._unfreed(state, stack)):
            return alarm
        if self.contract(name) is None:
            return self._leak(state, (), self.span(stack)) or Ended(state)
        if result is not None:
            state.env[RESULT] = result
        return self._leak(state, (), self.span(stack)) or Arrival(state, exit_of(name))


_CONTROL = (
    ir.Jump,
    ir.Repeat,
    ir.Branch,
    ir.Head,
    ir.Alloc,
    ir.Call,
    ir.Arm,
    ir.Leap,
    ir.Return,
    ir.Halt,
    ir.Fail,
    ir.Unsupported,
)


def _typed(function: ir.Function, result: Term | None) -> tuple[Scalar, Term] | None:
    return (function.result.scalar, result) if function.result and result else None


def _without_last_execution(state: State) -> Entry | None:
    """An instruction that is repeated after a split is recorded once."""
    step = state.trail
    assert step is not None and step.rule == "execute"
    return step.before
