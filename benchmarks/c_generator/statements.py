"""Statements, and whole programs."""

from __future__ import annotations

from benchmarks.c_generator.extras import Extras


class Generator(Extras):
    def block(self, depth: int, in_loop: bool) -> str:
        with self.scope():
            lines = [self.definition(False), self.reported()] if self.chance(0.2) else []
            lines += [self.declaration(self.chance(0.2)) for _ in range(self.rng.randint(0, 2))]
            lines += [self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3))]
        return "{\n" + "\n".join(lines) + "\n}"

    def statement(self, depth: int, in_loop: bool = False) -> str:
        rng, draw = self.rng, self.rng.random()
        place, e = rng.choice(self.places), self.expression
        if depth and draw < 0.3:
            return self.control(depth - 1, in_loop)
        if draw < 0.35 and in_loop:
            return f"if ({e(1)}) {rng.choice(['break', 'continue'])};"
        if draw < 0.65:
            return rng.choice([self.memory, self.memory, self.calls, self.hiding, self.extra, self.extra])()
        if draw < 0.72 and (passable := [item for item in self.objects if item[0].is_global]):
            record, name = rng.choice(passable)
            kind, path, function = record.name, rng.choice(record.paths), self.fresh("copy")
            self.top.append(f"static {kind} {function}({kind} x, int k) {{ x.{path} += k; return x; }}")
            return f"E({function}({name}, 1).{path}); {name} = {function}({name}, {e(1)}); E({name}.{path});"
        if draw < 0.78:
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

    def _bytes(self) -> str:
        """Shows where each member lies, which for a bit-field no `offsetof` tells."""
        record, name = self.rng.choice(self.records), self.fresh("b")
        stores = " ".join(f"{name}.{path} = {self.constant()};" for path in record.paths[:12])
        return (
            f"static {record.name} {name}; {stores} for (size_t i = 0; i < sizeof {name} && i < 96; i++)"
            f" E(((unsigned char *)&{name})[i]);"
        )

    def program(self) -> str:
        self.top += [self.definition(True) for _ in range(self.rng.randint(1, 4))]
        self.top.append(self.record(True))
        self.file_scope = list(self.integers), list(self.enumerators)
        self.function()
        self.top += [self.declaration(static=True) for _ in range(2)]
        lines = [self.reported(), self._bytes()]
        lines += [self.declaration(static=False) for _ in range(2)]
        lines += [self.statement(2) for _ in range(4)]
        lines += [f"E({place});" for place in self.places]
        return "\n".join([*self.top, f"void {self.name}(void) {{", *lines, "}", ""])
