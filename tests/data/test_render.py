import pickle
import re
import string
from collections import Counter
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from fontTools.ttLib import TTFont

from crfocr.alphabet import UNREADABLE
from crfocr.data.render.fonts import Font
from crfocr.data.render.renderer import Renderer
from crfocr.data.render.samples import read_samples
from crfocr.data.render.spoiling import WAYS, spoil
from crfocr.data.render.texts import any_of, lines_of, mixed_texts
from crfocr.errors import CrfocrError

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
SANS, ITALIC = FONTS / "DejaVuSans.ttf", FONTS / "DejaVuSerif-Italic.ttf"
LATIN = string.ascii_letters + string.digits + string.punctuation + " äöüßé€"
WORDS = ["river", "Bank", "of", "mountain", "it's", "extraordinarily"]
STROKES = {
    "1": [[(0, -46), (1, 0)]],
    "7": [[(0, -46), (28, -46), (8, 0)]],
    "0": [[(14, -46), (0, -23), (14, 0), (28, -23), (14, -46)]],
    "u": [[(0, -28), (0, 0), (20, 0), (20, -28)]],
    "i": [[(0, -28), (0, 0)], [(0, -44)]],
    "LT": [[(0, -46), (0, 0), (24, 0)], [(300, -46), (330, -46)], [(315, -46), (315, 0)]],
}


@pytest.fixture
def pen(tmp_path):
    strokes = [stroke for sample in STROKES.values() for stroke in sample]
    moves = np.diff(np.concatenate(strokes), axis=0, prepend=[[0, 0]]).T
    np.savez(
        tmp_path / "pen.npz",
        text=list(STROKES),
        strokes=[len(sample) for sample in STROKES.values()],
        lengths=[len(stroke) for stroke in strokes],
        steps=np.stack([moves & 255, moves >> 8 & 255], axis=1).astype(np.uint8),
    )
    return tmp_path / "pen.npz"


@pytest.fixture
def scans(tmp_path):
    ink = np.zeros((20, 90), np.uint8)
    ink[:, 2::10] = ink[:, 3::10] = 255
    np.savez(tmp_path / "scans.npz", text=["1", "lll", "IIIII"], ink=ink, widths=[10, 30, 50])
    return tmp_path / "scans.npz"


def one_of(text):
    return partial(any_of, lines_of(text))


def draw(source, count, seed=0):
    random = np.random.default_rng(seed)
    return [source(random) for _ in range(count)]


def legible_labels(renderer, count=100):
    return {label for _, label in draw(renderer, count)} - {"", UNREADABLE}


def test_pictures_have_the_promised_size_and_labels(pen, scans):
    texts = mixed_texts(WORDS, LATIN)
    pictures = draw(Renderer(fonts=[SANS], hands=[ITALIC], ink=[pen, scans], texts=texts), 800)
    for greys, label in pictures:
        height, width = greys.shape
        assert greys.dtype == np.uint8
        assert 40 <= height <= 64
        assert width * 32 / height >= 5 * max(len(label), 1)
        assert label == " ".join(label.split())
        assert label == UNREADABLE or set(label) <= set(LATIN)
        assert label == "" or np.ptp(greys) >= 8
    counts = Counter(label for _, label in pictures)
    assert 20 <= counts[UNREADABLE] <= 70
    assert 4 <= counts[""] <= 35


def test_the_seed_decides_the_picture_whatever_is_cached(pen):
    def make():
        return Renderer(fonts=[SANS], hands=[ITALIC], ink=[pen], texts=mixed_texts(WORDS, LATIN))

    used = make()
    others = draw(used, 40, seed=1)
    expected = draw(make(), 40)
    assert [label for _, label in others] != [label for _, label in expected]
    for renderer in (used, pickle.loads(pickle.dumps(used))):
        for (greys, label), (same_greys, same_label) in zip(
            draw(renderer, 40), expected, strict=True
        ):
            assert label == same_label
            assert np.array_equal(greys, same_greys)


