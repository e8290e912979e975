"""Greys as ink on paper, whatever the polarity or lighting: what cutting into letters needs."""

import numpy as np
from numpy.typing import NDArray

from crfocr.image.picture import Greys, Ink

Levels = NDArray[np.float32]
_FAINTEST, _SURELY_INK = 18, 60  # of 255; between them, a mark must stand out from the grain
_ABOVE_GRAIN = 6  # standard deviations, which grain alone does not reach
_CORE = 0.6  # of the strongest mark: what is stronger lies within a stroke, and sets full ink
_PLAIN, _OTHER_COLOUR = 4, 8  # of 255: the most that a margin varies, the least that a page differs
_LOWEST_PAGE = 16  # pixels
_PAGE_FILL = 0.9  # of its bounds: writing fills less
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 20, 40  # enough to fit five terms
_REFITS = 3
_DAMPING = np.diag([0, 1e-3, 1e-3, 1e-3, 1e-3])  # so that a picture of two rows has a solution
_DEVIATION = 1.5  # the standard deviation of normal noise over its median distance


def ink_of(greys: Greys) -> Ink:
    """How far each pixel lies from the paper under it, towards the colour of the ink."""
    grey = greys.astype(np.float32)
    ink = np.zeros(grey.shape, np.uint8)
    page = _page(grey)
    marks, grain = _less_paper(grey[page])
    # The ink is the longer tail. Middle rows count most: edges may show other paper.
    if np.einsum("ij,ij,ij->i", marks, marks, marks) @ np.hanning(len(marks) + 2)[1:-1] < 0:
        marks = np.negative(marks, out=marks)
    strongest = float(marks.max())
    if strongest > np.clip(_ABOVE_GRAIN * grain, _FAINTEST, _SURELY_INK):
        full = marks[marks > strongest * _CORE].mean()
        ink[page] = (marks * (255 / full) + 0.5).clip(0, 255)
    return ink


def _page(grey: Levels) -> tuple[slice, slice]:
    """The picture, less a plain margin of another colour than its paper."""
    if np.ptp(grey[[0, -1]]) < _PLAIN:
        differs = np.abs(grey - grey[0, 0]) > _OTHER_COLOUR
        rows, columns = differs.any(1).nonzero()[0], differs.any(0).nonzero()[0]
        if _LOWEST_PAGE <= len(rows) <= len(columns):
            page = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
            if differs[page].mean() > _PAGE_FILL:
                return page
    return slice(None), slice(None)


def _less_paper(grey: Levels) -> tuple[Levels, float]:
    """Subtract a smooth surface fitted to the paper. Also gives the spread of the paper's grain."""
    height, width = grey.shape
    y = np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, width, dtype=np.float32)
    down, across = max(height // _SAMPLED_ROWS, 1), max(width // _SAMPLED_COLUMNS, 1)
    values = grey[::down, ::across]
    terms = np.ones((5, *values.shape))
    terms[1], terms[2] = x[::across], y[::down]
    terms[3:] = terms[1:3] ** 2
    terms, values = terms.reshape(5, -1), values.ravel()
    middle = len(values) // 2
    residuals = values - np.partition(values, middle)[middle]
    for _ in range(_REFITS):  # the half of the pixels nearest the surface is paper
        distances = np.abs(residuals)
        paper = terms * (distances <= np.partition(distances, middle)[middle])
        fit = np.linalg.solve(paper @ paper.T + _DAMPING, paper @ values)
        residuals = values - fit @ terms
    level, by_x, by_y, by_xx, by_yy = fit.astype(np.float32)
    marks = grey - (level + (by_x + by_xx * x) * x)
    marks -= (by_y + by_yy * y) * y
    return marks, _DEVIATION * float(np.partition(np.abs(residuals), middle)[middle])
