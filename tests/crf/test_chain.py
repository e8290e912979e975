import itertools
import math

import numpy as np
import pytest
import torch
import torchcrf
from hypothesis import given
from hypothesis import strategies as st

from crfocr import CRF, Chain
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores
from crfocr.crf.topology import CTC


def enumerate_paths(emissions, transitions, start, stop):
    """Every path of one sequence with its score; `transitions` has a matrix for each step."""
    length, count = emissions.shape
    paths = list(itertools.product(range(count), repeat=length))
    scores = [
        start[path[0]]
        + stop[path[-1]]
        + sum(emissions[i, label] for i, label in enumerate(path))
        + sum(transitions[i, a, b] for i, (a, b) in enumerate(itertools.pairwise(path)))
        for path in paths
    ]
    return paths, torch.stack(scores)


def tables(size, length, count, lead=(), scale=1.0, dtype=torch.float64):
    emissions = torch.randn(size, length, count, dtype=dtype) * scale
    transitions = torch.randn(*lead, count, count, dtype=dtype) * scale
    return emissions, transitions, *(torch.randn(2, count, dtype=dtype) * scale)


@given(
    seed=st.integers(0, 1000),
    lengths=st.lists(st.integers(0, 4), min_size=1, max_size=5),
    count=st.integers(1, 3),
    layout=st.sampled_from(["shared", "position", "step", "sequence"]),
    scale=st.sampled_from([1, 8, 40, 1000]),
    forbid=st.booleans(),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
def test_agrees_with_enumeration(seed, lengths, count, layout, scale, forbid, dtype):
    torch.manual_seed(seed)
    size = len(lengths)
    lead = {"shared": (), "position": (size, 3), "step": (3,), "sequence": (size, 1)}[layout]
    given_tables = tables(size, 4, count, lead, scale, dtype)
    if forbid and count > 1:
        given_tables[1][..., 0, 1] = given_tables[0][:, 1, -1] = -math.inf
    ours = [table.clone().requires_grad_() for table in given_tables]
    exact = [table.double().clone().requires_grad_() for table in given_tables]
    chain = Chain(ours[0], ours[1], lengths, ours[2], ours[3])
    labels = torch.zeros(size, 4, dtype=torch.long)
    log_z, log_p, best = chain.log_partition(), chain.log_prob(labels), chain.viterbi()
    with torch.no_grad():
        marginals = chain.marginals()

    total = sum(table[:0].sum() for table in exact)
    close = {"rel": 1e-5, "abs": 1e-5 * scale}
    for i, length in enumerate(lengths):
        assert best[i, length:].eq(-1).all() and marginals[i, length:].eq(0).all()
        if length == 0:
            assert log_z[i] == log_p[i] == 0
            continue
        steps = exact[1].expand(size, 3, count, count)[i]
        paths, scores = enumerate_paths(exact[0][i, :length], steps, exact[2], exact[3])
        assert log_z[i].item() == pytest.approx(scores.logsumexp(0).item(), **close)
        assert log_p[i].item() == pytest.approx(scores.log_softmax(0)[0].item(), **close)
        assert tuple(best[i, :length].tolist()) == paths[scores.argmax()]
        shown = torch.nn.functional.one_hot(torch.tensor(paths), count).double()
        expected = torch.einsum("p,ptk->tk", scores.detach().softmax(0), shown)
        assert torch.allclose(marginals[i, :length].double(), expected, atol=1e-4)
        total = total + (i + 1) * scores.log_softmax(0)[0] - scores.logsumexp(0)
    (log_p * torch.arange(1, size + 1) - log_z).sum().backward()
    total.backward()
    for a, b in zip(ours, exact, strict=True):
        got = torch.zeros_like(b) if a.grad is None else a.grad.double()
        assert torch.allclose(got, b.grad, atol=1e-3)


@pytest.mark.parametrize("lead", [(), (2, 3)])
@pytest.mark.parametrize("scale", [1, 300])
def test_gradcheck(lead, scale):
    inputs = [table.clone().requires_grad_() for table in tables(2, 4, 3, lead, scale)]
    labels = torch.randint(3, (2, 4))

    def answers(emissions, transitions, start, stop):
        chain = Chain(emissions, transitions, [4, 2], start, stop)
        return chain.log_partition(), chain.log_prob(labels), chain.marginals()

    assert torch.autograd.gradcheck(answers, inputs, fast_mode=True)


@pytest.mark.parametrize(("size", "length", "count"), [(3, 40, 7), (900, 9, 26), (5, 6, 400)])
def test_agrees_with_pytorch_crf(size, length, count):
    peer, ours = torchcrf.CRF(count, batch_first=True), CRF(count)
    for mine, theirs in zip(ours.parameters(), ["", "start_", "end_"], strict=True):
        mine.data = getattr(peer, f"{theirs}transitions").data.normal_()
    emissions, labels = torch.randn(size, length, count), torch.randint(count, (size, length))
    lengths = torch.randint(1, length + 1, (size,))
    mask = torch.arange(length) < lengths[:, None]
    chain = ours(emissions, lengths)
    expected = peer(emissions, labels, mask, reduction="none")
    assert torch.allclose(chain.log_prob(labels), expected, atol=1e-3)
    assert [row[row >= 0].tolist() for row in chain.viterbi()] == peer.decode(emissions, mask)
    (chain.log_prob(labels).sum() + expected.sum()).backward()
    assert torch.allclose(ours.transitions.grad, peer.transitions.grad, atol=1e-2)


@pytest.mark.parametrize(
    ("offset", "extreme", "length"),
    [(1e6, 0, 30), (0, -200, 30), (0, 200, 30), (0, -math.inf, 30), (0, 12, 300), (0, 0, 10_000)],
)
def test_far_apart_scores_equal_float64_logarithms(offset, extreme, length):
    emissions, transitions, _, _ = tables(1, length, 4, dtype=torch.float32)
    emissions = (emissions * 60 + offset).requires_grad_()
    transitions[torch.rand(4, 4).fill_diagonal_(1) < 0.6] = extreme
    chain = Chain(emissions, transitions.requires_grad_())
    path = chain.viterbi()
    log_p = chain.log_prob(path)

    scores, links = emissions[0].detach().double(), transitions.detach().double()
    alpha = best = scores[0]
    for row in scores[1:]:
        alpha = (alpha[:, None] + links).logsumexp(0) + row
        best = (best[:, None] + links).amax(0) + row
    assert log_p <= 0
    assert log_p.item() == pytest.approx((best.max() - alpha.logsumexp(0)).item(), abs=2e-3)
    assert chain.log_partition().item() == pytest.approx(alpha.logsumexp(0).item(), rel=1e-6)
    log_p.backward()
    assert emissions.grad.isfinite().all() and transitions.grad.isfinite().all()
    with torch.inference_mode():
        sums = Chain(emissions + 0, transitions + 0).marginals().sum(2)
    assert torch.allclose(sums, torch.ones(1, length), atol=1e-4)


@pytest.mark.parametrize("link", [0.0, -math.inf])
def test_a_sequence_without_a_path_leaves_the_others_alone(link):
    emissions = torch.zeros(2, 3, 2)
    emissions[0, 1] = -math.inf
    chain = Chain(emissions, torch.tensor([[0, link], [link, 0]]))
    paths = 8 if link == 0 else 2
    assert chain.log_partition().tolist() == pytest.approx([-math.inf, math.log(paths)])
    labels = torch.zeros(2, 3, dtype=torch.long)
    assert chain.log_prob(labels).tolist() == pytest.approx([-math.inf, -math.log(paths)])
    assert chain.marginals().sum((1, 2)).tolist() == pytest.approx([0, 3])


@pytest.mark.parametrize("lines", [1, 200], ids=["numpy", "torch"])
@pytest.mark.parametrize("place", [0, 1, 5])
def test_a_sequence_without_a_path_has_no_marginals_however_many_labels(lines, place):
    emissions, transitions = torch.zeros(lines, 6, 26), torch.zeros(26, 26, requires_grad=True)
    emissions[0, place] = -math.inf
    assert not Chain(emissions, transitions.detach()).marginals()[0].any()
    Chain(emissions, transitions).log_partition().sum().backward()
    assert float(transitions.grad.sum()) == pytest.approx(5 * (lines - 1), rel=1e-4)


@pytest.mark.parametrize("scale", [1, 1000])
def test_one_position_has_no_transitions(scale):
    emissions = torch.randn(2, 1, 3, dtype=torch.float64, requires_grad=True)
    start = torch.randn(3) * scale
    chain = Chain(emissions, torch.zeros(2, 0, 3, 3), start=start)
    assert torch.allclose(chain.marginals(), (emissions + start).softmax(2))


def test_padding_is_never_read():
    emissions, transitions, _, _ = tables(2, 3, 2, (2, 2))
    clean = Chain(emissions, transitions, [3, 1]).log_prob(torch.zeros(2, 3, dtype=torch.long))
    emissions[1, 1:] = transitions[1] = math.nan
    labels = torch.tensor([[0, 0, 0], [0, -100, 99]])
    assert torch.equal(Chain(emissions, transitions, [3, 1]).log_prob(labels), clean)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lengths": [1, 4]}, "sequence 1 has length 4"),
        ({"lengths": [1.0, 2.0]}, "integers"),
        ({"transitions": torch.zeros(2, 3, 2, 2)}, "transitions must be"),
        ({"start": torch.zeros(3)}, "start must be"),
    ],
)
def test_wrong_shapes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        Chain(**{"emissions": torch.zeros(2, 3, 2), "transitions": torch.zeros(2, 2), **change})


