"""The page's jobs, in Chromium."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from mc2_tasks.report.render import page as report_page
from tests.lm import ScriptedModel
from tests.report.runs import record, record_bits, report

pytestmark = pytest.mark.slow

TASK = "mc2_scan_length_random"
SCORES = "section.main:visible table:not(.ranking)"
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
    """Of 120 items, the first model gets 60 right and has 5 cut off. The second gets 90."""
    forms = iter(["{}"] * 60 + ["<think>{}"] * 5 + ["So: {} HOP. " + NASTY] * 55)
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
    table, count = page.locator(SCORES), page.locator("#count")
    table.get_by_role("button", name="scan_length").click()
    expect(table.locator("tbody th").first).to_have_text("good")
    table.get_by_role("link", name="50.0 (").click()
    expect(page.locator("#items > details")).to_have_count(120)

    for show, expected in {"right": 60, "cut off": 5, "wrong": 60}.items():
        page.get_by_label("Show").select_option(show)
        expect(count).to_have_text(f"{expected} of 120 items")
    page.get_by_label("Text").fill("hop")
    expect(count).to_have_text("55 of 120 items")
    page.locator("#items summary").first.click()
    expect(page.locator("#items del")).to_have_text(["HOP"])

    page.reload()  # the address remembers all of it
    expect(page.locator("#items [open]")).to_contain_text(f"HOP. {NASTY}")
    expect(page.locator("#items [open]")).to_contain_text("Convert each input")
    expect(table.locator("tbody th").first).to_have_text("good")
    page.locator("[name=to]").fill("2")
    expect(count).to_have_text("0 of 120 items")
    assert page.title() == "MC² report"
    assert set(events) <= {"file:", "data:"}


def test_two_runs_by_keyboard_on_a_phone(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(address)
    page.get_by_label("Metric").select_option("edit_similarity")
    expect(page.locator("section.main:visible h2")).to_contain_text(["Edit similarity"] * 2)
    page.get_by_label("Metric").select_option("exact_match")
    page.locator("section:visible a").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#viewer h2")).to_be_focused()
    for key in ("Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    page.get_by_label("Show").select_option("the other better")
    expect(page.locator("#count")).to_have_text("30 of 120 items")
    expect(page.locator("#versus")).to_contain_text(
        re.compile(
            r"by -25.0 points.* good leads .* \(corrected p = 1.9e-09\), which is a real lead"
        )
    )
    page.go_back()
    expect(page.locator("#count")).to_have_text("120 of 120 items")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_focus_and_scrolling_stay_where_the_reader_is(browser, address):
    page = browser.new_page(viewport={"width": 900, "height": 500})
    page.goto(address)
    page.get_by_role("link", name="50.0 (").click()
    expect(page.locator("#signature")).to_contain_text("split:scan_length")
    page.get_by_label("Text").fill("a")
    summary = page.locator("#items summary").nth(50)
    summary.press("Enter")
    expect(page.locator("#items [open] dl")).to_be_visible()
    expect(summary).to_be_focused()

    shared = browser.new_page(viewport={"width": 900, "height": 500})
    shared.goto(page.url)
    expect(shared.locator("#items [open] summary")).to_be_in_viewport()
    heading = shared.locator(SCORES).get_by_role("button", name="scan_length")
    heading.click()
    expect(shared.locator(SCORES).locator("[aria-sort]")).to_be_in_viewport()
    shared.get_by_role("button", name="Close").click()
    shared.get_by_role("link", name="75.0 (").click()
    expect(shared.get_by_label("Text")).to_have_value("")
    expect(shared.locator("#count")).to_have_text("120 of 120 items")


def test_a_link_outlives_a_rebuild_and_a_mistyped_metric(browser, address, tmp_path):
    page = browser.new_page()
    page.goto(address)
    page.get_by_role("link", name="75.0 (").click()
    link = f"{page.url}&metric=constructor"
    record(tmp_path, TASK, 10, "another", limit=120)
    report(tmp_path, f"--html={tmp_path}/page.html")
    (page := browser.new_page()).goto(link)
    expect(page.locator("#viewer h2")).to_have_text("good, random, scan_length")
    expect(page.locator(SCORES)).to_be_visible()
    page.goto(f"{address}#run=gone")
    expect(page.get_by_text('no run named "gone"')).to_be_visible()


def test_likelihoods_are_compared_item_by_item(browser, tmp_path):
    record_bits(tmp_path, TASK, [1.0] * 20, model="a")
    record_bits(tmp_path, TASK, [1.0001] * 12 + [0.9] * 7 + [1.0], model="b")
    report(tmp_path, f"--html={tmp_path}/page.html")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    page.locator(f"{SCORES} a").first.click()
    page.get_by_label("Compare with").select_option(index=1)
    expect(page.locator("#versus")).to_contain_text("better on 12 items and worse on 7")
    page.get_by_label("Show").select_option("the other better")
    expect(page.locator("#count")).to_have_text("7 of 20 items")
    page.get_by_label("Metric").select_option("greedy_match")
    expect(page.locator("#count")).to_have_text("0 of 20 items")
    expect(page.locator(".answer:visible")).to_contain_text("0.0% greedy match")


def reordered_with_one_wrong_name(doc):
    head, clauses = re.fullmatch(r"(.*\{)(.*)\}", doc["target"], re.DOTALL).groups()
    *others, last = re.sub(r"M\d", "M9", clauses, count=1).split(" .")
    return f"{head} {' . '.join([last, *others])} }}"


@pytest.mark.parametrize(
    ("task", "reply", "mark"),
    [
        ("mc2_cogs", lambda doc: re.sub(r"\w+", "zork", doc["target"], count=1).upper(), "zork"),
        ("mc2_cfq_mcd1", reordered_with_one_wrong_name, "M9"),
    ],
)
def test_the_diff_marks_only_what_the_scorer_minds(task, reply, mark, browser, real_data, tmp_path):
    record(tmp_path, task, 0, lm=ScriptedModel(reply), limit=3, num_fewshot=0)
    report(tmp_path, f"--html={tmp_path}/page.html")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    page.locator(f"{SCORES} a").click()
    page.locator("#items summary").first.click()
    expect(page.locator("#items del")).to_have_text([mark])
    expect(page.locator("#items ins")).to_have_count(1)


def test_tables_show_without_scripts(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    expect(page.get_by_text("75.0 (66.6-81.9)").first).to_be_visible()


def test_long_replies_are_shortened_to_keep_the_page_small(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MAX_BYTES", 160_000)
    record(
        tmp_path,
        TASK,
        0,
        lm=ScriptedModel(lambda doc: os.urandom(900).hex()),
        limit=200,
        num_fewshot=0,
    )
    report(tmp_path, f"--html={tmp_path}/page.html")
    assert (tmp_path / "page.html").stat().st_size < 160_000
    assert "Long replies are shortened" in (tmp_path / "page.html").read_text()
