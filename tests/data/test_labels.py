import csv
from pathlib import Path

import pytest
from support import printed

from crfocr import CrfocrError
from crfocr.data.sources import read_labelled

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
        (b'a.png\t"hi" x\n', "t.csv:1: a quote is left open or misplaced"),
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
