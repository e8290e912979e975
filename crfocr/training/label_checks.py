"""Labels that plainly do not fit their pictures. Trained on, they teach a model to guess."""

import itertools
import logging
from collections.abc import Sequence

from crfocr.alphabet import UNREADABLE
from crfocr.errors import CrfocrError, unusable
from crfocr.model.checkpoint import Checkpoint
from crfocr.model.scorer import ready
from crfocr.reading.options import Options
from crfocr.reading.recognizer import Framed, Recognizer

log = logging.getLogger("crfocr")
_PROMPTS = 2  # different texts that empty fields may show, such as a printed "Name:"


def check_empty_labels(empty: Sequence[Framed], checkpoint: Checkpoint) -> None:
    """A table that is only half filled in says of the other half that nothing is written there."""
    architecture = checkpoint.architecture
    if not empty or not (UNREADABLE in architecture.alphabet or architecture.frozen):
        return
    recognizer = Recognizer(*ready(checkpoint, "cpu", None))
    readings = itertools.chain(*recognizer.read_framed(empty, Options(letters=False)))
    written = [x for x in readings if sum(map(str.isalnum, x.text)) > 1]
    faults = [f"{x.source}: the label is empty, but it looks like {x.text!r}" for x in written]
    if len({x.text for x in written}) > max(_PROMPTS, len(empty) // 2):
        raise CrfocrError(*unusable(faults).args, "Fill in their labels, or delete their rows.")
    for fault in faults[:_PROMPTS]:
        log.warning(fault)
