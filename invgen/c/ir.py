"""The typed intermediate form that the interpreter and the checker both execute.

A function is a flat list of instructions. Expressions are pure: they touch no memory and cannot
fail. Every value is an integer in the range of its `Scalar`, or a pointer (a block and an offset).
Structs are never values: they live in memory and move with `Copy`. A struct argument is passed as a
pointer to the caller's copy, and a struct result through a hidden first parameter.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from invgen.errors import Span
from invgen.layout import Field, Layout, Layouts, Scalar

Arithmetic = Literal["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"]
Relation = Literal["==", "!=", "<", "<="]
Role = Literal["callback", "malloc", "calloc", "free"]
"""What a function is trusted to act like."""
CallType = tuple[tuple[Scalar, ...], Scalar | None]
"""Of the arguments, and of the result if it is used."""
PROMISE = "$promise"
"""The extern that stands for the missing body of a function with a contract."""


@dataclass(frozen=True, slots=True)
class Const:
    value: int


@dataclass(frozen=True, slots=True)
class Reg:
    """The value of a local variable or temporary that does not live in memory."""

    var: str


@dataclass(frozen=True, slots=True)
class Addr:
    """The address of a local that lives in memory, a global, a string literal or a function."""

    var: str


@dataclass(frozen=True, slots=True)
class Offset:
    """`base + index * scale` bytes. The result may lie outside the block; only access is checked."""

    base: Expr
    index: Expr
    scale: int


@dataclass(frozen=True, slots=True)
class Binary:
    """Integer arithmetic that wraps into `type`. Lowering guards divisors and shift counts.

    With `type` POINTER and `-` it is the distance in bytes between two pointers.
    """

    op: Arithmetic
    type: Scalar
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Compare:
    """1 or 0. Both operands have `type`."""

    op: Relation
    type: Scalar
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Cast:
    source: Scalar
    type: Scalar
    value: Expr


@dataclass(frozen=True, slots=True)
class Float:
    """A floating-point operation on bit patterns. The checker lets it give any value of `type`."""

    op: str
    type: Scalar
    args: tuple[Expr, ...]


Expr = Const | Reg | Addr | Offset | Binary | Compare | Cast | Float


@dataclass(frozen=True, slots=True)
class Assign:
    dst: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Load:
    dst: str
    address: Expr
    type: Scalar


@dataclass(frozen=True, slots=True)
class Store:
    address: Expr
    value: Expr
    type: Scalar


@dataclass(frozen=True, slots=True)
class Declare:
    """A local starts its life, uninitialised. One in memory gets a new block."""

    var: str


@dataclass(frozen=True, slots=True)
class Release:
    """The block of a local in memory ends. `Return` ends all that are left."""

    var: str


@dataclass(frozen=True, slots=True)
class Alloc:
    """A new heap block, or NULL where allocation may fail."""

    dst: str
    size: Expr
    zeroed: bool


@dataclass(frozen=True, slots=True)
class Free:
    pointer: Expr


@dataclass(frozen=True, slots=True)
class BlockSize:
    """The size of the heap block that `pointer` starts; fails like `Free`, and on NULL. For `realloc`."""

    dst: str
    pointer: Expr


@dataclass(frozen=True, slots=True)
class Label:
    """Names the type of an unlabelled heap block that `pointer` starts and `layout` fills.

    It follows a conversion from `void *`. Labels only make heaps readable; safety never rests on one.
    """

    pointer: Expr
    layout: Layout


@dataclass(frozen=True, slots=True)
class Copy:
    """`memmove`."""

    target: Expr
    source: Expr
    size: Expr


@dataclass(frozen=True, slots=True)
class Fill:
    """`memset`."""

    target: Expr
    byte: Expr
    size: Expr


@dataclass(frozen=True, slots=True)
class Measure:
    """`strlen`: fails unless a zero byte follows `pointer` inside its block.

    With a `limit` it is `strnlen`, and reads no more than that many bytes.
    """

    dst: str
    pointer: Expr
    limit: Expr | None = None


@dataclass(frozen=True, slots=True)
class Scan:
    """A read-only library operation, such as a comparison, on memory that has been checked.

    With a `size` it reads that many bytes at each pointer, and checks them; with none it reads a
    string at each. The checker lets it give any `int`.
    """

    dst: str
    op: str
    pointers: tuple[Expr, ...]
    size: Expr | None
    limit: Expr | None = None
    """For `strncmp`: two strings are read in step, up to their first difference or this many bytes."""


@dataclass(frozen=True, slots=True)
class Input:
    """Any value from `low` to `high`: the next of the run's inputs."""

    dst: str
    low: int
    high: int


