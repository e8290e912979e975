"""Faults that a user can mend. The command line shows each as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CrfocrError(Exception):
    """An input could not be used, or training could not go on."""

    exit_code = 1


class UsageError(CrfocrError):
    """The call or the config is wrong."""

    exit_code = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the choice nearest to `word`, or all of them if none is near."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"
