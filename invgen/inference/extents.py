"""Which integers may be indices or sizes. It is asked by the attempts that describe arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from invgen import ir
from invgen.inference.relevance import Relevance
from invgen.ir import facts, fold
from invgen.ir.points import Name
from invgen.layout import INT, Layout, Scalar
from invgen.learn.detail import Detail, Member, member


class Extents(Relevance):
    """More operations join classes here, and memory is told apart by type as well as by offset."""

    def __init__(self, program: ir.Program, compares: bool = True) -> None:
        """Unless it `compares`, only the lengths of arrays count as ceilings."""
        self._program, self._scans = program, any(map(_steps, program.functions.values()))
        self._limits: list[tuple[Hashable, int]] = []
        self._compares = compares
        super().__init__(program)
        for lent in [n for n in self._merged if isinstance(n, _Variable) and n.key in self._passed]:
            self._relate([lent, lent.member])
        self._extents = self._behind(self._marks["extent"])
        self._ceilings: dict[Hashable, set[int]] = defaultdict(set)
        for node, limit in self._limits:
            self._ceilings[self._find(node)].update([limit] * (abs(limit) < INT.high))
        classes = {*map(self._find, self._mattering)}
        tested = (*self._marks["fixed"], *self._marks["compared"])
        self._needed = self._extents | self._behind(n for n in tested if self._find(n) in classes)
        self._counting = {*map(self._find, (*self._counting, *self._extents))}

    def _behind(self, nodes: Iterable[Hashable]) -> set[Hashable]:
        """These and all that they depend on. A total that an index is added to is not among them."""
        found, pending = set[Hashable](), list(nodes)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += self._sources.get(node, ())
        return found

    @property
    def _layouts(self) -> list[Layout]:
        variables = (v for function in self._program.functions.values() for v in function.variables.values())
        shared = (item.variable for item in self._program.globals.values() if not item.constant)
        return [
            *self._program.layouts.named.values(),
            *{variable.layout for variable in (*variables, *shared)},
        ]

    @property
    def are_used(self) -> bool:
        """Whether the program indexes or scans anything."""
        return bool(self._extents) or self._scans

    @cached_property
    def multiplies(self) -> bool:
        """Whether some product has no constant factor."""
        code = (i for function in self._program.functions.values() for i in function.code)
        parts = facts.parts(operand for instruction in code for operand in facts.operands(instruction))
        products = (part for part in parts if isinstance(part, ir.Binary) and part.op == "*")
        return any(not isinstance(p.left, ir.Const) and not isinstance(p.right, ir.Const) for p in products)

    def measures(self, function: str, name: Name) -> bool:
        return not self._extents.isdisjoint(self._nodes(function, name))

    def matters(self, function: str, name: Name) -> bool:
        return not self._needed.isdisjoint(self._nodes(function, name))

    def family(self, function: str, number: Name | Member) -> Hashable | None:
        """The same for numbers that flow into one another or are compared. None if it measures nothing."""
        nodes = [number] if isinstance(number, Member) else self._nodes(function, number)
        return next((self._find(node) for node in nodes if node in self._extents), None)

    def ceilings(self, function: str, name: Name) -> set[int]:
        """The constants that its class is compared with, and the lengths of the arrays that it indexes."""
        return {limit for node in self._nodes(function, name) for limit in self._ceilings[self._find(node)]}

    def overwritten(self, function: str, write: ir.Instruction, target: ir.Expr) -> list[Hashable] | None:
        """The numbers that it may change. None for a pointer, or for an item that formulas describe."""
        if isinstance(write, ir.Store) and write.type.pointer:
            return None
        nodes = self._places(function, target, INT)
        if not isinstance(write, ir.Store):
            root = fold.root(target)
            variable = self._variable(function, root.var) if isinstance(root, ir.Addr | ir.Reg) else None
            whole = variable and variable.layout
            layout = (
                self._program.layouts.get(variable.value.target)
                if variable and not variable.in_memory
                else whole
            )
            return None if layout and layout.pointers else nodes
        is_item = any(
            isinstance(part, ir.Offset) and not isinstance(part.index, ir.Const)
            for part in facts.parts([target])
        )
        return None if is_item and write.type.size > 1 and self._extents.intersection(nodes) else nodes

    def is_among(self, name: Name, nodes: Container[Hashable]) -> bool:
        """For a name in memory, which may also be reached through a pointer."""
        found = self._nodes("", name)
        lent = (n.member for n in found if isinstance(n, _Variable) and n.key in self._passed)
        return any(node in nodes for node in (*found, *lent))

    def completed(self, detail: Detail) -> Detail:
        """A detail with no cases of its own describes only indices and sizes."""
        wanted = self._needed if detail.explicit else self._extents
        members = {n: self._ceilings[self._find(n)] for n in wanted if isinstance(n, Member)}
        counting = frozenset(node for node in members if self._find(node) in self._counting)
        counts = frozenset(
            (field.offset, field.scalar.size)
            for layout in self._layouts
            for field in layout.fields
            if member(layout, field.offset) in counting or member(layout, field.offset, True) in counting
        )
        return detail._replace(
            constants=tuple(sorted(self._literals)),
            bounds=(),
            buffers=tuple({n for layout in self._layouts for n in _lengths(layout, 1)}),
            members=members,
            counts=counts,
        )

    def _nodes(self, function: str, name: Name) -> list[Hashable]:
        if name.kind != "memory" or name.layout is None:
            return [(function, name.key)]
        return [self._place(name.layout, name.field.offset, False, name.key)]

    def _place(self, layout: Layout, offset: int, indexed: bool, variable: str | None) -> Hashable:
        found = member(layout, offset, indexed)
        return _Variable(variable, found) if variable and layout.is_scalar and not indexed else found

    def _places(self, function: str, address: ir.Expr, scalar: Scalar) -> list[Hashable]:
        address, offset, indexed = _split(address)
        program, key = self._program, getattr(address, "var", "")
        variable = self._variable(function, key)
        if variable is None:
            return []
        if isinstance(address, ir.Addr):
            return [self._place(variable.layout, offset, indexed, key)]
        layout = program.layouts.get(variable.value.target)
        casts = () if layout and layout.size > 1 else _casts(program.functions[function]).get(address, ())
        if found := [
            self._place(cast, offset - at, indexed, None)
            for at, cast in casts
            if 0 <= offset - at < cast.size
        ]:
            return found
        return (
            [self._place(layout, offset % layout.size, indexed or bool(offset), None)]
            if layout and layout.size
            else []
        )

    def _variable(self, function: str, key: str) -> ir.Variable | None:
        shared = self._program.globals.get(key)
        return self._program.functions[function].variables.get(key) or (shared.variable if shared else None)

    def _operands(self, expression: ir.Binary) -> tuple[ir.Expr, ...]:
        op, left, right = expression.op, expression.left, expression.right
        if op in ("/", ">>", "<<"):
            return (left,)
        if op == "&" and (masks := tuple(filter(_is_mask, (left, right)))):
            return masks
        if op in ("%", "&"):
            return (left, right) if expression.type.signed or op == "&" else (right,)
        return super()._operands(expression)

    def _limited(self, function: str, use: ir.Compare | ir.Offset, nodes: list[Hashable]) -> None:
        if isinstance(use, ir.Compare):
            limits = [
                side.value for side in (use.left, use.right) if isinstance(side, ir.Const) and self._compares
            ]
        else:
            root = fold.root(use.base)
            variable = self._variable(function, root.var) if isinstance(root, ir.Addr | ir.Reg) else None
            layout = variable and (
                variable.layout if variable.in_memory else self._program.layouts.get(variable.value.target)
            )
            limits = list(_lengths(layout, use.scale)) if layout else []
        self._limits += ((node, limit) for limit in limits for node in nodes)

    def _read(
        self, program: ir.Program, name: str, instruction: ir.Instruction, taken: frozenset[str]
    ) -> None:
        super()._read(program, name, instruction, taken)
        self._scans |= isinstance(instruction, ir.Measure | ir.Scan)
        if isinstance(instruction, ir.Load) and instruction.dst[0] == "$" and not instruction.type.pointer:
            places = self._places(name, instruction.address, instruction.type)
            # What a field is compared with may bound it.
            self._flow(
                [n for n in places if isinstance(n, Member) and n.owner[-1] != "]"], [(name, instruction.dst)]
            )


class _Variable(NamedTuple):
    key: str
    member: Member


def _split(address: ir.Expr) -> tuple[ir.Expr, int, bool]:
    """Its root, its constant offset from that, and whether it has another."""
    offset, indexed = 0, False
    while isinstance(address, ir.Offset):
        offset += address.index.value * address.scale if isinstance(address.index, ir.Const) else 0
        indexed |= not isinstance(address.index, ir.Const)
        address = address.base
    return address, offset, indexed


@lru_cache(maxsize=4096)
def _casts(function: ir.Function) -> dict[ir.Expr, dict[tuple[int, Layout], None]]:
    """The structs that it takes to lie at constant offsets from each pointer."""
    found: dict[ir.Expr, dict[tuple[int, Layout], None]] = defaultdict(dict)
    for label in (item for item in function.code if isinstance(item, ir.Label) and not item.layout.is_scalar):
        root, offset, indexed = _split(label.pointer)
        found[root] |= {} if indexed else {(offset, label.layout): None}
    return dict(found)


def _lengths(layout: Layout, stride: int) -> Iterator[int]:
    for array in layout.arrays:
        yield from (
            [array.length] if array.length and array.item.size == stride else _lengths(array.item, stride)
        )


def _is_mask(expression: ir.Expr) -> bool:
    """A constant, or `n - 1`."""
    expression = expression.value if isinstance(expression, ir.Cast) else expression
    return isinstance(expression, ir.Const) or (
        isinstance(expression, ir.Binary) and (expression.op, expression.right) == ("-", ir.Const(1))
    )


def _steps(function: ir.Function) -> bool:
    """Whether it has a `p++` or a `p--`, for a variable or for a place in memory."""
    origins: dict[ir.Expr, ir.Expr] = {
        ir.Reg(i.dst): i.address for i in function.code if isinstance(i, ir.Load)
    }
    moved = {ir.Reg(i.dst): i.value for i in function.code if isinstance(i, ir.Assign)}
    writes = [*moved.items(), *((i.address, i.value) for i in function.code if isinstance(i, ir.Store))]
    for place, value in writes:
        value = moved.get(value, value) if isinstance(value, ir.Reg) else value
        if (
            isinstance(value, ir.Offset)
            and not value.extent
            and place in (value.base, origins.get(value.base))
        ):
            return True
    return False
