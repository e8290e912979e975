"""One contract for every kind of automaton and their products, cut and uncut."""

import itertools
import math
import re
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from crfocr.alphabet import Alphabet
from crfocr.crf import Packing, Tables
from crfocr.language import automaton, lexicon_automaton, ngram_automaton, pattern_automaton, search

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


def enumerate_strings(tables, begin, length):
    """The log of the summed exp(score) of the labellings that spell each string."""
    totals = defaultdict(lambda: -math.inf)
    emissions, count = tables.emissions[begin:].tolist(), tables.emissions.shape[1]
    links = None if tables.transitions is None else tables.transitions.expand(20, count, count)
    for path in itertools.product(range(count), repeat=length):
        score = sum(emissions[i][label] for i, label in enumerate(path))
        if links is not None:
            score += float(tables.start[path[0]] + tables.stop[path[-1]])
            score += sum(float(links[begin + i, path[i - 1], path[i]]) for i in range(1, length))
        letters = path if tables.cut else [k for k, _ in itertools.groupby(path) if k < 3]
        text = "".join("abc"[label] for label in letters)
        totals[text] = np.logaddexp(totals[text], score)
    return totals


@pytest.mark.parametrize(
    "kinds",
    [
        "",
        *KINDS,
        "ngram prior",
        "ngram lexicon",
        "ngram prior pattern",
        "ngram both",
        "lexicon pattern",
    ],
)
@pytest.mark.parametrize(
    ("cut", "links"), [(True, None), (True, ()), (True, (20,)), (False, None), (False, ())]
)
def test_agrees_with_enumeration(kinds, cut, links, monkeypatch):
    monkeypatch.setattr(automaton, "_DENSE_ARCS", 0 if links else 1 << 20)
    lengths, count = [3, 1, 4, 2, 4], 3 + (not cut)
    scores = [None] * 3
    if links is not None:
        scores = [torch.randn(*links, count, count), *torch.randn(2, count)]
    packing = Packing(np.array(lengths), torch.device("cpu"))
    tables = Tables(torch.randn(sum(lengths), count) * 2, *scores, packing, cut)
    found = search(tables, [KINDS[kind][0]() for kind in kinds.split()], width=128, top=128)

    for i, length in enumerate(lengths):
        free = enumerate_strings(tables, sum(lengths[:i]), length)
        totals = {s: v + sum(KINDS[k][1](s) for k in kinds.split()) for s, v in free.items()}
        expected = sorted(((v, s) for s, v in totals.items() if v > -math.inf), reverse=True)
        possible = found.scores[i].isfinite()
        texts = ABC.decode(found.labels[i][possible].numpy())
        assert texts == [text for _, text in expected]
        assert found.scores[i][possible].tolist() == pytest.approx(
            [v for v, _ in expected], abs=1e-4
        )
        log_z = np.logaddexp.reduce([-math.inf, *totals.values()])
        assert float(found.log_z[i]) == pytest.approx(log_z, abs=1e-4)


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


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), cut=st.booleans())
def test_a_narrow_beam_still_finds_a_valid_string(seed, cut):
    """The letters favour prefixes that lead nowhere at this length."""
    torch.manual_seed(seed)
    emissions = torch.randn(6, 3 + (not cut)) + 9 * torch.eye(3 + (not cut))[0]
    tables = Tables(emissions, None, None, None, Packing(np.array([6]), torch.device("cpu")), cut)
    found = search(tables, [(pattern_automaton("a{7,}|[bc]{3}abc", ABC), 1)], width=8)
    assert re.fullmatch("[bc]{3}abc", ABC.decode(found.labels[0].numpy())[0])
    assert found.scores[0, 0].isfinite()


def test_a_long_string_keeps_its_best_path():
    packing = Packing(np.array([600]), torch.device("cpu"))
    tables = Tables(torch.randn(600, 3), torch.randn(3, 3), None, None, packing, True)
    assert torch.equal(search(tables, [], width=32).labels[0, 0], tables.chain().viterbi())
