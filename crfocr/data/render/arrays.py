"""The two kinds of picture, and the OpenCV calls that every stage makes on them."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

Greys = NDArray[np.uint8]
"""(height, width), from 0 to 255."""
Layer = NDArray[np.floating[Any]]
"""(height, width) of float32; as ink, 0 is bare paper and 1 is fully covered."""


def resized(layer: Layer, width: float, height: float) -> Layer:
    size = max(round(width), 1), max(round(height), 1)
    shrinks = size[1] < 0.8 * len(layer)  # interpolation alone would skip thin strokes
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cast(Layer, cv2.resize(layer, size, interpolation=method))


def blurred(layer: Layer, across: float, down: float | None = None) -> Layer:
    return cast(Layer, cv2.GaussianBlur(layer, (0, 0), sigmaX=across, sigmaY=down or across))


def dilated(layer: Layer, width: int, height: int) -> Layer:
    return cast(Layer, cv2.dilate(layer, np.ones((height, width), np.uint8)))


def as_layer(greys: Greys) -> Layer:
    return np.asarray(greys * np.float32(1 / 255))


def as_greys(layer: Layer) -> Greys:
    return (layer * 255 + 0.5).clip(0, 255).astype(np.uint8)


def bounds(ink: Layer) -> tuple[int, int, int, int]:
    """Left, top, width and height of the ink; all of the layer if there is none."""
    left, top, width, height = cv2.boundingRect((ink > 0.15 * ink.max()).view(np.uint8))
    return (left, top, width, height) if width else (0, 0, ink.shape[1], ink.shape[0])


def extent(profile: Layer, tail: float) -> tuple[float, float]:
    """The span that holds all the ink but a share `tail` at either end."""
    total = profile.cumsum()
    if total[-1] <= 0:
        return 0, len(profile)
    first, last = np.searchsorted(total, [tail * total[-1], (1 - tail) * total[-1]])
    return float(first), float(last + 1)


def paste(canvas: Layer, ink: Layer, left: int, top: int) -> None:
    """Add ink to `canvas`, dropping what falls outside."""
    ink = ink[max(-top, 0) :, max(-left, 0) :]
    target = canvas[max(top, 0) :, max(left, 0) :][: ink.shape[0], : ink.shape[1]]
    np.maximum(target, ink[: target.shape[0], : target.shape[1]], out=target)


def drawn(shape: tuple[int, ...], paths: list[Any], width: float) -> Layer:
    """Lines through the (x, y) points of each path, `width` pixels wide."""
    fine, fraction_bits = 2, 3  # drawn large and shrunk, since OpenCV's widths are whole pixels
    canvas = np.zeros((shape[0] * fine, shape[1] * fine), np.uint8)
    points = [(np.asarray(path) * (fine << fraction_bits)).astype(np.int32) for path in paths]
    thickness = max(round(width * fine) - 1, 1)  # smoothing adds about one
    cv2.polylines(canvas, points, False, 255, thickness, cv2.LINE_AA, fraction_bits)
    small = cv2.resize(canvas, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
    return as_layer(cast(Greys, small))
