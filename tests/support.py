"""What many tests need: small data, a scripted model, and a loopback server."""

import contextlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from mc2_tasks.core.examples import Example, in_standard_order
from mc2_tasks.core.folders import data_dir
from mc2_tasks.data.benchmarks import scan

ROOT = Path(__file__).parent.parent
DATA = data_dir().resolve()  # read now, since each test gets an empty folder in its place
SMALL_LM = "distilbert/distilgpt2"
SMALL_CHAT_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKEN_MODEL = "FacebookAI/roberta-base"
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
REPLY_CASES = [
    json.loads(line)
    for path in sorted((ROOT / "tests/cases").glob("*.jsonl"))
    for line in path.read_text(encoding="utf-8").splitlines()
]
_SCAN = in_standard_order(Example(*pair) for pair in scan.targets().items())


def scan_rows(count):
    return _SCAN[:count]


def write_rows(path, rows):
    return write_jsonl(path, map(vars, rows))


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def metadata(options):
    return {f"mc2_{name}": value for name, value in options.items()}


def forbid(monkeypatch, target):
    """Fail the test if `target` is called."""

    def refuse(*_args, **_kwargs):
        raise AssertionError(f"{target} was called")

    monkeypatch.setattr(target, refuse)


@contextlib.contextmanager
def serving(respond):
    """The address of a server that answers each request by calling `respond(handler)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            respond(self)

        def do_HEAD(self):
            respond(self)

        def do_POST(self):
            respond(self)

        def reply(self, body, status=200, length=None, headers=()):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(length or len(body)))
            for name, value in dict(headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def needed(path, what):
    """Skip a test for lack of a file, except under CI=true, where that fails it."""
    if not path.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}: {path}")
    return path


def reference(name):
    """Other people's outputs to compare with, in `reference` beside the data folder."""
    return needed(DATA.parent / "reference" / name, "a published output (see CONTRIBUTING.md)")
