"""The two protocols of the literature on the letters set."""

import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from crfocr.config import Config, changed
from crfocr.data.splits import FOLDS
from crfocr.training.loop import Progress
from crfocr.training.run import train


def cross_validate(
    config: Config, train_on_one: bool, device: str, on_progress: Callable[[Progress], None]
) -> Iterator[dict[str, Any]]:
    """The test metrics of each fold: tested on it, or trained on it alone."""
    for fold in range(FOLDS):
        others = [other for other in range(FOLDS) if other != fold]
        test_folds = others if train_on_one else [fold]
        settings = changed(config, {"data.test": None, "data.test_folds": test_folds})
        with tempfile.TemporaryDirectory() as folder:
            metrics = train(settings, folder, device=device, on_progress=on_progress).metrics
        figures = {key: metrics["test"][key] for key in ("letter_accuracy", "word_accuracy")}
        yield {"fold": fold, **figures, "fit_seconds": metrics["fit_seconds"]}
