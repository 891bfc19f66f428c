"""Blocks that use pointers and call the C library. One of them may hold the program's fault."""

from __future__ import annotations

from benchmarks.c_generator.declarations import Declarations
from benchmarks.c_generator.expressions import INTEGERS

_CLASSES = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit ascii"
_TEXTS = ["", "a", "abc", "ABc", " -12x", "+7", "a:b:c", "\\351t\\351", "2147483647", "cab"]
_PRINTED = {
    "hh": "int",
    "h": "int",
    "": "int",
    "l": "long",
    "ll": "long long",
    "z": "size_t",
    "j": "intmax_t",
}


class Library(Declarations):
    def text(self) -> str:
        return f'"{self.rng.choice(_TEXTS)}"'

    def conversion(self) -> tuple[str, str]:
        """Of `printf`, with its argument."""
        rng, letter = self.rng, self.rng.choice("ddiuxXosc")
        allowed = "-" if letter in "sc" else "-+ 0" if letter in "di" else "-0" if letter == "u" else "-0#"
        start = "%" + "".join(flag for flag in allowed if self.chance(0.2)) + rng.choice(["", "", "3", "11"])
        if letter == "c":
            return start + letter, f"(int)({self.expression(1)} & 63) + 32"
        start += rng.choice(["", "", ".0", ".2", ".9"])
        if letter == "s":
            return start + letter, self.text()
        modifier, kind = rng.choice(list(_PRINTED.items()))
        return start + modifier + letter, f"({kind}){self.expression(1)}"

    def calls(self) -> str:
        rng, e, text, n = self.rng, self.expression, self.text, self.rng.randint(1, 6)
        conversions, args = zip(*(self.conversion() for _ in range(rng.randint(1, 3))), strict=True)
        printed = f'"{":".join(conversions)}", {", ".join(args)}'
        byte = f"({rng.choice(INTEGERS[1:4])}){e(1)}"
        search = rng.choice(
            [
                f"{rng.choice(['strchr', 'strrchr'])}(s, {rng.choice([byte, '58', '97', '0'])})",
                f"{rng.choice(['strstr', 'strpbrk'])}(s, {text()})",
                f"memchr(s, 98, {n})",
            ]
        )
        uses = [
            f"E(snprintf(s, {rng.randint(1, 40)}, {printed}));",
            f"E(sprintf(s, {printed}));",
            f"{rng.choice(['strcat', 'strcpy', 'stpcpy'])}(s, {text()});",
            f"{rng.choice(['strncat', 'strncpy'])}(s, {text()}, {n}); E(s[{n}]);",
            f"E(SIGN({rng.choice(['strcmp', 'strcasecmp'])}(s, {text()})));",
            f"E(SIGN({rng.choice(['strncmp', 'strncasecmp'])}(s, {text()}, {n}))); E(SIGN(memcmp(s, s + 1, {n})));",
            f"{{ char *at = {search}; E(at ? at - s : -1); }}",
            f"E({rng.choice(['strspn', 'strcspn'])}(s, {text()})); E(strnlen(s, {n}));",
            f"{{ char *d = {rng.choice(['strdup(s)', f'strndup(s, {n})'])}; E(strlen(d)); E(*d); free(d); }}",
            f"E({rng.choice(['atoi', 'atol', 'atoll'])}({text()}));",
            f"E(!is{rng.choice(_CLASSES.split())}({byte})); E({rng.choice(['tolower', 'toupper'])}({byte}));",
            f"E({rng.choice(['abs', 'labs', 'llabs'])}((short){e(1)}));",
            f"E({rng.choice(['htons', 'ntohs', 'htonl', 'ntohl', '__builtin_bswap64'])}({e(1)}));",
            f"errno = (short){e(1)}; E(errno); E(CHAR_MIN); E(LONG_MAX); E(SIZE_MAX);",
        ]
        show = "E(strlen(s)); for (char *p = s; *p; p += p[1] ? 2 : 1) E(*p);"
        return f"{{ char s[128] = {text()};\n" + "\n".join([*rng.sample(uses, 4), show]) + " }"

    def memory(self) -> str:
        """`a` points to `n` items of type `T`, and is `volatile` so that no fault is optimised away."""
        rng, e = self.rng, self.expression
        n, home = rng.randint(2, 6), rng.choice(["heap", "heap", "local", "static"])
        setup = {
            "heap": rng.choice(
                [f"T *volatile a = malloc({n} * sizeof(T));", f"T *volatile a = calloc({n}, sizeof *a);"]
            ),
            "local": f"T room[{n}], *volatile a = room;",
            "static": f"static T room[{n}]; T *volatile a = &room[0];",
        }[home]
        uses = [
            f"for (T *p = a + {n}; p > a;) E(*--p);",
            f"T *q = &a[(unsigned){e(1)} % {n}]; E(q - a); E(*q += 2); E((char *)q - (char *)a);",
            f"memmove(a + 1, a, {n - 1} * sizeof *a); E(a[1]); E(((unsigned char *)a)[sizeof(T) - 1]);",
            f"memset((char *)a + 1, {e(1)}, sizeof(T)); E(a[0]); E(1[a]);",
            "unsigned long u = (unsigned long)a; u += sizeof(T); E(*(T *)u); E((T *)(u - sizeof(T)) == a);",
            "struct { char c; T *p; } box = {1, a}; char *in = (char *)&box.p;"
            " E(*((__typeof__(box) *)(in - offsetof(__typeof__(box), p)))->p);",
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
                f"((volatile T *)a)[{n}] = 1; {end}",
                f"memset(a, 0, {n} * sizeof(T) + 1); E(*a); {end}",
                f"{end} {{ a = (T[]){{1, 2}}; }} E(*a);",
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
