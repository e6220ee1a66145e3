"""The page's jobs, in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from mc2_tasks.report import page as report_page
from tests.lm import ScriptedModel
from tests.report.runs import record, report

TASK = "mc2_scan_length_random"
NASTY = '</script><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def address(tmp_path):
    """Of 120 items, the first model gets 60 right and has 10 cut off. The second gets 90."""
    forms = iter(["{}"] * 60 + ["<think>{}"] * 10 + ["So: {} HOP. " + NASTY] * 50)
    model = ScriptedModel(lambda doc: next(forms).format(doc["target"]))
    record(tmp_path, TASK, 0, NASTY, lm=model, limit=120)
    record(tmp_path, TASK, 90, "good", limit=120)
    report(tmp_path, f"--html={tmp_path}/page.html")
    return (tmp_path / "page.html").as_uri()


def test_from_a_cell_to_why_an_item_failed(browser, address):
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url[:5]))
    page.on("pageerror", events.append)
    page.goto(address)
    table, count = page.locator("section:visible table"), page.locator("#count")
    table.get_by_role("button", name="scan_length").click()
    expect(table.locator("td").first).to_have_text("good")
    table.get_by_role("link", name="50.0 (").click()
    expect(page.locator("#items > details")).to_have_count(120)

    for show, expected in {"right": 60, "cut off": 10, "wrong": 60}.items():
        page.get_by_label("Show").select_option(show)
        expect(count).to_have_text(f"{expected} of 120 items")
    page.get_by_label("Text").fill("hop")
    expect(count).to_have_text("50 of 120 items")
    page.locator("#items summary").first.click()
    expect(page.locator("#items del")).to_have_text(["HOP"])

    page.reload()  # the address remembers all of it
    expect(page.locator("#items [open]")).to_contain_text(f"HOP. {NASTY}")
    expect(page.locator("#items [open]")).to_contain_text("Convert each input")
    expect(table.locator("td").first).to_have_text("good")
    page.locator("[name=to]").fill("2")
    expect(count).to_have_text("0 of 120 items")
    assert page.title() == "MC² report"
    assert set(events) <= {"file:", "data:"}


def test_two_runs_by_keyboard_on_a_phone(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(address)
    page.get_by_label("Metric").select_option("edit_similarity")
    expect(page.locator("section:visible h2")).to_contain_text("Edit similarity")
    page.locator("section:visible a").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#viewer h2")).to_be_focused()
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    page.get_by_label("Show").select_option("only the other right")
    expect(page.locator("#count")).to_have_text("30 of 120 items")
    page.go_back()
    expect(page.locator("#count")).to_have_text("120 of 120 items")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_tables_show_without_scripts(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    expect(page.get_by_text("75.0 (66.6-81.9)").first).to_be_visible()


def test_long_replies_are_shortened_to_keep_the_page_small(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MAX_BYTES", 120_000)
    record(
        tmp_path,
        TASK,
        0,
        lm=ScriptedModel(lambda doc: os.urandom(900).hex()),
        limit=200,
        num_fewshot=0,
    )
    report(tmp_path, f"--html={tmp_path}/page.html")
    assert (tmp_path / "page.html").stat().st_size < 120_000
    assert "Long replies are shortened" in (tmp_path / "page.html").read_text()
