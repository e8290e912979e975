"""A check as evidence: types and rules both choose among a picture's best strings in this way.

What fails a check loses weight, but never all of it. So a check settles what the picture leaves
open, and cannot mend what is clearly miswritten.
"""

from collections.abc import Sequence

from crfocr.reading.reading import Guess, Letter, Reading, Status

FAILING_WEIGHT = 0.02
"""How much a reading that fails a check still counts: about how often people make a slip.

On sums of handwritten cheque amounts, a miswritten one first passed as `ok` at 0.003.
"""
CANDIDATES = 16
"""How many of the best strings are checked. Those behind them have too little weight to win."""
CAUTION, SHORT = 3, 10
"""How many times the doubt that a picture is legible counts, for a text of under so many letters.

A hairline through a few letters may raise that doubt to just a few percent. Through many it is
plain to see, while blur alone adds up to as much.
"""


def weights(verdicts: Sequence[bool | None]) -> tuple[list[float], float]:
    """The weight of each candidate, and of one that cannot be checked, whose verdict is None.

    That one passes as often as the others do. So passing a check that nearly anything would pass,
    such as `start <= end`, makes a reading no surer.
    """
    known = [1.0 if verdict else FAILING_WEIGHT for verdict in verdicts if verdict is not None]
    unknown = sum(known) / len(known) if known else 1.0
    return [unknown if x is None else 1.0 if x else FAILING_WEIGHT for x in verdicts], unknown


def candidates(reading: Reading) -> list[Guess]:
    """A confidence of 0 says that the model saw only part of the writing. Its rivals are void."""
    return reading.alternatives if reading.confidence else reading.alternatives[:1]


def capped(guesses: Sequence[Guess], most: float) -> Sequence[Guess]:
    """All scaled alike, so that the first has no more than the `most` confidence."""
    first = guesses[0].confidence
    return guesses if first <= most else [Guess(text, p / first * most) for text, p in guesses]


def revised(reading: Reading, guesses: Sequence[Guess], min_confidence: float) -> Reading:
    """The reading with the first of `guesses` as its text, and the others as its rivals."""
    best, *rivals = capped(guesses, reading.legibility)
    status: Status = "ok" if best.text else "blank"
    if best.confidence < min_confidence or not best.confidence:
        status = "review"
    return reading._replace(
        status=status,
        text=best.text,
        confidence=best.confidence,
        letters=_letters(reading, best) if reading.letters else (),
        rivals=rivals,
    )


def wary(reading: Reading, min_confidence: float) -> Reading:
    """With the further doubt of a short text. A check that few strings pass can dispel it."""
    most = reading.legibility**CAUTION
    if not 0 < len(reading.text) < SHORT or reading.confidence <= most:
        return reading
    return revised(reading, capped(reading.alternatives, most), min_confidence)


def _letters(old: Reading, new: Guess) -> list[Letter]:
    """The old letters, edited to spell the new text. None is less sure than the whole string."""
    from rapidfuzz.distance import Levenshtein

    letters = []
    for edit in Levenshtein.opcodes(old.text, new.text):
        for step, text in enumerate(new.text[edit.dest_start : edit.dest_end]):
            was = old.letters[min(edit.src_start + step, len(old.letters) - 1)]
            if edit.tag == "equal" and was.confidence >= new.confidence:
                letters.append(was)
                continue
            rival = was.runner_up
            if edit.tag != "equal":
                rival = Guess(was.text if edit.tag == "replace" else "", old.confidence)
            if rival:
                rival = Guess(rival.text, min(rival.confidence, 1 - new.confidence))
            letters.append(Letter(text, new.confidence, rival, was.box))
    return letters
