"""Typedefs, enums, structs and unions, with their attributes and pragmas, and the expressions that name them."""

from __future__ import annotations

from typing import NamedTuple

from benchmarks.c_generator.expressions import INTEGERS, Expressions

_MODES = ["QI", "HI", "SI", "DI", "__byte__", "__word__", "pointer"]
_STANDARD = ["size_t", "ptrdiff_t", "wchar_t", "int64_t", "uint8_t", "uintptr_t", "int_fast16_t"]
_BITS = {"_Bool": 1, "char": 8, "signed char": 8, "unsigned char": 8, "short": 16, "unsigned short": 16}
_BITS |= dict.fromkeys(["int", "signed", "unsigned", "long", "unsigned long", "long long", "uint64_t"], 32)
_ENUMERATORS = """0 1 -1 5 127 200 -129 40000 65536 2147483000 -2147483647 0x80000000 4294967000u
    (1ULL<<32) (-1LL<<40) 'z' sizeof(long)"""
_FILLERS = ["void *", "float", "double", "long double", "_Atomic long long", "_Atomic char", "max_align_t"]
"""Members that only take room."""


class Record(NamedTuple):
    name: str
    paths: list[str]
    """Of its integers."""
    leading: int
    """How many of these an initialiser reaches with neither braces nor designators."""
    is_plain: bool
    """It holds nothing else that takes an initialiser."""
    has_union: bool
    is_global: bool


class _Member(NamedTuple):
    text: str
    paths: list[str]
    offsets: list[str]
    """Its parts that have an address."""
    leading: int
    is_plain: bool = True
    has_union: bool = False


def attribute(*names: str) -> str:
    return f" __attribute__(({', '.join(names)})) " if names else " "


