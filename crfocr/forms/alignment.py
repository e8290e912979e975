"""Finds the form's page in a scan, and tells whether it is that page at all.

ORB features give a first homography at any turn and scale. Then landmarks, small patches of the
page's print, are each sought near where it puts them. They refine it, and those that are not
found show where the scan has other print.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from crfocr.errors import UsageError
from crfocr.forms import pixels
from crfocr.forms.pixels import Homography, Points
from crfocr.image.picture import Box, Greys, Ink, Mask

# Lengths are in pixels of a page that has been scaled to this area: A4 at about 90 dpi.
_AREA = 780_000
_STROKE = 21  # what is darker than its surroundings and narrower than this is print
_FEATURES = 1500
_DISTINCT = 0.85  # Lowe's ratio, on the lax side since forms repeat themselves
_FIRST_ERROR, _FINAL_ERROR = 5.0, 2.5  # how far a point may lie from a homography and support it
_FEWEST_POINTS = 10
_LANDMARKS = 250
_PATCH = 14  # from a landmark's centre to its edge: about a short word
_REACH = 8  # how far from its place a landmark is sought, for paper that is not flat
_FOUND = 0.6  # correlation: blurred print has more, and other words in its place have less
_CLOSE_UP = 1.8  # the second try looks this much closer, for a page that is small in its photo


class Alignment(NamedTuple):
    to_scan: Homography
    """From the page's pixels."""
    missing: Points
    """The landmarks that were not found, in the page's pixels."""


class _Features(NamedTuple):
    points: Points
    descriptors: Greys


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
        ink = _ink(page, zoom)
        boxes = [pixels.mapped_box(box, pixels.scaling(zoom)) for box in boxes]
        printed = ~pixels.covered(ink.shape, boxes)
        inside = pixels.grown(Box(0, 0, *ink.shape[::-1]), -_PATCH - _REACH, -_PATCH - _REACH)
        room = pixels.covered(ink.shape, [inside]) & ~pixels.spread(~printed, _PATCH)
        found = cv2.goodFeaturesToTrack(ink, _LANDMARKS, 0.05, _PATCH, mask=room.view(np.uint8))
        features = _features(ink, printed)
        if found is None or min(len(found), len(features.points)) < _FEWEST_POINTS:
            raise UsageError("has too little print outside the boxes to align scans by")
        return cls(zoom, _softened(ink), features, found.reshape(-1, 2).astype(np.float32))

    def align(self, scan: Greys, enough: float) -> Alignment | None:
        """None unless that share of the landmarks is found."""
        for zoom in (_zoom(scan), _CLOSE_UP * _zoom(scan)):
            ink = _ink(scan, zoom)
            rough = self._by_features(ink)
            if rough is None:
                continue
            seen, places, found = self._landmarks_in(ink, rough)
            fine = _fitted(self.landmarks[found], places[found], _FINAL_ERROR)
            if fine is None:
                continue
            if not found[seen].all():  # the first homography may have put some out of reach
                rough = rough @ fine
                seen, places, found = self._landmarks_in(ink, rough)
                fine = _fitted(self.landmarks[found], places[found], _FINAL_ERROR)
            if fine is not None and found.mean() >= enough:
                to_scan = pixels.scaling(1 / zoom) @ rough @ fine @ pixels.scaling(self.zoom)
                return Alignment(to_scan, self.landmarks[seen & ~found] / self.zoom)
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

    def _landmarks_in(self, ink: Ink, to_ink: Homography) -> tuple[Mask, Points, Mask]:
        """Whether each is within the scan, where it fits best, and whether it fits well."""
        upright = _softened(pixels.warped(ink, to_ink, *self.ink.shape[::-1]))
        places, scores = [], []
        for x, y in self.landmarks.astype(int).tolist():
            patch = pixels.grown(Box(x, y, x + 1, y + 1), _PATCH, _PATCH)
            window = pixels.grown(patch, _REACH, _REACH).of(upright)
            fits = cv2.matchTemplate(window, patch.of(self.ink), cv2.TM_CCOEFF_NORMED)
            _, score, _, (right, down) = cv2.minMaxLoc(fits)
            places.append((x + right - _REACH, y + down - _REACH))
            scores.append(score)
        centres = pixels.mapped(self.landmarks, to_ink)
        seen = ((centres >= _PATCH) & (centres < np.array(ink.shape[::-1]) - _PATCH)).all(1)
        return seen, np.array(places, np.float32), seen & (np.array(scores) >= _FOUND)


def _zoom(greys: Greys) -> float:
    return float(np.sqrt(_AREA / greys.size))


def _ink(greys: Greys, zoom: float) -> Ink:
    return pixels.ink_of(pixels.resized(greys, zoom), _STROKE)


def _softened(ink: Ink) -> Ink:
    """So that sharp print and blurred print look alike."""
    return np.asarray(cv2.GaussianBlur(ink, (0, 0), 0.9))


def _features(ink: Ink, where: Mask | None = None) -> _Features:
    orb = cv2.ORB.create(_FEATURES, nlevels=6)
    points, descriptors = orb.detectAndCompute(ink, None if where is None else where.view(np.uint8))
    return _Features(np.array([point.pt for point in points], np.float32), np.asarray(descriptors))


def _fitted(source: Points, target: Points, error: float) -> Homography | None:
    if len(source) < _FEWEST_POINTS:
        return None
    homography, inliers = cv2.findHomography(source, target, cv2.USAC_MAGSAC, error)
    if homography is None or np.count_nonzero(inliers) < _FEWEST_POINTS:
        return None
    return np.asarray(homography, float)