def test_without_clutter_only_the_writing_is_on_the_paper():
    pictures = draw(Renderer(fonts=[SANS], texts=one_of("Hello"), clutter=0), 200)
    assert any(label == "" for _, label in pictures)
    for greys, label in pictures:
        if label == "":
            assert np.ptp(greys) <= 1
        elif label == "Hello":
            assert greys.min() < greys.max() - 60
            assert np.median(greys[:, -1]) > greys.mean()


def test_any_script_that_the_font_has_is_written_and_spaces_are_tidied():
    renderer = Renderer(fonts=[SANS], texts=lambda _: "  Привет,   мир ")
    assert legible_labels(renderer, 20) == {"Привет, мир"}


def test_an_empty_text_is_blank_paper():
    renderer = Renderer(fonts=[SANS], hands=[ITALIC], texts=lambda _: " ")
    assert {label for _, label in draw(renderer, 100)} == {""}


def test_a_lone_dash_is_flat_and_ends_inside_its_picture():
    pictures = draw(Renderer(fonts=[SANS], texts=one_of("-"), clutter=0), 100)
    inks = [greys < np.median(greys) - 30 for greys, label in pictures if label == "-"]
    assert len(inks) > 80 and all(ink.any() for ink in inks)
    assert np.median([ink.any(0).sum() / ink.any(1).sum() for ink in inks]) > 4
    assert np.mean([ink[:, [0, -1]].any() for ink in inks]) < 0.1


def test_texts_that_no_font_spells_are_skipped_or_if_all_are_so_reported():
    assert legible_labels(Renderer(fonts=[SANS], texts=one_of("abc\n漢字")), 30) == {"abc"}
    with pytest.raises(CrfocrError, match="'字漢'"):
        draw(Renderer(fonts=[SANS], texts=one_of("a 漢字")), 1)


def test_a_font_of_capitals_is_not_used_for_small_letters(tmp_path):
    font = TTFont(SANS)
    for table in font["cmap"].tables:
        table.cmap.update({ord(letter): letter.upper() for letter in string.ascii_lowercase})
    font.save(tmp_path / "capitals.ttf")
    assert not Font(SANS).capitals_only
    renderer = Renderer(fonts=[tmp_path], texts=one_of("Small\nLARGE"))
    assert legible_labels(renderer, 30) == {"LARGE"}


def test_pen_strokes_are_read_as_they_were_written(pen):
    samples = read_samples(pen, None)
    for index, expected in enumerate(STROKES.values()):
        found = [list(map(tuple, stroke * 64)) for stroke in samples.strokes(index)]
        assert found == expected


def test_pen_letters_spell_with_accents_and_punctuation(pen):
    renderer = Renderer(ink=[pen], texts=one_of("17.00\nüi\nx"), letters="017ui")
    assert legible_labels(renderer) == {"17.00", "üi"}


def test_whole_words_bring_their_text_unless_it_has_other_letters(scans):
    assert legible_labels(Renderer(ink=[scans], texts=one_of("11"))) == {"11", "lll", "IIIII"}
    narrowed = Renderer(ink=[scans], texts=one_of("11"), letters="1l")
    assert legible_labels(narrowed) == {"11", "lll"}


@pytest.mark.parametrize("role", ["fonts", "hands", "ink"])
@pytest.mark.parametrize("content", [None, b"", b"not what it should be"])
def test_a_missing_or_broken_file_is_named(tmp_path, role, content):
    path = tmp_path / "DejaVuSans.ttf"  # the name of a font that the system may have
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(CrfocrError, match=re.escape(str(path))):
        Renderer(**{role: [path]}, texts=one_of("a"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"text": ["a"]}, "needs the arrays"),
        ({"text": ["a"], "ink": np.ones((9, 9), np.uint8), "widths": [5]}, "add up to 9"),
        ({"text": [1], "ink": np.ones((9, 9), np.uint8), "widths": [9]}, "strings"),
    ],
)
def test_wrong_arrays_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "ink.npz", **arrays)
    with pytest.raises(CrfocrError, match=message):
        Renderer(ink=[tmp_path / "ink.npz"], texts=one_of("a"))


