"""Training data that would teach the wrong thing, or flatter the result."""

from pathlib import Path

import pytest
from PIL import Image
from support import printed

from crfocr import CrfocrError
from crfocr.config import load_config
from crfocr.data.splits import digest, hold_out
from crfocr.training.plan import make_plan

TEXTS = [str(number) for number in range(4711, 4741)]


def plan(labels, **data):
    for text in TEXTS:
        printed(text).save(f"{text}.png")
    rows = (f"{name}.png,{label}\n" for name, label in labels.items())
    Path("t.csv").write_text("image,text\n" + "".join(rows), encoding="utf-8")
    return make_plan(load_config({"data": {"train": "t.csv", **data}}))


def test_all_unusable_samples_are_named_in_one_message():
    Image.new("L", (90, 30), 240).save("white.png")
    bad = {"white": "AB", "gone": "1", "4711": "1" * 40, "4712": "שלום", "4713": "4713x"}
    with pytest.raises(CrfocrError) as raised:
        plan({**dict(zip(TEXTS, TEXTS, strict=True)), **bad}, alphabet="0123456789ABשלום")
    causes = ["is blank", "gone.png", "too narrow", "right to left", "data.alphabet lacks"]
    assert "5 samples" in str(raised.value) and all(x in str(raised.value) for x in causes)


def test_a_half_filled_table_is_refused():
    with pytest.raises(
        CrfocrError, match=r"4725.png: the label is empty, but it looks like '4725'"
    ):
        plan({text: text if text < "4725" else "" for text in TEXTS})


def test_test_data_that_training_has_is_named(caplog):
    plan({text: text for text in TEXTS}, test="t.csv")
    assert "30 training samples" in caplog.text


def test_what_the_starting_model_trained_on_is_not_held_out():
    first = hold_out(TEXTS, [], 0.5, True, 0)
    seen = {digest(text) for text in TEXTS if text != TEXTS[min(first)]}
    assert hold_out(TEXTS, [], 0.5, True, 0, seen=seen) == {min(first)} != first
