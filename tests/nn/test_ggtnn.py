from dataclasses import replace
from itertools import permutations

import pytest
import torch
from torch.nn.functional import binary_cross_entropy, one_hot
from torch.testing import assert_close

from invgen.nn.ggtnn.answers import ANSWERS
from invgen.nn.ggtnn.graph import Nodes, SoftGraph
from invgen.nn.ggtnn.losses import edge_loss, node_loss
from invgen.nn.ggtnn.model import GGTNN, Architecture, Language
from invgen.nn.ggtnn.transformations import EdgeEdit, Proposal, SoftPropagation

# Words 1 and 2 are interchangeable names, and word 3 is a name of another kind.
LANGUAGE = Language(classes=(0, 1, 1, 2, 3, 4), names=(1, 2, 3), edge_types=2, new_nodes=2)


def graph_of(types, width=32):
    """One graph per row of node types, where -1 is no node."""
    types = torch.tensor(types)
    nodes = Nodes(
        (types >= 0).float(), one_hot(types.clamp(min=0), 3).float(), torch.zeros(*types.shape, width)
    )
    return SoftGraph.empty(len(types), 3, 2, width).append(nodes)


def test_nodes_that_were_not_made_get_no_slot():
    graph = graph_of([[-1, 2, -1, -1], [1, -1, -1, 0]])
    assert graph.strength.tolist() == [[1, 0], [1, 1]]
    assert graph.types.argmax(-1)[graph.strength > 0].tolist() == [2, 1, 0]
    assert graph.edges.shape == (2, 2, 2, 2)


def test_assignment_finds_the_best_of_all_orders():
    proposal = Proposal(torch.randn(1, 4), 3 * torch.randn(1, 4, 3))
    strength = torch.tensor([[1.0, 1, 1, 0]])
    types = torch.eye(4)[None, :, :3]
    s, x = proposal.soft()
    losses = [
        binary_cross_entropy(s, strength[:, order], reduction="sum") - (types[:, order] * x.log()).sum()
        for order in map(list, permutations(range(4)))
    ]
    assert_close(node_loss(proposal, strength, types), min(losses))


def test_edge_loss_is_the_cross_entropy_of_the_edited_edges_between_real_nodes():
    before, truth = torch.randint(2, (2, 2, 3, 3, 2)).float()
    graph = replace(graph_of([[0, 1, 2], [0, -1, -1]]), edges=before)
    edit = EdgeEdit(*torch.randn(2, 2, 3, 3, 2))
    each = binary_cross_entropy(edit.apply(before), truth, reduction="none")
    assert_close(edge_loss(edit, graph, truth), (each[0].sum() + each[1, 0, 0].sum()) / 2)


@pytest.mark.parametrize("training", [True, False])
def test_many_equal_neighbours_sound_like_one_and_a_doubtful_one_sounds_fainter(training):
    propagate = SoftPropagation(32, 2, 1, jitter=2.0).train(training)

    def hub(leaves, belief):
        graph = graph_of([[0] * (1 + leaves)])
        graph.edges[0, 1:, 0, 1] = belief
        return propagate(graph)[0, 0]

    assert_close(hub(30, 1.0), hub(1, 1.0))
    assert_close(hub(2, 0.25), hub(1, 0.5))
    assert not torch.allclose(hub(1, 0.5), hub(1, 1.0))


def test_padding_does_not_change_an_answer():
    model = GGTNN(LANGUAGE, Architecture())
    alone = model.ask(graph_of([[0]]), torch.tensor([[4, 1]]))
    batched = model.ask(graph_of([[0, -1, -1], [0, 1, 2]]), torch.tensor([[4, 1, 0, 0], [5, 4, 2, 3]]))
    assert_close(batched[:1], alone)


@pytest.mark.parametrize("direct_reference", [True, False])
def test_only_direct_reference_tells_names_of_one_class_apart(direct_reference):
    model = GGTNN(LANGUAGE, Architecture(direct_reference=direct_reference))
    first, second = model.ask(graph_of([[0, 2], [0, 2]]), torch.tensor([[4, 1], [4, 2]]))
    assert torch.allclose(first, second, atol=1e-6) != direct_reference


def test_soft_reading_is_differentiable_from_the_answer_back_to_every_edit():
    model = GGTNN(LANGUAGE, Architecture(memory=True))
    graph = model.empty(1)
    for words in ([[1, 4, 3]], [[2, 5, 3]]):
        graph = model.read(graph, torch.tensor(words), soft=True)
    assert ((graph.edges > 0) & (graph.edges < 1)).all()
    model.answer.loss(model.ask(graph, torch.tensor([[4, 1]])), torch.tensor([[3]])).backward()
    assert [name for name, parameter in model.named_parameters() if not parameter.grad.any()] == []


def test_capacity_stops_a_model_that_always_adds_nodes():
    model = GGTNN(LANGUAGE, Architecture(capacity=5))
    torch.nn.init.constant_(model.add_nodes.emit[-1].bias, 50.0)
    graph = model.empty(1)
    for _ in range(4):
        graph = model.read(graph, torch.tensor([[4]]))
    assert graph.strength.tolist() == [[1] * 5]


def test_a_true_graph_with_too_many_new_nodes_is_refused():
    model = GGTNN(LANGUAGE, Architecture())
    with pytest.raises(ValueError, match="more than 2 nodes"):
        model.imitate(model.empty(1), torch.tensor([[4]]), graph_of([[0, 1, 2]]))


@pytest.mark.parametrize(
    ("kind", "expected"), [("word", [[4], [2]]), ("set", [[1, 4], [2]]), ("sequence", [[4, 1], [2]])]
)
def test_each_answer_head_learns_and_decodes_its_answers(kind, expected):
    head = ANSWERS[kind](8, 5, 2)
    inputs = torch.randn(2, 8), torch.zeros(2, 5)
    optimizer = torch.optim.Adam(head.parameters(), 0.05)
    for _ in range(50):
        optimizer.zero_grad()
        head.loss(head(*inputs), torch.tensor([[4, 1], [2, 0]])).backward()
        optimizer.step()
    assert head.decode(head(*inputs)) == expected
