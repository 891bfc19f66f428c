"""C's integers for VeriFast, where an overflow is an error. Here it wraps, as it does for the checker."""

from __future__ import annotations

from invgen.export.proof.printer import indented
from invgen.layout import Scalar

_TYPES = {1: "char", 2: "short", 4: "int", 8: "long long"}
_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "%": "rem",
    "<<": "shl", ">>": "shr", "&": "and", "|": "or", "^": "xor",
}  # fmt: skip

_PROMISES = {
    "/": "a < 0 || b <= 0 || 0 <= result && result <= a && b * result <= a && a < b * result + b",
    "%": "b <= 0 || -b < result && result < b && (a < 0 || 0 <= result && result <= a && (b <= a || result == a))",
    "&": "(a < 0 || 0 <= result && result <= a) && (b < 0 || 0 <= result && result <= b)",
}

PARITY = """\
fixpoint int lowest_bit(int n) { return n % 2 == 0 ? 0 : 1; }
fixpoint int parity(int n) { return lowest_bit(n); }

lemma void parity_double(int n)
requires 0 <= n;
ensures lowest_bit(n + n) == 0;
{
    div_rem_nonneg_unique(n + n, 2, n, 0);
}

lemma void parity_next(int n)
requires true;
ensures lowest_bit(n) + lowest_bit(n + 1) == 1 && 0 <= lowest_bit(n) && lowest_bit(n) <= 1;
{
    div_rem(n, 2);
    div_rem(n + 1, 2);
    if (n / 2 < (n + 1) / 2) {} else if (n / 2 > (n + 1) / 2) {}
    if (n % 2 < 0) {} else if (n % 2 > 0) {}
    if ((n + 1) % 2 < 0) {} else if ((n + 1) % 2 > 0) {}
}

// The neighbours go by the other name, so that it does not set itself off.
lemma_auto(parity(n)) void parity_around(int n)
requires true;
ensures parity(n) == lowest_bit(n) && lowest_bit(0) == 0 && 0 <= parity(n) && parity(n) <= 1
    && parity(n) + lowest_bit(n - 1) == 1 && parity(n) + lowest_bit(n + 1) == 1
    && parity(n) == lowest_bit(n - 2) && parity(n) == lowest_bit(n + 2);
{
    parity_double(0);
    parity_next(n - 2);
    parity_next(n - 1);
    parity_next(n);
    parity_next(n + 1);
}"""
"""VeriFast's prover knows nothing of `%`."""
PARITY_NAMES = ("lowest_bit", "parity", "parity_double", "parity_next", "parity_around")


def c_type(scalar: Scalar) -> str:
    return ("unsigned " if not scalar.signed else "") + _TYPES[scalar.size]


def literal(value: int) -> str:
    if value in (-(1 << 31), -(1 << 63)):
        return f"({literal(value + 1)} - 1)"
    return str(value) + ("" if abs(value) < 1 << 31 else "LL" if value < 1 << 63 else "ULL")


def _short(scalar: Scalar) -> str:
    return f"{'i' if scalar.signed else 'u'}{8 * scalar.size}"


def hint(op: str, scalar: Scalar, source: Scalar) -> str:
    return f"{_short(source)}_to_{_short(scalar)}" if op == "cast" else f"{_OPERATORS[op]}_{_short(scalar)}"


def _fits(op: str, scalar: Scalar, source: Scalar) -> str | None:
    """A test, which cannot itself overflow, that the exact result is of the type."""
    low, high = literal(scalar.low), literal(scalar.high)
    if op == "cast":
        bounds = [f"{low} <= a"] * (source.low < scalar.low) + [f"a <= {high}"] * (scalar.high < source.high)
        return " && ".join(bounds) or "true"
    if op == "+":
        return f"b >= 0 ? a <= {high} - b : a >= {low} - b" if scalar.signed else f"a <= {high} - b"
    if op == "-":
        return f"b >= 0 ? a >= {low} + b : a <= {high} + b" if scalar.signed else "b <= a"
    return None


def _wrapped(text: str, scalar: Scalar) -> str:
    """For a value that is at most one turn outside the type."""
    low, high = literal(scalar.low), literal(scalar.high)
    turn = literal(1 << 8 * scalar.size) if scalar.size < 8 else f"({high} + 1)"
    return f"{text} < {low} ? {text} + {turn} : {text} > {high} ? {text} - {turn} : {text}"


def operation(name: str, op: str, scalar: Scalar, source: Scalar) -> str:
    """A function whose result is exact where it promises so, and otherwise any value of its type."""
    kind, fits = c_type(scalar), _fits(op, scalar, source)
    head = f"{kind} {name}({c_type(source)} a)" if op == "cast" else f"{kind} {name}({kind} a, {kind} b)"
    exact, value = ("a", f"({kind})a") if op == "cast" else (f"a {op} b", f"(a {op} b)")
    promise = f"{exact} < {literal(scalar.low)} || {literal(scalar.high)} < {exact} || result == {exact}"
    is_narrow = op in ("+", "-") and scalar.size < 8
    is_size = op in ("+", "-") and scalar.size == 8 and not scalar.signed
    if is_narrow or is_size:
        promise = f"result == ({_wrapped(exact, scalar)})"
    contract = [
        f"//@ requires {'b != 0' if op in '/%' else 'true'};",
        f"//@ ensures {promise};",
    ]
    if op not in ("+", "-", "cast"):
        contract[1] = f"//@ ensures {promise if op == '*' else _PROMISES.get(op, 'true')};"
        return "\n".join([head + ";", *contract])
    body = [f"//@ produce_limits({operand});" for operand in ("a" if op == "cast" else "ab")]
    if is_narrow:
        body += [f"long long wide = (long long)a {op} (long long)b;", f"wide = {_wrapped('wide', scalar)};"]
        body.append(f"return ({kind})wide;")
    elif is_size:
        high = literal(scalar.high)
        wrapped = f"a - ({high} - b) - 1" if op == "+" else f"{high} - (b - a) + 1"
        body += [f"if ({fits}) {{ return {value}; }}", f"return {wrapped};"]
    else:
        body += [f"if ({fits}) {{ return {value}; }}", f"return /*@truncating@*/ {value};"]
    return "\n".join([f"static {head}", *contract, "{", *indented(body), "}"])
