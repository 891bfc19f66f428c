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
    **dict.fromkeys(["strlcpy", "strlcat"], "glibc has it only since 2.38"),
    **dict.fromkeys(["openlog", "syslog", "vsyslog"], "it writes to the system's log"),
    "atexit": "a handler runs only in a whole program",
    "gets": "no block is large enough for a proof",
    "__builtin_unreachable": "a call of it is undefined",
}
_EDGES = [0, 1, -1, 9, 10, 127, 128, 255, 256, -128, 32767, 65535, 2**31 - 1, -(2**31), 2**32, 2**63 - 1]
_REALS = "0.0 -0.0 0.5 -0.5 1.0 -1.0 1.5 2.5 -2.5 3.0 0.1 1e-5 123456.789 1e15 1e30 -1e30 1e300 5e-324 inf -inf nan"
MODIFIED = {
    "hh": "char",
    "h": "short",
    "": "int",
    "l": "long",
    "ll": "long long",
    "z": "long",
    "j": "long long",
}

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
            self.look("errno", "free" if function in _ANY_ERRNO or self.reads else "exact")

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
_ANY_ERRNO = {*_MATH, "perror", "warn", "warnx", "ldexp", "ldexpf"}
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


@makes("abs labs llabs imaxabs")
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


@makes("strtol strtoul strtoll strtoull strtoimax strtoumax")
def _integers(c: Case, name: str) -> None:
    rng, edge = c.rng, 2 ** c.rng.choice([31, 32, 63, 64]) + c.rng.randint(-1, 1)
    digits = rng.choice([str(edge), hex(edge), "0x", "0X1fg", "0779", "zZ9", "", "101", "00x1", "1_0"])
    text = c.variable("const char *", c.text(rng.choice(["", " \t", "-", " +", "- "]) + digits))
    end = c.variable("char *", "0")
    c.look(
        f"{name}({text}, {rng.choice(['0', '&' + end, '&' + end])}, {rng.choice([0, 0, 2, 8, 10, 10, 16, 36])})"
    )
    c.place(end, text)


@makes("strtod strtof atof")
def _reals(c: Case, name: str) -> None:
    rng, kind = c.rng, "float" if name == "strtof" else "double"
    odd = "1e 1e+ .5 5. . 0x 0x.8p1 0x1p 0x1p-1074 INFINITY infin nan NaN() 1e999 1e-999 1e39 3e-320 1e-45 16777217"
    digits = rng.choice([*odd.split(), *(f"{rng.random():.25f}e{rng.randint(-40, 40)}" for _ in range(9))])
    text = c.variable(
        "const char *", c.text(rng.choice(["", " ", "-", "+"]) + digits + rng.choice(["", "x"]))
    )
    end = c.variable("char *", "0")
    _bits(c, kind, f"{name}({text}{f', &{end}' * (name != 'atof')})", "exact")
    c.place(end, text)


def _bits(c: Case, kind: str, call: str, strictness: Strictness) -> None:
    bits = "long long" if kind == "double" else "int"
    c.look(c.variable(f"union {{ {kind} real; {bits} bits; }}", f"{{{call}}}") + ".bits", strictness)


@makes("__builtin_inf __builtin_inff nan nanf")
def _constants(c: Case, name: str) -> None:
    _bits(
        c,
        "float" if name in ("__builtin_inff", "nanf") else "double",
        f"{name}({quoted('') * ('nan' in name)})",
        "exact",
    )


@makes("isnan isinf signbit __builtin_isfinite __builtin_isgreater __builtin_isgreaterequal __builtin_isless")
@makes("__builtin_islessequal __builtin_islessgreater __builtin_isunordered")
def _classes_of_reals(c: Case, name: str) -> None:
    count = 1 if name in ("isnan", "isinf", "signbit", "__builtin_isfinite") else 2
    args = ", ".join(c.real(c.rng.choice(["float", "double"])) for _ in range(count))
    c.look(f"{name}({args})", "sign" if name != "signbit" else "free")
    c.look(f"!{name}({args})")


@makes("lround lroundf llround llroundf lrint lrintf llrint llrintf")
def _rounding(c: Case, name: str) -> None:
    c.look(f"{name}({c.rng.randint(-99, 99) / 4})")


