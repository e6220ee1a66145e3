"""The manual's `mc2` commands that need no model print what the manual shows."""

import doctest
import re
import shlex

import pytest

from mc2_tasks.cli import main
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block of one command, on tasks whose method has no helper model.
TASK = r" +mc2_(?:\w+_(?:random|cover|forecast)|fresh_\d|chains_\d)| +mc2_\w+(?=.*bm25)"
COMMAND = rf"(?:explain|select)(?:{TASK})+ (?! *mc2_)|compare geoquery"
QUICK = re.compile(rf"```console\n\$ mc2 ((?:{COMMAND}).*)\n([^$]*?)```")
SHOWN = [
    found for page in PAGES for found in QUICK.findall(page.read_text("utf-8").replace("\\\n", ""))
]


@pytest.mark.parametrize(("command", "output"), SHOWN, ids=[command[:40] for command, _ in SHOWN])
def test_a_command_prints_what_is_shown(command, output, real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)) == 0
    pattern = ".*".join(map(re.escape, output.split("[...]\n")))
    assert re.fullmatch(pattern, capsys.readouterr().out, re.DOTALL)


def test_there_are_such_commands():
    assert len(SHOWN) >= 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readmes_python_runs():
    outcome = doctest.testfile(str(ROOT / "README.md"), module_relative=False, encoding="utf-8")
    assert (outcome.failed, outcome.attempted) == (0, 3)
