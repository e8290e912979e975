import gzip
from pathlib import Path

import numpy as np
import pytest
from support import taskar_rows

from crfocr import CrfocrError, limits, read_samples
from crfocr.data.sources import read_labelled

HEADER = "id\tletter\tnext_id\tword_id\tposition\tfold\t" + "\t".join(f"p_{i}" for i in range(128))
SAVED_AS = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\t\t\n"),
    "trailing separator": lambda text: text.replace("\n", "\t\n"),
    "commas": lambda text: text.replace("\t", ","),
    "semicolons and a header": lambda text: f"{HEADER}\n{text}".replace("\t", ";"),
    "spaces": lambda text: text.replace("\t", "  "),
    "quotes": lambda text: '"' + text.strip().replace("\t", '","').replace("\n", '"\n"') + '"',
    "decimals": lambda text: text.replace("\t0\n", "\t0.0\n"),
}


def contents(samples):
    return [(sample.text, sample.writing.ink.tolist()) for sample in samples]


def umass_rows(glyphs):
    return "".join("1 " + " ".join(map(str, 1 - g.T.ravel() // 255)) + "\n" for g in glyphs)


def test_the_letters_set(words):
    assert (len(words), sum(len(word.text) for word in words)) == (6877, 52152)
    assert len({word.text for word in words}) == 55
    assert words[0].writing.ink[0, 3].tolist() == [0, 255, 255, 255, 0, 0, 0, 0]


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("fold", [True, False])
def test_a_table_as_people_save_it(words, form, fold):
    content = SAVED_AS[form](taskar_rows(words[::2000], fold=fold)).encode()
    Path("table").write_bytes(gzip.compress(content) if fold else content)
    assert contents(read_labelled("table")) == contents(words[::2000])


def test_umass_glyphs_come_upright_with_or_without_their_word():
    glyphs = np.random.default_rng(0).choice(np.uint8([0, 255]), (2, 20, 16))
    Path("labelled.txt").write_text("Жe\u0301\n" + umass_rows(glyphs))
    Path("bare.txt").write_text(umass_rows(glyphs))
    assert contents(read_samples("labelled.txt")) == [("Жé", glyphs.tolist())]
    assert contents(read_samples("bare.txt")) == [(None, glyphs.tolist())]
    Path("long.txt").write_text("abc\n" + umass_rows(glyphs))
    with pytest.raises(CrfocrError, match=r"long.txt:1: 'abc' has 3 letters but 2 glyphs"):
        list(read_labelled("long.txt"))


@pytest.mark.parametrize(
    ("line", "change", "message"),
    [
        (2, lambda row: row[:-2], "t:3: 127 pixel values where 128 belong"),
        (2, lambda row: row[:-1] + "nan", "t:3: a pixel is not a number"),
        (2, lambda row: row[:-1] + "7", "t:3: a pixel is not a number from 0 to 1"),
        (2, lambda row: row.replace("m", "NA"), "t:3: the label 'NA' is not one letter"),
        (8, lambda row: "", "t:10: the word begun on line 1 is left unfinished"),
        (17, lambda row: "", "t:10: the word is left unfinished"),
    ],
)
def test_a_fault_names_file_line_and_cause(run, linear_run, words, line, change, message):
    rows = taskar_rows(words[:2]).splitlines()
    rows[line] = change(rows[line])
    Path("t").write_text("\n".join(rows))
    code, out, err = run("eval", linear_run.folder, "t")
    assert (code, out) == (1, "") and err.startswith(f"error: {message}")


def test_a_fault_costs_only_its_word(words):
    rows = taskar_rows(words[:3]).splitlines()
    rows[1], rows[-1] = rows[1][:-2], rows[-1][:-2]
    Path("linked").write_text("\n".join(rows))
    glyph = umass_rows(np.zeros((1, 20, 16), np.uint8))
    Path("headed").write_text(f"ab\n{glyph}c\n{glyph}de\n{glyph}")
    for table in ("linked", "headed"):
        assert [bool(sample.error) for sample in read_samples(table)] == [True, False, True]


def test_unpacked_size_and_length_are_limited(words, monkeypatch):
    Path("t.gz").write_bytes(gzip.compress(taskar_rows(words[:9]).encode()))
    monkeypatch.setattr(limits, "STRING_LETTERS", 5)
    assert "limit of 5 letters" in next(read_samples("t.gz")).error
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert "unpacks to more" in next(read_samples("t.gz")).error


@pytest.mark.parametrize("convert", [lambda x: x, lambda x: ~x, lambda x: x / 255, lambda x: x > 0])
def test_arrays_in_any_convention(words, convert):
    np.save("word.npy", convert(words[0].writing.ink))
    assert contents(read_samples("word.npy")) == [(None, words[0].writing.ink.tolist())]
