"""The shipped model, on the kinds of picture that thresholds used to get wrong."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps
from support import printed

from crfocr.model.checkpoint import SHIPPED

FONT = ImageFont.load_default(36)


def field(*parts, paper="white"):
    """Each part is a text and its colour."""
    page, left = Image.new("RGB", (260, 90), paper), 40
    for text, colour in parts:
        ImageDraw.Draw(page).text((left, 22), text, colour, FONT)
        left += FONT.getlength(text)
    return page


def with_mark(page, shape, place, **style):
    getattr(ImageDraw.Draw(page), shape)(place, **style)
    return page


def shaded(page):
    light = np.interp(np.arange(page.width), [70, 100], [1, 0.45])[:, None]
    return Image.fromarray(np.uint8(np.asarray(page) * light))


LEGIBLE = {
    "pale tail": (field(("73", "black"), ("64", "#aaa")), "7364"),
    "orange head": (field(("7", "orange"), ("364", "black")), "7364"),
    "pale minus": (field(("-", "#999"), ("364", "black")), "-364"),
    "red on green": (field(("7364", (220, 60, 60)), paper=(40, 155, 40)), "7364"),
    "dark": (field(("7364", "#101010"), paper="#202020"), "7364"),
    "shadow": (shaded(field(("7364.19", "#333"))), "7364.19"),
    "pencil in a box": (
        with_mark(
            field(("7364", "#bbb")), "rectangle", (20, 12, 200, 76), outline="black", width=2
        ),
        "7364",
    ),
    "pencil on a line": (
        with_mark(field(("7364", "#bbb")), "line", (5, 64, 255, 64), fill="black", width=2),
        "7364",
    ),
    "on a desk": (ImageOps.expand(field(("harbour", "black")), 70, "#543"), "harbour"),
}


@pytest.mark.parametrize("kind", LEGIBLE)
def test_no_writing_is_thrown_away(base, kind):
    picture, text = LEGIBLE[kind]
    assert base.read(picture)[0].text == text


def test_what_is_no_clean_line_is_never_accepted(base):
    page = Image.new("L", (600, 800), 255)
    ImageDraw.Draw(page).text((30, 30), "A line of some words on a page\n" * 18, 0, FONT)
    struck = with_mark(field(("7364", "black")), "line", (30, 46, 135, 43), fill="black", width=3)
    readings = base.read([page, page.crop((0, 20, 600, 115)), struck])
    assert {reading.status for reading in readings} <= {"unreadable", "review"}
    assert readings[0].status == "unreadable" and readings[0].text == ""


@pytest.mark.parametrize("text", ["73645", "48213", "2950"])
def test_a_hairline_on_patterned_paper_strikes_out(base, text):
    y, x = np.indices((90, 260))
    waves = 0.9 + 0.1 * np.sin(y + 2 * np.sin(x / 25))
    clean = Image.fromarray(np.uint8(np.asarray(field((text, "#222")).convert("L")) * waves))
    struck = with_mark(clean.copy(), "line", (32, 48, 150, 43), fill=60, width=1)
    assert [x.status == "ok" for x in base.read([clean, struck])] == [True, False]


@pytest.mark.parametrize(
    "mark",
    [
        ("line", (80, 62, 103, 28, 103, 28, 80, 28, 103, 62)),
        ("line", (76, 68, 106, 22)),
        ("ellipse", (79, 29, 103, 61)),
    ],
    ids=["cross", "slash", "blot"],
)
def test_a_digit_that_is_crossed_out_is_not_accepted(base, mark):
    corrected = with_mark(field(("73645", "black")), *mark, fill="black", width=3)
    assert base.read(corrected)[0].status in ("unreadable", "review")


@pytest.mark.parametrize(("length", "width"), [(15, 2), (40, 1), (90, 2), (120, 4)])
def test_a_lone_dash_is_read(base, length, width):
    dash = with_mark(field(), "line", (70, 45, 70 + length, 45), fill="black", width=width)
    (reading,) = base.read(dash)
    assert reading.text == "-"


@pytest.mark.parametrize(("tilt", "width"), [(0, 1), (1, 1), (1, 3), (4, 2)])
def test_an_empty_line_to_write_on_is_no_dash(base, tilt, width):
    line = with_mark(field(), "line", (0, 70, 260, 70 + tilt), fill="black", width=width)
    assert base.read(line)[0].text == ""


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_picture_is_turned_back(base, angle):
    upright = printed("Rate 47352")
    (reading,) = base.read(upright.rotate(angle, expand=True))
    assert (reading.status, reading.text) == ("ok", "Rate 47352")
    first, last = reading.letters[0].box, reading.letters[-1].box
    further = {90: first.top - last.top, 180: first.left - last.left, 270: last.top - first.top}
    assert further[angle] > upright.width / 2


def test_the_ngram_does_not_spoil_random_codes(base):
    random = np.random.default_rng(0)
    codes = ["".join(random.choice(list("ABCDEFHKMNPRTUVWXY2345679"), 8)) for _ in range(60)]
    readings = base.read([printed(code, 15) for code in codes])
    assert sum(x.text == code for x, code in zip(readings, codes, strict=True)) >= 57


def test_it_is_under_8_mb():
    assert SHIPPED.stat().st_size < 8_000_000
