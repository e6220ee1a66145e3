"""Requests a second of `--model api` and of lm-eval's chat backend, on a loopback server."""

import asyncio
import logging
import multiprocessing
import socket
import tempfile
import time
from pathlib import Path
from typing import Any

from aiohttp import web
from lm_eval.api.instance import Instance
from tabulate import tabulate

from mc2_tasks.core.errors import one_line
from mc2_tasks.harness.backends.api.model import Keeping
from mc2_tasks.harness.backends.flags import ModelFlags
from mc2_tasks.tasks.catalogue import Catalogue, load_plans

LATENCY, RATE_LIMIT, SECONDS = 0.2, 40, 12
DEFAULT_WORKERS = {"api": 32, "local-chat-completions": 1}
_ANSWER = {
    **{"id": "i", "object": "chat.completion", "created": 1, "model": "m"},
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": "JUMP"}, "finish_reason": "stop"}
    ],
}


def _serve(listener: socket.socket, rate: int | None) -> None:
    """Answer after `LATENCY`, or with a 429 if a bucket that holds a second's requests is empty."""
    allowance, counted_at = 0.0, time.monotonic()

    async def answer(request: web.Request) -> web.Response:
        nonlocal allowance, counted_at
        await request.read()
        if rate:
            now = time.monotonic()
            allowance, counted_at = min(rate, allowance + rate * (now - counted_at)), now
            if allowance < 1:
                return web.json_response(
                    {"error": "Slow down."}, status=429, headers={"Retry-After": "1"}
                )
            allowance -= 1
        await asyncio.sleep(LATENCY)
        return web.json_response(_ANSWER)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, sock=listener, print=None)


def _measure(backend: str, workers: int | None, rate: int | None, prompts: list[Any]) -> list[Any]:
    allowed = min((workers or DEFAULT_WORKERS[backend]) / LATENCY, rate or float("inf"))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        server = multiprocessing.get_context("fork").Process(target=_serve, args=(listener, rate))
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/chat/completions"
        given: dict[str, Any] = {"model": "m", "base_url": url}
        given |= {"num_concurrent": workers} if workers else {}
        model = ModelFlags(backend, given | ({"check": False} if backend == "api" else {})).load()
        model.keeping = Keeping(Path(folder))
        requests = [
            Instance(
                "generate_until",
                {},
                (model.apply_chat_template(messages), {"max_gen_toks": 64, "until": []}),
                0,
            )
            for messages in prompts[: 1 + int(SECONDS * allowed)]
        ]
        try:
            model.generate_until(requests[:1])  # imports, and the probe of which model it is
            started = time.monotonic()
            model.generate_until(requests[1:])
            speed = (len(requests) - 1) / (time.monotonic() - started)
            outcome = [f"{speed:.1f}", f"{speed / allowed:.0%}"]
        except Exception as error:  # lm-eval gives up with its HTTP client's error
            outcome = ["gave up", one_line(error)[:30]]
        finally:
            server.kill()
    return [backend, workers or "default", rate or "none", allowed, *outcome]


def run() -> None:
    logging.disable()
    (plan,) = load_plans(Catalogue({"test_size": 2000}), ["mc2_scan_add_jump_random"])
    prompts = [prompted.messages for prompted in plan.prompts(plan.items, chat=True)]
    rows = [
        _measure(backend, workers, rate, prompts)
        for rate in (None, RATE_LIMIT)
        for workers in (16, None)
        for backend in DEFAULT_WORKERS
    ]
    print(tabulate(rows, ["backend", "at once", "rate limit", "allowed", "a second", "share"]))
