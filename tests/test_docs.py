"""The manual matches the code, and its commands that need no model print what it shows."""

import argparse
import contextlib
import doctest
import re
import shlex

import pytest

from mc2_tasks.cli import main, make_parser
from mc2_tasks.core.options import OPTIONS
from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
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


def commands_of(parser):
    """Each command that runs, by its name after `mc2`."""
    groups = [one for one in parser._actions if isinstance(one, argparse._SubParsersAction)]
    if not groups:
        return {parser.prog.removeprefix("mc2 "): parser}
    return {
        name: one for sub in groups[0].choices.values() for name, one in commands_of(sub).items()
    }


COMMANDS = commands_of(make_parser())
OPENING, *SECTIONS = re.split(r"\n## (.*)\n", (ROOT / "docs/commands.md").read_text("utf-8"))
REFERENCE = dict(zip(SECTIONS[::2], SECTIONS[1::2], strict=True))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def test_the_reference_has_each_command():
    assert REFERENCE.keys() == COMMANDS.keys()


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_a_commands_flags_and_no_others(name):
    actions = [action for action in COMMANDS[name]._actions if action.option_strings]
    named = flags_in(OPENING + REFERENCE[name])
    assert not [
        a.dest for a in actions if a.dest not in OPTIONS and not named & {*a.option_strings}
    ]
    tabled = flags_in(" ".join(re.findall(r"^\| (`--[^|]*)", REFERENCE[name], re.MULTILINE)))
    assert tabled <= {flag for action in actions for flag in action.option_strings}


def test_the_reference_has_each_option_once_and_its_default():
    page = (ROOT / "docs/options.md").read_text("utf-8")
    rows = re.findall(r"^\| (`[a-z].*?) \|(.*?)\|", page, re.MULTILINE)
    defaults = [(name, shown) for names, shown in rows for name in re.findall(r"\w+", names)]
    assert sorted(name for name, _ in defaults) == sorted(OPTIONS)
    in_words = {"device", "token_layer"}
    for name, shown in defaults:
        if OPTIONS[name].default is not None and name not in in_words:
            assert str(OPTIONS[name].default).lower() in shown, name


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_a_screen_and_its_example_parses(name, capsys):
    with contextlib.suppress(SystemExit):
        main([*name.split(), "--help"])
    lines, parser = capsys.readouterr().out.splitlines(), COMMANDS[name]
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100
    assert f"  {parser.example}" in lines
    assert {*parser.common} <= flags_in("\n".join(lines))
    if name != "path":  # whose example is a command of lm-eval's
        make_parser().parse_args(shlex.split(parser.example)[1:])


def test_help_all_has_the_task_options(capsys):
    with pytest.raises(SystemExit):
        main(["explain", "--help-all"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "--chunker ppl|benepar how MC2 cuts an input into a tree (default: ppl)" in printed
    for usage in ("--include_path DIR", "--test_size N|all", "--train FILE", "[true|false]"):
        assert usage in printed