@makes("ldexp ldexpf frexp frexpf modf modff")
def _parts_of_reals(c: Case, name: str) -> None:
    kind = "float" if name in ("ldexpf", "frexpf", "modff") else "double"
    part = c.variable(kind if "modf" in name else "int", str(c.rng.choice([0, 3, -7, 200, 2000, -1070])))
    value = c.variable(kind, c.real(kind))
    c.do(f"if ({value} != {value}) {value} = 1;")
    _bits(c, kind, f"{name}({value}, {'&' * ('ldexp' not in name)}{part})", "exact")
    _bits(c, kind, part, "exact")


@makes(" ".join(_MATH))
def _math(c: Case, name: str) -> None:
    kind, plain = ("double", name) if name in floats.FUNCTIONS else ("float", name[:-1])
    args = ", ".join(c.real(kind) for _ in range(floats.FUNCTIONS[plain][0]))
    _bits(c, kind, f"{name}({args})", "near")


@makes("__builtin_expect __builtin_prefetch __errno_location")
def _hints(c: Case, name: str) -> None:
    c.do(f"__builtin_prefetch((char *)0 + {c.size(9)}); *__errno_location() = {c.rng.randint(0, 99)};")
    c.look(f"__builtin_expect({c.integer('long')}, 1)")
    c.look("errno")


# The system


@makes("rand random lrand48 clock getpid time")
def _inputs(c: Case, name: str) -> None:
    c.replays, now = True, c.variable("time_t", "0")
    c.look(f"{name}({c.rng.choice(['0', f'&{now}']) * (name == 'time')})")
    c.look(now)


@makes("gettimeofday clock_gettime umask")
def _surroundings(c: Case, name: str) -> None:
    now = c.variable("struct timespec" if name == "clock_gettime" else "struct timeval", "{0}")
    args = {"gettimeofday": f"&{now}, 0", "clock_gettime": f"CLOCK_MONOTONIC, &{now}", "umask": "0"}
    c.look(f"{name}({args[name]})", "free" if name == "umask" else "exact")
    c.look(f"{now}.tv_sec", "free")


@makes("getenv secure_getenv strerror")
def _borrowed(c: Case, name: str) -> None:
    c.reads = "env" in name
    text = c.variable("const char *", f'{name}("A_NAME")' if c.reads else f"{name}({c.size(140)})")
    c.look(f"{text} ? strlen({text}) : -1")
    c.look(f'{text} == {name}("A_NAME")' if c.reads else f"*{text}")


@makes("srand srandom srand48")
def _seeds(c: Case, name: str) -> None:
    c.do(f"{name}({c.integer('unsigned')});")
    _inputs(c, "l" * ("48" in name) + name[1:])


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
    if name == "realloc" and not fails:
        c.look(f"!({new} = realloc({new}, {c.size(1)}))")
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


@makes("strcpy stpcpy strcat strncpy stpncpy strncat")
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


@makes("strtok strtok_r strsep")
def _tokens(c: Case, name: str) -> None:
    text = c.buffer(8, "".join(c.rng.choices("ab,,:", k=c.rng.randint(0, 7))))
    rest = c.variable("char *", text)
    for index in range(3):
        first, members = "0" if index else text, quoted(c.rng.choice([",", ",:", ""]))
        args = {"strtok": f"{first}, {members}", "strtok_r": f"{first}, {members}, &{rest}"}
        c.place(f"{name}({args.get(name, f'&{rest}, {members}')})", text)
    c.place(rest, text)
    c.show(text, 8)


@makes("qsort bsearch")
def _sorting(c: Case, name: str) -> None:
    """The comparator takes neighbours for equal, so the order of equal items shows."""
    count, size = c.rng.randint(0, 6), c.rng.randint(1, 2)
    letters = c.rng.choices("abcdefghijkl", k=12)
    items = c.buffer(13, "".join(sorted(letters) if name == "bsearch" else letters))
    args = f"{items}, {c.number(count, 'size_t') if count < 5 else count}, {size}, ascending"
    if name == "bsearch":
        c.place(f"bsearch({quoted(c.rng.choice('aeiq'))}, {args})", items)
    else:
        c.do(f"qsort({args});")
    c.show(items, 13)


@makes("strchr strrchr strchrnul index rindex memchr memrchr strstr strcasestr strpbrk")
def _searches(c: Case, name: str) -> None:
    text = c.variable("const char *", c.text("ab\0a\xe9:" if "mem" in name else None))
    if name in ("strstr", "strcasestr", "strpbrk"):
        wanted = c.text("".join(c.rng.choices("aab\xe9", k=c.rng.randint(0, 2))))
    else:
        wanted = c.number(c.rng.choice([0, 97, 98, 58, 0xE9, -23, 97 + 256, 256]))
    c.place(f"{name}({text}, {wanted}{f', {c.size(7)}' * ('mem' in name)})", text)


