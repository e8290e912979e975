import csv
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from crfocr import example_forms, examples

PATIENCE = 180  # seconds before a wait is given up: it ends a hung test, and times nothing


class Server:
    """A real process on a free port of loopback."""

    def __init__(self, *arguments):
        line = [sys.executable, "-m", "crfocr", *map(str, arguments), "--port", "0"]
        self.process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True)
        said = ""
        for message in self.process.stderr:
            if found := re.search(r"http://\S+", said := said + message):
                break
        assert found, said
        self.address = found[0]
        self.http = httpx.Client(base_url=self.address, timeout=PATIENCE, trust_env=False)

    def state_after(self, work):
        """Of a review, once it is no longer `reading`, or `training`."""
        deadline = time.monotonic() + PATIENCE
        while (state := self.http.get("api/state").json())[work]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return state

    def stop(self):
        self.http.close()
        self.process.terminate()
        assert "Traceback" not in self.process.communicate(timeout=PATIENCE)[1]


@pytest.fixture(scope="session")
def server_type():
    return Server


@pytest.fixture
def review():
    servers = []

    def start(*arguments):
        servers.append(Server("review", *arguments, "--no-browser"))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")  # no longer, since asyncio.run cannot work beside it
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert chromium, "CI must run the browser tests"
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_tab(browser):
    """A script's error or a request to anywhere else fails the test."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda x: "//127.0.0.1:" in x.url or faults.append(x.url))

    def open_tab(server):
        tab = context.new_page()
        tab.goto(server.address)
        return tab

    yield open_tab
    context.close()
    assert not faults


@pytest.fixture
def photos():
    """Forty photographs in codes/, and what each says."""
    examples.write_codes(Path("codes.csv"), 40, seed=0)
    with Path("codes.csv").open(newline="") as file:
        return {row["image"]: row["text"] for row in csv.DictReader(file)}


@pytest.fixture(scope="session")
def claim(tmp_path_factory):
    """A form's folder with scan.png, whose total is 10 too high, and what is written there."""
    folder, random = tmp_path_factory.mktemp("claim"), np.random.default_rng(0)
    example_forms.write_form(folder)
    texts = example_forms.answers(random, slip=True)
    page = example_forms.filled(example_forms.blank(), texts, random)
    example_forms.scanned(page, random).save(folder / "scan.png")
    return folder, texts
