"""Glyphs without any automaton need no search: the chain has exact answers, and is faster."""

import itertools

import torch

from crfocr.crf.chain import Chain
from crfocr.crf.packing import Packing
from crfocr.crf.scores import Scores
from crfocr.language.automaton import Indices, Weights
from crfocr.reading.decoding import Decoded, Decoder
from crfocr.reading.reading import Guess, Letter


@torch.no_grad()
def decode_exactly(decoder: Decoder, scores: Scores[Weights], lengths: Indices) -> list[Decoded]:
    tables, packing = scores.map(torch.from_numpy), Packing(lengths, torch.device("cpu"))
    chain = Chain.unpadded(tables, packing)
    labels = tables.emissions.max(1).indices if tables.independent else chain.viterbi()
    texts = decoder.spelt(labels.numpy(), lengths)
    confidences = decoder.topology.log_prob(tables, packing, labels, []).double().exp().tolist()
    if not decoder.options.letters:
        return list(map(Decoded, texts, confidences, strict=True))

    marginals = tables.emissions.softmax(1) if tables.independent else chain.marginals().clamp(0, 1)
    own = marginals.gather(1, labels[:, None])[:, 0].tolist()
    second, rival = marginals.scatter(1, labels[:, None], 0).max(1)
    names = decoder.alphabet.letters
    letters = (
        Letter(names[label], p, Guess(names[other], q) if q else None)
        for label, p, other, q in zip(
            labels.tolist(), own, rival.tolist(), second.tolist(), strict=True
        )
    )
    return [
        Decoded(text, p, (), None, list(itertools.islice(letters, len(text))), range(len(text)))
        for text, p in zip(texts, confidences, strict=True)
    ]
