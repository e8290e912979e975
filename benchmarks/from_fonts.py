"""Teaches Cyrillic codes from fonts alone: `from_fonts.py FONTS`.

It trains on the fonts that come with matplotlib, and reads pictures that Pillow draws in the other
fonts of the folder FONTS. The renderer has no part in those.
"""

import sys
import tempfile
import time
from pathlib import Path

import matplotlib
import numpy as np
from common import header, row
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import crfocr
from crfocr.data.render.fonts import find_fonts

LETTERS = "АБВГДЕЖЗИКЛМНПРСТУФХЦЧШЭЮЯ"
PATTERN = r"[А-Я]{2} \d{4}"
TAUGHT = ["DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral"]
PICTURES = 400


def photograph(text, font, random):
    picture = Image.new("L", (300, 70), int(random.integers(170, 250)))
    ink = int(random.integers(0, 90))
    ImageDraw.Draw(picture).text((150, 35), text, ink, ImageFont.truetype(font, 40), "mm")
    tilted = picture.rotate(
        random.uniform(-3, 3), Image.BILINEAR, fillcolor=picture.getpixel((0, 0))
    )
    blurred = np.asarray(tilted.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.5))))
    return np.uint8((blurred + random.normal(0, 6, blurred.shape)).clip(0, 255))


def main(folder):
    random, own = np.random.default_rng(0), Path(matplotlib.get_data_path(), "fonts", "ttf")
    able = [font.path for font in find_fonts([Path(folder)]) if font.spells(LETTERS)]
    others = [path for path in able if not path.name.startswith(("DejaVu", "STIX"))]
    texts = [
        f"{''.join(random.choice(list(LETTERS), 2))} {random.integers(10_000):04}"
        for _ in range(PICTURES)
    ]
    pictures = [photograph(text, random.choice(others), random) for text in texts]
    fonts = [own / f"{name}.ttf" for name in TAUGHT]
    render = {"fonts": fonts, "pattern": PATTERN, "pictures": 2000}
    config = {
        "data": {"alphabet": LETTERS + " 0123456789", "render": render},
        "training": {"epochs": 3},
    }
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        recognizer = crfocr.train(config, Path(scratch, "run")).recognizer
        seconds = time.perf_counter() - began
    header("other fonts", "seconds", "pattern", "exactly right", "`ok`", "wrong among `ok`")
    for pattern in (None, PATTERN):
        found = recognizer.read(pictures, pattern=pattern, letters=False)
        right = np.array([x.text == text for x, text in zip(found, texts, strict=True)])
        ok = np.array([x.status == "ok" for x in found])
        shares = f"{right.mean():.1%}", f"{ok.mean():.0%}"
        row(len(others), f"{seconds:.0f}", bool(pattern), *shares, np.sum(ok & ~right))


if __name__ == "__main__":
    main(*sys.argv[1:])
