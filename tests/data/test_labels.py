import csv
import datetime
import json
from pathlib import Path

import openpyxl
import pytest
from PIL import Image
from support import printed

from crfocr import CrfocrError, Recognizer
from crfocr.data.sources import read_labelled, read_with_labels

TEXTS = ["007", "NA", "Ж ²", "e\u0301", "", "1,5; 2", 'a"b', "=1+1"]
EXPECTED = [text.replace("e\u0301", "é") for text in TEXTS]


def pictures(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        printed("word").save(name, "png")


def labels(source):
    return [(Path(sample.source).name, sample.text) for sample in read_labelled(source)]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("above", [[], [["image", "text"]], [["My scans"], [], ["File", "Label"]]])
@pytest.mark.parametrize("form", ["plain", "windows", "trailing", "swapped"])
def test_a_table_as_people_save_it(delimiter, above, form):
    names = [f"{i} x.png" for i in range(len(TEXTS))]
    pictures(*(f"set/scans/{name}" for name in names))
    folder = "scans\\" if form == "windows" else "scans/"
    rows = above + [[folder + name, text] for name, text in zip(names, TEXTS, strict=True)]
    rows = [row[::-1] if form == "swapped" else row + [""] * (form == "trailing") for row in rows]
    encoding = "utf-8-sig" if form == "windows" else "utf-8"
    with Path("set/labels.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([*rows[:-1], [], ["", ""], rows[-1]])
    assert labels("set/labels.csv") == labels("set") == list(zip(names, EXPECTED, strict=True))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"image,text\na.png,1\na.png,1,50\n", "t.csv:3: 3 fields where 2 belong"),
        (b"a.png,1\na.png\n", "t.csv:2: 1 fields where 2 belong"),
        (b"a.png,1\nb.png,2\n", "t.csv:2: b.png: No such file"),
        (b"a.pgn,1\na.png,2\n", "t.csv:1: the row names no picture"),
        (b"image,text\n1,AB\na.png,2\n", "t.csv:2: the row names no picture"),
        (b"a.png,1\na.png,2\n", "t.csv:2: a.png has another label above"),
        (b"a.png,1,x\n", "t.csv:1: 3 columns"),
        (b'a.png,"1\na.png,2\n', "t.csv:1: a quote is left open"),
        (b'a.png,"hi" x\n', "t.csv:1: a quote is left open or misplaced"),
        (b"b.png,1\na.png,2\n", "t.csv:1: b.png: No such file"),
        (b"a.png some text\na.png,1\na.png,1\n", "t.csv:1: the row names no picture"),
        (b'a.png\t[{"transcription": "x"}]\n', "t.csv:1: the label lists boxes"),
        (b"a.png#2,1\n", "t.csv:1: a.png#2: no such page"),
        ("a.png\t1\n".encode("utf-16"), "t.csv:1: not UTF-8.*CSV UTF-8"),
        (b"a.png,1\na.png,caf\xe9\n", "t.csv:2: not UTF-8"),
        (b"a.png\n", "a.png: has no label"),
    ],
)
def test_a_fault_names_file_line_and_cause(table, message):
    pictures("a.png")
    Path("t.csv").write_bytes(table)
    with pytest.raises(CrfocrError, match=message):
        labels("t.csv")


def test_labels_beside_pictures_in_natural_order_without_litter():
    names = ["2.png", "10.png", "a.1.png", "a.2.png", "x.PNG"]
    pictures(*(f"set/{name}" for name in names), "set/._2.png")
    Path("set/.DS_Store").write_bytes(b"\0")
    for name in names:
        Path("set", name).with_suffix(".gt.txt").write_text(f"\ufeff<{name}>\r\n")
    assert labels("set") == [(name, f"<{name}>") for name in names]
    Path("set/10.gt.txt").unlink()
    with pytest.raises(CrfocrError, match=r"10.png: has no 10.gt.txt"):
        labels("set")


@pytest.mark.parametrize("table", ["label,image\na,a/1.png", "a,text\na/1.png,a"])
def test_a_cell_that_also_names_a_folder(table):
    pictures("a/1.png")
    Path("t.csv").write_text(table)
    assert labels("t.csv") == [("1.png", "a")]


