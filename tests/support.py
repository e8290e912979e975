"""Makes the files that tests read."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parent.parent
LETTERS = ROOT / "data" / "letter.data.gz"
FIXTURES = ROOT / "tests" / "fixtures"


def taskar_rows(samples, separator="\t", fold=True):
    lines = []
    for number, sample in enumerate(samples, 1):
        for place, (letter, glyph) in enumerate(zip(sample.text, sample.pixels, strict=True), 1):
            following = -1 if place == len(sample.text) else len(lines) + 2
            fields = [len(lines) + 1, letter, following, number, place, *[sample.fold or 0] * fold]
            lines.append(separator.join(map(str, fields + (glyph.ravel() // 255).tolist())))
    return "\n".join(lines) + "\n"


def printed(text, size=28):
    """Black on white."""
    font = ImageFont.load_default(size)
    page = Image.new("L", (round(font.getlength(text)) + 16, size + 16), 255)
    ImageDraw.Draw(page).text((8, 4), text, 0, font)
    return page


def on_paper(glyphs, scale=1):
    """Glyphs side by side with nothing between them, black on white."""
    return Image.fromarray(~np.hstack(list(glyphs)).repeat(scale, 0).repeat(scale, 1))


def records(output):
    return [json.loads(line) for line in output.splitlines()]
