"""One process of test_processes.py: runs lm-eval, over gloo if it has peers, and notes its work."""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from mc2_tasks.selection.engine import Engine
from mc2_tasks.selection.matchers import encoder, store
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature

SHARD_SIZE = 40  # more than the items have components, so a batch of this size is a shard
work = {"pool rows": 0, "selected": []}


class Rank(ScriptedModel):
    """lm-eval's Hugging Face backend splits work only across GPUs, so this one does it on a CPU."""

    device = "cpu"

    def all_gather(self, tensor):
        gathered = [torch.zeros_like(tensor) for _ in range(self.world_size)]
        dist.all_gather(gathered, tensor)
        return torch.stack(gathered)

    def gather_object(self, obj, dst=0):
        gathered = [None] * self.world_size if self.rank == dst else None
        dist.gather_object(obj, gathered, dst=dst)
        return gathered

    def barrier(self):
        dist.barrier()


def join(meeting, rank, world_size):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", meeting.as_uri(), rank=rank, world_size=world_size)


def encode(self, texts, real=encoder.Encoder.encode):
    work["pool rows"] += len(texts) * (len(texts) == SHARD_SIZE)
    return real(self, texts)


def select(self, inputs, *args, real=Engine.select, **kwargs):
    work["selected"] += inputs
    return real(self, inputs, *args, **kwargs)


if __name__ == "__main__":
    options, rank, world_size, meeting, output = sys.argv[1:]
    store.BLOCK_SIZE, encoder.Encoder.encode, Engine.select = SHARD_SIZE, encode, select
    model = Rank()
    model._rank, model._world_size = int(rank), int(world_size)
    if model.world_size > 1:
        join(Path(meeting), model.rank, model.world_size)
    if results := evaluate("mc2_custom", json.loads(options), model):
        facts = {"prompts": prompts, "signature": signature, "score": metric}
        work["results"] = {name: read(results, "mc2_custom") for name, read in facts.items()}
    Path(output).write_text(json.dumps(work))
    if model.world_size > 1:
        dist.destroy_process_group()
