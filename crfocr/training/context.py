"""The n-gram of a new model, and the letter frequencies that it replaces."""

from collections.abc import Sequence
from pathlib import Path

from crfocr.alphabet import UNREADABLE, Alphabet
from crfocr.config import ContextConfig
from crfocr.errors import CrfocrError
from crfocr.files import read_text
from crfocr.language.automaton import Automaton
from crfocr.language.ngram import ngram_automaton, strings_of_text
from crfocr.model.checkpoint import ContextName

_PRIVATE = 2  # an n-gram of the labels is kept only if so many of them have it
_NOT_TEXT = 0.03  # the share of pictures taken to be blank, and the share unreadable


def context_of(
    settings: ContextConfig, labels: Sequence[str], alphabet: Alphabet
) -> dict[ContextName, Automaton]:
    strings, least = list(labels), _PRIVATE
    if isinstance(settings.source, Path):
        strings, least = strings_of_text(read_text(settings.source), alphabet), 1
        if not strings:
            raise CrfocrError(
                f"{settings.source}: holds no word that the letters of the labels can spell"
            )
    if settings.drop_first:
        strings += [string[1:] for string in strings if len(string) > 1]
        least = 2 * least - 1  # each label now counts twice
    return {
        "ngram": ngram_automaton(
            with_blank_and_unreadable(strings, alphabet), alphabet, settings.order, least
        ),
        "prior": ngram_automaton(
            with_blank_and_unreadable(labels, alphabet), alphabet, 1, _PRIVATE
        ),
    }


def with_blank_and_unreadable(strings: Sequence[str], alphabet: Alphabet) -> list[str]:
    """An n-gram that never saw them would talk a model out of saying blank or unreadable."""
    rest = ["", UNREADABLE] if UNREADABLE in alphabet.letters else []
    return [*strings, *rest * max(round(_NOT_TEXT * len(strings)), 2 * _PRIVATE)]
