"""The language of an exported proof: the user's program, its annotations and its ghost steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache, reduce
from typing import Literal as OneOf
from typing import NamedTuple, TypeVar, cast

from invgen.layout import INT, LONG, Scalar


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
    offset: int = 0


@dataclass(eq=False)
class Struct:
    name: str
    members: dict[str, Member]
    """By the name in the layout. Ghost members are added as predicates need them, and items as code uses them."""
    is_scalar: bool = False
    """It stands for a block that holds one value."""
    arrays: dict[int, int | None] = field(default_factory=dict)
    """The sizes of those that are ghost members, by offset. None if it varies."""

    def holds_item(self, offset: int) -> bool:
        return any(
            start <= offset and (size is None or offset < start + size) for start, size in self.arrays.items()
        )

    def stated(self, zeroed: bool = False) -> tuple[tuple[Member, Expr], ...]:
        """What holds of the members of each such block, or of a new one that is `zeroed`."""
        found: list[tuple[Member, Expr]] = []
        for member in self.members.values():
            if member.struct == "array" and member.name == "length":
                found += [(member, Literal(size))] if (size := self.arrays[member.offset]) is not None else []
            elif zeroed and (member.struct == "array" or not member.ghost):
                found.append((member, ZEROS if member.ghost else NULL if member.type.pointer else Literal(0)))
        return tuple(found)

    @property
    def real(self) -> list[Member]:
        return [member for member in self.members.values() if not member.ghost]

    def at(self, offset: int, kind: Type) -> Member | None:
        return next((m for m in self.real if m.offset == offset and m.type[:2] == kind[:2]), None)


Storage = OneOf["heap", "variable", "lent"]
"""Only `heap` can be freed, and only `variable` goes out of scope. What a caller lends can be either."""

# Expressions


@dataclass(frozen=True)
class Var:
    name: str
    type: Type
    ghost: bool = False
    passing: bool = field(default=False, compare=False)
    """It only carries a value to the one statement that reads it."""
    is_result: bool = field(default=False, compare=False)
    addresses: str = field(default="", compare=False)
    """The name of the variable in memory whose address it is."""


@dataclass(frozen=True)
class Fixed:
    """The address of a function or a constant. No block lies below `FIRST_BLOCK`."""

    name: str
    address: int


FIRST_BLOCK = 1 << 24


@dataclass(frozen=True)
class Moved:
    """A pointer plus a number of bytes."""

    base: Expr
    offset: Expr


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
    line: int = field(default=0, compare=False)
    """For a test of the program's, where its whole condition starts."""


@dataclass(frozen=True)
class Apply:
    """A function to the integers: `address` of a pointer, or one that describes the contents of arrays."""

    function: str
    args: tuple[Expr, ...]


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
    fits: bool | None = None
    """Whether a sum was shown not to wrap, or a product or quotient to be linear. None if paths differ."""


@dataclass(frozen=True)
class Called:
    """The value that a statement would assign."""

    statement: Havoc | Invoke


Expr = Var | Literal | Fixed | Moved | FieldOf | Op | Choice | Machine | Called | Apply
NULL, TRUE, FALSE = Literal(None), Literal(True), Literal(False)
ZEROS = Apply("zeroed", (Literal(0),))


def type_of(expr: Expr) -> Type:
    if isinstance(expr, Var):
        return expr.type
    if isinstance(expr, FieldOf):
        return expr.member.type
    if isinstance(expr, Machine):
        return Type(False, expr.scalar)
    if isinstance(expr, Choice):
        return Type(False, INT)
    if isinstance(expr, Apply) and expr.function == "address":
        return Type(False, LONG)
    if isinstance(expr, Called):
        return type_of(written(expr.statement) or NULL)
    return REFERENCE if expr == NULL or isinstance(expr, Fixed | Moved) else NUMBER


def plus(expr: Expr, amount: int) -> Expr:
    if isinstance(expr, Moved) and isinstance(offset := expr.offset, Literal):
        return plus(expr.base, amount + (offset.value or 0))
    if amount and type_of(expr).pointer:
        return Moved(expr, Literal(amount))
    return Op("+" if amount > 0 else "-", expr, Literal(abs(amount))) if amount else expr


def address_of(value: Expr) -> Expr:
    """A pointer or a number, as a number."""
    if isinstance(value, Moved):
        return value.offset if value.base == NULL else Op("+", address_of(value.base), value.offset)
    return Literal(0) if value == NULL else Apply("address", (value,)) if type_of(value).pointer else value


