"""The two protocols of the literature on the letters set."""

import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from crfocr.config import Config
from crfocr.data.splits import FOLDS
from crfocr.training.loop import Progress
from crfocr.training.trainer import train


def cross_validate(
    config: Config, train_on_one: bool, device: str, on_progress: Callable[[Progress], None]
) -> Iterator[dict[str, Any]]:
    """The test metrics of each fold: tested on it, or trained on it alone."""
    for fold in range(FOLDS):
        settings = config.model_copy(deep=True)
        settings.data.test = None
        settings.data.test_folds = [
            other for other in range(FOLDS) if (other == fold) != train_on_one
        ]
        with tempfile.TemporaryDirectory() as folder:
            metrics = train(settings, folder, device=device, on_progress=on_progress).metrics
        figures = {key: metrics["test"][key] for key in ("letter_accuracy", "word_accuracy")}
        yield {"fold": fold, **figures, "fit_seconds": metrics["fit_seconds"]}
