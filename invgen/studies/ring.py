"""How far one bit travels around a ring, under contraction and under gated propagation.

One node is given the bit and every node must report it. Each also holds a random bit of its own, which
hides a signal that has grown faint.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from random import Random

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from invgen.nn.fixed_point import FixedPoint
from invgen.nn.ggnn import NodeEncoder
from invgen.nn.graphs import Graphs
from invgen.nn.heads import NodeAnnotation
from invgen.nn.propagation import Propagation
from invgen.studies import splits
from invgen.studies.checkpoint import Progress
from invgen.studies.options import Options
from invgen.studies.report import Report, Row
from invgen.studies.training import Job, Schedule, Trainer

_REACH = 20
_WIDTH = 12
_SCHEDULE = Schedule(1000, 0.005, 16)


@dataclass(frozen=True)
class Ring:
    bit: int  # given to node 0
    noise: tuple[int, ...]  # one bit per node

    def graph(self) -> Graphs:
        size = len(self.noise)
        annotations = torch.zeros(size, 2)
        annotations[0, 0] = 2 * self.bit - 1
        annotations[:, 1] = torch.tensor(self.noise)
        return Graphs.single(annotations, [(node, 0, (node + 1) % size) for node in range(size)])


def draw_rings(reach: int, split: splits.Split, count: int, seed: int) -> list[Ring]:
    """Rings of 2 `reach` nodes, so that node d is d edges from node 0 for d up to `reach`."""

    def generate(random: Random) -> Ring:
        return Ring(random.randrange(2), tuple(random.choices((0, 1), k=2 * reach)))

    return splits.draw(generate, astuple, split, count, seed)


class Relay(nn.Module):
    """The gated network takes as many steps as the farthest node is away."""

    def __init__(self, network: str) -> None:
        super().__init__()
        if network == "GG-NN":
            self.encoder = NodeEncoder.gated(_WIDTH, 2, 1, _REACH)
        else:
            self.encoder = NodeEncoder(FixedPoint(_WIDTH, 1), _WIDTH, 2)
        self.head = NodeAnnotation(_WIDTH + 2, _WIDTH, 1)

    def states(self, rings: Sequence[Ring]) -> Tensor:
        """[rings, distance, D + L], for rings of one size."""
        reach = len(rings[0].noise) // 2
        if isinstance(self.encoder.propagation, Propagation):
            self.encoder.propagation.steps = reach
        u = self.encoder(Graphs.union([ring.graph() for ring in rings]))
        return u.view(len(rings), 2 * reach, -1)[:, : reach + 1]

    def margins(self, rings: Sequence[Ring]) -> Tensor:
        """The logit of the true bit, [rings, distance]."""
        signs = torch.tensor([[2.0 * ring.bit - 1] for ring in rings])
        return self.head(self.states(rings))[..., 0] * signs

    @torch.no_grad()
    def accuracy(self, rings: Sequence[Ring]) -> Tensor:
        """In percent, at each distance."""
        return 100 * (self.margins(rings) > 0).double().mean(0)

    @torch.no_grad()
    def signal(self, rings: Sequence[Ring]) -> Tensor:
        """At each distance, the largest change in a node's state when the bit is flipped."""
        flipped = [replace(ring, bit=1 - ring.bit) for ring in rings]
        return (self.states(rings) - self.states(flipped))[..., :_WIDTH].abs().amax(-1).mean(0)


def train_relay(network: str, reach: int, trainer: Trainer) -> tuple[Relay, Progress]:
    training = draw_rings(reach, "train", 1000, trainer.seed)
    validation = draw_rings(reach, "validation", 50, trainer.seed)

    def loss(relay: Relay, random: Random) -> Tensor:
        """Rings are cut to a random size: the small ones give a gradient before any signal travels far."""
        size = 2 * random.randint(2, reach)
        rings = [
            replace(ring, noise=ring.noise[:size]) for ring in random.choices(training, k=_SCHEDULE.batch)
        ]
        return softplus(-relay.margins(rings)).mean()

    def validate(relay: Relay) -> float:
        return float(relay.accuracy(validation).mean())

    return trainer.fit(Job(f"ring-{network}", training, lambda: Relay(network), loss, validate, _SCHEDULE))


def signal_over_distance(options: Options) -> Report:
    rows = []
    signals, accuracies = {}, {}
    for network in options.chosen(["GNN", "GG-NN"]):
        by_set, seconds = [], 0.0
        for trainer in options.trainers(3):
            relay, progress = train_relay(network, _REACH, trainer)
            test = draw_rings(_REACH, "test", 1000, trainer.seed)
            by_set.append(torch.stack([relay.signal(test[:100]), relay.accuracy(test)]))
            seconds += progress.cpu_seconds
        measured = torch.stack(by_set)  # [sets, 2, distance]
        signals[network], accuracies[network] = measured.mean(0).tolist()
        for distance in (1, 5, 10, _REACH):
            at_distance = tuple(measured[:, 1, distance].tolist())
            rows.append(Row(network, f"distance {distance}", at_distance, None, seconds * (distance == 1)))
    far = ", ".join(f"{network} {signal[-1]:.2g}" for network, signal in signals.items())
    return Report(
        f"One bit on a ring of {2 * _REACH} nodes",
        rows,
        f"Change of state at distance {_REACH}: {far}. Published: it decays under contraction.",
        {"change of state when the bit flips": signals, "test accuracy (%)": accuracies},
    )
