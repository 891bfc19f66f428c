"""Random C programs whose output does not depend on the compiler, some with one memory error.

Each program is a function with helpers and globals of its own, so that many share one file.
It reports values through `emit`. Signed overflow occurs, and must be compiled with `-fwrapv`.
"""

from __future__ import annotations

import random

PRELUDE = """#include <ctype.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void emit(const char *tag, long value);
#define E(x) emit("", (long)(x))
"""
INTEGERS = ["_Bool", "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"]
INTEGERS += ["long", "unsigned long", "long long", "unsigned long long"]
CONSTANTS = """0 1 2 3 7 -1 100 127 128 255 0x7fff 65535 017 'a' '\\xff' '\\n' 1u 2L 3ul 5LL 2147483647
    2147483648 0x80000000 4294967295u 0xffffffffffL 9223372036854775807 0x8000000000000000"""


class Generator:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.name = f"p{seed}"
        self.top: list[str] = []
        self.places: list[str] = []
        """The integer lvalues in scope."""
        self.records: dict[str, list[str]] = {}
        """Each struct or union type, with the paths of its integers."""
        self.objects: list[tuple[str, str]] = []
        self.functions: list[str] = []
        self.layout: list[str] = []
        """The sizes, alignments and offsets to report."""
        self.count = 0
        self.faulty = self.rng.random() < 0.5

    def fresh(self, stem: str) -> str:
        self.count += 1
        return f"{self.name}_{stem}{self.count}"

    def integer_type(self) -> str:
        return self.rng.choice(INTEGERS)

    def constant(self) -> str:
        return f"({self.rng.choice(CONSTANTS.split())})"

    def expression(self, depth: int = 3) -> str:
        """Free of side effects."""
        pick = self.rng.choice
        if depth == 0 or self.rng.random() < 0.15:
            return pick(self.places) if self.places and self.rng.random() < 0.75 else self.constant()
        a, b = self.expression(depth - 1), self.expression(depth - 1)
        real = pick(["0.5", "3.0f", "1e2"])
        forms = [
            *[f"({a} {pick(['+', '-', '*', '&', '|', '^'])} {b})"] * 4,
            f"({a} {pick(['<', '<=', '>', '>=', '==', '!=', '&&', '||'])} {b})",
            f"({a} {pick('/%')} ((({b}) & 15) + 1))",
            f"({a} {pick('/%')} (-2 - (int)(({b}) & 7)))",
            f"({a} {pick(['<<', '>>'])} (({b}) & 31))",
            f"({pick('-~!+')} {a})",
            f"(({self.integer_type()}){a})",
            f"({self.expression(depth - 1)} ? {a} : {b})",
            f"({a} ?: {b})",
            f"((void){a}, {b})",  # without the cast, gcc 12 crashes on some of these
            f"sizeof({a} + {b})",
            f"({{ __typeof__(+{a}) t{depth} = {b}; t{depth} + 1; }})",
            f"((long)(({pick(['float', 'double'])})(short){a} {pick('+-*/')} {real}))",
            f"((float){a} {pick(['<', '==', '>='])} {b})",
        ]
        return pick(forms + [f"{name}({a}, {b})" for name in self.functions])

    def record(self) -> None:
        rng = self.rng
        union = rng.random() < 0.2
        packed = not union and rng.random() < 0.15
        name = f"{'union' if union else 'struct'} {self.fresh('s')}"
        members, paths, addressable = [], [], []
        for index in range(rng.randint(1, 5)):
            member, draw = f"m{index}", rng.random()
            kind = rng.choice(INTEGERS[union:])
            if draw < 0.2 and not union and not packed:
                width = rng.randint(1, 8)
                members.append(f"{rng.choice(INTEGERS[1:])} {member} : {width};")
                paths.append(member)
                continue
            if draw < 0.4 and self.records and not union:
                kind = rng.choice(list(self.records))
                members.append(f"{kind} {member};")
                paths += [f"{member}.{path}" for path in self.records[kind]]
            elif draw < 0.6:
                count = rng.randint(1, 3)
                members.append(f"{kind} {member}[{count}];")
                paths += [f"{member}[{item}]" for item in range(count)]
            else:
                members.append(f"{kind} {member};")
                paths.append(member)
            addressable.append(member)
        attribute = "packed" if packed else rng.choice(["unused", "unused", "aligned(8)", "aligned(16)"])
        self.top.append(f"{name} {{ {' '.join(members)} }} __attribute__(({attribute}));")
        self.records[name] = paths
        self.layout += [
            f"sizeof({name})",
            f"_Alignof({name})",
            *(f"offsetof({name}, {m})" for m in addressable),
        ]

    def declaration(self, static: bool) -> str:
        rng, name = self.rng, self.fresh("v")
        value = self.constant if static else lambda: self.expression(1)
        draw = rng.random()
        if draw < 0.5:
            text, paths = f"{self.integer_type()} {name} = {value()};", [name]
        elif draw < 0.7:
            text = f"{self.integer_type()} {name}[][2] = {{{value()}, [1] = {{{value()}}}, {value()}}};"
            paths = [f"{name}[{i}][{j}]" for i in range(3) for j in range(2)]
        else:
            kind = rng.choice(list(self.records))
            members, has_unions = self.records[kind], any("union" in other for other in self.records)
            if rng.random() < 0.5:
                items = [f".{path} = {value()}" for path in rng.sample(members, 1)]
            else:
                most = 1 if has_unions else min(len(members), 2)  # a union takes one initialiser
                items = [value() for _ in range(rng.randint(1, most))]
            text = f"{kind} {name} = {{{', '.join(items)}}};"
            if not static and has_unions:
                text += f" memset(&{name}, 0, sizeof {name});"  # no padding is left open
            paths = [f"{name}.{path}" for path in members]
            self.objects.append((kind, name))
        self.places += paths
        return "static " * static + text

    def block(self, depth: int, in_loop: bool) -> str:
        places, objects = len(self.places), len(self.objects)
        lines = [self.declaration(self.rng.random() < 0.2) for _ in range(self.rng.randint(0, 2))]
        lines += [self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3))]
        del self.places[places:], self.objects[objects:]
        return "{\n" + "\n".join(lines) + "\n}"

    def statement(self, depth: int, in_loop: bool = False) -> str:
        rng, draw = self.rng, self.rng.random()
        place, e = rng.choice(self.places), self.expression
        if depth and draw < 0.4:
            return self.control(depth - 1, in_loop)
        if draw < 0.45 and in_loop:
            return f"if ({e(1)}) {rng.choice(['break', 'continue'])};"
        if draw < 0.6:
            return self.memory()
        if draw < 0.65 and self.objects:
            kind, name = rng.choice(self.objects)
            path, function = rng.choice(self.records[kind]), self.fresh("copy")
            self.top.append(f"static {kind} {function}({kind} x, int k) {{ x.{path} += k; return x; }}")
            return f"E({function}({name}, 1).{path}); {name} = {function}({name}, {e(1)}); E({name}.{path});"
        if draw < 0.72:
            return rng.choice([f"E({place}++);", f"E(--{place});", f"E({place} >>= 1);", f"E({place} /= 3);"])
        return f"E({place} {rng.choice(['', '', '+', '-', '*', '&', '|', '^'])}= {e()});"

    def control(self, depth: int, in_loop: bool) -> str:
        rng, i, label = self.rng, self.fresh("i"), self.fresh("l")
        test, times = self.expression(2), rng.randint(0, 4)
        match rng.randrange(7):
            case 0:
                return f"if ({test}) {self.block(depth, in_loop)} else {self.block(depth, in_loop)}"
            case 1:
                return f"for (int {i} = 0; {i} < {times}; {i}++) {self.block(depth, True)}"
            case 2:
                return f"{{ int {i} = {times}; while ({i}-- && {test}) {self.block(depth, True)} }}"
            case 3:
                return f"{{ int {i} = {times}; do {self.block(depth, True)} while (--{i} > 0); }}"
            case 4:
                heads = rng.sample(["case 0:", "case 1:", "case 2: case 3:", "default:"], rng.randint(1, 4))
                arms = [f"{h} {self.block(depth, in_loop)} {rng.choice(['break;', ''])}" for h in heads]
                return f"switch (({test}) & 3) {{ {' '.join(arms)} }}"
            case 5:
                body = self.block(depth, in_loop)
                return f"{{ int {i} = 0; {label}: {body} if (++{i} < {times}) goto {label}; }}"
        first, second = self.block(depth, in_loop), self.block(depth, in_loop)
        return (
            f"if ({test}) goto {label}; {first} {{ int {i}[2]; {i}[1] = 0; {label}: {i}[0] = 1; {second} }}"
        )

    def memory(self) -> str:
        """A block that uses pointers. `a` points to `n` items of type `T`."""
        rng, e = self.rng, self.expression
        n, home = rng.randint(2, 6), rng.choice(["heap", "heap", "local", "static"])
        setup = {
            "heap": rng.choice([f"T *a = malloc({n} * sizeof(T));", f"T *a = calloc({n}, sizeof *a);"]),
            "local": f"T room[{n}], *a = room;",
            "static": f"static T room[{n}]; T *a = &room[0];",
        }[home]
        uses = [
            f"for (T *p = a + {n}; p > a;) E(*--p);",
            f"T *q = &a[(unsigned){e(1)} % {n}]; E(q - a); E(*q += 2); E((char *)q - (char *)a);",
            f"memmove(a + 1, a, {n - 1} * sizeof *a); E(a[1]); E(((unsigned char *)a)[sizeof(T) - 1]);",
            f"memset((char *)a + 1, {e(1)}, sizeof(T)); E(a[0]); E(1[a]);",
            "unsigned long u = (unsigned long)a; u += sizeof(T); E(*(T *)u); E((T *)(u - sizeof(T)) == a);",
            "struct { char c; T *p; } box = {1, a}; char *in = (char *)&box.p;"
            " E(*((__typeof__(box) *)(in - offsetof(__typeof__(box), p)))->p);",
            f'char s[48]; E(snprintf(s, {rng.randint(1, 40)}, "%d:%s|%04x",'
            f' (int){e(1)}, "ab", (unsigned){e(1)}));'
            " E(strlen(s)); E(atoi(s)); E(strchr(s, ':') ? strchr(s, ':') - s : -1); E(!isdigit(s[0]));"
            ' char *d = strdup(s); E(strcmp(d, "1") > 0); E(strncmp(d, "-1", 2) < 0); free(d);',
            f'char w[16] = "xy"; strncat(w, "abcdef", {n}); strcat(w, "Q"); E(toupper(w[{n}])); E(w[15]);'
            f' strncpy(w, "k", {n}); E(strnlen(w + {n}, 3));'
            f' E(strspn(w + {n}, "abcd")); E(memcmp(w, "k", 2) == 0);',
        ]
        end = "free(a);" * (home == "heap")
        if home == "heap":
            uses.append(
                f"a = realloc(a, {n + 1} * sizeof(T)); E(a[{n - 1}]); a = realloc(a, {n} * sizeof(T));"
            )
        if self.faulty and rng.random() < 0.6:
            self.faulty = False
            faults = [
                f"E(a[{n}]); {end}",
                f"a[{n}] = 1; {end}",
                f"E(memset(a, 0, {n} * sizeof(T) + 1) != 0); {end}",
            ]
            faults += [f"{{ T z[2] = {{0}}; {end} a = z; }} E(*a);", f"{end} a = NULL; E(a[1]);"]
            heap = [
                "free(a); E(*a);",
                "free(a); free(a);",
                "free(a + 1);",
                "a = NULL;",
                "",
                "E(a[-1]); free(a);",
            ]
            end = rng.choice(faults + (heap * 2 if home == "heap" else ["free(a);"]))
        fill = f"for (int k = 0; k < {n}; k++) a[k] = {e(1)} + k;"
        chosen = "\n".join(rng.sample(uses, 2))
        return f"{{ typedef {rng.choice(INTEGERS[1:])} T; {setup} {fill}\n{chosen}\n{end} }}"

    def function(self) -> None:
        name, outer = self.fresh("f"), self.places
        self.places = ["x", "y"]
        result, x, y = (self.integer_type() for _ in range(3))
        self.top.append(f"static {result} {name}({x} x, {y} y) {{ return {self.expression(2)}; }}")
        self.places = outer
        self.functions.append(name)
        if self.rng.random() < 0.5:
            self.top.append(f"static {result} (*{name}_pointer)({x}, {y}) = {name};")
            self.functions.append(f"{name}_pointer")

    def program(self) -> str:
        for _ in range(self.rng.randint(1, 3)):
            self.record()
        self.function()
        self.top += [self.declaration(static=True) for _ in range(2)]
        lines = [f"E({value});" for value in self.layout]
        lines += [self.declaration(static=False) for _ in range(2)]
        lines += [self.statement(2) for _ in range(4)]
        lines += [f"E({place});" for place in self.places]
        return "\n".join([*self.top, f"void {self.name}(void) {{", *lines, "}", ""])
