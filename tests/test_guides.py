"""Each guide, and the README, can be followed as written from an empty folder.

Only the models are replaced, by scripted ones that answer every item rightly.
"""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest
from lm_eval.api.registry import register_model
from lm_eval.tasks._index import TaskIndex

from mc2_tasks.cli import main
from tests.lm import ScriptedModel, our_index
from tests.support import ROOT

pytestmark = pytest.mark.slow

# For each page, the exit statuses of its `mc2` commands and the files that it says they leave.
PAGES = {
    "README.md": ([0, 0, 0, 0], ["report.html", "out/best.json"]),
    "docs/guides/evaluate.md": ([0, 0, 0], ["report.html"]),
    "docs/guides/gate.md": ([0, 0, 1], []),
    "docs/guides/own-data.md": ([0, 0, 0], ["out/best.json"]),
    "docs/guides/paper.md": ([0, 0], ["table.md", "table.tex"]),
    "docs/guides/sql.md": ([0], ["shop/best.json"]),
    "docs/guides/tool-calls.md": ([0], ["home/best.json"]),
}
# The shell does the quoting and the loops, and prints the arguments that `mc2` would get.
SHELL = rf"""
set -e
mc2() {{ printf '%s\0' "$@" >&3; echo >&3; }}
lm_eval() {{ mc2 run "$@"; }}
python() {{ "{sys.executable}" "$@"; }}
exec 3>&1 >/dev/null
"""


@register_model("guided")
class Guided(ScriptedModel):
    def __init__(self, pretrained, **_arguments):
        super().__init__(bits=lambda doc: 0.3 if "135M" in pretrained else 0.1)


def steps_of(page):
    """Give the shell commands of a page's blocks, and save the files that it shows."""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if kind == "python":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
        elif kind == "bash" and not re.match("pip |make ", block):
            yield block
        elif kind in ("text", "console"):
            yield from re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.MULTILINE)


def arguments_in(step):
    script = SHELL + step.replace("--model hf", "--model guided")
    printed = subprocess.run(["bash", "-c", script], stdout=subprocess.PIPE, text=True, check=True)
    return [line.split("\0")[:-1] for line in printed.stdout.splitlines()]


@pytest.fixture
def clone(real_data, tmp_path, monkeypatch):
    """A folder with a clone's examples. lm-eval is spared its slow index and its run of pip."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(TaskIndex, "build", staticmethod(lambda *_, **__: our_index()))
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_can_be_followed(name, clone):
    statuses, files = PAGES[name]
    steps = steps_of((ROOT / name).read_text("utf-8"))
    assert [main(arguments) for step in steps for arguments in arguments_in(step)] == statuses
    assert [file for file in files if not Path(file).exists()] == []
    assert not doctest.testfile(str(ROOT / name), module_relative=False, encoding="utf-8").failed


@pytest.mark.parametrize("name", ["shop.sqlite", "shop.csv", "home.jsonl"])
def test_an_example_leaves_a_users_file_alone(name, tmp_path):
    (mine := tmp_path / name).write_text("mine")
    script = ROOT / "examples" / f"{mine.stem}.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"{name} exists already" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_every_guide_is_followed():
    guides = {str(path.relative_to(ROOT)) for path in ROOT.glob("docs/guides/*.md")}
    assert guides == PAGES.keys() - {"README.md"}
