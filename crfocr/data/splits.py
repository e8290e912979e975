"""Sets samples aside for testing and validation.

Each sample's own content decides its place, so adding or deleting others does not move it.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Sequence

from crfocr.data.sample import Sample
from crfocr.image.picture import Glyphs

log = logging.getLogger("crfocr")
FOLDS = 10
_ENOUGH = 2000  # validation samples: more would only slow each epoch
_FEWEST_STRINGS = 20  # with fewer, holding some out would take too much of the vocabulary


def digest(content: str | bytes) -> int:
    """A hash of 56 bits that is the same on every machine."""
    raw = content.encode(errors="replace") if isinstance(content, str) else content
    return int.from_bytes(hashlib.blake2b(raw, digest_size=7).digest())


def pixel_digest(sample: Sample) -> int:
    writing = sample.writing
    assert writing
    return digest((writing.ink if isinstance(writing, Glyphs) else writing.greys).tobytes())


def fold_of(sample: Sample) -> int:
    return pixel_digest(sample) % FOLDS if sample.fold is None else sample.fold


def hold_out(
    texts: Sequence[str],
    pictures: Sequence[int],
    share: float,
    whole_strings: bool,
    seed: int,
    known: str = "",
    seen: Collection[int] = (),
) -> set[int]:
    """Indices of about `share` of the samples, each given as its text and its `pixel_digest`.

    Every letter stays in training, unless the model has `known` it from the start. So do the
    texts whose digests it has `seen`, if others can be held out as whole strings.
    """
    while share * len(texts) > _ENOUGH:  # in halves, so that it seldom changes
        share /= 2
    if whole_strings and share and 0 < len(set(texts)) < _FEWEST_STRINGS:
        log.info("Too few distinct strings to hold some out: validating on random samples.")
        whole_strings = False
    keys = texts if whole_strings else list(map(str, pictures))
    lots = {key: digest(f"{seed} {key}") / 2**56 for key in set(keys)}
    held = sorted(
        (i for i, key in enumerate(keys) if lots[key] < share), key=lambda i: lots[keys[i]]
    )

    if whole_strings:
        held = [index for index in held if digest(texts[index]) not in seen] or held

    in_training = Counter("".join(texts) + known) - Counter("".join(texts[i] for i in held))
    needed = set()
    for index in reversed(held):
        if not all(letter in in_training for letter in texts[index]):
            needed.add(keys[index])
            in_training.update(texts[index])
    return {index for index in held if keys[index] not in needed}
