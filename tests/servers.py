"""Loopback servers that refuse the requests which the real services' documentation rules out."""

import contextlib
import json
import re

from mc2_tasks.benchmarks import scan
from tests.support import serving

_SHARED = {"model", "temperature", "seed", "stop", "max_tokens"}
FIELDS = {
    "completions": {*_SHARED, "prompt", "echo", "logprobs"},
    "chat/completions": {*_SHARED, "messages", "max_completion_tokens"},
    "messages": {"model", "messages", "system", "max_tokens", "temperature", "stop_sequences"},
}


def refusal(endpoint, body, takes_system):
    roles = [message["role"] for message in body.get("messages", ())]
    stops = body.get("stop", body.get("stop_sequences", ["none given"]))
    prompt = body.get("prompt", "none wanted")
    is_reasoning = re.match(r"gpt-5|o\d", body["model"])
    faults = {
        "unknown field": body.keys() - FIELDS[endpoint],
        "bad prompt": not prompt or "role" in str(prompt)[:12],
        "bad stops": not 0 < len(stops) <= 4 or not all(map(str.strip, stops)),
        "no system role": "system" in roles and (endpoint == "messages" or not takes_system),
        "roles must alternate": not re.fullmatch("(s?u(au)*)?", "".join(r[0] for r in roles)),
        "max_tokens is required": endpoint == "messages" and "max_tokens" not in body,
        "unsupported parameter": is_reasoning and body.keys() & {"max_tokens", "stop"},
        "unsupported temperature": is_reasoning and body.get("temperature", 1) != 1,
    }
    return next((fault for fault, applies in faults.items() if applies), None)


def with_gold(reply, prompt):
    """`reply` with the gold of the prompt's SCAN command in place of @."""
    gold = scan.targets()[re.findall(r"Input: ([a-z ]*)", prompt)[-1]]
    return json.loads(json.dumps(reply).replace("@", gold))


@contextlib.contextmanager
def api(reply="@", tokenizer=None, logprobs=None, takes_system=True):
    """Yields the server's address, and the list of the requests that it has taken."""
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
        return request.reply(json.dumps(answer).encode())

    with serving(respond) as address:
        yield f"{address}/v1", bodies
