"""The form file, the command and what it writes."""

import csv
import json
import signal
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

import crfocr
from crfocr.example_forms import blank, filled
from crfocr.forms.page import PageReading
from crfocr.forms.spreadsheet import workbook
from crfocr.image.picture import Box

BOX = "box: [400, 250, 700, 320]"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (f"a: {{{BOX}, patern: x}}", "field 'a': unknown key 'patern'; did you mean 'pattern'"),
        ("a: {type: amount}", "field 'a': box: give four numbers"),
        ("a: {box: [1, 2, 3]}", "field 'a': box: give four numbers"),
        ("a: {box: [400, 250, 300, 70]}", "its order is left, top, right, bottom"),
        ("a: {box: [400, 250, 3000, 320]}", "field 'a': .* leaves the page, which is 1654x1169"),
        (f"a: {{{BOX}, cells: 0}}", "field 'a': cells: "),
        (f"a: {{{BOX}, type: amont}}", "field 'a': unknown type .* did you mean 'amount'"),
        (f"a: {{{BOX}, type: tick, cells: 2}}", "field 'a': a tick takes no cells"),
        (f"a: {{{BOX}, pattern: '('}}", "field 'a': pattern"),
        (f"a: {{{BOX}, lexicon: lost.txt}}", "field 'a': lost.txt"),
        (f"a: {{{BOX}, checkpoint: lost}}", "field 'a': lost"),
        (f"status: {{{BOX}}}", "field 'status': the spreadsheet has a column"),
        (f"a: {{{BOX}}}\n  a: {{{BOX}}}", "form.yaml:4: 'a' is set twice"),
        (f"net: {{{BOX}}}\nrules: [nett > 0]", "rule 'nett > 0': .* did you mean 'net'"),
        (f"a: {{{BOX}, type: iban}}\nrules: [a > 0]", "field 'a': rule 'a > 0' needs a number"),
        (f"from: {{{BOX}}}\nrules: [from > 0]", "rule 'from > 0': the field 'from' needs another"),
        (f"a-b: {{{BOX}}}\nrules: [a-b > 0]", "the field 'a-b' needs another name"),
        (f"a: {{{BOX}, type: amount}}\n  b: {{{BOX}}}\nrules: [a != b]", "'b' is text, but 'a'"),
        (f"a: {{{BOX}, type: 'date:%d/%Y'}}", "field 'a': .* a day needs a month"),
        ("", "fields: is required"),
    ],
)
def test_a_mistake_names_its_place(form_file, fields, message):
    Path("form.yaml").write_text(f"page: {form_file.with_name('blank.png')}\nfields:\n  {fields}")
    with pytest.raises(crfocr.CrfocrError, match=message) as caught:
        crfocr.Form.load("form.yaml")
    assert caught.value.exit_code == 2


def test_the_page_may_be_one_of_a_pdf():
    empty = Image.new("L", (800, 600), 255)
    empty.save("form.pdf", save_all=True, append_images=[blank()], resolution=200)
    for page, message in [("", "too little print"), ("#3", "no such page"), ("x", "No such")]:
        Path("form.yaml").write_text(f"page: form.pdf{page}\nfields:\n  a: {{{BOX}}}")
        with pytest.raises(crfocr.CrfocrError, match=f"form.yaml: page: .*{message}"):
            crfocr.Form.load("form.yaml")
    Path("form.yaml").write_text(f"page: form.pdf#2\nfields:\n  a: {{{BOX}}}")
    assert crfocr.Form.load("form.yaml").read(blank())[0].boxes["a"] == (400, 250, 700, 320)


@pytest.fixture
def scans(texts):
    """A sound page, one with a slip and an empty one, in a file whose name is a formula."""
    random = np.random.default_rng(0)
    first, slip = (filled(blank(), x, random) for x in (texts, texts | {"total": "897.75"}))
    rest = [slip, Image.new("L", first.size, 255)]
    first.save("=1+1.pdf", save_all=True, append_images=rest, resolution=200)
    return "=1+1.pdf"


