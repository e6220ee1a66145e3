"""One process of test_compare.py's run on two ranks."""

import os
import sys
from pathlib import Path
from unittest import mock

import torch.distributed as dist
from lm_eval.api.registry import register_model

from mc2_tasks.cli import main
from tests.harness.rank import Rank, join


@register_model("rank")
class Counting(Rank):
    def __init__(self, **_arguments):
        super().__init__()
        self._rank, self._world_size = dist.get_rank(), dist.get_world_size()

    def generate_until(self, requests):
        with Path(f"asked{self.rank}").open("a") as file:
            file.writelines(f"{request.doc['id']}\n" for request in requests if "id" in request.doc)
        return [request.doc["target"] or "Once." for request in requests]


if __name__ == "__main__":
    join(Path("meeting").resolve(), int(os.environ["RANK"]), 2)
    with mock.patch("lm_eval.evaluator.add_env_info"):
        sys.exit(main(sys.argv[1:]))
