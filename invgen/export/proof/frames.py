"""The variables, contracts and invariants of the exported functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof.language import (
    NULL,
    REFERENCE,
    Assertion,
    Assign,
    Expr,
    FieldOf,
    Fixed,
    Literal,
    Owns,
    Signature,
    Type,
    Var,
    plus,
)
from invgen.export.proof.theory import Alternatives, Theory, sorts_of
from invgen.export.proof.values import as_sort
from invgen.ir import facts
from invgen.ir.points import ENTRY, GLOBAL, Point, entry_of, exit_of, owner_of, place_of
from invgen.kernel.execution.access import static_address
from invgen.kernel.execution.naming import Naming, mentioned
from invgen.kernel.replay import Proved
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import EMP, Contract, Formula
from invgen.logic.terms import Term

Stack = Sequence[str]
"""An exported function, and those that are inlined in it down to one frame."""


def stack_of(point: Point) -> tuple[str, ...]:
    return tuple(name for name, _ in point)


class Interface(NamedTuple):
    signature: Signature
    requires: Alternatives
    ensures: Alternatives
    logical: dict[str, Var]
    """The variables that the precondition leaves free."""


class Frames:
    """Calls that were proved in place are inlined, so the variables of their callees are the caller's."""

    def __init__(self, theory: Theory, naming: Naming, proof: Proved) -> None:
        self.theory, self.naming, self.proof = theory, naming, proof
        self.program = naming.program
        self._interfaces: dict[str, Interface] = {}
        self._invariants: dict[Point, Alternatives] = {}
        self._locals: dict[tuple[str, str, int, str], Var] = {}
        self._namesakes: dict[tuple[str, str], int] = {}
        self._uses: dict[str, Counter[tuple[str, str | None]]] = {}

    def variable(self, stack: Stack, key: str) -> Var:
        """A register, or the address of a local in memory."""
        owner, function = stack[0], stack[-1]
        identity = owner, function, stack.count(function), key
        if identity not in self._locals:
            variable = self.program.functions[function].variables[key]
            is_own = variable.name[0] != "$"
            hint = variable.name if is_own else "tmp"
            hint = f"{function}_{hint}" if len(stack) > 1 and is_own else hint
            self._namesakes[owner, hint] = nth = self._namesakes.get((owner, hint), -1) + 1
            name = self.theory.names.of(("user", hint, nth), hint)
            if variable.in_memory:
                self._locals[identity] = self._address(name, variable)
            else:
                passing = not is_own and self._is_passing(function, key)
                kind = (
                    REFERENCE
                    if passing and self._is_any_pointer(function, key)
                    else self.theory.type(variable.value)
                )
                self._locals[identity] = Var(name, kind, passing=passing)
        return self._locals[identity]

    def _is_any_pointer(self, function: str, key: str) -> bool:
        """A callback gives any pointer by converting an input."""
        match self.program.functions[function].code:
            case (ir.Input(dst), ir.Return(ir.Cast(_, scalar))):
                return dst == key and scalar.pointer
        return False

    def _is_passing(self, function: str, key: str) -> bool:
        if function not in self._uses:
            self._uses[function] = uses = Counter[tuple[str, str | None]]()
            for item in self.program.functions[function].code:
                uses["write", facts.written(item)] += 1
                if not isinstance(item, ir.Label | ir.Apart | ir.Exclusive):
                    uses.update(("read", key) for key in facts.registers(facts.operands(item)))
        return self._uses[function]["write", key] == 1 >= self._uses[function]["read", key]

    def _address(self, name: str, variable: ir.Variable) -> Var:
        self.theory.struct(variable.layout)
        kind = self.theory.pointer_to(variable.layout.name)
        return Var(self.theory.names.of(("at", name), "at_" + name), kind, addresses=name)

    def address(self, key: str) -> Var | Fixed:
        """A global that can change is a block that each function that uses it is lent."""
        item = self.program.globals.get(key)
        if item is None:
            return self.theory.fixed(key, key, 0)
        variable = item.variable
        if item.constant:
            return self.theory.fixed(key, variable.name.lstrip("$"), variable.layout.size)
        found = self._address(self.theory.names.of(("global", key), variable.name), variable)
        self.theory.globals[found] = self.theory.struct(variable.layout)
        return found

    def constant(self, term: Term, kind: Type) -> Expr:
        """A number, or an address that is known before the program starts."""
        if term.sym[:1] not in ("", "&"):
            raise Inexpressible("a constant whose value is not known")
        if term.sym or kind.pointer:
            return as_sort(plus(self.address(term.sym[1:]) if term.sym else NULL, term.off), kind.pointer)
        return Literal(term.off)

    def globals_of(self, function: str) -> tuple[Var, ...]:
        found = map(self.address, self.naming.globals_of(function))
        return tuple(var for var in found if isinstance(var, Var))

    def _variables(self, point: Point) -> Assertion:
        """The blocks of the variables, which a formula leaves unsaid."""
        found = [Owns(var, self.theory.globals[var], "lent") for var in self.globals_of(owner_of(point))]
        for depth, (name, pc) in enumerate(point, 1):
            function = self.program.functions[name]
            for key in function.scope[pc] if pc >= 0 else ():
                if function.variables[key].in_memory:
                    struct = self.theory.struct(function.variables[key].layout)
                    found.append(Owns(self.variable(stack_of(point)[:depth], key), struct, "variable"))
        return tuple(found)

    def at_start(self) -> Assertion:
        """The globals of a whole program with their first values, once it is known which items are used."""
        state, found = State(self.program.model), []
        for key, var in zip(
            self.naming.globals_of(entry := self.program.entry), self.globals_of(entry), strict=True
        ):
            block, struct = (
                state.blocks[static_address(state, self.program, key, True).sym],
                self.theory.globals[var],
            )
            slots = ((at, slot) for at, slot in block.slots.items() if not struct.holds_item(at))
            given = {self.theory.word(struct, at, slot.scalar): slot.value for at, slot in slots}
            values = dict(struct.stated(block.zero and len(given) == len(block.slots)))
            values.update(
                (m, self.constant(given.get(m, Term("")), m.type)) for m in struct.real if block.zero
            )
            found.append(Owns(var, struct, "lent", tuple(values.items())))
        return tuple(found)

    def parameter(self, function: str, key: str) -> Var:
        """The value on entry. A parameter that is assigned is copied first."""
        variable = self.variable((function,), key)
        if key not in facts.assigned(self.program.functions[function]):
            return variable
        return Var(self.theory.names.of(("entry", variable.name), "old_" + variable.name), variable.type)

    def result(self, function: str) -> Var | None:
        field = self.program.functions[function].result
        return field and Var(self.theory.names.of("result", "res"), self.theory.type(field), is_result=True)

    def name(self, point: Point, text: str) -> Expr | None:
        """What a name in a formula at `point` stands for."""
        owner, name = owner_of(point), self.naming.site(point).names.get(text)
        if name is None:
            return self._logical(owner).get(text)
        if name.kind == "old" or (name.kind == "register" and place_of(point) == ENTRY):
            return self.parameter(owner, name.key)
        if name.kind == "result":
            return self.result(owner)
        stack = stack_of(point)[: name.frame + 1]
        found = self.address(name.key) if name.frame == GLOBAL else self.variable(stack, name.key)
        if name.kind != "memory":
            return found
        assert name.layout
        return FieldOf(found, self.theory.member(name.layout, name.field))

    def _contract(self, function: str) -> Contract:
        return self.proof.contracts.get(function) or Contract(EMP, EMP)

    def _logical(self, function: str) -> dict[str, Var]:
        contract = self._contract(function)
        kinds = {
            text: n.field.scalar.pointer for text, n in self.naming.site(exit_of(function)).names.items()
        }
        for case in contract.requires:
            kinds |= {sym: p for sym, p in sorts_of(case, kinds).items() if sym not in case.exists}
        ghosts = self.naming.ghosts(function, contract.requires)
        return {text: self.theory.names.ghost("any_" + text, Type(kinds[text])) for text in ghosts}

    def _alternatives(self, point: Point, formula: Formula, prefix: str) -> Alternatives:
        free = {text: value for text in mentioned(formula) if (value := self.name(point, text))}
        found = self.theory.alternatives(formula, free, prefix)
        return found._replace(assertion=self._variables(point) + found.assertion)

    def invariant(self, point: Point) -> Alternatives:
        if point not in self._invariants:
            self._invariants[point] = self._alternatives(point, self.proof.invariants[point], "inv")
        return self._invariants[point]

    def title(self, name: str) -> str:
        """A function has one copy for each contract that the proofs of a file give it."""
        meaning = "function", name, self._contract(name), self.naming.globals_of(name)
        return self.theory.names.of(meaning, name)

    def interface(self, name: str) -> Interface:
        if name not in self._interfaces:
            keys = self.program.functions[name].params
            params = tuple(self.parameter(name, key) for key in keys)
            copies = (
                Assign(self.variable((name,), key), given) for key, given in zip(keys, params, strict=True)
            )
            requires = self._alternatives(entry_of(name), self._contract(name).requires, "pre")
            ensures = self._alternatives(exit_of(name), self._contract(name).ensures, "post")
            logical = self._logical(name)
            signature = Signature(
                self.title(name),
                params + self.globals_of(name),
                requires.assertion,
                ensures.assertion,
                (*logical.values(), *requires.variables),
                self.result(name),
                ensures.variables,
                copies=tuple(copy for copy in copies if copy.target != copy.value),
            )
            self._interfaces[name] = Interface(signature, requires, ensures, logical)
        return self._interfaces[name]

    def passed(self, variable: Var) -> Var:
        """The caller's variable for a ghost parameter or a result of a callee."""
        names = self.theory.names
        name = names.of(("passed", variable.name, variable.type), "call_" + variable.name)
        return Var(name, variable.type, variable.ghost)
