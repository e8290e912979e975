"""Forward-backward as matrix products on exponentiated scores, with a hand-written gradient."""

import math
from typing import Any

import torch
from torch import Tensor

from crfocr.crf import logspace
from crfocr.crf.lattice import Lattice

# How far, in logarithms, a value may sink below 1 and keep all of its precision.
_RANGES = {torch.float32: 70.0, torch.float64: 670.0}


def evaluate(lattice: Lattice, labels: Tensor | None) -> Tensor:
    """log Z of each sequence or, given packed labels, their log-probability.

    A step scales the sum of the forward values by at most `drift`, in logarithms, and what
    underflows can gain at most three such steps on the rest later. Emissions do not count: each
    row is shifted to peak at 0. So the transitions tell beforehand which type is exact.
    """
    tables = lattice[:4]
    with torch.no_grad():
        links = torch.cat([table.flatten() for table in tables[1:] if table is not None])
        drift = (float(links.abs_().max()) if len(links) else 0) + math.log(
            lattice.emissions.shape[1] + 1
        )
    for dtype in (lattice.emissions.dtype, torch.float64):
        if 4 * drift <= _RANGES.get(dtype, 0):
            period = int(_RANGES[dtype] / drift) - 3
            result: Tensor = _ForwardBackward.apply(*tables, (lattice, labels, dtype, period))  # type: ignore[no-untyped-call]
            return result
    return logspace.evaluate(lattice, labels)


class _ForwardBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        lattice, labels, dtype, period = inputs[4]
        packing, sizes, picks = lattice.packing, lattice.packing.sizes, lattice.picks()
        rows, totals = lattice.packed_emissions()
        rows, totals = lattice.add_ends(rows).to(dtype), totals.double()
        if labels is not None:
            ctx.pairs = lattice.pairs(labels)
            totals = lattice.path_scores(rows, labels, ctx.pairs).neg_()
        factors = rows.mul_(math.log2(math.e)).exp2_()  # several times as fast as exp on a CPU
        matrices = lattice.transitions.to(dtype).exp()

        # inflow[t] = alpha[t - 1] @ matrix;  alpha[t] = inflow[t] * factors[t]
        # Every `period` steps, alpha[t] is divided by its sum, which `scales` keeps.
        inflow, alpha = torch.empty_like(factors), torch.empty_like(factors)
        scales = factors.new_ones(len(factors), 1)
        tiny = torch.finfo(dtype).tiny
        steps = zip(*(x.split_with_sizes(sizes) for x in (inflow, factors, alpha)), strict=True)
        into, factor, before = next(steps)
        torch.mul(into.fill_(1), factor, out=before)
        begin = running = sizes[0]
        for step, (into, factor, now) in enumerate(steps, 1):
            if sizes[step] < running:
                running = sizes[step]
                before = before[:running]
            if picks is None:
                torch.mm(before, matrices, out=into)
            else:
                torch.bmm(before.unsqueeze(1), matrices[picks[step - 1]], out=into.unsqueeze(1))
            before = torch.mul(into, factor, out=now)
            if step % period == 0:
                scale = torch.sum(now, 1, keepdim=True, out=scales[begin : begin + running])
                now.div_(scale.clamp_(min=tiny))
            begin += running
        ends = alpha.index_select(0, packing.last).sum(1, keepdim=True)
        divisors = ends.clamp(min=tiny)  # where no path is possible, log Z is -inf but p is not 0/0
        logs = scales.log().index_add_(
            0, packing.last, (ends if labels is None else divisors).log()
        )
        result: Tensor = packing.total(totals.add_(logs).squeeze_(1))

        ctx.save_for_backward(*inputs[:4])
        ctx.state = lattice, labels, factors, matrices, inflow, alpha, scales, divisors
        if labels is not None:
            result.neg_().clamp_(max=0)
        return result.to(lattice.emissions.dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        lattice, labels, factors, matrices, inflow, alpha, scales, divisors = ctx.state
        tables, wanted = ctx.saved_tensors, ctx.needs_input_grad
        if torch.is_grad_enabled():  # the gradient is itself to be differentiated
            value = logspace.evaluate(lattice, labels)
            gradients = (
                torch.autograd.grad(value, table, upstream, create_graph=True, allow_unused=True)[0]
                if want
                else None
                for table, want in zip(tables, wanted, strict=False)
            )
            return *gradients, None
        packing, sizes, picks = lattice.packing, lattice.packing.sizes, lattice.picks()
        filled, last = packing.filled, packing.last

        # outflow[t] = factors[t] / scales[t] * (outflow[t + 1] @ matrix.T), seeded with `upstream`
        weights = upstream.index_select(0, packing.sequence).to(factors.dtype).unsqueeze_(1)
        seeds = weights[:filled].div(divisors)
        seeds = seeds if labels is None else seeds.neg_()
        outflow = factors * scales.reciprocal().index_copy_(
            0, last, seeds.div_(scales.index_select(0, last))
        )
        steps, transposed = outflow.split_with_sizes(sizes), matrices.mT
        of_pairs = torch.zeros_like(matrices) if wanted[1] and picks else None
        alphas = alpha.split_with_sizes(sizes) if picks else ()
        for step in range(len(sizes) - 1, 0, -1):
            now, before = steps[step], steps[step - 1]
            if sizes[step] < sizes[step - 1]:
                before = before[: sizes[step]]
            if picks is None:
                before.mul_(now.mm(transposed))
                continue
            before.mul_(now.unsqueeze(1).bmm(transposed[picks[step - 1]]).squeeze(1))
            if of_pairs is not None:
                outer = alphas[step - 1][: sizes[step], :, None] * now.unsqueeze(1)
                of_pairs.index_add_(0, picks[step - 1], outer)

        # The gradient of log Z is the expected counts; that of log p, observed less expected.
        if wanted[1]:
            if of_pairs is None:
                of_pairs = alpha.index_select(0, packing.previous).t().mm(outflow[filled:])
            of_pairs = (of_pairs * matrices).contiguous()
            if labels is not None:
                of_pairs.put_(ctx.pairs, weights[filled:], accumulate=True)
        of_rows = outflow.mul_(inflow)
        if labels is not None:
            of_rows.scatter_add_(1, labels.unsqueeze(1), weights)
        of_emissions = packing.unpack(of_rows, tables[0].shape[0]) if wanted[0] else None
        of_start = of_rows[:filled].sum(0) if wanted[2] else None
        of_stop = of_rows.index_select(0, last).sum(0) if wanted[3] else None
        return of_emissions, of_pairs, of_start, of_stop, None
