"""Which integers an invariant may need. Keys that are only compared with other keys are left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts
from invgen.ir.points import Name
from invgen.layout import Field, Scalar
from invgen.learn.defining.values import Usage
from invgen.learn.detail import Detail

_ARRAY_ITEMS = 8
_MAX_MASK = 8
"""An integer whose low bits are tested counts as compared with each value that they can have."""
_FEW_ITEMS = 4
"""An index up to this is worth a case, since each item of so short an array has a name."""


class Kin(NamedTuple):
    """A class of integers that safety may rest on."""

    group: Hashable
    tested: tuple[int, ...]
    """The constants that they are compared with."""
    flags: frozenset[int]
    """The values that are worth a case each."""

    def is_flag(self, value: int) -> bool:
        return value in self.flags


class Relevance:
    """Integers that flow into one another, or are compared, form a class. Memory is told apart by offset.

    A class matters if it is compared with a constant, counts and is compared, or is an index or a size.
    """

    def __init__(self, program: ir.Program) -> None:
        self._merged: dict[Hashable, Hashable] = {}
        self._bounds = facts.constants(program)
        self._literals = set(self._bounds)
        self._marks: dict[str, list[Hashable]] = defaultdict(list)
        self._tests: list[tuple[Hashable, int]] = []
        self._passed: set[Hashable] = set()
        self._sources: dict[Hashable, set[Hashable]] = defaultdict(set)
        """What flows into each integer, and what it is compared with."""
        taken = facts.address_taken(program)
        for function in program.functions.values():
            for instruction in function.code:
                self._read(program, function.name, instruction, taken)
        for node in [
            n for n in self._merged if isinstance(n, tuple) and len(n) == 3 and n[0] in self._passed
        ]:
            self._relate([node, node[1:]])  # The variable may be reached through a pointer too.
        fixed, extents, counted, compared = (
            {*map(self._find, self._marks[mark])} for mark in ("fixed", "extent", "counts", "compared")
        )
        self._counting, self._mattering = counted, fixed | extents | (counted & compared)
        self._compared, self._extents = compared, extents
        self.compares_keys, self.has_counters = bool(compared), bool(counted)

    def matters(self, function: str, name: Name) -> bool:
        return any(self._find(node) in self._mattering for node in self._nodes(function, name))

    def counts(self, function: str, name: Name) -> bool:
        return any(self._find(node) in self._counting for node in self._nodes(function, name))

    def kin(self, function: str, name: Name) -> Kin | None:
        """Keys have one too."""
        return next(filter(None, (self._kins.get(self._find(n)) for n in self._nodes(function, name))), None)

    def kin_of(self, field: Field) -> Kin | None:
        return self._kins.get(self._find((field.offset, field.scalar.size)))

    @cached_property
    def tested(self) -> tuple[int, ...]:
        """The constants that any field is compared with."""
        return tuple(sorted({number for usage in self.usages.values() for number in usage.tested}))

    @cached_property
    def usages(self) -> dict[tuple[int, int], Usage]:
        places = [key for key in self._merged if isinstance(key, tuple) and isinstance(key[0], int)]
        groups = list(self._kins)
        kins = ((place, self._kins.get(self._find(place))) for place in places)
        return {
            place: Usage(kin.tested, kin.group in self._counting, groups.index(kin.group))
            for place, kin in kins
            if kin
        }

    @cached_property
    def _kins(self) -> dict[Hashable, Kin]:
        tested: dict[Hashable, set[int]] = {group: set() for group in self._mattering | self._compared}
        for node, number in self._tests:
            tested.setdefault(self._find(node), set()).add(number)
        flags, indices = (
            frozenset({0, 1, *self._literals, *(number for _, number in self._tests)}),
            frozenset(range(-1, _FEW_ITEMS + 1)),
        )
        kins = {}
        for group, known in tested.items():
            few = (
                indices if group in self._extents else flags if known and group not in self._counting else ()
            )
            kins[group] = Kin(group, tuple(sorted(known)), frozenset(few))
        return kins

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
        counts = frozenset(key for key in self.fields if self._find(key) in self._counting)
        return detail._replace(
            constants=tuple(sorted(self._literals)), bounds=self._bounds, fields=self.fields, counts=counts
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

    def _flow(self, targets: Sequence[Hashable], sources: Sequence[Hashable]) -> None:
        self._join([*targets, *sources])
        for target in targets:
            self._sources[target].update(sources)

    def _relate(self, nodes: Sequence[Hashable]) -> None:
        self._flow(nodes, nodes)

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
                elif isinstance(expression, ir.Binary):
                    yield from sources(*self._operands(expression))

        operands = facts.operands(instruction)
        self._passed.update(facts.addresses(operands[isinstance(instruction, ir.Load | ir.Store) :]))
        for part in facts.parts(operands):
            if isinstance(part, ir.Compare) and not part.type.pointer:
                fixed = isinstance(part.left, ir.Const) or isinstance(part.right, ir.Const)
                self._relate(nodes := list(sources(part.left, part.right)))
                self._marks["fixed" if fixed else "compared"] += nodes
                numbers = [side.value for side in (part.left, part.right) if isinstance(side, ir.Const)]
                match part.left:
                    case ir.Binary("&", _, masked, ir.Const(mask)) if mask <= _MAX_MASK:
                        keys = facts.registers([masked])
                        self._tests += [((name, key), n) for key in keys for n in range(2 * mask)]
                self._tests += [(node, number) for node in nodes[:1] for number in numbers]
                self._limited(name, part, nodes)
            elif isinstance(part, ir.Offset) and not isinstance(part.index, ir.Const):
                self._marks["extent"] += (nodes := list(sources(part.index)))
                self._limited(name, part, nodes)
            elif isinstance(part, ir.Binary) and part.op in ("+", "-") and part.right == ir.Const(1):
                self._marks["counts"] += sources(part.left)
        match instruction:
            case ir.Assign(dst, value):
                self._flow([(name, dst)], [*sources(value)])
            case ir.Load(dst, address, scalar) if not scalar.pointer:
                self._flow([(name, dst)], self._places(name, address, scalar))
            case ir.Store(address, value, scalar) if not scalar.pointer:
                self._flow(self._places(name, address, scalar), [*sources(value)])
            case (
                ir.Alloc(size=size)
                | ir.Copy(size=size)
                | ir.Fill(size=size)
                | ir.Receive(size=size)
                | ir.Scan(size=size)
            ) if size is not None:
                self._marks["extent"] += [] if isinstance(size, ir.Const) else sources(size)
            case ir.Return(value) if value is not None:
                self._flow([(name, "")], [*sources(value)])
            case ir.Branch(ir.Compare(_, _, left, right), then, otherwise):
                code = program.functions[name].code
                if isinstance(code[then], ir.Unsupported) or isinstance(code[otherwise], ir.Unsupported):
                    self._marks["extent"] += sources(left, right)
            case ir.Call(dst, _, args):
                for callee in facts.callees(instruction, taken) & program.functions.keys():
                    self._flow([(name, dst)] if dst else [], [(callee, "")])
                    for key, argument in zip(program.functions[callee].params, args, strict=False):
                        self._flow([(callee, key)], [*sources(argument)])

    def _operands(self, expression: ir.Binary) -> tuple[ir.Expr, ...]:
        """Those that flow into the result."""
        return (expression.left, expression.right) if expression.op in ("+", "-", "*") else ()

    def _limited(self, function: str, use: ir.Compare | ir.Offset, nodes: list[Hashable]) -> None:
        """Told of each comparison and each index."""

    def _places(self, function: str, address: ir.Expr, scalar: Scalar) -> list[Hashable]:
        """The offsets, from the pointer that it starts at, that an access may have."""
        offsets = [0]
        while isinstance(address, ir.Offset):
            steps = [address.index.value] if isinstance(address.index, ir.Const) else range(_ARRAY_ITEMS)
            offsets = [offset + step * address.scale for offset in offsets for step in steps][
                : _ARRAY_ITEMS**2
            ]
            address = address.base
        variable = (address.var,) if isinstance(address, ir.Addr) else ()
        return [(*variable, offset, scalar.size) for offset in offsets]
