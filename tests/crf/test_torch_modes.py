"""A `Chain` gives the same answers and gradients however the code around it runs torch."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from crfocr import CRF, Chain
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores

LENGTHS = [5, 0, 3]
HALVES = [torch.bfloat16, torch.float16]


@pytest.fixture(params=["shared", "each position", "log space"])
def inputs(request):
    """Emissions, transitions, start, stop and labels, for each of the ways to evaluate them."""
    torch.manual_seed(0)
    lead = (3, 4) if request.param == "each position" else ()
    transitions = torch.randn(*lead, 6, 6).mT  # not contiguous
    if request.param == "log space":
        transitions[0, 1] = -1000
    return torch.randn(3, 5, 6), transitions, *torch.randn(2, 6), torch.randint(6, (3, 5))


def step(tables, labels):
    emissions, transitions, start, stop = tables
    chain = Chain(emissions * 2, transitions, LENGTHS, start, stop)
    log_z, log_p, marginals = chain.log_partition(), chain.log_prob(labels), chain.marginals()
    with torch.no_grad():
        plain_marginals = chain.marginals()
    (log_p.sum() - 0.5 * log_z.sum() + marginals.square().sum()).backward()
    return log_z, log_p, marginals, plain_marginals, chain.viterbi()


def answers(inputs, step=step):
    """With the gradient of the emissions last."""
    tables = [table.clone().requires_grad_() for table in inputs[:-1]]
    return [*step(tables, inputs[-1]), *(table.grad for table in reversed(tables))]


def test_deterministic_algorithms(inputs):
    expected = answers(inputs)
    torch.use_deterministic_algorithms(True)
    try:
        torch.testing.assert_close(answers(inputs), expected)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("dtype", HALVES)
def test_autocast_with_the_backward_pass_inside(inputs, dtype):
    expected = answers(inputs)
    with torch.autocast("cpu", dtype):
        torch.testing.assert_close(answers(inputs), expected)


@pytest.mark.parametrize("dtype", HALVES)
def test_half_emissions_do_not_round_the_rest(inputs, dtype):
    emissions, *rest = inputs
    emissions = emissions.to(dtype)
    *expected, of_emissions = answers([emissions.float(), *rest])
    with torch.autocast("cpu", dtype):
        found = answers([emissions, *rest])
    torch.testing.assert_close(found[:-1], expected)
    torch.testing.assert_close(found[-1], of_emissions.to(dtype))


def test_unpadded_half_emissions_do_not_overflow():
    emissions = torch.full((100, 2), 1000, dtype=torch.float16)
    packing = Packing(np.array([100]), emissions.device)
    log_z = Chain.unpadded(Scores(emissions, torch.zeros(2, 2)), packing).log_partition()
    assert log_z.item() == pytest.approx(100 * (1000 + np.log(2)))


def test_compile_with_the_backward_pass_inside(inputs):
    compiled = torch.compile(step, backend="aot_eager")
    torch.testing.assert_close(answers(inputs, compiled), answers(inputs))


def test_a_compiled_model_under_autocast():
    torch.manual_seed(0)
    layer, crf = torch.nn.Linear(4, 6), CRF(6)
    weights = [*layer.parameters(), *(torch.nn.init.normal_(x) for x in crf.parameters())]

    def loss(features, lengths, labels):
        return -crf(layer(features), lengths).log_prob(labels).sum()

    compiled = torch.compile(loss, backend="aot_eager")
    for lengths in ([5, 2, 3], [1, 4]):
        shape = len(lengths), max(lengths)
        batch = torch.randn(*shape, 4), torch.tensor(lengths), torch.randint(6, shape)
        with torch.autocast("cpu", torch.bfloat16):
            found, expected = compiled(*batch), loss(*batch)
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(*(torch.autograd.grad(x, weights) for x in (found, expected)))


def test_the_compiler_is_not_imported_unasked():
    code = (
        "import sys, torch, crfocr;"
        "crfocr.CRF(2)(torch.zeros(1, 3, 2)).log_partition().sum().backward();"
        "sys.exit('torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
