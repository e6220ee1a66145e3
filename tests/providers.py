"""A loopback server that answers in each provider's documented format, for `--model api`."""

import contextlib
import json
import re
from dataclasses import dataclass, field

from mc2_tasks.data.benchmarks import scan
from tests.support import serving


@dataclass
class Said:
    """What the model says, in no provider's format. In `text`, @ stands for the gold."""

    text: str = "@"
    thinking: str = ""
    ending: str = "stop"
    call: str = ""


@dataclass
class Failure:
    status: int  # 0 drops the connection
    body: dict = field(default_factory=lambda: {"error": {"message": "Try later."}})
    headers: dict = field(default_factory=dict)


def chat(said, model, tokens):
    message = {"role": "assistant", "content": said.text}
    message |= {"reasoning_content": said.thinking} if said.thinking else {}
    call = {"id": "c", "type": "function", "function": {"name": said.call, "arguments": "{}"}}
    message |= {"tool_calls": [call]} if said.call else {}
    usage = {"prompt_tokens": tokens, "completion_tokens": 30, "total_tokens": tokens + 30}
    usage["prompt_tokens_details"] = {"cached_tokens": 4}
    usage["completion_tokens_details"] = {"reasoning_tokens": 20 * bool(said.thinking)}
    choice = {"index": 0, "message": message, "finish_reason": said.ending}
    head = {"id": "i", "object": "chat.completion", "created": 1, "model": model}
    return head | {"choices": [choice], "usage": usage}


def mistral(said, model, tokens):
    answer = chat(Said(said.text, ending=said.ending), model, tokens)
    if said.thinking:
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": said.thinking}]}
        answer["choices"][0]["message"]["content"] = [thought, {"type": "text", "text": said.text}]
    return answer


def responses(said, model, tokens):
    summary = [{"type": "summary_text", "text": said.thinking}]
    text = {"type": "output_text", "text": said.text, "annotations": []}
    output = [{"type": "reasoning", "id": "r", "summary": summary}] * bool(said.thinking)
    output += [{"type": "message", "id": "m", "role": "assistant", "content": [text]}]
    usage = {"input_tokens": tokens, "output_tokens": 30, "total_tokens": tokens + 30}
    usage["input_tokens_details"] = {"cached_tokens": 4}
    usage["output_tokens_details"] = {"reasoning_tokens": 20 * bool(said.thinking)}
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    head = {"id": "i", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    return head | {"output": output, "usage": usage} | (cut if said.ending == "length" else {})


def messages(said, model, tokens):
    content = [{"type": "thinking", "thinking": said.thinking, "signature": "s"}]
    content = content * bool(said.thinking) + [{"type": "text", "text": said.text}]
    usage = {"input_tokens": tokens - 4, "cache_read_input_tokens": 4, "output_tokens": 30}
    reason = {"stop": "end_turn", "length": "max_tokens"}.get(said.ending, said.ending)
    head = {"id": "i", "type": "message", "role": "assistant", "model": model}
    return head | {"content": content, "stop_reason": reason, "usage": usage}


def gemini(said, model, tokens):
    parts = [{"text": said.thinking, "thought": True}] * bool(said.thinking) + [{"text": said.text}]
    reason = {"stop": "STOP", "length": "MAX_TOKENS"}[said.ending]
    thoughts = 20 * bool(said.thinking)
    usage = {"promptTokenCount": tokens, "cachedContentTokenCount": 4}
    usage |= {"candidatesTokenCount": 30 - thoughts, "thoughtsTokenCount": thoughts}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}


FORMATS = {
    "/mistral/": mistral,
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    ":generateContent": gemini,
}


def query_in(body):
    """The SCAN command that a request asks about. A probe has none, or has text after it."""
    turns = body.get("messages") or body.get("input") or body["contents"]
    return "".join(re.findall(r'Input: ([a-z ]+)\\nOutput:"', json.dumps(turns[-1])))


@contextlib.contextmanager
def provider(say=lambda body, nth: Said(), served_by=lambda: None, count=None):
    """Yields the address and each item's request. `say` gets one, and how often it came before."""
    items = []

    def respond(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        query = query_in(body)
        is_item = (
            query
            and 16 not in (body | body.get("generationConfig", {})).values()
            and query != "look twice and walk thrice"
        )
        said = Said("Once upon a time.")
        if is_item:
            items.append(body)
            said = say(body, sum(query_in(earlier) == query for earlier in items) - 1)
        if isinstance(said, Failure):
            if said.status:
                request.reply(json.dumps(said.body).encode(), said.status, headers=said.headers)
            return
        said.text = said.text.replace("@", scan.targets().get(query, ""))
        render = next(render for path, render in FORMATS.items() if path in request.path)
        model = served_by() or body.get("model") or re.findall("models/(.*):", request.path)[0]
        prompt = [body.get(name) for name in ("messages", "input", "contents", "system")]
        prompt += body.get("systemInstruction"), body.get("instructions")
        tokens = (count or int)(len(str(prompt).split()))
        request.reply(json.dumps(render(said, model, tokens)).encode())

    with serving(respond) as address:
        yield address, items