# Output


def _conversion(c: Case) -> tuple[str, list[str]]:
    rng, letter = c.rng, c.rng.choice("dddiuoxXcssfFeEgG")
    allowed = "-" if letter in "cs" else "-+ 0'" if letter in "diu" else "-+ 0#"
    flags = "".join(rng.sample(allowed, rng.choice([0, 0, 1, 1, 2, 3]) % (len(allowed) + 1)))
    width = rng.choice(["", "", "1", "6", "12", "*"])
    precision = "" if letter == "c" else rng.choice(["", "", ".", ".0", ".1", ".4", ".17", ".*"])
    precision = ".1" if letter == "s" and precision in (".", ".0") else precision
    args = [c.number(rng.randint(-9, 9)) for part in (width, precision) if "*" in part]
    modifier = rng.choice(list(MODIFIED)) if letter in "diuoxX" else ""
    kind = MODIFIED[modifier].replace("char", "int")
    args.append(c.text() if letter == "s" else c.real() if letter in "fFeEgG" else c.integer(kind))
    return f"%{flags}{width}{precision}{modifier}{letter}", args


def formatted(c: Case) -> str:
    parts = [_conversion(c) for _ in range(c.rng.randint(1, 2))]
    text = "".join(c.rng.choice(["", "", "%%", "a "]) + text for text, _ in parts) + "\n" * c.fails
    return ", ".join([quoted(text), *(arg for _, args in parts for arg in args)])


@makes("sprintf snprintf __sprintf_chk __snprintf_chk")
def _into_memory(c: Case, name: str) -> None:
    target = c.variable("char", '"########"', "[700]")
    room = [c.size(24)] * ("sn" in name) + ["1", "700"] * ("chk" in name)
    c.look(f"{name}({', '.join([target, *room, formatted(c)])})")
    c.show(target, 24)


@makes("printf fprintf __printf_chk __fprintf_chk puts fputs putchar fputc fwrite fflush")
def _output(c: Case, name: str) -> None:
    c.replays, c.fails = True, c.rng.random() < 0.3
    if "printf" in name:
        args = ["stdout"] * ("fp" in name) + ["1"] * ("chk" in name) + [formatted(c)]
    elif name == "fflush":
        c.fails, args = False, [c.rng.choice(["0", "stdout", "stderr"])]
    elif name == "fwrite":
        args = [c.text("abcdefghi"), c.size(3), c.size(3), "stdout"]
    else:
        args = [c.text("abc"[: c.rng.randint(c.fails, 3)]) if "puts" in name else c.integer("int")]
        args += ["stdout"] * (name[0] == "f")
    c.look(f"{name}({', '.join(args)})")


@makes("asprintf __asprintf_chk")
def _into_a_block(c: Case, name: str) -> None:
    text = c.variable("char *", "0")
    length = c.variable("int", f"{name}(&{text}, {'1, ' * ('chk' in name)}{formatted(c)})")
    for value in (length, f"{text}[{length} / 2]", f"{text}[{length}]"):
        c.look(value)
    c.do(f"free({text});")


@makes("vprintf vfprintf vdprintf vsprintf vsnprintf vasprintf")
def _through_a_list(c: Case, name: str) -> None:
    c.replays, target, text = True, c.variable("char", '"########"', "[700]"), c.variable("char *", "0")
    first = {"vprintf": "0", "vfprintf": "stdout", "vdprintf": "1", "vasprintf": f"&{text}"}.get(name, target)
    c.look(f"through_{name}({first}, {c.size(24)}, {formatted(c)})")
    c.show(target, 24)
    c.look(f"{text} ? *{text} : -1")
    c.do(f"free({text});")


@makes("dprintf __dprintf_chk")
def _into_a_descriptor(c: Case, name: str) -> None:
    c.look(f'{name}({c.rng.choice([1, 1, 99])}, {"1, " * ("chk" in name)}"%d", {c.integer("int")})')


@makes("perror warn warnx err errx")
def _complaint(c: Case, name: str) -> None:
    c.look("1")
    args = c.rng.choice(["0", c.text() if name == "perror" else formatted(c)])
    c.do(f"{name}({'1, ' * name.startswith('err')}{args});")
    c.look("2")
