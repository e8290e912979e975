"""Sets samples aside for testing and for validation."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from crfocr.data.sample import Sample

log = logging.getLogger("crfocr")
_ENOUGH = 2000  # samples: more would only slow each epoch
FOLDS = 10


def with_folds(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Deal the samples into folds in turn, unless their file gave them one."""
    for index, sample in enumerate(samples):
        if sample.fold is None:
            sample.fold = index % FOLDS
        yield sample


def hold_out(texts: Sequence[str], share: float, whole_strings: bool, seed: int) -> set[int]:
    """Indices of about `share` of the samples, such that every letter stays in training."""
    wanted = min(round(share * len(texts)), _ENOUGH)
    groups: dict[str | int, list[int]] = {}
    for index, text in enumerate(texts):
        groups.setdefault(text if whole_strings else index, []).append(index)
    candidates = list(groups.values())
    random.Random(seed).shuffle(candidates)

    groups_with = Counter(letter for group in candidates for letter in set(texts[group[0]]))
    held: set[int] = set()
    for group in candidates:
        if len(held) >= wanted:
            break
        letters = set(texts[group[0]])
        if len(held) + len(group) <= 1.5 * wanted and all(groups_with[x] > 1 for x in letters):
            groups_with.subtract(letters)
            held.update(group)
    if whole_strings and len(held) < wanted / 2:
        log.info("Too few distinct strings to hold some out: validating on random samples.")
        return hold_out(texts, share, False, seed)
    return held
