"""Rules, and the joint choice against an enumeration."""

import itertools
import math
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crfocr import CrfocrError
from crfocr.forms.joint import Candidate, choose
from crfocr.forms.rules import Rule, operand


@pytest.mark.parametrize(
    ("text", "a", "b", "holds"),
    [
        ("a + b == 0.3", Decimal("0.1"), Decimal("0.2"), True),
        ("a + b == a", 5, None, True),
        ("-0.01 <= a * 0.19 - b <= 0.01", Decimal("10.01"), Decimal("1.90"), True),
        ("0 <= b - a < 2", date(2024, 2, 28), date(2024, 3, 1), False),
        ("a + b == 1", True, True, False),
        ("a / b > 0", 1, 0, False),
        ("a % 5 == b", 12, 2, True),
        ("a != b", "007", "7", True),
    ],
)
def test_known_answers(text, a, b, holds):
    assert Rule.parse(text, "ab").holds({"a": operand(a), "b": operand(b)}) is holds


@pytest.mark.parametrize(
    "text",
    [
        *("a", "a = b", "a is b", "a in b", "1 == 1", "a == c", "a == 'x'", "a == True", ""),
        *("abs(a) == b", "a.real == b", "a[0] == b", "a ** 9 == b", "a == b and b == a"),
        pytest.param("a == " + "-" * 5000 + "b", id="deep"),
    ],
)
def test_nothing_else_is_a_rule(text):
    with pytest.raises(CrfocrError):
        Rule.parse(text, "ab")


def chosen(rules, **fields):
    candidates = {
        name: [Candidate(str(value), p, Decimal(value)) for value, p in field.items()]
        for name, field in fields.items()
    }
    return choose(candidates, [Rule.parse(rule, fields) for rule in rules])


distributions = st.dictionaries(st.integers(0, 4), st.floats(0.05, 1), min_size=1, max_size=4).map(
    lambda weights: {value: w / sum(weights.values()) for value, w in weights.items()}
)


@given(st.tuples(*[distributions] * 5))
def test_the_choice_is_that_of_an_enumeration(fields):
    joint = {}
    for values in itertools.product(*fields):
        a, b, c, d, e = values
        broken = (a + b != c) + (c + d != e)
        prior = math.prod(field[value] for field, value in zip(fields, values, strict=True))
        joint[values] = prior * [1, 0.02, 0.02 * 0.3][broken]
    result = chosen(["a + b == c", "c + d == e"], **dict(zip("abcde", fields, strict=True)))
    best = tuple(int(result[name][0].text) for name in "abcde")
    assert joint[best] == pytest.approx(max(joint.values()))
    for place, name in enumerate("abcde"):
        for text, confidence in result[name]:
            mass = sum(p for values, p in joint.items() if values[place] == int(text))
            assert confidence == pytest.approx(mass / sum(joint.values()), abs=1e-4)


def test_a_clear_slip_is_not_mended_even_by_two_rules():
    result = chosen(["a == b", "b == c"], a={1: 1}, b={7: 0.998, 1: 0.002}, c={1: 1})
    assert result["b"][0].text == "7"


def test_a_weak_rule_makes_nothing_surer():
    result = chosen(["a <= b"], a={1: 0.5, 2: 0.1}, b={9: 1})
    assert result["a"][0].confidence == pytest.approx(0.5)


def test_an_unreadable_field_costs_the_others_nothing():
    result = chosen(["a + b == c"], a={1: 0.99}, b={}, c={5: 0.97, 6: 0.03})
    assert [result[name][0].confidence for name in "ac"] == pytest.approx([0.99, 0.97])


def test_a_long_sum_finds_its_one_doubtful_line():
    lines = {f"x{n}": {10: 0.98, 110: 0.01, 1010: 0.01} for n in range(30)}
    lines["x17"] = {16: 0.6, 10: 0.4}
    result = chosen([" + ".join(lines) + " == total"], **lines, total={300: 1})
    assert result["x17"][0].text == "10" and result["x17"][0].confidence > 0.9
