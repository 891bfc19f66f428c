"""Random choices that are biased by what each input is used for."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import NamedTuple

from invgen import ir
from invgen.ir import facts
from invgen.layout import Scalar
from invgen.run.machine import Location


class Uses(NamedTuple):
    """How a program uses its inputs."""

    guards: dict[Location, int]
    """The inputs that only decide whether a loop goes on, each with the value that makes it."""
    coins: frozenset[Location]
    """The other inputs that are only tested against zero."""
    constants: tuple[int, ...]
    """What the program compares against, and the neighbours of those."""


def uses(program: ir.Program) -> Uses:
    guards, coins = {}, set()
    for name, function in program.functions.items():
        code = function.code
        loops = {t: pc for pc, i in enumerate(code) for t in facts.successors(i, pc) if t <= pc}
        for pc, instruction in enumerate(code):
            if not isinstance(instruction, ir.Input):
                continue
            match code[pc + 1]:
                case ir.Branch(
                    ir.Compare("==" | "!=" as op, _, ir.Reg(key), ir.Const(0)), then, otherwise
                ) if key == instruction.dst and key not in function.live[then] | function.live[otherwise]:
                    head = max((head for head, end in loops.items() if head <= pc < end), default=-1)
                    stays = [head <= target <= loops.get(head, -1) for target in (then, otherwise)]
                    if stays[0] == stays[1]:
                        coins.add((name, pc))
                    else:
                        guards[name, pc] = int(stays[0] == (op == "!="))
    near = {value + step for value in facts.constants(program) for step in (-1, 0, 1)}
    return Uses(guards, frozenset(coins), tuple(sorted(near)))


class SteadyChooser(NamedTuple):
    """Every input is as near to one value as it can be. That leads to the far end of an array."""

    value: int

    def input(self, at: Location, low: int, high: int) -> int:
        return max(low, min(high, self.value))

    def garbage(self, scalar: Scalar) -> int:
        return scalar.wrap(self.value)

    def fails(self, index: int) -> bool:
        return False


class RandomChooser:
    """The choices of one run: first those of `prefix`, then random ones.

    A loop that an input guards runs up to `size` times, and less as the run goes on, so that nested loops
    do not multiply. Every other input gets a bias of its own for the run.
    """

    def __init__(self, rng: random.Random, uses: Uses, size: int, prefix: Sequence[int] = ()) -> None:
        self._rng, self._uses, self._size = rng, uses, size
        self._prefix = list(reversed(prefix))
        self._fuel = 3 * size + 2
        self._left: dict[Location, int] = {}
        self._bias: dict[Location, float] = {}
        self._last = 0

    def input(self, at: Location, low: int, high: int) -> int:
        if self._prefix:
            value = self._prefix.pop()
        elif at in self._uses.guards:
            value = self._uses.guards[at] ^ (not self._goes_on(at))
        else:
            if at not in self._bias:
                self._bias[at] = self._rng.choice((0.5, 0.5, 0.5, 0.8, 0.8, 0.2, 0.95, 1.0))
            self._fuel -= self._rng.random() < 0.1
            value = int(self._rng.random() < (self._bias[at] if self._fuel > 0 else 0.4))
            if value and at not in self._uses.coins:
                value = self._number(low, high)
        return max(low, min(high, value))

    def _goes_on(self, at: Location) -> bool:
        rng, size = self._rng, self._size
        left = self._left.get(at)
        if left is None:  # the first time in this loop
            left = size if rng.random() < (0.3 if self._left else 0.8) else rng.randint(0, size)
        elif left < 0:  # a nested loop starts again
            left = rng.randint(0, min(size, 3) if self._fuel > 0 else 1)
        self._left[at] = left - 1
        self._fuel -= 1
        return left > 0

    def _number(self, low: int, high: int) -> int:
        rng, draw = self._rng, self._rng.random()
        if draw < 0.55:
            self._last = rng.randint(1, self._size + 2)
        elif draw < 0.8 and self._uses.constants:
            self._last = rng.choice(self._uses.constants)
        elif draw < 0.88:
            self._last = -rng.randint(1, 3)
        elif draw < 0.92:
            self._last = rng.choice((low, high, rng.randint(low, high), rng.randint(0, 300)))
        return self._last

    def garbage(self, scalar: Scalar) -> int:
        return 0 if self._rng.random() < 0.2 else scalar.wrap(self._number(scalar.low, scalar.high))

    def fails(self, index: int) -> bool:
        return False