@dataclass(frozen=True, slots=True)
class Call:
    """A call of a function with a body, or of one in `Program.externs`.

    Each argument is a constant, an address or a temporary that stays in scope until the call returns.
    """

    dst: str | None
    callee: Expr
    args: tuple[Expr, ...]
    types: tuple[Scalar, ...]
    """The type of each argument. A call whose sizes differ from the callee's is not modelled."""


@dataclass(frozen=True, slots=True)
class Head:
    """A cut point. Every cycle of a function passes through one."""

    ordinal: int
    """Its place among the cut points on the same source line, from 0."""


@dataclass(frozen=True, slots=True)
class Jump:
    target: int


@dataclass(frozen=True, slots=True)
class Branch:
    condition: Compare
    then: int
    otherwise: int


@dataclass(frozen=True, slots=True)
class Return:
    value: Expr | None


@dataclass(frozen=True, slots=True)
class Halt:
    """The run ends and loses nothing: `exit`, `abort`, a failed assumption."""


@dataclass(frozen=True, slots=True)
class Fail:
    """An assertion failed."""

    message: str


@dataclass(frozen=True, slots=True)
class Unsupported:
    """Reaching this gives `unknown`."""

    reason: str


Instruction = (
    Assign | Load | Store | Declare | Release | Alloc | Free | BlockSize | Label | Copy | Fill | Measure
    | Scan | Input | Call | Head | Jump | Branch | Return | Halt | Fail | Unsupported
)  # fmt: skip


@dataclass(frozen=True)
class Variable:
    key: str
    """Unique in its function, and different from the key of every global and function."""
    name: str
    """As in the source. Temporaries and string literals start with `$`."""
    layout: Layout
    in_memory: bool
    """True for globals, aggregates and locals whose address is taken."""

    @property
    def value(self) -> Field:
        """The one field of a scalar variable."""
        return self.layout.fields[0]


@dataclass(frozen=True)
class Global:
    variable: Variable
    initial: tuple[tuple[int, Scalar, Expr], ...] | None
    """Constant expressions by offset, over zeros. None for an `extern` with no definition: any bytes."""
    constant: bool
    """A string literal or a `const` object. Writing to it is a `deref` bug."""


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    """Also its key in `Addr`."""
    span: Span
    params: tuple[str, ...]
    """Registers. A parameter whose address is taken is copied to a local in memory of the same name."""
    result: Field | None
    variables: Mapping[str, Variable]
    code: tuple[Instruction, ...]
    spans: tuple[Span, ...]
    scope: tuple[tuple[str, ...], ...]
    """Before each instruction, outermost first: the locals in scope and the temporaries still needed.

    These are the roots for leaks. Those in memory are exactly the locals that have a block.
    """
    live: tuple[frozenset[str], ...]
    """Before each instruction: the registers that may be read before they are next written."""
    assumptions: tuple[str, ...]
    """What its lowering took on trust, for the report."""


@dataclass(frozen=True, eq=False)
class Extern:
    """A function with no body and no model that takes or returns a pointer."""

    name: str
    span: Span
    params: tuple[Field, ...]
    result: Field | None


@dataclass(frozen=True, eq=False)
class Program:
    """What one entry point can reach."""

    entry: str
    functions: Mapping[str, Function]
    externs: Mapping[str, Extern]
    globals: Mapping[str, Global]
    layouts: Layouts
    stand_ins: Mapping[tuple[Role, CallType], str] = field(default_factory=dict)
    """For a function on its own: the functions that a precondition can give to its function pointers."""
