"""The three families of formulas that the network is trained and tested on, as text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from random import Random


def _formula(exists: list[str], parts: list[str]) -> str:
    return (f"exists {', '.join(exists)}. " if exists else "") + " * ".join(parts)


def _rooted(x: str, kind: str, body: str = "", tag: str = "") -> tuple[list[str], list[str]]:
    """A non-empty structure at `x`: `tree`, `ring`, `panhandle`, or the name at which a list ends."""
    body = body and ", " + body
    if kind == "tree":
        return [], [f"{x} != NULL", f"tree({x}{body})"]
    if kind not in ("ring", "panhandle"):
        return [], [f"{x} != {kind}", f"ls({x}, {kind}{body})"]
    at, following = (x if kind == "ring" else f"p{tag}{x}"), f"n{tag}{x}"
    ring = [f"{at} |-> {{next: {following}}}", f"ls({following}, {at})"]
    return (
        ([following], ring)
        if kind == "ring"
        else ([at, following], [f"{x} != {at}", f"ls({x}, {at})", *ring])
    )


def paper() -> Iterator[str]:
    """Li et al.: each of three variables is NULL, or the root of a list, a panhandle or a tree."""
    names = "xyz"
    for choice in product(["none", "tree", "panhandle", "NULL", *names], repeat=3):
        kinds = dict(zip(names, choice, strict=True))
        if set(choice) == {"none"} or any(kinds.get(kind) == "none" for kind in choice):
            continue  # A list that ends at a NULL variable is the list that ends at NULL.
        exists, parts = [], []
        for x, kind in kinds.items():
            more, atoms = (
                ([], [f"{x} == NULL"]) if kind == "none" else _rooted(x, "ring" if kind == x else kind)
            )
            exists += more
            parts += atoms
        yield _formula(exists, parts)


def nested() -> Iterator[str]:
    """Two variables, each NULL or a list or tree whose cells own structures, up to three levels deep."""

    def bodies(depth: int) -> Iterator[str]:
        t = f"t{depth}"
        for kind in ("NULL", "tree", "ring", "panhandle"):
            yield f"\\{t}. " + _formula(*_rooted(t, kind))
        for kind, body in product(("NULL", "tree"), bodies(depth - 1) if depth > 1 else ()):
            yield f"\\{t}. " + _formula(*_rooted(t, kind, body))

    options = list(product(("NULL", "tree"), bodies(2)))
    for first, second in product(options, [None, *options]):
        other = _rooted("y", *second)[1] if second else ["y == NULL"]
        yield _formula([], _rooted("x", *first)[1] + other)


def programs(rng: Random, count: int) -> Iterator[str]:
    """Heaps as loops leave them: cursors, empty segments, headers, rings, holes, shared tails, loose ends."""
    seen: set[str] = set()
    while len(seen) < count:
        text = _Sketch(rng).text()
        if text not in seen:
            seen.add(text)
            yield text


class _Sketch:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.exists: list[str] = []
        self.parts: list[str] = []
        self.variables = 0
        self.joins: list[str] = []

    def text(self) -> str:
        for _ in range(self.rng.choice((1, 1, 2, 2, 3))):
            self.structure(self.variable(), 0)
        if self.chance(0.1):
            root = self.existential()
            self.parts.append(f"{root} != NULL")
            self.structure(root, 0)
        if self.chance(0.15):
            self.parts.append(f"{self.variable()} == NULL")
        return _formula(self.exists, self.parts)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def variable(self) -> str:
        self.variables += 1
        return f"v{self.variables}"

    def existential(self) -> str:
        self.exists.append(f"e{len(self.exists)}")
        return self.exists[-1]

    def structure(self, root: str, depth: int, cursor: bool = False) -> None:
        """With `cursor`, some variable points into it."""
        kind = self.rng.choices(("list", "tree", "record"), (6, 2.5, 1.5 if depth < 2 and not cursor else 0))[
            0
        ]
        if kind == "list":
            self.chain(root, depth, cursor)
        elif kind == "tree":
            self.tree(root, depth, self.rng.choice((1, 1, 2) if cursor else (0, 1, 1, 2)))
        else:
            self.cell(root, {}, depth, payload=self.chance(0.8))

    def cell(self, at: str, links: dict[str, str], depth: int, payload: bool, cursor: bool = False) -> None:
        if payload:
            links = {**links, "val": self.existential()}
            self.structure(links["val"], depth + 1, cursor)
        fields = ", ".join(f"{name}: {value}" for name, value in links.items()) or "val: NULL"
        self.parts.append(f"{at} |-> {{{fields}}}")

    def segment(self, predicate: str, start: str, end: str) -> None:
        if self.chance(0.35):
            self.parts.append(f"{start} != {end}")
        self.parts.append(
            f"tree({start})" if predicate == "tree" and end == "NULL" else f"{predicate}({start}, {end})"
        )

    def chain(self, head: str, depth: int, cursor: bool) -> None:
        rng = self.rng
        stops, owners = [head], set()
        for _ in range(rng.choice((1, 1, 2) if cursor else (0, 0, 1, 1, 1, 2, 2, 3))):
            unnamed = not cursor and depth < 2 and self.chance(0.1)
            stops.append(self.existential() if unnamed else self.variable())
            owners.update(stops[-1:] * unnamed)
        ending = rng.choices(
            ("null", "outside", "loose", "ring", "join"), (10, 2.5, 1, 2.5, 1.2 * (depth == 0))
        )[0]
        end = {"outside": self.variable, "loose": self.existential, "ring": lambda: head}.get(
            ending, lambda: "NULL"
        )()
        if ending == "join":
            end = rng.choice(self.joins) if self.joins and self.chance(0.5) else self.shared_tail()
        if ending == "loose":
            self.parts.append(f"{stops[-1]} != {end}")
        for at, following in zip(stops, [*stops[1:], end], strict=True):
            if at in owners or self.chance(0.25) or (ending == "ring" and at == head):
                link = following if self.chance(0.4) else self.existential()
                self.cell(
                    at, {"next": link}, depth, at in owners or (depth < 2 and self.chance(0.3)), at in owners
                )
                if link != following:
                    self.segment("ls", link, following)
            else:
                self.segment("ls", at, following)
        if depth == 0:
            self.joins += [stop for stop in stops if stop[0] == "v"]

    def shared_tail(self) -> str:
        tail = self.existential()
        self.parts += [f"ls({self.variable()}, {tail})", f"{tail} != NULL", f"ls({tail}, NULL)"]
        return tail

    def tree(self, root: str, depth: int, cursors: int) -> None:
        if cursors >= 2 and self.chance(0.4):
            fork = self.existential()
            self.segment("tree", root, fork)
            self.node(fork, depth, (1, 1))
        elif self.chance(0.3):
            self.node(root, depth, self.rng.choice(((cursors, 0), (0, cursors))))
        elif cursors:
            hole = self.variable()
            self.segment("tree", root, hole)
            self.tree(hole, depth, cursors - 1)
        else:
            self.segment("tree", root, "NULL")

    def node(self, at: str, depth: int, cursors: tuple[int, int]) -> None:
        links = {}
        for side, count in zip(("left", "right"), cursors, strict=True):
            if not count and self.chance(0.25):
                links[side] = "NULL"
            elif count and self.chance(0.5):
                links[side] = self.variable()
                self.parts.append(f"{links[side]} != NULL")
                self.tree(links[side], depth, count - 1)
            else:
                links[side] = self.existential()
                self.tree(links[side], depth, count) if count else self.segment("tree", links[side], "NULL")
        self.cell(at, links, depth, payload=depth < 2 and self.chance(0.2))
