"""Answers, their order and their table, without a browser."""

import io
import os
import time
from pathlib import Path

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image
from support import printed

import crfocr
from crfocr import example_forms
from crfocr.alphabet import UNREADABLE
from crfocr.errors import UsageError
from crfocr.forms.correction import corrected
from crfocr.reading.reading import Reading
from crfocr.web.review import order
from crfocr.web.review.labels import Labels
from crfocr.web.review.picture_stack import PictureStack
from crfocr.web.review.session import AnsweredElsewhere, Session
from crfocr.web.review.stack import Batch, Item
from crfocr.web.review.tuning import judged


@pytest.fixture
def begin(base):
    def begin(*files, table="labels.csv", min_confidence=0.9, train_arguments=()):
        labels = Labels(Path(table))
        stack = PictureStack(list(files), labels, lambda _: base, min_confidence)
        session = Session(stack, labels, "base", list(train_arguments))
        while session.reading:
            time.sleep(0.01)
        return session

    return begin


def answer(session, texts):
    for item in list(session.items.values()):
        session.answer(item, texts[item.reading.source], session.labels.get(item.name), False)


def test_the_least_sure_come_first_among_random_spot_checks():
    readings = [
        Reading(crfocr.Sample(""), "ok" if x >= 90 else "review", "a", x / 100) for x in range(100)
    ]
    items = [Item.of(str(number), x) for number, x in enumerate(readings)][::-1]
    picks = order.pick(items, 0, 100, only_doubtful=False)
    hard = [int(x.item.name) for x in picks if not x.spot_check]
    drawn = [int(x.item.name) for x in picks if x.spot_check]
    assert hard == list(range(90)) and sorted(drawn) == list(range(90, 100))
    assert drawn not in (sorted(drawn), sorted(drawn, reverse=True))
    assert picks[order.SPOT_CHECK_EVERY - 1].spot_check
    assert order.pick([x.item for x in picks[3:]], 3, 9, only_doubtful=False) == picks[3:12]
    assert not order.pick([x for x in items if x.accepted], 0, 9, only_doubtful=True)


def test_the_table_gives_back_what_was_typed(begin):
    texts = {"=a.png": "=1+A1", " b,c.png": 'a "b", c;d', "<i>.png": "007", "é.png": UNREADABLE}
    for name in texts:
        printed("1234567890123").save(name)
    printed("12").save("two.tif", save_all=True, append_images=[Image.new("L", (60, 30), 255)])
    files, texts = [*texts, "two.tif"], texts | {"two.tif#1": "-12", "two.tif#2": ""}
    Path("below").mkdir()
    for table in ("labels.csv", "below/labels.csv"):
        answer(begin(*files, table=table), texts)
        assert {os.path.relpath(x.source): x.text for x in crfocr.read_samples(table)} == texts
        assert "=1+A1" not in Path(table).read_text("utf-8").replace("'=1+A1", "")
        assert not begin(*map(os.path.abspath, files), table=table).next(1)


def test_what_train_would_refuse_is_kept_apart(begin):
    Image.new("L", (60, 30), 255).save("blank.png")
    answer(session := begin("blank.png"), {"blank.png": "12"})
    assert not session.labels.learnable and begin("blank.png").labels.get("blank.png") == "12"
    answer(session, {"blank.png": ""})
    assert session.labels.learnable == len(begin("blank.png").labels) == 1


def test_an_edit_by_hand_is_not_undone():
    labels = Labels(Path("labels.csv"))
    labels.put("a.png", "1", learnable=True)
    labels.path.write_text("image,text\n./a.png,100\n")
    labels.put("b.png", "2", learnable=True)
    assert labels.path.read_text("utf-8-sig") == "image,text\na.png,100\nb.png,2\n"


@pytest.mark.parametrize("content", ["image,text,note\na.png,1,x\n", "image,text\na.png,1,2\n"])
def test_a_table_that_would_lose_something_is_refused(content):
    Path("labels.csv").write_text(content)
    with pytest.raises(UsageError, match=r"labels\.csv"):
        Labels(Path("labels.csv"))


def test_spot_checks_estimate_the_error_across_a_restart(begin, photos):
    session = begin("codes", min_confidence=0)
    accepted = [item for item in session.items.values() if item.accepted]
    for item, ending, drawn in zip(accepted, ["", "", "x", "x"], [1, 1, 1, 0], strict=False):
        session.answer(item, item.reading.text + ending, None, bool(drawn))
    state = begin("codes", min_confidence=0).state()
    assert (state["answered"], state["spot_checks"], state["wrong"]) == (4, 3, 1)


def test_bad_files_are_named_and_cost_only_themselves(begin):
    printed("12").save("good.png")
    Path("bad.png").write_text("words")
    state = begin("bad.png", "good.png", "absent.png").state()
    assert state["read"] == 1 and [x.split(":")[0] for x in state["problems"]] == [
        "bad.png",
        "absent.png",
    ]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_reading_that_fails_midway_is_not_taken_for_the_whole(begin, monkeypatch):
    def failing(stack):
        yield Batch([], [])
        raise MemoryError("full")

    printed("12").save("a.png")
    assert begin("a.png").read_all
    monkeypatch.setattr(PictureStack, "read", failing)
    session = begin("a.png")
    assert not session.read_all and session.state()["problems"] == ["Reading stopped early: full"]


