"""Forward-backward as matrix products on exponentiated scores, with a hand-written gradient."""

import math
from typing import Any

import torch
from torch import Tensor

from crfocr.crf import logspace
from crfocr.crf.eager import eager
from crfocr.crf.packed import PackedScores

# How far, in logarithms, a value may sink below 1 and keep all of its precision.
_RANGES = {torch.float32: 70.0, torch.float64: 670.0}
_REGAINED = 3  # steps of drift that what underflows can gain on the rest later


def evaluate(packed: PackedScores, labels: Tensor | None) -> Tensor:
    """log Z of each sequence or, given packed labels, their log-probability.

    A step scales the sum of the forward values by at most `drift`, in logarithms, and what
    underflows can gain at most three such steps on the rest later. Emissions do not count: each
    row is shifted to peak at 0. So the transitions tell beforehand which type is exact.
    """
    tables = packed.scores.tables()
    with torch.inference_mode():  # less bookkeeping for each of many small operations
        links = [table.flatten() for table in tables[1:] if table is not None and table.numel()]
        largest = float(torch.cat(links).abs_().max()) if links else 0
        drift = largest + math.log(packed.scores.emissions.shape[1] + 1)
        types = (packed.scores.emissions.dtype, torch.float64)
        dtype = next((x for x in types if (_REGAINED + 1) * drift <= _RANGES[x]), None)
        recursion = None
        if dtype is not None:
            recursion = _Recursion(packed, labels, dtype, int(_RANGES[dtype] / drift) - _REGAINED)
    if recursion is None:
        return logspace.evaluate(packed, labels)
    result: Tensor = _Differentiable.apply(recursion, *tables)  # type: ignore[no-untyped-call]
    return result


class _Recursion:
    """Runs forward at once, and backward on request."""

    def __init__(
        self, packed: PackedScores, labels: Tensor | None, dtype: torch.dtype, period: int
    ) -> None:
        self.packed, self.labels, packing = packed, labels, packed.packing
        rows, totals = packed.packed_emissions()
        rows = packed.add_ends(rows).to(dtype)
        if labels is None:
            totals = totals.double()
        else:
            self.pairs = packed.pairs(labels)
            totals = packed.path_scores(rows, labels, self.pairs).neg_()
        self.factors = rows.mul_(math.log2(math.e)).exp2_()  # several times as fast as exp
        self.matrices = packed.transitions.to(dtype).exp()
        self.inflow, self.alpha = torch.empty_like(rows), torch.empty_like(rows)
        self.scales = torch.ones_like(totals, dtype=dtype)
        self._forward(period)

        ends = self.alpha.index_select(0, packing.last).sum(1, keepdim=True)
        ends.mul_(self.scales.index_select(0, packing.last))
        if labels is not None:  # where no path is possible, log Z is -inf but p is not 0/0
            ends.clamp_(min=torch.finfo(dtype).tiny)
        logs = self.scales.index_copy_(0, packing.last, ends).log()
        self.value = packing.total(totals.add_(logs).squeeze_(1))
        if labels is not None:
            self.value.neg_().clamp_(max=0)

    def _forward(self, period: int) -> None:
        """inflow[t] = alpha[t - 1] @ matrix;  alpha[t] = inflow[t] * factors[t] / scales[t]

        Every `period` steps, the scale is what makes alpha[t] sum to 1. In between it is 1.
        Autocast leaves these products alone, because they are given `out`.
        """
        sizes, picks, matrices = self.packed.packing.sizes, self.packed.picks(), self.matrices
        tables = (self.inflow, self.factors, self.alpha)
        steps = zip(*(table.split_with_sizes(sizes) for table in tables), strict=True)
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
                scale = torch.sum(now, 1, keepdim=True, out=self.scales[begin : begin + running])
                now.div_(scale.clamp_(min=torch.finfo(now.dtype).tiny))
            begin += running

    def _backward(self, outflow: Tensor, of_pairs: Tensor | None) -> None:
        """outflow[t] = factors[t] / scales[t] * (outflow[t + 1] @ matrix.T), in place."""
        sizes, picks = self.packed.packing.sizes, self.packed.picks()
        steps, transposed = outflow.split_with_sizes(sizes), self.matrices.mT
        alphas = self.alpha.split_with_sizes(sizes) if picks else ()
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

    def gradients(self, upstream: Tensor, wanted: tuple[bool, ...]) -> list[Tensor | None]:
        """Those of log Z are the expected counts; those of log p, observed less expected."""
        packing, labels, filled = self.packed.packing, self.labels, self.packed.packing.filled
        weights = upstream.index_select(0, packing.sequence).to(self.alpha.dtype).unsqueeze_(1)
        seeds = weights[:filled] if labels is None else -weights[:filled]
        shares = torch.ones_like(weights).index_copy_(0, packing.last, seeds)
        outflow = self.factors * shares.div_(self.scales.clamp(min=torch.finfo(seeds.dtype).tiny))
        stacked = wanted[1] and self.packed.matrix is not None
        of_pairs = self.matrices.new_zeros(self.matrices.shape) if stacked else None
        with torch.inference_mode():
            self._backward(outflow, of_pairs)
        if wanted[1]:
            if of_pairs is None:
                of_pairs = self.alpha.index_select(0, packing.previous).t().mm(outflow[filled:])
            of_pairs.mul_(self.matrices)
            if labels is not None:
                of_pairs.view(-1).index_add_(0, self.pairs, weights[filled:, 0])
        of_rows = outflow.mul_(self.inflow)
        if labels is not None:
            of_rows.scatter_add_(1, labels.unsqueeze(1), weights)
        return [
            packing.unpack(of_rows, self.packed.scores.emissions.shape[0]) if wanted[0] else None,
            of_pairs,
            of_rows[:filled].sum(0) if wanted[2] else None,
            of_rows.index_select(0, packing.last).sum(0) if wanted[3] else None,
        ]


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recursion: _Recursion, *tables: Tensor | None) -> Tensor:
        ctx.recursion = recursion
        ctx.save_for_backward(*tables)
        return recursion.value.to(recursion.packed.scores.emissions.dtype, copy=True)

    @staticmethod
    @eager
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_autocast_enabled(device := upstream.device.type):
            with torch.autocast(device, enabled=False):  # it would round the matrix products
                return _Differentiable.backward(ctx, upstream)
        recursion, tables, wanted = ctx.recursion, ctx.saved_tensors, ctx.needs_input_grad[1:]
        if not torch.is_grad_enabled():
            return None, *recursion.gradients(upstream, wanted)
        # The gradient is itself to be differentiated, which only autograd's own can be.
        value = logspace.evaluate(recursion.packed, recursion.labels)
        inputs = [table for table, want in zip(tables, wanted, strict=True) if want]
        found = iter(torch.autograd.grad(value, inputs, upstream, None, True, allow_unused=True))
        return None, *(next(found) if want else None for want in wanted)
