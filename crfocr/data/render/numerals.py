"""Ways of writing digits that are common on the Continent and in Latin America.

Collections of pen strokes are mostly from North America, and seldom have them.
"""

import numpy as np

from crfocr.data.render.chance import Chance
from crfocr.data.render.glyphs import CAP_HEIGHT
from crfocr.data.render.pen import Stroke

ODDS = {"other form": 0.16, "upstroke on 1": 0.4, "bar on 7": 0.4}
# Strokes are parted by commas. A point is two figures, x and y, on a grid where 0 is the top of a
# digit and 9 the baseline. Corners are rounded, unless their point is repeated.
FORMS = {
    "0": ["30 03 08 39 56 51 20 12", "41 10 06 29 57 42 20 51 70"],
    "1": ["04 40 40 39, 09 69", "06 33 40 40 59"],
    "2": ["12 30 52 37 09 07 27 59 78", "02 20 51 09 09 38 69", "24 02 20 51 36 09 08 38 79"],
    "3": ["00 50 50 14 14 54 58 19 08", "11 40 52 24 24 55 48 09"],
    "4": ["40 05 05 55 55 39", "30 13 05 05 44 54 49", "10 04 25 52 52 49"],
    "5": [
        "70 30 30 25 39 18 07",
        "05 29 29 21 30 80",
        "60 21 13 46 39 08",
        "21 13 55 49 07, 31 80",
    ],
    "6": ["50 13 08 39 57 45 17 19", "20 05 19 58 46 27"],
    "7": ["02 00 21 50 50 29, 05 65", "01 50 50 45 39 39 26 15 74", "22 40 40 39, 06 74"],
    "8": ["40 10 02 46 39 09 06 33 60", "20 02 36 29 08 24 51 70"],
    "9": ["50 10 03 24 51 51 56 39 08", "41 20 02 14 43 50 30 29", "34 02 20 51 43 23 23 29"],
}
_SHAKE = 0.035  # of the height
_ROUNDINGS = 2


def varied(letter: str, strokes: list[Stroke], chance: Chance) -> list[Stroke]:
    """Mostly the strokes as they are."""
    if letter in FORMS and chance.of(ODDS["other form"]):
        strokes = _drawn(chance.pick(FORMS[letter]), chance)
    elif len(strokes) > 1:
        return strokes
    elif letter == "1" and strokes[0][:, 0].max() < 0.2 and chance.of(ODDS["upstroke on 1"]):
        strokes = [_upstroke(strokes[0], chance), *strokes]
    elif letter == "7" and chance.of(ODDS["bar on 7"]):
        strokes = [*strokes, _bar(strokes[0], chance)]
    left = min(stroke[:, 0].min() for stroke in strokes)
    return [stroke - np.array([left, 0]) for stroke in strokes]


def _drawn(form: str, chance: Chance) -> list[Stroke]:
    scale = CAP_HEIGHT * np.array([chance.factor(0.15), 1])
    places = {
        point: chance.random.normal([int(point[0]) / 9, int(point[1]) / 9 - 1], _SHAKE) * scale
        for point in form.replace(",", "").split()
    }
    return [_rounded(np.array([places[x] for x in line.split()])) for line in form.split(",")]


def _rounded(points: Stroke) -> Stroke:
    """Chaikin's corner cutting."""
    for _ in range(_ROUNDINGS):
        starts, ends = points[:-1], points[1:]
        cuts = np.stack([3 * starts + ends, starts + 3 * ends], axis=1).reshape(-1, 2) / 4
        points = np.concatenate([points[:1], cuts, points[-1:]])
    return points


def _upstroke(stem: Stroke, chance: Chance) -> Stroke:
    top: Stroke = stem[stem[:, 1].argmin()]
    drop = chance.between(0.25, 0.7)
    reach = chance.between(0.2, 0.3) + 0.25 * drop
    sag = chance.between(0, 0.06)
    offsets: Stroke = np.array([(-reach, drop), (sag - reach / 2, sag + drop / 2), (0, 0)])
    return top + offsets


def _bar(seven: Stroke, chance: Chance) -> Stroke:
    top, foot = seven[seven[:, 0].argmax()], seven[seven[:, 1].argmax()]
    middle = top + (foot - top) * chance.between(0.45, 0.6)
    half = np.array([chance.between(0.14, 0.28), chance.normal(0.025)])
    return np.array([middle - half, middle + half])
