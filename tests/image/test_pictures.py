"""Whatever form a picture comes in, both kinds of model must read it the same."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from support import letters_right, on_paper, printed, records

from crfocr import examples, read_samples
from crfocr.image.glyph_framer import GlyphFramer


def in_alpha(page, colour, mode):
    ink = Image.new("L", page.size, colour)
    return Image.merge("LA", [ink, ImageOps.invert(page)]).convert(mode)


def sideways(page):
    turned = page.transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[0x0112] = 6
    return turned


def with_dust(page):
    page = ImageOps.expand(page, 120, 255)
    ImageDraw.Draw(page).rectangle((5, 5, 6, 6), 0)
    return page


FORMS = {
    "alpha.png": lambda page: in_alpha(page, 0, "RGBA"),
    "white-alpha.png": lambda page: in_alpha(page, 255, "LA"),
    "palette.gif": lambda page: page.convert("P"),
    "bilevel.png": lambda page: page.convert("1", dither=Image.Dither.NONE),
    "cmyk.jpg": lambda page: page.convert("CMYK"),
    "deep.png": lambda page: Image.fromarray(np.uint16(5000 + np.asarray(page) / 255 * 55000)),
    "phone.jpg": sideways,
    "negative.png": ImageOps.invert,
    "larger.png": lambda page: ImageOps.scale(page, 3),
    "margin.png": lambda page: ImageOps.expand(page, (300, 10, 20, 200), 255),
    "mounted.png": lambda page: ImageOps.expand(page.point(lambda x: x * 0.6), 60, 255),
    "dust.png": with_dust,
    "upper.PNG": lambda page: page,
}


@pytest.fixture(params=["uncut", "cut"])
def case(request, words):
    """A run folder, a black-on-white picture, and its text."""
    if request.param == "uncut":
        return "base", printed("Order 4821"), "Order 4821"
    page = ImageOps.expand(
        on_paper(np.pad(words[0].writing.ink, ((0, 0), (0, 0), (2, 2))), 4), 12, 255
    )
    return request.getfixturevalue("english_run").folder, page, words[0].text


def test_every_form_reads_the_same(run, case):
    folder, page, text = case
    for name, convert in FORMS.items():
        picture = convert(page)
        picture.save(name, exif=picture.getexif()) if "phone" in name else picture.save(name)
    page.save("pages.tif", save_all=True, append_images=[ImageOps.invert(page)])
    code, out, _ = run("predict", *FORMS, "pages.tif", "--checkpoint", folder, "--format", "jsonl")
    assert code == 0
    read = {record["source"]: record["text"] for record in records(out)}
    assert read == dict.fromkeys([*FORMS, "pages.tif#1", "pages.tif#2"], text)


def test_empty_fields_are_blank(run, case):
    noise = np.random.default_rng(0).normal(200, 5, (60, 200)).astype(np.uint8)
    Image.fromarray(noise).save("grain.jpg")
    Image.new("RGB", (200, 60), "white").save("white.png")
    for name, boxes in (("frame.png", 1), ("boxes.png", 5)):
        examples.scan(np.zeros((1, 16, 8), np.uint8), np.random.default_rng(0), boxes).save(name)
    for name, mark in (("speck.png", (90, 30, 92, 32)), ("rule.png", (5, 50, 195, 51))):
        ImageDraw.Draw(page := Image.new("L", (200, 60), 255)).rectangle(mark, 0)
        page.save(name)
    out = run("predict", ".", "--checkpoint", case[0], "--format", "jsonl").out
    statuses = {record["source"]: record["status"] for record in records(out)}
    # To the shipped model, a lone mark may be a 0, a full stop or a dash.
    doubted = {"frame.png", "speck.png", "rule.png"} if case[0] == "base" else set()
    assert len(statuses) == 6 and set(statuses.values()) <= {"blank", "review"}
    assert {name for name, status in statuses.items() if status == "review"} <= doubted


def test_a_bad_file_fails_alone(run, case):
    folder, page, text = case
    page.save("good.png")
    Image.new("L", (1, 40)).save("thin.png")
    Image.new("1", (11000, 11000)).save("huge.png")
    Path("short.png").write_bytes(Path("good.png").read_bytes()[:200])
    Path("prose.png").write_text("not a picture")
    causes = {
        "thin": "too few",
        "huge": "limit",
        "short": "cut short",
        "prose": "not a picture",
        "none": "no such",
    }
    names = [f"{name}.png" for name in [*causes, "good"]]
    code, out, err = run("predict", *names, "--checkpoint", folder, "--format", "jsonl")
    *failed, good = records(out)
    assert code == 1 and good["text"] == text and err.count("error: ") == len(causes)
    for record, cause in zip(failed, causes.values(), strict=True):
        assert record["status"] == "error" and cause in record["error"]


@pytest.mark.parametrize("boxes", [0, 16])
def test_scans_read_nearly_as_well_as_raw_glyphs(english_run, words, boxes):
    test, random = [word for word in words if word.fold == 0][::3], np.random.default_rng(0)
    scans = [next(read_samples(examples.scan(word.writing.ink, random, boxes))) for word in test]
    scans = [scan._replace(text=word.text) for scan, word in zip(scans, test, strict=True)]
    raw, scanned = (letters_right(english_run.recognizer, x) for x in (test, scans))
    assert scanned > raw - 0.02


@pytest.mark.parametrize("angle", [0, 1.5])
def test_box_lines_go_but_strokes_stay(angle):
    page = Image.new("L", (260, 90), 255)
    draw = ImageDraw.Draw(page)
    for left in range(20, 220, 40):
        draw.rectangle((left, 20, left + 41, 70), outline=0, width=2)
    for centre in (40, 80, 160):  # a `1` from line to line
        draw.line((centre, 20, centre, 70), 0, 3)
    page = page.rotate(angle, Image.Resampling.BICUBIC, fillcolor=255)
    prepared = GlyphFramer(height=16, width=8).frames(next(read_samples(page)).writing)
    assert [(box.left + box.right) / 2 for box in prepared.boxes] == pytest.approx(
        [40, 80, 160], abs=2
    )
    assert prepared.spaces == (2,)


@pytest.mark.parametrize("form", ["apart 1 4", "apart 3 10", "apart 6 24", "underline", "edge"])
def test_printed_lines_are_not_letters(english_run, words, form):
    kind, *sizes = form.split()
    line, gap = map(int, sizes or (0, 0))
    page = Image.new("L", (40 + 11 * (56 + gap), 140), 215)
    draw = ImageDraw.Draw(page)
    for index in range(11):
        left = 20 + index * (56 + gap)
        draw.rectangle((left, 26, left + 55, 113), outline=50 if line else None, width=line)
        for glyph in words[0].writing.ink[index : index + 1]:
            page.paste(30, (left + 12, 38), Image.fromarray(glyph.repeat(4, 0).repeat(4, 1)))
    if not line:
        draw.rectangle((0, 0, 5, 140) if kind == "edge" else (10, 108, page.width - 10, 110), 40)
    page.save("field.jpg")
    assert english_run.recognizer.read("field.jpg")[0].text == words[0].text


def test_strips_and_folders_of_letters(english_run, words):
    word, read = words[0], english_run.recognizer.read
    Path("word").mkdir()
    for number, glyph in enumerate(word.writing.ink, 5):
        on_paper([glyph], 3).save(f"word/{number}.png")
    gapped = on_paper(np.insert(word.writing.ink, [3, 9], 0, axis=0), 2)
    assert [x.text for x in read(["word", on_paper(word.writing.ink, 4)])] == [word.text] * 2
    assert read(gapped, cells=11)[0].text == "omm anding"


def test_letters_are_placed_in_the_original_picture(uncut_run):
    font_page = examples.photograph("ЖЯ 1234", np.random.default_rng(3))
    (plain,), (moved,) = (
        uncut_run.recognizer.read(page)
        for page in (
            font_page,
            ImageOps.expand(ImageOps.scale(font_page, 2), (100, 50, 0, 9), "white"),
        )
    )
    assert plain.text == moved.text == "ЖЯ 1234"
    centres = [[(x.box.left + x.box.right) / 2 for x in r.letters] for r in (plain, moved)]
    assert centres[0] == sorted(centres[0])
    assert centres[1] == pytest.approx([2 * x + 100 for x in centres[0]], abs=12)


def test_an_endless_line_is_refused(base):
    assert "wider than the limit" in base.read(printed("x" * 900, 12))[0].error
