"""Reading rate against Tesseract: `tesseract.py RUN TABLE`, with a table of pictured digits."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import header, race, row

import crfocr


def tesseract(lists):
    """A process for each list, with one thread each: its fastest way to use several cores."""
    options = ["stdout", "--psm", "7", "-c", "tessedit_char_whitelist=0123456789"]
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": environment}
    for process in [subprocess.Popen(["tesseract", x, *options], **quiet) for x in lists]:
        assert process.wait() == 0


def main(run, table, folder):
    recognizer, cores = crfocr.Recognizer.load(run), os.cpu_count()
    paths = [sample.source for sample in crfocr.read_samples(table)]
    shares, singles = ([folder / f"{kind}{core}.txt" for core in range(cores)] for kind in "ab")
    for core in range(cores):
        shares[core].write_text("\n".join(paths[core::cores]))
        singles[core].write_text(paths[core])
    plain, placed, whole, start_up = race(
        lambda: recognizer.read(paths, letters=False),
        lambda: recognizer.read(paths),
        lambda: tesseract(shares),
        lambda: tesseract(singles),
        seconds=12,
    )
    peer = (len(paths) - cores) / (whole - start_up)
    header("pictures a second", "crfocr", "Tesseract", "ratio")
    for name, seconds in (("text and confidence", plain), ("with each letter's place", placed)):
        row(
            name,
            f"{len(paths) / seconds:.0f}",
            f"{peer:.0f}",
            f"{len(paths) / seconds / peer:.1f}x",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:], Path(scratch))