def test_only_a_model_that_proved_itself_is_kept():
    before, after = ({"words": 10, "word_accuracy": share} for share in (0.3, 0.7))
    kept = judged({"before": before, "after": after, "kept_epoch": 4})
    assert (kept.verdict, kept.held_out, kept.before, kept.after) == ("kept", 10, 3, 7)
    assert judged({"before": after, "after": before, "kept_epoch": 0}).verdict == "worse"
    assert judged({"before": None, "after": None, "kept_epoch": 4}).verdict == "untested"


def test_a_failed_training_gives_its_cause_and_changes_nothing(begin, photos):
    session = begin("codes", train_arguments=["--set=training.epochs=0"])
    with pytest.raises(crfocr.CrfocrError, match="at least"):
        session.train()
    answer(session, photos)
    session.train()
    while (state := session.state())["training"]:
        time.sleep(0.05)
    assert state["outcome"]["verdict"] == "failed" and "epochs" in state["outcome"]["message"]
    assert state["model"] == "base" and not Path("runs").exists()


def test_an_answer_mends_or_breaks_a_rule(claim):
    folder, texts = claim
    form = crfocr.Form.load(folder / "form.yaml")
    [page] = form.read(folder / "scan.png")
    sure = {
        name: x._replace(status="ok", text=texts[name], confidence=0.99, problem=None)
        for name, x in page.fields.items()
    }
    page = form.judged(page._replace(fields=sure))
    assert page.to_review == ["travel", "hotel", "total"]
    total = f"{float(texts['total']) - 10:.2f}"
    mended = corrected(form, page, {"total": total}, 0.9)
    assert mended.status == "ok" and str(mended.fields["total"].value) == total
    assert corrected(form, mended, {"hotel": "1"}, 0.9).to_review == ["travel", "hotel", "total"]
    for text in ("1x", UNREADABLE):
        assert corrected(form, mended, {"hotel": text}, 0.9).to_review == ["hotel"]
    assert corrected(form, mended, {"receipts": "no"}, 0.9).to_review == ["receipts"]
    assert corrected(form, mended, {"receipts": "X"}, 0.9).fields["receipts"].value is True

    # A reading can be doubted for its picture, however high its confidence.
    doubted = page._replace(fields={**page.fields, "town": sure["town"]._replace(status="review")})
    assert corrected(form, doubted, {"total": total}, 0.9).to_review == ["town"]


def test_a_spreadsheet_has_edits_by_hand_but_no_answers_to_an_earlier_scan(review, claim):
    def staff():
        sheet = load_workbook(io.BytesIO(server.http.get("api/pages.xlsx").content)).active
        return dict(zip(*sheet.values, strict=True))["staff"]

    folder, _ = claim
    scan = Image.open(folder / "scan.png")
    scan.save("scan.png")
    arguments = "scan.png", "--form", folder / "form.yaml", "--min-confidence", 1
    (server := review(*arguments)).state_after("reading")
    items = server.http.post("api/next", json={"count": 100}).json()
    [id] = [x["id"] for x in items if x["title"].startswith("staff")]
    server.http.post(f"api/items/{id}/answer", json={"text": "77777"}).raise_for_status()
    assert staff() == "77777"
    table = Path("labels.csv")
    table.write_bytes(table.read_bytes().replace(b",77777", b",88888\n"))
    assert staff() == "88888"

    server.process.kill()
    server.process.wait()
    scan.rotate(180).save("scan.png")
    state = (server := review(*arguments)).state_after("reading")
    assert state["read"] and not state["answered"] and staff() != "88888"


def test_an_edit_by_hand_is_not_replaced_unseen(begin):
    printed("12").save("a.png")
    answer(session := begin("a.png"), {"a.png": "1"})
    Path("labels.csv").write_text("image,text\na.png,100\n")
    [item] = session.items.values()
    with pytest.raises(AnsweredElsewhere):
        session.answer(item, "2", "1", False)


def test_training_on_a_forms_fields_keeps_the_answers(review, claim):
    folder, random, written = claim[0], np.random.default_rng(1), {}
    for number in range(5):
        written[name := f"{number}.png"] = texts = example_forms.answers(random, slip=False)
        page = example_forms.filled(example_forms.blank(), texts, random)
        example_forms.scanned(page, random).save(name)
    options = "--form", folder / "form.yaml", "--min-confidence", 1, "--set", "training.epochs=2"
    (server := review(*written, *options)).state_after("reading")
    for item in server.http.post("api/next", json={"count": 100}).json():
        field, scan = item["title"].removesuffix(", page 1").split(" · ")
        server.http.post(f"api/items/{item['id']}/answer", json={"text": written[scan][field]})
    table = Path("labels.csv").read_bytes()
    server.http.post("api/train").raise_for_status()
    outcome = server.state_after("training")["outcome"]
    assert outcome["verdict"] in ("kept", "worse"), outcome  # the base reads these well already
    state = server.state_after("reading")
    assert state["model"] == ("runs/review-1" if outcome["verdict"] == "kept" else "base")
    assert state["read"] == state["answered"] == 45
    assert Path("labels.csv").read_bytes() == table
