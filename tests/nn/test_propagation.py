import pytest
import torch
from torch.testing import assert_close

from invgen.nn.fixed_point import FixedPoint
from invgen.nn.propagation import Propagation

EDGES = [(0, 0, 1), (2, 1, 1), (2, 1, 1), (1, 2, 3), (3, 0, 3)]  # with a double edge and a loop


def columns(edges):
    source, kind, target = torch.tensor(edges, dtype=torch.int64).reshape(-1, 3).T
    return source, target, kind


def chain(length):
    return columns([(node, 0, node + 1) for node in range(length - 1)])


def test_a_step_is_the_equations_of_the_paper():
    width, types = 4, 3
    module = Propagation(width, types, 1)
    h = torch.randn(5, width)
    matrices = module.messages.maps.weight.view(2, types, width, width)
    biases = module.messages.maps.bias.view(2, types, width)
    incoming, outgoing = torch.zeros(2, 5, width)
    with torch.no_grad():
        for u, e, v in EDGES:
            incoming[v] += matrices[0, e] @ h[u] + biases[0, e]
            outgoing[u] += matrices[1, e] @ h[v] + biases[1, e]
        z, r = torch.sigmoid(module.update.gates(torch.cat([incoming, outgoing, h], 1))).chunk(2, 1)
        c = torch.tanh(module.update.candidate(torch.cat([incoming, outgoing, r * h], 1)))
        assert_close(module(h, *columns(EDGES)), (1 - z) * h + z * c)


def test_information_travels_one_edge_per_step_in_both_directions():
    states = torch.randn(7, 4, requires_grad=True)
    Propagation(4, 1, 2)(states, *chain(7))[3].sum().backward()
    assert states.grad.any(1).tolist() == [False, True, True, True, True, True, False]


def test_an_edge_of_weight_zero_is_no_edge():
    module, states = Propagation(4, 3, 2), torch.randn(5, 4)
    assert_close(module(states, *columns(EDGES), torch.zeros(10)), module(states, *columns([])))


def test_the_fixed_point_step_contracts_whatever_the_weights():
    module = FixedPoint(4, 3, contraction=0.7)
    with torch.no_grad():
        module.messages.maps.weight.mul_(100)
    step = module.transition(torch.zeros(5, 4), *columns(EDGES))
    for a, b in torch.randn(50, 2, 5, 4) / 10:
        assert (step(a) - step(b)).abs().max() <= 0.7 * (a - b).abs().max() + 1e-6


def test_almeida_pineda_gradients_equal_those_of_the_unrolled_iteration():
    module = FixedPoint(4, 3, tolerance=1e-10).double()
    labels, weights = torch.randn(2, 5, 4, dtype=torch.float64)
    step = module.transition(labels, *columns(EDGES))
    unrolled = torch.zeros_like(labels)
    for _ in range(200):
        unrolled = step(unrolled)
    solved = module(labels, *columns(EDGES))
    assert_close(solved, unrolled)
    assert_close(
        *(torch.autograd.grad((h * weights).sum(), list(module.parameters())) for h in (solved, unrolled))
    )


def test_a_factor_that_is_no_contraction_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        FixedPoint(4, 1, contraction=1.0)
