"""The paper's networks in PyTorch on a GPU: eager, and with the whole step in a CUDA graph."""

import functools
from collections.abc import Callable

import torch
from torch import nn

from benchmarks.peers import torch_networks
from benchmarks.peers.protocol import BATCH, FEATURES, SIDE, WINDOW


def trainer(network: str, dtype: str, graphed: bool, steps: int) -> Callable[[], float]:
    """A function that takes so many steps, on shuffled batches that are already on the GPU.

    `dtype` is "tf32" or "bfloat16".
    """
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    model = getattr(torch_networks, network)().cuda()
    optimizer = torch.optim.Adam(model.parameters(), eps=1e-7, fused=True, capturable=graphed)
    window = (WINDOW, FEATURES) if network == "lstm" else (FEATURES,)
    features = torch.randn(steps * BATCH, *window, device="cuda")
    images = torch.rand(steps * BATCH, SIDE * SIDE, device="cuda")
    chosen = torch.arange(BATCH, device="cuda")
    autocast = functools.partial(
        torch.autocast, "cuda", torch.bfloat16, enabled=dtype == "bfloat16", cache_enabled=False
    )

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with autocast():
            loss = nn.functional.mse_loss(model(features[chosen]), images[chosen])
        loss.backward()
        optimizer.step()
        return loss.detach()

    take_step = _captured(step) if graphed else step

    def train() -> float:
        for batch in torch.randperm(len(features), device="cuda").split(BATCH):
            chosen.copy_(batch)
            loss = take_step()
        return loss.item()

    return train


def _captured(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    stream = torch.cuda.Stream()  # Capture needs a few steps on a side stream first.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return loss

    return replay
