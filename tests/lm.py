"""Runs lm-eval itself, with a model whose replies the test decides."""

import functools
import json
import math
from unittest import mock

import lm_eval.models  # before a test registers a model, or lm-eval never registers its own
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager
from lm_eval.tasks._index import TaskIndex

from mc2_tasks.core.folders import task_configs_dir
from tests.support import metadata


class ScriptedModel(LM):
    tokenizer_name = "scripted"

    def __init__(self, reply=lambda doc: doc["target"], bits=lambda doc: 0):
        super().__init__()
        self.reply, self.bits = reply, bits
        self.requests = []

    def generate_until(self, requests):
        self.requests += requests
        return [self.reply(request.doc) for request in requests]

    def apply_chat_template(self, chat_history, add_generation_prompt=True):
        return json.dumps(chat_history)

    def chat_template(self, chat_template=False):
        return "json"

    def loglikelihood(self, requests):
        """The gold gets `bits(doc)` bits a byte, and is the greedy answer if that is under 0.5."""
        self.requests += requests
        rates = [(self.bits(one.doc), len(str(one.doc["target"]).encode())) for one in requests]
        return [(-rate * size * math.log(2), rate < 0.5) for rate, size in rates]

    def loglikelihood_rolling(self, requests):
        raise NotImplementedError


our_index = functools.cache(lambda build=TaskIndex.build: build([task_configs_dir()]))


def manager(options=None, folder=None, **model_args):
    """Our own tasks are indexed once, which saves each test about a second."""
    index = our_index() | TaskIndex.build([folder] if folder else [])
    with mock.patch.object(TaskIndex, "build", return_value=index):
        return TaskManager(metadata=model_args | metadata(options or {}))


def evaluate(tasks, options=None, model=None, folder=None, **flags):
    with mock.patch("lm_eval.evaluator.add_env_info"):  # it runs pip, which takes seconds
        return lm_eval.simple_evaluate(
            model=model or ScriptedModel(),
            tasks=tasks.split(","),
            task_manager=manager(options, folder, **flags.get("model_args", {})),
            **{"bootstrap_iters": 0, **flags},
        )


def prompts(results, task):
    return {sample["doc_id"]: sample["arguments"][0][0] for sample in results["samples"][task]}


def signature(results, task):
    return results["configs"][task]["metadata"]["mc2_signature"]


def metric(results, task, name="exact_match"):
    return results["results"][task][f"{name},canonical"]
