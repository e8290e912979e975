"""The score tables of a batch: what features give, and what the chain and the search take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast


@dataclass(frozen=True)
class Scores[Table: Any]:
    """Torch tensors or numpy arrays, in which sequences lie end to end.

    A feature may leave out any table; a model gives emissions.
    """

    emissions: Table = cast(Any, None)  # noqa: RUF009
    """(positions, labels). From a feature also (labels,), for all positions."""
    transitions: Table | None = None
    """[previous, next]: (labels, labels), or (positions, labels, labels) into each position."""
    start: Table | None = None
    """(labels,)"""
    stop: Table | None = None
    """(labels,)"""

    @property
    def independent(self) -> bool:
        """Positions do not touch, so no recursion is needed."""
        return self.transitions is None and self.start is None and self.stop is None

    def tables(self) -> tuple[Table, Table | None, Table | None, Table | None]:
        return self.emissions, self.transitions, self.start, self.stop

    def map[Other: Any](self, change: Callable[[Table], Other]) -> Scores[Other]:
        changed: list[Any] = [None if table is None else change(table) for table in self.tables()]
        return Scores(*changed)

    def at(self, rows: Any) -> Scores[Table]:
        """Those of these positions."""
        transitions = self.transitions
        if transitions is not None and transitions.ndim == 3:
            transitions = transitions[rows]
        return Scores(self.emissions[rows], transitions, self.start, self.stop)

    def weighted(self, emissions: float, transitions: float) -> Scores[Table]:
        """Start and stop count as transitions."""
        if emissions == transitions == 1:
            return self
        if transitions == 0:
            return Scores(self.emissions * emissions)
        links = Scores(None, self.transitions, self.start, self.stop)
        return Scores(self.emissions * emissions) + links.map(lambda x: cast(Any, x) * transitions)

    def __add__(self, other: Scores[Table]) -> Scores[Table]:
        pairs = zip(self.tables(), other.tables(), strict=True)
        sums: list[Any] = [a if b is None else b if a is None else a + b for a, b in pairs]
        return Scores(*sums)
