"""The `lm_eval` commands of docs/models.md, as arguments for `tests.lm.evaluate`."""

import argparse
import re
import shlex

from lm_eval._cli.run import Run

from tests.support import ROOT

PAGE = (ROOT / "docs/models.md").read_text(encoding="utf-8").replace("\\\n", "")
COMMANDS = re.findall(r"^lm_eval (.*)", PAGE, re.MULTILINE)
(MODELFILE,) = re.findall(r"```dockerfile\n(.*?)```", PAGE, re.DOTALL)


def arguments_of(command):
    """Parsed by lm-eval's own parser, less the tasks."""
    parser = argparse.ArgumentParser()
    Run.create(parser.add_subparsers())
    given = vars(parser.parse_args(["run", *shlex.split(command)]))
    names = ("model", "model_args", "gen_kwargs", "apply_chat_template", "fewshot_as_multiturn")
    flags = {name: given[name] for name in (*names, "use_cache") if given.get(name) is not None}
    options = {name.removeprefix("mc2_"): v for name, v in (given.get("metadata") or {}).items()}
    return {**flags, "options": options}
