"""Loopback servers that refuse the requests which the real services' documentation rules out."""

import contextlib
import json
import re

from mc2_tasks.data.benchmarks import scan
from tests.support import serving

_SHARED = {"model", "temperature", "stop", "max_tokens", "top_p"}
_CHAT = {*_SHARED, "messages", "stream"}
FIELDS = {
    "completions": {*_SHARED, "seed", "prompt", "echo", "logprobs"},
    "chat/completions": {*_CHAT, "seed", "max_completion_tokens", "logprobs", "top_logprobs"},
    "messages": {"model", "messages", "system", "max_tokens", "temperature", "stop_sequences"},
}


def refusal(endpoint, body, takes_system):
    messages = body.get("messages", ())
    roles = [message["role"] for message in messages]
    stops = body.get("stop", body.get("stop_sequences", ["none given"]))
    prompt = body.get("prompt", "none wanted")
    is_reasoning = re.match(r"gpt-5|o\d", body["model"])
    faults = {
        f"unknown field {body.keys() - FIELDS[endpoint]}": body.keys() - FIELDS[endpoint],
        "bad prompt": not prompt or "role" in str(prompt)[:12],
        "bad message": any(
            one.keys() != {"role", "content"} or not one["content"] for one in messages
        ),
        "bad stops": not 0 < len(stops) <= 4 or not all(map(str.strip, stops)),
        "bad seed": not isinstance(body.get("seed") or 0, int),
        "bad temperature": not 0
        <= body.get("temperature", 1)
        <= (1 if endpoint == "messages" else 2),
        "two limits": body.keys() >= {"max_tokens", "max_completion_tokens"},
        "no system role": "system" in roles and (endpoint == "messages" or not takes_system),
        "roles must alternate": not re.fullmatch("(s?u(au)*)?", "".join(r[0] for r in roles)),
        "max_tokens is required": endpoint == "messages" and "max_tokens" not in body,
        "unsupported parameter max_tokens": is_reasoning
        and body.keys() & {"max_tokens", "stop", "logprobs"},
        "unsupported temperature": is_reasoning and body.get("temperature", 1) != 1,
    }
    return next((fault for fault, applies in faults.items() if applies), None)


def with_gold(reply, prompt):
    """`reply` with the gold of the prompt's SCAN command in place of @."""
    gold = scan.targets().get("".join(re.findall(r"Input: ([a-z ]*)", prompt)[-1:]), "")
    return json.loads(json.dumps(reply).replace("@", gold))


@contextlib.contextmanager
def api(reply="@", tokenizer=None, logprobs=None, takes_system=True, amend=None):
    """Yields the server's address, and the requests that it took. `amend` edits each answer."""
    bodies = []

    def respond(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        endpoint = request.path.removeprefix("/v1/")
        if fault := refusal(endpoint, body, takes_system):
            return request.reply(json.dumps({"error": fault}).encode(), 400)
        bodies.append(body)
        if body.get("echo"):
            choices = [{"index": 0, "logprobs": logprobs(body["prompt"][0])}]
            return request.reply(json.dumps({"choices": choices}).encode())
        prompt = body.get("prompt") or str(body["messages"][-1]["content"])
        text = with_gold(reply, prompt if isinstance(prompt, str) else tokenizer.decode(prompt[0]))
        for stop in body.get("stop", ()) if isinstance(text, str) else ():
            text = text.partition(stop)[0]
        choice = {"index": 0, "text": text, "message": {"role": "assistant", "content": text}}
        answer = {"choices": [choice], "content": [{"type": "text", "text": text}]}
        status = amend(body, answer) if amend else None
        return request.reply(json.dumps(answer).encode(), status or 200)

    with serving(respond) as address:
        yield f"{address}/v1", bodies
