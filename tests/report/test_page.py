"""The page's jobs, in Chromium."""

import io
import os
import re
import shutil

import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

from mc2_tasks.report.render import page as report_page
from tests.lm import ScriptedModel
from tests.report.runs import record, record_bits, report

pytestmark = pytest.mark.slow

TASK = "mc2_scan_length_random"
SCORES = "section.main:visible table"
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
    expect(table.locator("tbody th").first).to_contain_text("good")
    table.get_by_role("link", name="50.0 (").click()
    expect(page.locator("#items > details")).to_have_count(120)

    for show, expected in {"right": 60, "cut off": 5, "wrong": 60}.items():
        page.get_by_label("Show").select_option(show)
        expect(count).to_have_text(f"{expected} of 120 items, marked by exact match")
    page.get_by_label("Text").fill("hop")
    expect(count).to_have_text("55 of 120 items, marked by exact match")
    page.locator("#items summary").first.click()
    expect(page.locator("#items del")).to_have_text(["HOP"])

    page.reload()  # the address remembers all of it
    expect(page.locator("#items [open]")).to_contain_text(f"HOP. {NASTY}")
    expect(page.locator("#items [open]")).to_contain_text("Convert each input")
    expect(table.locator("tbody th").first).to_contain_text("good")
    page.locator("[name=to]").fill("2")
    expect(count).to_have_text("0 of 120 items, marked by exact match")
    assert page.title() == "MC² report"
    assert set(events) <= {"file:", "data:"}


