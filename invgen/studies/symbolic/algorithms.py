"""Generators for shortest paths and Eulerian circuits. Each graph has a second component as a decoy."""

from collections.abc import Sequence
from functools import partial
from random import Random

from invgen.studies.symbolic.problem import Problem, Task, shuffled

Link = tuple[int, int]


def _ring(nodes: Sequence[int]) -> list[Link]:
    return list(zip(nodes, [*nodes[1:], nodes[0]], strict=True))


def _both_ways(links: list[Link]) -> list[Link]:
    return links + [(b, a) for a, b in links]


def _shortest_paths(links: list[Link], start: int) -> dict[int, list[tuple[int, ...]]]:
    """All the shortest paths to each node that `start` reaches."""
    paths: dict[int, list[tuple[int, ...]]] = {}
    frontier: dict[int, list[tuple[int, ...]]] = {start: [(start,)]}
    while frontier:
        paths |= frontier
        previous, frontier = frontier, {}
        for a, b in _both_ways(links):
            if a in previous and b not in paths:
                frontier.setdefault(b, []).extend((*path, b) for path in previous[a])
    return paths


def _small_world(random: Random, nodes: list[int]) -> list[Link]:
    """A connected Watts-Strogatz graph: a ring, each link of which is rewired with probability 1/2."""
    while True:
        links = _ring(nodes)
        for index, (a, _) in enumerate(links):
            free = [b for b in nodes if b != a and (a, b) not in links and (b, a) not in links]
            if free and random.random() < 0.5:
                links[index] = a, random.choice(free)
        if len(_shortest_paths(links, nodes[0])) == len(nodes):
            return links


def _components(random: Random, scale: int) -> tuple[list[int], list[int]]:
    nodes = random.sample(range(9 * scale), 9 * scale)
    return nodes[: 5 * scale], nodes[5 * scale :]


def _problem(random: Random, links: list[Link], arguments: Link, walk: Sequence[int]) -> Problem:
    end = 1 + max(map(max, links))
    return Problem(
        end + 1, shuffled(random, [(a, 0, b) for a, b in _both_ways(links)]), 0, arguments, (*walk, end)
    )


def shortest_path(random: Random, scale: int = 1) -> Problem:
    """The only shortest path between two nodes that are not adjacent, with both its ends."""
    while True:
        main, decoy = _components(random, scale)
        links = _small_world(random, main)
        start, goal = random.sample(main, 2)
        path, *rivals = _shortest_paths(links, start)[goal]
        if not rivals and len(path) >= 3:
            return _problem(random, links + _small_world(random, decoy), (start, goal), path)


def eulerian_circuit(random: Random, scale: int = 1) -> Problem:
    """The nodes of a cycle in order, starting with two given neighbours."""
    main, decoy = _components(random, scale)
    return _problem(random, _ring(main) + _ring(decoy), (main[0], main[1]), main)


def tasks(scale: int = 1) -> dict[str, Task]:
    """The tasks on graphs of 9 times `scale` nodes."""
    generators = {"shortest-path": shortest_path, "eulerian-circuit": eulerian_circuit}
    return {
        name: Task(partial(generate, scale=scale), edge_types=1, arguments=2, sequence=True)
        for name, generate in generators.items()
    }
