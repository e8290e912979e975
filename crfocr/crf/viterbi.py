"""The best path of each chain."""

import torch
from torch import Tensor

from crfocr.crf.packed import PackedScores

_CACHE = 1 << 19  # candidate scores made at once: about what a core's cache holds
_RECENTRE = 16  # steps between shifts back to 0, which keep long sequences precise


def best_labels(packed: PackedScores) -> Tensor:
    """The label of each packed row."""
    sizes, picks, transitions = packed.packing.sizes, packed.picks(), packed.transitions
    count = transitions.shape[-1]
    scores = packed.add_ends(packed.packed_emissions()[0]).t()  # (labels, rows)
    # Kernels vectorise over the axis that is contiguous, so that should be the longer one.
    by_rows = sizes[0] > count and picks is None
    steps = (scores.contiguous() if by_rows else scores).split_with_sizes(sizes, 1)
    rows_at_once = max(_CACHE // count**2, 64 if by_rows else 1)
    shared, rows_held = transitions.unsqueeze(-1), 0

    # best[t, k] = emissions[t, k] + max over j of best[t - 1, j] + transitions[j, k]
    # Only the maxima are kept: taking their indices too costs several times as much.
    for step in range(1, len(sizes)):
        for begin in range(0, sizes[step], rows_at_once):
            rows = min(rows_at_once, sizes[step] - begin)
            before, now = steps[step - 1], steps[step]
            if rows < sizes[step - 1]:
                before, now = before.narrow(1, begin, rows), now.narrow(1, begin, rows)
            if rows != rows_held:
                rows_held, flat = rows, scores.new_empty(count + 1, count * rows)
                strides = (count * rows, rows, 1) if by_rows else (count * rows, 1, count)
                shaped = flat.as_strided((count + 1, count, rows), strides)
                candidates, best, flat, flat_best = shaped[:-1], shaped[-1], flat[:-1], flat[-1]
            if picks is not None:
                shared = transitions[picks[step - 1][begin : begin + rows]].permute(1, 2, 0)
            torch.add(before.unsqueeze(1), shared, out=candidates)  # (previous, next, rows)
            torch.amax(flat, 0, out=flat_best)
            now.add_(best)
        if step % _RECENTRE == 0:
            steps[step].sub_(steps[step].amax(0).clamp_(min=torch.finfo(scores.dtype).min))

    # Going back, only the column of the label that follows is worked out again.
    labels = [steps[-1].max(0).indices]
    for step in range(len(sizes) - 2, -1, -1):
        after, now = labels[-1], steps[step]
        going_on = now if sizes[step] == sizes[step + 1] else now[:, : sizes[step + 1]]
        going_on.add_(
            transitions.index_select(1, after)
            if picks is None
            else transitions[picks[step], :, after].t()
        )
        labels.append(now.max(0).indices)
    return torch.cat(labels[::-1])
