"""Stories that run Rule 30 and Turing machines. The graph is the whole state of the computation."""

from dataclasses import dataclass
from itertools import product
from random import Random

from invgen.studies import splits
from invgen.studies.stories.story import Step, Story, World

STATES = tuple(f"state_{number}" for number in range(4))
SYMBOLS = ("symbol_0", "symbol_1")
_MOVES = {"L": -1, "N": 0, "R": 1}


def rule30_story(row: tuple[int, ...], steps: int) -> Story:
    world = World()
    story = []
    cells: list[str] = []
    for position, value in enumerate(row):
        cells.append(f"initial#{position}")
        world.add(cells[-1], "value", str(value))
        if position:
            world.add(cells[-2], "next", cells[-1])
        story.append(Step(("init", str(value)), world.snapshot()))
    for step in range(steps):
        cells = [f"left#{step}", *cells, f"right#{step}"]
        world.add(cells[0], "next", cells[1])
        world.add(cells[-2], "next", cells[-1])
        old = (0, 0, *row, 0, 0)
        row = tuple(old[i] ^ (old[i + 1] | old[i + 2]) for i in range(len(cells)))
        for cell, value in zip(cells, row, strict=True):
            world.put(cell, "value", str(value))
        story.append(Step(("simulate",), world.snapshot()))
    return tuple(story)


def rule30_stories(split: splits.Split, count: int, steps: int, seed: int) -> list[Story]:
    """Rows have 5 to 10 cells: the 32 rows of five are too few to share among three splits."""

    def random_row(random: Random) -> tuple[int, ...]:
        return tuple(random.choices((0, 1), k=random.randint(5, 10)))

    return [rule30_story(row, steps) for row in splits.draw(random_row, tuple, split, count, seed)]


@dataclass(frozen=True)
class Machine:
    rules: tuple[tuple[str, str, str, str, str], ...]  # state, read, write, next state, move
    state: str
    tape: tuple[str, ...]
    head: int


def random_machine(random: Random) -> Machine:
    rules = [
        (state, read, random.choice(SYMBOLS), random.choice(STATES), random.choice("LNR"))
        for state, read in product(STATES, SYMBOLS)
    ]
    random.shuffle(rules)
    return Machine(
        tuple(rules), random.choice(STATES), tuple(random.choices(SYMBOLS, k=5)), random.randrange(5)
    )


def turing_story(machine: Machine, steps: int) -> Story:
    world = World()
    story = []
    tape: dict[int, str] = {}

    def write(position: int, symbol: str) -> None:
        tape[position] = symbol
        world.put(f"cell#{position}", "value", symbol)
        for right in (position, position + 1):
            if right in tape and right - 1 in tape:
                world.add(f"cell#{right}", "left", f"cell#{right - 1}")

    for rule in machine.rules:
        state, read, symbol, following, move = rule
        world.add(state, f"{read[-1]}/{symbol[-1]}{move}", following)
        story.append(Step(("rule", *rule), world.snapshot()))
    state, head = machine.state, machine.head
    world.put("head", "state", state)
    story.append(Step(("start", state), world.snapshot()))
    for position, symbol in enumerate(machine.tape):
        write(position, symbol)
        if position == head:
            world.put("head", "cell", f"cell#{head}")
        story.append(Step(("input", symbol, *["head"] * (position == head)), world.snapshot()))
    table = {rule[:2]: rule[2:] for rule in machine.rules}
    for _ in range(steps):
        symbol, state, move = table[state, tape[head]]
        write(head, symbol)
        head += _MOVES[move]
        write(head, tape.get(head, SYMBOLS[0]))
        world.put("head", "state", state)
        world.put("head", "cell", f"cell#{head}")
        story.append(Step(("run",), world.snapshot()))
    return tuple(story)


def turing_stories(split: splits.Split, count: int, steps: int, seed: int) -> list[Story]:
    """No rule table occurs in two splits."""
    machines = splits.draw(random_machine, lambda machine: sorted(machine.rules), split, count, seed)
    return [turing_story(machine, steps) for machine in machines]
