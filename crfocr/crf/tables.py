"""The scores of a batch, and what they say of strings, with one label a position or uncut."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from crfocr.crf.alignment import alignments
from crfocr.crf.chain import Chain
from crfocr.crf.lattice import Lattice
from crfocr.crf.packing import Packing


@dataclass
class Tables:
    """Sequences lie end to end. Strings are given the same way, with the length of each."""

    emissions: Tensor
    """(positions, labels)"""
    transitions: Tensor | None
    """(labels, labels), or (positions, labels, labels) into each position."""
    start: Tensor | None
    stop: Tensor | None
    packing: Packing
    cut: bool
    """Each position is a letter. If not, the last label is the blank of `alignments`."""

    @property
    def independent(self) -> bool:
        """Positions do not touch, so no recursion is needed."""
        return self.transitions is None and self.start is None and self.stop is None

    def weighted(self, emissions: float, links: float) -> "Tables":
        def scale(table: Tensor | None) -> Tensor | None:
            return None if table is None or links == 0 else table * links

        if emissions == links == 1:
            return self
        scaled = scale(self.transitions), scale(self.start), scale(self.stop)
        return Tables(self.emissions * emissions, *scaled, self.packing, self.cut)

    def lattice(self) -> Lattice:
        packing, links = self.packing, self._links()
        matrix = packing.source[packing.filled :] if links.ndim == 3 else None
        return Lattice(self.emissions, links, self.start, self.stop, packing, matrix)

    def chain(self) -> Chain:
        return Chain.unpadded(self.lattice())

    def best(self) -> Tensor:
        """The label of each position on the best path."""
        return self.emissions.max(1).indices if self.independent else self.chain().viterbi()

    def marginals(self) -> Tensor:
        return self.emissions.softmax(1) if self.independent else self.chain().marginals()

    def log_prob(self, labels: Tensor, counts: list[int]) -> Tensor:
        """log p of one string for each sequence."""
        if self.cut and self.independent:
            scores = self.emissions.log_softmax(1).gather(1, labels[:, None])
            return self.packing.total(scores.take(self.packing.source)).float()
        if self.cut:
            return self.chain().log_prob(labels)
        if self.independent:  # for this case of the sum over alignments, torch has a kernel
            columns, lengths = self._padded().log_softmax(2).transpose(0, 1), self._lengths()
            blank = columns.shape[2] - 1
            return -functional.ctc_loss(
                columns, labels, lengths, torch.tensor(counts), blank, "none"
            )
        return self.alignments(labels, counts).log_partition() - self.chain().log_partition()

    def log_partition(self) -> Tensor:
        if self.independent:
            return self.packing.total(self.emissions.logsumexp(1)[self.packing.source])
        return self.chain().log_partition().double()

    def alignments(self, labels: Tensor, counts: list[int]) -> Chain:
        strings, links = list(labels.split(counts)), self._links()
        return alignments(self._padded(), self._lengths(), strings, links, self.start, self.stop)

    def _lengths(self) -> Tensor:
        return torch.from_numpy(self.packing.lengths)

    def _padded(self) -> Tensor:
        lengths = self.packing.lengths
        if lengths.min() == lengths.max():
            return self.emissions.reshape(len(lengths), -1, self.emissions.shape[1])
        return pad_sequence(list(self.emissions.split(lengths.tolist())), batch_first=True)

    def _links(self) -> Tensor:
        count = self.emissions.shape[1]
        if self.transitions is None:
            return self.emissions.new_zeros(1, 1).expand(count, count)
        return self.transitions
