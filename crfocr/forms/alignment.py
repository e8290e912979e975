"""Finds the form's page in a scan, and tells whether it is that page at all.

ORB features give a first homography at any turn and scale. Then landmarks, small patches of the
page's print, are each sought near where it puts them. They refine it, and those whose ink is
lacking show where the scan has other print.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from crfocr.errors import UsageError
from crfocr.forms import pixels
from crfocr.forms.pixels import Homography, Points
from crfocr.image.picture import Box, Greys, Ink, Mask

# Lengths are in pixels of a page that has been scaled to this area: A4 at about 90 dpi.
_AREA = 780_000
_STROKE = 21  # what is darker than its surroundings and narrower than this is print
_SOFTENING = 0.9  # a Gaussian's deviation, so that sharp print and blurred print look alike
_FEATURES = 1500  # matching takes time by the square of their number
_LEVELS = 6  # of ORB's pyramid: both pictures have one area, so their scales differ little
_DISTINCT = 0.85  # Lowe's ratio, on the lax side since forms repeat themselves
_FIRST_ERROR, _FINAL_ERROR = 5.0, 2.5  # how far a point may lie from a homography and support it
_FEWEST_POINTS = 10  # any four fit a homography, and a few more do by chance
_LANDMARKS = 250  # at most: about one for each printed word of a form
_CORNER = 0.05  # of the strongest corner: what is weaker is grain, and no landmark
_PATCH = 14  # from a landmark's centre to its edge: about a short word
_REACH = 8  # how far from its place a landmark is sought, for paper that is not flat
_FOUND = 0.6  # correlation: blurred print has more, and other words in its place have less
_ENOUGH = 0.5  # of the landmarks: writing hides some, and on a filled copy some are writing
_ROUNDS, _MOST = 4, 0.95  # refining ends early once this share is found, all close to their places
_LACKING = 0.12  # of its ink, beyond twice what blur takes from all: a landmark has other print
_NEIGHBOURS = 7  # landmarks whose median shift stands for a place: a few may be astray
_CLOSE_UP = 1.8  # the second try looks this much closer, for a page that is small in its photo


class Alignment(NamedTuple):
    to_scan: Homography
    """From the page's pixels."""
    missing: Points
    """The landmarks where the scan has other print, or none, in the page's pixels."""


class _Features(NamedTuple):
    points: Points
    descriptors: Greys


class _Fit(NamedTuple):
    to_ink: Homography
    upright: Ink
    """The scan as it was searched."""
    shifts: NDArray[np.int64]
    """For each landmark: how far from its place it fits best,"""
    seen: Mask
    """whether it lies within the scan,"""
    found: Mask
    """and whether it fits well."""


