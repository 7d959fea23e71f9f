"""`python -m fairseq_bart.engine.probe DEVICE`: one step of a fairseq layer, for doctor."""

import importlib
import sys

import numpy as np
import torch
from fairseq.data.data_utils import batch_by_size
from fairseq.models.transformer import TransformerConfig
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase


def step(name: str) -> float:
    # fairseq imports its compiled extensions only on first use.
    importlib.import_module("fairseq.data.token_block_utils_fast")
    batch = batch_by_size(np.arange(4), lambda _: 8, max_tokens=16)[0]
    config = TransformerConfig()
    config.encoder.embed_dim = config.encoder.ffn_embed_dim = 32
    layer = TransformerEncoderLayerBase(config).to(name)
    states = torch.randn(8, len(batch), 32, device=name)  # [tokens, batch, width]
    loss = (layer(states, None) - states).square().mean()
    loss.backward()
    size = sum(float(w.grad.abs().sum()) for w in layer.parameters() if w.grad is not None)
    if not 0 < size < float("inf"):
        raise ArithmeticError(f"the gradients on {name} add up to {size}")
    return float(loss.detach())


if __name__ == "__main__":
    print(f"loss {step(sys.argv[1] if len(sys.argv) > 1 else 'cpu'):.4f}")
