"""One sitting: a stack that is read in the background, its answers, and the model so far."""

import logging
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crfocr.errors import CrfocrError
from crfocr.evaluation.metrics import wilson
from crfocr.files import read_text, write_atomically
from crfocr.record import Record
from crfocr.web.review import order
from crfocr.web.review.labels import Labels
from crfocr.web.review.stack import Item, Stack
from crfocr.web.review.tuning import FEWEST_LABELS, Tuning

log = logging.getLogger("crfocr")
_PROBLEMS_SHOWN = 100  # the page asks every second, and a folder may hold thousands of bad files


class AnsweredElsewhere(Exception):
    """Another tab, or an edit by hand, has given an answer that this tab has not seen."""


class _Memory(Record):
    """What a restart needs beside the labels."""

    start: str
    """The checkpoint that the command named."""
    model: str
    spot_checks: dict[str, str] = {}
    """What this model read, for each of its accepted readings that was drawn and answered."""


class Session:
    def __init__(
        self, stack: Stack, labels: Labels, checkpoint: str, train_arguments: list[str]
    ) -> None:
        self.stack, self.labels, self._train_arguments = stack, labels, train_arguments
        self.items: dict[str, Item] = {}
        self._stale: set[str] = set()  # read by an earlier model: open to answers, but not offered
        self._problems: list[str] = []
        self.read_all = False  # reading can also end by a fault, or pause for a new model
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._tuning: Tuning | None = None
        self._memory_file = labels.path.with_name(f".{labels.path.name}.json")
        self._memory = self._recalled(checkpoint)
        stack.load(self._memory.model)
        self._start_reading()

    @property
    def reading(self) -> bool:
        return self._reader.is_alive()

    def next(self, count: int, held: Collection[str] = ()) -> list[order.Pick]:
        """`held` are the ids of items that the asking tab has already."""
        with self._lock:
            unanswered = self._unanswered()
            waiting = [x for x in unanswered if x.id not in held and x.id not in self._stale]
            done = len(self.labels) + sum(x.id in held for x in unanswered)
        return order.pick(waiting, done, count, self.stack.only_doubtful)

    def answer(self, item: Item, text: str, replaces: str | None, spot_check: bool) -> None:
        """`replaces` is the earlier answer that the person saw, if any."""
        with self._lock:
            self.labels.refresh()
            if self.labels.get(item.name) not in (None, replaces, text):
                raise AnsweredElsewhere
            self.items |= {x.id: x for x in self.stack.answer(item, text)}
            if spot_check and item.accepted and item.id not in self._stale:
                checks = {item.name: item.reading.text} | self._memory.spot_checks
                self._remember(self._memory.model_copy(update={"spot_checks": checks}))

    def take_in_edits(self) -> None:
        """Those made by hand in the label table."""
        with self._lock:
            self.labels.refresh()

    def train(self) -> None:
        with self._lock:
            if self.labels.learnable < FEWEST_LABELS:
                raise CrfocrError(f"training needs at least {FEWEST_LABELS} labels")
            if not self._tuning or self._tuning.outcome:
                init = self._memory.model
                self._tuning = Tuning(self.labels.path, init, self._train_arguments, self._adopt)

    def cancel_training(self) -> None:
        if self._tuning:
            self._tuning.cancel()

    def close(self) -> None:
        self.cancel_training()
        self._stop_reading()

    def state(self) -> dict[str, Any]:
        reading, tuning = self.reading, self._tuning  # first: once it is over, the counts are final
        outcome = tuning and tuning.outcome
        with self._lock:
            unanswered, checks = self._unanswered(), self._memory.spot_checks
            wrong = sum(self.labels.get(name) not in (None, text) for name, text in checks.items())
            return {
                "reading": reading,
                "read": len(self.items) - len(self._stale),
                "answered": len(self.items) - len(unanswered),
                "doubtful": sum(not item.accepted for item in unanswered),
                "problems": self._problems[:_PROBLEMS_SHOWN],
                "problem_count": len(self._problems),
                "table": str(self.labels.path),
                "model": _shown(self._memory.model),
                "spot_checks": len(checks),
                "wrong": wrong,
                "wrong_interval": wilson(wrong, len(checks)) if checks else None,
                "labels_lacking": max(FEWEST_LABELS - self.labels.learnable, 0),
                "training": bool(tuning and not outcome),
                "progress": tuning.progress() if tuning and not outcome else None,
                "outcome": outcome and outcome.model_dump(),
            }

    def _unanswered(self) -> list[Item]:
        return [item for item in self.items.values() if self.labels.get(item.name) is None]

    def _start_reading(self) -> None:
        self._stop.clear()
        self.read_all = False
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        self._reader = reader

    def _stop_reading(self) -> None:
        self._stop.set()
        self._reader.join()

    def _read(self) -> None:
        try:
            for items, problems in self.stack.read():
                with self._lock:
                    self.items |= {item.id: item for item in items}
                    self._stale.difference_update(item.id for item in items)
                    self._problems += problems
                if self._stop.is_set():
                    return
            self.read_all = True
        except Exception as error:  # or the page would take the part for the whole
            self._problems.insert(0, f"Reading stopped early: {error}")
            raise

    def _adopt(self, run: Path) -> None:
        self._stop_reading()
        try:
            self.stack.load(str(run))
            with self._lock:
                self._remember(_Memory(start=self._memory.start, model=str(run.absolute())))
                self._stale, self._problems = set(self.items), []
        finally:
            self._start_reading()

    def _remember(self, memory: _Memory) -> None:
        write_atomically(self._memory_file, memory.model_dump_json().encode())
        self._memory = memory

    def _recalled(self, checkpoint: str) -> _Memory:
        fresh = _Memory(start=checkpoint, model=checkpoint)
        try:
            memory = _Memory.model_validate_json(read_text(self._memory_file))
        except CrfocrError, ValidationError:
            return fresh
        tuned = memory.model != memory.start
        deleted = not self.labels or (tuned and not Path(memory.model).exists())
        if deleted or memory.start != checkpoint:
            return fresh
        if tuned:
            log.info("Going on with %s, which was tuned on these labels.", _shown(memory.model))
        return memory


def _shown(model: str) -> str:
    path, here = Path(model), Path.cwd()
    return str(path.relative_to(here)) if path.is_relative_to(here) else model
