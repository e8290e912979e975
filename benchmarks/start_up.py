"""How soon `predict` answers, and how its time grows with the length of a line."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import CRFOCR, command, header, race, row
from PIL import Image, ImageDraw, ImageFont

import crfocr

LIBRARIES = "import numpy, onnxruntime, PIL.Image, pydantic, rapidfuzz, safetensors, typer"


def printed(text):
    font = ImageFont.load_default(28)
    page = Image.new("L", (round(font.getlength(text)) + 16, 44), 255)
    ImageDraw.Draw(page).text((8, 4), text, 0, font)
    return page


def main(folder):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # as crfocr does
    picture = folder / "code.png"
    printed("AB 1234").save(picture)
    lines = {
        "`import torch`": [sys.executable, "-c", "import torch"],
        "`predict` of one picture": [*CRFOCR, "predict", picture, "--checkpoint", "base"],
        "importing the libraries that it needs": [sys.executable, "-c", LIBRARIES],
    }
    rounds = [[command(*line)[0] for line in lines.values()] for _ in range(9)]
    seconds = np.median(rounds, axis=0)
    header("whole command", "seconds", "share")
    for name, taken in zip(lines, seconds, strict=True):
        row(name, f"{taken:.2f}", f"{taken / seconds[0]:.2f}")

    header("letters in the line", "ms, with letter boxes", "ms a letter")
    recognizer = crfocr.Recognizer.load()
    for count in (40, 80, 160, 320):
        line = printed(("ORDER 4821 OF JULY, " * 16)[:count])
        (taken,) = race(lambda line=line: recognizer.read(line), seconds=1)
        row(
            len(recognizer.read(line)[0].letters),
            f"{1e3 * taken:.0f}",
            f"{1e3 * taken / count:.2f}",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
