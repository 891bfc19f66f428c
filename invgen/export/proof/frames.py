"""The variables, contracts and invariants of the exported functions."""

from __future__ import annotations

from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof.language import Assertion, Expr, FieldOf, Owns, Signature, Type, Var
from invgen.export.proof.theory import Alternatives, Theory
from invgen.ir import facts
from invgen.ir.points import ENTRY, EXIT, GLOBAL, Point
from invgen.logic.formula import EMP, Contract, Formula
from invgen.logic.sorts import sorts
from invgen.prove.checker import Proved
from invgen.prove.naming import Naming, mentioned


class Interface(NamedTuple):
    signature: Signature
    requires: Alternatives
    ensures: Alternatives
    logical: dict[str, Var]
    """The variables that the precondition leaves free."""


class Frames:
    """Calls that were proved in place are inlined, so the variables of their callees are the caller's."""

    def __init__(self, theory: Theory, naming: Naming, proof: Proved, prefix: str) -> None:
        self.theory, self.naming, self.proof, self.prefix = theory, naming, proof, prefix
        self.program = naming.program
        self._interfaces: dict[str, Interface] = {}
        self._invariants: dict[Point, Alternatives] = {}
        self._locals: dict[tuple[str, str, str], Var] = {}
        self._namesakes: dict[tuple[str, str], int] = {}

    def variable(self, owner: str, function: str, key: str) -> Var:
        """A register, or the address of a local in memory. `function` is `owner` or is inlined in it."""
        if (owner, function, key) not in self._locals:
            variable = self.program.functions[function].variables[key]
            hint = variable.name if function == owner else f"{function}_{variable.name}"
            kind = self._pointer_to(variable) if variable.in_memory else self.theory.type(variable.value)
            self._locals[owner, function, key] = self._new(owner, "at_" * variable.in_memory + hint, kind)
        return self._locals[owner, function, key]

    def _pointer_to(self, variable: ir.Variable) -> Type:
        return Type(True, target=self.theory.struct(variable.layout).name)

    def address(self, key: str) -> Var:
        """A global is a block that `main` makes and lends to the functions that use it."""
        item = self.program.globals.get(key)
        if item is None or item.constant:
            raise Inexpressible("a string literal or a `const` global" if item else "a function pointer")
        name = self.theory.names.of(("global", key), "at_" + item.variable.name)
        return Var(name, self._pointer_to(item.variable))

    def _variables(self, point: Point) -> Assertion:
        """The blocks of the variables, which a formula leaves unsaid."""
        owner, found = point[0][0], []
        is_lent = owner in self.proof.contracts
        for key in self.naming.globals_of(owner) if is_lent or point[-1][1] >= 0 else ():
            struct = self.theory.struct(self.program.globals[key].variable.layout)
            found.append(Owns(self.address(key), struct, "lent" if is_lent else "variable"))
        for name, pc in point:
            function = self.program.functions[name]
            for key in function.scope[pc] if pc >= 0 else ():
                if function.variables[key].in_memory:
                    struct = self.theory.struct(function.variables[key].layout)
                    found.append(Owns(self.variable(owner, name, key), struct, "variable"))
        return tuple(found)

    def _new(self, owner: str, hint: str, kind: Type) -> Var:
        self._namesakes[owner, hint] = nth = self._namesakes.get((owner, hint), -1) + 1
        return Var(self.theory.names.of(("user", hint, nth), hint), kind)

    def parameter(self, function: str, key: str) -> Var:
        """The value on entry. A parameter that is assigned is copied first."""
        variable = self.variable(function, function, key)
        if all(facts.written(instruction) != key for instruction in self.program.functions[function].code):
            return variable
        return Var(self.theory.names.of(("entry", variable.name), variable.name + "0"), variable.type)

    def result(self, function: str) -> Var | None:
        field = self.program.functions[function].result
        return field and Var(self.theory.names.of("result", "res"), self.theory.type(field))

    def name(self, point: Point, text: str) -> Expr | None:
        """What a name in a formula at `point` stands for."""
        owner, name = point[0][0], self.naming.site(point).names.get(text)
        if name is None:
            return self._logical(owner).get(text)
        if name.kind == "old" or (name.kind == "register" and point[-1][1] == ENTRY):
            return self.parameter(owner, name.key)
        if name.kind == "register":
            return self.variable(owner, point[name.frame][0], name.key)
        if name.kind == "result":
            return self.result(owner)
        if name.frame == GLOBAL:
            address, variable = self.address(name.key), self.program.globals[name.key].variable
        else:
            function = self.program.functions[point[name.frame][0]]
            address, variable = self.variable(owner, function.name, name.key), function.variables[name.key]
        layout = variable.layout
        return (
            address
            if name.kind == "address"
            else FieldOf(address, self.theory.member(layout, layout.by_offset[name.field.offset]))
        )

    def _contract(self, function: str) -> Contract:
        return self.proof.contracts.get(function) or Contract(EMP, EMP)

    def _logical(self, function: str) -> dict[str, Var]:
        contract = self._contract(function)
        kinds = {
            text: n.field.scalar.pointer for text, n in self.naming.site(((function, EXIT),)).names.items()
        }
        for case in contract.requires:
            kinds |= {sym: p for sym, p in sorts(case, kinds).items() if sym not in case.exists}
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

    def interface(self, name: str) -> Interface:
        if name not in self._interfaces:
            function: ir.Function = self.program.functions[name]
            params = tuple(self.parameter(name, key) for key in function.params)
            if name in self.proof.contracts:
                params += tuple(map(self.address, self.naming.globals_of(name)))
            requires = self._alternatives(((name, ENTRY),), self._contract(name).requires, "pre")
            ensures = self._alternatives(((name, EXIT),), self._contract(name).ensures, "post")
            logical = self._logical(name)
            signature = Signature(
                self.theory.names.fresh(self.prefix + name),
                params,
                requires.assertion,
                ensures.assertion,
                (*logical.values(), *requires.variables),
                self.result(name),
                ensures.variables,
            )
            self._interfaces[name] = Interface(signature, requires, ensures, logical)
        return self._interfaces[name]

    def passed(self, variable: Var) -> Var:
        """The caller's variable for a ghost parameter or a result of a callee."""
        names = self.theory.names
        name = names.of(("passed", variable.name, variable.type), "call_" + variable.name)
        return Var(name, variable.type, variable.ghost)
