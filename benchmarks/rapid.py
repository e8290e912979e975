"""PP-OCRv6 small through crfocr and through RapidOCR, on one thread: `rapid.py DATA [LIST]`.

DATA is the folder of sets that docs/results.md lists. LIST is `test`, or else `train`.
"""

import os
import sys
import time
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from common import SETS, header, loosely, row

import crfocr

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
MODEL = Path(find_spec("rapidocr").origin).with_name("models") / "PP-OCRv6_rec_small.onnx"
"""The copy inside the rapidocr package."""
_A_TURN = 20  # pictures: the two take turns, so that both meet the same machine


@cache
def _engine():
    from rapidocr import RapidOCR

    settings = {
        "Global.use_det": False,
        "Global.use_cls": False,
        "Global.log_level": "error",
        "Rec.model_path": str(MODEL),
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    }
    return RapidOCR(params=settings)


def read_with_rapid(files):
    """The text that RapidOCR's recogniser alone reads in each file."""
    return ["".join(_engine()(str(file)).txts or ()) for file in files]


def compare(data, split="test"):
    recognizer = crfocr.Recognizer.load(MODEL, threads=1)
    readers = [lambda files: [x.text for x in recognizer.read(files)], read_with_rapid]
    header("set", "right", "RapidOCR", "ms a picture", "RapidOCR", "times as fast")
    for name in SETS:
        if not (table := Path(data, name, f"{split}.tsv")).exists():
            continue
        samples = list(crfocr.read_samples(table))
        files = [sample.source for sample in samples]
        texts, seconds = [[], []], [0, 0]
        for read in readers:
            read(files[:1])
        for begin in range(0, len(files), _A_TURN):
            for index, read in enumerate(readers):
                began = time.process_time()
                texts[index] += read(files[begin : begin + _A_TURN])
                seconds[index] += time.process_time() - began
        counted = partial(loosely, name=name)
        right = (
            sum(counted(text) == counted(x.text) for text, x in zip(read, samples, strict=True))
            for read in texts
        )
        shares = (f"{count / len(files):.1%}" for count in right)
        times = (f"{1000 * taken / len(files):.1f}" for taken in seconds)
        row(name, *shares, *times, f"{seconds[1] / seconds[0]:.2f}")


if __name__ == "__main__":
    compare(*sys.argv[1:])