def test_there_must_be_something_to_write_with(tmp_path):
    with pytest.raises(CrfocrError, match="nothing to write with"):
        Renderer(texts=one_of("a"))
    with pytest.raises(CrfocrError, match="holds no fonts"):
        Renderer(fonts=[tmp_path], texts=one_of("a"))


def test_the_mix_has_all_its_kinds():
    texts = draw(mixed_texts(WORDS, LATIN), 10_000)
    assert 6 < np.mean([len(text) for text in texts]) < 11
    assert 30 < max(map(len, texts)) <= 40
    for kind in ("-", "the", "RIVER", r"\d+\.\d\d", r"\d\d/\d\d/\d{4}", r".*ü.*", r"[A-Z]+-\d+"):
        assert any(re.fullmatch(kind, text) for text in texts), kind


@pytest.mark.parametrize("letters", ["01", "рекаРЕКА ", "x" + UNREADABLE])
def test_the_mix_keeps_to_its_letters(letters):
    texts = draw(mixed_texts([*WORDS, "река"], letters), 200)
    assert all(texts)
    assert set("".join(texts)) == set(letters) - {UNREADABLE}


def test_long_lines_are_cut_at_spaces():
    long = " ".join(f"word{number}" for number in range(20))
    texts = set(draw(one_of(f" short\t line \n\n{long}"), 100))
    assert max(map(len, texts)) <= 40
    assert "short line" in texts
    assert set(" ".join(texts).split()) == {"short", "line", *long.split()}
    assert lines_of(" \n") == []


def way_of(spoiled, greys):
    if any(np.array_equal(spoiled, np.rot90(greys, turns)) for turns in (1, 3)):
        return "sideways"
    if np.array_equal(spoiled, np.rot90(greys, 2)):
        return "upside down"
    if spoiled.shape != greys.shape:
        return "stacked"
    return "struck" if (spoiled != greys).any(0).mean() > 0.5 else "corrected"


@pytest.mark.parametrize(("paper", "ink"), [(220, 40), (30, 200)])
def test_spoiling_works_in_either_polarity(paper, ink):
    greys = np.full((40, 120), paper, np.uint8)
    greys[10:30, 12:100:11] = greys[10:30, 13:100:11] = ink
    ways = set()
    for spoiled in draw(lambda random: spoil(greys, random), 60):
        ways.add(way := way_of(spoiled, greys))
        assert abs(np.median(spoiled[:, -1]) - paper) <= 1 or way == "struck"
        if way in ("struck", "corrected", "stacked"):
            inked = (spoiled.astype(int) - paper) / (ink - paper)  # a thin stroke covers in part
            least = 1.05 if way == "corrected" else 1.1  # it covers just one letter
            assert inked.sum() > least * (greys == ink).sum()
    assert ways == {"sideways", "upside down", "struck", "corrected", "stacked"}


def test_a_hairline_crosses_the_writing_with_less_than_a_pixel_of_ink():
    greys = np.full((32, 120), 255, np.uint8)
    greys[6:26, 10:110:11] = greys[6:26, 11:110:11] = 0
    ways = dict.fromkeys(WAYS, 0) | {"hairline": 1}
    for spoiled in draw(lambda random: spoil(greys, random, ways=ways), 30):
        ink = (1 - spoiled[6:26, 16:104:11] / 255).sum(0)  # between the letters
        assert 0.25 < ink.mean() < 1


@pytest.mark.parametrize(("text", "turned"), [("1001", False), ("NO", False), ("12000", True)])
def test_what_still_reads_upside_down_is_not_turned(text, turned):
    greys = np.full((20, 60), 255, np.uint8)
    greys[4:16, 5:40:6] = 0
    ways = {way_of(spoiled, greys) for spoiled in draw(lambda r: spoil(greys, r, text), 40)}
    assert ("upside down" in ways) == turned


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (50, 2)])
def test_even_a_flat_or_tiny_picture_can_be_spoiled(shape):
    for spoiled in draw(lambda random: spoil(np.full(shape, 128, np.uint8), random), 30):
        assert spoiled.dtype == np.uint8
        assert spoiled.size
