"""The first samples of each model's data, read without any of driftwise's code."""

import csv
import gzip
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch

FIXTURES = Path(__file__).parents[1] / "fixtures"
STARTER = Path(__file__).parents[2] / "native" / "starter"

# Texts, sentences, questions, or images as [count, channels, side, side] from 0 to 1.
Inputs: TypeAlias = list | torch.Tensor


def shared() -> Path | None:
    folder = os.environ.get("DRIFTWISE_DATA")
    return Path(folder) if folder else None


def first_samples(model: str, count: int) -> tuple[Inputs, torch.Tensor]:
    if model in ("toxicity", "tiny-distilbert"):
        with open(STARTER / "comments.csv", newline="") as file:
            rows = list(csv.DictReader(file))[:count]
        return [row["text"] for row in rows], torch.tensor([int(row["label"] == "toxic") for row in rows])
    if model == "tiny-colour":
        # Three clothes make one image's three channels.
        pixels = _idx("t10k-images-idx3-ubyte.gz", 16)[: count * 3 * 784].reshape(-1, 3, 28, 28)
        labels = _idx("t10k-labels-idx1-ubyte.gz", 8)
    elif model.startswith("cifar"):
        ten = model.startswith("cifar10-")
        name = "cifar10/cifar-10-batches-bin/test_batch.bin" if ten else "cifar100/cifar-100-binary/test.bin"
        records = np.fromfile(f"{shared()}/{name}", np.uint8).reshape(10_000, -1)
        pixels, labels = records[:, -3072:].reshape(-1, 3, 32, 32), records[:, -3073]
    else:
        pixels = _idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
        labels = _idx("t10k-labels-idx1-ubyte.gz", 8)
    return torch.tensor(pixels[:count]).float() / 255, torch.tensor(labels[:count]).long()


def _idx(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((STARTER / name).read_bytes()), np.uint8, offset=header)
