"""The package as users get it: installed into a new environment, and run from an empty folder.

To save minutes, the new environment borrows its dependencies from the one that runs the tests.
"""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import lm_eval
import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow

TASK = "mc2_scan_add_jump_random"


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it is now."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("mc2_tasks", "task_configs"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "test", "--no-gpg-sign"]):
        run(*git, *step)
    return folder


@pytest.fixture
def programs(tmp_path):
    """The bin folder of a new environment, whose lm-eval is a clone on the path, as if editable."""
    home, clone = tmp_path / "a new env", tmp_path / "clone"
    venv.create(home, symlinks=True)
    source = Path(lm_eval.__file__).parent

    def built_in_tasks(folder, names):  # thousands of files, which take seconds to index
        return [n for n in names if Path(folder) == source / "tasks" and Path(folder, n).is_dir()]

    shutil.copytree(source, clone / "lm_eval", ignore=built_in_tasks)
    (site_packages,) = home.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(f"{clone}\n{sysconfig.get_path('purelib')}\n")
    (tmp_path / "empty").mkdir()
    return home / "bin"


def install(programs, requirement):
    run(programs / "python", "-m", "pip", "install", "--no-deps", "--ignore-installed", requirement)


def run_task(programs, folder, *flags):
    arguments = ["--model", "dummy", "--tasks", TASK, "--limit", 2, "--log_samples", *flags]
    run(programs / "python", "-m", "lm_eval", *arguments, "--output_path", "out", cwd=folder)
    (results,) = folder.glob("out/*/results_*.json")
    (samples,) = folder.glob("out/*/samples_*.jsonl")
    assert len(samples.read_text().splitlines()) == 2
    return json.loads(results.read_text())["configs"][TASK]["metadata"]


def test_a_wheel_registers_with_an_editable_lm_eval(repository, programs, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, repository)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert all(name.startswith("mc2_tasks") for name in names)
    assert "mc2_tasks/py.typed" in names
    install(programs, wheel)

    def known_to_lm_eval():
        script = "from lm_eval.tasks import TaskManager; print(*TaskManager().all_tasks)"
        return run(programs / "python", "-c", script, cwd=tmp_path / "empty").stdout.split()

    before = set((tmp_path / "clone/lm_eval/tasks").iterdir())
    run(programs / "mc2", "register")
    assert "method:random" in run_task(programs, tmp_path / "empty")["mc2_signature"]["how"]
    assert {"mc2", "mc2_scan_mcd1"} <= set(known_to_lm_eval())

    # `mc2 run` brings the tasks itself. Only a user's task of the same name is worth a warning.
    (mine := tmp_path / "mine").mkdir()
    (mine / "cogs.yaml").write_text("task: mc2_cogs")
    flags = ["--model", "dummy", "--tasks", TASK, "--limit", 1, "--include_path", mine]
    logged = run(programs / "mc2", "run", *flags, cwd=tmp_path / "empty").stderr
    assert re.findall(r"Task '(\w+)' .* overrides", logged) == ["mc2_cogs"]

    run(programs / "mc2", "register", "--remove")
    assert {p for p in (tmp_path / "clone/lm_eval/tasks").iterdir() if p.name[0] != "_"} <= before


def test_an_install_from_git_runs_with_include_path(repository, programs, tmp_path):
    install(programs, f"git+{repository.as_uri()}")
    folder = run(programs / "mc2", "path").stdout.strip()
    assert Path(folder).is_relative_to(programs.parent)
    flags = ["--include_path", folder, "--metadata", "mc2_test_size=7"]
    assert run_task(programs, tmp_path / "empty", *flags)["mc2_test_size"] == 7