@pytest.mark.parametrize("links", ["none", "shared", "each"])
def test_ctc_sums_the_labellings_that_spell_a_string(links):
    strings, lengths = [(0, 0), (), (1, 0, 1), (0,)], [5, 3, 4, 1]
    (emissions,), transitions, start, stop = tables(1, 13, 3, (13,) if links == "each" else ())
    scores = Scores(emissions, transitions, start, stop)
    if links == "none":
        scores, transitions, start, stop = Scores(emissions), 0 * transitions, 0 * start, 0 * stop
    labels, packing = torch.tensor(sum(strings, ())), Packing(np.array(lengths), emissions.device)
    log_p = CTC.log_prob(scores, packing, labels, list(map(len, strings)))
    for i, (string, length) in enumerate(zip(strings, lengths, strict=True)):
        rows = slice(sum(lengths[:i]), sum(lengths[:i]) + length)
        steps = transitions.expand(13, 3, 3)[rows][1:]
        paths, each = enumerate_paths(emissions[rows], steps, start, stop)
        fits = [tuple(k for k, _ in itertools.groupby(path) if k != 2) == string for path in paths]
        assert log_p[i] == pytest.approx(each.log_softmax(0)[torch.tensor(fits)].logsumexp(0))


@pytest.mark.parametrize("label", [-1, 3])
@pytest.mark.parametrize("link", [0.0, -math.inf])
def test_a_label_out_of_range_is_refused(label, link):
    chain = Chain(torch.zeros(1, 3, 3), torch.zeros(3, 3).fill_diagonal_(link))
    with pytest.raises(ValueError, match="labels must be from 0 to 2"):
        chain.log_prob(torch.tensor([[0, label, 0]]))


@pytest.mark.filterwarnings("error")
def test_scores_are_left_as_they_were_and_infinities_raise_no_warning():
    given_tables = tables(2, 3, 2, dtype=torch.float32)
    given_tables[0][0, 1] = -math.inf
    given_tables[0][1, :, 0] = torch.finfo(torch.float32).min
    emissions, transitions, start, stop = copies = [x.clone() for x in given_tables]
    chain = Chain(emissions.requires_grad_(), transitions.requires_grad_(), None, start, stop)
    (chain.log_prob(chain.viterbi()) + chain.log_partition()).sum().backward()
    assert all(map(torch.equal, copies, given_tables, strict=True))
