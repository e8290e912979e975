"""The figures of an evaluation as tables of text, for the terminal and the report alike."""

from collections.abc import Collection
from typing import Any, NamedTuple


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    """What a newcomer needs to read it."""


_SIGNS = {"": "∅", " ": "␣"}
_MEANINGS = {
    "": "∅ is no letter: as the true one, a letter was added; as the one read, it was missed.",
    " ": "␣ is a space.",
}
_MOST_CONFUSIONS = 10
_FEWEST_HELD_OUT = 10


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def visible(letter: str) -> str:
    return _SIGNS.get(letter, letter)


def signs_explained(letters: Collection[str]) -> str:
    return " ".join(meaning for letter, meaning in _MEANINGS.items() if letter in letters)


def accuracy_table(figures: dict[str, Any]) -> Table:
    groups = {
        "all": figures,
        "seen in training": figures["seen"],
        "new": figures["new"],
        "accepted: ok or blank": figures["accepted"],
        "all, by letters alone": figures["letters_alone"],
    }
    rows = [
        [
            name,
            f"{group['words']:,}",
            f"{group['letters']:,}",
            percent(group["letter_accuracy"]),
            percent(group["word_accuracy"]),
        ]
        for name, group in groups.items()
        if group["words"] or name.startswith("accepted")
    ]
    note = (
        "Case, spaces and punctuation count. By letters alone, each part of a picture gets its "
        "likeliest letter, with no help from its neighbours, a word list or a pattern."
    )
    header = ["", "strings", "letters", "letters right", "strings right"]
    return Table("Accuracy", header, rows, note)


def training_table(metrics: dict[str, Any]) -> Table:
    """Of what metrics.json holds."""
    groups = {"validation": metrics["validation"]}
    if metrics["before"]:
        verdict = "" if metrics["kept_epoch"] else " (not kept)"
        groups = {"validation, before": metrics["before"]}
        groups[f"validation, after{verdict}"] = metrics["after"]
    groups["test"] = metrics["test"]
    rows = [
        [name, f"{x['words']:,}", percent(x["letter_accuracy"]), percent(x["word_accuracy"])]
        for name, x in groups.items()
        if x
    ]
    counts = {"strings": metrics["train_words"], "rendered pictures": metrics["rendered"]}
    data = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    title = f"Trained on {data}: epoch {metrics['epochs']} after {metrics['fit_seconds']:.1f} s"
    if metrics["train_words"]:
        title += f", objective {metrics['objective']:,.1f}"
    return Table(title, ["data", "strings", "letters right", "strings right"], rows)


def training_remarks(metrics: dict[str, Any]) -> list[str]:
    notes = remarks(metrics["test"]) if metrics["test"] else []
    if (held := metrics["validation"]) and held["words"] < _FEWEST_HELD_OUT:
        notes.append(
            f"Strings held out: only {held['words']}, so the validation figures say little. "
            "Label more, or raise data.validation."
        )
    return notes


def threshold_table(figures: dict[str, Any]) -> Table:
    rows = [
        [
            f"{row['error_rate']:.1%}",
            "-" if row["threshold"] is None else f"{row['threshold']:.4f}",
            percent(row["accepted"]),
            " to ".join(map(percent, row["error_interval"] or [None])),
            "too few to tell" if row["too_few"] else "",
        ]
        for row in figures["thresholds"]
    ]
    title = f"Thresholds (calibration error {figures['calibration_error']:.3f})"
    note = (
        "Each row has the lowest confidence at which the accepted strings are wrong at most that "
        "often, or a dash if there is none. Calibration error is the mean gap between the "
        "confidence of strings and the share of them that is right: at 0.05, those given 0.90 "
        "are right about 85% or 95% of the time."
    )
    header = ["error", "--min-confidence", "accepts", "error, 95% interval", ""]
    return Table(title, header, rows, note)


def letter_table(figures: dict[str, Any], across: int = 6, most: int = 96) -> Table:
    letters = figures["per_letter"]
    shown = sorted(sorted(letters, key=lambda letter: letters[letter]["accuracy"])[:most])
    cells = [f"{visible(letter)}: {letters[letter]['accuracy']:6.1%}" for letter in shown]
    cells += [""] * (-len(cells) % across)
    which = "each letter" if len(letters) <= most else f"the {most} hardest letters"
    rows = [cells[i : i + across] for i in range(0, len(cells), across)]
    return Table(f"Accuracy of {which}", [], rows, signs_explained(shown))


def confusion_table(figures: dict[str, Any]) -> Table:
    shown = figures["confusions"][:_MOST_CONFUSIONS]
    rows = [[visible(x["truth"]), visible(x["read"]), f"{x['count']:,}"] for x in shown]
    note = signs_explained({x[side] for x in shown for side in ("truth", "read")})
    return Table("Commonest confusions", ["true", "read as", "times"], rows, note)


def tables(figures: dict[str, Any]) -> list[Table]:
    makers = (accuracy_table, letter_table, confusion_table, threshold_table)
    return [table for table in (make(figures) for make in makers) if table.rows]


def remarks(figures: dict[str, Any]) -> list[str]:
    notes = []
    if unknown := figures["unknown_letters"]:
        named = ", ".join(f"{letter!r} ({count})" for letter, count in list(unknown.items())[:20])
        notes.append(f"Letters that training never saw, counted as errors: {named}.")
    if figures["no_match"]:
        notes.append(f"Strings that nothing valid fits, counted as wrong: {figures['no_match']:,}.")
    if figures["unreadable"]:
        notes.append(f"Pictures taken for unreadable: {figures['unreadable']:,}.")
    return notes
