import re

import numpy as np
import pytest
from PIL import Image
from support import FIXTURES, glyph_sample, printed

from crfocr import CrfocrError, read_samples
from crfocr.reading.options import Options


@pytest.fixture(params=["linear_run", "english_run", "uncut_run"])
def case(request, words, codes):
    samples = list(read_samples(codes / "test.csv")) if "uncut" in request.param else words[::200]
    return request.getfixturevalue(request.param).recognizer, samples


def test_a_string_reads_the_same_alone_in_company_and_with_rivals(case):
    recognizer, samples = case
    together = recognizer.read([printed("a long line " * 6), *samples], top=4)[1:]
    for sample, beside in zip(samples[:10], together, strict=False):
        (alone,) = recognizer.read(sample)
        assert alone.text == beside.text == "".join(letter.text for letter in alone.letters)
        assert alone.confidence == pytest.approx(beside.confidence, abs=2e-3)
        texts, confidences = zip(*beside.alternatives, strict=True)
        assert len(set(texts)) == 4 and sum(confidences) <= 1 + 1e-5
        assert list(confidences) == sorted(confidences, reverse=True)
        assert min(letter.confidence for letter in alone.letters) >= alone.confidence - 1e-4


def test_a_constraint_does_not_hide_a_misfit(case):
    recognizer, samples = case
    sure = max(recognizer.read(samples), key=lambda reading: reading.confidence)
    other = next(x for x in recognizer.alphabet.letters if x.isalpha() and x not in sure.text)
    wrong = sure.text[:-2] + other * 2
    (forced,) = recognizer.read(sure.sample, lexicon=[wrong], min_confidence=0.5)
    assert (forced.text, forced.status, forced.free.text) == (wrong, "review", sure.text)
    (fitting,) = recognizer.read(sure.sample, lexicon=[wrong, sure.text])
    assert fitting.text == sure.text and fitting.confidence >= sure.confidence - 1e-3
    (nothing,) = recognizer.read(sure.sample, pattern=".{300}")
    assert (nothing.status, nothing.text, nothing.free.text) == ("no_match", "", sure.text)


def test_a_forbidden_last_letter_is_never_given(case):
    recognizer, samples = case
    pattern = f".*[^{samples[0].text[-1]}]"
    for reading in recognizer.read(samples[:5], pattern=pattern, top=20):
        assert all(re.fullmatch(pattern, text) for text, _ in reading.alternatives)
        assert len(reading.alternatives) == 20


def test_a_lexicon_and_a_pattern_act_together(english_run, words):
    entries = ["ommanding", "ommending", "xxxxxxxxx", "short"]
    (reading,) = english_run.recognizer.read(words[0], lexicon=entries, pattern=".{3}[^a].*", top=9)
    assert [guess.text for guess in reading.alternatives] == ["ommending", "xxxxxxxxx"]


def test_a_lexicon_outweighs_the_ngram(english_run, words):
    """An entry that looks unlike English is held back less than the same string in a pattern."""
    entries, odds = ["ommanding", "ommanqxnq"], []
    for constraint in ({"pattern": "|".join(entries)}, {"lexicon": entries}):
        (reading,) = english_run.recognizer.read(words[0], top=2, **constraint)
        odds.append(reading.rivals[0].confidence / reading.confidence)
    assert odds[1] > 1000 * odds[0] > 0


def test_a_second_constraint_does_not_replace_the_first(linear_run, words):
    with pytest.raises(CrfocrError, match="constrained already"):
        linear_run.recognizer.constrain(["abc"]).read(words[0], pattern="a+")


def test_a_long_string_is_not_batched_with_many_short_ones(english_run, words):
    long = glyph_sample(np.concatenate([word.writing.ink for word in words[:100]]))
    batches = english_run.recognizer.batches([*words[:300], long, *words[:300]], Options())
    (beside,) = (batch for batch in batches if any(x.sample is long for x in batch))
    assert len(beside) < 100  # of 600


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_an_array_reads_as_its_picture(english_run, mode):
    pixels = np.atleast_3d(Image.open(FIXTURES / "word.png").convert(mode))
    assert english_run.recognizer.read(pixels)[0].text == "ommanding"
