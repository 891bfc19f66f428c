"""The typed intermediate form that the interpreter and the checker both execute.

A function is a flat list of instructions. Expressions are pure: they touch no memory and cannot
fail. Every value is an integer in the range of its `Scalar`, or a pointer (a block and an offset).
Structs are never values: they live in memory and move with `Copy`. A struct argument is passed as a
pointer to the caller's copy, and a struct result through a hidden first parameter.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from invgen.causes import UNSUPPORTED, Cause
from invgen.errors import Span
from invgen.layout import LP64, DataModel, Field, Layout, Layouts, Scalar

Arithmetic = Literal["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"]
Relation = Literal["==", "!=", "<", "<="]
Role = Literal["callback", "malloc", "calloc", "realloc", "free", "xmalloc", "xcalloc", "xrealloc"]
"""One with an `x` ends the program where the other gives NULL."""
"""What a function is trusted to act like."""
CallType = tuple[tuple[Scalar, ...], Scalar | None]
"""Of the arguments, and of the result if it is used."""
Convention = tuple[tuple[int, str], ...]
"""The arguments, by position, and the result, as -1, that are not passed as an integer or a pointer is.
At -2 is the calling convention, if it is not the plain one."""
Bound = Literal["member", "row", "loose"]
"""Why a pointer must stay in an array. A row binds only the subscripts that follow it. A run may leave a loose
one, as compiled programs often do unharmed, but no proof does."""
HEAP_ALIGNMENT = 16
ERRNO = "errno"
PROMISE = "$promise"
"""The extern that stands for the missing body of a function with a contract."""


class Const(Struct, frozen=True):
    value: int


class Reg(Struct, frozen=True):
    """The value of a local variable or temporary that does not live in memory."""

    var: str


class Addr(Struct, frozen=True):
    """The address of a local that lives in memory, a global, a string literal or a function."""

    var: str


class Offset(Struct, frozen=True):
    """`base + index * scale` bytes. The result may lie outside the block; only access is checked."""

    base: Expr
    index: Expr
    scale: int
    extent: int = 0
    """If not 0, the result starts an array of this many bytes inside a larger object, and must stay in it."""
    bound: Bound = "member"


class Binary(Struct, frozen=True):
    """Integer arithmetic that wraps into `type`. Lowering guards divisors and shift counts.

    With a pointer's `type` and `-` it is the distance in bytes between two pointers.
    """

    op: Arithmetic
    type: Scalar
    left: Expr
    right: Expr
    wraps: bool = True
    """If not, an overflow is undefined: a run wraps, and a proof takes any value."""


class Compare(Struct, frozen=True):
    """1 or 0. Both operands have `type`."""

    op: Relation
    type: Scalar
    left: Expr
    right: Expr


class Cast(Struct, frozen=True):
    source: Scalar
    type: Scalar
    value: Expr


class Float(Struct, frozen=True):
    """A floating-point operation on bit patterns. The checker lets it give any value of `type`."""

    op: str
    type: Scalar
    args: tuple[Expr, ...]
    wide: bool = False
    """The compiler may keep digits that `type` has no room for. A run rounds."""


Expr = Const | Reg | Addr | Offset | Binary | Compare | Cast | Float


class Assign(Struct, frozen=True):
    dst: str
    value: Expr


class Load(Struct, frozen=True):
    dst: str
    address: Expr
    type: Scalar
    alias: str = ""
    """What the compiler may assume about the store that wrote these bytes: see `aliasing`."""
    align: int = 1
    """What it may assume the address to be a multiple of."""


class Store(Struct, frozen=True):
    address: Expr
    value: Expr
    type: Scalar
    alias: str = ""
    align: int = 1
    pads: bool = False
    """It stands for what an initialiser leaves in the bytes that belong to no member."""


class Declare(Struct, frozen=True):
    """A local starts its life, uninitialised. One in memory gets a new block."""

    var: str


class Protect(Struct, frozen=True):
    """A `const` local in memory has its value, and may no longer be written."""

    var: str


class Release(Struct, frozen=True):
    """The block of a local in memory ends. `Return` ends all that are left."""

    var: str


class Alloc(Struct, frozen=True):
    """A new heap block, or NULL where allocation may fail."""

    dst: str
    size: Expr
    zeroed: bool
    stack: bool = False
    """For `alloca` or a variable-length array. It is never NULL, and `dst` holds it until its own `Free`."""
    stream: bool = False
    """It is an open stream, whose size is that of `layout.STREAM`. It is never NULL."""


class Free(Struct, frozen=True):
    pointer: Expr
    moved: bool = False
    """For `realloc`: the block that took its place may have the same address."""
    stack: bool = False
    """It ends a block on the stack, which no other `Free` may."""
    stream: bool = False
    """It closes a stream, which nothing else may free."""


class BlockSize(Struct, frozen=True):
    """The size of the heap block that `pointer` starts; fails like `Free`, and on NULL. For `realloc`."""

    dst: str
    pointer: Expr


class Label(Struct, frozen=True):
    """Follows a conversion to a pointer to `layout`, and names an unlabelled heap block that the pointer starts.

    Such names only make heaps readable; safety never rests on one.
    """

    pointer: Expr
    layout: Layout
    align: int = 1
    """A pointer into a block must be a multiple of this (C11 6.3.2.3p7). A run does not mind."""


class Exclusive(Struct, frozen=True):
    """The bytes at `address` are none of those that the `restrict` pointer is used for. A run does not mind.

    The address of a function stands for the globals that it names.
    """

    address: Expr
    pointer: Expr
    overlap: tuple[int, int] | None
    """The least and the most that `address - pointer` is where they are. None for anywhere in the block."""
    follows: bool = False
    """Nor does any chain of pointers lead from there to that block."""


class Copy(Struct, frozen=True):
    """`memmove`, or with an `alias`, the assignment of a struct."""

    target: Expr
    source: Expr
    size: Expr
    alias: str = ""
    padding: tuple[tuple[int, int], ...] = ()
    """The start and the end of the bytes that need not be copied (C11 6.2.6.1p6). A run copies them."""
    align: int = 1
    """Of both."""


class Fill(Struct, frozen=True):
    """`memset`."""

    target: Expr
    byte: Expr
    size: Expr


class Apart(Struct, frozen=True):
    """Fails if two ranges of bytes overlap. Each has been checked by an access."""

    first: Expr
    first_size: Expr
    second: Expr
    second_size: Expr
    or_same: bool = False
    """They may also be the very same."""


class Measure(Struct, frozen=True):
    """`strlen`: fails unless a zero byte follows `pointer` inside its block.

    With a `limit` it is `strnlen`, and reads no more than that many bytes.
    """

    dst: str
    pointer: Expr
    limit: Expr | None = None
    unit: int = 1
    """The bytes of a character. The result and the limit count characters."""


class Scan(Struct, frozen=True):
    """A read-only library operation, such as a comparison, on memory that has been checked.

    With a `size` it reads that many bytes at each pointer, and checks them; with none it reads a
    string at each. The checker lets it give any value of its type.

    The operation `stream` reads nothing, and fails unless its pointer is an open stream. The operation
    `format` reads a format and what it takes of the arguments that follow a pointer, none of it in the block of a
    third pointer. Its numbers say whether the program can see the text, and how large a character is. It gives the
    length of the text, which is kept for `Receive`.
    """

    dst: str
    op: str
    pointers: tuple[Expr, ...]
    size: Expr | None
    limit: Expr | None = None
    """For `strncmp`: two strings are read in step, up to their first difference or this many bytes."""
    numbers: tuple[Expr, ...] = ()


class Input(Struct, frozen=True):
    """Any value from `low` to `high`: the next of the run's inputs."""

    dst: str
    low: int
    high: int
    reads: str = ""
    """The operation on a file that it stands for. A run then takes the nearest value that some file gives."""
    args: tuple[Expr, ...] = ()


