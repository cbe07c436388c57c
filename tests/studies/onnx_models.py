"""Writes DistilBERT and ResNet-20 with random weights into a folder, for `./dev bench browser`."""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.padding = (outputs - inputs) // 2
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shortcut = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.padding, self.padding)) if self.padding else x
        return (self.layers(x) + shortcut).relu()


def main() -> None:
    folder, widths = Path(sys.argv[1]), [16] * 4 + [32] * 3 + [64] * 3
    folder.mkdir(parents=True, exist_ok=True)
    stem = [nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU()]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)]
    for name, model, example in [
        (
            "resnet20",
            nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head),
            torch.zeros(32, 3, 32, 32),
        ),
        (
            "distilbert",
            transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig()),
            torch.ones(4, 32, dtype=torch.int64),
        ),
    ]:
        torch.onnx.export(
            model.eval(), (example,), folder / f"{name}.onnx", external_data=False, verbose=False
        )


if __name__ == "__main__":
    main()
