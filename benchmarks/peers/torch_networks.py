"""The paper's networks in PyTorch. Variants: float32, bfloat16, and either with +compile."""

import functools

import numpy as np
import torch
from torch import nn

from benchmarks.peers.protocol import BATCH, FEATURES, SIDE, Predict, Work, serve


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.05)
    nn.init.zeros_(layer.bias)
    return layer


def _hidden(*widths: int) -> list[nn.Module]:
    pairs = zip((FEATURES, *widths), widths, strict=False)
    return [layer for pair in pairs for layer in (_linear(*pair), nn.ReLU(inplace=True))]


class ReluLSTM(nn.Module):
    """`nn.LSTM` offers only tanh. The inputs of all steps are projected in one product."""

    def __init__(self, width: int, last_only: bool) -> None:
        super().__init__()
        self.last_only = last_only
        self.inputs = _linear(width, 4 * width)
        self.recurrent = nn.Linear(width, 4 * width, bias=False)
        nn.init.orthogonal_(self.recurrent.weight)
        nn.init.ones_(self.inputs.bias[width : 2 * width])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs: list[torch.Tensor] = []
        c: torch.Tensor | float = 0.0
        for gates in self.inputs(x).unbind(1):
            if outputs:
                gates = gates + self.recurrent(outputs[-1])
            i, f, g, o = gates.chunk(4, -1)
            c = f.sigmoid() * c + i.sigmoid() * g.relu()
            outputs.append(o.sigmoid() * c.relu())
        return outputs[-1] if self.last_only else torch.stack(outputs, 1)


class ChannelsLast(nn.Module):
    """Views rows as images in the layout that PyTorch convolves fastest, without a copy."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.view(-1, SIDE // 4, SIDE // 4, 8).permute(0, 3, 1, 2)


def fcdnn() -> nn.Module:
    return nn.Sequential(*_hidden(*[1000] * 5), _linear(1000, SIDE * SIDE))


def cnn() -> nn.Module:
    return nn.Sequential(
        *_hidden(500, (SIDE // 4) ** 2 * 8),
        ChannelsLast(),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(8, 8, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(8, 1, 3, padding=1),
        nn.Flatten(),
    ).to(memory_format=torch.channels_last)


def lstm() -> nn.Module:
    recurrent = [ReluLSTM(575, last_only) for last_only in (False, True)]
    return nn.Sequential(*_hidden(575, 575, 575), *recurrent, _linear(575, SIDE * SIDE))


def set_up(
    network: str, variant: str, features: np.ndarray, images: np.ndarray
) -> tuple[Work, Predict, int]:
    torch.set_flush_denormal(True)  # As XLA and TensorFlow do.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = {"fcdnn": fcdnn, "cnn": cnn, "lstm": lstm}[network]().to(device)
    optimizer = torch.optim.Adam(model.parameters(), eps=1e-7, fused=True)
    x, y = torch.from_numpy(features).to(device), torch.from_numpy(images).to(device)
    forward = torch.compile(model) if "compile" in variant else model
    autocast = functools.partial(torch.autocast, device, torch.bfloat16, "bfloat16" in variant)

    def train() -> float:
        for chosen in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            with autocast():
                loss = nn.functional.mse_loss(forward(x[chosen]), y[chosen])
            loss.backward()
            optimizer.step()
        return loss.item()

    def predict(batch: int) -> None:
        with torch.no_grad(), autocast():  # One context, so that the weights are cast once.
            for block in x.split(batch):
                forward(block).float().cpu().numpy()

    return train, predict, sum(each.numel() for each in model.parameters())


if __name__ == "__main__":
    serve(set_up)
