"""What a compiler and its flags make of C's types, and of what C leaves undefined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from invgen.c import types
from invgen.c.types import (
    Array,
    Integer,
    Member,
    NotModelled,
    Opaque,
    Pointer,
    Real,
    Record,
    Signature,
    Type,
    Void,
)
from invgen.errors import InputError
from invgen.layout import ILP32, LP64, DataModel, Scalar

MAX_DEPTH = 256
"""Of structs and unions inside one another."""
_RANKS = ("int", "long", "long long")


class Declared(NamedTuple):
    """A member before it has a place."""

    name: str | None
    type: Type
    natural: int
    """The alignment of its type."""
    width: int | None = None
    aligned: int = 0
    packed: bool = False


@dataclass(frozen=True, eq=False)
class Target:
    macros: Mapping[str, str]
    """Those of `read/probe.h` that are defined."""
    flags: Sequence[str]

    def __post_init__(self) -> None:
        bits, order = self._number("__CHAR_BIT__"), self._number("__BYTE_ORDER__")
        sizes = [self._number(f"__SIZEOF_{name}__") for name in ("INT", "LONG", "POINTER")]
        if not bits:
            raise InputError("the compiler does not describe its target as gcc and clang do")
        if order != 1234:
            raise InputError("the target is big-endian, and invgen models only little-endian ones")
        if bits != 8 or sizes not in ([4, 8, 8], [4, 4, 4]) or self._number("__SIZEOF_DOUBLE__") != 8:
            name = (
                "LLP64" if sizes == [4, 4, 8] else f"I{sizes[0] * bits}L{sizes[1] * bits}P{sizes[2] * bits}"
            )
            raise InputError(f"the target's data model is {name}, and invgen models only ILP32 and LP64")

    def _number(self, macro: str) -> int:
        text = self.macros.get(macro, "0").rstrip("L")
        return int(text) if text.isdigit() else 0

    def _last(self, *flags: str) -> str | None:
        return next((flag for flag in reversed(self.flags) if flag in flags), None)

    @cached_property
    def model(self) -> DataModel:
        return LP64 if self._number("__SIZEOF_POINTER__") == 8 else ILP32

    @cached_property
    def wraps(self) -> bool:
        """Signed overflow is defined."""
        on = ("-fwrapv", "-fno-strict-overflow")
        return self._last(*on, "-fno-wrapv", "-fstrict-overflow", "-ftrapv") in on

    @cached_property
    def strict_aliasing(self) -> bool:
        return self._last("-fstrict-aliasing", "-fno-strict-aliasing") != "-fno-strict-aliasing"

    @cached_property
    def short_enums(self) -> bool:
        chosen = self._last("-fshort-enums", "-fno-short-enums")
        return chosen == "-fshort-enums" or self._number("__ARM_SIZEOF_MINIMAL_ENUM") == 1

    @cached_property
    def pack(self) -> int | None:
        """The limit on the alignment of all members."""
        flag = next((flag for flag in reversed(self.flags) if flag.startswith("-fpack-struct")), None)
        return int(flag.partition("=")[2] or 1) if flag else None

    @cached_property
    def unsigned_bit_fields(self) -> bool:
        on = ("-funsigned-bitfields", "-fno-signed-bitfields")
        return not self.is_clang and self._last(*on, "-fsigned-bitfields", "-fno-unsigned-bitfields") in on

    @cached_property
    def double_constants(self) -> bool:
        return self.is_clang or "-fsingle-precision-constant" not in self.flags

    @cached_property
    def excess_precision(self) -> bool:
        """Floats may be computed with more digits than their type has, as the x87 does."""
        is_loose = "__FAST_MATH__" in self.macros or self._last(
            "-funsafe-math-optimizations", "-fassociative-math"
        )
        return bool(is_loose) or self.macros.get("__FLT_EVAL_METHOD__", "0") not in ("0", "16", "32")

    @cached_property
    def ending_loops(self) -> Literal["all", "conditional"] | None:
        """Those that the optimiser takes to end. C exempts the ones whose condition is a constant (C11 6.8.5p6)."""
        chosen = self._last("-ffinite-loops", "-fno-finite-loops")
        if "__OPTIMIZE__" not in self.macros or chosen == "-fno-finite-loops":
            return None
        return "all" if chosen else "conditional" if self.is_clang and self.standard >= 201112 else None

    @cached_property
    def checks_sizes(self) -> bool:
        """The program is ended where it goes past a size that an attribute states."""
        flagged = any(flag.startswith(("-fsanitize=", "-fhardened")) for flag in self.flags)
        return flagged or self._number("_FORTIFY_SOURCE") > 0

    @cached_property
    def zeroes_locals(self) -> bool:
        chosen = [flag for flag in self.flags if flag.startswith("-ftrivial-auto-var-init=")]
        return chosen[-1].endswith("=zero") if chosen else "-fhardened" in self.flags

    @cached_property
    def clears_unions(self) -> bool:
        """The initialiser of one member of a local union sets the other bytes to zero."""
        if self.is_clang:
            return self._number("__clang_major__") >= 20
        on = ("-fzero-init-padding-bits=unions", "-fzero-init-padding-bits=all")
        return self.gcc < 15 or self._last(*on, "-fzero-init-padding-bits=standard") in on

    def knows(self, function: str) -> bool:
        """Whether the compiler gives one of ISO C's functions its true type, even if nothing declares it."""
        return bool(self._number("__STDC_HOSTED__")) and not self._last(
            "-fno-builtin", f"-fno-builtin-{function}"
        )

    @property
    def is_clang(self) -> bool:
        return "__clang__" in self.macros

    @property
    def gcc(self) -> int:
        """Its major version, or 0 for clang."""
        return 0 if self.is_clang else self._number("__GNUC__")

    @property
    def is_glibc(self) -> bool:
        return "__gnu_linux__" in self.macros

    @property
    def is_gnu(self) -> bool:
        return "__STRICT_ANSI__" not in self.macros

    @cached_property
    def standard(self) -> int:
        """The year and month of the C standard. C89 has none."""
        return self._number("__STDC_VERSION__")

    @property
    def is_c23(self) -> bool:
        return self.standard > 202000 or (self.standard == 202000 and self.gcc >= 13)

    @property
    def biggest_alignment(self) -> int:
        """What a bare `aligned` means."""
        return min(self._number("__BIGGEST_ALIGNMENT__"), 16)

    @cached_property
    def integers(self) -> Mapping[str, Integer]:
        sizes = {"char": 1, "short": 2, "int": 4, "long": self.model.size.size, "long long": 8}
        found = {
            prefix + name: Integer(prefix + name, Scalar(size, not prefix))
            for name, size in sizes.items()
            for prefix in ("", "unsigned ")
        }
        found["signed char"] = Integer("signed char", Scalar(1, True))
        return found | {"char": Integer("char", Scalar(1, "__CHAR_UNSIGNED__" not in self.macros))}

    @cached_property
    def ranked(self) -> list[Integer]:
        """The types that arithmetic is done in, lowest first."""
        return [self.integers[prefix + name] for name in _RANKS for prefix in ("", "unsigned ")]

    def sized(self, size: int, signed: bool) -> Integer:
        names = ("signed char", "unsigned char", "short", "unsigned short")
        kinds = (*(self.integers[name] for name in names), *self.ranked)
        return next(kind for kind in kinds if kind.scalar == Scalar(size, signed))

    def _named(self, macro: str) -> Integer:
        kind = self.basic(self.macros[macro].split())
        assert isinstance(kind, Integer)
        return kind

    @cached_property
    def char(self) -> Integer:
        return self.integers["char"]

    @cached_property
    def size(self) -> Integer:
        return self._named("__SIZE_TYPE__")

    @cached_property
    def difference(self) -> Integer:
        return self._named("__PTRDIFF_TYPE__")

    @cached_property
    def wchar(self) -> Integer:
        return self._named("__WCHAR_TYPE__")

    @cached_property
    def _widest_alignment(self) -> int:
        """Of a member of 8 bytes or more."""
        return 4 if "__i386__" in self.macros and "-malign-double" not in self.flags else 16

    @cached_property
    def builtin_types(self) -> Mapping[str, Type]:
        """The names that the compiler knows with no declaration."""
        wide = ("__int128_t", "__uint128_t", "__float128", "_Float128")
        others = ("__auto_type", "_Float16", "_Float64x", "__fp16", "__bf16")
        reals = {"_Float32": types.FLOAT, "_Float64": types.DOUBLE, "_Float32x": types.DOUBLE}
        return {
            **{name: Opaque(f"the type {name}", 16, 16) for name in wide},
            **{name: Opaque(f"the type {name}") for name in others},
            **reals,
            "__builtin_va_list": self.argument_list,
        }

    @cached_property
    def argument_list(self) -> Type:
        """`va_list`, with the size that the ABI gives it. Only its first word is used."""
        word, cursor = self.model.pointer.size, Member("next", types.VOID_POINTER)
        if "__x86_64__" in self.macros:
            return Array(Record(False, "va_list", [cursor], 8 + 2 * word, word), 1)
        if "__aarch64__" in self.macros and "__APPLE__" not in self.macros:
            return Record(False, "va_list", [cursor], 8 + 3 * word, word)
        return types.VOID_POINTER

    def basic(self, words: Sequence[str]) -> Type:
        """The type named by keywords such as `unsigned long int`."""
        reason = f"the type {' '.join(words)}"
        if "_Complex" in words:
            part = self.basic([word for word in words if word != "_Complex"] or ["double"])
            return Opaque(reason, 2 * self.size_of(part), self.align_of(part))
        if "__int128" in words:
            return Opaque(reason, 16, 16)
        if "double" in words and "long" in words:
            size = self._number("__SIZEOF_LONG_DOUBLE__")
            return Opaque(reason, size, size & -size)
        simple: dict[str, Type] = {
            "void": types.VOID,
            "_Bool": types.BOOL,
            "float": types.FLOAT,
            "double": types.DOUBLE,
        }
        if word := next((word for word in words if word in simple), None):
            return simple[word]
        if not {"signed", "unsigned", "char", "short", "int", "long"}.issuperset(words):
            return Opaque(reason)
        name = " ".join(word for word in words if word in ("char", "short", "long")) or "int"
        sign = (
            "unsigned " if "unsigned" in words else "signed " if name == "char" and "signed" in words else ""
        )
        return self.integers.get(sign + name) or Opaque(reason)

    def scalar_of(self, kind: Type) -> Scalar:
        match kind:
            case Integer():
                return kind.scalar
            case Pointer():
                return self.model.pointer
            case Real():
                return Scalar(kind.size, False)
            case Opaque():
                raise NotModelled(kind.reason)
        raise NotModelled("a value that is not a number or a pointer, used as one")

    def size_of(self, kind: Type) -> int:
        match kind:
            case Array(item, count):
                if count is None:
                    raise NotModelled("an array of unknown size")
                return self.size_of(item) * count
            case Record():
                kind.complete()
                return kind.size
            case Void() | Signature():
                return 1  # GNU C, for pointer arithmetic
            case Opaque(_, size) if size:
                return size
        return self.scalar_of(kind).size

    def align_of(self, kind: Type) -> int:
        if isinstance(kind, Array):
            return self.align_of(kind.item)
        size = self.size_of(kind)
        return kind.align if isinstance(kind, Record | Opaque) else min(size, self._widest_alignment)

    def own_alignment(self, kind: Type) -> int:
        """Of a variable. The x86-64 ABI gives more to an array than its items need."""
        is_long = isinstance(kind, Array) and "__x86_64__" in self.macros and self.size_of(kind) >= 16
        return max(self.align_of(kind), 16 * is_long)

    def common(self, a: Type, b: Type) -> Type:
        """The usual arithmetic conversions (C11 6.3.1.8)."""
        if not isinstance(a, Integer | Real) or not isinstance(b, Integer | Real):
            reason = next((kind.reason for kind in (a, b) if isinstance(kind, Opaque)), None)
            raise NotModelled(reason or "arithmetic on a value that is not a number")
        if isinstance(a, Real) or isinstance(b, Real):
            return types.DOUBLE if types.DOUBLE in (a, b) else types.FLOAT
        if (a.width or b.width) and a.precision != b.precision:
            return max(a, b, key=lambda kind: kind.precision)
        if a.width:
            return b if a.scalar.signed else a
        low, high = sorted(
            (types.INT if kind.scalar.size < 4 else kind for kind in (a, b)), key=self.ranked.index
        )
        if high.scalar.signed and not low.scalar.signed and low.scalar.size == high.scalar.size:
            return self.integers["unsigned " + high.name]
        return high

    def define(self, record: Record, declared: Sequence[Declared], pack: int | None, align: int) -> None:
        """Places the members as the System V ABI does. `pack` is the limit that `#pragma pack` sets."""
        record.depth = 1 + max((_depth(item.type) for item in declared), default=0)
        if record.depth > MAX_DEPTH:
            raise NotModelled(f"a struct that nests more than {MAX_DEPTH} deep")
        placed = []
        end = size = 0  # in bits
        for name, kind, natural, width, aligned, packed in declared:
            start = 0 if record.union else end
            is_tight = packed and not (width and pack)  # For a bit-field, the pragma overrides the attribute.
            own = min(max(1 if is_tight else natural, aligned), pack or 1 << 30)
            unit = 0 if isinstance(kind, Array) and kind.count is None else 8 * self.size_of(kind)
            if width is None:
                start = _round_up(start, 8 * own)
            elif width == 0:
                start, own = _round_up(start, 8 * natural), natural
            else:
                if aligned and not (self.is_clang and aligned > own):
                    start = _round_up(start, 8 * min(aligned, own))
                if not packed and not pack and start % (8 * natural) + width > unit:
                    start = _round_up(start, 8 * natural)
            if name or width is None:
                placed.append(Member(name, kind, start // 8, None if width is None else (start % 8, width)))
            if name or width is None or self._unnamed_bits_align:
                align = max(align, own)
            end = start + (unit if width is None else width)
            size = max(size, end)
        record.members, record.align, record.size = placed, align, _round_up(size, 8 * align) // 8
        record.holds_pointers = any(types.holds_pointers(member.type) for member in placed)
        record.holds_union = record.union or any(types.holds_union(member.type) for member in placed)

    @property
    def _unnamed_bits_align(self) -> bool:
        return ("__arm__" in self.macros or "__aarch64__" in self.macros) and "__APPLE__" not in self.macros


def _depth(kind: Type) -> int:
    return _depth(kind.item) if isinstance(kind, Array) else kind.depth if isinstance(kind, Record) else 0


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