def test_a_glob_that_matches_only_labels():
    Path("a.gt.txt").write_text("a")
    with pytest.raises(CrfocrError, match="no such file"):
        labels("*.txt")


def test_labels_in_names():
    pictures("set/007.png", "set/a.1.png", "set/cat (2).png", "set/cat_3.png", "set/z/1.png")
    assert [text for _, text in labels("set")] == ["007", "a", "cat", "cat", "z"]
    pictures("other/1.png")
    Path("other/labels.json").write_text("{}")
    with pytest.raises(CrfocrError, match="if it holds the labels"):
        labels("other")
    pictures("2/AB12.png", "2/CD.png")
    assert [text for _, text in labels("2")] == ["AB12", "CD"]
    pictures("set/12.50.png")
    with pytest.raises(CrfocrError, match=r"is the label '12.50' or '12'"):
        labels("set")


def write_sheet(name, rows, formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in formats:
        book.active[cell].number_format = number_format
    book.save(name)


ROWS = [("0001.png", "007"), ("0002.png", 'Ж, "x')]
LAYOUTS = {
    "metadata.jsonl": [
        json.dumps({"file_name": f"images/{x}", "id": 1, "text": y}) for x, y in ROWS
    ],
    "labels.json": [json.dumps(dict(ROWS))],
    "records.json": [json.dumps([{"label": y, "image": f"images/{x}"} for x, y in ROWS])],
    "rec_gt_train.txt": [f"data/set/images/{x}\t{y}" for x, y in ROWS],
    "gt.txt": [f"images/{x} {y}" for x, y in ROWS],
    "labels.xlsx": [("Scans",), (), ("file", "text"), *ROWS],
}


@pytest.mark.parametrize("table", LAYOUTS)
def test_labels_above_the_pictures(table, monkeypatch):
    pictures(*(f"data/set/images/{name}" for name, _ in ROWS))
    path = Path("data/set", table)
    if path.suffix == ".xlsx":
        write_sheet(path, LAYOUTS[table])
    else:
        path.write_text("\n".join(LAYOUTS[table]), encoding="utf-8")
    for source in (path, "data", "data/set", "data/set/images", "data/**/*.png"):
        assert labels(source) == ROWS
    assert labels("data/set/images/0002.png") == ROWS[1:]
    monkeypatch.chdir("data/set/images")
    assert labels(".") == ROWS


def test_each_folder_gets_the_table_that_names_it(caplog):
    for part in ("train", "test"):
        pictures(f"set/{part}/1.png", f"set/{part}/2.png")
        Path(f"set/rec_gt_{part}.txt").write_text(f"1.png\t{part}\n")
    assert labels("set/train") == [("1.png", "train")]
    assert "2.png" in caplog.text
    with pytest.raises(CrfocrError, match="several sets of labels"):
        labels("set")
    with pytest.raises(CrfocrError, match="has no row for"):
        labels("set/test/2.png")


def test_calamari():
    pictures("set/010001.bin.png")
    Path("set/010001.gt.txt").write_text("a line\n")
    assert labels("set") == [("010001.bin.png", "a line")]


def test_a_linked_table_names_pictures_beside_the_link():
    pictures("set/a.png")
    Path("blob").write_text("a.png,x")
    Path("set/labels.csv").symlink_to("../blob")
    assert labels("set/labels.csv") == labels("set") == [("a.png", "x")]


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ('a.png\t"Hi"', '"Hi"'),
        ('a.png\t"Hello', '"Hello'),
        ('"a.png"\t"Hi"', "Hi"),
        ("a.png some text, and b.png", "some text, and b.png"),
    ],
)
def test_tabs_and_spaces_keep_the_label_as_written(row, text):
    pictures("a.png")
    Path("t.txt").write_text(f"{row}\n{row}\n")
    assert labels("t.txt") == [("a.png", text)] * 2


