"""A page, judged again after a person has answered some of its fields."""

from collections.abc import Mapping

from crfocr.alphabet import UNREADABLE
from crfocr.forms.form import Form
from crfocr.forms.page import PageReading
from crfocr.reading.reading import Reading, Status
from crfocr.reading.types import Type


def corrected(
    form: Form, page: PageReading, answers: Mapping[str, str], min_confidence: float
) -> PageReading:
    """An answer is certain, but must still pass its type and the rules."""
    if not answers:
        return page
    fields = {name: _on_its_own(x, min_confidence) for name, x in page.fields.items()}
    for name, text in answers.items():
        fields[name] = _answered(fields[name], text, form.layout.fields[name].type)
    broken = form.broken_rules({name: x.text for name, x in fields.items() if x.confidence})
    for rule in form.layout.rules:
        if rule.text in broken:
            fields |= {name: fields[name]._replace(status="review") for name in rule.names}
    broken += [f"{name}: {x.problem}" for name, x in fields.items() if x.problem]
    page = page._replace(fields=fields, broken_rules=broken)
    return page._replace(status="review" if page.to_review or page.problem else "ok")


def _on_its_own(reading: Reading, min_confidence: float) -> Reading:
    """Without the doubt that a broken rule cast on it, since an answer may have mended that."""
    sure = reading.confidence > 0 and reading.confidence >= min_confidence
    return (
        reading._replace(status=_accepted(reading.text))
        if sure and not reading.problem
        else reading
    )


def _answered(reading: Reading, text: str, type: Type) -> Reading:
    if UNREADABLE in text:
        return Reading(reading.sample, "unreadable")
    return type.valued(Reading(reading.sample, _accepted(text), text, confidence=1.0))


def _accepted(text: str) -> Status:
    return "ok" if text else "blank"
