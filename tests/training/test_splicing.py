import numpy as np
from PIL import Image, ImageDraw

import crfocr
from crfocr.data.sample import Example, Sample
from crfocr.image.framer import Frames
from crfocr.image.picture import Picture
from crfocr.model.torch_scorer import model_of
from crfocr.reading.options import Options
from crfocr.training.splicing import spliced


def example(framer, written, label=None):
    image = Image.new("L", (200, 48), 255)
    ImageDraw.Draw(image).text((8, 4), written, 0, font_size=32)
    return Example(framer.frames(Picture(np.asarray(image))).pixels, label or written)


def test_a_spliced_line_shows_its_label_and_a_mislabelled_one_is_not_cut():
    base, random = crfocr.Recognizer.load(), np.random.default_rng(0)
    examples = [example(base.framer, text) for text in ("27745", "9083", "46652")]
    examples.append(example(base.framer, "3528", "word"))
    (source,) = spliced(examples, model_of(base.checkpoint))
    made = [source.make(random) for _ in range(40)]
    framed = [(Sample("", text=text), Frames(frames)) for frames, text in made]
    readings = [x for batch in base.read_framed(framed, Options()) for x in batch]
    assert len({text for _, text in made}) > 20
    assert all(text.isdigit() for _, text in made)
    assert np.mean([x.text == x.sample.text for x in readings]) >= 0.9
