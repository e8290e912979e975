"""Files and arrays of every kind give the greys that a viewer shows."""

import io
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from support import printed

from crfocr import limits, read_samples
from crfocr.image.files import SUFFIXES
from crfocr.image.picture import Glyphs

PAGE = printed("1250")
GREYS = np.asarray(PAGE)
ORIENTATION, SUBFILE_TYPE, COMPRESSION, STRIP_OFFSETS = 274, 254, 259, 273


def greys(source):
    (sample,) = read_samples(source)
    assert sample.error is None
    return sample.writing.greys.astype(int)


def outcomes(source):
    return [(x.source, "error" if x.error else x.writing.greys.shape) for x in read_samples(source)]


def save_pages(name, pages, **options):
    pages[0].save(name, save_all=True, append_images=pages[1:], resolution=200, **options)
    return Path(name).read_bytes()


def test_a_pdf_gives_a_record_a_page_at_200_dpi():
    save_pages("one.pdf", [PAGE])
    assert outcomes("one.pdf") == [("one.pdf", GREYS.shape)]
    assert np.abs(greys("one.pdf") - GREYS).mean() < 3
    content = save_pages("many.pdf", [Image.new("L", (100 + i, 50), 255) for i in range(40)])
    assert outcomes("many.pdf") == [(f"many.pdf#{i + 1}", (50, 100 + i)) for i in range(40)]
    expected = [(f"<bytes>#{i + 1}", (50, 100 + i)) for i in range(40)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(outcomes, [content] * 4)) == [expected] * 4


def test_a_bad_pdf_gets_one_message(monkeypatch):
    content = save_pages("good.pdf", [PAGE] * 3)
    Path("short.pdf").write_bytes(content[:300])
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%b) /U (%b) >>" % ((b"x" * 32,) * 2)
    Path("locked.pdf").write_bytes(content.replace(b"trailer\n<<", b"trailer\n<<" + lock))
    monkeypatch.setattr(limits, "PDF_PAGES", 2)
    for name, cause in {"short": "damaged", "locked": "encrypted", "good": "limit of 2"}.items():
        (sample,) = read_samples(f"{name}.pdf")
        assert sample.error.startswith(f"{name}.pdf: ") and cause in sample.error


@pytest.mark.parametrize("fault", ["huge", "scan"])
def test_a_bad_page_of_a_pdf_costs_only_itself(fault, monkeypatch):
    content = save_pages("a.pdf", [PAGE, PAGE.resize((400, 400)), PAGE])
    if fault == "huge":
        monkeypatch.setattr(limits, "PICTURE_PIXELS", 100_000)
    else:
        at = content.index(b"\xff\xd8\xff", content.index(b"\xff\xd8\xff") + 1)
        Path("a.pdf").write_bytes(content[:at] + bytes(400) + content[at + 400 :])
    shape = GREYS.shape
    assert outcomes("a.pdf") == [("a.pdf#1", shape), ("a.pdf#2", "error"), ("a.pdf#3", shape)]


@pytest.mark.parametrize("tag", [COMPRESSION, STRIP_OFFSETS])
def test_a_bad_page_of_a_tiff_costs_only_itself(tag):
    content = bytearray(save_pages("a.tif", [PAGE] * 3))
    entry = struct.pack("<HHI", tag, 3 if tag == COMPRESSION else 4, 1)
    second = content.index(entry, content.index(entry) + 1) + len(entry)
    content[second : second + 2] = b"\xf0\xff"
    Path("a.tif").write_bytes(content)
    shape = GREYS.shape
    assert outcomes("a.tif") == [("a.tif#1", shape), ("a.tif#2", "error"), ("a.tif#3", shape)]


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_turned_tiff_comes_upright(compression):
    turned = PAGE.transpose(Image.Transpose.ROTATE_90)
    turned.save("a.tif", tiffinfo={ORIENTATION: 6}, compression=compression)
    assert np.array_equal(greys("a.tif"), GREYS)
    with Image.open("a.tif") as image:
        assert np.array_equal(greys(image), GREYS)


def test_a_thumbnail_is_no_page():
    thumbnail = PAGE.resize((20, 10))
    thumbnail.encoderinfo = {"tiffinfo": {SUBFILE_TYPE: 1}}
    save_pages("a.tif", [PAGE, thumbnail])
    assert outcomes("a.tif") == [("a.tif", GREYS.shape)]


def test_a_mistyped_exif_tag_does_no_harm():
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    tags = struct.pack("<HHII", ORIENTATION, 3, 1, 6) + resolution_as_text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    PAGE.transpose(Image.Transpose.ROTATE_90).save("a.jpg", exif=exif, quality=95)
    assert np.abs(greys("a.jpg") - GREYS).mean() < 3


@pytest.mark.parametrize("suffix", [".jfif", ".pnm", ".avif", ".jp2", ".heic", ".tga", ".pcx"])
def test_rarer_formats(suffix):
    if suffix == ".heic":
        pillow_heif.from_pillow(PAGE.convert("RGB")).save("a.heic", quality=90)
    else:
        PAGE.save(f"a{suffix}")
    assert np.abs(greys(".") - GREYS).mean() < 4


def test_every_ending_that_pillow_decodes_is_known():
    undecoded = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
    formats = Image.registered_extensions().items()
    known = {x for x, kind in formats if kind in Image.OPEN and kind not in {*undecoded, "HEIF"}}
    assert known <= SUFFIXES


def test_a_png_loads_no_other_reader():
    PAGE.save("a.png")
    rare = {"pypdfium2", "pillow_heif", "openpyxl", "PIL.WebPImagePlugin"}
    script = "import crfocr, sys; list(crfocr.read_samples('a.png'))"
    script += f"; assert {rare}.isdisjoint(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_phone_photo_is_not_too_large():
    Image.new("1", (8192, 6144)).save("a.png")
    assert outcomes("a.png") == [("a.png", (6144, 8192))]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x / 255,
        lambda x: x / 255 * 1.01,
        lambda x: x / 255 * 1.02 - 0.01,
        lambda x: x / 127.5 - 1,
        lambda x: (x - x.mean()) / x.std(),
        lambda x: x.astype(np.float32),
        lambda x: x[None],
        lambda x: np.stack([x] * 3) / 255,
        lambda x: np.stack([x] * 3, 2),
    ],
)
def test_arrays_give_the_greys_of_their_picture(convert):
    assert np.abs(greys(convert(GREYS)) - GREYS).max() <= 1


def test_three_channels_are_told_from_three_glyphs():
    letters = [np.asarray(printed(letter).resize((32, 44))) for letter in "147"]
    assert greys(np.stack(letters[:1] * 3)).shape == (44, 32)
    for glyphs in (np.stack(letters), np.stack([letters[0][::3, ::4]] * 3)):
        assert isinstance(next(read_samples(glyphs)).writing, Glyphs)


def test_bytes_and_open_files(base):
    PAGE.save(buffer := io.BytesIO(), "png")
    Path("a.png").write_bytes(buffer.getvalue())
    with Path("a.png").open("rb") as file:
        for source in (buffer.getvalue(), bytearray(buffer.getvalue()), buffer, file):
            assert [reading.text for reading in base.read(source)] == ["1250"]
    assert next(read_samples(b"prose")).error == "<bytes>: not a picture"
    with Path("a.png").open() as file:
        assert "'rb'" in next(read_samples(file)).error
