"""What the checker's paths show of each instruction: the blocks that it touches and the values that it gives.

It decides how an instruction is written, and which members a block has. The verifier checks the result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof import items
from invgen.export.proof.arrays import Arrays
from invgen.export.proof.cursor import Cursor
from invgen.export.proof.items import Use
from invgen.export.proof.language import Member, Struct
from invgen.export.proof.printer import BITWISE
from invgen.export.proof.record import Node
from invgen.export.proof.theory import Theory
from invgen.export.proof.values import Indexed, Untyped
from invgen.ir import facts
from invgen.ir.points import Point, function_of
from invgen.kernel.execution.access import Access
from invgen.kernel.replay import Proved
from invgen.kernel.symbolic import values
from invgen.kernel.symbolic.state import Block, Kind, State
from invgen.layout import Scalar
from invgen.logic.terms import NULL, Term


class Stop(NamedTuple):
    """A copy of an instruction. A path enters a new round whenever it passes the head of an unrolled loop."""

    round: int
    point: Point


class Extent(NamedTuple):
    """Bytes of a block."""

    struct: Struct
    start: int
    size: int

    def members(self) -> dict[int, Member]:
        """By their distance from its start."""
        return {m.offset - self.start: m for m in self.struct.real if 0 <= m.offset - self.start < self.size}


@dataclass
class Sighting:
    """An instruction on all the paths that pass it."""

    extents: dict[ir.Expr, dict[Extent, None]] = field(default_factory=lambda: defaultdict(dict))
    """What lies at each of its addresses. For an allocation, the block is under its size."""
    constants: dict[Term, Block] = field(default_factory=dict)
    """The constants that it reads, by the address at which it does."""
    lengths: dict[Term, int] = field(default_factory=dict)
    """The same for the strings that it measures."""
    fits: dict[ir.Expr, set[bool]] = field(default_factory=lambda: defaultdict(set))
    indices: dict[str, set[Term]] = field(default_factory=lambda: defaultdict(set))
    uses: set[Use | None] = field(default_factory=set)
    limits: list[float] = field(default_factory=list)
    """Bounds of its result."""
    may_be_null: bool = False
    is_filled: bool = True

    @property
    def fixed_indices(self) -> dict[str, int]:
        """The registers that index memory or feed a bitwise operator, and have one value."""
        return {
            key: min(terms).off
            for key, terms in self.indices.items()
            if len(terms) == 1 and not min(terms).sym
        }


class Sightings:
    def __init__(self, theory: Theory, program: ir.Program, proof: Proved) -> None:
        self.theory, self.program, self.proof = theory, program, proof
        self.of: dict[Stop, Sighting] = defaultdict(Sighting)
        self.arrays = Arrays(theory) if theory.has_arrays else None
        self.copies: list[tuple[Extent, Extent]] = []

    def access(self, point: Point, state: State) -> Access:
        variables = self.program.functions[function_of(point)].variables
        return Access(state.copy(), self.program, len(point) - 1, variables)

    def note(self, stop: Stop, instruction: ir.Instruction, node: Node, cursor: Cursor) -> None:
        seen, access = self.of[stop], self.access(stop.point, node.state)
        for part in facts.parts(facts.operands(instruction)):
            if isinstance(part, ir.Binary) and part.op in ("+", "-") and not part.type.pointer:
                terms = [
                    (access.value(part.left), 1),
                    (access.value(part.right), 1 if part.op == "+" else -1),
                ]
                fits = values.lies_within(access.state, terms, part.type.low, part.type.high)
                results = {term.sym for term in access.state.definitions.values()}
                is_hidden = fits and any(term.sym in results for term, _ in terms)  # The verifier knows less.
                seen.fits[part].update((fits, fits and not is_hidden))
            elif isinstance(part, ir.Binary):
                factors = (part.left, part.right) if part.op == "*" else (part.right,)
                seen.fits[part].add(any(not access.value(factor).sym for factor in factors))
            elif (
                isinstance(part, ir.Offset)
                and isinstance(part.index, ir.Reg)
                and isinstance(instruction, ir.Load | ir.Store | ir.Assign | ir.Copy | ir.Fill)
            ):
                seen.indices[part.index.var].add(access.value(part.index))
        if isinstance(instruction, ir.Assign) and is_bitwise(instruction.value):
            for key in facts.registers([instruction.value]):
                seen.indices[key].add(access.value(ir.Reg(key)))
        use = items.chosen(self.arrays, cursor, access, instruction) if self.arrays else None
        seen.uses.add(use)
        if len(seen.uses) > 1:
            raise Inexpressible("a statement that is applied to arrays and to other blocks")
        match instruction:
            case _ if use:
                pass
            case ir.Store(pads=True):
                pass
            case ir.Receive() | ir.BlockSize() if not self.arrays:
                raise Indexed
            case ir.Scan() if not self.arrays and items.addresses(instruction):
                raise Indexed
            case ir.Load(_, address, scalar) | ir.Store(address, _, scalar):
                if extent := self._touch(seen, access, address, scalar.size):
                    self.theory.word(extent.struct, extent.start, scalar)
            case ir.Fill(address, _, size):
                self._span(seen, access, address, size)
            case ir.Copy(target, source, size):
                into, origin = (self._span(seen, access, address, size) for address in (target, source))
                if into and origin:
                    self.copies.append((into, origin))
                elif into:
                    start, block = self._located(access, source)
                    for at, slot in block.slots.items():
                        if 0 <= at - start < into.size:
                            self.theory.word(into.struct, into.start + at - start, slot.scalar)
            case ir.Free(pointer):
                block_ = access.state.blocks.get(access.value(pointer).sym)
                seen.may_be_null |= block_ is None
                if block_:
                    seen.extents[pointer][self._whole(block_)] = None
            case ir.Measure(_, pointer, None, 1):
                address_ = access.value(pointer)
                is_constant = (
                    address_.sym[:1] == "&" and access.state.blocks[address_.sym].kind is Kind.CONSTANT
                )
                if not is_constant or (length := access.string(pointer, None)).sym:
                    raise self._varying("reading a string that is in no array")
                seen.lengths[address_] = length.off
            case ir.Format(dst):
                after = node.children[0].state
                seen.limits += after.range(after.env[access.frame, dst])
            case ir.Alloc(dst, size):
                for child in (child for child in node.children if child.data[0]):
                    sym = child.state.env[access.frame, dst].sym
                    seen.extents[size][self._whole(_typed(sym, child))] = None
                    seen.is_filled = seen.is_filled and self._is_filled(sym, child.children)
            case ir.Declare(key) if access.variables[key].in_memory:
                sym = node.children[0].state.env[access.frame, key].sym
                seen.is_filled = seen.is_filled and self._is_filled(sym, node.children)

    def _varying(self, what: str) -> Exception:
        return Inexpressible(what) if self.arrays else Indexed()

    def _whole(self, block: Block) -> Extent:
        if block.size.sym and not self.arrays:
            raise Indexed
        is_array = self.theory.struct(block.layout, block.size).arrays == {0: None}
        return Extent(
            self.theory.struct(block.layout, block.size),
            0,
            0 if block.size.sym or is_array else block.size.off,
        )

    def _located(self, access: Access, address: ir.Expr) -> tuple[int, Block]:
        term = access.value(address)
        if (block := access.state.blocks.get(term.sym)) is None or block.size.sym:
            raise self._varying("an access to a constant or a struct at an index that varies")
        return term.off - block.start, block

    def _touch(self, seen: Sighting, access: Access, address: ir.Expr, size: int) -> Extent | None:
        """None for a constant."""
        start, block = self._located(access, address)
        if block.kind is Kind.CONSTANT:
            seen.constants[access.value(address)] = block
            return None
        extent = self._whole(block)._replace(start=start, size=size)
        seen.extents[address][extent] = None
        if not self.theory.is_flat and (len(seen.extents[address]) > 1 or split(address)[1] != start):
            raise Untyped
        return extent

    def _span(self, seen: Sighting, access: Access, address: ir.Expr, size: ir.Expr) -> Extent | None:
        """In an array the last item becomes a member, so that the verifier checks that it is there."""
        if (count := access.value(size)).sym or count == NULL:
            raise self._varying("copying or filling a part of a struct whose length varies")
        if extent := self._touch(seen, access, address, count.off):
            if any(0 <= start - extent.start < extent.size for start in extent.struct.arrays):
                raise Inexpressible("copying or filling a struct with an array that is indexed by a variable")
            layout, last = self._located(access, address)[1].layout, extent.start + count.off - 1
            for at in range(last, max(extent.start - 1, last - 8), -1):
                if (scalar := layout.scalar_at(at)) and not any(
                    m >= at - extent.start - 7 for m in extent.members()
                ):
                    self.theory.word(extent.struct, at, scalar)
        return extent

    def _is_filled(self, sym: str, nodes: Iterable[Node]) -> bool:
        pending = list(nodes)
        while pending:
            node = pending.pop()
            block = node.state.blocks.get(sym)
            fields = block.layout.fields if block else ()
            if block is None or block.zero or (fields and all(f.offset in block.slots for f in fields)):
                continue
            if node.rule == "execute" and self._may_read(node, sym):
                return False
            pending += node.children
        return True

    def _may_read(self, node: Node, sym: str) -> bool:
        """Whether the instruction needs a member of the block that has no value yet."""
        callers, name, pc = node.data
        point = (*callers, (name, pc))
        match self.program.functions[name].code[pc]:
            case ir.Load(_, address):
                term, block = self.access(point, node.state).value(address), node.state.blocks[sym]
                return term.sym == sym and term.off - block.start not in block.slots
            case ir.Copy(_, source):
                return self.access(point, node.state).value(source).sym == sym
            case ir.Call(_, callee):
                return not isinstance(callee, ir.Addr) or callee.var in self.proof.contracts
            case ir.Return():
                return not callers
        return point in self.proof.invariants


def settle(theory: Theory, copies: Iterable[tuple[Extent, Extent]]) -> None:
    """Gives both sides of each copy the same members."""
    pairs, count = list(dict.fromkeys(copies)), -1
    while count != (count := sum(len(extent.struct.members) for pair in pairs for extent in pair)):
        for one, other in (*pairs, *(pair[::-1] for pair in pairs)):
            for at, member in one.members().items():
                theory.word(other.struct, other.start + at, scalar_of(theory, member))


def scalar_of(theory: Theory, member: Member) -> Scalar:
    return member.type.scalar or theory.pointer


def is_bitwise(value: ir.Expr) -> bool:
    return any(isinstance(part, ir.Binary) and part.op in BITWISE for part in facts.parts([value]))


def split(address: ir.Expr) -> tuple[ir.Expr, int]:
    """An address as another plus a constant."""
    offset = 0
    while isinstance(address, ir.Offset) and isinstance(index := address.index, ir.Const):
        offset += index.value * address.scale
        address = address.base
    return address, offset


def _typed(sym: str, start: Node) -> Block:
    """A new block has the type that it is next given, on some path."""
    pending, found = [start], start.state.blocks[sym]
    while pending and not found.layout.is_typed:
        node = pending.pop()
        if block := node.state.blocks.get(sym):
            found = block if block.layout.size else found
            pending += node.children
    return found
