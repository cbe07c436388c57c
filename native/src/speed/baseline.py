"""The PyTorch side of `driftwise speed`: python baseline.py cpu|cuda eager|compile FOLDER

It has PyTorch's best ordinary settings: channels-last, in-place ReLU, fused attention and Adam,
padding to the batch's longest, and gradients only for what adapts. It also reuses the scored pass
for the first step, as driftwise does.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

DEVICE, MODE, FOLDER = sys.argv[1], sys.argv[2], Path(sys.argv[3])
WORKLOAD = json.loads((FOLDER / "workload.json").read_text())
SETTINGS = WORKLOAD["settings"]


class ImageModel:
    """A ResNet or a Wide ResNet, with BatchNorm on the batch's statistics."""

    def __init__(self, side: int) -> None:
        self.weights = load_file(FOLDER / "model.safetensors", DEVICE)
        for name, value in self.weights.items():
            self.weights[name] = value.to(memory_format=torch.channels_last) if value.dim() == 4 else value
        self.norms = [
            value
            for name, value in self.weights.items()
            if re.search(r"(bn\d|downsample\.1)\.(weight|bias)", name)
        ]
        self.blocks = sorted({name.split(".conv")[0] for name in self.weights if ".conv1" in name})
        self.pixels = torch.frombuffer(bytearray((FOLDER / "pixels").read_bytes()), dtype=torch.uint8).view(
            -1, side, side, 3
        )
        self.is_wide, self.is_large = self.blocks[0].startswith("block"), side > 32

    def parameters(self) -> list[torch.Tensor]:
        return self.norms

    def batch(self, rows: slice) -> tuple[torch.Tensor, ...]:
        return ((self.pixels[rows].to(DEVICE).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25,)

    def conv(self, x: torch.Tensor, name: str, stride: int = 1) -> torch.Tensor:
        kernel = self.weights[f"{name}.weight"]
        return F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)

    def norm(self, x: torch.Tensor, name: str) -> torch.Tensor:
        return F.batch_norm(x, None, None, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], True)

    def wide_block(self, x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        active = self.norm(x, f"{name}.bn1").relu_()
        y = self.conv(
            self.norm(self.conv(active, f"{name}.conv1", stride), f"{name}.bn2").relu_(), f"{name}.conv2"
        )
        return y.add_(self.conv(active, f"{name}.convShortcut", stride) if name.endswith(".0") else x)

    def block(self, x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        y = x
        for layer, step in enumerate([1, stride, 1] if self.is_large else [stride, 1], 1):
            y = self.norm(
                self.conv(y.relu_() if layer > 1 else y, f"{name}.conv{layer}", step), f"{name}.bn{layer}"
            )
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.norm(self.conv(x, f"{name}.downsample.0", stride), f"{name}.downsample.1")
        elif stride > 1:
            x = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, y.shape[1] // 4, y.shape[1] // 4))
        return y.add_(x).relu_()

    def encode(self, x: torch.Tensor) -> torch.Tensor:
        x = self.conv(x, "conv1", 2 if self.is_large else 1)
        x = x if self.is_wide else self.norm(x, "bn1").relu_()
        x = F.max_pool2d(x, 3, 2, 1) if self.is_large else x
        for place, name in enumerate(self.blocks):
            x = (self.wide_block if self.is_wide else self.block)(
                x, name, 2 if place and name.endswith(".0") else 1
            )
        return (self.norm(x, "bn1").relu_() if self.is_wide else x).mean((2, 3))

    def head(self, features: torch.Tensor) -> torch.Tensor:
        name = "fc" if "fc.weight" in self.weights else "linear"
        return F.linear(features, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])


class TextModel:
    """`transformers`' DistilBERT, with dropout off."""

    def __init__(self, texts: list[str], config: dict, tokenizer: str) -> None:
        import tokenizers
        import transformers

        (FOLDER / "config.json").write_text(json.dumps(config))
        load = transformers.DistilBertForSequenceClassification.from_pretrained
        self.model = load(FOLDER, attn_implementation="sdpa").to(DEVICE).eval().requires_grad_(False)
        self.texts, self.tokenizer = texts, tokenizers.Tokenizer.from_str(tokenizer)
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(512)

    def parameters(self) -> list[torch.Tensor]:
        named = self.model.named_parameters()
        return [value for name, value in named if SETTINGS["params"] == "all" or "norm" in name.lower()]

    def batch(self, rows: slice) -> tuple[torch.Tensor, ...]:
        encoded = self.tokenizer.encode_batch(self.texts[rows])
        return tuple(
            torch.tensor([getattr(one, part) for one in encoded], device=DEVICE)
            for part in ("ids", "attention_mask")
        )

    def encode(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model.distilbert(ids, mask).last_hidden_state[:, 0]

    def head(self, features: torch.Tensor) -> torch.Tensor:
        return self.model.classifier(self.model.pre_classifier(features).relu())


def divergence(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    p, q = first.log_softmax(-1), second.log_softmax(-1)
    return ((p.exp() - q.exp()) * (p - q)).sum(-1).mean() / 2


class Methods:
    """Each method learns from a batch and returns its scored probabilities."""

    def __init__(self, model: ImageModel | TextModel) -> None:
        self.head = model.head
        dynamic = isinstance(model, TextModel)
        self.encode: Callable = (
            torch.compile(model.encode, dynamic=dynamic) if MODE == "compile" else model.encode
        )
        self.adapted = [value.requires_grad_() for value in model.parameters()]
        self.optimizer = torch.optim.Adam(self.adapted, SETTINGS["lr"], fused=True)
        self.source = [value.detach().clone() for value in self.adapted if WORKLOAD["method"] == "staf"]
        self.memory = torch.empty(0, device=DEVICE)

    def minimize(self, loss: torch.Tensor) -> None:
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def tent(self, batch: tuple[torch.Tensor, ...], labels: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.encode(*batch))
        self.minimize(-(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean())
        return logits.detach().softmax(1)

    def uitta(self, batch: tuple[torch.Tensor, ...], labels: torch.Tensor) -> torch.Tensor:
        first = self.head(self.encode(*batch))
        targets = torch.where((first.topk(SETTINGS["k"]).indices == labels[:, None]).any(1), labels, -1)
        for step in range(SETTINGS["steps"]):
            self.minimize(
                F.cross_entropy(self.head(self.encode(*batch)) if step else first, targets, ignore_index=-1)
            )
        return first.detach().softmax(1)

    def staf(self, batch: tuple[torch.Tensor, ...], labels: torch.Tensor) -> torch.Tensor:
        features = self.encode(*batch)
        views = torch.stack([F.dropout(features, 0.1 * view) for view in range(1, SETTINGS["views"] + 1)])
        before = self.head(features)
        self.minimize(divergence(before, self.head(views)))
        with torch.no_grad():
            features = self.encode(*batch)
            after, current = self.head(features), [value.clone() for value in self.adapted]
            for value, source in zip(self.adapted, self.source, strict=True):
                value.copy_(source)
            anchor_features = self.encode(*batch)
            own, anchor = after.softmax(1), self.head(anchor_features).softmax(1)
            rate = SETTINGS["rho"] * divergence(before, after).exp()
            for value, adapted in zip(self.adapted, current, strict=True):
                value.copy_(torch.where(torch.rand_like(value) < rate, value, adapted))

            is_surer, classes = (own.amax(1) >= anchor.amax(1))[:, None], own.shape[1]
            pairs = torch.where(
                is_surer, torch.cat([features, own], 1), torch.cat([anchor_features, anchor], 1)
            )
            self.memory = torch.cat([self.memory, pairs])[-SETTINGS["memory"] * classes :]
            cosines, places = (F.normalize(features) @ F.normalize(self.memory[:, :-classes]).T).topk(
                SETTINGS["k"]
            )
            return (own + (cosines.softmax(1)[..., None] * self.memory[places][..., -classes:]).sum(1)) / 2


def main() -> None:
    # Float32 throughout, as in driftwise.
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    inputs, size = WORKLOAD["inputs"], WORKLOAD["batch"]
    model = ImageModel(**inputs["images"]) if "images" in inputs else TextModel(**inputs["texts"])
    method, labels = (
        getattr(Methods(model), WORKLOAD["method"]),
        torch.tensor(WORKLOAD["labels"], device=DEVICE),
    )

    def step(first: int) -> list[float]:
        rows = slice(first, first + size)
        return method(model.batch(rows), labels[rows]).flatten().tolist()

    step(0)
    started = time.perf_counter()
    probabilities = [step(first) for first in range(size, len(labels), size)]
    seconds = time.perf_counter() - started
    status = Path("/proc/self/status")
    peak = int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else None
    print(json.dumps({"seconds": seconds, "peak_bytes": peak, "probabilities": probabilities[0]}))


main()