class Ask(Struct, frozen=True):
    """An operation on the library's own state, such as a stream's position, with operands that have been checked.

    It changes no memory. The checker lets it give any value from `low` to `high`.
    """

    dst: str
    low: int
    high: int
    op: str
    args: tuple[Expr, ...]


class Permute(Struct, frozen=True):
    """Puts `count` items of `size` bytes in any order. Their product does not overflow."""

    start: Expr
    count: Expr
    size: Expr


class Chain(NamedTuple):
    """The pointers that are reached by a load at one of the offsets `first`, and then by loads at `links`."""

    start: Expr
    first: tuple[int, ...]
    links: tuple[int, ...]
    stops: tuple[Expr, ...]
    """No load follows one of these."""


class Unspecified(Struct, frozen=True):
    """Any value from `low` to `high` that the C library may choose. A run takes `usual`."""

    dst: str
    usual: Expr
    low: int
    high: int
    other: Expr | None = None
    """What another build may give. A failing run counts only if it also fails with this."""
    unless: Chain | None = None
    """If this is shown to have no cycle, a proof takes `usual` too. It keeps no register alive."""


class Format(Struct, frozen=True):
    """The length of the text that one conversion of `printf` makes. The text is kept for `Receive`."""

    dst: str
    conversion: str
    args: tuple[Expr, ...]


class Receive(Struct, frozen=True):
    """Writes the first bytes of the text that was last read or formatted. The checker lets them be any."""

    target: Expr
    size: Expr


class Borrow(Struct, frozen=True):
    """A string that is never freed and may not be changed. A run takes the text that was last read or formatted."""

    dst: str
    expires: bool = False
    """The next such string may take its place, as with `strerror`."""


class Unmodelled(Struct, frozen=True):
    """A call, with no pointer in or out, of a function that has no body and no model.

    It may change the globals that other files can name. A failure after it need not be the real program's.
    """

    name: str
    system: bool
    """A system header declares it, so it names no global that the program defines."""


class Call(Struct, frozen=True):
    """A call of a function with a body, or of one in `Program.externs`.

    Each argument is a constant, an address or a temporary that stays in scope until the call returns.
    """

    dst: str | None
    callee: Expr
    args: tuple[Expr, ...]
    types: tuple[Scalar, ...]
    """The type of each argument. A call whose sizes differ from the callee's is not modelled."""
    convention: Convention = ()


