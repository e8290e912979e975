import pytest
import torch

from crfocr import Chain

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def answers(tables, lengths, labels, device):
    emissions, transitions = (table.to(device).requires_grad_() for table in tables)
    chain = Chain(emissions, transitions, lengths.to(device))
    log_p = chain.log_prob(labels.to(device))
    gradients = torch.autograd.grad(log_p.sum(), [emissions, transitions])
    return [x.detach().cpu() for x in (log_p, *gradients, chain.marginals(), *chain.viterbi())]


@pytest.mark.parametrize("shape", [(1, 8, 26), (64, 14, 26), (4, 30, 300)])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_gpu_gives_what_the_cpu_does(shape, scale):
    size, length, count = shape
    tables = [scale * torch.randn(x, dtype=torch.float64) for x in (shape, (count, count))]
    lengths, labels = torch.randint(1, length + 1, (size,)), torch.randint(count, (size, length))
    cpu, gpu = (answers(tables, lengths, labels, device) for device in ("cpu", "cuda"))
    torch.testing.assert_close(gpu, cpu)
