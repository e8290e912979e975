"""One contract for every kind of automaton and their products, cut and uncut."""

import math
import re
import string
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import enumerate_strings

from crfocr import Chain, Scores
from crfocr.alphabet import Alphabet
from crfocr.crf.topology import CTC, ONE_LETTER_A_FRAME
from crfocr.language.lattice import Beam, Graph
from crfocr.language.lexicon import lexicon_automaton
from crfocr.language.ngram import ngram_automaton
from crfocr.language.pattern import pattern_automaton
from crfocr.language.search import search

ABC = Alphabet("abc")
CORPUS = ["abc", "abca", "b", "cab", "abab", "aa"]
LEXICON = ["a", "ab", "aab", "abc", "cab", "cc", "bcab", "abca"]
PATTERN = "a.*[bc]|c+"


def kneser_ney(text, order, corpus=CORPUS):
    after, before = defaultdict(Counter), defaultdict(set)
    for word in corpus:
        padded = f"^{word}$"
        for i in range(1, len(padded)):
            longest = padded[max(i - order + 1, 0) : i]
            after[longest][padded[i]] += 1
            for n in range(len(longest)):
                before[longest[n + 1 :], padded[i]].add(longest[n])
    for (context, symbol), extensions in before.items():
        after[context][symbol] = len(extensions)

    def p(symbol, context):
        lower = p(symbol, context[1:]) if context else 1 / 4
        seen = after[context]
        own = max(seen[symbol] - 0.85, 0)
        return (own + 0.85 * len(seen) * lower) / seen.total() if seen else lower

    padded = f"^{text}$"
    contexts = ((padded[i], padded[max(i - order + 1, 0) : i]) for i in range(1, len(padded)))
    return sum(math.log(p(symbol, context)) for symbol, context in contexts)


def allow(condition):
    return 0 if condition else -math.inf


KINDS = {
    "ngram": (lambda: (ngram_automaton(CORPUS, ABC, 3), 0.7), lambda s: 0.7 * kneser_ney(s, 3)),
    "prior": (lambda: (ngram_automaton(CORPUS, ABC, 1), -0.5), lambda s: -0.5 * kneser_ney(s, 1)),
    "lexicon": (lambda: (lexicon_automaton(LEXICON, ABC), 1), lambda s: allow(s in LEXICON)),
    "pattern": (
        lambda: (pattern_automaton(PATTERN, ABC), 1),
        lambda s: allow(re.fullmatch(PATTERN, s)),
    ),
    "both": (
        lambda: (lexicon_automaton(LEXICON, ABC, pattern_automaton(PATTERN, ABC)), 1),
        lambda s: allow(s in LEXICON and re.fullmatch(PATTERN, s)),
    ),
}


@pytest.mark.parametrize(
    "kinds", ["", *KINDS, "ngram prior", "ngram lexicon", "ngram prior pattern", "ngram both"]
)
@pytest.mark.parametrize("topology", [ONE_LETTER_A_FRAME, CTC], ids=["glyphs", "lines"])
@pytest.mark.parametrize("links", [None, (), (14,)])
def test_agrees_with_enumeration(kinds, topology, links):
    lengths, count, random = [3, 1, 4, 2, 4], 3 + topology.blanks, np.random.default_rng(0)
    scores = Scores(random.normal(0, 2, (sum(lengths), count)))
    if links is not None:
        scores += Scores(
            None, random.normal(size=(*links, count, count)), *random.normal(size=(2, count))
        )
    automata = {kind: KINDS[kind][0]() for kind in kinds.split()}
    context = [automata.pop(kind) for kind in ("ngram", "prior") if kind in automata]
    graph = Graph(topology, context, *(automaton for automaton, _ in automata.values()))
    results = search(scores, np.array(lengths), ABC, graph, Beam(256, 60), top=128)

    for i, (found, length) in enumerate(zip(results, lengths, strict=True)):
        free = enumerate_strings(scores, sum(lengths[:i]), length, "abc")
        totals = {s: v + sum(KINDS[k][1](s) for k in kinds.split()) for s, v in free.items()}
        expected = sorted(((v, s) for s, v in totals.items() if v > -math.inf), reverse=True)
        assert [x.text for x in found.best] == [text for _, text in expected]
        assert [x.score for x in found.best] == pytest.approx([v for v, _ in expected], abs=1e-4)
        log_z = np.logaddexp.reduce([-math.inf, *totals.values()])
        assert found.log_z == pytest.approx(log_z, abs=1e-4)


