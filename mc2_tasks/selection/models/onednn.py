"""Faster float32 layers for a helper model on a CPU. Other models in the process are untouched."""

import torch
from torch import nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D


class _OneDnnLinear(nn.Module):
    """Torch sends dense float32 products to MKL, which is slow on AMD processors."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.weight = weight.detach().contiguous().to_mkldnn()
        self.bias = None if bias is None else bias.detach().to_mkldnn()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(inputs.to_mkldnn(), self.weight, self.bias).to_dense()


def speed_up(model: nn.Module) -> None:
    """Swap layers for ones that compute the same thing, up to rounding."""
    weight = next(model.parameters())
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if not (has_onednn and weight.is_cpu and weight.dtype == torch.float32):
        return
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            model.set_submodule(name, _OneDnnLinear(layer.weight, layer.bias))
        elif type(layer) is Conv1D:
            model.set_submodule(name, _OneDnnLinear(layer.weight.T, layer.bias))
        elif type(layer) is NewGELUActivation:
            model.set_submodule(name, nn.GELU("tanh"))
