"""Takes back the part of tuning's change that the labels did not ask for.

Adam moves every weight however little there is to learn, and so forgets. On the straight way from
the old weights to the new, the labels are often learnt long before the end (Wortsman et al. 2022).
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crfocr.data.sample import Example, Sample
from crfocr.image.framer import Frames
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.scorer import ready
from crfocr.model.tensor_file import Arrays
from crfocr.reading.options import Options
from crfocr.reading.recognizer import Recognizer
from crfocr.training.recipes import recipe_for
from crfocr.training.tuning import between

_FEW_LABELS = 300  # more of them hold the weights in place themselves
_SURE_ENOUGH = 0.95  # of the mean confidence that the whole change gives the labels


def restrained(old: Arrays, tuned: Checkpoint, examples: Sequence[Example]) -> Checkpoint:
    """The model nearest to the `old` weights that reads every example which `tuned` does."""
    shares = recipe_for(tuned.architecture.framer).lesser_shares
    if not shares or len(examples) > _FEW_LABELS:
        return tuned
    wanted = _confidences(tuned, examples)
    for share in shares:
        nearer = replace(tuned, weights=between(old, tuned.weights, share))
        found = _confidences(nearer, examples)
        if found[wanted > 0].all() and found.sum() >= _SURE_ENOUGH * wanted.sum():
            return nearer
    return tuned


def _confidences(checkpoint: Checkpoint, examples: Sequence[Example]) -> NDArray[np.float64]:
    """0 where an example is misread."""
    recognizer = Recognizer(*ready(checkpoint, "cpu", None))
    framed = ((Sample("", text=x.text), Frames(x.frames)) for x in examples)
    readings = itertools.chain(*recognizer.read_framed(framed, Options(letters=False)))
    return np.array([x.confidence if x.text == x.sample.text else 0.0 for x in readings])
