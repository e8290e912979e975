"""Faults that a user can mend. The command line shows each as one message, with no traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_NAMED = 20


class CrfocrError(Exception):
    """An input could not be used, or training could not go on. Each argument is a line."""

    exit_code = 1

    def __str__(self) -> str:
        return "\n  ".join(map(str, self.args))


class UsageError(CrfocrError):
    """The call or the config is wrong."""

    exit_code = 2


def unusable(faults: Sequence[str]) -> CrfocrError:
    """One error for the faults of many samples, so that a user can mend them all in one go."""
    if len(faults) == 1:
        return CrfocrError(faults[0])
    more = len(faults) - _MOST_NAMED
    rest = [f"and {more:,} more"] if more > 0 else []
    return CrfocrError(f"{len(faults):,} samples cannot be used:", *faults[:_MOST_NAMED], *rest)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the choice nearest to `word`, or all of them if none is near."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"
