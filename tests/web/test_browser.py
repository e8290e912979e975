"""The page in chromium, against real servers."""

import shutil
from pathlib import Path

import pytest
from openpyxl import load_workbook
from playwright.sync_api import expect
from support import printed

import crfocr
from crfocr import example_forms
from crfocr.alphabet import UNREADABLE
from crfocr.forms.layout import Layout


def table(path="labels.csv"):
    return {sample.source: sample.text for sample in crfocr.read_samples(path)}


def title(tab):
    expect(tab.locator("#answer")).to_be_focused()
    return tab.inner_text("#title")


def press(tab, key, text=None):
    """Answers the picture in view, and gives its title once the next is there."""
    shown = title(tab)
    if text is not None:
        tab.keyboard.insert_text(text)
    tab.keyboard.press(key)
    expect(tab.locator("#title")).not_to_have_text(shown)
    return shown


def test_labelling_by_keys_in_two_tabs_and_over_a_kill(review, open_tab, photos):
    server = review("codes")
    server.state_after("reading")
    tab, other = open_tab(server), open_tab(server)
    assert title(other) == title(tab)
    answers = {press(tab, "Enter", "mistyped"): "<b>AB</b>"}
    press(tab, "Shift+Enter")
    expect(tab.locator("#answer")).to_have_value("mistyped")
    press(tab, "Enter", "<b>AB</b>")
    answers[press(tab, "Alt+u")] = UNREADABLE
    skipped = press(tab, "Alt+s")
    while tab.locator("#rivals small").count() < 2:
        press(tab, "Alt+s")
    rival = tab.locator("#rivals button").nth(1).evaluate("x => x.firstChild.data")
    tab.keyboard.press("ArrowDown")
    answers[press(tab, "Enter")] = rival.strip()
    expect(tab.locator("#counts")).to_contain_text("3 answered")

    other.keyboard.insert_text("unaware")
    other.keyboard.press("Enter")
    expect(other.locator("#check")).to_contain_text("Another tab answered “<b>AB</b>”")

    server.process.kill()
    server.process.wait()
    assert table() == answers
    tab.keyboard.insert_text("too late")
    tab.keyboard.press("Enter")
    expect(tab.locator("#check")).to_contain_text("Not saved")
    expect(tab.locator("#answer")).to_have_value("too late")
    expect(tab.locator("#offline")).to_be_visible()

    tab = open_tab(review("codes"))
    expect(tab.locator("#counts")).to_contain_text("40 pictures · 3 answered")
    assert title(tab) not in answers and skipped not in table()


def test_a_late_refusal_waits_for_the_text_being_typed(review, open_tab, photos):
    (server := review("codes")).state_after("reading")
    tab, held = open_tab(server), []
    tab.route("**/answer", lambda route: held.append(route), times=1)
    first = press(tab, "Enter", "first")
    second = title(tab)
    tab.keyboard.type("sec")
    with tab.expect_event("requestfailed"):
        held[0].abort()
    tab.keyboard.type("ond")
    assert press(tab, "Enter") == second
    expect(tab.locator("#check")).to_contain_text("Not saved")
    assert press(tab, "Enter") == first
    expect(tab.locator("#counts")).to_contain_text("2 answered")
    assert table() == {first: "first", second: "second"}


def test_training_while_labelling(review, open_tab, photos):
    # No model reads these as they are labelled, so only a tuned one can.
    truth = {name: text.replace(" ", "=") for name, text in photos.items()}
    names = list(truth)
    rows = "".join(f"{name},{truth[name]}\n" for name in names[:29])
    Path("labels.csv").write_text(f"image,text\n{rows}")
    arguments = "codes", "--set", "training.epochs=12"
    tab = open_tab(server := review(*arguments))
    expect(tab.locator("#train-hint")).to_have_text("1 more answer before training")
    press(tab, "Enter", truth[title(tab)])
    press(tab, "Alt+u")
    expect(tab.locator("#counts")).to_contain_text("31 answered")
    tab.click("#train")
    tab.click("#cancel")
    expect(tab.locator("#outcome")).to_contain_text("cancelled")
    assert not Path("runs").exists()

    tab.keyboard.press("Alt+t")
    expect(tab.locator("#progress")).to_be_visible()
    press(tab, "Enter", truth[title(tab)])
    expect(tab.locator("#counts")).to_contain_text("32 answered")
    typed, being_typed = table(), title(tab)
    tab.keyboard.insert_text("half")
    outcome = server.state_after("training")["outcome"]
    assert outcome["verdict"] == "kept", outcome
    expect(tab.locator("#outcome")).to_contain_text("neither model trained on")
    assert (table(), title(tab), tab.input_value("#answer")) == (typed, being_typed, "half")

    server.state_after("reading")
    [item] = server.http.post("api/next", json={"count": 1}).json()
    [tuned] = crfocr.Recognizer.load("runs/review-1").read(item["title"], top=5)
    assert item["reading"]["confidence"] == pytest.approx(tuned.confidence)
    server.process.kill()
    server.process.wait()
    assert review(*arguments).state_after("reading")["model"] == "runs/review-1"


