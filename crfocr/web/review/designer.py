"""A form file that does not exist yet: its boxes are drawn on a scan, tried and saved."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import Field

from crfocr.data.sample import Sample
from crfocr.data.sources import read_samples
from crfocr.errors import CrfocrError, UsageError
from crfocr.files import write_atomically
from crfocr.image.picture import Greys
from crfocr.record import Record
from crfocr.web.review import images

if TYPE_CHECKING:
    from crfocr.forms.form import Form

_SCANS = 5  # to draw on and to try: enough to show a box that is too tight, in about a second
_LONGEST_LINE = 1000  # so that each field stays on its own


class DraftField(Record):
    """Without a lexicon or a checkpoint, as those are paths on the server."""

    name: str = Field(min_length=1)
    box: tuple[int, int, int, int]
    type: str | None = None
    pattern: str | None = None
    cells: int | None = None


class Draft(Record):
    scan: int = Field(ge=0)
    """The one that the boxes were drawn on. It becomes the form's page."""
    filled: bool
    """Asked and not guessed, since a few boxes with prompts in them look filled."""
    fields: list[DraftField] = Field(min_length=1)
    rules: list[str] = []


class Designer:
    def __init__(self, path: Path, files: list[str], open_form: Callable[[Path], Form]) -> None:
        self.path, self._files, self._open_form = path, files, open_form

    @cached_property
    def scans(self) -> list[Sample]:
        found = (x for file in self._files for x in read_samples(file, letter_folders=False))
        first = list(itertools.islice(found, _SCANS))
        if scans := [sample for sample in first if sample.writing]:
            return scans
        raise CrfocrError(*(sample.error for sample in first))

    def greys(self, scan: int) -> Greys:
        writing = self.scans[scan].writing if 0 <= scan < len(self.scans) else None
        if writing is None:
            raise UsageError(f"there is no scan {scan}")
        return writing.greys

    def state(self) -> dict[str, Any]:
        scans = [
            {"title": scan.source, "size": self.greys(number).shape[::-1]}
            for number, scan in enumerate(self.scans)
        ]
        return {"form": str(self.path), "scans": scans}

    def tried(self, draft: Draft) -> list[dict[str, Any]]:
        with self._on_trial(draft) as form:
            return [page.to_dict() for page in form.read(self.scans)]

    def save(self, draft: Draft) -> None:
        if self.path.exists():
            raise UsageError(f"{self.path}: exists already")
        with self._on_trial(draft):
            self._write(draft, self.path)

    @contextmanager
    def _on_trial(self, draft: Draft) -> Iterator[Form]:
        """Through a real file, so that the draft meets every check that the saved form will."""
        with TemporaryDirectory() as folder:
            self._write(draft, path := Path(folder, self.path.name))
            try:
                form = self._open_form(path)
            except CrfocrError as error:
                raise UsageError(str(error).removeprefix(f"{path}: ")) from None
            yield form

    def _write(self, draft: Draft, path: Path) -> None:
        fields: dict[str, str] = {}
        for field in draft.fields:
            if field.name in fields:
                raise UsageError(f"two fields are named '{field.name}'")
            entry = field.model_dump(mode="json", exclude={"name"}, exclude_none=True)
            fields[field.name] = _flow(entry)
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        pages = (path.with_name(f"{path.stem}-page{ending}.png") for ending in endings)
        page = next(x for x in pages if not x.exists())
        lines = [f"page: {_flow(page.name)}", f"filled: {_flow(draft.filled)}", "fields:"]
        lines += [f"  {_flow(name)}: {entry}" for name, entry in fields.items()]
        if draft.rules:
            lines += ["rules:", *(f"  - {_flow(rule)}" for rule in draft.rules)]
        write_atomically(page, images.png(self.greys(draft.scan)))
        write_atomically(path, "".join(f"{line}\n" for line in lines).encode())


def _flow(value: object) -> str:
    """As YAML on one line. Inside a list, since a lone string would come as a whole document."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=_LONGEST_LINE
    )
    return text.strip()[1:-1]