@dataclass(frozen=True, eq=False)
class Aligner:
    zoom: float
    ink: Ink
    features: _Features
    landmarks: Points

    @classmethod
    def of(cls, page: Greys, boxes: Iterable[Box]) -> Self:
        """What is in the `boxes` differs from copy to copy, so is not used."""
        zoom = _zoom(page)
        small = pixels.resized(page, zoom)
        ink = pixels.ink_of(small, _STROKE)
        boxes = [pixels.mapped_box(box, pixels.scaling(zoom)) for box in boxes]
        printed = ~pixels.covered(ink.shape, boxes)
        inside = pixels.grown(Box(0, 0, *ink.shape[::-1]), -_PATCH - _REACH, -_PATCH - _REACH)
        # No two scanners show a solid black area alike.
        solid = pixels.morphed(small, cv2.MORPH_CLOSE, _PATCH, _PATCH) < np.median(small) / 2
        room = pixels.covered(ink.shape, [inside]) & ~pixels.spread(~printed | solid, _PATCH)
        found = cv2.goodFeaturesToTrack(ink, _LANDMARKS, _CORNER, _PATCH, mask=room.view(np.uint8))
        features = _features(ink, printed)
        if found is None or min(len(found), len(features.points)) < _FEWEST_POINTS:
            raise UsageError("has too little print outside the boxes to align scans by")
        return cls(zoom, _softened(ink), features, found.reshape(-1, 2).astype(np.float32))

    def align(self, scan: Greys) -> Alignment | None:
        for zoom in (_zoom(scan), _CLOSE_UP * _zoom(scan)):
            ink = pixels.ink_of(pixels.resized(scan, zoom), _STROKE)
            rough = self._by_features(ink)
            fit = None if rough is None else self._refined(ink, rough)
            if fit and fit.found.mean() >= _ENOUGH:
                to_scan = pixels.scaling(1 / zoom) @ fit.to_ink @ pixels.scaling(self.zoom)
                return Alignment(to_scan, self.landmarks[self._missing(fit)] / self.zoom)
        return None

    def _by_features(self, ink: Ink) -> Homography | None:
        theirs = _features(ink)
        if len(theirs.points) < _FEWEST_POINTS:
            return None
        matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
        nearest = matcher.knnMatch(self.features.descriptors, theirs.descriptors, 2)
        matches = [best for best, other in nearest if best.distance < _DISTINCT * other.distance]
        own = self.features.points[[match.queryIdx for match in matches]]
        return _fitted(own, theirs.points[[match.trainIdx for match in matches]], _FIRST_ERROR)

    def _refined(self, ink: Ink, to_ink: Homography) -> _Fit | None:
        """The first homography may suit only part of the page. Each round reaches further."""
        best = None
        for _ in range(_ROUNDS):
            fit = self._fit(ink, to_ink)
            if fit is None or (best and fit.found.sum() <= best.found.sum()):
                break
            best, to_ink = fit, fit.to_ink
            if np.abs(fit.shifts[fit.found]).max() < _REACH / 2 and fit.found.mean() > _MOST:
                break
        return best

    def _fit(self, ink: Ink, to_ink: Homography) -> _Fit | None:
        upright = _softened(pixels.warped(ink, to_ink, *self.ink.shape[::-1]))
        scores, places = [], []
        for patch in self._patches:
            window = pixels.grown(patch, _REACH, _REACH).of(upright)
            fits = cv2.matchTemplate(window, patch.of(self.ink), cv2.TM_CCOEFF_NORMED)
            _, score, _, place = cv2.minMaxLoc(fits)
            scores.append(score)
            places.append(place)
        shifts = np.array(places) - _REACH
        centres = pixels.mapped(self.landmarks, to_ink)
        seen = ((centres >= _PATCH) & (centres < np.array(ink.shape[::-1]) - _PATCH)).all(1)
        found = seen & (np.array(scores) >= _FOUND)
        better = _fitted(self.landmarks[found], (self.landmarks + shifts)[found], _FINAL_ERROR)
        return None if better is None else _Fit(to_ink @ better, upright, shifts, seen, found)

    def _missing(self, fit: _Fit) -> Mask:
        """Landmarks whose print the scan lacks. Added ink, such as a signature, is no matter."""
        own = np.array([patch.of(self.ink) for patch in self._patches], np.float32)
        # Writing can lure a landmark away, so it is also tried where its nearest neighbours lie.
        apart = np.linalg.norm(self.landmarks[:, None] - self.landmarks[fit.found], axis=2)
        usual = np.median(fit.shifts[fit.found][apart.argsort(1)[:, :_NEIGHBOURS]], axis=1)
        lacks = []
        for shifts in (fit.shifts, usual.round().astype(int)):
            moved = (x.moved(*shift) for x, shift in zip(self._patches, shifts, strict=True))
            theirs = np.array([patch.of(fit.upright) for patch in moved], np.float32)
            theirs *= np.median(own.sum((1, 2)) / (theirs.sum((1, 2)) + 1))  # paler, or bolder
            lacks.append((own - theirs).clip(0).sum((1, 2)) / own.sum((1, 2)))
        lack = np.minimum(*lacks)
        return np.asarray(fit.seen & (lack > _LACKING + 2 * np.median(lack)))

    @cached_property
    def _patches(self) -> list[Box]:
        centres = self.landmarks.astype(int).tolist()
        return [pixels.grown(Box(x, y, x + 1, y + 1), _PATCH, _PATCH) for x, y in centres]


def _zoom(greys: Greys) -> float:
    return float(np.sqrt(_AREA / greys.size))


def _softened(ink: Ink) -> Ink:
    return np.asarray(cv2.GaussianBlur(ink, (0, 0), _SOFTENING))


def _features(ink: Ink, where: Mask | None = None) -> _Features:
    orb = cv2.ORB.create(_FEATURES, nlevels=_LEVELS)
    points, descriptors = orb.detectAndCompute(ink, None if where is None else where.view(np.uint8))
    return _Features(np.array([point.pt for point in points], np.float32), np.asarray(descriptors))


def _fitted(source: Points, target: Points, error: float) -> Homography | None:
    if len(source) < _FEWEST_POINTS:
        return None
    homography, inliers = cv2.findHomography(source, target, cv2.USAC_MAGSAC, error)
    if homography is None or np.count_nonzero(inliers) < _FEWEST_POINTS:
        return None
    return np.asarray(homography, float)
