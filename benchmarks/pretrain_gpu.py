"""Trains configs/base.yaml on a GPU: `pretrain_gpu.py RUN SECONDS [START]`.

A GPU learns ten times as fast as all cores can render, so `crfocr train` would leave it idle. Here
the latest pictures stay on the GPU, and each is shown several times, distorted anew.
"""

import os
import queue
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from crfocr.alphabet import UNREADABLE, Alphabet
from crfocr.config import load_config
from crfocr.files import CHECKPOINT
from crfocr.image.line_framer import new_line_framer
from crfocr.image.picture import side_by_side
from crfocr.model.architecture import Architecture
from crfocr.model.checkpoint import Calibration, Checkpoint
from crfocr.model.layers import line_network
from crfocr.model.model import Model
from crfocr.training.augment import redrawn
from crfocr.training.objective import in_any_frame, log_odds
from crfocr.training.stochastic import optimizers_for
from crfocr.training.synthetic import rendered

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Lines are stretched to one of a few widths, so a step has no padding and few kernels are needed.
WIDTHS = sorted({8 * round(2 * 1.13**step) for step in range(32)})
STRETCHES = [-1, -1, 0, 0, 1]  # places along WIDTHS; a line is a little narrower than its own
LONGEST_TEXT = 48
KEPT_COLUMNS = 1 << 24  # of each width: 1 GB, and 26 in all
STEP_COLUMNS, STEP_LINES = 240_000, 3000
RENDERED_AT_ONCE = 512
FIRST_PICTURES = 20_000
DISTORTION = 1.5  # at most; 1 is that of tuning
WARM_UP = 200  # steps
COOLDOWN = 0.7  # of the time
# The lines of a step are equally wide, and so alike in kind. At the end, batch norm is frozen lest
# the network rely on that.
FROZEN = 0.12
SAVE_EVERY = 30  # seconds


class Rendering(IterableDataset):
    """Endless lots of lines: for each place in WIDTHS, the pictures, their widths and labels."""

    def __init__(self, make, alphabet, seed):
        self.make, self.alphabet, self.seed = make, alphabet, seed

    def __iter__(self):
        os.nice(10)  # the process that feeds the GPU must never wait
        cv2.setNumThreads(1)
        random = np.random.default_rng([self.seed, get_worker_info().id])
        while True:
            lot = defaultdict(list)
            for frames, text in (self.make(random) for _ in range(RENDERED_AT_ONCE)):
                picture = side_by_side(frames, gap=0)
                place = int(np.searchsorted(WIDTHS, picture.shape[1]))
                if place < len(WIDTHS) - 1 and len(text) <= LONGEST_TEXT:
                    lot[place].append((picture, text))
            yield {place: self._stacked(lines, WIDTHS[place]) for place, lines in lot.items()}

    def _stacked(self, lines, width):
        pictures = np.zeros((len(lines), 1, len(lines[0][0]), width), np.float16)
        labels = np.full((len(lines), LONGEST_TEXT), -1, np.int16)
        widths = np.zeros(len(lines), np.float32)
        for row, (picture, text) in enumerate(lines):
            pictures[row, 0, :, : picture.shape[1]] = picture
            widths[row] = picture.shape[1] - np.flip(picture.any(0)).argmax()
            labels[row, : len(text)] = self.alphabet.encode([text])[0]
        return pictures, widths, labels


