"""The targets of `review` and `serve`: `web.py DATA mix|answers|page|serve [CHECKPOINT]`.

DATA is the folder of sets that docs/results.md lists. `mix` and `answers` train, for some minutes.
`page` and `serve` are timed, so want a quiet machine; `page` needs chromium on PATH.
"""

import asyncio
import itertools
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
from common import CRFOCR, header, row

import crfocr
from crfocr.data.label_tables import read_label_table

ANSWERS = 100
POOL = 600  # of the training list; `mix` judges on the rest of it
MIXES = [2, 5]  # one spot check in so many
FOLDER = 20_000
CLIENTS, CROWD = 16, 200
ROUNDS = 3  # of the training list, through `predict` and through `serve`
# From the key to the first frame that shows another picture, whole.
TIMED_ENTER = """async () => {
  const picture = () => document.querySelector("#picture img");
  const frame = () => new Promise(requestAnimationFrame);
  const before = picture(), began = performance.now();
  const key = new KeyboardEvent("keydown", { key: "Enter", bubbles: true });
  document.activeElement.dispatchEvent(key);
  do await frame(); while (picture() === before || !picture()?.naturalWidth);
  return performance.now() - began;
}"""


def cheques(data, part):
    return {str(x.picture): x.text for x in read_label_table(data / "cheques" / f"{part}.tsv")}


@contextmanager
def server(*words):
    """Its address and its process."""
    line = [*CRFOCR, *map(str, words), "--port", "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"http://\S+", x) for x in process.stderr)))
            yield address[0], process
        finally:
            process.terminate()


def tuned_on(labels, checkpoint):
    """As the Train button does it."""
    table = Path(tempfile.mkdtemp(dir="."), "labels.json")
    table.write_text(json.dumps(labels))
    config = {"data": {"train": table, "hold_out": "samples"}, "init": checkpoint}
    return crfocr.train(config, table.with_name("run")).recognizer


def at_random(truth):
    return dict(random.Random(0).sample(sorted(truth.items()), ANSWERS))


def score(name, recognizer, truth):
    samples = [next(crfocr.read_samples(x))._replace(text=text) for x, text in truth.items()]
    overall = crfocr.evaluate(recognizer, samples).overall
    row(name, f"{overall.wrong_words} of {overall.words}", f"{1 - overall.of_letters:.2%}")


def mix(data, checkpoint):
    """How many spot checks make the best labels. It never opens the test list."""
    from crfocr.web.review import order
    from crfocr.web.review.stack import Item

    pairs = list(cheques(data, "train").items())
    random.Random(0).shuffle(pairs)
    pool, rest = dict(pairs[:POOL]), dict(pairs[POOL:])
    recognizer = crfocr.Recognizer.load(checkpoint)
    items = [Item.of(Path(x.source).name, x) for x in recognizer.read(list(pool))]
    header("labels", "wrong cheques", "character error rate")
    score("none", recognizer, rest)
    for every in MIXES:
        with patch.object(order, "SPOT_CHECK_EVERY", every):
            picks = order.pick(items, 0, ANSWERS, only_doubtful=False)
        labels = {x.item.reading.source: pool[x.item.reading.source] for x in picks}
        score(f"a spot check in {every}", tuned_on(labels, checkpoint), rest)
    score("at random", tuned_on(at_random(pool), checkpoint), rest)


def answers(data, checkpoint):
    """The training list's labels, played in as a person's answers to a real server."""
    truth, test = cheques(data, "train"), cheques(data, "test")
    with server("review", *truth, "--checkpoint", checkpoint, "--no-browser") as (address, _):
        api = httpx.Client(base_url=f"{address}api/", timeout=60, trust_env=False)

        def once_over(work):
            while (state := api.get("state").json())[work]:
                time.sleep(1)
            return state

        once_over("reading")
        for _ in range(ANSWERS):
            [item] = api.post("next", json={"count": 1}).json()
            answer = {"text": truth[item["title"]], "spot_check": item["spot_check"]}
            api.post(f"items/{item['id']}/answer", json=answer).raise_for_status()
        api.post("train").raise_for_status()
        state = once_over("training")
    print(state["outcome"])
    header("labels", "wrong cheques", "character error rate")
    score("none", crfocr.Recognizer.load(checkpoint), test)
    score(f"{ANSWERS} answers in review", crfocr.Recognizer.load(state["model"]), test)
    score(f"{ANSWERS} at random", tuned_on(at_random(truth), checkpoint), test)


def page(data, checkpoint):
    from playwright.sync_api import sync_playwright

    Path("pictures").mkdir()
    for number, source in zip(range(FOLDER), itertools.cycle(cheques(data, "train"))):
        shutil.copyfile(source, f"pictures/{number}.jpg")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        with server("review", "pictures", "--checkpoint", checkpoint, "--no-browser") as (url, _):
            tab.goto(url, wait_until="commit")
            tab.wait_for_function("() => document.querySelector('#picture img')?.naturalWidth")
            first, delays = time.perf_counter() - began, []
            for _ in range(50):
                time.sleep(0.2)  # faster than anyone checks a picture
                delays.append(tab.evaluate(TIMED_ENTER))
    header(f"first picture of {FOLDER:,}", "next picture, median", "slowest")
    row(f"{first:.2f} s", f"{statistics.median(delays):.0f} ms", f"{max(delays):.0f} ms")


async def load(address, files, clients):
    """The status and body for each file. Bare sockets, since the clients share the cores."""
    url, replies, waiting = httpx.URL(address), [], iter(files)
    requests = {}
    for file in set(files):
        request = httpx.Request("POST", address, files={"file": (file, Path(file).read_bytes())})
        headers = b"".join(b"%s: %s\r\n" % pair for pair in request.headers.raw)
        requests[file] = b"POST /read HTTP/1.1\r\n" + headers + b"\r\n" + request.read()

    async def client():
        reader, writer = await asyncio.open_connection(url.host, url.port)
        for file in waiting:
            writer.write(requests[file])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            replies.append((file, int(head.split()[1]), body))
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return replies, len(files) / (time.perf_counter() - began)


def megabytes(process):
    return (
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) >> 10
    )


