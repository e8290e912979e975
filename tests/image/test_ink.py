"""The framers that threshold to ink say when that loses writing, and seldom otherwise."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps
from support import FIXTURES

from crfocr import Recognizer, examples, read_samples
from crfocr.image.glyph_framer import GlyphFramer
from crfocr.image.ink_line_framer import InkLineFramer
from crfocr.image.marks import dilated
from crfocr.image.picture import Picture

PAPER, PEN, PENCIL = 230, 20, 160
SIZES = [22, 40, 90]


@pytest.fixture(params=[GlyphFramer(height=16, width=8), InkLineFramer(height=32, width=4)])
def framer(request):
    return request.param


def field(size, text="", pale=(), colours=(PAPER, PEN, PENCIL)):
    """Six letters wide and two high. The letters at the places `pale` are in the third colour."""
    paper, pen, pencil = colours
    font = ImageFont.load_default(size)
    page = Image.new("RGB" if isinstance(paper, str) else "L", (6 * size, 2 * size), paper)
    for place, letter in enumerate(text):
        corner = size + font.getlength(text[:place]) + place * size / 12, 0.4 * size
        ImageDraw.Draw(page).text(corner, letter, pencil if place in pale else pen, font)
    return page


def pencilled(size):
    return field(size, "1250", range(4))


def marked(page, *shares, colour=PEN, hollow=False):
    """With a rectangle whose left, top, right and bottom are shares of the page."""
    box = [round(share * side) for share, side in zip(shares, page.size * 2, strict=True)]
    ImageDraw.Draw(page).rectangle(box, None if hollow else colour, colour, page.height // 40)
    return page


def boxed(page, colour=PEN):
    return marked(page, 0.03, 0.08, 0.97, 0.92, colour=colour, hollow=True)


def ruled(page, colour=PEN):
    return marked(page, 0.02, 0.85, 0.98, 0.86, colour=colour)


def specked(page):
    ImageDraw.Draw(page).rectangle((4, 4, 5, 5), PEN)
    return page


def tilted(page):
    return ImageOps.expand(page, 12, PAPER).rotate(1.5, Image.Resampling.BICUBIC, fillcolor=PAPER)


def shaded(page, start, softness):
    x = np.linspace(0, 1, page.width)
    light = 1 - 0.7 * np.clip((x - start) / softness, 0, 1)
    return Image.fromarray(np.uint8(np.asarray(page) * light))


def on_desk(size):
    """The desk is not plain, or it would be taken off as a margin."""
    return specked(ImageOps.expand(field(size, "river"), 3 * size, 50))


def comb(size):
    page = ruled(field(size))
    for left in np.linspace(0.02, 0.98, 7):
        marked(page, left, 0.45, left, 0.85)
    return page


FAULTS = {
    "pale first letter": lambda size: field(size, "summer", [0]),
    "pale first stroke": lambda size: field(size, "lane", [0]),
    "pale middle letter": lambda size: field(size, "summer", [2]),
    "pale tail": lambda size: field(size, "1250", [2, 3]),
    "pale minus": lambda size: field(size, "-250", [0]),
    "pale letter in a tilted box": lambda size: tilted(boxed(field(size, "1250", [3]))),
    "pale letter on a line": lambda size: ruled(field(size, "1250", [0])),
    "yellow tail": lambda size: field(size, "1250", [2, 3], ("white", "black", "gold")),
    "pencil in a box": lambda size: boxed(pencilled(size)),
    "pencil on a line": lambda size: ruled(pencilled(size)),
    "pencil and a speck": lambda size: specked(field(size, "1250", range(4), (PAPER, PEN, 190))),
    "dark photograph": lambda size: field(size, "1250", colours=(18, 4, 4)),
    "sharp shadow": lambda size: shaded(field(size, "2345678"), 0.7, 0.02),
    "soft shadow": lambda size: shaded(field(size, "2345678"), 0.45, 0.15),
    "label on a desk": on_desk,
    "long dash": lambda size: marked(field(size), 0.3, 0.5, 0.7, 0.5),
    "cell border": lambda size: marked(field(size, "22"), 0.03, 0, 0.035, 1),
    "empty comb": comb,
    "struck out": lambda size: marked(field(size, "62974"), 0.1, 0.5, 0.8, 0.51),
    "two lines": lambda size: Image.fromarray(np.vstack([field(size, "chain")] * 2)),
    "sideways": lambda size: field(size, "23104").rotate(90, expand=True),
}
SOUND = {
    "plain": lambda size: field(size, "quickly"),
    "amount": lambda size: field(size, "-31.50"),
    "all in pencil": pencilled,
    "in a box": lambda size: boxed(field(size, "1250")),
    "in a pale box": lambda size: boxed(field(size, "1250"), PENCIL),
    "in a tilted box": lambda size: tilted(boxed(field(size, "1250"))),
    "on a line": lambda size: ruled(field(size, "858")),
    "on a pale line": lambda size: ruled(field(size, "858"), PENCIL),
    "with a speck": lambda size: specked(field(size, "858")),
    "empty": field,
    "empty box": lambda size: boxed(field(size)),
    "empty line": lambda size: ruled(field(size)),
    "only a speck": lambda size: specked(field(size)),
}


def doubts(framer, make):
    """For each size, as it is and as a negative with grain."""
    random, found = np.random.default_rng(0), []
    for size in SIZES:
        greys = next(read_samples(make(size))).writing.greys
        grainy = 255 - greys + random.normal(0, min(3, greys.max() / 20), greys.shape)
        for form in (greys, grainy.clip(0, 255).astype(np.uint8)):
            found.append(framer.frames(Picture(form)).doubtful)
    return found


@pytest.mark.parametrize("fault", FAULTS)
def test_what_the_frames_lose_is_doubtful(framer, fault):
    assert all(doubts(framer, FAULTS[fault]))


@pytest.mark.parametrize("kind", SOUND)
def test_sound_fields_are_not_doubtful(framer, kind):
    assert not any(doubts(framer, SOUND[kind]))


def test_scans_and_photographs_are_seldom_doubtful(framer, words):
    random = np.random.default_rng(0)
    pages = [examples.photograph(f"AB {number}", random) for number in range(1000, 1020)]
    for boxes in (0, 16):
        pages += [examples.scan(word.writing.ink, random, boxes) for word in words[::350]]
    assert sum(framer.frames(next(read_samples(x)).writing).doubtful for x in pages) <= 1


@pytest.mark.parametrize("shape", [(2, 2), (3, 61), (60, 2), (7, 9), (300, 5), (30, 200)])
def test_any_shape_can_be_judged(framer, shape):
    assert not framer.frames(Picture(np.full(shape, PAPER, np.uint8))).doubtful
    for dark in (0.05, 0.5):
        greys = np.where(np.random.default_rng(0).random(shape) < dark, PEN, PAPER)
        assert framer.frames(Picture(greys.astype(np.uint8))).doubtful in (True, False)


@pytest.mark.parametrize("model", ["conv", "uncut"])
def test_lost_ink_goes_to_review(model):
    pages = [field(40, "summer", [0]), boxed(pencilled(40)), boxed(field(40))]
    readings = Recognizer.load(FIXTURES / f"{model}.safetensors").read(pages, min_confidence=0)
    found = [(reading.status, reading.confidence) for reading in readings]
    assert found == [("review", 0), ("review", 0), ("blank", 1)]


@pytest.mark.parametrize(("down", "across"), [(0, 1), (2, 5), (20, 0)])
def test_dilation_is_the_maximum_of_a_window(down, across):
    pixels = np.random.default_rng(0).integers(256, size=(9, 17), dtype=np.uint8)
    padded = np.pad(pixels, ((down, down), (across, across)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * down + 1, 2 * across + 1))
    assert np.array_equal(dilated(pixels, down, across), windows.max((2, 3)))
