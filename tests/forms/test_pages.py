"""Made-up scans, as awkward as real ones. What was written on them is the oracle."""

import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import crfocr
from crfocr.example_forms import FIELDS, blank, filled, font, scanned


def scan(texts, page=None, photo=False, seed=1):
    random = np.random.default_rng(seed)
    return scanned(filled(page or blank(), texts, random), random, photo)


def written(page):
    return {name: reading.text for name, reading in page.fields.items()}


def form_of(page, *fields, extra=""):
    page.save("page.png")
    Path("form.yaml").write_text("\n  ".join([f"{extra}\npage: page.png\nfields:", *fields]))
    return crfocr.Form.load("form.yaml")


def write(page, at, text, grey=40, size=46):
    ImageDraw.Draw(page).text(at, text, grey, font("DejaVuSans", size), "lm")
    return page


def test_a_page_becomes_values(form, texts):
    (page,) = form.read(scan(texts))
    assert (page.status, page.broken_rules, written(page)) == ("ok", [], texts)
    values = [page.fields[name].value for name in ("staff", "start", "total", "receipts")]
    assert values == ["00742", date(2024, 3, 24), Decimal("597.75"), True]


def on_a_desk(page):
    desk = Image.new("L", (2600, 3000), 90)
    desk.paste(page.rotate(25, Image.Resampling.BICUBIC, True, fillcolor=90), (300, 700))
    return desk


def curled(page):
    greys = np.array(page)
    for x in range(page.width):
        greys[:, x] = np.roll(greys[:, x], round(9 * np.sin(5 * x / page.width)))
    return Image.fromarray(greys)


@pytest.mark.parametrize(
    "change",
    [
        lambda page: page.rotate(90, expand=True),
        lambda page: page.rotate(180),
        lambda page: page.reduce(2),
        lambda page: page.resize((5000, 3500)),
        lambda page: page.point(lambda grey: 255 * (grey > 130)),
        on_a_desk,
        curled,
    ],
    ids=["quarter", "half", "100 dpi", "600 dpi", "bitonal", "on a desk", "curled"],
)
def test_however_it_was_scanned(form, texts, change):
    (page,) = form.read(change(scan(texts)))
    assert (written(page), page.problem) == (texts, None)


def test_a_phone_photo(form, texts):
    (page,) = form.read(scan(texts, photo=True))
    assert (written(page), page.problem) == (texts, None)


def test_boxes_are_in_the_scan(form, texts):
    upright = filled(blank(), texts, np.random.default_rng(0))
    (page,) = form.read(upright.rotate(90, expand=True).reduce(2))
    for name, (_, (left, top, right, bottom), _) in FIELDS.items():
        turned = np.array([top, upright.width - right, bottom, upright.width - left]) / 2
        assert np.abs(page.boxes[name] - turned).max() <= 2
    middles = [(x.box.top + x.box.bottom) / 2 for x in page.fields["staff"].letters]
    assert middles == pytest.approx([(upright.width - 430 - 60 * n) / 2 for n in range(5)], abs=12)


def test_print_is_not_read(form):
    (page,) = form.read(scan({}, photo=True))
    assert page.status == "ok" and {x.status for x in page.fields.values()} == {"blank"}


def test_a_slip_goes_to_review_as_written(form, texts):
    texts |= {"total": "597.25", "account": texts["account"][:-1] + "8"}
    (page,) = form.read(scan(texts))
    assert (page.status, written(page)) == ("review", texts)
    assert page.broken_rules == ["travel + hotel == total", "account: not a valid iban"]
    assert page.to_review == ["account", "travel", "hotel", "total"]


def test_writing_is_followed_out_of_its_box(form):
    page = write(blank(), (640, 685), "2345.67")  # through the right side
    write(page, (480, 795), "890.25")  # with its point on the bottom line
    write(page, (1200, 405), "24/03/2024")
    write(page, (690, 885), "1234567890.00")
    (page,) = form.read(scan({}, page))
    assert [written(page)[x] for x in ("travel", "hotel", "end")] == [
        *("2345.67", "890.25", "24/03/2024")
    ]
    assert page.fields["total"].status == "review" and "far out" in page.fields["total"].problem


