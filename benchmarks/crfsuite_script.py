"""The job of `taskar-linear`, done with python-crfsuite.

crfsuite_script.py train DATA MODEL    fit until within 1e-4 of the minimum, and score fold 0
crfsuite_script.py tag DATA MODEL      print each word with its probability
"""

import gzip
import json
import sys
import time
from pathlib import Path

import pycrfsuite

NEAR_MINIMUM = 17_636.8 * (1 + 1e-4)
NAMES = [str(pixel) for pixel in range(128)]


def words(path):
    items, letters = [], []
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rt") as file:
        for line in file:
            fields = line.split()
            inked = [name for name, value in zip(NAMES, fields[6:], strict=True) if value == "1"]
            items.append(["bias", *inked])
            letters.append(fields[1])
            if fields[2] == "-1":
                yield items, letters, int(fields[5])
                items, letters = [], []


class Trainer(pycrfsuite.Trainer):
    reached = None

    def on_iteration(self, log, info):
        if self.reached is None and info["loss"] <= NEAR_MINIMUM:
            self.reached = {"iterations": info["num"], "seconds": time.perf_counter() - self.began}


def train(data, model, iterations="1000"):
    trainer, test = Trainer(verbose=True), []
    for items, letters, fold in words(data):
        if fold:
            trainer.append(items, letters)
        else:
            test.append((items, letters))
    every = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer.set_params({"c1": 0, "c2": 1.0, "max_iterations": int(iterations), **every})
    trainer.began = time.perf_counter()
    trainer.train(model)
    Path(model + ".json").write_text(json.dumps(trainer.reached))
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    print(sum(tagger.tag(items) == letters for items, letters in test) / len(test))


def tag(data, model):
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    for items, _, _ in words(data):
        letters = tagger.tag(items)
        print("".join(letters), f"{tagger.probability(letters):.4f}", sep="\t")


if __name__ == "__main__":
    {"train": train, "tag": tag}[sys.argv[1]](*sys.argv[2:])
