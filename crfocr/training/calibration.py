"""Fits, on validation data, how much letters, transitions and n-gram each count.

The weights maximise the probability of the true strings among their strongest rivals. That both
keeps context from doing harm and makes a confidence mean what it says.
"""

import math

import torch
from torch import Tensor

from crfocr.checkpoint import Checkpoint, Weights
from crfocr.crf import Tables
from crfocr.data import Sample
from crfocr.language import search
from crfocr.training.lbfgs import Descent
from crfocr.training.objective import in_batches, labelled

_RIVALS = 10  # from each search
_MISLABELLED = 1e-3  # the chance of a wrong label, so that one of them cannot sway the fit
_STIFFNESS = 4.0  # how many nats it costs to move a weight by 1 from where it starts


@torch.no_grad()
def fit_weights(checkpoint: Checkpoint, samples: list[Sample]) -> Weights:
    model = checkpoint.model.eval()
    parts = [_evidence(checkpoint, part) for part in in_batches(model, samples)]
    evidence = torch.cat(parts).cpu()
    absent = ~evidence.isfinite().all(2)
    evidence = (evidence - evidence[:, :1]).masked_fill(absent[..., None], 0)
    usual = torch.tensor(list(checkpoint.weights.model_dump().values()), dtype=torch.float64)

    @torch.enable_grad()
    def loss(roots: Tensor) -> tuple[float, Tensor]:
        weights = (roots := roots.clone().requires_grad_()).square()  # never below 0
        log_p = (evidence @ weights).masked_fill(absent, -math.inf).log_softmax(1)[:, 0]
        value = (
            _STIFFNESS * (weights - usual).square().sum() - (log_p.exp() + _MISLABELLED).log().sum()
        )
        return value.item(), torch.autograd.grad(value, roots)[0]

    descent = Descent(loss, usual.clamp(min=0.3).sqrt(), lambda gradient: gradient / len(evidence))
    for _ in range(100):
        if descent.step() < 1e-8:
            break
    fitted = descent.point.square().round(decimals=2).clamp(max=100).tolist()
    fitted[0] = max(fitted[0], 0.1)  # however poor the model, the picture has a say
    return Weights(**dict(zip(Weights.model_fields, fitted, strict=True)))


def _evidence(checkpoint: Checkpoint, samples: list[Sample]) -> Tensor:
    """(samples, candidates, weights): what each source scores each candidate, the true one first."""
    model, context = checkpoint.model, checkpoint.context
    tables: Tables = model(labelled(model, samples).batch)
    alone = tables.weighted(1, 0)
    signed = [(context[name], sign) for name, sign in (("ngram", 1.0), ("prior", -1.0)) if context]  # type: ignore[index]

    candidates = [{sample.text or "": None} for sample in samples]
    searches = [
        (alone, []),
        *[(tables, [])] * (not tables.independent),
        *[(alone, signed)] * bool(signed),
    ]
    for scores, automata in searches:
        found = search(scores, automata, 2 * _RIVALS, _RIVALS)
        for texts, labels, row in zip(candidates, found.labels, found.scores, strict=True):
            best = labels[:_RIVALS][row[:_RIVALS].isfinite()]
            texts.update(dict.fromkeys(model.alphabet.decode(best.cpu().numpy())))

    ranked = [list(texts) for texts in candidates]
    evidence = torch.full((len(samples), 3 * _RIVALS + 1, 4), -math.inf, dtype=torch.float64)
    for rank in range(max(map(len, ranked))):
        labels, counts = model.alphabet.encode([texts[rank % len(texts)] for texts in ranked])
        strings = torch.from_numpy(labels).to(model.device), counts.tolist()
        letters = alone.score(*strings)
        links = 0 * letters if tables.independent else tables.score(*strings) - letters
        text = [sign * automaton.score(labels, counts) for automaton, sign in signed]
        columns = torch.stack([letters, links, *(text or [0 * letters] * 2)], 1)
        real = torch.tensor([rank < len(texts) for texts in ranked])
        evidence[real, rank] = columns.cpu().double()[real]
    return evidence