class Arm(Struct, frozen=True):
    """`setjmp`: `dst` holds the buffer, until another takes it. See `jumps`."""

    dst: str
    buffer: Expr
    result: str
    """The register that a `Leap` sets before it lands."""


class Leap(Struct, frozen=True):
    """`longjmp`: ends the calls above the one that holds the buffer. What follows only shows where it may land."""

    buffer: Expr
    value: Expr


class Head(Struct, frozen=True):
    """A cut point. Every cycle of a function passes through one."""

    ordinal: int
    """Its place among the cut points on the same source line, from 0."""
    unrolled: bool = False
    """The loop takes variable arguments, of which each call has a fixed number. A proof runs it to its end."""


class Jump(Struct, frozen=True):
    target: int


class Repeat(Struct, frozen=True):
    """A run jumps back. A proof ends its path, since it has passed `target` in a state that covers this one."""

    target: int


class Branch(Struct, frozen=True):
    condition: Compare
    then: int
    otherwise: int
    is_compiled: bool = False
    """It lies in the library, whose compiler knew nothing of the program."""


class Return(Struct, frozen=True):
    value: Expr | None


class Halt(Struct, frozen=True):
    """The run ends and loses nothing: `exit` or `abort`."""

    impossible: bool = False
    """No run comes here: it tells the checker what a model guarantees, or the program assumes."""


class Fail(Struct, frozen=True):
    """A bug. Where only memory is checked, a failed assertion or division just ends the run."""

    message: str
    kind: Literal["assert", "arithmetic", "deref", "free", "leak"] = "assert"

    def counts(self, property: str) -> bool:
        return property == "all" or self.kind not in ("assert", "arithmetic")


class Unsupported(Struct, frozen=True):
    """Reaching this gives `unknown`."""

    reason: str
    cause: Cause = UNSUPPORTED

    @classmethod
    def of(cls, construct: str) -> Unsupported:
        return cls(f"{construct} is not modelled", Cause("unsupported", construct.removesuffix(",")))


BACK_TO_NULL = Unsupported.of("pointer arithmetic that gives NULL")
DELETED_ALLOCATION = Unsupported.of("an impossible allocation, which an optimiser may take to succeed,")

Instruction = (
    Assign | Load | Store | Declare | Protect | Release | Alloc | Free | BlockSize | Label | Copy | Fill
    | Exclusive | Apart | Measure | Scan | Input | Ask | Permute | Unspecified | Format | Receive | Borrow
    | Unmodelled | Call | Arm | Leap | Head | Jump | Repeat | Branch | Return | Halt | Fail | Unsupported
)  # fmt: skip


class Variable(Struct, frozen=True):
    key: str
    """Unique in its function, and different from the key of every global and function."""
    name: str
    """As in the source. Temporaries and string literals start with `$`."""
    layout: Layout
    in_memory: bool
    """True for globals, aggregates and locals whose address is taken."""
    align: int = 1

    @property
    def value(self) -> Field:
        """The one field of a scalar variable."""
        return self.layout.fields[0]


class Global(Struct, frozen=True):
    variable: Variable
    initial: tuple[tuple[int, Scalar, Expr], ...] | None
    """Constant expressions by offset, over zeros. None for an `extern` with no definition: any bytes."""
    constant: bool
    """A string literal or a `const` object. Writing to it is a `deref` bug."""
    exposed: bool = False
    """Other files can name it and write to it."""
    holds_pointers: bool = False


class Function(Struct, frozen=True, eq=False):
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
    convention: Convention | None = ()
    """None for a stand-in, which takes any."""
    reads_rest: bool = False
    """It reads its variable arguments, to which its last parameter points."""
    is_library: bool = False
    """It stands for a function of the C library whose address is taken."""

    @property
    def is_promised(self) -> bool:
        """It has a contract and no body."""
        return isinstance(first := self.code[0], Call) and first.callee == Addr(PROMISE)

    @property
    def is_stand_in(self) -> bool:
        return self.convention is None

    @property
    def has_source(self) -> bool:
        """If not, what it does happens at the line of its call."""
        return not self.is_stand_in and not self.is_library

    def takes(self, call: Call) -> bool:
        """Whether the floats and the structs of a call are passed as it expects them."""
        if self.convention is None:
            return True
        given, expected = dict(call.convention), dict(self.convention)
        if not call.dst and self.result:  # A result that is dropped may lie anywhere.
            given[-1] = expected[-1] = ""
        return all(given.get(place) == expected.get(place) for place in range(-2, len(self.params)))


class Extern(Struct, frozen=True, eq=False):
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
    model: DataModel = LP64
    is_optimised: bool = False

    @property
    def command_line(self) -> tuple[str, ...]:
        """The keys of `argc` and `argv`, as far as `main` reads them."""
        main = self.functions[self.entry]
        read = [index for index, key in enumerate(main.params) if key in main.live[0]]
        return main.params[: max(read) + 1] if read and self.entry == "main" else ()