def test_every_bad_row_is_named():
    pictures("a.png", "b.png")
    Path("t.csv").write_text('a.png,1,50\na.png,"2\nb.png,3\nc.png,4\n,5\nb.png,6\n')
    Path("t.jsonl").write_text('{\n{"file": "a.png", "text": 1.50}\n{"file": "b.png"}\n')
    outcomes = [x.text or x.error.split(": ")[0] for x in read_with_labels("t.csv")]
    assert outcomes == ["t.csv:1", "t.csv:2", "3", "t.csv:4", "t.csv:5", "t.csv:6"]
    outcomes = [x.text or x.error.split(": ")[0] for x in read_with_labels("t.jsonl")]
    assert outcomes == ["t.jsonl:1", "1.50", "t.jsonl:3"]


def test_excel_numbers_are_taken_as_shown_or_refused():
    values = [7, 12.5, -448, None, 12.5, datetime.date(2024, 2, 1), "=1+1", 10**16]
    rows = [(f"{number}.png", value) for number, value in enumerate(values)]
    pictures(*(name for name, _ in rows))
    write_sheet("t.xlsx", rows, [("B1", "000"), ("B2", "0.00")])
    assert [x.text for x in read_with_labels("t.xlsx")] == ["007", "12.50", "-448", "", *[None] * 4]


def test_predictions_read_back_as_labels(run):
    Path("scans").mkdir()
    pages = [printed("-448"), printed("-1+A1"), Image.new("L", (90, 40), 255)]
    pages[0].save("scans/a.tif", save_all=True, append_images=pages[1:])
    out = run("predict", "scans", "--checkpoint", "base", "--format", "csv").out
    assert "'-1" in out
    expected = [(x.source, x.text) for x in Recognizer.load().read("scans")]
    for table in ("out.csv", "scans/out.csv"):
        Path(table).write_text(out, encoding="utf-8")
        assert [(x.source, x.text) for x in read_labelled(table)] == expected
    Path("scans/out.csv").unlink()
    with pytest.raises(CrfocrError, match="own readings"):
        labels("scans")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["yes/1.png", "no/1.png"], "running numbers"),
        (["0001.png", "0002.png", "0004.png", "cover.png"], "running numbers"),
        (["IMG_1.png", "IMG_7.png"], "running numbers"),
        (["SN_48213.png"], "is the label 'SN_48213' or 'SN'"),
        (["x7f.png", "../labels.xlsx"], "not an Excel workbook; if it holds no labels"),
        (["x7f.png", "../labels.parquet"], "if it holds the labels"),
        (["x7f.png", "../labels/x7f.txt"], "if it holds the labels"),
    ],
)
def test_names_that_may_not_be_labels_are_refused(files, message):
    Path("set").mkdir()
    pictures(*(f"set/{file}" for file in files))
    with pytest.raises(CrfocrError, match=message):
        labels("set")


def test_names_stay_labels_beside_unrelated_files():
    pictures("set/1250.png", "set/87.png", "set/cat.png", "set/e\u0301/1.png", "other/a.png")
    Path("lexicon.txt").write_text("cat\nset\n")
    Path("classes.json").write_text('{"set/e\u0301": 0}', encoding="utf-8")
    Path("other.csv").write_text("other/a.png,x\n")
    assert [text for _, text in labels("set")] == ["87", "1250", "cat", "é"]


@pytest.mark.parametrize("table", ["set/license_plates.csv", "metadata.csv"])
def test_a_table_is_found_whatever_its_name_or_two_folders_up(table):
    folder = "set" if "/" in table else "images/a"
    pictures(f"{folder}/c0ffee.png")
    Path(table).write_text("c0ffee.png,AB 12" if "/" in table else f"{folder}/c0ffee.png,AB 12")
    assert labels(folder) == [("c0ffee.png", "AB 12")]


def test_readings_saved_among_the_pictures_are_not_taken_for_labels():
    pictures("set/a.png")
    Path("set/out.csv").write_text("source,status,text,confidence\nset/a.png,ok,word,0.99\n")
    with pytest.raises(CrfocrError, match="own readings"):
        labels("set")
