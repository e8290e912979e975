"""Starts a model from another one whose alphabet may be smaller."""

import torch

from crfocr.model import Model


def inherit(model: Model, old: Model) -> None:
    """Copy the old weights in. New letters follow the old ones, and the blank stays last."""
    places = torch.arange(old.shape.labels)
    if not model.shape.cut:
        places[-1] = model.shape.labels - 1
    known = old.state_dict()
    for name, weights in model.state_dict().items():
        # Only an axis of labels can have grown.
        axes = [
            torch.arange(size) if size == before else places
            for size, before in zip(weights.shape, known[name].shape, strict=True)
        ]
        if weights.shape == known[name].shape:
            weights.copy_(known[name])
        else:
            weights.zero_()[torch.meshgrid(*axes, indexing="ij")] = known[name]
