"""Makes pictures to try crfocr on: `python -m crfocr.examples` writes them to examples/."""

import csv
import io
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from crfocr import example_forms
from crfocr.data.sources import read_labelled
from crfocr.files import BUNDLE
from crfocr.image.picture import Glyphs, Ink

WORDS = ["chain", "random", "field", "letters", "marginal", "quickly"]
"""None of them is among the 55 words of the letters set."""
_FONTS = ["DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif"]


def scan(glyphs: Ink, random: Generator, boxes: int = 0) -> Image.Image:
    """Glyphs four times as large on grey paper, as a JPEG: at uneven gaps, or in a row of boxes."""
    count, height, width = len(glyphs), 4 * glyphs.shape[1], 4 * glyphs.shape[2]
    pitches = np.full(boxes, width + 16) if boxes else width + random.integers(3, 20, count)
    lefts = 28 + pitches.cumsum() - pitches
    page = Image.new("L", (int(pitches.sum()) + 48, height + 56), int(random.integers(185, 225)))
    for left, glyph in zip(lefts.tolist(), glyphs, strict=False):
        stencil = Image.fromarray(glyph).resize((width, height), Image.Resampling.BILINEAR)
        page.paste(30, (left, 28 + int(random.integers(-2, 3))), stencil)
    for left in lefts[:boxes].tolist():
        ImageDraw.Draw(page).rectangle((left - 9, 20, left + width + 8, height + 35), None, 60, 2)
    return _as_jpeg(np.asarray(page) + random.normal(0, 3, page.size[::-1]))


def photograph(text: str, random: Generator) -> Image.Image:
    """Light print on a dark coloured plate, a little tilted, blurred and unevenly lit."""
    font = example_forms.font(str(random.choice(_FONTS)), int(random.integers(26, 44)))
    left, top, right, bottom = (int(margin) for margin in random.integers(12, 36, 4))
    size = (round(font.getlength(text)) + left + right, round(font.size) + top + bottom)
    plate = Image.new("RGB", size, paper := tuple(random.integers(0, 90, 3).tolist()))
    ImageDraw.Draw(plate).text(
        (left, top), text, tuple(random.integers(170, 256, 3).tolist()), font
    )
    plate = plate.rotate(random.uniform(-3, 3), Image.Resampling.BICUBIC, fillcolor=paper)
    pixels = np.asarray(plate.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.1))))
    light = np.linspace(random.uniform(0.65, 1.1), random.uniform(0.65, 1.1), size[0])[:, None]
    return _as_jpeg(pixels * light + random.normal(0, 5, pixels.shape))


def write_codes(table: Path, count: int, seed: int, letters: str = "ABCEHKMPTX") -> None:
    """Photographs of codes such as `AB 1234`, in a folder beside the table of their labels."""
    random = np.random.default_rng(seed)
    table.with_suffix("").mkdir(parents=True, exist_ok=True)
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "text"])
        for number in range(count):
            text = "".join(random.choice(list(letters), 2)) + f" {random.integers(10_000):04}"
            name = f"{table.stem}/{number:03}.jpg"
            photograph(text, random).save(table.parent / name, quality=90)
            writer.writerow([name, text])


def write_words(folder: Path) -> None:
    """Words put together from glyphs of fold 0, which the bundled configs never train on."""
    random = np.random.default_rng(0)
    glyphs: dict[str, list[Ink]] = defaultdict(list)
    for sample in read_labelled(BUNDLE / "data" / "letter.data.gz"):
        if sample.fold == 0 and isinstance(sample.writing, Glyphs):
            for letter, glyph in zip(sample.text or "", sample.writing.ink, strict=True):
                glyphs[letter].append(glyph)
    folder.mkdir(parents=True, exist_ok=True)
    for index, word in enumerate(WORDS):
        chosen = np.stack([glyphs[x][random.integers(len(glyphs[x]))] for x in word])
        scan(chosen, random, boxes=8 * (index % 2)).save(folder / f"{word}.png")


def _as_jpeg(pixels: np.ndarray) -> Image.Image:
    buffer = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "jpeg", quality=75)
    return Image.open(buffer)


if __name__ == "__main__":
    write_words(Path("examples/words"))
    write_codes(Path("examples/codes/train.csv"), 300, seed=0)
    write_codes(Path("examples/codes/test.csv"), 100, seed=1)
    write_codes(Path("examples/codes/more.csv"), 60, seed=2, letters="ABDFG")
    example_forms.write_claims(Path("examples/claims"))
