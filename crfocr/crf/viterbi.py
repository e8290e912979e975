"""The best path of each chain."""

from crfocr.crf.arrays import Array, amax, argmax, contiguous, library, peaks, split, take
from crfocr.crf.packed import PackedScores

_CACHE = 1 << 19  # candidate scores made at once: about what a core's cache holds
_RECENTRE = 16  # steps between shifts back to 0, which keep long sequences precise


def best_labels(packed: PackedScores) -> Array:
    """The label of each packed row."""
    best = packed.packed_emissions()
    # Kernels vectorise over the axis that is contiguous, so that should be the longer one.
    by_rows = packed.packing.filled > best.shape[1] and packed.matrix is None
    if by_rows:
        best = contiguous(best.T).T
    best -= peaks(best)
    steps = split(best, packed.packing.sizes)
    if packed.scores.start is not None:
        steps[0] += packed.scores.start
    _forward(steps, split(best[:, :, None], packed.packing.sizes), packed, by_rows)
    return _backtrack(steps, packed)


def _forward(steps: list[Array], columns: list[Array], packed: PackedScores, by_rows: bool) -> None:
    """best[t, k] = emissions[t, k] + max over j of best[t - 1, j] + transitions[j, k], in place.

    Only the maxima are kept: taking their indices too costs several times as much.
    """
    sizes, picks, links = packed.packing.sizes, packed.picks(), packed.transitions
    xp, count = library(links), links.shape[-1]
    rows_at_once, rows_held = max(_CACHE // count**2, 64 if by_rows else 1), 0
    for step in range(1, len(sizes)):
        for begin in range(0, sizes[step], rows_at_once):
            rows = min(rows_at_once, sizes[step] - begin)
            before, now = columns[step - 1], steps[step]
            if rows < sizes[step - 1]:
                before, now = before[begin : begin + rows], now[begin : begin + rows]
            if rows != rows_held:
                rows_held = rows
                shape = (count + 1, count, rows) if by_rows else (count + 1, rows, count)
                memory = xp.empty(shape, dtype=now.dtype, device=now.device)
                held, held_maxima = memory[:-1], memory[-1]
                candidates = (held.mT if by_rows else held).swapaxes(0, 1)
                maxima = held_maxima.T if by_rows else held_maxima
            if picks is not None:
                links = take(packed.transitions, picks[step - 1][begin : begin + rows])
            xp.add(before, links, out=candidates)  # (rows, previous, next)
            amax(held, 0, out=held_maxima)
            now += maxima
        if step % _RECENTRE == 0:
            steps[step] -= peaks(steps[step])


def _backtrack(steps: list[Array], packed: PackedScores) -> Array:
    """Only the transitions into the label that follows are added again."""
    sizes, picks, stop = packed.packing.sizes, packed.picks(), packed.scores.stop
    transitions, following = packed.transitions, 0
    labels: list[Array] = []
    for step in reversed(range(len(sizes))):
        going_on = now = steps[step]
        if following < sizes[step]:
            going_on, ending = now[:following], now[following:]
            if stop is not None:
                ending += stop
        if following and picks is None:
            going_on += take(transitions, labels[-1], axis=1).T
        elif following and picks:
            going_on += transitions[picks[step], :, labels[-1]]
        labels.append(argmax(now))
        following = sizes[step]
    return library(transitions).concatenate(labels[::-1])
