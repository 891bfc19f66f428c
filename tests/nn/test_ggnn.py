import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.testing import assert_close

from invgen.nn.ggnn import GGNN, GGSNN, NodeEncoder
from invgen.nn.graphs import Graphs
from invgen.nn.heads import segment_log_softmax


def marked_ring(size, start):
    annotations = torch.zeros(size, 2)
    annotations[start, 0] = 1
    return Graphs.single(annotations, [(node, 0, (node + 1) % size) for node in range(size)])


def test_segment_softmax_is_a_softmax_per_graph_even_for_huge_scores():
    scores, graph = torch.tensor([1000.0, -2.0, 999.0, -3.0, 5.0]), torch.tensor([0, 1, 0, 1, 3])
    ours = segment_log_softmax(scores, graph, 4)
    for index in (0, 1, 3):
        assert_close(ours[graph == index], torch.log_softmax(scores[graph == index], 0))


@pytest.mark.parametrize("classes", [None, 3])
def test_graphs_in_a_batch_do_not_affect_each_other(classes):
    model = GGNN(NodeEncoder.gated(6, 2, 1, 3), classes)
    parts = [marked_ring(3, 1), Graphs.single(torch.ones(1, 2), []), marked_ring(5, 4)]
    together = model(Graphs.union([Graphs.union(parts[:2]), parts[2]]))
    for row, part in zip(together, parts, strict=True):
        assert_close(row[row.isfinite()], model(part)[0])


def test_annotations_must_fit_in_the_state():
    with pytest.raises(ValueError, match="do not fit"):
        NodeEncoder.gated(2, 3, 1, 1)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("observed", [True, False])
def test_a_sequence_network_learns_to_walk_a_larger_ring(shared, observed):
    model = GGSNN(NodeEncoder.gated(8, 2, 1, 1), shared=shared)
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    truth = torch.stack([marked_ring(6, node).annotations for node in (1, 2, 3)])
    for _ in range(100):
        logits, annotations = model(marked_ring(6, 0), 3, truth[:-1] if observed else None)
        loss = cross_entropy(logits[0], torch.tensor([1, 2, 3]))
        if observed:
            loss = loss + binary_cross_entropy_with_logits(annotations, truth)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert model(marked_ring(9, 7), 3)[0].argmax(-1).tolist() == [[8, 0, 1]]


def test_separate_propagation_keeps_the_annotations_off_the_output_weights():
    model = GGSNN(NodeEncoder.gated(8, 2, 1, 1), shared=False)
    model.step(marked_ring(4, 0))[1].sum().backward()
    assert all(parameter.grad is None for parameter in model.output.parameters())
    assert all(parameter.grad is not None for parameter in model.annotation_encoder.parameters())
