"""`Chain` against pytorch-crf and torch-struct: loss with gradient, and Viterbi.

`--untuned` takes other shapes, and `--cuda` a GPU.
"""

import statistics
import sys
import warnings

import torch
import torch_struct
import torchcrf
from common import header, race, row

from crfocr import Chain

SHAPES = [(1, 8, 26), (64, 14, 26), (1024, 14, 26), (32, 128, 9), (32, 200, 100), (16, 30, 1000)]
UNTUNED = [(4, 50, 17), (256, 40, 5), (8, 500, 45), (128, 20, 300)]
DEVICE = "cuda" if "--cuda" in sys.argv else "cpu"


def finished(function):
    """A GPU works on after a call returns."""
    return (lambda: (function(), torch.cuda.synchronize())) if DEVICE == "cuda" else function


def compare(size, length, count, equal):
    """Milliseconds of ours and of the faster peer, for the loss and for Viterbi.

    `--untuned` takes other shapes, and `--cuda` a GPU.
    """
    peer = torchcrf.CRF(count, batch_first=True).to(DEVICE)
    for weights in peer.parameters():
        weights.data.normal_()
    emissions = torch.randn(size, length, count, requires_grad=True, device=DEVICE)
    labels = torch.randint(count, (size, length), device=DEVICE)
    lengths = torch.full((size,), length) if equal else torch.randint(2, length + 1, (size,))
    lengths[0] = length
    mask = (torch.arange(length) < lengths[:, None]).to(DEVICE)
    leaves = [emissions, *peer.parameters()]

    def ours():
        return Chain(
            emissions, peer.transitions, lengths, peer.start_transitions, peer.end_transitions
        )

    def struct():
        edges = emissions[:, 1:, :, None] + peer.transitions.T
        return torch_struct.LinearChainCRF(edges, lengths.to(DEVICE))

    losses = [
        lambda: torch.autograd.grad(ours().log_prob(labels).sum(), leaves),
        lambda: torch.autograd.grad(peer(emissions, labels, mask), leaves),
    ]
    paths = [lambda: ours().viterbi(), torch.no_grad()(lambda: peer.decode(emissions, mask))]
    if size * length * count**3 < 3e7:  # its memory grows with the cube of the labels
        losses.append(lambda: torch.autograd.grad(struct().partition.sum(), emissions))
        paths.append(lambda: struct().argmax)
    times = race(*map(finished, losses)), race(*map(finished, paths))
    return [(1e3 * mine, 1e3 * min(peers)) for mine, *peers in times]


def main():
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    header(
        "batch, length, labels",
        "lengths",
        "loss, ms",
        "peer",
        "ratio",
        "Viterbi, ms",
        "peer",
        "ratio",
    )
    ratios = []
    for shape in UNTUNED if "--untuned" in sys.argv else SHAPES:
        for equal in (True, False)[: 1 + (shape[0] > 1)]:
            pairs = compare(*shape, equal)
            ratios.append([theirs / mine for mine, theirs in pairs])
            cells = [(f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}x") for a, b in pairs]
            row(str(shape)[1:-1], "equal" if equal else "unequal", *cells[0], *cells[1])
    loss, viterbi = (f"{statistics.geometric_mean(x):.1f}x" for x in zip(*ratios, strict=True))
    row("geometric mean", "", "", "", loss, "", "", viterbi)


if __name__ == "__main__":
    main()
