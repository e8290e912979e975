"""Makes up an expense claim and scans of it, to try `extract` on."""

import csv
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from stdnum import iban

from crfocr.image.picture import Box

SIZE = 1654, 1169  # A5 at 200 dpi
TOWNS = ["Athens", "Bergen", "Cork", "Dresden", "Ghent", "Lisbon", "Lyon", "Porto", "Turin"]
FIELDS = {  # the label, the box, and the rest of its entry in the form file
    "staff": ("Staff number", Box(400, 250, 700, 320), r"cells: 5, pattern: '\d{5}'"),
    "town": ("Destination", Box(1060, 250, 1540, 320), "lexicon: towns.txt"),
    "start": ("First day", Box(400, 370, 780, 440), "type: 'date:%d/%m/%Y'"),
    "end": ("Last day", Box(1060, 370, 1440, 440), "type: 'date:%d/%m/%Y'"),
    "account": ("Account (IBAN)", Box(400, 490, 1300, 560), "type: iban"),
    "travel": ("Travel", Box(400, 650, 740, 720), "type: amount"),
    "hotel": ("Hotel", Box(400, 740, 740, 810), "type: amount"),
    "total": ("Total claimed", Box(400, 850, 740, 920), "type: amount"),
    "receipts": ("Receipts attached", Box(1160, 662, 1206, 708), "type: tick"),
}
RULES = ["travel + hotel == total", "start <= end"]
_AMOUNTS = ["travel", "hotel", "total"]
_SMALL_PRINT = [
    "This form and all that is written on it are made up. Write clearly, in dark ink.",
    "Hand it in within thirty days of your return, and keep a copy for yourself.",
]
_PENS = ["DejaVuSans-Oblique", "DejaVuSansMono-Oblique", "STIXGeneralItalic", "cmss10"]


