"""Generators for bAbI tasks 4, 15, 16, 18 and 19 in symbolic form. Entities are numbered at random."""

from random import Random

from invgen.studies.symbolic.problem import Edge, Problem, Task, shuffled

# North, east, south and west, so that the opposite of direction d is d ^ 2.
_OFFSETS = (1j, 1, -1j, -1)
END_OF_PATH = 4


def two_argument_relations(random: Random) -> Problem:
    """Three of six rooms in a line, joined by north or east edges. Which room lies that way from this?"""
    first, middle, last = random.sample(range(6), 3)
    edges = [(first, random.randrange(2), middle), (middle, random.randrange(2), last)]
    source, direction, target = random.choice(edges)
    if random.random() < 0.5:
        source, direction, target = target, direction ^ 2, source
    return Problem(6, shuffled(random, edges), direction, (source,), (target,))


def deduction(random: Random) -> Problem:
    """Edge 0 is `is` and edge 1 `has_fear`. Which species does this individual fear?"""
    entities = random.sample(range(8), 8)
    species_of = dict(zip(entities[:4], entities[4:], strict=True))
    fears = {kind: random.choice([other for other in entities[4:] if other != kind]) for kind in entities[4:]}
    edges = [(one, 0, kind) for one, kind in species_of.items()] + [(a, 1, b) for a, b in fears.items()]
    return Problem(8, shuffled(random, edges), 0, (entities[0],), (fears[species_of[entities[0]]],))


def induction(random: Random) -> Problem:
    """Edge 0 is `is` and edge 1 `has_color`. What colour is the individual whose colour is withheld?"""
    entities = random.sample(range(13), 13)
    asked, others, species, colours = entities[0], entities[1:5], entities[5:9], entities[9:]
    colour_of = {kind: random.choice(colours) for kind in species}
    species_of = {one: random.choice(species) for one in others}
    edges = [(one, 1, colour_of[kind]) for one, kind in species_of.items()]
    species_of[asked] = species_of[random.choice(others)]
    edges += [(one, 0, kind) for one, kind in species_of.items()]
    return Problem(13, shuffled(random, edges), 0, (asked,), (colour_of[species_of[asked]],))


def size_reasoning(random: Random) -> Problem:
    """Edges run from larger to smaller. Is the first of two objects, two edges apart, the smaller?"""
    largest_first = random.sample(range(6), 6)
    large, middle, small = sorted(random.sample(range(6), 3))
    pairs = {(large, middle), (middle, small)}
    for _ in range(random.randint(1, 5)):
        a, b = sorted(random.sample(range(6), 2))
        pairs.add((a, b))
    edges = [(largest_first[a], 0, largest_first[b]) for a, b in sorted(pairs - {(large, small)})]
    smaller = random.randrange(2)
    first, second = (small, large) if smaller else (large, small)
    return Problem(6, shuffled(random, edges), 0, (largest_first[first], largest_first[second]), (smaller,))


def path_finding(random: Random) -> Problem:
    """Five rooms on a grid: a path of two moves and two decoys. Each edge is stated from either end."""
    rooms = random.sample(range(5), 5)
    places: list[complex] = [0]
    edges: list[Edge] = []
    moves = []
    while len(places) < 5:
        origin = len(places) - 1 if len(places) < 3 else random.randrange(len(places))
        direction = random.randrange(4)
        if places[origin] + _OFFSETS[direction] not in places:
            a, b = rooms[origin], rooms[len(places)]
            edges.append(random.choice([(a, direction, b), (b, direction ^ 2, a)]))
            places.append(places[origin] + _OFFSETS[direction])
            moves.append(direction)
    return Problem(5, shuffled(random, edges), 0, (rooms[0], rooms[2]), (*moves[:2], END_OF_PATH))


TASKS = {
    "4": Task(two_argument_relations, edge_types=2, questions=4),
    "15": Task(deduction, edge_types=2),
    "16": Task(induction, edge_types=2),
    "18": Task(size_reasoning, edge_types=1, arguments=2, classes=2),
    "19": Task(path_finding, edge_types=4, arguments=2, classes=5, sequence=True),
}
