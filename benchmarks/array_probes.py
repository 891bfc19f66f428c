"""Straight code that reads, writes and copies at offsets that depend on its inputs.

A probe keeps the bytes of one run, and fails only if everything that it read is as in that run. So it is proved only
if the checker believes something false of one of those values.
"""

from __future__ import annotations

import random

from benchmarks.pointer_programs import Program

SIZE = 48
"""Each block has at least this many bytes."""
LIMITS = {"u": 7, "v": 7, "w": 3}
WIDTHS = {"char": 1, "unsigned char": 1, "short": 2, "int": 4, "long": 8}
_START = f"""char *a = calloc({SIZE} + 8 * w, 1), *b = malloc({SIZE}), *d = calloc({SIZE}, 1);
long store[{SIZE // 8}] = {{1, 2}}; char *c = (char *)store; memset(b, 1, {SIZE});"""


class ArrayProbe:
    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.inputs = {name: rng.choice([0, 1, most, rng.randint(0, most)]) for name, most in LIMITS.items()}
        self.memory = {name: bytearray([name == "b"] * SIZE) for name in "abcd"}
        self.memory["c"][0], self.memory["c"][8] = 1, 2
        self.names = rng.sample("abcd", 2)
        self.lines: list[str] = []
        self.seen: list[str] = []

    def number(self, most: int) -> tuple[str, int]:
        """An expression that is at most this for all inputs, and its value in the run."""
        rng = self.rng
        name, scale = rng.choice("uvw"), rng.choice([1, 1, 1, 2, 4, 8])
        if rng.random() < 0.35 or scale * LIMITS[name] > most:
            value = min(most, rng.choice([0, 0, 1, 2, 4, 8, 16, rng.randint(0, most)]))
            return str(value), value
        shift = min(most - scale * LIMITS[name], rng.choice([0, 0, 1, scale, 8]))
        return f"{scale} * {name} + {shift}", scale * self.inputs[name] + shift

    def place(self, size: int) -> tuple[str, bytearray, int]:
        name, (text, at) = self.rng.choice(self.names), self.number(SIZE - size)
        return f"{name} + {text}", self.memory[name], at

    def item(self) -> tuple[str, bytearray, slice]:
        name, (kind, size) = self.rng.choice(self.names), self.rng.choice(list(WIDTHS.items()))
        text, index = self.number(SIZE // size - 1)
        return f"(({kind} *){name})[{text}]", self.memory[name], slice(size * index, size * index + size)

    def note(self, text: str, value: int) -> None:
        self.lines.append(f"long r{len(self.seen)} = {text};")
        self.seen.append(f"r{len(self.seen)} == {value}")

    def load(self) -> None:
        text, block, part = self.item()
        self.note(text, int.from_bytes(block[part], "little", signed="unsigned" not in text))

    def store(self) -> None:
        text, block, part = self.item()
        source, value = self.rng.choice([("0", 0), ("0", 0), ("5", 5), ("256", 256), self.number(100)])
        block[part] = value.to_bytes(8, "little")[: part.stop - part.start]
        self.lines.append(f"{text} = {source};")

    def fill(self) -> None:
        most, byte = self.rng.choice([1, 8, 16, 32]), self.rng.choice([0, 0, 1])
        (text, block, at), (count, size) = self.place(most), self.number(most)
        block[at : at + size] = [byte] * size
        self.lines.append(f"memset({text}, {byte}, {count});")

    def copy(self) -> None:
        most = self.rng.choice([4, 8, 16, 32])
        (target, block, at), (source, old, origin) = self.place(most), self.place(most)
        count, size = self.rng.choice([(str(most), most), self.number(most)])
        block[at : at + size] = old[origin : origin + size]
        self.lines.append(f"memmove({target}, {source}, {count});")

    def measure(self) -> None:
        """A string is measured twice, so that a stale length shows."""
        name, (last, end), (first, start) = self.rng.choice(self.names), self.number(15), self.number(8)
        for again in (False, True):
            if again:
                self.rng.choice([self.store, self.fill, self.copy])()
            self.memory[name][32 + end] = 0
            self.lines.append(f"{name}[32 + {last}] = 0;")
            self.note(f"strlen({name} + {first})", self.memory[name].index(0, start) - start)

    def grow(self) -> None:
        name = self.rng.choice("abd")
        self.lines.append(f"{name} = realloc({name}, {SIZE} + {self.number(32)[0]});")

    def program(self) -> tuple[Program, tuple[int, ...]]:
        """With the inputs for which it fails."""
        rng = self.rng
        steps = [self.load, self.store, self.store, self.fill, self.copy, self.copy, self.measure, self.grow]
        for step in (*rng.choices(steps, k=rng.randint(2, 6)), *[self.load] * 3):
            step()
        self.lines.append(f"if ({' && '.join(f'{name} == {n}' for name, n in self.inputs.items())}) {{")
        for _ in range(8):
            self.load()
        lines = [
            "int main(void) {",
            *(f"long {name} = __VERIFIER_nondet_long();" for name in LIMITS),
            *(f"if ({name} < 0 || {name} > {most}) return 0;" for name, most in LIMITS.items()),
            _START,
            *self.lines,
            f"if ({' && '.join(self.seen)}) reach_error(); }}",
            "free(a); free(b); free(d); return 0; }\n",
        ]
        return Program(("\n".join(lines),)), tuple(self.inputs.values())
