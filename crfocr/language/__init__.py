"""What is known of strings before any picture: n-grams, lexicons and patterns, and one search."""

from crfocr.language.automaton import Automaton
from crfocr.language.lexicon import lexicon_automaton
from crfocr.language.ngram import ngram_automaton, strings_of_text
from crfocr.language.pattern import pattern_automaton
from crfocr.language.search import Hypotheses, search

__all__ = [
    "Automaton",
    "Hypotheses",
    "lexicon_automaton",
    "ngram_automaton",
    "pattern_automaton",
    "search",
    "strings_of_text",
]