def drag(tab, start, end):
    """In the pixels of the form's page."""
    sheet = tab.locator("#canvas").bounding_box()
    scale = sheet["width"] / example_forms.SIZE[0]
    for (x, y), then in ((start, tab.mouse.down), (end, tab.mouse.up)):
        tab.mouse.move(sheet["x"] + x * scale, sheet["y"] + y * scale)
        then()


def test_drawing_a_form_and_correcting_its_fields(review, open_tab, claim):
    folder, texts = claim
    for name in ("blank.png", "scan.png"):
        shutil.copy(folder / name, name)
    arguments = "--form", "new.yaml", "--min-confidence", 1
    tab = open_tab(review("blank.png", "scan.png", *arguments))
    expect(tab.locator("#save")).to_be_disabled()
    expect(tab.locator("#canvas")).to_be_visible()
    types = {"travel": "amount", "hotel": "amount", "total": "amout", "receipts": "tick"}
    boxes = {name: example_forms.FIELDS[name][1] for name in types}
    for name, (left, top, right, bottom) in boxes.items():
        # Too far to the right and too small at first; then moved, then resized.
        drag(tab, (left + 100, top), (right + 90, bottom - 10))
        tab.keyboard.insert_text(name)
        tab.fill(".draft.chosen [name=type]", types[name])
        drag(tab, (left + 110, top + 10), (left + 10, top + 10))
        drag(tab, (right - 10, bottom - 10), (right, bottom))
    tab.check("#blank")
    tab.fill("#rules", "travel + hotel == total")
    tab.click("#try")
    expect(tab.locator("#draw-error")).to_contain_text("field 'total': unknown type 'amout'")
    tab.locator("[name=type]").nth(2).fill("amount")
    tab.click("#try")
    expect(tab.locator("#trial tr")).to_have_count(3)
    assert not Path("new.yaml").exists()
    tab.click("#save")
    expect(tab.locator("#counts")).to_contain_text("8 fields ·")
    layout = Layout.load("new.yaml")
    assert layout.filled is False and list(layout.fields) == list(types)
    for name, field in layout.fields.items():
        assert field.box == pytest.approx(boxes[name], abs=4)

    while not title(tab).endswith("scan.png, page 1"):
        press(tab, "Alt+s")
    for name in types:
        tab.locator("#fields button", has_text=name).click()
        expect(tab.locator("#title")).to_contain_text(f"{name} · scan.png")
        tab.fill("#answer", texts[name])
        if name == "total":
            expect(tab.locator("#check")).to_have_text("breaks the rule travel + hotel == total")
            tab.fill("#answer", "12x")
            expect(tab.locator("#check")).to_have_text("not a valid amount")
            tab.fill("#answer", total := f"{float(texts['total']) - 10:.2f}")
            expect(tab.locator("#check")).to_have_text("a valid amount")
        with tab.expect_response("**/answer"):
            press(tab, "Enter")
        press(tab, "Shift+Enter")
    with tab.expect_download() as download:
        tab.click("#download")
    download.value.save_as("pages.xlsx")
    amounts = [texts["travel"], texts["hotel"], total]
    row = list(load_workbook("pages.xlsx").active.values)[2]
    assert row[:7] == ("scan.png", 1, "ok", *map(float, amounts), bool(texts["receipts"]))
    assert list(table().values()) == amounts  # and no tick


def test_the_guards_and_a_name_like_markup(review, open_tab, run):
    printed("12").save(name := "<img src=x onerror=alert(1)>.png")
    printed("34").save("private.png")
    server = review(name)
    tab = open_tab(server)
    assert title(tab) == name
    [item] = server.http.post("api/next", json={"count": 1}).json()
    answer, root = f"api/items/{item['id']}/answer", server.address.rsplit("/", 2)[0]
    for path in ("/", "/api/state", "/guess/api/state"):
        assert server.http.get(root + path).status_code == 401
    for headers in ({"Origin": "https://site.example"}, {"Host": "site.example"}):
        assert server.http.post(answer, json={"text": "1"}, headers=headers).status_code == 403
    for path in ("private.png", "api/items/private.png/picture", "%2e%2e/guard.py"):
        assert server.http.get(path).status_code == 404
    assert server.http.post(answer, json={"text": "two\nlines"}).status_code == 422
    assert not Path("labels.csv").exists()
    assert "another review is using it" in run("review", name, "--no-browser").err
    tab.keyboard.press("Enter")
    expect(tab.locator("#notice")).to_contain_text("Every picture has an answer")
