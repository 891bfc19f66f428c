"""A call through its contract: consume the precondition, keep the frame, produce the postcondition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from invgen import ir
from invgen.ir.points import GLOBAL, entry_of, exit_of
from invgen.kernel.entailment.goals import Held, Loan, Taken
from invgen.kernel.execution.naming import Naming, is_kept, mentioned
from invgen.kernel.prover import Matched, Prover, Unmatched
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.keys import CALL_RESULT, Key, Part
from invgen.kernel.symbolic.state import State
from invgen.logic.formula import Case, Cell, Contract
from invgen.logic.terms import NULL, Term, equal


def consume(
    prover: Prover,
    state: State,
    naming: Naming,
    callee: ir.Function,
    args: Sequence[Term],
    contract: Contract,
) -> Iterator[Matched | Unmatched]:
    """Split the caller's state until the precondition is found in each part."""
    state, site = state.copy(), naming.site(entry_of(callee.name))
    state.env.update(((Part.CALL, key), arg) for key, arg in zip(callee.params, args, strict=True))
    wanted = set(mentioned(contract.requires))
    for text, name in site.names.items():
        if name.kind == "register":
            state.env[text] = state.env[Part.CALL, name.key]
        elif name.kind == "memory" or text in wanted or (GLOBAL, name.key) in state.env:
            state.env[text] = naming.value(state, name)
    ghosts = naming.ghosts(callee.name, contract.requires)
    requires = tuple(case._replace(exists=ghosts + case.exists) for case in contract.requires)
    shared = {state.env[GLOBAL, key].sym for key in naming.globals_of(callee.name)}
    for leaf in prover.entail(state, requires, framing=True):
        if isinstance(leaf, Matched) and any(loan.home.block in shared for loan in leaf.goal.loans):
            yield Unmatched(leaf.state)  # The callee takes its globals and what it is lent to be apart.
            continue
        if isinstance(leaf, Matched):
            for ghost, sym in zip(ghosts, leaf.instance.exists, strict=False):
                leaf.state.env[Part.CALL, ghost] = leaf.goal.value(Term(sym)) or NULL  # Any value would do.
        yield leaf
        if isinstance(leaf, Unmatched) and leaf.state.instances:
            return  # The call has failed, and further unfoldings would only show that again.


def frame_of(leaf: Matched, naming: Naming, callee: ir.Function) -> State:
    """What the callee cannot touch. It may write anything to its globals and to what it is lent."""
    state = leaf.state.copy()
    state.record("call", callee.name, leaf)
    leaf.goal.take_from(state)
    for sym, start, size in (loan.home for loan in leaf.goal.loans if not loan.is_read):
        contents.forget(state, sym, start, contents.end_of(state, start, size))
    for key in naming.globals_of(callee.name):
        if key not in naming.only_read(callee.name):
            contents.forget(state, state.env[GLOBAL, key].sym)
    state.env = {key: term for key, term in state.env.items() if not isinstance(key, str)}
    return state


def may_lose(prover: Prover, leaf: Matched, frame: State, roots: Sequence[Key]) -> bool:
    """The callee may never return, so the frame has to be reachable without the part that it takes.

    The callee counts its logical variables as kept, so the caller must hold each that may point into that
    part. A number, or a pointer to a block of the frame, does not.
    """
    given = leaf.goal.used - leaf.goal.read
    taken = {item for item in given if isinstance(item, str)}
    taken.update(item.block for item in given if isinstance(item, Taken))
    segments = [leaf.state.segments[item] for item in given if isinstance(item, int)]
    taken.update(
        term.sym
        for segment in segments
        for term in (segment.start, segment.last)
        if term and term != segment.prev
    )
    taken.update(leaf.state.instances[item.number].root.sym for item in given if isinstance(item, Held))
    held = {frame.env[key].sym for key in roots if key in frame.env}
    held.update(term.sym for block in frame.blocks.values() for term in block.values())
    kept = {term.sym for key, term in frame.part(Part.CALL).items() if is_kept(key)}
    unheld = kept - held - {""} - frame.blocks.keys()
    if taken and any(sym in taken or sym not in frame.ranges for sym in unheld):
        return True
    return prover.leaking(frame, roots) is not None


def produce(
    frame: State, leaf: Matched, naming: Naming, callee: ir.Function, contract: Contract
) -> Iterator[State]:
    """The caller's state after the call, for each case of the postcondition. The result is left in `env`."""
    names = naming.site(exit_of(callee.name)).names
    for case in contract.ensures:
        state = frame.copy()
        if callee.result:
            state.env[CALL_RESULT] = state.unknown(callee.result.scalar)
        values = {}
        for text in case.free():
            name = names.get(text)
            if name is None or name.kind in ("old", "result"):
                values[text] = state.env[Part.CALL, text if name is None else name.key]
            else:
                values[text] = naming.value(state, name)
        if _restore(state, case.instantiate(values, state.fresh), leaf.goal.loans):
            yield state


def _restore(state: State, case: Case, loans: Sequence[Loan]) -> bool:
    """Add the postcondition, writing what it says of lent memory back into the blocks that it came from."""
    state.record("produce", case)
    owned, facts, homes = (
        [],
        list(case.facts),
        {loan.address: loan.home for loan in loans if not loan.is_read},
    )
    for atom in case.atoms:
        if not isinstance(atom, Cell) or not atom.layout.is_lent:
            owned.append(atom)
        elif home := homes.get(atom.address):
            known = state.total([(atom.size, atom.layout.unit)])
            facts.append(equal(known, home.size))
            state.describe(home, atom, facts)
    return state.add_case(case._replace(atoms=tuple(owned), facts=tuple(facts)), homes)
