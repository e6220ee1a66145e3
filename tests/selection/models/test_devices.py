"""GPUs are mocked here: these tests show the choice that is made, not that a GPU works."""

import pytest
import torch
from accelerate.state import PartialState

from mc2_tasks.selection.models.devices import find_device
from mc2_tasks.selection.models.model import HelperModel

BACKENDS = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)


@pytest.fixture
def four_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda gpu: gpu == 2)
    monkeypatch.setattr(PartialState, "_shared_state", {})


def test_auto_follows_the_evaluated_model_and_says_so(four_gpus, caplog):
    assert find_device("auto") == "cuda:2"
    assert "helper models run on cuda:2; mc2_device=cpu" in caplog.text


@pytest.mark.parametrize("device", ["cuda:3", "cpu"])
def test_auto_follows_accelerates_rank(device, four_gpus):
    PartialState._shared_state.update(num_processes=2, device=torch.device(device))
    assert find_device("auto") == device


@pytest.mark.parametrize(
    "switch_on",
    [
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    ],
)
def test_helpers_run_at_full_precision_and_leave_the_setting(switch_on):
    def settings():
        return [backend.fp32_precision for backend in BACKENDS]

    try:
        switch_on()
        before = settings()
        with HelperModel("ppl_model", "any", "cpu", "float32").running():
            assert settings() == ["ieee", "ieee"]
        assert settings() == before
        assert before[0] == "tf32"
    finally:
        torch.set_float32_matmul_precision("highest")
