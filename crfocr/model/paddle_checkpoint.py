"""A PaddleOCR model as a checkpoint, and all the letters that such a checkpoint reads."""

import os
from dataclasses import replace
from pathlib import Path

from crfocr.alphabet import UNREADABLE
from crfocr.files import PADDLE
from crfocr.image.paddle_framer import new_paddle_framer
from crfocr.model.architecture import Architecture, Frozen
from crfocr.model.checkpoint import Calibration, Checkpoint
from crfocr.model.paddle_files import source_of
from crfocr.model.paddle_network import network_of, open_network
from crfocr.model.tensor_file import load_tensor_file, prefixed

GUARD = Path(__file__).with_name("paddle_guard.safetensors")
"""For PP-OCRv6 small, whose digest is its header. Other models go without one."""
_UNTUNED = Calibration(letters=0.8)  # at 1, 7% of the `ok` readings of cursive words are wrong


def untuned(name: str | os.PathLike[str]) -> Checkpoint:
    network, guard = open_network(name), load_tensor_file(GUARD)
    architecture = Architecture(
        alphabet="".join(filter(str.isascii, network.letters)) + UNREADABLE,
        framer=new_paddle_framer(),
        features=(PADDLE,),
        frozen=Frozen(
            source=source_of(name), digest=network.digest, file_digest=network.file_digest
        ),
        pool=False,
    )
    weights = prefixed(f"{PADDLE}.guard", guard.arrays) if guard.header == network.digest else {}
    return Checkpoint(architecture, weights, _UNTUNED, {})


def with_all_letters(checkpoint: Checkpoint) -> Checkpoint:
    """A checkpoint lists the letters that it was tuned with. The network's others follow them."""
    architecture, frozen = checkpoint.architecture, checkpoint.architecture.frozen
    if not frozen or not frozen.other_letters:
        return checkpoint
    letters = "".join(dict.fromkeys(architecture.alphabet + network_of(frozen).letters))
    return replace(
        checkpoint,
        architecture=architecture.model_copy(update={"alphabet": letters}),
        context={name: replace(x, labels=len(letters)) for name, x in checkpoint.context.items()},
    )
