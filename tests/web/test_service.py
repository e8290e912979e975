import asyncio
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support import printed, records

from crfocr.web import batcher
from crfocr.web.service import service

KEY = {"Authorization": "Bearer sesame"}


def picture(*texts, format="png"):
    first, *rest = map(printed, texts)
    first.save(content := io.BytesIO(), format, save_all=True, append_images=rest)
    return content.getvalue()


@pytest.fixture(scope="module")
def server(server_type, claim):
    arguments = "--form", claim[0] / "form.yaml", "--key", "sesame", "--max-upload", 4
    server = server_type("serve", *arguments)
    yield server
    server.stop()


def post(server, content, path="read", name="a.png", **options):
    return server.http.post(path, files={"file": (name, content)}, data=options, headers=KEY)


@pytest.mark.parametrize(
    "options", [{}, {"top": 3, "pattern": r"\d+"}, {"type": "amount", "min_confidence": 1}]
)
def test_read_gives_what_predict_gives(server, run, options):
    Path("a.tif").write_bytes(content := picture("1250", "4807", format="tiff"))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    expected = records(run("predict", "a.tif", "--format", "jsonl", *flags).out)
    assert len(expected) == 2
    assert post(server, content, name="a.tif", **options).json() == expected


def test_extract_gives_what_the_command_gives(server, run, claim, monkeypatch):
    monkeypatch.chdir(claim[0])
    expected = records(run("extract", "form.yaml", "scan.png", "--format", "jsonl").out)
    assert post(server, Path("scan.png").read_bytes(), "extract", "scan.png").json() == expected


def test_clients_at_once_each_get_their_own_answer(server):
    def ask(number):
        options = {"top": 2} if number % 2 else {}
        return post(
            server, picture(str(1000 + 37 * number)), name=f"{number}.png", **options
        ).json()

    with ThreadPoolExecutor(16) as clients:
        together = list(clients.map(ask, range(32)))
    for number, [record] in enumerate(together):
        [alone] = ask(number)
        assert (record["source"], record["text"]) == (f"{number}.png", alone["text"])
        assert len(record["alternatives"]) == 1 + number % 2


def test_a_lexicon_is_its_entries_and_never_a_path(server):
    Path("words.txt").write_text("1250\n")
    content, path = picture("1250"), str(Path("words.txt").absolute())
    assert post(server, content, lexicon="1250\n99").json()[0]["text"] == "1250"
    assert post(server, content, lexicon=path).json()[0]["text"] != "1250"
    files = {"file": content, "lexicon": b"\xef\xbb\xbf1250\r\n"}
    assert server.http.post("read", files=files, headers=KEY).json()[0]["text"] == "1250"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"words", {}, "a.png: not a picture"),
        (b"words", {"path": "extract"}, "a.png: not a picture"),
        (picture("12")[:60], {}, "a.png: damaged"),
        (picture("12"), {"pattern": "("}, "pattern"),
        (picture("12"), {"top": 0}, "top"),
        (picture("12"), {"path": "read?top=0"}, "top"),
        (picture("12"), {"checkpoint": "runs/x"}, "checkpoint"),
    ],
    ids=range(7),
)
def test_a_bad_request_names_its_fault(server, content, options, cause):
    reply = post(server, content, **options)
    assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_path_in_place_of_an_upload_is_refused(server, claim):
    reply = server.http.post("read", data={"file": str(claim[0] / "scan.png")}, headers=KEY)
    assert reply.status_code == 422


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer sesam"}, 401),
        ({**KEY, "Host": "localhost.example"}, 403),
        ({**KEY, "Origin": "https://site.example"}, 403),
        ({**KEY, "Origin": "http://127.0.0.1"}, 403),  # another port is another site
        ({**KEY, "Origin": "null"}, 403),
        ({**KEY, "Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
    ],
)
def test_the_guards(server, headers, status):
    reply = server.http.post("read", files={"file": picture("12")}, headers=headers)
    assert reply.status_code == status


@pytest.mark.parametrize(
    ("size", "status"), [(f"Content-Length: {5 << 20}", 413), ("Transfer-Encoding: chunked", 411)]
)
def test_a_large_upload_is_refused_before_it_is_sent(server, size, status):
    head = ["POST /read HTTP/1.1", "Host: localhost", "Authorization: Bearer sesame", size, "\r\n"]
    with socket.create_connection(("127.0.0.1", httpx.URL(server.address).port), 60) as client:
        client.sendall("\r\n".join(head).encode())
        assert client.recv(12) == b"HTTP/1.1 %d" % status


def test_health_and_description(server):
    assert server.http.get("health").json() == {"status": "ok"}
    paths = server.http.get("openapi.json", headers=KEY).json()["paths"]
    assert set(paths) == {"/read", "/extract", "/health"}
    assert all(f'"{name}"' in json.dumps(paths["/read"]) for name in ("file", "pattern", "top"))


def test_other_machines_need_a_key(run, monkeypatch):
    monkeypatch.delenv("CRFOCR_KEY", raising=False)
    monkeypatch.setattr("crfocr.web.server.listen", lambda *_: pytest.fail("it would listen"))
    for key in ([], ["--key", ""]):
        outcome = run("serve", "--host", "0.0.0.0", *key)
        assert outcome.code == 2 and "CRFOCR_KEY" in outcome.err


def test_a_port_in_use_is_named(server, run):
    outcome = run("serve", "--port", httpx.URL(server.address).port)
    assert outcome.code == 2 and "cannot listen" in outcome.err


def in_process(base, most_waiting=1):
    transport = httpx.ASGITransport(
        service(base, None, most_bytes=1 << 20, most_waiting=most_waiting)
    )
    return httpx.AsyncClient(transport=transport, base_url="http://localhost")


def test_overload_is_refused_and_passes(base, monkeypatch):
    released, samples = threading.Event(), batcher._samples
    monkeypatch.setattr(batcher, "_samples", lambda x: released.wait(60) and samples(x))

    async def statuses():
        client, files = in_process(base, most_waiting=3), {"file": picture("12")}
        seen = []
        for reply in asyncio.as_completed([client.post("read", files=files) for _ in range(8)]):
            seen.append((await reply).status_code)
            if len(seen) == 5:
                released.set()
        return [*seen, (await client.post("read", files=files)).status_code]

    assert asyncio.run(statuses()) == [503] * 5 + [200] * 4


def test_too_many_pages_and_no_form(base, monkeypatch):
    monkeypatch.setattr(batcher, "MOST_PAGES", 2)
    files = {"file": picture("1", "2", "3", format="tiff")}
    assert "limit of 2 pages" in asyncio.run(in_process(base).post("read", files=files)).text
    assert "--form" in asyncio.run(in_process(base).post("extract", files=files)).text