@pytest.mark.parametrize(("at", "name"), [((520, 733), "travel"), ((520, 931), "total")])
def test_writing_between_boxes_is_not_dropped(form, at, name):
    (page,) = form.read(scan({}, write(blank(), at, "2345", size=70)))
    assert page.fields[name].status == "review"


def test_writing_next_to_a_box_is_not_dropped(form, texts):
    page = write(blank(), (810, 885), "600.00")  # a correction
    ImageDraw.Draw(page).line([(1225, 684), (1235, 700), (1255, 665)], 70, 3)  # a tick that misses
    (page,) = form.read(scan(texts | {"receipts": ""}, page))
    beside = [f"{name}: something is written next to its box" for name in ("total", "receipts")]
    assert (page.status, page.broken_rules) == ("review", beside)


def test_a_second_line_is_not_dropped(form, texts):
    (page,) = form.read(scan(texts, write(blank(), (1100, 470), "or 29/03")))
    assert page.to_review == ["end", "account"]  # it stands between them


def test_the_desk_is_no_writing(form):
    trimmed = on_a_desk(scan({}).crop((0, 0, 1620, 1169)))
    by_a_keyboard = Image.new("L", (1900, 1169), 255)
    by_a_keyboard.paste(blank())
    write(by_a_keyboard, (1675, 285), "Q W")
    assert [page.status for page in form.read([trimmed, by_a_keyboard], min_confidence=0.5)] == [
        "ok",
        "ok",
    ]


def test_the_next_cell_of_a_table_need_not_be_a_field():
    page = blank()
    ImageDraw.Draw(page).rectangle((740, 850, 1000, 920), None, 0, 2)
    form = form_of(page, "total: {box: [400, 850, 740, 920]}")
    assert form.read(scan({}, write(page, (810, 885), "600")))[0].status == "ok"


def test_a_blot_or_a_pale_tick_is_not_blank(form):
    page = blank()
    ImageDraw.Draw(page).rectangle((410, 858, 730, 912), 0)
    ImageDraw.Draw(page).line([(1166, 684), (1178, 702), (1202, 666)], 200, 4)
    doubted = set(form.read(scan({}, page))[0].to_review)
    # A guess at what the blot says breaks the sum, and so casts doubt on its other fields too.
    assert doubted - {"travel", "hotel"} == {"total", "receipts"}


def test_what_a_field_does_not_allow_is_quoted(form, texts):
    (page,) = form.read(scan(texts | {"town": "Bremen Nord"}))
    assert page.broken_rules == ["town: looks like 'Bremen Nord'"]


def test_a_field_off_the_scan_is_not_blank(form, texts):
    (page,) = form.read(scan(texts).crop((0, 0, 1400, 1169)))
    assert page.status == "review" and "cut off" in page.fields["town"].problem


def test_other_forms_are_not_read(form, texts):
    lines = "\n".join(f"Line {n} of a letter about something else altogether" for n in range(16))
    letter = Image.new("L", (1654, 1169), 255)
    ImageDraw.Draw(letter).text((100, 100), lines, 0, font("DejaVuSans", 40), spacing=20)
    relabelled = blank("Order for office goods", dict.fromkeys(FIELDS, "Something other"))
    mirrored = scan(texts).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    others = [letter, Image.new("L", (900, 700), 250), Image.new("L", (3000, 4)), mirrored]
    for page in form.read([*others, scan(texts, relabelled)]):
        assert (page.status, page.fields) == ("no_match", {})


def test_another_version_of_the_form_is_not_ok(form, texts):
    (page,) = form.read(scan(texts, blank(labels={"travel": "Hotel", "hotel": "Travel"})))
    assert page.status == "review" and "print differs" in page.problem


def test_writing_outside_the_fields_is_no_other_version(form, texts):
    page = write(write(blank(), (900, 150), "Paid in April"), (200, 1040), "A signature")
    assert form.read(scan(texts, page))[0].problem is None


