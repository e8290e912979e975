import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfocr.alphabet import Alphabet
from crfocr.errors import UsageError
from crfocr.language.lexicon import lexicon_automaton
from crfocr.language.ngram import strings_of_text
from crfocr.language.pattern import pattern_automaton

LETTERS = Alphabet("aЖ1 ")
STRINGS = ["".join(s) for n in range(5) for s in itertools.product(LETTERS.letters, repeat=n)]
ATOMS = ["a", "Ж", "1", "x", ".", r"\d", r"\w", r"\s", r"\W", "[a1]", "[^a]", "[а-я]", "(?i:ж)", ""]
ATOMS += [r"(?a:\w)", r"(?u:\w)"]
REPEATS = ["*", "+", "?", "*?", "{2}", "{1,3}", "{2,}", "{,1}"]
patterns = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(REPEATS)),
    ),
    max_leaves=7,
)


def accepted(automaton, strings, alphabet=LETTERS):
    scores = automaton.score(*alphabet.encode(strings)).tolist()
    return [string for string, score in zip(strings, scores, strict=True) if score == 0]


@given(patterns, st.sampled_from(["{}", "^{}$", "(?i){}", r"\A(?:{})\Z", "(?a){}"]))
def test_patterns_agree_with_fullmatch(pattern, frame):
    pattern = frame.format(pattern)
    expected = [string for string in STRINGS if re.fullmatch(pattern, string)]
    assert accepted(pattern_automaton(pattern, LETTERS), STRINGS) == expected


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(a)\1", "backreference"),
        ("a(?=1)", "lookahead"),
        (r"a\b1", "word boundary"),
        ("a*+", "possessive"),
        ("[a", "unterminated"),
        ("[[:digit:]]", "nested set"),
        ("[a1]*a[a1]{40}", "too large"),
        ("((a{999}){999}){999}", "too large"),
        ("(" * 3000 + ")" * 3000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_refused_patterns_name_the_cause(pattern, cause):
    with pytest.raises(UsageError, match=cause):
        pattern_automaton(pattern, LETTERS)


@given(st.lists(st.text("aЖ1", min_size=1, max_size=4), max_size=20))
def test_a_lexicon_accepts_just_its_entries(entries):
    assert set(accepted(lexicon_automaton(entries, LETTERS), STRINGS)) == set(entries)


def test_entries_are_folded_and_the_unspellable_counted_once(caplog):
    alphabet = Alphabet("acfté")
    lexicon = lexicon_automaton(["CAT\r", " Cafe\u0301 ", "", "dog", "cat's"], alphabet)
    assert accepted(lexicon, ["cat", "café", "ca", ""], alphabet) == ["cat", "café"]
    assert [record.message[:14] for record in caplog.records] == ["2 of 4 lexicon"]


@pytest.mark.parametrize(
    ("letters", "text", "strings"),
    [
        ("abct", "Cat, 'bat' cat's\ncab. cart act", ["cat", "bat", "cab", "act"]),
        ("abct ", "A cat, a bat.\ncab", ["a cat", "a bat", "cab"]),
        ("1-]^", "1-1 ]^", ["1-1", "]^"]),
    ],
)
def test_text_is_split_into_whole_words(letters, text, strings):
    assert strings_of_text(text, Alphabet(letters)) == strings
