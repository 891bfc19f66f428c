"""Integer expressions that are free of side effects."""

from __future__ import annotations

import random

INTEGERS = ["_Bool", "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"]
INTEGERS += ["long", "unsigned long", "long long", "unsigned long long"]
CONSTANTS = """0 1 2 3 7 -1 100 127 128 255 0x7fff 65535 017 'a' '\\xff' '\\n' 1u 2L 3ul 5LL 2147483647
    2147483648 0x80000000 4294967295u 0xffffffffffL 9223372036854775807 0x8000000000000000"""


class Expressions:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.name = f"p{seed}"
        self.top: list[str] = []
        """What stands before the program's function."""
        self.places: list[str] = []
        """The integer lvalues in scope."""
        self.functions: list[str] = []
        self.count = 0
        self.faulty = self.rng.random() < 0.5

    def fresh(self, stem: str) -> str:
        self.count += 1
        return f"{self.name}_{stem}{self.count}"

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def integer_type(self) -> str:
        return self.rng.choice(INTEGERS)

    def constant(self) -> str:
        return f"({self.rng.choice(CONSTANTS.split())})"

    def expression(self, depth: int = 3) -> str:
        if depth == 0 or self.chance(0.15):
            return self.rng.choice(self.places) if self.places and self.chance(0.75) else self.constant()
        return self.rng.choice(self.forms(self.expression(depth - 1), self.expression(depth - 1), depth))

    def forms(self, a: str, b: str, depth: int) -> list[str]:
        """What can be made of two operands."""
        pick = self.rng.choice
        real = pick(["0.5", "3.0f", "1e2"])
        return [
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
            *(f"{name}({a}, {b})" for name in self.functions),
        ]
