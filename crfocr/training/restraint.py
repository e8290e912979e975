"""Takes back the part of tuning's change that the labels did not ask for.

Adam moves every weight however little there is to learn, and so forgets. On the straight way from
the old weights to the new, the labels are often learnt long before the end (Wortsman et al. 2022).
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from crfocr.data.sample import Example, Sample
from crfocr.evaluation.metrics import Accuracy
from crfocr.image.framer import Frames
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.scorer import ready
from crfocr.model.tensor_file import Arrays
from crfocr.reading.options import Options
from crfocr.reading.recognizer import Recognizer
from crfocr.training.recipes import recipe_for
from crfocr.training.tuning import between

_FEW_LABELS = 300  # more of them hold the weights in place themselves
# The last labels to be learnt are the odd and the wrong ones. So many may stay unlearnt:
_SLACK, _SLACK_SHARE = 2, 0.25  # the latter of those that tuning mended


def restrained(old: Arrays, tuned: Checkpoint, examples: Sequence[Example]) -> Checkpoint:
    """The model nearest to the `old` weights that reads `examples` about as well as `tuned`."""
    shares = recipe_for(tuned.architecture.framer).lesser_shares
    if not shares or len(examples) > _FEW_LABELS:
        return tuned
    before, after = (_errors(x, examples) for x in (replace(tuned, weights=old), tuned))
    enough = after + min(_SLACK, _SLACK_SHARE * (before - after))
    nearer = (replace(tuned, weights=between(old, tuned.weights, share)) for share in shares)
    return next((x for x in nearer if _errors(x, examples) <= enough), tuned)


def _errors(checkpoint: Checkpoint, examples: Sequence[Example]) -> int:
    recognizer = Recognizer(*ready(checkpoint, "cpu", None))
    framed = ((Sample("", text=x.text), Frames(x.frames)) for x in examples)
    readings = itertools.chain(*recognizer.read_framed(framed, Options(letters=False)))
    return Accuracy.of(readings, recognizer.framer.topology.aligned).wrong_words
