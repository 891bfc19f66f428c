"""Calls of each function of the C library that has a model, on generated arguments."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Literal, NamedTuple

from invgen.ir import floats

UNTESTED = {
    **dict.fromkeys(["__sbistype", "__isctype", "__sbtolower", "__sbtoupper"], "only FreeBSD has it"),
    **dict.fromkeys(
        ["__VERIFIER_assume", "__VERIFIER_assert", "__VERIFIER_plot", "assume_abort_if_not", "assert"],
        "a convention of verifiers, which no library defines",
    ),
    "__builtin_unreachable": "a call of it is undefined",
}
_EDGES = [0, 1, -1, 9, 10, 127, 128, 255, 256, -128, 32767, 65535, 2**31 - 1, -(2**31), 2**32, 2**63 - 1]
_REALS = "0.0 -0.0 0.5 -0.5 1.0 -1.0 1.5 2.5 -2.5 3.0 0.1 1e-5 123456.789 1e15 1e30 -1e30 1e300 5e-324 inf -inf nan"
_MODIFIED = {
    "hh": "char",
    "h": "short",
    "": "int",
    "l": "long",
    "ll": "long long",
    "z": "long",
    "j": "long long",
}
_WORDS = (
    "0 7 -3 +12 007 0x1F 0x - 99999999999 -99999999999999999999 1.5 1e3 1e nan inf abc a-z ] , : % \0 \xe9"
)

Strictness = Literal["exact", "sign", "near", "free"]
"""What a run must share with the real result. C fixes only the sign of a comparison, and no last digit of `sin`."""


class Look(NamedTuple):
    value: str
    strictness: Strictness = "exact"


class Case:
    """Straight code. `AROUND(value, radius)` is that value in a run, and any near it for the checker."""

    def __init__(self, function: str, seed: int) -> None:
        self.function, self.seed, self.rng = function, seed, random.Random(f"{function} {seed}")
        self.steps: list[str | Look] = []
        self.reads = False
        self.fails = False
        """Its output goes to a full device."""
        self.replays = False
        """The system decides its first result, so the run is given that as its input."""
        watches_errno = self.rng.random() < 0.3
        self.do("errno = 0;" * watches_errno)
        MAKERS[function](self, function)
        if watches_errno:
            self.look("errno", "free" if function in _ANY_ERRNO else "exact")

    def do(self, statement: str) -> None:
        self.steps.append(statement)

    def look(self, value: str, strictness: Strictness = "exact") -> None:
        self.steps.append(Look(value, strictness))

    def variable(self, kind: str, value: str, suffix: str = "") -> str:
        name = f"v{len(self.steps)}"
        self.do(f"{kind} {name}{suffix} = {value};")
        return name

    def number(self, value: int, kind: str = "int") -> str:
        """A model may treat a constant in its own way."""
        if self.rng.random() < 0.4:
            return f"({kind}){value}LL"
        return self.variable(kind, f"AROUND({value}LL, {self.rng.choice([0, 2]) * (abs(value) < 2**62)})")

    def integer(self, kind: str) -> str:
        rng = self.rng
        return self.number(
            rng.choice([rng.choice(_EDGES), rng.randint(-(2**40), 2**40), rng.randint(-99, 999)]), kind
        )

    def size(self, most: int) -> str:
        return self.number(self.rng.randint(0, most), "size_t")

    def real(self, kind: str = "double") -> str:
        rng, size = self.rng, 8 if kind == "double" else 4
        value = rng.choice([float(rng.choice(_REALS.split())), rng.uniform(-2, 2), rng.uniform(-200, 200)])
        bits = floats.to_bits(value, size)
        if abs(value) < 1e31 and rng.random() < 0.5:
            return f"({floats.from_bits(bits, size).hex()}{'f' * (size == 4)})"
        return self.variable(f"union {{ unsigned long long bits; {kind} real; }}", f"{{{bits}ULL}}") + ".real"

    def text(self, value: str | None = None) -> str:
        """At most 6 characters, unless they are given."""
        if value is None:
            value = "".join(self.rng.choices("aaabbAB1 :\xe9", k=self.rng.randint(0, 6)))
        return quoted(value) if self.rng.random() < 0.5 else self.variable("char", quoted(value), "[]")

    def buffer(self, size: int, start: str = "") -> str:
        return self.variable("char", quoted((start + "\0").ljust(size, "#")), f"[{size}]")

    def show(self, buffer: str, size: int) -> None:
        self.steps += [Look(f"((unsigned char *){buffer})[{index}]") for index in range(size)]

    def place(self, pointer: str, base: str) -> None:
        found = self.variable("const char *", pointer)
        self.look(f"{found} ? {found} - {base} : -1")


def quoted(text: str) -> str:
    return '"' + "".join(c if " " <= c <= "~" and c not in '"\\?' else f"\\{ord(c):03o}" for c in text) + '"'


Maker = Callable[[Case, str], None]
MAKERS: dict[str, Maker] = {}
_MATH = [name + suffix for name in floats.FUNCTIONS for suffix in ("", "f")]
_ANY_ERRNO = {*_MATH, "atoi", "atol", "atoll", "perror"}
"""A run leaves `errno` as it was where these may change it: after a number out of range, or on some streams."""


def makes(names: str) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        MAKERS.update(dict.fromkeys(names.split(), maker))
        return maker

    return register


# Numbers


@makes("isupper islower isalpha isdigit isspace isprint isgraph isblank iscntrl ispunct isalnum isxdigit")
def _classes(c: Case, name: str) -> None:
    for value in (c.rng.randint(-128, 255), *(c.rng.randint(0, 127) for _ in range(5))):
        c.look(f"({name})({c.number(value)})")


@makes("tolower toupper isascii toascii")
def _conversions(c: Case, name: str) -> None:
    _classes(c, name)
    c.look(f"({name})({c.number(c.rng.choice([-129, -128, -2, -1, 256, 1000]))})")


@makes("htons ntohs htonl ntohl __builtin_bswap16 __builtin_bswap32 __builtin_bswap64")
def _swaps(c: Case, name: str) -> None:
    c.look(f"{name}({c.integer('long long')})")


@makes("abs labs llabs")
def _absolute(c: Case, name: str) -> None:
    most = 2**63 - 1 if name == "llabs" else 2**31 - 1
    c.look(f"{name}({c.number(c.rng.choice([most, -most, c.rng.randint(-9, 9)]), 'long long')})")


@makes("atoi atol atoll")
def _parsing(c: Case, name: str) -> None:
    start = c.rng.choice(["", " ", "\t\n\v\f\r", "\x1c", "\xa0"]) + c.rng.choice(
        ["", "", "-", "+", "+-", "00"]
    )
    c.look(
        f"{name}({c.text(start + str(c.rng.randrange(10 ** c.rng.randint(1, 22))) + c.rng.choice(' x.'))})"
    )


@makes(" ".join(_MATH))
def _math(c: Case, name: str) -> None:
    kind, plain = ("double", name) if name in floats.FUNCTIONS else ("float", name[:-1])
    args = ", ".join(c.real(kind) for _ in range(floats.FUNCTIONS[plain][0]))
    bits = "long long" if kind == "double" else "int"
    result = c.variable(f"union {{ {kind} real; {bits} bits; }}", f"{{{name}({args})}}")
    c.look(f"{result}.bits", "near")


@makes("__builtin_expect __builtin_prefetch __errno_location")
def _hints(c: Case, name: str) -> None:
    c.do(f"__builtin_prefetch((char *)0 + {c.size(9)}); *__errno_location() = {c.rng.randint(0, 99)};")
    c.look(f"__builtin_expect({c.integer('long')}, 1)")
    c.look("errno")


# The system


@makes("rand random clock getpid time")
def _inputs(c: Case, name: str) -> None:
    c.replays, now = True, c.variable("time_t", "0")
    c.look(f"{name}({c.rng.choice(['0', f'&{now}']) * (name == 'time')})")
    c.look(now)


@makes("srand srandom")
def _seeds(c: Case, name: str) -> None:
    c.do(f"{name}({c.integer('unsigned')});")
    _inputs(c, name[1:])


@makes("sleep usleep")
def _pauses(c: Case, name: str) -> None:
    c.look(f"{name}({c.size(9 * (name == 'usleep'))})")


@makes("exit _exit _Exit quick_exit abort __builtin_trap")
def _endings(c: Case, name: str) -> None:
    c.look("1")
    c.do(f"{name}({c.size(9) * ('xit' in name)});")
    c.look("2")


@makes("malloc calloc realloc reallocarray free")
def _allocation(c: Case, name: str) -> None:
    rng, huge = c.rng, c.rng.choice(["SIZE_MAX", "SIZE_MAX / 2 + 1"])
    old = c.variable("char *", rng.choice(["0", 'strdup("abcde")']))
    count, size = rng.randint(1, 3), rng.randint(1, 4)
    args = [c.number(count, "size_t"), c.number(size, "size_t")]
    if fails := rng.random() < 0.3:
        args[rng.randrange(2)] = huge
    args = args if name in ("calloc", "reallocarray") else [huge if fails else " * ".join(args)]
    new = c.variable(
        "char *", f"{name.replace('free', 'malloc')}({', '.join([old] * (name[:2] == 're') + args)})"
    )
    c.look(f"!{new}")
    if not fails and name == "calloc":
        c.show(new, count * size)
    elif not fails and name[:2] == "re":
        for index in range(min(count * size, 6)):
            c.look(f"{old} ? {new}[{index}] : 0")
    c.do(f"free({new});" + f" free({old});" * (fails or name[:2] != "re"))


# Strings


def _checked(name: str) -> tuple[str, str, str]:
    """The plain name of a checking form, how it is called, and its last argument."""
    plain = name.removeprefix("__").removesuffix("_chk")
    return (name, name, "") if plain == name else (plain, f"__builtin_{name}", ", 14")


@makes("memcpy memmove mempcpy bcopy memset bzero explicit_bzero")
@makes("__memcpy_chk __memmove_chk __mempcpy_chk __memset_chk")
def _blocks(c: Case, name: str) -> None:
    name, callee, last = _checked(name)
    target, size = c.buffer(12, "abcdefgh"), c.size(6)
    source = f"{target} + {c.rng.randint(0, 6)}" if name in ("memmove", "bcopy") else c.text("AB\0\xe9DE")
    middle = [] if "zero" in name else [c.integer("int") if name == "memset" else source]
    args = [f"{target} + 3", *middle][:: -1 if name == "bcopy" else 1]
    call = f"{callee}({', '.join(args)}, {size}{last})"
    c.place(call, target) if name.startswith("mem") else c.do(f"{call};")
    c.show(target, 12)


@makes("strcpy stpcpy strcat strncpy strncat")
@makes("__strcpy_chk __stpcpy_chk __strcat_chk __strncpy_chk __strncat_chk")
def _copies(c: Case, name: str) -> None:
    name, callee, last = _checked(name)
    target = c.buffer(14, "xyz"[: c.rng.randint(0, 3)])
    c.place(f"{callee}({target}, {c.text()}{f', {c.size(9)}' * ('n' in name)}{last})", target)
    c.show(target, 14)


@makes("strdup strndup")
def _duplicates(c: Case, name: str) -> None:
    copy = c.variable("char *", f"{name}({c.text()}{f', {c.size(9)}' * ('n' in name)})")
    c.look(f"strlen({copy})")
    c.look(f"{copy}[strlen({copy}) / 2]")
    c.do(f"free({copy});")


@makes("strcmp strcoll strcasecmp strncmp strncasecmp memcmp bcmp")
def _comparisons(c: Case, name: str) -> None:
    start, counts = "".join(c.rng.choices("aA_\0", k=c.rng.randint(0, 3))), name[3] == "n" or name[0] != "s"
    a, b = (c.text(start + "".join(c.rng.choices("aAbB_\0\xe9\xc9", k=3))) for _ in range(2))
    call = f"{name}({a}, {b}{f', {c.size(len(start) + 4)}' * counts})"
    c.look("!" * (name == "bcmp") + call, "sign")


@makes("strlen strnlen strspn strcspn")
def _lengths(c: Case, name: str) -> None:
    c.look(
        f"{name}({c.text()}{'' if name == 'strlen' else ', ' + (c.size(9) if name == 'strnlen' else c.text())})"
    )


@makes("strchr strrchr index rindex memchr strstr strpbrk")
def _searches(c: Case, name: str) -> None:
    text = c.variable("const char *", c.text("ab\0a\xe9:" if name == "memchr" else None))
    if name in ("strstr", "strpbrk"):
        wanted = c.text("".join(c.rng.choices("aab\xe9", k=c.rng.randint(0, 2))))
    else:
        wanted = c.number(c.rng.choice([0, 97, 98, 58, 0xE9, -23, 97 + 256, 256]))
    c.place(f"{name}({text}, {wanted}{f', {c.size(7)}' * (name == 'memchr')})", text)


# Output


def _conversion(c: Case) -> tuple[str, list[str]]:
    rng, letter = c.rng, c.rng.choice("dddiuoxXcssfFeEgG")
    allowed = "-" if letter in "cs" else "-+ 0'" if letter in "diu" else "-+ 0#"
    flags = "".join(rng.sample(allowed, rng.choice([0, 0, 1, 1, 2, 3]) % (len(allowed) + 1)))
    width = rng.choice(["", "", "1", "6", "12", "*"])
    precision = "" if letter == "c" else rng.choice(["", "", ".", ".0", ".1", ".4", ".17", ".*"])
    args = [c.number(rng.randint(-9, 9)) for part in (width, precision) if "*" in part]
    modifier = rng.choice(list(_MODIFIED)) if letter in "diuoxX" else ""
    kind = _MODIFIED[modifier].replace("char", "int")
    args.append(c.text() if letter == "s" else c.real() if letter in "fFeEgG" else c.integer(kind))
    return f"%{flags}{width}{precision}{modifier}{letter}", args


def _formatted(c: Case) -> str:
    parts = [_conversion(c) for _ in range(c.rng.randint(1, 2))]
    text = "".join(c.rng.choice(["", "", "%%", "a "]) + text for text, _ in parts) + "\n" * c.fails
    return ", ".join([quoted(text), *(arg for _, args in parts for arg in args)])


@makes("sprintf snprintf __sprintf_chk __snprintf_chk")
def _into_memory(c: Case, name: str) -> None:
    target = c.variable("char", '"########"', "[700]")
    room = [c.size(24)] * ("sn" in name) + ["1", "700"] * ("chk" in name)
    c.look(f"{name}({', '.join([target, *room, _formatted(c)])})")
    c.show(target, 24)


@makes("printf fprintf __printf_chk __fprintf_chk puts fputs putchar fputc fwrite fflush")
def _output(c: Case, name: str) -> None:
    c.replays, c.fails = True, c.rng.random() < 0.3
    if "printf" in name:
        args = ["stdout"] * ("fp" in name) + ["1"] * ("chk" in name) + [_formatted(c)]
    elif name == "fflush":
        c.fails, args = False, [c.rng.choice(["0", "stdout", "stderr"])]
    elif name == "fwrite":
        args = [c.text("abcdefghi"), c.size(3), c.size(3), "stdout"]
    else:
        args = [c.text("abc"[: c.rng.randint(c.fails, 3)]) if "puts" in name else c.integer("int")]
        args += ["stdout"] * (name[0] == "f")
    c.look(f"{name}({', '.join(args)})")


@makes("perror")
def _complaint(c: Case, name: str) -> None:
    c.do(f"perror({c.rng.choice(['0', c.text()])});")
    c.look("1")


# Input


def _scanned(c: Case, name: str) -> None:
    rng, text, targets = c.rng, "", []
    for _ in range(rng.randint(1, 3)):
        text += rng.choice(["", "", "", " ", ",", ":", "%%", "a", "\n"])
        letter = rng.choice([*"dddiuoxsscccf", "lf", "[a-c]", "[^\n]", "[]0-9-]", "[^, ]", "[ a]"])
        modifier = rng.choice(list(_MODIFIED)) if letter in "diuox" else ""
        width = rng.choice(["1", "2", "5"] + [""] * 4 * (letter[0] not in "s["))
        is_dropped = rng.random() < 0.15
        text += f"%{'*' * is_dropped}{width}{modifier}{letter}"
        kind = {"f": "float", "lf": "double"}.get(letter, _MODIFIED[modifier])
        if not is_dropped and letter[0] in "cs[":
            targets.append((c.buffer(6), "", 6))
        elif not is_dropped:
            targets.append((c.variable(f"union {{ long long bits; {kind} field; }}", "{77}"), ".field", 0))
    text += rng.choice(["", "", "", " ", ":"])
    args = ["stdin"] * (name == "fscanf") + [
        quoted(text),
        *("&" * (not n) + v + end for v, end, n in targets),
    ]
    c.look(f"{name}({', '.join(args)})")
    for target, _, size in targets:
        c.show(target, size) if size else c.look(f"{target}.bits")


@makes("scanf fscanf fgets getchar fgetc")
def _input(c: Case, name: str) -> None:
    """Each read leaves the stream in a state that the next one shows."""
    c.reads = True
    for function in c.rng.sample([name, *c.rng.choices([name, "scanf", "fgets", "getchar"], k=2)], 3):
        if "scanf" in function:
            _scanned(c, function)
        elif function == "fgets":
            line = c.buffer(6)
            c.place(f"fgets({line}, {c.number(c.rng.randint(2, 6))}, stdin)", line)
            c.show(line, 6)
        else:
            c.look("getchar()" if function == "getchar" else "fgetc(stdin)")


def any_input(rng: random.Random) -> bytes:
    words = rng.choices(_WORDS.split(), k=rng.randint(0, 8))
    return "".join(word + rng.choice(["", " ", " ", "\n", ","]) for word in words).encode("latin-1")
