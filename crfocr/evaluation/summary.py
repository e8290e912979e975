"""The figures of an evaluation as tables of text, for the terminal and the report alike."""

from typing import Any, NamedTuple


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def visible(letter: str) -> str:
    return {"": "∅", " ": "␣"}.get(letter, letter)


def accuracy_table(figures: dict[str, Any]) -> Table:
    groups = {
        "all": figures,
        "seen in training": figures["seen"],
        "new": figures["new"],
        "accepted: ok or blank": figures["accepted"],
        "all, without context": figures["letters_alone"],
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
    return Table("Accuracy", ["strings", "words", "letters", "letters right", "words right"], rows)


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
    return Table(title, ["data", "words", "letters right", "words right"], rows)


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
    return Table(title, ["error", "--min-confidence", "accepts", "error, 95% interval", ""], rows)


def letter_table(figures: dict[str, Any], across: int = 6, most: int = 96) -> Table:
    letters = figures["per_letter"]
    shown = sorted(sorted(letters, key=lambda letter: letters[letter]["accuracy"])[:most])
    cells = [f"{visible(letter)} {letters[letter]['accuracy']:6.1%}" for letter in shown]
    cells += [""] * (-len(cells) % across)
    title = "Each letter" if len(letters) <= most else f"The {most} hardest letters"
    return Table(title, [], [cells[i : i + across] for i in range(0, len(cells), across)])


def confusion_table(figures: dict[str, Any], across: int = 5) -> Table:
    cells = [
        f"{visible(row['truth'])} → {visible(row['read'])} {row['count']:4,}"
        for row in figures["confusions"][: 2 * across]
    ]
    cells += [""] * (-len(cells) % across)
    rows = [cells[i : i + across] for i in range(0, len(cells), across)]
    return Table("Commonest confusions (true → read)", [], rows)


def tables(figures: dict[str, Any]) -> list[Table]:
    makers = (accuracy_table, letter_table, confusion_table, threshold_table)
    return [table for table in (make(figures) for make in makers) if table.rows]


def remarks(figures: dict[str, Any]) -> list[str]:
    notes = []
    if unknown := figures["unknown_letters"]:
        named = ", ".join(f"{letter!r} ({count})" for letter, count in list(unknown.items())[:20])
        notes.append(f"Letters that training never saw, counted as errors: {named}.")
    if figures["no_match"]:
        notes.append(f"Nothing valid fits {figures['no_match']:,} strings; they count as wrong.")
    if figures["unreadable"]:
        notes.append(f"{figures['unreadable']:,} pictures were taken for unreadable.")
    return notes
