"""Which integers an invariant may need. Keys that are only compared with other keys are left out."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from invgen.c import facts, ir
from invgen.layout import Scalar


class Relevance:
    """Integers that flow into one another, or are compared, form a class. Memory is told apart by offset.

    A class matters if it is compared with a constant, counts, or is used as an index or a size.
    """

    def __init__(self, program: ir.Program) -> None:
        self._merged: dict[Hashable, Hashable] = {}
        self._literals = set(facts.constants(program))
        taken = facts.address_taken(program)
        for function in program.functions.values():
            for instruction in function.code:
                self._read(program, function.name, instruction, taken)
        self.literals = tuple(sorted(self._literals))
        """The integers that the program compares against, stores or passes."""

    def register(self, function: str, key: str) -> bool:
        return self._find((function, key)) == self._find(_MATTERS)

    def fields(self) -> frozenset[tuple[int, int]]:
        """The offset and size of each field that matters."""
        places = [key for key in self._merged if isinstance(key, tuple) and isinstance(key[0], int)]
        return frozenset(key for key in places if self._find(key) == self._find(_MATTERS))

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

        for part in facts.parts(facts.operands(instruction)):
            if isinstance(part, ir.Compare) and not part.type.pointer:
                fixed = isinstance(part.left, ir.Const) or isinstance(part.right, ir.Const)
                self._join([*sources(part.left, part.right), *[_MATTERS] * fixed])
            elif isinstance(part, ir.Offset) and not isinstance(part.index, ir.Const):
                self._join([*sources(part.index), _MATTERS])
            elif isinstance(part, ir.Binary) and part.op in "+-" and part.right == ir.Const(1):
                self._join([*sources(part.left), _MATTERS])
        match instruction:
            case ir.Assign(dst, value):
                self._join([(name, dst), *sources(value)])
            case ir.Load(dst, address, scalar) if not scalar.pointer:
                self._join([(name, dst), *_places(address, scalar)])
            case ir.Store(address, value, scalar) if not scalar.pointer:
                self._join([*_places(address, scalar), *sources(value)])
            case ir.Alloc(_, size) | ir.Copy(_, _, size) | ir.Fill(_, _, size):
                self._join([*sources(size), _MATTERS] if not isinstance(size, ir.Const) else [])
            case ir.Return(value) if value is not None:
                self._join([(name, ""), *sources(value)])
            case ir.Call(dst, _, args):
                for callee in facts.callees(instruction, taken) & program.functions.keys():
                    self._join([(name, dst), (callee, "")] if dst else [])
                    for key, argument in zip(program.functions[callee].params, args, strict=False):
                        self._join([(callee, key), *sources(argument)])


_MATTERS = "matters"
_ARRAY_ITEMS = 8


def _places(address: ir.Expr, scalar: Scalar) -> list[tuple[int, int]]:
    """The offsets, from the pointer that it starts at, that an access may have."""
    offsets = [0]
    while isinstance(address, ir.Offset):
        steps = [address.index.value] if isinstance(address.index, ir.Const) else range(_ARRAY_ITEMS)
        offsets = [offset + step * address.scale for offset in offsets for step in steps][: _ARRAY_ITEMS**2]
        address = address.base
    return [(offset, scalar.size) for offset in offsets]
