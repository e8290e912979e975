"""Text files with a row of pixels a letter: the Taskar, UIC and UMass layouts."""

import gzip
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from crfocr import limits
from crfocr.alphabet import normalise
from crfocr.data.sample import Sample
from crfocr.errors import CrfocrError
from crfocr.image.glyph_rows import TASKAR_PIXELS, UMASS_FIELDS, glyphs_of_rows

Line = tuple[int, bytes]
Fields = tuple[int, list[bytes]]

_LEADING_FIELDS = {TASKAR_PIXELS + 6: 6, TASKAR_PIXELS + 5: 5}  # Taskar has a fold; UIC has none
_LAYOUTS = (TASKAR_PIXELS, *_LEADING_FIELDS, UMASS_FIELDS)
_PADDING = b" \t\r,;"
_INK_OF_DIGIT = bytes.maketrans(b"01", b"\0\xff")
_BLOCK = 1 << 20


def is_glyph_table(path: Path) -> bool:
    """Whether the file starts with rows of numbers about as long as a glyph."""
    return any(_is_row(line) for _, line in itertools.islice(_lines(path), 8))


def read_glyph_table(path: Path) -> Iterator[Sample]:
    lines = _lines(path)
    head: list[Line] = []
    for number, line in lines:
        head.append((number, line))
        if _is_row(line):
            break
    separator = _separator(line)
    fields = len(line.split(separator))
    if fields in _LEADING_FIELDS:  # what stands above the first row is a title or a header
        rows = itertools.chain(head[-1:], lines)
        return _linked_words(path, rows, separator, _LEADING_FIELDS[fields])
    if fields in _LAYOUTS:
        return _headed_words(path, itertools.chain(head[-2:], lines), separator, fields)
    known = ", ".join(map(str, _LAYOUTS))
    raise CrfocrError(f"{path}:{number}: a row of {fields} fields; known layouts have {known}")


def _linked_words(
    path: Path, lines: Iterable[Line], separator: bytes | None, leading: int
) -> Iterator[Sample]:
    """Rows that start `id letter next_id word_id position [fold]`. A fault costs its word."""
    name = str(path)
    rows: list[Fields] = []
    for number, line in lines:
        fields = line.split(separator, leading)
        if len(fields) <= leading:
            yield _fault(f"{name}:{number}", f"a row of {len(fields)} fields holds no glyph")
            continue
        if rows and fields[3] != rows[0][1][3]:
            cause = f"the word begun on line {rows[0][0]} is left unfinished"
            yield _fault(f"{name}:{number}", f"{cause}: no row of it has next_id -1")
            rows = []
        if len(rows) <= limits.STRING_LETTERS:
            rows.append((number, fields))
        if b"-1" in fields[2]:
            try:
                yield _linked_word(name, rows, separator)
            except CrfocrError as error:
                yield Sample(f"{name}:{rows[0][0]}", error=str(error))
            rows = []
    if rows:
        yield _fault(f"{name}:{rows[0][0]}", "the word is left unfinished: no row has next_id -1")


def _linked_word(name: str, rows: list[Fields], separator: bytes | None) -> Sample:
    pixels, letters = [], ""
    for number, fields in rows:
        pixels.append(_pixels(fields[-1], TASKAR_PIXELS, separator, name, number))
        letter = _text(fields[1], name, number) or "?"
        if len(letter) != 1:
            raise CrfocrError(f"{name}:{number}: the label {letter!r} is not one letter")
        letters += letter
    (first, first_fields), (last, last_fields) = rows[0], rows[-1]
    position, *fold = last_fields[4:-1]
    if fold and not re.fullmatch(rb" *\d{1,9}(\.0*)? *", fold[0]):
        raise CrfocrError(f"{name}:{last}: the fold is not a whole number")
    whole = len(rows) <= limits.STRING_LETTERS  # or it was cut off, and is refused as too long
    origin = int(first_fields[4].strip() != b"0")
    if whole and position.strip().isdigit() and int(position) != len(rows) - 1 + origin:
        raise CrfocrError(f"{name}:{first}: rows of this word are missing or repeated")
    return _word(f"{name}:{first}", pixels, letters, int(float(fold[0])) if fold else None)