_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", "<=": ">", ">": "<="}


def negated(test: Expr) -> Expr:
    if isinstance(test, Literal):
        return Literal(not test.value)
    assert isinstance(test, Op)
    if test.op in _OPPOSITE:
        return Op(_OPPOSITE[test.op], test.left, test.right, test.line)
    return Op("||" if test.op == "&&" else "&&", negated(test.left), negated(test.right), test.line)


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
    """Half of a member: enough to show that no other cell has it, and too little to change it."""

    place: FieldOf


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
    source: str = ""
    """The function that the program calls for it."""


@dataclass(frozen=True)
class Allocate:
    target: Var
    struct: Struct
    storage: Storage
    may_fail: bool = False
    zeroed: bool = False
    is_filled: bool = False
    """The program writes every member before anything reads or describes it."""
    lasts: bool = False
    """It is a variable that is made once, and ends when its function returns."""


@dataclass(frozen=True)
class Free:
    pointer: Expr
    struct: Struct
    storage: Storage = "heap"
    may_be_null: bool = False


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
    is_empty: bool = False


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
    within: tuple[str, ...] = ()
    """The labels of the loops that it lies in."""


@dataclass(frozen=True)
class While:
    condition: Expr
    invariant: Assertion
    body: Block
    label: str = ""


@dataclass(frozen=True)
class Declare:
    variable: Var
    first: Statement | None = None
    """It gives the variable its first value."""


@dataclass(frozen=True)
class Scope:
    body: Block


@dataclass(frozen=True)
class Leave:
    word: OneOf["break", "continue"]


@dataclass(frozen=True)
class Goto:
    label: str


@dataclass(frozen=True)
class Return:
    """The results have been assigned."""

    value: Expr | None = None


@dataclass(frozen=True)
class Halt:
    pass


@dataclass(frozen=True)
class Comment:
    text: str


Statement = (
    Assign | Havoc | Allocate | Free | Invoke | If | Ghost | Open | Close | Assert | Label | Goto | Return
    | Halt | Comment | While | Leave | Declare | Scope
)  # fmt: skip
Block = list[Statement]
ABSURD = Assert(FALSE)


def written(statement: Statement) -> Var | None:
    """The variable that gets a statement's value."""
    if isinstance(statement, Invoke):
        return statement.result
    target = statement.target if isinstance(statement, Assign | Havoc | Allocate) else None
    return target if isinstance(target, Var) else None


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
    copies: tuple[Assign, ...] = ()
    """The body starts with these, for the parameters that the program assigns."""


class Procedure(NamedTuple):
    signature: Signature
    body: Block
    """Empty for a function that the user gave a contract and no body."""
    repeats: float = 0
    """How many paths a verifier follows again if it checks a loop once for each way into it."""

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
    globals: Sequence[tuple[Var, Struct]]
    """Each is a parameter of the functions that use it."""
    scalars: Mapping[str, Type]
    """What the pointers to scalars point to, by the name that stands for a block of one."""
    operations: Sequence[Signature]
    """Those on arrays. They have no body."""
    is_flat: bool
    """Memory is values at addresses, and a member is only a name for an offset."""
    is_exact: bool
    """The proof may rest on what an operation gives when it wraps."""

    def parts(self) -> list[object]:
        procedures = (*self.lemmas, *self.functions)
        return [
            *((s.params, s.requires, s.ensures) for s in self.operations),
            *((params, body) for _, params, body in self.predicates),
            *((s.params, s.result, s.requires, s.ensures, body) for s, body, _ in procedures),
        ]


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


_Node = TypeVar("_Node")


def rewritten(node: _Node, change: Callable[[object], object]) -> _Node:
    """With each part that `change` gives something for replaced by that."""
    kind: type = type(node)
    found = change(node)
    if found is None and kind in (list, tuple):
        found = kind(rewritten(item, change) for item in node)
    elif found is None and _parts(kind):
        found = replace(node, **{part: rewritten(getattr(node, part), change) for part in _parts(kind)})  # type: ignore[type-var]
    return node if found is None else cast(_Node, found)


def substituted(node: _Node, var: Var, value: Expr) -> _Node:
    return rewritten(node, lambda part: value if isinstance(part, Var) and part == var else None)


@cache
def _parts(kind: type) -> list[str]:
    """The fields to walk, last first."""
    is_open = is_dataclass(kind) and kind not in (Struct, Signature)
    return [part.name for part in reversed(fields(kind))] if is_open else []
