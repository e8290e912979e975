"""`crfocr train` as a process of its own, so that it can be cancelled and blocks no answer."""

import itertools
import json
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from crfocr.config import parse_yaml
from crfocr.errors import CrfocrError
from crfocr.files import METRICS, RUNS, read_text
from crfocr.record import Record

FEWEST_LABELS = 30  # a tenth is held out, and of fewer that is too often none at all
_MESSAGE_LINES = 6  # the end of what a failed run printed: its error, and the first samples named


class Outcome(Record):
    verdict: Literal["kept", "worse", "untested", "cancelled", "failed"]
    held_out: int = 0
    before: int = 0
    """How many of the held-out pictures were read exactly right."""
    after: int = 0
    message: str = ""


class Tuning:
    def __init__(
        self, table: Path, init: str, arguments: list[str], adopt: Callable[[Path], None]
    ) -> None:
        """`adopt` gets the new run folder, unless its model is the worse one."""
        self.outcome: Outcome | None = None
        self._adopt, self._cancelled = adopt, False
        # Not under runs/, where `predict` would take it for the newest model whatever it is worth.
        self._scratch = TemporaryDirectory(prefix="crfocr-")
        self._run, config = Path(self._scratch.name, "run"), Path(self._scratch.name, "config.yaml")
        # Held out by its pixels, a picture stays so however the labels grow or change.
        data = {"train": str(table.absolute()), "hold_out": "samples"}
        config.write_text(json.dumps({"data": data}, ensure_ascii=False), "utf-8")
        command = ["train", "--config", str(config), "--init", init, "--out", str(self._run)]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "crfocr", *command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def progress(self) -> float | None:
        """The share of the epochs that are done, once there is one."""
        try:
            config = parse_yaml(read_text(self._run / "config.yaml"), "config.yaml")
            done = read_text(self._run / "history.jsonl").count("\n")
        except CrfocrError:
            return None
        return done / int(config["training"]["epochs"])

    def cancel(self) -> None:
        self._cancelled = True
        self._process.kill()
        self._watcher.join()

    def _watch(self) -> None:
        with self._scratch:
            _, messages = self._process.communicate()
            try:
                outcome = self._finished(messages)
            except (CrfocrError, OSError) as error:
                outcome = Outcome(verdict="failed", message=str(error))
        self.outcome = outcome

    def _finished(self, messages: str) -> Outcome:
        if self._cancelled:
            return Outcome(verdict="cancelled")
        if self._process.returncode:
            _, found, error = messages.partition("error: ")
            lines = error.splitlines() if found else messages.splitlines()[-1:]
            stopped = f"it stopped with the code {self._process.returncode}"
            raise CrfocrError("\n".join(lines[:_MESSAGE_LINES]) or stopped)
        outcome = judged(json.loads(read_text(self._run / METRICS)))
        if outcome.verdict == "kept":
            self._adopt(_moved_to_runs(self._run))
        return outcome


def judged(metrics: dict[str, Any]) -> Outcome:
    """A run keeps epoch 0, the model that it started from, if that has fewer wrong letters."""
    if not metrics["before"]:
        return Outcome(verdict="untested")
    held_out = metrics["before"]["words"]
    before, after = (round(metrics[x]["word_accuracy"] * held_out) for x in ("before", "after"))
    kept = metrics["kept_epoch"] > 0
    return Outcome(
        verdict="kept" if kept else "worse", held_out=held_out, before=before, after=after
    )


def _moved_to_runs(run: Path) -> Path:
    folders = (RUNS / f"review-{number}" for number in itertools.count(1))
    folder = next(x for x in folders if not x.exists())
    RUNS.mkdir(exist_ok=True)
    shutil.move(run, folder)
    return folder
