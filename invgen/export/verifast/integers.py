"""C's integers for VeriFast, where an overflow is an error. Here it wraps, as it does for the checker."""

from __future__ import annotations

from invgen.layout import Scalar

_TYPES = {1: "char", 2: "short", 4: "int", 8: "long long"}
_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "%": "rem",
    "<<": "shl", ">>": "shr", "&": "and", "|": "or", "^": "xor",
}  # fmt: skip


def c_type(scalar: Scalar) -> str:
    return ("unsigned " if not scalar.signed else "signed " if scalar.size == 1 else "") + _TYPES[scalar.size]


def literal(value: int) -> str:
    if value in (-(1 << 31), -(1 << 63)):
        return f"({literal(value + 1)} - 1)"
    return str(value) + ("" if abs(value) < 1 << 31 else "LL" if value < 1 << 63 else "ULL")


def _short(scalar: Scalar) -> str:
    return f"{'i' if scalar.signed else 'u'}{8 * scalar.size}"


def hint(op: str, scalar: Scalar, source: Scalar) -> str:
    return f"{_short(source)}_to_{_short(scalar)}" if op == "cast" else f"{_OPERATORS[op]}_{_short(scalar)}"


def operation(name: str, op: str, scalar: Scalar, source: Scalar) -> str:
    """A verified function. Its result is exact where it promises so, and otherwise any of its type."""
    kind, low, high = c_type(scalar), literal(scalar.low), literal(scalar.high)
    exact = "a" if op == "cast" else f"a {op} b"
    promise = f"{exact} < {low} || {high} < {exact} || result == {exact}"
    requires, fits = "true", None
    if op == "cast":
        bounds = [f"{low} <= a"] * (source.low < scalar.low) + [f"a <= {high}"] * (scalar.high < source.high)
        fits = " && ".join(bounds) or "true"
    elif op == "+":
        fits = f"b >= 0 ? a <= {high} - b : a >= {low} - b" if scalar.signed else f"a <= {high} - b"
    elif op == "-":
        fits = f"b >= 0 ? a >= {low} + b : a <= {high} + b" if scalar.signed else "b <= a"
    elif op in ("/", "%"):
        requires, promise = "b != 0", "true"
    else:
        promise = "true"
    params = f"{c_type(source)} a" if op == "cast" else f"{kind} a, {kind} b"
    value = f"({kind})a" if op == "cast" else f"({exact})"
    body = ["//@ produce_limits(a);"] + ["//@ produce_limits(b);"] * (op != "cast")
    body += [f"if ({fits}) {{ return {value}; }}"] if fits else []
    body.append(f"return {'' if op in ('/', '%') else '/*@truncating@*/ '}{value};")
    lines = [f"static {kind} {name}({params})", f"//@ requires {requires};", f"//@ ensures {promise};"]
    return "\n".join([*lines, "{", *("    " + line for line in body), "}"])
