"""`python -m hf_trainer.probe DEVICE`: one step of an attention layer, which `padless doctor` runs.

It is plain torch: loading transformers' model classes would take most of doctor's time.
"""

import importlib
import sys

import torch
from torch.nn import functional


def step(name: str) -> float:
    # On import, it checks the versions of its own dependencies.
    importlib.import_module("transformers")
    if name.startswith("npu"):
        # Prebuilt operators, as in training. Otherwise each new shape is compiled.
        importlib.import_module("torch_npu").npu.set_compile_mode(jit_compile=False)
    layers = torch.nn.Sequential(
        torch.nn.Embedding(32, 32), torch.nn.LayerNorm(32), torch.nn.Linear(32, 32)
    ).to(name)
    ids = torch.tensor([[1, 5, 6, 2], [1, 7, 2, 0]], device=name)
    states = layers(ids)[:, None]  # [batch, heads, tokens, width]
    mask = (ids > 0)[:, None, None].repeat(1, 1, 4, 1)
    attended = functional.scaled_dot_product_attention(states, states, states, mask)
    loss = functional.cross_entropy(attended[:, 0, 0], ids[:, 1])
    loss.backward()
    size = sum(float(w.grad.abs().sum()) for w in layers.parameters() if w.grad is not None)
    if not 0 < size < float("inf"):
        raise ArithmeticError(f"the gradients on {name} add up to {size}")
    return float(loss.detach())


if __name__ == "__main__":
    print(f"loss {step(sys.argv[1] if len(sys.argv) > 1 else 'cpu'):.4f}")