def test_a_field_that_has_moved_is_not_blank(form):
    page, box = blank(), FIELDS["total"][1]
    page.paste(page.crop((390, 840, 1200, 930)), (790, 840))
    page.paste(255, (box.left - 5, box.top - 5, box.right + 5, box.bottom + 5))
    assert "frame is not" in form.read(scan({}, page))[0].fields["total"].problem


def test_the_page_may_be_a_filled_copy(form_file, texts):
    copy = filled(blank(), texts, np.random.default_rng(0))
    names = "staff", "town", "start", "end", "receipts"
    form = form_of(
        copy,
        *(
            f"{x}: {{box: {list(FIELDS[x][1])}, {FIELDS[x][2]}}}".replace(
                "towns.txt", str(form_file.with_name("towns.txt"))
            )
            for x in names
        ),
    )
    other = {"staff": "18356", "town": "Cork", "start": "", "end": "07/11/2024", "receipts": ""}
    itself, page = form.read([copy, scan(other)])
    assert written(itself) == {name: texts[name] for name in names}
    assert written(page) == other


def test_a_printed_decimal_point_counts_and_a_pale_prompt_does_not():
    page = write(write(blank(), (940, 775), "."), (900, 885), "DD/MM/YYYY", grey=200)
    form = form_of(
        page,
        "price: {box: [800, 740, 1100, 810], type: amount}",
        "day: {box: [880, 850, 1260, 920], type: 'date:%d/%m/%Y'}",
        extra="filled: false",
    )
    write(write(write(page, (848, 775), "123"), (960, 775), "45"), (905, 888), "24/03/2024")
    (page,) = form.read(scan({}, page))
    assert written(page) == {"price": "123.45", "day": "24/03/2024"}


def round_box():
    page = blank()
    page.paste(255, (1155, 657, 1212, 714))
    ImageDraw.Draw(page).ellipse((1160, 662, 1206, 708), None, 0, 2)
    return page


@pytest.mark.parametrize(("blank", "copy"), [(blank, ""), (blank, "x"), (round_box, "x")])
def test_ticks(blank, copy):
    page = filled(blank(), {"receipts": copy}, np.random.default_rng(0))
    form = form_of(page, "receipts: {box: [1156, 658, 1210, 712], type: tick}")
    tick, cross, solid, speck, _ = pages = [blank() for _ in range(5)]
    ImageDraw.Draw(tick).line([(1170, 684), (1181, 700), (1222, 645)], 70, 3)
    ImageDraw.Draw(cross).line([(1162, 664), (1204, 706), (1204, 664), (1162, 706)], 120, 2)
    ImageDraw.Draw(solid).rectangle((1160, 662, 1206, 708), 20)
    ImageDraw.Draw(speck).ellipse((1180, 680, 1184, 684), 20)
    readings = [x.fields["receipts"] for x in form.read(scan({}, page) for page in pages)]
    assert [(x.status, x.value) for x in readings] == [("ok", True)] * 3 + [("blank", False)] * 2


def test_a_field_may_have_a_glyph_model():
    model = Path(__file__).parents[1] / "fixtures" / "linear.safetensors"
    form = form_of(blank(), f"staff: {{box: [400, 250, 700, 320], cells: 5, checkpoint: {model}}}")
    (page,) = form.read(scan({"staff": "on ce"}))
    assert [letter == " " for letter in page.fields["staff"].text] == [0, 0, 1, 0, 0]


def test_reading_needs_no_torch(form_file):
    code = "import crfocr, sys; crfocr.Form.load(sys.argv[1]).read(sys.argv[2])"
    code += "; sys.exit('torch' in sys.modules)"
    arguments = form_file, form_file.with_name("blank.png")
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)


def test_real_sheets(reference):
    """The last has a miswritten total. The figures for all thirteen are a benchmark's."""
    form = crfocr.Form.load(reference / "tally" / "form.yaml")
    sound, slip = form.read(reference / "tally" / "pages" / x for x in ("02.jpg", "13.jpg"))
    assert [x.value for x in sound.fields.values()] == [125, 57, 182, 3, 185]
    assert (slip.fields["total"].value, slip.broken_rules) == (150, ["valid + invalid == total"])
