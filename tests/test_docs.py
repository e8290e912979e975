"""Runs the `sh` and `python` blocks of the documentation, with training cut short."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from support import ROOT

from crfocr import examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("docs"))
        runpy.run_path(examples.__file__, run_name="__main__")
    return folder / "examples"


@pytest.mark.parametrize(
    "page", [x for x in PAGES if BLOCK.search(x.read_text())], ids=lambda x: x.name
)
def test_examples_run(page, run, pictures):
    Path("examples").symlink_to(pictures)
    Path("docs").symlink_to(ROOT / "docs")
    namespace = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "crfocr":
                short = ["--set", "training.epochs=1"] * (arguments[0] == "train")
                outcome = run(*arguments, *short)
                assert outcome.code == 0, (line, outcome.err)
            elif arguments != ["-m", "crfocr.examples"]:  # the fixture ran that
                subprocess.run(line, shell=True, check=True)


def test_the_config_page_follows_the_schema():
    page = runpy.run_path(str(ROOT / "docs" / "config_page.py"))["page"]()
    assert (ROOT / "docs" / "config.md").read_text() == page + "\n", "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / (target or page)).read_text(), re.MULTILINE
            )
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
