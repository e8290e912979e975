"""What strings mean, and how a check chooses among them."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from crfocr import CrfocrError, Reading, Sample
from crfocr.example_forms import font
from crfocr.reading.options import Options
from crfocr.reading.reading import Guess, Letter
from crfocr.reading.types import Type

VALID, SLIP = "GB82 WEST 1234 5698 7654 32", "GB82 WEST 1234 5698 7654 37"


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("integer", "007", 7),
        ("integer", "-1 200", -1200),
        ("integer", "1,200", 1200),
        ("amount", "1,200.50", Decimal("1200.5")),
        ("amount", "1.200,50 €", Decimal("1200.5")),
        ("amount", "-$12.5", Decimal("-12.5")),
        ("amount", "1'200.-", 1200),
        ("amount", "1,20,000", 120_000),
        ("amount", "0,125", Decimal("0.125")),
        ("amount", ".50", Decimal("0.5")),
        ("amount:point", "1,200", 1200),
        ("amount:comma", "1,200", Decimal("1.2")),
        ("date:%d/%m/%Y", "1.2.2024", date(2024, 2, 1)),
        ("date:%m/%d/%Y", "01022024", date(2024, 1, 2)),
        ("date:%Y%m%d", "2024-02-29", date(2024, 2, 29)),
        ("date:%d %b %y", "3 MAR 99", date(1999, 3, 3)),
        ("date:%a %j/%Y", "FRI 33/2024", date(2024, 2, 2)),
        ("iban", VALID, "GB82WEST12345698765432"),
        ("luhn", "7992 7398 713", "79927398713"),
        ("isbn", "0-8044-2957-X", "080442957X"),
        ("iso6346", "CSQU 305438 3", "CSQU3054383"),
        ("de.vat", "DE 136,695 976", "136695976"),
        ("in.pan", "ACUPA7085R", "ACUPA7085R"),
    ],
)
def test_values(name, text, value):
    assert Type.of(name).meaning(text) == (value, None, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("integer", "1.5"),
        ("amount", "1,2,3"),
        ("amount:point", "12,50"),
        ("date:%d/%m/%Y", "29/02/2023"),
        ("date:%d/%m/%Y", "1122024"),
        ("date:%j/%Y", "366/2023"),
        ("date:%a %d/%m/%Y", "Mon 02/02/2024"),
        ("iban", SLIP),
        ("ean", "4006381333932"),
    ],
)
def test_invalid_strings(name, text):
    assert Type.of(name).meaning(text) == (None, f"not a valid {name}", False)


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", " .", "'."]))
def test_an_amount_with_cents_has_one_meaning(cents, marks):
    amount = Decimal(cents).scaleb(-2)
    text = f"{amount:,.2f}".translate(str.maketrans(",.", marks))
    assert Type.of("amount").meaning(text).value == amount


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ibann", "did you mean 'iban'"),
        ("util", "unknown type"),
        ("..os", "unknown type"),
        ("date", "needs a format"),
        ("date:%d/%m", "with a year"),
        ("date:%Y %Q", "%Q is not"),
    ],
)
def test_unknown_types(name, cause):
    with pytest.raises(CrfocrError, match=cause):
        Type.of(name)


def checked(typed, *guesses):
    (text, p), *rivals = guesses
    letters = [Letter(letter, p, None) for letter in text]
    reading = Reading(Sample("x"), "ok", text, p, letters, [Guess(*x) for x in rivals])
    return typed.checked(reading, Options(top=3))


def test_a_check_settles_a_doubt():
    reading = checked(Type.of("iban"), (SLIP, 0.6), (VALID, 0.4))
    assert (reading.status, reading.text) == ("ok", VALID)
    assert reading.confidence == pytest.approx(0.4 / (0.4 + 0.6 * 0.02))
    assert "".join(letter.text for letter in reading.letters) == VALID
    assert reading.letters[-1].runner_up.text == "7"


def test_a_clear_slip_is_shown_as_written():
    reading = checked(Type.of("iban"), (SLIP, 0.995), (VALID, 0.005))
    assert (reading.status, reading.text, reading.value) == ("review", SLIP, None)
    assert reading.problem == "not a valid iban"


def test_strings_of_one_value_count_together():
    typed = Type.of("integer", r"X*(?P<value>\d*)")
    reading = checked(typed, ("51", 0.4), ("X57", 0.3), ("57", 0.25))
    assert (reading.text, reading.value) == ("X57", 57)
    assert reading.confidence == pytest.approx(0.55)  # a check that all pass adds nothing


def test_an_ambiguous_amount_is_not_traded_for_a_rival():
    reading = checked(Type.of("amount"), ("1,200", 0.93), ("1200", 0.07))
    assert (reading.status, reading.text, reading.value) == ("review", "1,200", None)
    assert "amount:point" in reading.problem


def test_no_more_letters_than_cells():
    assert checked(Type.of(None, cells=3), ("1214", 0.7), ("124", 0.3)).text == "124"


def picture(text):
    image = Image.new("L", (24 * len(text) + 20, 56), 240)
    ImageDraw.Draw(image).text((10, 8), text, 20, font("DejaVuSans", 32))
    return image


def test_reading_under_a_type(base):
    pictures = [picture(VALID), picture(SLIP), np.full((40, 200), 240, np.uint8)]
    valid, slip, empty = base.read(pictures, type="iban")
    assert (valid.status, valid.value, valid.rivals) == ("ok", VALID.replace(" ", ""), [])
    assert (slip.status, slip.text) == ("review", SLIP)
    assert (empty.text, empty.value) == ("", None)


def test_predict_and_eval_take_a_type(run):
    picture("24.03.2025").save("24.03.2025.png")
    typed = "--type", "date:%d/%m/%Y"
    record = json.loads(run("predict", "24.03.2025.png", *typed, "--format", "jsonl").out)
    assert (record["text"], record["value"]) == ("24.03.2025", "2025-03-24")
    assert run("predict", "24.03.2025.png", *typed, "--format", "csv").out.endswith("2025-03-24,\n")
    with open("labels.csv", "w") as file:
        file.write("image,text\n24.03.2025.png,24.03.2025\n")
    assert json.loads(run("eval", "base", "labels.csv", *typed, "--json").out)["word_accuracy"] == 1