@given(
    corpus=st.lists(st.text("abc", max_size=7), min_size=1, max_size=8),
    texts=st.lists(st.text("abc", max_size=8), min_size=1, max_size=5),
    order=st.integers(1, 5),
)
def test_ngram_is_kneser_ney(corpus, texts, order):
    ngram = ngram_automaton(corpus, ABC, order)
    ngram.check()
    expected = [kneser_ney(text, order, corpus) for text in texts]
    assert ngram.score(*ABC.encode(texts)).tolist() == pytest.approx(expected, abs=1e-4)


@given(corpus=st.lists(st.text("abc", max_size=7), min_size=1, max_size=8), order=st.integers(1, 5))
def test_an_ngram_without_its_rare_entries_is_still_a_distribution(corpus, order):
    ngram = ngram_automaton(corpus, ABC, order, least=2)
    ngram.check()
    states = np.arange(len(ngram.final))
    letters = [np.exp(ngram.step(states, np.full_like(states, label))[1]) for label in range(3)]
    assert sum(letters) + np.exp(ngram.final) == pytest.approx(1, abs=1e-4)


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), topology=st.sampled_from([ONE_LETTER_A_FRAME, CTC]))
def test_a_narrow_beam_still_finds_a_valid_string(seed, topology):
    """The letters favour prefixes that lead nowhere at this length."""
    count = 3 + topology.blanks
    emissions = np.random.default_rng(seed).normal(size=(6, count)) + 9 * np.eye(count)[0]
    graph = Graph(topology, constraint=pattern_automaton("a{7,}|[bc]{3}abc", ABC))
    (found,) = search(Scores(emissions), np.array([6]), ABC, graph, Beam(8, 9))
    assert re.fullmatch("[bc]{3}abc", found.best[0].text) and math.isfinite(found.best[0].score)


def test_a_long_string_keeps_its_best_path():
    emissions, transitions = torch.randn(600, 3), torch.randn(3, 3)
    scores = Scores(emissions.numpy(), transitions.numpy())
    (found,) = search(scores, np.array([600]), ABC, Graph(ONE_LETTER_A_FRAME), Beam(32, 9))
    assert found.path.tolist() == Chain(emissions[None], transitions).viterbi()[0].tolist()


@pytest.mark.parametrize("pattern", [None, r"\w+", r"a\w", r"[^b]c?"])
def test_thousands_of_unlikely_letters_change_nothing(pattern):
    few = np.random.default_rng(0).normal(size=(4, 4))
    many = np.insert(few, [3] * 2000, -40, axis=1)
    alphabet = Alphabet("abc" + "".join(map(chr, range(0x4E00, 0x4E00 + 2000))))
    graph = Graph(CTC, (), pattern and pattern_automaton(pattern, alphabet))
    (found,) = search(Scores(many), np.array([4]), alphabet, graph, Beam(64, 20.0), top=3)
    totals = enumerate_strings(Scores(few), 0, 4, "abc")
    valid = {text: x for text, x in totals.items() if re.fullmatch(pattern or ".*", text)}
    best = sorted(valid, key=valid.get, reverse=True)[:3]
    assert dict(found.best) == pytest.approx({text: valid[text] for text in best})
    assert found.log_z == pytest.approx(np.logaddexp.reduce(list(valid.values())))


def test_the_nearest_valid_letter_is_found_however_far_behind_it_lies():
    alphabet = Alphabet("8" + string.ascii_uppercase)
    emissions = np.full((1, len(alphabet) + 1), -30.0)
    emissions[0, [0, 2]] = 0, -15
    graph = Graph(CTC, (), pattern_automaton("[A-Z]?", alphabet))
    (found,) = search(Scores(emissions), np.array([1]), alphabet, graph, Beam(8, 10.0))
    assert found.best[0].text == "B"


@pytest.mark.parametrize("topology", [ONE_LETTER_A_FRAME, CTC], ids=["glyphs", "lines"])
def test_a_letter_that_leads_nowhere_does_not_crowd_out_the_valid_one(topology):
    emissions = np.array([[0, -15, -30, -30.0][: 3 + topology.blanks]])
    graph = Graph(topology, (), pattern_automaton("aaa|b", ABC))
    (found,) = search(Scores(emissions), np.array([1]), ABC, graph, Beam(8, 10.0))
    assert found.best == [("b", pytest.approx(-15))]
