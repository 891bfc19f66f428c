"""Variables with their initialisers, functions, and names that hide one another."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchmarks.c_generator.expressions import INTEGERS
from benchmarks.c_generator.types import Record, Types, attribute


class Declarations(Types):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.objects: list[tuple[Record, str]] = []
        self.file_scope: tuple[list[str], list[str]] = [], []
        """The integer types and the enumerators that a global can use."""

    @contextmanager
    def scope(self) -> Iterator[None]:
        lists = self.places, self.objects, self.integers, self.aligned, self.enumerators, self.records
        saved = [list(names) for names in lists]
        yield
        for names, old in zip(lists, saved, strict=True):
            names[:] = old

    def reported(self) -> str:
        facts, self.facts = self.facts, []
        return " ".join(f"E({fact});" for fact in facts)

    def static_value(self) -> str:
        a, b = self.constant(), self.constant()
        return self.rng.choice([a, a, f"({a} {self.rng.choice('&|^<')} {b})", f"({self.integer_type()}){a}"])

    def declaration(self, static: bool) -> str:
        rng, name, draw = self.rng, self.fresh("v"), self.rng.random()
        value = self.static_value if static else lambda: self.expression(1)
        kind, paths = self.integer_type(), [name]
        if draw < 0.25:
            text = f"{rng.choice([kind, kind, f'volatile {kind}', *self.aligned])} {name} = {value()};"
        elif draw < 0.35:
            extra, paths = attribute(rng.choice([self.mode(), self.alignment()])), [name, f"{name}b"]
            kind, rest = rng.choice(INTEGERS[1:]), f"= {value()}, {name}b = {{{value()}}};"
            text = rng.choice([f"{kind} {name}{extra}{rest}", f"{extra}{kind} {name} {rest}"])
        elif draw < 0.42:
            text = rng.choice([f"__auto_type {name} = +{value()};", f"__typeof__(-{value()}) {name} = 7;"])
        elif draw < 0.55:
            text = f"{kind} {name}[][2] = {{{value()}, [1] = {{{value()}}}, {value()}}};"
            paths = [f"{name}[{i}][{j}]" for i in range(3) for j in range(2)]
        elif draw < 0.62:
            size, spelt = rng.choice(["", "3", "5"]), rng.choice(['"a\\377\\n"', '{"\\x80" "1\\0"}'])
            text, paths = (
                f"{rng.choice(INTEGERS[1:4])} {name}[{size}] = {spelt};",
                [f"{name}[0]", f"{name}[1]"],
            )
        elif draw < 0.68 and not static:
            text, paths = f"{kind} *{name} = ({kind}[3]){{[1] = {value()}}};", [f"{name}[0]", f"{name}[1]"]
        else:
            text, paths = self._object(name, static, value)
        self.places += paths
        return "static " * static + text

    def _object(self, name: str, static: bool, value: Callable[[], str]) -> tuple[str, list[str]]:
        rng, record = self.rng, self.rng.choice(self.records)
        if self.chance(0.5):
            given = rng.sample(record.paths, 1 if record.has_union else min(len(record.paths), 3))
            items = ", ".join(f".{path} = {value()}" for path in given)
        else:
            given = record.paths[: rng.randint(1, min(record.leading, 5))]
            items = ", ".join(value() for _ in given)
        form = rng.randrange(2 if static else 3)
        if form == 0:
            text = f"{record.name} {name} = {{{items}}};"
        elif form == 1:
            text, name = f"{record.name} {name}[] = {{[1] = {{{items}}}}};", f"{name}[1]"
        else:
            text = f"{record.name} {name} = ({record.name}){{{items}}};"
        if record.has_union and not static:  # The rest of a union is left open.
            text += "".join(f" E({name}.{path});" for path in given) + f" memset(&{name}, 0, sizeof {name});"
        self.objects.append((record, name))
        return text, [f"{name}.{path}" for path in record.paths]

    def function(self) -> None:
        name, outer = self.fresh("f"), self.places
        self.places = ["x", "y"]
        result, x, y = (self.integer_type() for _ in range(3))
        extra = self.rng.choice([" ", " inline ", attribute("noinline"), attribute("const", "cold")])
        self.top.append(f"static{extra}{result} {name}({x} x, {y} y) {{ return {self.expression(2)}; }}")
        self.places = outer
        self.functions.append(name)
        if self.chance(0.5):
            self.top.append(f"static {result} (*{name}_pointer)({x}, {y}) = {name};")
            self.functions.append(f"{name}_pointer")

    def hiding(self) -> str:
        """A block in which one name means several things."""
        rng, name = self.rng, self.fresh("g")
        with self.scope():
            self.integers[:], self.enumerators[:] = self.file_scope
            outer, inner, first = self.integer_type(), self.integer_type(), self.static_value()
        c, e = self.static_value, self.expression
        show = f"E({name}); E(sizeof({name}));"
        if self.chance(0.3):
            return self._hidden_tag(name)
        if self.chance(0.25):
            self.top.append(f"typedef {outer} {name};")
            use = f"E(({name})-1); E(sizeof({name}));"
            uses = [
                f"{{ {name} {name} = {e(1)}; {show} E(({name})-1); }}",
                f"{{ typedef {inner} {name}; {use} }}",
                f"{{ struct {{ {name} {name}; {name} b; }} s = {{{c()}}}; E(s.{name}); E(sizeof s); }}",
                f"for ({inner} {name} = 1; {name}; {name} = 0) {{ {show} }}",
            ]
            return f"{{ {rng.choice(uses)} {use} }}"
        self.top.append(f"{rng.choice(['', f'{outer} {name}; extern '])}{outer} {name} = {first};")
        storage = rng.choice(["", "static "])
        uses = [
            f"{{ {storage}{inner} {name} = {c()}; {{ extern {outer} {name}; {name} ^= 1; {show} }} {show} }}",
            f"{{ {show} enum {{ {name} = (short){c()} }}; {show} }}",
            f"{{ enum {{ {name}_ = sizeof {name}, {name} = {name}_ + sizeof {name} }}; {show} }}",
            f"{{ {inner} {name} = sizeof {name}; {show} }}",
            f"{{ typedef {inner} {name}[3]; E(sizeof({name})); }}",
            f"{{ int {name}_(char {name}, char (*)[sizeof {name}]); {show} }}",
            f"{{ extern {outer} {name}_late[]; E({name}_late[1]); }}",
            f"for (int i = 0; i < 2; i++) {{ static {inner} {name} = {c()}; E({name} ^= 1); }}",
            f"for (int i = 0; i < 2; i++) {{ {inner} *p = &({inner}){{{name}}}; E(*p ^= 1); }}",
            f"E({name}_pointer[1]); E({name}_pointer[0] ^= 1); E({name}_address == &{name});",
        ]
        self.top.append(f"{outer} {name}_late[2] = {{1, {first}}}, *const {name}_address = &{name};")
        self.top.append(f"static {inner} *{name}_pointer = ({inner}[]){{1, 2, {first}}} + 1;")
        return f"{{ {' '.join(rng.sample(uses, 3))} {show} }}"

    def _hidden_tag(self, tag: str) -> str:
        self.top.append(f"struct {tag} {{ char outer[{self.rng.randint(1, 9)}]; }};")
        with self.scope():
            ahead = self.rng.choice(["", f"struct {tag};"])
            inner = f"{ahead} struct {tag} *p; {self.record(False, tag)} E(sizeof *p); {self.reported()}"
        return f"{{ {{ {inner} }} E(sizeof(struct {tag})); }}"