def serve(data, checkpoint):
    files = list(cheques(data, "train"))
    line = [*CRFOCR, "predict", *files * ROUNDS, "--checkpoint", checkpoint, "--format", "jsonl"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as predict:
        predict.stderr.readline()  # the model is loaded: start-up does not count against it
        began, lines = time.perf_counter(), predict.stdout.readlines()
        rate = len(lines) / (time.perf_counter() - began)
    expected = {x["source"]: x["text"] for x in map(json.loads, lines)}
    header("", "pictures a second", "answers unlike `predict`'s", "memory")
    row("`predict`", f"{rate:.0f}", "", "")
    with server("serve", "--checkpoint", checkpoint) as (address, process):
        for number in range(1, ROUNDS + 1):
            replies, rate = asyncio.run(load(address, files, CLIENTS))
            unlike = sum(
                status != 200 or json.loads(body)[0]["text"] != expected[file]
                for file, status, body in replies
            )
            name = f"`serve`, {CLIENTS} clients, round {number}"
            row(name, f"{rate:.0f}", f"{unlike} of {len(files)}", f"{megabytes(process)} MB")
        replies, _ = asyncio.run(load(address, files, CROWD))
        statuses = dict(Counter(status for _, status, _ in replies))
        print(f"\n{CROWD} clients got the statuses {statuses}, with {megabytes(process)} MB.")


if __name__ == "__main__":
    folder, part, *model = sys.argv[1:]
    arguments = Path(folder).resolve(), os.path.abspath(model[0]) if model else "base"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        {"mix": mix, "answers": answers, "page": page, "serve": serve}[part](*arguments)
