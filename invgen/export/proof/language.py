"""The language of an exported proof: the user's program, its annotations and its ghost steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, reduce
from typing import Literal as OneOf
from typing import NamedTuple

from invgen.layout import INT, Scalar


class Type(NamedTuple):
    pointer: bool
    scalar: Scalar | None = None
    """The C type of an integer. Ghost integers have none, and are unbounded."""
    target: str | None = None
    """The name of the struct that a pointer points to."""


REFERENCE, NUMBER = Type(True), Type(False)


class Member(NamedTuple):
    struct: str
    name: str
    type: Type
    ghost: bool = False


@dataclass(eq=False)
class Struct:
    name: str
    members: dict[str, Member]
    """By the name in the layout. Ghost members are added as predicates need them."""


Storage = OneOf["heap", "variable", "lent"]
"""Only `heap` can be freed, and only `variable` goes out of scope. What a caller lends can be either."""

# Expressions


@dataclass(frozen=True)
class Var:
    name: str
    type: Type
    ghost: bool = False


@dataclass(frozen=True)
class Literal:
    value: int | bool | None
    """None is the null pointer."""


@dataclass(frozen=True)
class FieldOf:
    """In an assertion it follows an `Owns` of its base."""

    base: Expr
    member: Member


@dataclass(frozen=True)
class Op:
    """A comparison, a connective or exact arithmetic, spelt as in C."""

    op: str
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Choice:
    """Between two values of type `int`."""

    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Machine:
    """An operator of C, or `cast`, whose result wraps into `scalar`."""

    op: str
    scalar: Scalar
    args: tuple[Expr, ...]


Expr = Var | Literal | FieldOf | Op | Choice | Machine
NULL, TRUE, FALSE = Literal(None), Literal(True), Literal(False)


def type_of(expr: Expr) -> Type:
    if isinstance(expr, Var):
        return expr.type
    if isinstance(expr, FieldOf):
        return expr.member.type
    if isinstance(expr, Machine):
        return Type(False, expr.scalar)
    if isinstance(expr, Choice):
        return Type(False, INT)
    return REFERENCE if expr == NULL else NUMBER


def plus(expr: Expr, amount: int) -> Expr:
    return Op("+" if amount > 0 else "-", expr, Literal(abs(amount))) if amount else expr


def joined(op: str, parts: Sequence[Expr], default: Expr) -> Expr:
    return reduce(lambda left, right: Op(op, left, right), parts) if parts else default


# Assertions


@dataclass(frozen=True)
class Owns:
    """Every member of a struct."""

    address: Expr
    struct: Struct
    storage: Storage
    values: tuple[tuple[Member, Expr], ...] = ()


@dataclass(frozen=True)
class Marked:
    """Enough of a cell to show that no other cell has its address, and none of its contents."""

    address: Expr
    struct: Struct


@dataclass(frozen=True)
class Instance:
    predicate: str
    args: tuple[Expr, ...]


@dataclass(frozen=True)
class Either:
    condition: Expr
    then: Assertion
    otherwise: Assertion = ()


Assertion = tuple[Expr | Owns | Marked | Instance | Either, ...]
"""A separating conjunction."""


def by_cases(cases: Sequence[tuple[Expr, Assertion]]) -> Assertion:
    """The first case whose condition holds, or else the last."""
    if len(cases) < 2:
        return cases[0][1] if cases else (FALSE,)
    return (Either(*cases[0], by_cases(cases[1:])),)


# Statements


@dataclass(frozen=True)
class Assign:
    target: Var | FieldOf
    value: Expr


@dataclass(frozen=True)
class Havoc:
    """Any pointer, or any integer within `limits`."""

    target: Var
    limits: tuple[int, int] | None


@dataclass(frozen=True)
class Allocate:
    target: Var
    struct: Struct
    storage: Storage
    may_fail: bool = False


@dataclass(frozen=True)
class Free:
    pointer: Expr
    struct: Struct
    storage: Storage = "heap"


@dataclass(frozen=True)
class Invoke:
    callee: Signature
    args: tuple[Expr, ...]
    ghost_args: tuple[Expr, ...] = ()
    result: Var | None = None
    ghost_results: tuple[Var, ...] = ()


@dataclass(frozen=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block = field(default_factory=list)


@dataclass(frozen=True)
class Ghost:
    """Steps of the proof. They write only ghost variables and members, and do not jump."""

    body: Block


@dataclass(frozen=True)
class Open:
    instance: Instance


@dataclass(frozen=True)
class Close:
    instance: Instance


@dataclass(frozen=True)
class Assert:
    condition: Expr


@dataclass(frozen=True)
class Label:
    """An invariant describes the whole heap, as a postcondition does: nothing may be left over."""

    name: str
    invariant: Assertion | None = None
    variables: tuple[Var, ...] = ()
    """The program's variables that are live here."""


@dataclass(frozen=True)
class Goto:
    label: str


@dataclass(frozen=True)
class Return:
    """The results have been assigned."""


@dataclass(frozen=True)
class Halt:
    pass


@dataclass(frozen=True)
class Comment:
    text: str


Statement = (
    Assign | Havoc | Allocate | Free | Invoke | If | Ghost | Open | Close | Assert | Label | Goto | Return
    | Halt | Comment
)  # fmt: skip
Block = list[Statement]
ABSURD = Assert(FALSE)


def branches(cases: Sequence[tuple[Expr, Block]]) -> Block:
    """The first block whose condition holds, or else the last. The blocks may be filled in later."""
    return [If(*cases[0], branches(cases[1:]))] if len(cases) > 1 else cases[0][1]


# Declarations


@dataclass(frozen=True, eq=False)
class Signature:
    """No parameter is ever assigned."""

    name: str
    params: tuple[Var, ...]
    requires: Assertion
    ensures: Assertion
    ghost_params: tuple[Var, ...] = ()
    result: Var | None = None
    ghost_results: tuple[Var, ...] = ()
    induction: Instance | None = None
    """For a lemma, the part of its precondition that is smaller at each recursive call."""


class Procedure(NamedTuple):
    signature: Signature
    body: Block
    """Empty for a function that the user gave a contract and no body."""

    def locals(self) -> list[Var]:
        """The variables of the body that are not parameters or results."""
        s = self.signature
        declared = {*s.params, *s.ghost_params, s.result, *s.ghost_results}
        found = dict.fromkeys(node for node in walk(self.body) if isinstance(node, Var))
        return [var for var in found if var not in declared]


class Predicate(NamedTuple):
    name: str
    params: tuple[Var, ...]
    body: Assertion


class Module(NamedTuple):
    """Each lemma comes after those that it uses."""

    structs: Sequence[Struct]
    predicates: Sequence[Predicate]
    lemmas: Sequence[Procedure]
    functions: Sequence[Procedure]
    assumptions: Sequence[str]
    data_model: str


def walk(node: object) -> Iterator[object]:
    """A node and all that it holds, up to the declarations that it names."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if type(node) in (list, tuple):
            pending += reversed(node)  # type: ignore[call-overload]
        else:
            kind: type = type(node)
            pending += [getattr(node, part) for part in _parts(kind)]


@cache
def _parts(kind: type) -> list[str]:
    """The fields to walk, last first."""
    is_open = is_dataclass(kind) and kind not in (Struct, Signature)
    return [part.name for part in reversed(fields(kind))] if is_open else []
