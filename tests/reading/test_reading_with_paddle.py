"""PP-OCRv6 small, untuned, from the copy inside the rapidocr package."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import chinese, printed

import crfocr
from crfocr import example_forms, examples
from crfocr.alphabet import UNREADABLE
from crfocr.model.scorer import ready


def test_it_reads_what_rapidocr_reads(paddle, paddle_file):
    from rapidocr import RapidOCR

    settings = {"Global.use_det": False, "Global.use_cls": False}
    peer = RapidOCR(params={**settings, "Rec.model_path": str(paddle_file)})
    random, texts = np.random.default_rng(0), ["Twelve Trees Road", "-1250.75", "AB 1234", "7"]
    pictures = [examples.photograph(text, random).convert("RGB") for text in texts]
    pictures.append(chinese().convert("RGB"))
    found = [reading.text for reading in paddle.read(pictures)]
    assert found == [peer(picture).txts[0] for picture in pictures] == [*texts, "中日工"]


@pytest.mark.parametrize("constraint", [{"pattern": r"\w+"}, {"lexicon": ["中工", "中日工", "AB"]}])
def test_a_constraint_may_have_any_of_its_letters(paddle, constraint):
    (reading,) = paddle.read(chinese(), **constraint)
    assert (reading.status, reading.text) == ("ok", "中日工")


@pytest.mark.parametrize(
    "constraint",
    [{"pattern": r"\d+"}, {"pattern": r"\w{2}"}, {"lexicon": ["harbor"]}, {"type": "integer"}],
)
def test_a_picture_that_breaks_a_constraint_is_not_certain(paddle, constraint):
    (reading,) = paddle.read(printed("harbour"), **constraint)
    assert reading.confidence < 0.5 and reading.free.text == "harbour"


def test_empty_paper_is_blank(paddle):
    grain = np.random.default_rng(0).normal(200, 3, (40, 160)).astype(np.uint8)
    papers = [Image.new("L", (160, 40), shade) for shade in (0, 128, 255)]
    assert {x.status for x in paddle.read([*papers, Image.fromarray(grain)])} == {"blank"}


def test_what_is_no_clean_line_is_never_accepted(paddle):
    line = printed("Rate 47352")
    stacked = Image.fromarray(np.vstack([line] * 3))
    struck, dash = line.copy(), Image.new("L", (200, 60), 255)
    ImageDraw.Draw(struck).line((4, 24, line.width - 4, 21), 0, 2)
    ImageDraw.Draw(dash).line((70, 30, 120, 30), 0, 3)
    readings = paddle.read([stacked, struck, dash])
    assert readings[0].status == "unreadable"
    assert {reading.status for reading in readings} <= {"unreadable", "review"}


def test_a_turned_picture_is_turned_back(paddle):
    (reading,) = paddle.read(printed("Rate 47352").rotate(90, expand=True))
    assert (reading.status, reading.text) == ("ok", "Rate 47352")


def test_a_field_of_a_form_may_name_it(paddle_file, monkeypatch, tmp_path):
    monkeypatch.setenv("CRFOCR_PADDLE", str(paddle_file))
    random, path = np.random.default_rng(0), example_forms.write_form(tmp_path)
    path.write_text(path.read_text().replace("{box:", "{checkpoint: paddle, box:", 2))
    texts = example_forms.answers(random, slip=False)
    filled = example_forms.filled(example_forms.blank(), texts, random)
    assert "paddle" in path.read_text()
    (page,) = crfocr.Form.load(path, "paddle").read(example_forms.scanned(filled, random))
    names = "staff", "town", "total"
    assert [page.fields[name].text for name in names] == [texts[name] for name in names]


def test_it_reads_without_torch(paddle_file):
    printed("4711").save("a.png")
    shutil.copy(paddle_file, "m.onnx")
    command = [sys.executable, "-X", "importtime", "-m", "crfocr", "predict", "a.png"]
    done = subprocess.run([*command, "--checkpoint", "."], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "\t4711\t" in done.stdout and "onnxruntime" in imported and "torch" not in imported


def test_letters_that_were_dropped_count_as_doubt(paddle):
    architecture = paddle.checkpoint.architecture
    frozen = architecture.frozen.model_copy(update={"other_letters": False})
    digits = architecture.model_copy(
        update={"alphabet": "0123456789" + UNREADABLE, "frozen": frozen}
    )
    recognizer = crfocr.Recognizer(
        *ready(replace(paddle.checkpoint, architecture=digits), "cpu", 1)
    )
    number, paper, *others = recognizer.read(
        [*map(printed, ["1250", " ", "harbour", "12x50", "12.50"]), chinese()]
    )
    assert (number.text, number.status, paper.status) == ("1250", "ok", "blank")
    assert {reading.status for reading in others} <= {"review", "unreadable"}
