"""A page, judged again after a person has answered some of its fields."""

from collections.abc import Mapping

from crfocr.alphabet import UNREADABLE
from crfocr.forms.form import Form
from crfocr.forms.page import PageReading
from crfocr.forms.ticks import TICK, TICKED
from crfocr.reading.reading import Reading, Status
from crfocr.reading.types import Type

_NO_TICK = f"type {TICKED} for a tick, or nothing for none"


def corrected(
    form: Form, page: PageReading, answers: Mapping[str, str], min_confidence: float
) -> PageReading:
    """An answer is certain, but must still pass its type and the rules."""
    if not answers:
        return page
    fields = dict(page.fields)
    for name in form.suspects(page.broken_rules):
        fields[name] = _on_its_own(fields[name], min_confidence)
    for name, text in answers.items():
        fields[name] = _answered(fields[name], text, form.layout.fields[name].type)
    return form.judged(page._replace(fields=fields))


def _on_its_own(reading: Reading, min_confidence: float) -> Reading:
    """Without the doubt that a broken rule cast on it, since an answer may have mended that."""
    if reading.problem or not reading.confidence or reading.confidence < min_confidence:
        return reading
    return reading._replace(status=_accepted(reading.text))


def _answered(reading: Reading, text: str, type: Type) -> Reading:
    if UNREADABLE in text:
        return Reading(reading.sample, "unreadable")
    if type is TICK and text.lower() not in ("", TICKED):  # or `no` would count as a tick
        return Reading(reading.sample, "review", text, problem=_NO_TICK)
    return type.valued(Reading(reading.sample, _accepted(text), text, confidence=1.0))


def _accepted(text: str) -> Status:
    return "ok" if text else "blank"
