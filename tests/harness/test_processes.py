"""Several processes at once: on one cold cache, and as ranks of one run."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, SMALL_ENCODER, SMALL_LM

pytestmark = pytest.mark.slow


def test_three_processes_agree_with_one_and_share_the_encoding(own_data, tmp_path):
    helpers = {"matcher": "vector", "ppl_model": SMALL_LM, "embedding_model": SMALL_ENCODER}
    options = json.dumps(own_data | helpers | {"test_size": 3})

    def start(name, cache, rank=0, world_size=1):
        arguments = [options, rank, world_size, tmp_path / "meeting", tmp_path / name]
        command = [sys.executable, "-m", "tests.harness.rank", *map(str, arguments)]
        env = {**os.environ, "MC2_CACHE_DIR": str(tmp_path / cache), "OMP_NUM_THREADS": "1"}
        return name, subprocess.Popen(command, env=env, cwd=ROOT)

    # Three share one cold cache; two of them are the ranks of one run. A fourth has its own.
    started = [start("first", "shared"), start("alone", "own")]
    started += [start(f"rank{rank}", "shared", rank, 2) for rank in (0, 1)]
    try:
        assert [process.wait(500) for _, process in started] == [0] * 4
    finally:
        for _, process in started:
            process.kill()
    did = {name: json.loads((tmp_path / name).read_text()) for name, _ in started}

    alone = did.pop("alone")
    assert len(alone["results"]["prompts"]) == 3
    for name in ("first", "rank0"):
        assert did[name]["results"] == alone["results"]
    assert sum(work["pool rows"] for work in did.values()) == alone["pool rows"] == 120
    items = alone["selected"]
    assert (did["rank0"]["selected"], did["rank1"]["selected"]) == (items[0::2], items[1::2])
