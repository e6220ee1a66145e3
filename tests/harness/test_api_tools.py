"""`--model api` sends an item's tools as tools, in each provider's format, and scores its calls."""

import json
import re
from pathlib import Path

import pytest

from mc2_tasks.cli import main
from tests.data.test_applications import chat, files
from tests.harness.test_api_backend import HOSTED, here  # noqa: F401
from tests.providers import FORMATS, Said
from tests.support import read_jsonl, serving

pytestmark = pytest.mark.slow


def with_call(answer, arguments):
    """Put a call of `lock` into an answer of any provider's."""
    text, named = json.dumps(arguments), {"name": "lock"}
    if "choices" in answer:
        call = {"id": "c", "type": "function", "function": named | {"arguments": text}}
        answer["choices"][0]["message"]["tool_calls"] = [call]
    elif "output" in answer:
        answer["output"].append(
            named | {"type": "function_call", "call_id": "c", "arguments": text}
        )
    elif "content" in answer:
        answer["content"].append(named | {"type": "tool_use", "id": "c", "input": arguments})
    else:
        call = {"functionCall": named | {"args": arguments}}
        answer["candidates"][0]["content"]["parts"].append(call)
    return answer


def run(model, *metadata, shows_tools=True):
    """Give the exit code and each item's request. The model always locks door 0."""
    sent = []

    def respond(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        render = next(render for path, render in FORMATS.items() if path in request.path)
        seen = body if shows_tools else body | {"tools": None}
        size = len(f"{body.get('messages')} {body.get('system')} {seen.get('tools')}".split()) + 4
        answer = render(Said("<think>Hm.</think>On it."), "m", size)
        if len(re.findall("Input: Lock", str(body))) == 3 and "16," not in f"{body.values()},":
            sent.append(body)
            answer = with_call(answer, {"door": 0}) if "tools" in body else answer
        request.reply(json.dumps(answer).encode())

    options = [f"mc2_{name}={file}" for name, file in files(list(map(chat, range(6))), 2).items()]
    with serving(respond) as address:
        arguments = f"model={model},base_url={address}{HOSTED.get(model, '/v1')},retry_for=1"
        flags = [
            "--model",
            "api",
            "--model_args",
            arguments,
            "--output_path",
            "out",
            "--log_samples",
        ]
        task = ["--tasks", "mc2_custom_random", "--metadata", *options, "mc2_k=2", *metadata]
        return main(["run", *task, *flags]), sent


@pytest.mark.parametrize("model", [*HOSTED, "m"])
def test_tools_and_demonstrations_are_native_and_the_calls_are_scored(model):
    code, sent = run(model)
    assert code == 0
    for body in sent[-2:]:
        tools, rest = json.dumps(body.pop("tools")), json.dumps(body)
        assert "Locks a door." in tools
        assert "Locks a door." not in rest
        assert len(re.findall('"name": "lock"', rest)) >= 2
        assert rest.count("Done.") == 2
    samples = read_jsonl(next(Path("out").glob("*/samples_*")))
    right = {sample["doc"]["input"]: sample["exact_match"] for sample in samples}
    assert right == {"Lock door 0.": 1, "Lock door 1.": 0}
    results = next(Path("out").glob("*/results_*")).read_text()
    assert "native_tools:true" in results
    assert "Locks a door." not in results


def test_a_server_that_drops_tools_is_refused_until_they_are_text(capsys):
    assert run("m", shows_tools=False)[0] != 0
    assert "does not show them to the model" in capsys.readouterr().err
    code, sent = run("m", "mc2_native_tools=false", shows_tools=False)
    assert code == 0
    assert "tools" not in sent[-1]
    assert "Locks a door." in sent[-1]["messages"][0]["content"]
