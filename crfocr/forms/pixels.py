"""Small steps on pictures and coordinates, which aligning and cropping share."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from crfocr.image.picture import Box, Greys, Ink, Mask

Homography = NDArray[np.float64]
"""(3, 3), from one picture's pixel centres to another's."""
Points = NDArray[np.floating[Any]]
"""(points, 2): x and y."""


def scaling(factor: float) -> Homography:
    shift = (factor - 1) / 2
    return np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]])


def translation(x: float, y: float) -> Homography:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def mapped(points: Points, homography: Homography) -> Points:
    return np.asarray(cv2.perspectiveTransform(np.asarray(points, float)[None], homography)[0])


def corners(box: Box) -> Points:
    left, top, right, bottom = box
    points: Points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) - 0.5
    return points


def mapped_box(box: Box, homography: Homography) -> Box:
    """The upright box round its image."""
    points = mapped(corners(box), homography) + 0.5
    return Box(*(round(edge) for edge in [*points.min(0), *points.max(0)]))


def grown(box: Box, x: int, y: int) -> Box:
    return Box(box.left - x, box.top - y, box.right + x, box.bottom + y)


def cell_boxes(box: Box, count: int) -> list[Box]:
    edges = np.linspace(box.left, box.right, count + 1).round().astype(int).tolist()
    return [Box(left, box.top, right, box.bottom) for left, right in itertools.pairwise(edges)]


def covered(shape: tuple[int, ...], boxes: Iterable[Box]) -> Mask:
    mask = np.zeros(shape, bool)
    for box in boxes:
        Box(*(max(edge, 0) for edge in box)).of(mask)[:] = True
    return mask


def resized(greys: Greys, factor: float) -> Greys:
    while factor < 0.5:  # halving is many times faster than averaging over any other area
        greys, factor = resized(greys, 0.5), 2 * factor
    if min(greys.shape) * factor < 1:
        return greys
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(greys, None, fx=factor, fy=factor, interpolation=method))


def warped(greys: Greys, to_greys: Homography, width: int, height: int) -> Greys:
    """A picture whose pixel p is that of `greys` at `to_greys` times p."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = width, height
    return np.asarray(cv2.warpPerspective(greys, to_greys, size, None, flags, cv2.BORDER_REPLICATE))


def morphed(pixels: NDArray[Any], operation: int, width: int, height: int) -> NDArray[Any]:
    """Of greys or a mask. The sides are made odd, so that nothing moves."""
    kernel = np.ones((height | 1, width | 1), np.uint8)
    result = cv2.morphologyEx(np.ascontiguousarray(pixels).view(np.uint8), operation, kernel)
    return np.asarray(result).view(pixels.dtype)


def spread(pixels: NDArray[Any], reach: int) -> NDArray[Any]:
    return morphed(pixels, cv2.MORPH_DILATE, 2 * reach + 1, 2 * reach + 1)


def ink_of(greys: Greys, widest: int) -> Ink:
    """How much darker each pixel is than the paper near it. What is wider is a shadow."""
    paper = morphed(cv2.blur(greys, (5, 5)), cv2.MORPH_CLOSE, widest, widest)
    return np.asarray(255 - cv2.divide(greys, np.maximum(paper, 1), scale=255), np.uint8)


@dataclass(frozen=True, eq=False)
class Marks:
    """The connected parts of a mask. Only its set pixels are kept, since they are few."""

    shape: tuple[int, ...]
    places: NDArray[np.intp]
    """Of those pixels, in the flattened mask."""
    numbers: NDArray[np.intp]
    """The mark that each belongs to."""
    areas: NDArray[np.intp]

    @classmethod
    def of(cls, mask: Mask) -> Self:
        places = np.flatnonzero(mask)
        labels = cv2.connectedComponents(mask.view(np.uint8))[1]
        numbers = labels.take(places).astype(np.intp) - 1
        return cls(mask.shape, places, numbers, np.bincount(numbers))

    def share_in(self, region: Mask) -> NDArray[np.float64]:
        """For each mark, how much of it lies in the region."""
        return np.bincount(self.numbers, region.take(self.places)) / self.areas

    def mask(self, chosen: Mask) -> Mask:
        """The pixels of the chosen marks."""
        mask = np.zeros(self.shape, bool)
        mask.put(self.places[chosen[self.numbers]], True)
        return mask