def blank(title: str = "Travel expense claim", labels: Mapping[str, str] = {}) -> Image.Image:
    """With another title or other labels, it is a different form of the same layout."""
    page = Image.new("L", SIZE, 255)
    draw = ImageDraw.Draw(page)
    draw.text((110, 90), title, 0, font("DejaVuSans-Bold", 58))
    draw.text((1330, 115), "Form T-1, 2024", 0, font("DejaVuSans", 26))
    draw.line((110, 190, 1544, 190), 0, 4)
    for name, (label, box, _) in FIELDS.items():
        at = box.left - 24, (box.top + box.bottom) // 2
        draw.text(at, labels.get(name, label), 0, font("DejaVuSans", 30), "rm")
        if name == "town":
            draw.line((box.left, box.bottom - 8, box.right, box.bottom - 8), 0, 2)
        else:
            draw.rectangle(box, None, 0, 2)
        if name in _AMOUNTS:
            draw.text((box.left + 10, at[1]), "EUR", 90, font("DejaVuSans", 22), "lm")
    comb = FIELDS["staff"][1]
    for x in range(comb.left, comb.right, comb.width // 5):
        draw.line((x, comb.top, x, comb.bottom), 0, 2)
    draw.text((110, 1010), "\n".join(_SMALL_PRINT), 0, font("DejaVuSerif", 26), spacing=14)
    return page


def answers(random: Generator, slip: bool = False) -> dict[str, str]:
    """With a `slip`, the total is added up wrongly."""
    start = date(2024, 1, 1) + timedelta(int(random.integers(350)))
    travel, hotel = random.integers(900, 60_000, 2).tolist()
    cents = travel, hotel, travel + hotel + 1000 * slip
    return {
        "staff": f"{random.integers(3000):05}",
        "town": str(random.choice(TOWNS)),
        "start": f"{start:%d/%m/%Y}",
        "end": f"{start + timedelta(int(random.integers(9))):%d/%m/%Y}",
        "account": account(random),
        **{name: f"{x / 100:.2f}" for name, x in zip(_AMOUNTS, cents, strict=True)},
        "receipts": "x" if random.random() < 0.6 else "",
    }


def account(random: Generator) -> str:
    """A valid IBAN of no bank: German bank codes do not begin with 0."""
    digits = "0" + "".join(map(str, random.integers(10, size=17)))
    return iban.format("DE" + iban.calc_check_digits("DE00" + digits) + digits)


def filled(page: Image.Image, texts: Mapping[str, str], random: Generator) -> Image.Image:
    """Each letter has a size, tilt and place of its own, as if it were written by hand."""
    page, pen = page.copy(), str(random.choice(_PENS))
    for name, text in texts.items():
        box = FIELDS[name][1]
        x = box.left + random.uniform(14, 30) + 56 * (name in _AMOUNTS)
        y = (box.top + box.bottom) / 2 + random.uniform(-4, 8)
        for index, letter in enumerate(text):
            face = font(pen, int(random.integers(44, 50)))
            centre = x + face.getlength(letter) / 2
            if name == "staff":
                centre = box.left + (index + 0.5) * box.width / 5 + random.uniform(-6, 6)
            elif name == "receipts":
                centre, y = (box.left + box.right) / 2, box.top + 18
            stencil = Image.new("L", (80, 80))
            ImageDraw.Draw(stencil).text((40, 40), letter, 255, face, "mm")
            stencil = stencil.rotate(random.uniform(-6, 6), Image.Resampling.BICUBIC)
            page.paste(50, (round(centre) - 40, round(y + random.uniform(-2, 2)) - 40), stencil)
            x += face.getlength(letter) + random.uniform(0, 3)
    return page


def scanned(page: Image.Image, random: Generator, photo: bool = False) -> Image.Image:
    """A little askew or, as a `photo`, in perspective on a desk and unevenly lit."""
    width, height = page.size
    outward = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    corners = (outward + 1) / 2 * page.size
    if photo:
        corners += outward * random.uniform(30, 170, (4, 2))
        page = page.transform(page.size, *_perspective(page.size, corners), fillcolor=70)
    else:
        page = page.rotate(random.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor=255)
    light = np.linspace(random.uniform(0.5, 0.7) if photo else 0.95, 0.95, width)
    greys = np.asarray(page.filter(ImageFilter.GaussianBlur(0.9 if photo else 0.6))) * light
    greys += 3 * random.standard_normal((height, width), np.float32)
    return Image.fromarray(greys.clip(0, 255).astype(np.uint8))


def write_form(folder: Path) -> Path:
    """The form file, with its page and its lexicon."""
    folder.mkdir(parents=True, exist_ok=True)
    blank().save(folder / "blank.png")
    (folder / "towns.txt").write_text("\n".join(TOWNS) + "\n")
    fields = [f"  {name}: {{box: {list(box)}, {rest}}}" for name, (_, box, rest) in FIELDS.items()]
    rules = [f"  - {rule}" for rule in RULES]
    lines = ["page: blank.png", "filled: false", "fields:", *fields, "rules:", *rules]
    (folder / "form.yaml").write_text("\n".join(lines) + "\n")
    return folder / "form.yaml"


def write_claims(folder: Path) -> None:
    """The form, and eight scans. The third is upside down, and the fifth is added up wrongly."""
    write_form(folder)
    random = np.random.default_rng(0)
    truth = [answers(random, slip=number == 5) for number in range(1, 9)]
    pages = [
        scanned(filled(blank(), texts, random), random, photo=number % 4 == 0)
        for number, texts in enumerate(truth, 1)
    ]
    pages[2] = pages[2].rotate(180)
    pages[0].save(folder / "scans.pdf", save_all=True, append_images=pages[1:], resolution=200)
    with (folder / "truth.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, FIELDS)
        writer.writeheader()
        writer.writerows(truth)


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    """One of those that come with matplotlib."""
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts", "ttf", f"{name}.ttf"), size)


def _perspective(
    size: tuple[int, int], corners: np.ndarray
) -> tuple[Image.Transform, list[float], Image.Resampling]:
    """Pillow's arguments for a picture whose corners show these points."""
    width, height = size
    rows = []
    for (x, y), (u, v) in zip([(0, 0), (0, height), size, (width, 0)], corners, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    coefficients = np.linalg.solve(rows, corners.ravel()).tolist()
    return Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BICUBIC
