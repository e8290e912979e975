"""Forward-backward as matrix products on exponentiated scores, with a hand-written gradient."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crfocr.crf import logspace
from crfocr.crf.arrays import (
    Array,
    add_at,
    as_tensor,
    at_least,
    cast,
    exp_in_place,
    library,
    of_kind,
    peaks,
    product,
    put,
    split,
    take,
    unwatched,
    zeros,
)
from crfocr.crf.eager import eager
from crfocr.crf.packed import PackedScores

# How far, in logarithms, a value may sink below 1 and keep all of its precision.
_FLOAT32_RANGE, _FLOAT64_RANGE = 70.0, 670.0
_REGAINED = 3  # steps of drift that what underflows can gain on the rest later


def evaluate(packed: PackedScores, labels: Tensor | None) -> Tensor:
    """log Z of each sequence or, given packed labels, their log-probability."""
    working = packed.in_faster_library()
    with unwatched(working.scores.emissions):
        plan = _exact_type(working)
        recursion = _Recursion(working, labels, *plan) if plan else None
    if recursion is None:
        return logspace.evaluate(packed, labels)
    tables = packed.scores.tables()
    result: Tensor = _Differentiable.apply(recursion, packed, labels, *tables)
    return result


def _exact_type(packed: PackedScores) -> tuple[Any, int] | None:
    """A type in which nothing is lost, if there is one, and the steps between its rescalings.

    A step scales the sum of the forward values by at most `drift`, in logarithms, and what
    underflows can gain at most three such steps on the rest later. Emissions do not count: each
    row is shifted to peak at 0. So the transitions tell beforehand which type is exact.
    """
    emissions, *others = packed.scores.tables()
    xp = library(emissions)
    links = [table.reshape(-1) for table in others if table is not None and 0 not in table.shape]
    largest = float(abs(xp.concatenate(links)).max()) if links else 0
    drift = largest + math.log(emissions.shape[1] + 1)
    for dtype in (emissions.dtype, xp.float64):
        reach = _FLOAT32_RANGE if dtype == xp.float32 else _FLOAT64_RANGE
        if (_REGAINED + 1) * drift <= reach:
            return dtype, int(reach / drift) - _REGAINED
    return None


class _Recursion:
    """Runs forward at once, and backward on request."""

    def __init__(
        self, packed: PackedScores, labels: Tensor | None, dtype: Any, period: int
    ) -> None:
        self.packed, packing = packed, packed.packing
        self.xp = xp = library(packed.scores.emissions)
        self.tiny = xp.finfo(dtype).tiny
        self.path = (
            None if labels is None else packed.path(of_kind(labels, packed.scores.emissions))
        )
        rows = packed.packed_emissions()
        shifts = peaks(rows)
        rows -= shifts
        packed.add_ends(rows)
        rows = cast(rows, dtype)
        of_path = None if self.path is None else packed.path_scores(rows, self.path)
        self.factors = exp_in_place(rows)
        self.matrices = xp.exp(cast(packed.transitions, dtype))
        self.inflow, self.alpha = xp.empty_like(rows), xp.empty_like(rows)
        self.scales = xp.ones_like(shifts, dtype=dtype)
        self._forward(period)

        # The last scale of a sequence also takes what is left in its alpha, so Z is their product.
        scales = self.scales[:, 0]
        ends = take(scales, packing.last) * take(self.alpha, packing.last).sum(1)
        put(scales, packing.last, ends)
        if of_path is None:
            self.value = packing.total(cast(shifts[:, 0], xp.float64) + xp.log(scales))
        else:  # where no path is possible, log Z is -inf but p is not 0/0
            loss = packing.total(xp.log(at_least(scales, self.tiny)) - of_path)
            self.value = -at_least(loss, 0)

    def _forward(self, period: int) -> None:
        """inflow[t] = alpha[t - 1] @ matrix;  alpha[t] = inflow[t] * factors[t] / scales[t]

        Every `period` steps, the scale is what makes alpha[t] sum to 1. In between it is 1.
        Autocast leaves these products alone, because they are given `out`.
        """
        xp, sizes, picks = self.xp, self.packed.packing.sizes, self.packed.picks()
        tables = (self.inflow, self.factors, self.alpha)
        steps = zip(*(split(table, sizes) for table in tables), strict=True)
        into, factor, before = next(steps)
        into[:], before[:] = 1, factor
        begin = running = sizes[0]
        for step, (into, factor, now) in enumerate(steps, 1):
            if sizes[step] < running:
                running = sizes[step]
                before = before[:running]
            if picks is None:
                product(before, self.matrices, out=into)
            else:
                xp.matmul(before[:, None], take(self.matrices, picks[step - 1]), out=into[:, None])
            before = xp.multiply(into, factor, out=now)
            if step % period == 0:
                scale = at_least(now.sum(1, keepdims=True), self.tiny)
                self.scales[begin : begin + running] = scale
                now /= scale
            begin += running

    def _backward(self, outflow: Array, of_pairs: Array | None) -> None:
        """outflow[t] = factors[t] / scales[t] * (outflow[t + 1] @ matrix.T), in place."""
        sizes, picks = self.packed.packing.sizes, self.packed.picks()
        steps, transposed = split(outflow, sizes), self.matrices.mT
        alphas = split(self.alpha, sizes) if picks else []
        for step in range(len(sizes) - 1, 0, -1):
            now, before = steps[step], steps[step - 1]
            if sizes[step] < sizes[step - 1]:
                before = before[: sizes[step]]
            if picks is None:
                before *= product(now, transposed)
                continue
            before *= (now[:, None] @ take(self.matrices, picks[step - 1]).mT)[:, 0]
            if of_pairs is not None:
                outer = alphas[step - 1][: sizes[step], :, None] * now[:, None]
                add_at(of_pairs, picks[step - 1], outer)

    @np.errstate(all="ignore")
    def gradients(self, upstream: Tensor, wanted: tuple[bool, ...]) -> list[Array | None]:
        """Those of log Z are the expected counts; those of log p, observed less expected."""
        xp, path, packing = self.xp, self.path, self.packed.packing
        filled = packing.filled
        weights = cast(take(of_kind(upstream, self.alpha), packing.sequence), self.alpha.dtype)
        shares = xp.ones_like(weights)
        has_path = take(self.scales[:, 0], packing.last) > 0  # else its values would overflow
        ends = weights[:filled] * has_path
        put(shares, packing.last, ends if path is None else -ends)
        outflow = self.factors * (shares[:, None] / at_least(self.scales, self.tiny))
        stacked = wanted[1] and self.packed.matrix is not None
        of_pairs = zeros(self.matrices.shape, like=self.matrices) if stacked else None
        with unwatched(outflow):
            self._backward(outflow, of_pairs)
        if wanted[1]:
            if of_pairs is None:
                of_pairs = product(take(self.alpha, packing.previous).T, outflow[filled:])
            of_pairs *= self.matrices
            if path is not None:
                add_at(of_pairs.reshape(-1), path.transitions, weights[filled:])
        of_rows = xp.multiply(outflow, self.inflow, out=outflow)
        if path is not None:
            add_at(of_rows.reshape(-1), path.emissions, weights)
        return [
            packing.unpack(of_rows, self.packed.scores.emissions.shape[0]) if wanted[0] else None,
            of_pairs,
            of_rows[:filled].sum(0) if wanted[2] else None,
            take(of_rows, packing.last).sum(0) if wanted[3] else None,
        ]


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        recursion: _Recursion,
        packed: PackedScores,
        labels: Tensor | None,
        *tables: Tensor | None,
    ) -> Tensor:
        ctx.recursion, ctx.packed, ctx.labels = recursion, packed, labels
        ctx.save_for_backward(*tables)
        return as_tensor(recursion.value).to(packed.scores.emissions.dtype, copy=True)

    @staticmethod
    @eager
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_autocast_enabled(device := upstream.device.type):
            with torch.autocast(device, enabled=False):  # it would round the matrix products
                return _Differentiable.backward(ctx, upstream)
        tables, wanted = ctx.saved_tensors, ctx.needs_input_grad[3:]
        if not torch.is_grad_enabled():
            return None, None, None, *map(as_tensor, ctx.recursion.gradients(upstream, wanted))
        # The gradient is itself to be differentiated, which only autograd's own can be.
        value = logspace.evaluate(ctx.packed, ctx.labels)
        inputs = [table for table, want in zip(tables, wanted, strict=True) if want]
        found = iter(torch.autograd.grad(value, inputs, upstream, None, True, allow_unused=True))
        return None, None, None, *(next(found) if want else None for want in wanted)
