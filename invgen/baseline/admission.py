"""Whether a function's precondition admits every input that an earlier one did.

It does if a caller that holds the old one may make the call. The caller may hold more than the new one asks
for, but the function's proof says nothing of that frame, so the call must not lose it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from invgen import ir
from invgen.baseline.stored import StoredContract
from invgen.errors import Deadline, InputError, OutOfTime
from invgen.inference import obligation
from invgen.ir.points import ENTRY, EXIT
from invgen.kernel.certificate import Source
from invgen.kernel.execution import calls
from invgen.kernel.execution.cuts import start_of
from invgen.kernel.execution.naming import Naming, mentioned
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.keys import CALL_RESULT
from invgen.kernel.symbolic.state import State
from invgen.layout import POINTER, Field
from invgen.logic import printer
from invgen.logic.formula import Atom, Case, Contract, Formula, Segment, segment
from invgen.logic.parser import parse_contract, words
from invgen.logic.terms import Term
from invgen.prove.search import Search, is_valid
from invgen.results import FunctionContract

_ADDRESS = re.compile(r"&[\w$]+(?![\w$]|->|[.\[])")


class Gap(NamedTuple):
    reason: str
    counterexample: str | None = None


def gap(naming: Naming, old: StoredContract, new: FunctionContract, deadline: Deadline) -> Gap | None:
    """None if it is proved that nothing is lost."""
    try:
        before = _earlier(naming, old, new)
        scope = naming.scope(((new.function, EXIT),))
        contract = parse_contract(new.requires, new.ensures, scope, words(new.requires))
        with solver.until(deadline):
            gaps = (_Call(naming, contract, deadline).gap(case) for case in before)
            return next(filter(None, gaps), None)
    except InputError as problem:
        if "there is no predicate" in str(problem):
            return Gap("the precondition has changed, and those with defined predicates are not compared")
        return Gap(f"the old precondition does not fit the program any more: {problem}")
    except OutOfTime:
        return Gap("the time limit passed before the two preconditions were compared")


def _earlier(naming: Naming, old: StoredContract, new: FunctionContract) -> Formula:
    """The old precondition in today's names. One that has gone is a logical variable: it says nothing now."""
    scope = naming.scope(((new.function, EXIT),))
    renamed = {
        was: now
        for was, now in zip(old.parameters, new.parameters, strict=False)
        if was not in new.parameters and now not in old.parameters and now in scope.names
    }
    names = {text: Field(text, 0, POINTER) for text in _ADDRESS.findall(old.requires)}
    names |= {text: field for text, field in scope.names.items() if text not in renamed.values()}
    names |= {was: scope.names[now] for was, now in renamed.items()}
    requires = parse_contract(old.requires, "emp", scope._replace(names=names), words(old.requires)).requires
    free = {sym: Term(renamed.get(sym, "was " + sym)) for sym in mentioned(requires)}
    return printer.renamed(requires, {s: t for s, t in free.items() if s in renamed or s not in scope.names})


class _Call:
    def __init__(self, naming: Naming, contract: Contract, deadline: Deadline) -> None:
        self.naming, self.contract, self.deadline = naming, contract, deadline
        self.function = naming.program.functions[naming.program.entry]
        self.point = ((self.function.name, ENTRY),)
        self.is_harmless = not any(
            isinstance(item, ir.Free | ir.Copy | ir.Fill | ir.Receive | ir.Permute | ir.Unmodelled | ir.Store)
            or function.is_promised
            for function in naming.program.functions.values()
            if function.name not in naming.program.stand_ins.values() or self._names(function.name)
            for item in function.code
        )
        """It neither frees nor writes memory, so it can lose nothing that it is given."""

    def _names(self, function: str) -> bool:
        return "&" + function in mentioned(self.contract.requires)

    def gap(self, case: Case) -> Gap | None:
        """For a harmless function, what the cells of a structure own may be part of the frame too."""
        found = self._gap(case)
        if (
            found
            and self.is_harmless
            and (bare := case._replace(atoms=tuple(map(_bare, case.atoms)))) != case
        ):
            return self._gap(bare) and found
        return found

    def _gap(self, case: Case) -> Gap | None:
        naming, name = self.naming, self.function.name
        for state, _ in start_of(naming, Source(self.point, case), naming.ghosts(name, (case,))):
            if self._is_exactly_met(state):
                continue
            args = [state.env[0, key] for key in self.function.params]
            for leaf in calls.consume(
                Search(self.deadline), state, naming, self.function, args, self.contract
            ):
                if not isinstance(leaf, Matched):
                    why = "an input of the old precondition may not meet the new one"
                elif self._may_lose(leaf):
                    why = "the new precondition leaves out memory that the function may lose"
                else:
                    continue
                return Gap(why, obligation.shown(naming, self.point, self.contract, leaf.state))
        return None

    def _is_exactly_met(self, state: State) -> bool:
        """With no frame. The search for one takes the first that fits, which need not be the smallest."""
        state, requires = state.copy(), self.contract.requires
        ghosts = self.naming.ghosts(self.function.name, requires)
        texts = [text for text in mentioned(requires) if text not in ghosts]
        state.env = dict(self.naming.values(state, self.point, texts).items())
        return is_valid(state, tuple(c._replace(exists=ghosts + c.exists) for c in requires), self.deadline)

    def _may_lose(self, leaf: Matched) -> bool:
        """The frame must be reachable without what the function takes, or else from what it gives back."""
        frame = calls.frame_of(leaf, self.naming, self.function)
        roots = self.naming.roots(self.point, frame)
        roots = [*roots, *((0, key) for key in self.function.params)]
        if self.is_harmless or Search().leaking(frame, roots) is None:
            return False
        after = calls.produce(frame, leaf, self.naming, self.function, self.contract)
        return any(Search().leaking(state, [*roots, CALL_RESULT]) is not None for state in after)


def _bare(atom: Atom) -> Atom:
    """A predicate without its body."""
    if not isinstance(atom, Segment):
        return atom
    shape = atom.shape
    plain = segment(
        shape.layout,
        shape.links,
        atom.start,
        entry=shape.entry,
        back=shape.back,
        back_entry=shape.back_entry,
        prev=atom.prev,
    )
    return atom._replace(shape=plain.shape, args=())