def test_a_workbook(run, form_file, scans):
    Path("bad.png").write_text("no picture")
    outcome = run("extract", form_file, "bad.png", scans, "--out", "rows.xlsx")
    assert outcome.code == 1
    assert "4 pages: 1 ok, 1 to review, 1 not of this form, 1 could not be opened" in outcome.err
    sheet = openpyxl.load_workbook("rows.xlsx").active
    header, *rows = sheet.iter_rows()
    bad, sound, slip, other = ({x.value: row[x.column - 1] for x in header} for row in rows)
    assert [row["status"].value for row in (bad, other)] == ["error", "no_match"]
    values = [sound[x].value for x in ("source", "page", "staff", "start", "total", "receipts")]
    assert values == [scans, 1, "00742", datetime(2024, 3, 24), 597.75, True]
    assert sound["source"].data_type == "s" and sound["travel"].number_format == "0.00"
    assert (slip["total"].value, slip["broken_rules"].value) == (897.75, "travel + hotel == total")
    coloured = [name for name, cell in slip.items() if cell.fill.fill_type]
    assert coloured == ["status", "travel", "hotel", "total"]
    pictures = [(x.anchor._from.row + 1, x.anchor._from.col + 1) for x in sheet._images]
    assert pictures == [(slip[name].row, slip[name].column) for name in coloured[1:]]
    assert sorted(path.name for path in Path().iterdir()) == [scans, "bad.png", "rows.xlsx"]


def test_csv_and_jsonl(run, form_file, scans):
    outcome = run("extract", form_file, scans, "--out", "rows.csv", "--format", "jsonl")
    records = [json.loads(line) for line in outcome.out.splitlines()]
    places = [(x["source"], x["page"], x["status"]) for x in records]
    assert places == [(scans, 1, "ok"), (scans, 2, "review"), (scans, 3, "no_match")]
    assert [records[0]["fields"][x]["value"] for x in ("start", "total")] == ["2024-03-24", 597.75]
    with open("rows.csv", encoding="utf-8-sig") as file:
        sound, slip, _ = csv.DictReader(file)
    assert [sound[x] for x in ("source", "travel", "receipts")] == [f"'{scans}", "385.40", "true"]
    assert slip["to_review"] == "travel, hotel, total"

    before = Path("rows.csv").read_bytes()
    assert run("extract", form_file, scans, "--out", "rows.csv").code == 2
    assert Path("rows.csv").read_bytes() == before


def test_cells_that_excel_would_spoil_are_text():
    values = {"old": date(1899, 12, 1), "long": 10**16 + 1, "sum": "=1+1"}
    fields = {
        name: crfocr.Reading(crfocr.Sample(name), "ok", value=x) for name, x in values.items()
    }
    with workbook(Path("rows.xlsx"), dict.fromkeys(values, Box(0, 0, 90, 30))) as add:
        add(PageReading("scan.png", 1, "ok", fields))
    cells = openpyxl.load_workbook("rows.xlsx").active[2][3:6]
    assert [(x.value, x.data_type) for x in cells] == [(str(x), "s") for x in values.values()]


@pytest.fixture(params=[signal.SIGINT, signal.SIGHUP])
def stop(request):
    """A signal that fails the test, unless the command handles it."""
    before = signal.signal(request.param, lambda *_: pytest.fail("the signal was not handled"))
    yield request.param
    signal.signal(request.param, before)


def test_an_interrupted_run_keeps_its_rows(run, form_file, scans, stop, monkeypatch):
    stream = crfocr.Form.stream

    def interrupted(*arguments, **keywords):
        signal.raise_signal(stop)
        return stream(*arguments, **keywords)

    monkeypatch.setattr(crfocr.Form, "stream", interrupted)
    assert run("extract", form_file, scans, "--out", "rows.xlsx").code == 130
    assert openpyxl.load_workbook("rows.xlsx").active.max_row == 2


def test_show_draws_the_boxes(run, form_file):
    blank().rotate(180).save("scan.png")
    assert run("show", form_file, "scan.png", "--out", "boxes.png").code == 0
    picture = Image.open("boxes.png")
    zoom = picture.width / 1654
    red, _, blue = picture.getpixel((zoom * (1654 - 600), zoom * (1169 - 885)))  # in `total`
    assert blue > red
    Image.new("L", (900, 700), 250).save("other.png")
    assert "not this form" in run("show", form_file, "other.png", "--out", "other-boxes.png").err