def test_two_runs_by_keyboard_on_a_phone(browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(address)
    page.get_by_label("Metric").select_option("edit_similarity")
    expect(page.locator("section.main:visible h2")).to_contain_text(["Edit similarity"])
    page.get_by_label("Metric").select_option("exact_match")
    page.get_by_role("link", name="50.0 (").focus()
    page.keyboard.press("Enter")
    expect(page.locator("#viewer h2")).to_be_focused()
    for key in ("Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    page.get_by_label("Show").select_option("the other better")
    expect(page.locator("#count")).to_have_text("30 of 120 items, marked by exact match")
    expect(page.locator("#versus")).to_contain_text(
        re.compile(r"worse on 30.* by -25.0 points, which is significant \(p = 1.9e-9 for")
    )
    page.go_back()
    expect(page.locator("#count")).to_have_text("120 of 120 items, marked by exact match")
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
    expect(shared.locator("#count")).to_have_text("120 of 120 items, marked by exact match")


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
    expect(page.get_by_text('a run named "gone"')).to_be_in_viewport()


def test_likelihoods_are_compared_item_by_item(browser, tmp_path):
    record_bits(tmp_path, TASK, [1.0] * 20, model="a")
    record_bits(tmp_path, TASK, [1.0001] * 12 + [0.9] * 7 + [1.0], model="b")
    report(tmp_path, f"--html={tmp_path}/page.html")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    page.get_by_role("link", name="1.000 (").click()
    page.get_by_label("Compare with").select_option(index=1)
    expect(page.locator("#versus")).to_contain_text("better on 12 and worse on 7")
    page.get_by_label("Show").select_option("the other better")
    expect(page.locator("#count")).to_have_text("7 of 20 items, marked by gold bits per byte")
    page.get_by_label("Metric").select_option("greedy_match")
    expect(page.locator("#count")).to_have_text("0 of 20 items, marked by greedy match")
    expect(page.locator(".answer:visible")).to_contain_text("0.0% greedy match")


def reordered_with_one_wrong_name(doc):
    head, clauses = re.fullmatch(r"(.*\{)(.*)\}", doc["target"], re.DOTALL).groups()
    *others, last = re.sub(r"M\d", "M9", clauses, count=1).split(" .")
    return f"{head} {' . '.join([last, *others])} }}"


@pytest.mark.parametrize(
    ("task", "reply", "mark"),
    [
        ("mc2_cogs", lambda doc: re.sub(r"\w+", "zork", doc["target"], count=1).upper(), "ZORK"),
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


def opened(browser, folder, **options):
    report(folder, f"--html={folder}/page.html")
    page = browser.new_page(**options)
    page.goto((folder / "page.html").as_uri())
    return page


@pytest.mark.parametrize(("bracket", "reason"), [(")", "is never closed"), ("(", "has no partner")])
def test_a_malformed_reply_shows_where_it_goes_wrong(bracket, reason, browser, real_data, tmp_path):
    model = ScriptedModel(lambda doc: "I think:\n" + doc["target"].replace(bracket, "", 1))
    record(tmp_path, "mc2_cogs", 0, lm=model, limit=1, num_fewshot=0)
    page = opened(browser, tmp_path)
    page.locator(f"{SCORES} a").click()
    page.locator("#items summary").click()
    expect(page.locator("#items ins")).to_have_text([bracket])
    expect(page.locator("#items dd", has_text="I think").locator("del")).to_have_text(["\u2038"])
    expect(page.locator("#items")).to_contain_text(reason)


def test_a_mean_leads_to_its_runs_and_each_has_its_own_prompt_and_test(browser, tmp_path):
    for split, right in (("length", 4), ("add_jump", 20)):
        record(tmp_path, f"mc2_scan_{split}_random", 1, "plain")
        record(tmp_path, f"mc2_scan_{split}_random", right, "chatty", apply_chat_template=True)
    page = opened(browser, tmp_path)
    page.get_by_role("link", name="60.0 (").first.click()
    expect(page.locator("#mean a")).to_have_count(2)
    page.locator("#mean a", has_text="scan_length").click()
    page.get_by_label("Compare with").select_option(index=1)
    expect(page.locator("#versus")).to_contain_text(re.compile(r"better on 3 .*\(p = 0.25 for"))
    expect(page.locator("#items summary").first.locator("span")).to_contain_text(
        ["this run: ", "the other: "]
    )
    page.locator("#items summary").first.click()
    expect(page.locator("#items dl", has_text="chatty,")).to_contain_text('"role": "user"')
    expect(page.locator("#items dl", has_text="plain,")).not_to_contain_text('"role": "user"')
    page.locator("#items").evaluate("list => list.scrollTop = 300")
    page.get_by_label("Show").select_option("wrong")
    expect(page.locator("#items")).to_have_js_property("scrollTop", 0)


def test_folds_are_in_the_address_and_a_paired_row_names_its_own_run(browser, tmp_path):
    for method, right in (("random", 1), ("cover", 9), ("forecast", 5)):
        record(tmp_path, f"mc2_scan_length_{method}", right)
    page = opened(browser, tmp_path, viewport={"width": 900, "height": 120})
    assert page.evaluate(
        "[...document.querySelectorAll('.wide')].every(t => t.scrollHeight <= t.clientHeight)"
    )
    page.get_by_text("Exact match, paired on").click()
    page.wait_for_url("**folds=**")
    (shared := browser.new_page()).goto(page.url)
    expect(shared.locator("details:visible[open] .own")).to_have_text(["cover", "forecast"])


def test_levels_sort_as_numbers_and_plots_show_in_the_dark(browser, tmp_path):
    for model, reach in (("a", 0), ("b", 2), ("c", 1)):
        for level in (1, 2):
            record(tmp_path, f"mc2_fresh_{level}", 2 * (level <= reach), model, limit=2)
    page = opened(browser, tmp_path, color_scheme="dark")
    table = page.locator("section.main:visible table[data-name*=highest-level]")
    table.get_by_role("button", name="level", exact=True).click()
    expect(table.locator("td:last-child")).to_have_text(["2", "1", "none"])
    pixels = imread(io.BytesIO(page.locator("section.main:visible img").screenshot()))[..., :3]
    assert pixels.mean() < 0.2
    for line in ("tab:blue", "tab:orange", "tab:green"):
        assert (abs(pixels - to_rgb(line)).max(axis=2) < 0.02).sum() > 20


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