class Types(Expressions):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.integers: list[str] = []
        """The typedefs and enums in scope."""
        self.aligned: list[str] = []
        """The typedefs of which there can be no array."""
        self.enumerators: list[str] = []
        self.records: list[Record] = []
        self.facts: list[str] = []
        """The sizes, alignments and offsets that are still to be reported."""

    def integer_type(self) -> str:
        if self.integers and self.chance(0.3):
            return self.rng.choice(self.integers)
        return self.rng.choice(_STANDARD) if self.chance(0.1) else super().integer_type()

    def constant(self) -> str:
        is_named = self.enumerators and self.chance(0.25)
        return self.rng.choice(self.enumerators) if is_named else super().constant()

    def forms(self, a: str, b: str, depth: int) -> list[str]:
        rng, kind = self.rng, self.integer_type()
        cases = [f"{name}: {self.expression(0)}" for name in rng.sample(INTEGERS, rng.randint(1, 6))]
        cases.insert(rng.randint(0, len(cases)), f"default: {b}")
        return [
            *super().forms(a, b, depth),
            f"_Generic({a}, {', '.join(cases)})",
            f"_Generic(({rng.choice(['', 'const '])}{kind} *)0, {kind} *: {a}, const {kind} *: {b})",
            f"(({kind}){{{a}}})",
            f"(({kind}[]){{{a}, [2] = {b}}})[{rng.randrange(3)}]",
            f"__builtin_choose_expr(__builtin_types_compatible_p({kind}, {self.integer_type()}), {a}, {b})",
            f"({rng.choice(['sizeof', '_Alignof', '__alignof__'])}({kind}) + {a})",
        ]

    def definition(self, is_global: bool) -> str:
        draw = self.rng.random()
        return self.typedef() if draw < 0.2 else self.enum() if draw < 0.4 else self.record(is_global)

    def alignment(self) -> str:
        return self.rng.choice(["aligned", *(f"aligned({n})" for n in (1, 2, 4, 8, 16, 32, "sizeof(long)"))])

    def mode(self) -> str:
        return f"mode({self.rng.choice(_MODES)})"

    def typedef(self) -> str:
        name, draw = self.fresh("t"), self.rng.random()
        self.facts += [f"sizeof({name})", f"_Alignof({name})", f"({name})-1"]
        if draw < 0.4:
            text = f"{self.rng.choice(INTEGERS[1:])} {name}{attribute(self.mode())}"
        elif draw < 0.7:
            self.aligned.append(name)
            return f"typedef {self.rng.choice(INTEGERS)} {name}{attribute(self.alignment())};"
        else:
            text = f"{self.integer_type()} {name}"
        self.integers.append(name)
        return f"typedef {text};"

    def enum(self) -> str:
        rng, tag = self.rng, self.fresh("e")
        names = [self.fresh("k") for _ in range(rng.randint(1, 4))]
        items, values = [], _ENUMERATORS.split()[: rng.choice([4, 8, 20])]
        for index, name in enumerate(names):
            value = rng.choice(values)
            if index and self.chance(0.3):
                value = rng.choice([f"{names[0]} / 2", f"{names[index - 1]} > -1", f"sizeof({names[0]})"])
            items.append(name if self.chance(0.3) else f"{name} = {value}")
        before, after = rng.sample([" ", attribute("packed") if self.chance(0.4) else " "], 2)
        body = f"{{ {', '.join(items)} }}{after}"
        is_named = self.chance(0.3)
        kind = tag if is_named else f"enum {tag}"
        self.integers.append(kind)
        self.enumerators += names
        self.facts += [f"sizeof({kind})", f"({kind})-1", f"sizeof({names[0]})", *names]
        return f"typedef enum{before}{body}{tag};" if is_named else f"enum{before}{tag} {body};"

    def record(self, is_global: bool, tag: str = "") -> str:
        rng, keyword = self.rng, "union" if not tag and self.chance(0.2) else "struct"
        is_named = not tag and self.chance(0.2)
        tag = tag or self.fresh("s")
        name = tag if is_named else f"{keyword} {tag}"
        whole = self._members("m", keyword == "union")
        chosen = ["packed"] * self.chance(0.25) + [self.alignment()] * self.chance(0.2)
        before, after = rng.sample([" ", attribute(*chosen, *["unused"] * self.chance(0.2))], 2)
        body = f"{{ {whole.text} }}{after}"
        text = f"typedef {keyword}{before}{body}{tag};" if is_named else f"{keyword}{before}{tag} {body};"
        self.records.append(Record(name, whole.paths, *whole[3:], is_global))
        self.facts += [f"sizeof({name})", f"_Alignof({name})"]
        self.facts += [f"offsetof({name}, {member})" for member in whole.offsets]
        return self._packed(text) if self.chance(0.25) else text

    def _packed(self, text: str) -> str:
        limit, other = self.rng.sample([1, 2, 4, 8, 16], 2)
        before, after = self.rng.choice(
            [
                ([f"{limit}"], [""]),
                ([f"push, {limit}"], ["pop"]),
                (["push", f"{limit}"], ["pop"]),
                ([f"push, {limit}", f"push, {other}", "pop"], ["pop"]),
                ([f"push, outer, {limit}", f"push, {other}"], ["pop, outer"]),
            ]
        )
        form = self.rng.choice(["\n#pragma pack({})\n", ' _Pragma("pack({})") '])
        return "".join([*map(form.format, before), text, *map(form.format, after)])

    def _members(self, stem: str, in_union: bool) -> _Member:
        """The first holds an integer."""
        count = self.rng.randint(1, 6 if len(stem) == 1 else 2)
        members = [self._member(f"{stem}{n}", in_union, n == 0) for n in range(count)]
        leading = 0
        for member in members[:1] if in_union else members:
            leading += member.leading
            if not member.is_plain:
                break
        return _Member(
            " ".join(member.text for member in members),
            [path for member in members for path in member.paths],
            [path for member in members for path in member.offsets],
            leading,
            not in_union and all(member.is_plain for member in members),
            in_union or any(member.has_union for member in members),
        )

    def _member(self, name: str, in_union: bool, is_first: bool) -> _Member:
        """A union holds no `_Bool`, since not every byte is one."""
        rng, draw = self.rng, self.rng.random()
        kind = rng.choice(INTEGERS[1:]) if in_union else self.integer_type()
        extra = attribute(*["packed"] * self.chance(0.1), *[self.alignment()] * self.chance(0.1))
        if draw < 0.3:
            kind = rng.choice(list(_BITS)[in_union:])
            width = rng.choice(
                [rng.randint(1, _BITS[kind]), rng.randint(1, min(_BITS[kind], 7)), _BITS[kind]]
            )
            if not is_first and self.chance(0.25):
                return _Member(f"{kind} : {rng.choice([0, width])};", [], [], 0)
            if kind in ("long long", "uint64_t") and self.chance(0.2):
                width = 64
            elif not in_union and self.integers and self.chance(0.15):
                kind, width = rng.choice(self.integers), 1
            return _Member(f"{kind} {name} : {width}{extra};", [name], [], 1)
        if draw < 0.4 and self.records and not in_union:
            inner = rng.choice(self.records)
            paths = [f"{name}.{path}" for path in inner.paths]
            return _Member(f"{inner.name} {name}{extra};", paths, [name], *inner[2:5])
        if draw < 0.48 and len(name) == 2:
            keyword = "union" if in_union or self.chance(0.4) else "struct"
            found = self._members(name + "_", keyword == "union")
            return found._replace(text=f"{keyword} {{ {found.text} }}{extra};")
        if draw < 0.56 and not is_first:
            return _Member(f"{rng.choice(_FILLERS)} {name}{extra};", [], [name], 0, False)
        if draw < 0.7:
            paths = [f"{name}[{item}]" for item in range(rng.randint(1, 3))]
            return _Member(f"{kind} {name}[{len(paths)}]{extra};", paths, [name, paths[-1]], len(paths))
        if draw < 0.75 and not in_union:
            kind = rng.choice(INTEGERS[1:])
            text = f"{kind} {name}{attribute(self.mode())}, {name}b;"
            return _Member(text, [name, f"{name}b"], [name, f"{name}b"], 2)
        if draw < 0.85 and not in_union:
            kind = rng.choice([*self.aligned * 2, f"_Alignas({rng.choice([8, 16, 'max_align_t'])}) {kind}"])
        return _Member(f"{kind} {name}{extra};", [name], [name], 1)
