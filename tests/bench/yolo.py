"""A detector in the manner of YOLOv8n: split-and-join blocks, a feature pyramid, three heads."""

# mypy: disable-error-code="misc"

from typing import Any

import torch
from torch import nn

CLASSES = 80
BINS = 16  # Each side of a box is a distribution over this many distances.


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> Any:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


def _head(inputs: int, outputs: int) -> Any:
    last = nn.Conv2d(outputs, outputs, 1)
    return nn.Sequential(_conv(inputs, outputs, 3), _conv(outputs, outputs, 3), last)


class _Block(nn.Module):
    """Half the channels go through a chain of convolutions, and every stage of it is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.first, self.last = _conv(inputs, outputs), _conv((2 + depth) * half, outputs)
        self.chain = nn.ModuleList(
            nn.Sequential(_conv(half, half, 3), _conv(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Any) -> Any:
        parts = list(self.first(x).chunk(2, 1))
        for pair in self.chain:
            parts.append(parts[-1] + pair(parts[-1]) if self.residual else pair(parts[-1]))
        return self.last(torch.cat(parts, 1))


def _stage(width: int, depth: int) -> Any:
    return nn.Sequential(_conv(width // 2, width, 3, 2), _Block(width, width, depth, True))


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(_conv(3, 16, 3, 2), _stage(32, 1), _stage(64, 2))
        self.to_16 = _stage(128, 2)
        self.to_32 = nn.Sequential(_stage(256, 1), _conv(256, 128))
        self.pool, self.pooled = nn.MaxPool2d(5, 1, 2), _conv(512, 256)
        self.up, self.up_16, self.up_8 = nn.Upsample(None, 2), _Block(384, 128), _Block(192, 64)
        self.halve_8, self.down_16 = _conv(64, 64, 3, 2), _Block(192, 128)
        self.halve_16, self.down_32 = _conv(128, 128, 3, 2), _Block(384, 256)
        self.boxes = nn.ModuleList(_head(width, 4 * BINS) for width in (64, 128, 256))
        self.scores = nn.ModuleList(_head(width, CLASSES) for width in (64, 128, 256))

    def forward(self, image: Any) -> Any:
        x8 = self.to_8(image)
        x16 = self.to_16(x8)
        pools = [self.to_32(x16)]
        for _ in range(3):
            pools.append(self.pool(pools[-1]))
        x32 = self.pooled(torch.cat(pools, 1))
        x16 = self.up_16(torch.cat([self.up(x32), x16], 1))
        x8 = self.up_8(torch.cat([self.up(x16), x8], 1))
        x16 = self.down_16(torch.cat([self.halve_8(x8), x16], 1))
        x32 = self.down_32(torch.cat([self.halve_16(x16), x32], 1))

        boxes, scores = (
            torch.cat(
                [head(x).flatten(2) for head, x in zip(heads, (x8, x16, x32), strict=True)], 2
            )
            for heads in (self.boxes, self.scores)
        )
        odds = boxes.unflatten(1, (4, BINS)).softmax(2)
        return (odds * torch.arange(BINS)[:, None]).sum(2), scores.sigmoid()
