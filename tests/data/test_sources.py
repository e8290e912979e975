"""Each file of a folder or glob is read or reported, and none in another's place."""

from pathlib import Path

import pytest
from PIL import Image
from support import printed

from crfocr import read_samples
from crfocr.data.sources import read_labelled


def save(picture, *names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        picture.save(name, "png")


def sources(source):
    return [Path(x.source).as_posix() + " failed" * bool(x.error) for x in read_samples(source)]


def test_what_is_not_read_is_reported(caplog):
    save(printed("word"), "set/a.png", "set/scan")
    for name in ("b.pdf", "c.docx", "a.gt.txt", "README.md", "Thumbs.db"):
        Path("set", name).write_text("x")
    assert sources("set") == ["set/a.png", "set/b.pdf failed"]
    assert caplog.text.endswith(f"not pictures: {Path('set/c.docx')}, {Path('set/scan')}\n")
    assert sources("set/scan") == ["set/scan"]


@pytest.mark.parametrize("pattern", ["**/*.png", "**", "*"])
def test_globs_reach_subfolders_once(pattern):
    names = ["set [1]/a.png", "set [1]/b/c/d.png", "set [1]/b/e.png"]
    save(printed("word"), *names)
    assert sources(f"set [1]/{pattern}") == names


def test_brackets_in_a_missing_name_match_no_other_file():
    save(printed("word"), "scan1.png")
    assert sources("scan[1].png") == ["scan[1].png failed"]
    assert sources("scan[0-9].png") == ["scan1.png"]


def test_a_link_in_a_circle_is_not_followed():
    save(printed("word"), "set/a.png")
    Path("set/again").symlink_to(".")
    assert sources("set") == ["set/a.png"]


def test_numbered_letters_are_a_word_but_numbered_pages_are_not():
    save(printed("a"), "set/aa/1.png", "set/aa/2.png")
    assert sources("set") == sources("set/*") == ["set/aa"]
    assert [sample.text for sample in read_labelled("set")] == ["aa"]
    save(Image.new("L", (595, 842), 255), "scans/1.png", "scans/2.png")
    assert sources("scans") == sources("sca*") == ["scans/1.png", "scans/2.png"]


def test_a_source_names_its_page_alone():
    first, second = (Image.new("L", (width, 20)) for width in (30, 40))
    first.save("two.tif", save_all=True, append_images=[second])
    (sample,) = read_samples("two.tif#2")
    assert (sample.source, sample.writing.greys.shape) == ("two.tif#2", (20, 40))
    assert "no such page" in next(read_samples("two.tif#3")).error