def _headed_words(
    path: Path, lines: Iterable[Line], separator: bytes | None, fields: int
) -> Iterator[Sample]:
    """Rows of pixels alone, under a line with their word if it is known."""
    name = str(path)

    def word(heading: Line | None, rows: list[Line]) -> Sample:
        first = heading[0] if heading else 1
        try:
            text = _text(heading[1], name, first) if heading else None
            pixels = [_pixels(row, fields, separator, name, number) for number, row in rows]
            return _word(f"{name}:{first}", pixels, text)
        except CrfocrError as error:
            return Sample(f"{name}:{first}", error=str(error))

    rows: list[Line] = []
    heading, alone = None, True
    for number, line in lines:
        if len(line.split(separator, 8)) > 8:
            if len(rows) <= limits.STRING_LETTERS and (rows or heading or _is_row(line)):
                rows.append((number, line))
            continue
        if rows or heading:
            yield word(heading, rows)
            alone = False
        heading, rows = (number, line), []
    last = word(heading, rows)
    yield last._replace(source=name) if alone else last


def _fault(source: str, cause: str) -> Sample:
    return Sample(source, error=f"{source}: {cause}")


def _word(source: str, rows: list[bytes], text: str | None, fold: int | None = None) -> Sample:
    if len(rows) > limits.STRING_LETTERS:
        raise CrfocrError(f"{source}: longer than the limit of {limits.STRING_LETTERS:,} letters")
    if text is not None and len(text) != len(rows):
        raise CrfocrError(f"{source}: {text!r} has {len(text)} letters but {len(rows)} glyphs")
    pixels = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)
    return Sample(source, glyphs_of_rows(pixels), text if text and text.strip("?") else None, fold)


def _pixels(row: bytes, count: int, separator: bytes | None, name: str, number: int) -> bytes:
    digits = row[::2]
    plain = len(row) == 2 * count - 1 and row.translate(None, separator or b" ") == digits
    if plain and not digits.translate(None, b"01"):  # nearly every row: no number needs parsing
        return digits.translate(_INK_OF_DIGIT)
    try:
        values = np.array(row.split(separator), dtype=float)
    except ValueError:
        raise CrfocrError(f"{name}:{number}: a pixel is not a number") from None
    if len(values) != count:
        raise CrfocrError(f"{name}:{number}: {len(values)} pixel values where {count} belong")
    if not ((values >= 0) & (values <= 1)).all():
        raise CrfocrError(f"{name}:{number}: a pixel is not a number from 0 to 1")
    return bytes((values * 255).round().astype(np.uint8))


def _text(field: bytes, name: str, number: int) -> str:
    try:
        return normalise(field.decode().strip())
    except UnicodeDecodeError:
        raise CrfocrError(f"{name}:{number}: not UTF-8 text; save it as UTF-8") from None


def _separator(line: bytes) -> bytes | None:
    """None stands for any run of spaces."""
    return next((mark for mark in (b"\t", b";", b",") if line.count(mark) > 16), None)


def _is_row(line: bytes) -> bool:
    fields = line.split(_separator(line))
    numbers = sum(bool(re.fullmatch(rb" *[-+.\deE]+ *", field)) for field in fields[:64])
    return numbers > 16


def _lines(path: Path) -> Iterator[Line]:
    """The numbered lines that are not blank, streamed, with quotes and padding taken off."""
    number, rest, size = 0, b"", 0
    with path.open("rb") as raw:
        packed = raw.peek(2)[:2] == b"\x1f\x8b"
        file = gzip.GzipFile(fileobj=raw) if packed else raw
        while True:
            try:
                block = file.read(_BLOCK)
            except EOFError, zlib.error, gzip.BadGzipFile:
                raise CrfocrError(f"{path}: the gzip data is damaged or cut short") from None
            text = rest + (block if size else block.removeprefix(b"\xef\xbb\xbf"))
            size += len(block)
            if packed and size > limits.UNPACKED_BYTES:
                raise CrfocrError(f"{path}: unpacks to more than the limit of 1 GB")
            if block and text.isspace():
                number, rest = number + text.count(b"\n"), b""
                continue
            lines = text.splitlines(keepends=True)
            rest = lines.pop() if block and lines else b""
            if len(rest) > _BLOCK:
                raise CrfocrError(f"{path}:{number + len(lines) + 1}: the line is over 1 MB long")
            for line in lines:
                number += 1
                if line := line.replace(b'"', b"").strip(_PADDING + b"\n"):
                    yield number, line
            if not block:
                return
