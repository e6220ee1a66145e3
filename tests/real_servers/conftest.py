"""Starts both servers with SmolLM2-135M-Instruct. They must be on the PATH."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import requests
from huggingface_hub import snapshot_download

from tests.recipes import MODELFILE, PAGE
from tests.support import SMALL_CHAT_LM


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


@contextlib.contextmanager
def running(command, health, log, env=None):
    with log.open("w") as output:
        server = subprocess.Popen(list(map(str, command)), env=env, stdout=output, stderr=output)
    try:
        for _ in range(600):
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(requests.ConnectionError):
                if requests.get(health, timeout=10).ok:
                    break
            time.sleep(0.1)
        yield
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """Its models: `chat` and `base` by the manual, `default` with a short context, `imported`."""
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    gguf = home / "model.gguf"
    weights = snapshot_download(
        SMALL_CHAT_LM, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="*/*"
    )
    shutil.copytree(weights, home / "weights", ignore=shutil.ignore_patterns("onnx", "runs"))
    env = {**os.environ, "HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    env |= {"OLLAMA_MODELS": str(home / "models"), "OLLAMA_MAX_LOADED_MODELS": "1"}
    assert "`TEMPLATE {{ .Prompt }}`" in PAGE
    modelfiles = {
        "converted": "FROM ./model.gguf\nPARAMETER num_thread 1\n",
        "default": "FROM converted\nPARAMETER num_ctx 512\n",
        "chat": MODELFILE.replace("MODEL", "converted"),
        "base": MODELFILE.replace("MODEL", "converted") + "TEMPLATE {{ .Prompt }}\n",
    }

    def create(name, modelfile):
        (home / "Modelfile").write_text(modelfile)
        subprocess.run(["ollama", "create", name], cwd=home, env=env, check=True)

    with running(["ollama", "serve"], f"http://{host}", home / "log", env):
        create("imported", "FROM ./weights\nPARAMETER num_thread 1\n")
        # The largest file that it wrote is the model in GGUF, with the wrong pre-tokenizer.
        imported = max((home / "models/blobs").iterdir(), key=lambda path: path.stat().st_size)
        mend = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", "--force"]
        subprocess.run([*mend, "--pre-tokenizer", "smollm", imported, gguf], check=True)
        for name, modelfile in modelfiles.items():
            create(name, modelfile)
        yield SimpleNamespace(host=host, gguf=gguf)


@pytest.fixture(scope="session")
def llama(ollama, tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
    command = ["llama-server", "--host", "127.0.0.1", "--port", port, "--offline", "--no-ui"]
    command += ["-t", 1, "-c", 1024, "-m", ollama.gguf]
    with running(command, f"http://127.0.0.1:{port}/health", log):
        yield SimpleNamespace(host=f"127.0.0.1:{port}")
