"""Blocks that each use one of the rarer parts of C. One of them may hold the program's fault."""

from __future__ import annotations

from benchmarks.c_generator.expressions import INTEGERS
from benchmarks.c_generator.library import Library

_PASSED = ["int", "unsigned", "long", "unsigned long", "long long", "double"]
_CHARACTERS = ["a", "\\\\", "\\n", "é", "€", "\\u00e9", "\\U0001F600", "\\377", "\\x7f\\0"]


class Extras(Library):
    def extra(self) -> str:
        kinds = [self.overriding, self.variable_length, self.variadic, self.cleanups, self.atomics, self.wide]
        return (
            "{ "
            + self.rng.choice([*kinds, self.long_bits, self.literals_in_loops, self.last_members])()
            + " }"
        )

    def _fault(self) -> bool:
        taken = self.faulty and self.chance(0.4)
        self.faulty &= not taken
        return taken

    def overriding(self) -> str:
        rng, c = self.rng, self.constant

        def item() -> str:
            at = f"[{rng.randrange(3)}]"
            return rng.choice(
                [
                    f"{at}.a[{rng.randrange(3)}] = {c()}",
                    f"{at}.a = {{{c()}}}",
                    f"{at}.a[0 ... {rng.randrange(3)}] = {c()}",
                    f"{at}.s = {rng.choice(['{1, 2}', '{[3] = 4}'])}",
                    f"{at}.u.{rng.choice('xy')} = {c()}",
                    f"{at} = {{{{{c()}}}}}",
                    f"[0] = {{.u.x = {c()}}}, {{.s[1] = 7}}",
                ]
            )

        items = ", ".join(item() for _ in range(rng.randint(2, 6)))
        kind = "struct { short a[3]; char s[4]; union { int x; unsigned y; } u; }"
        show = "E(v[k].a[0]); E(v[k].a[1]); E(v[k].a[2]); E(v[k].s[1]); E(v[k].s[3]); E(v[k].u.x);"
        return f"{rng.choice(['', 'static'])} {kind} v[3] = {{{items}}}; for (int k = 0; k < 3; k++) {{ {show} }}"

    def variable_length(self) -> str:
        rng, kind, name = self.rng, self.rng.choice(INTEGERS[1:]), self.fresh("last")
        self.top.append(
            f"static {kind} {name}(int n, int m, {kind} a[n][m]) {{ E(sizeof *a); return a[n - 1][m - 1]; }}"
        )
        made = rng.choice(
            [
                f"{kind} a[n][m]; E(sizeof a);",
                f"typedef {kind} row[m++]; row a[n]; m--; E(sizeof(row));",
                f"{kind} room[n * m], (*a)[m] = (void *)room; E(sizeof({kind}[n][m]));",
            ]
        )
        return (
            f"int n = ({self.expression(1)} & 3) + 1, m = {rng.randint(1, 4)}; {made}"
            " for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = 10 * i + j;"
            f" E({name}(n, m, a)); E(&a[n - 1] - a); E(**(a + n - 1));"
            f" {kind} b[n], *volatile p = b; p[n - {0 if self._fault() else 1}] = 3; E(p[n - 1]);"
        )

    def variadic(self) -> str:
        rng, name = self.rng, self.fresh("many")
        kinds = [rng.choice(_PASSED) for _ in range(rng.randint(1, 9))]
        reads = " ".join(f"E(va_arg(a, {kind}));" for kind in kinds)
        self.top.append(f"static void {name}_rest(va_list a) {{ {reads} E(*va_arg(a, char *)); }}")
        self.top.append(
            f"static void {name}(int n, ...) {{ va_list a, b; va_start(a, n); va_copy(b, a); {name}_rest(a);"
            f" E(va_arg(b, {kinds[0]})); va_end(a); va_end(b); }}"
        )
        args = ", ".join(f"({kind})(short){self.expression(1)}" for kind in kinds)
        return f'{rng.choice([name, f"(&{name})"])}(0, {args}, "x");'

    def cleanups(self) -> str:
        rng, name, label = self.rng, self.fresh("clean"), self.fresh("l")
        self.top.append(f"static void {name}(int *p) {{ E(*p); *p = -1; }}")
        own = f"__attribute__((cleanup({name}))) int"
        leave = rng.choice(
            ["break;", "continue;", f"goto {label};", "return b;", "return ({ a + b; });", "b++;"]
        )
        self.top.append(
            f"static int {name}_in(int n) {{ {own} a = 1; for (int i = 0; i < 3; i++) {{ {own} b = 10 + i, c = 20;"
            f" if (i == n) {leave} {own} d = ({{ {own} e = 30; e + 1; }}); }} {label}: return a; }}"
        )
        return f"E({name}_in({self.expression(1)} & 3));"

    def atomics(self) -> str:
        rng, kind, e = self.rng, self.rng.choice(INTEGERS[1:]), lambda: f"(T){self.expression(1)}"
        op = rng.choice(["add", "sub", "and", "or", "xor"])
        steps = [
            f"E(atomic_fetch_{op}(&a, {e()}));",
            f"E(atomic_exchange(&a, {e()}));",
            f"atomic_store(&a, {e()}); E(a++);",
            f"E(atomic_compare_exchange_strong(&a, &b, {e()}));",
            f"E(__atomic_{rng.choice([op, 'nand'])}_fetch(&b, {e()}, __ATOMIC_SEQ_CST));",
            f"E(__sync_fetch_and_{op}(&b, {e()})); E(__sync_{op}_and_fetch(&b, {e()}));",
            f"E(__sync_{rng.choice(['val', 'bool'])}_compare_and_swap(&b, (T)a, {e()}));",
        ]
        body = " ".join(f"{step} E(atomic_load(&a)); E(b);" for step in rng.sample(steps, 3))
        return f"typedef {kind} T; _Alignas(8) T b = {e()}; _Atomic T a = b; {body}"

    def wide(self) -> str:
        rng = self.rng
        prefix, kind = rng.choice([("L", "wchar_t"), ("u", "unsigned short"), ("U", "unsigned")])
        text = prefix + " ".join(f'"{part}"' for part in rng.sample(_CHARACTERS, 3))
        return (
            f"{rng.choice(['', 'static'])} {kind} w[] = {text}; const {kind} *p = {text}; E(sizeof {text});"
            f" for (size_t k = 0; k < sizeof w / sizeof *w; k++) {{ E(w[k]); E(p[k]); }}"
            f" E({prefix}'{rng.choice(_CHARACTERS[:6])}');"
        )

    def long_bits(self) -> str:
        rng = self.rng
        fields = (f"{rng.choice(INTEGERS[-2:])} {name} : {rng.randint(33, 64)};" for name in "ab")
        uses = (
            f"E(s.a {rng.choice('+-*&|^<')} {rng.choice(['s.b', self.constant()])}); E(-s.a); E(~s.b);"
            f" E(s.a >> {rng.randrange(33)}); E(s.b / 3); E(s.a++); E(s.b -= s.a); E(s.a ? s.a : s.b);"
        )
        return f"struct {{ int c : 3; {' '.join(fields)} }} s = {{1, {self.expression(1)}, {self.constant()}}}; {uses}"

    def literals_in_loops(self) -> str:
        label = self.fresh("l")
        return "int n = 0, *p = &n; " + self.rng.choice(
            [
                "for (; n < 3; p = &(int){*p + 5}) { E(*p); n++; }",
                "do E(*p); while (p = &(int){*p + 5}, ++n < 3);",
                f"{label}: E(*p); p = (int[]){{*p + 5}}; if (++n < 3) goto {label};",
            ]
        )

    def last_members(self) -> str:
        count = self.rng.choice(["", "0", "1"])
        return (
            f'struct s {{ int n; char text[{count}]; }} *p = malloc(sizeof *p + 6); strcpy(p->text, "abcde");'
            " E(p->text[4]); E(((struct s *)(p->text - offsetof(struct s, text))) == p); free(p);"
        )