class Ring:
    """The latest lines of one width."""

    def __init__(self, height, width):
        self.size, self.added = min(KEPT_COLUMNS // width, 400_000), 0
        self.pictures = torch.empty(self.size, 1, height, width, dtype=torch.half, device=DEVICE)
        self.widths = np.zeros(self.size, np.float32)
        self.labels = np.zeros((self.size, LONGEST_TEXT), np.int16)

    def add(self, pictures, widths, labels):
        rows = (self.added + np.arange(len(widths))) % self.size
        self.pictures[sent(rows)] = sent(pictures)
        self.widths[rows], self.labels[rows] = widths, labels
        self.added += len(rows)

    def sample(self, count, random):
        """Lately added lines come up more often, since the older have had their turns."""
        ages = (min(self.added, self.size) * random.random(count) ** 2).astype(int)
        rows = (self.added - 1 - ages) % self.size
        return self.pictures[sent(rows)].float(), sent(self.widths[rows]), self.labels[rows]


def sent(array):
    return torch.as_tensor(array).to(DEVICE, non_blocking=True)


class Replay:
    def __init__(self, config, architecture):
        framer, self.random = architecture.framer, np.random.default_rng(config.training.seed)
        source = rendered(config.data.render, [], config.data.alphabet, framer)
        rendering = Rendering(source.make, Alphabet(architecture.alphabet), config.training.seed)
        workers = max(os.process_cpu_count() - 1, 1)
        lots = iter(DataLoader(rendering, None, num_workers=workers, collate_fn=dict))
        self.lots, self.column = queue.SimpleQueue(), framer.width
        threading.Thread(target=self._collect, args=[lots], daemon=True).start()
        self.rings = [Ring(framer.height, width) for width in WIDTHS]
        self.lines = np.minimum(STEP_COLUMNS // np.array(WIDTHS), STEP_LINES)
        self.shown = 0

    def _collect(self, lots):
        try:
            for lot in lots:
                self.lots.put(lot)
        finally:
            self.lots.put(None)

    @property
    def added(self):
        return np.array([ring.added for ring in self.rings])

    def step(self):
        """Distorted pictures of one width, and their labels padded with -1."""
        while not self.lots.empty() or self.added.sum() < FIRST_PICTURES:
            if (lot := self.lots.get()) is None:
                sys.exit("Rendering has failed.")
            for place, lines in lot.items():
                self.rings[place].add(*lines)
        odds = self.added / self.lines
        place = self.random.choice(len(WIDTHS), p=odds / odds.sum())
        wanted = max(place + self.random.choice(STRETCHES), 0)
        pictures, before, labels = self.rings[place].sample(self.lines[wanted], self.random)
        before, canvas = before.view(-1, 1, 1, 1), WIDTHS[wanted]
        # As the framer leaves them: with one to three empty frames at the end.
        after = canvas - torch.empty_like(before).uniform_(self.column, 3 * self.column)
        after = after.maximum(0.8 * before).clamp(max=canvas - self.column)
        self.shown += len(labels)
        return redrawn(pictures, before, after, canvas, self.random.uniform(0, DISTORTION)), labels


class Learner:
    def __init__(self, architecture, settings, start=None):
        self.model, self.settings, self.steps = Model(architecture).to(DEVICE), settings, 0
        if start:
            self.model.load_arrays(Checkpoint.load(start).weights)
        self.optimizers = optimizers_for(self.model, settings, tuning=False)
        self.norms = [x for x in self.model.modules() if isinstance(x, torch.nn.BatchNorm2d)]
        self.losses = []

    def step(self, pictures, labels, done):
        self.steps += 1
        for norm in self.norms:
            norm.train(done < 1 - FROZEN).momentum = max(1 / self.steps, 0.005)
        with torch.autocast(DEVICE.type, torch.bfloat16, DEVICE.type == "cuda"):
            hidden = self.model.conv.body(pictures)[:, :, 0].permute(2, 0, 1)
        log_p = self.model.conv.head(hidden.float()).log_softmax(2)
        frames, lines, classes = log_p.shape
        strings, counts = sent(labels[labels >= 0]).long(), (labels >= 0).sum(1).tolist()
        losses = functional.ctc_loss(
            log_p, strings, [frames] * lines, counts, classes - 1, "none", zero_infinity=True
        )
        unreadable = self.model.alphabet.letters.index(UNREADABLE)
        said = in_any_frame(log_odds(log_p, unreadable))
        loss = torch.where(sent(labels[:, 0] == unreadable), -said, losses).sum()
        self.model.zero_grad()
        (loss / (sum(counts) + lines)).backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1, foreach=True)
        rate = self.settings.lr * min(self.steps / WARM_UP, (1 - done) / COOLDOWN, 1)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
        self.losses.append(loss.detach() / lines)

    def save(self, path):
        """Gives the loss a line since the last time."""
        loss, self.losses = float(torch.stack(self.losses).mean()), []
        if not np.isfinite(loss):
            sys.exit(f"The loss is {loss}. {path} is the last sound model.")
        checkpoint = Checkpoint(self.model.architecture, self.model.arrays(), Calibration(), {})
        checkpoint.to_file().save(path)
        return loss


def main(run, seconds, start=None):
    torch.set_float32_matmul_precision("high")
    sys.stdout.reconfigure(line_buffering=True)
    config, run = load_config("base"), Path(run)
    architecture = Architecture(
        alphabet=config.data.alphabet + UNREADABLE,
        framer=new_line_framer(),
        features=("conv",),
        network=line_network(),
        pool=False,
    )
    run.mkdir(parents=True, exist_ok=True)
    replay, learner = Replay(config, architecture), Learner(architecture, config.training, start)
    learner.step(*replay.step(), 0)  # the wait for the first pictures is not training time
    began = time.monotonic()
    for due in np.linspace(0, 1, int(float(seconds) // SAVE_EVERY) + 2)[1:]:
        while (done := (time.monotonic() - began) / float(seconds)) < due:
            learner.step(*replay.step(), done)
        loss = learner.save(run / CHECKPOINT)
        print(f"{due:.0%}: {replay.added.sum():,} made, {replay.shown:,} shown, loss {loss:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
