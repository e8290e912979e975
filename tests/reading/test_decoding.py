import re

import numpy as np
import pytest
from support import enumerate_strings

from crfocr import Scores
from crfocr.alphabet import Alphabet
from crfocr.crf.topology import CTC, ONE_LETTER_A_FRAME
from crfocr.reading.constraint import Constraint
from crfocr.reading.decoding import Decoder
from crfocr.reading.options import Options

ABC = Alphabet("abc")


@pytest.mark.parametrize("topology", [ONE_LETTER_A_FRAME, CTC], ids=["glyphs", "lines"])
@pytest.mark.parametrize("kind", ["pattern", "lexicon"])
@pytest.mark.parametrize("seed", range(5))
def test_confidence_under_a_constraint_agrees_with_enumeration(topology, kind, seed):
    """p(y) / (p(valid) + p(nothing written) + 0.05 p(the rest)), as docs/model.md has it."""
    scores = Scores(np.random.default_rng(seed).normal(0, 1.5, (3, 3 + topology.blanks)))
    totals = enumerate_strings(scores, 0, 3, "abc")
    valid = [text for text in totals if re.fullmatch("a.+|.*cb", text)]
    weights = {x: np.exp(v) * (1 if x in valid or not x else 0.05) for x, v in totals.items()}
    expected = sorted(((weights[x] / sum(weights.values()), x) for x in valid), reverse=True)

    rules = (None, "a.+|.*cb") if kind == "pattern" else (valid, None)
    decoder = Decoder(ABC, topology, [], Constraint.of(*rules, ABC), Options(top=3))
    (decoded,) = decoder.decode(scores, np.array([3]))
    found = [(decoded.text, decoded.confidence), *decoded.rivals]
    assert found == [(text, pytest.approx(p, rel=0.01)) for p, text in expected[:3]]
