"""Types, rules and `extract`: how right, how honest and how fast, with no labels.

python benchmarks/forms.py [tally] [ibans] [speed] [--checkpoint C] [--pages N]

`tally` needs CRFOCR_REFERENCE_DATA. The rest is made up here.
"""

import argparse
import csv
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pypdfium2
from common import CRFOCR, command, header, row
from PIL import Image, ImageDraw, ImageFilter

import crfocr
from crfocr import example_forms

TALLY = Path(os.environ.get("CRFOCR_REFERENCE_DATA", "")) / "tally"
IBANS = 200
BLURS = 2.4, 2.8  # pixels, on letters of 32: from a few errors to many
FONTS = ["DejaVuSans", "DejaVuSansMono", "DejaVuSerif", "DejaVuSans-Oblique"]


def tally(arguments):
    if not TALLY.is_dir():
        print("\ntally: skipped, since CRFOCR_REFERENCE_DATA does not name the reference data")
        return
    with (TALLY / "truth.csv").open() as file:
        truth = list(csv.DictReader(file))
    form = crfocr.Form.load(TALLY / "form.yaml", arguments.checkpoint)
    header("Tally sheets (model-labelled)", "numbers right", "wrong but ok", "pages ok", "page 13")
    without = replace(form, layout=replace(form.layout, rules=[]))
    for name, reader in [("without rules", without), ("with rules", form)]:
        pages = reader.read([TALLY / entry["page"] for entry in truth])
        marks = [
            (number(reading.text) == number(entry[field]), reading.status in ("ok", "blank"))
            for page, entry in zip(pages, truth, strict=True)
            for field, reading in page.fields.items()
        ]
        row(
            name,
            f"{sum(right for right, _ in marks)} of {len(truth) * len(form.names)}",
            sum(accepted and not right for right, accepted in marks),
            f"{sum(page.status == 'ok' for page in pages)} of {len(pages)}",
            "; ".join([pages[-1].status, *pages[-1].broken_rules]),
        )


def number(text):
    return int(re.sub(r"\D", "", text) or 0)


def ibans(arguments):
    recognizer, random = crfocr.Recognizer.load(arguments.checkpoint), np.random.default_rng(0)
    header(f"{IBANS} IBANs", "wrong, no type", "wrong, type iban", "ok", "wrong but ok")
    for name, blur in [*((f"blurred by {x} px", x) for x in BLURS), ("clear, miswritten", 0.5)]:
        texts = [example_forms.account(random) for _ in range(IBANS)]
        if "miswritten" in name:
            texts = [miswritten(text, random) for text in texts]
        pictures = [printed(text, blur, random) for text in texts]
        free, typed = (recognizer.read(pictures, type=x, letters=False) for x in (None, "iban"))
        accepted = [x.status == "ok" for x in typed]
        wrong = differ(typed, texts)
        row(name, differ(free, texts).sum(), wrong.sum(), sum(accepted), wrong[accepted].sum())


def differ(readings, texts):
    pairs = zip(readings, texts, strict=True)
    return np.array([x.text.replace(" ", "") != text.replace(" ", "") for x, text in pairs])


def miswritten(text, random):
    place = random.choice([index for index, letter in enumerate(text) if letter.isdigit()])
    return f"{text[:place]}{(int(text[place]) + random.integers(1, 10)) % 10}{text[place + 1 :]}"


def printed(text, blur, random):
    font = example_forms.font(str(random.choice(FONTS)), 32)
    picture = Image.new("L", (round(font.getlength(text)) + 24, 56), 225)
    ImageDraw.Draw(picture).text((12, 9), text, 40, font)
    greys = np.asarray(picture.filter(ImageFilter.GaussianBlur(blur)))
    return (greys + random.normal(0, 4, greys.shape)).clip(0, 255).astype(np.uint8)


def speed(arguments):
    header("extract to .xlsx, with its start", "pages", "pages a second", "peak MB")
    if TALLY.is_dir():
        extract("tally sheets, 5 fields", 65, arguments, TALLY, *[TALLY / "pages"] * 5)
    for pages in 32, arguments.pages:
        claims, file = arguments.folder, arguments.folder / "long.pdf"
        if not (claims / "scans.pdf").exists():
            example_forms.write_claims(claims)
        with pypdfium2.PdfDocument(claims / "scans.pdf") as few, pypdfium2.PdfDocument.new() as pdf:
            for page in range(pages):
                pdf.import_pages(few, [page % len(few)])
            pdf.save(file)
        extract("a PDF of made-up claims, 9 fields", pages, arguments, claims, file)


def extract(name, pages, arguments, folder, *files):
    options = "--checkpoint", arguments.checkpoint, "--force", "--out", arguments.folder / "x.xlsx"
    seconds, megabytes = command(*CRFOCR, "extract", folder / "form.yaml", *files, *options)
    row(name, f"{pages:,}", f"{pages / seconds:.1f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    parts = {"tally": tally, "ibans": ibans, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--checkpoint", default="base")
    parser.add_argument("--pages", type=int, default=250, help="of the longer PDF")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.folder = Path(folder)
        for part in arguments.parts:
            parts[part](arguments)
