"""Which integers an invariant may need. Keys that are only compared with other keys are left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts
from invgen.ir.points import Name
from invgen.layout import Scalar
from invgen.learn.detail import Detail


class Relevance:
    """Integers that flow into one another, or are compared, form a class. Memory is told apart by offset.

    A class matters if it is compared with a constant, counts and is compared, or is an index or a size.
    """

    def __init__(self, program: ir.Program, arrays: bool = False) -> None:
        """With `arrays`, more operations join classes, and the integers in items are told apart."""
        self._arrays = arrays
        self._merged: dict[Hashable, Hashable] = {}
        self._bounds = facts.constants(program)
        self._literals = set(self._bounds)
        self._marks: dict[str, list[Hashable]] = defaultdict(list)
        self._passed: set[Hashable] = set()
        taken = facts.address_taken(program)
        for function in program.functions.values():
            for instruction in function.code:
                self._read(program, function.name, instruction, taken)
        for node in [
            n for n in self._merged if isinstance(n, tuple) and len(n) == 3 and n[0] in self._passed
        ]:
            self._join([node, node[1:]])  # The variable may be reached through a pointer too.
        fixed, counted, compared = (
            {*map(self._find, self._marks[mark])} for mark in ("fixed", "counts", "compared")
        )
        self._extents = {*map(self._find, self._marks["extent"])}
        self._counting = counted | self._extents if arrays else counted
        self._mattering = fixed | (counted & compared) | self._extents
        self.compares_keys, self.has_counters = bool(compared), bool(counted)

    def matters(self, function: str, name: Name) -> bool:
        return any(self._find(node) in self._mattering for node in self._nodes(function, name))

    def measures(self, function: str, name: Name) -> bool:
        """Whether it may be an index or a size."""
        return any(self._find(node) in self._extents for node in self._nodes(function, name))

    @property
    def has_extents(self) -> bool:
        return bool(self._extents or self._marks["steps"])

    def counts(self, function: str, name: Name) -> bool:
        return any(self._find(node) in self._counting for node in self._nodes(function, name))

    def _nodes(self, function: str, name: Name) -> list[Hashable]:
        if name.kind != "memory":
            return [(function, name.key)]
        place = (name.field.offset, name.field.scalar.size)
        return [(name.key, *place), *[place] * (name.key in self._passed)]

    @cached_property
    def fields(self) -> frozenset[tuple[int, int]]:
        """The offset and size of each field that matters."""
        places = [key for key in self._merged if isinstance(key, tuple) and isinstance(key[0], int)]
        return frozenset(key for key in places if self._find(key) in self._mattering)

    def completed(self, detail: Detail) -> Detail:
        """A detail with arrays and no cases of its own describes only indices and sizes."""
        classes = self._extents if detail.arrays and not detail.explicit else self._mattering
        fields = frozenset(key for key in self.fields if self._find(key) in classes)
        items = frozenset(
            key[1:] for key in self._merged if isinstance(key, _Item) and self._find(key) in classes
        )
        counts = frozenset(key for key in fields if self._find(key) in self._counting)
        counts |= {
            key[2:] for key in self._merged if isinstance(key, _Item) and self._find(key) in self._counting
        }
        return detail._replace(
            constants=tuple(sorted(self._literals)),
            bounds=self._bounds,
            fields=fields,
            counts=counts,
            items=items,
        )

    def _find(self, node: Hashable) -> Hashable:
        path = []
        while (parent := self._merged.setdefault(node, node)) != node:
            path.append(node)
            node = parent
        self._merged.update(dict.fromkeys(path, node))
        return node

    def _join(self, nodes: Iterable[Hashable]) -> None:
        roots = [self._find(node) for node in nodes]
        self._merged.update(dict.fromkeys(roots, roots[0] if roots else None))

    def _read(
        self, program: ir.Program, name: str, instruction: ir.Instruction, taken: frozenset[str]
    ) -> None:
        def sources(*expressions: ir.Expr) -> Iterator[Hashable]:
            for expression in expressions:
                if isinstance(expression, ir.Reg):
                    yield name, expression.var
                elif isinstance(expression, ir.Const):
                    self._literals.add(expression.value)
                elif isinstance(expression, ir.Cast):
                    yield from sources(expression.value)
                elif isinstance(expression, ir.Binary) and expression.op in ("+", "-", "*"):
                    yield from sources(expression.left, expression.right)
                elif (
                    isinstance(expression, ir.Binary) and self._arrays and expression.op in ("/", ">>", "<<")
                ):
                    yield from sources(expression.left)
                elif isinstance(expression, ir.Binary) and self._arrays and expression.op in ("%", "&"):
                    yield from sources(
                        expression.right,
                        *[expression.left] * (expression.type.signed or expression.op == "&"),
                    )

        operands = facts.operands(instruction)
        self._passed.update(facts.addresses(operands[isinstance(instruction, ir.Load | ir.Store) :]))
        for part in facts.parts(operands):
            if isinstance(part, ir.Compare) and not part.type.pointer:
                fixed = isinstance(part.left, ir.Const) or isinstance(part.right, ir.Const)
                self._join(nodes := list(sources(part.left, part.right)))
                self._marks["fixed" if fixed else "compared"] += nodes
            elif isinstance(part, ir.Offset) and not isinstance(part.index, ir.Const):
                self._marks["extent"] += sources(part.index)
            elif isinstance(part, ir.Binary) and part.op in ("+", "-") and part.right == ir.Const(1):
                self._marks["counts"] += sources(part.left)
        match instruction:
            case ir.Assign(dst, value):
                self._marks["steps"] += [dst] * (
                    isinstance(value, ir.Offset)
                    and value.scale > 0
                    and not value.extent
                    and value.base == ir.Reg(dst)
                )
                self._join([(name, dst), *sources(value)])
            case ir.Load(dst, address, scalar) if not scalar.pointer:
                self._join([(name, dst), *self._places(address, scalar)])
            case ir.Store(address, value, scalar) if not scalar.pointer:
                self._join([*self._places(address, scalar), *sources(value)])
            case ir.Alloc(_, size) | ir.Copy(_, _, size) | ir.Fill(_, _, size):
                self._marks["extent"] += [] if isinstance(size, ir.Const) else sources(size)
            case ir.Measure(dst):
                self._marks["steps"].append(dst)
            case ir.Scan():
                self._marks["steps"].append(instruction.dst)
            case ir.Return(value) if value is not None:
                self._join([(name, ""), *sources(value)])
            case ir.Call(dst, _, args):
                for callee in facts.callees(instruction, taken) & program.functions.keys():
                    self._join([(name, dst), (callee, "")] if dst else [])
                    for key, argument in zip(program.functions[callee].params, args, strict=False):
                        self._join([(callee, key), *sources(argument)])

    def _places(self, address: ir.Expr, scalar: Scalar) -> list[Hashable]:
        inner, offset = address, 0
        while self._arrays and isinstance(inner, ir.Offset):
            if not isinstance(inner.index, ir.Const):
                return [_Item("item", inner.scale, offset, scalar.size)]
            offset += inner.index.value * inner.scale
            inner = inner.base
        return _places(address, scalar)


class _Item(NamedTuple):
    """An integer in the items of arrays."""

    tag: str
    stride: int
    offset: int
    size: int


_ARRAY_ITEMS = 8


def _places(address: ir.Expr, scalar: Scalar) -> list[Hashable]:
    """The offsets, from the pointer that it starts at, that an access may have."""
    offsets = [0]
    while isinstance(address, ir.Offset):
        steps = [address.index.value] if isinstance(address.index, ir.Const) else range(_ARRAY_ITEMS)
        offsets = [offset + step * address.scale for offset in offsets for step in steps][: _ARRAY_ITEMS**2]
        address = address.base
    variable = (address.var,) if isinstance(address, ir.Addr) else ()
    return [(*variable, offset, scalar.size) for offset in offsets]
