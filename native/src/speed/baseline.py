"""The PyTorch side of `driftwise speed`: python baseline.py cpu|cuda MODE,... FOLDER

It has PyTorch's best ordinary settings: channels-last, in-place ReLU, fused attention and Adam,
padding to the batch's longest, and gradients only for what adapts. It also reuses the scored pass
for the first step, as driftwise does.

The modes are float32, tf32, bf16, compiled and onnx. In bf16 the frozen matrices are stored so, and
autocast does the rest. Compiled is torch.compile, in bf16 where the device has that. Onnx exports
a frozen model to ONNX Runtime.
"""

import json
import re
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

DEVICE, MODES, FOLDER = sys.argv[1], sys.argv[2].split(","), Path(sys.argv[3])
WORKLOAD = json.loads((FOLDER / "workload.json").read_text())
SETTINGS, IS_FROZEN = WORKLOAD["settings"], WORKLOAD["method"] == "source"


class ImageModel:
    """A ResNet or a Wide ResNet, with BatchNorm on the batch's statistics unless it is frozen."""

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

    def matrices(self) -> list[torch.Tensor]:
        return [value for value in self.weights.values() if value.dim() == 4]

    def batch(self, rows: slice) -> tuple[torch.Tensor, ...]:
        return ((self.pixels[rows].to(DEVICE).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25,)

    def conv(self, x: torch.Tensor, name: str, stride: int = 1) -> torch.Tensor:
        kernel = self.weights[f"{name}.weight"]
        return F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)

    def norm(self, x: torch.Tensor, name: str) -> torch.Tensor:
        mean, variance = (
            self.weights[f"{name}.running_{part}"] if IS_FROZEN else None for part in ("mean", "var")
        )
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.batch_norm(x, mean, variance, scale, shift, not IS_FROZEN)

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

    def matrices(self) -> list[torch.Tensor]:
        layers = [layer for layer in self.model.distilbert.modules() if isinstance(layer, torch.nn.Linear)]
        return [value for layer in layers for value in layer.parameters()]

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

    def __init__(self, model: ImageModel | TextModel, is_bf16: bool, is_compiled: bool) -> None:
        self.head, self.is_bf16 = model.head, is_bf16
        dynamic = isinstance(model, TextModel)
        self.backbone: Callable = (
            torch.compile(model.encode, dynamic=dynamic) if is_compiled else model.encode
        )
        self.adapted = [] if IS_FROZEN else [value.requires_grad_() for value in model.parameters()]
        for value in model.matrices():
            if is_bf16 and not value.requires_grad:
                value.data = value.data.bfloat16()
        if self.adapted:
            self.optimizer = torch.optim.Adam(self.adapted, SETTINGS["lr"], fused=True)
        self.original = [value.detach().clone() for value in self.adapted if WORKLOAD["method"] == "staf"]
        self.memory = torch.empty(0, device=DEVICE)

    def encode(self, *batch: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, self.is_bf16):
            return self.backbone(*batch).float()

    def minimize(self, loss: torch.Tensor) -> None:
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    @torch.inference_mode()
    def source(self, batch: tuple[torch.Tensor, ...], labels: torch.Tensor) -> torch.Tensor:
        return self.head(self.encode(*batch)).softmax(1)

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
            for value, source in zip(self.adapted, self.original, strict=True):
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


class Frozen(torch.nn.Module):
    """A model as the ONNX exporter wants it."""

    def __init__(self, model: ImageModel | TextModel) -> None:
        super().__init__()
        self.model, self.layers = model, model.model if isinstance(model, TextModel) else None

    def forward(self, first: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
        return self.model.head(self.model.encode(first, *rest)).softmax(1)


def onnx_runtime(model: ImageModel | TextModel) -> Callable:
    import onnxruntime

    example, path = model.batch(slice(0, WORKLOAD["batch"])), FOLDER / "model.onnx"
    tokens = {1: torch.export.Dim.DYNAMIC}
    shapes = (tokens, (tokens,)) if isinstance(model, TextModel) else None
    torch.onnx.export(Frozen(model).eval(), example, path, dynamic_shapes=shapes, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [wanted.name for wanted in session.get_inputs()]

    def predict(batch: tuple[torch.Tensor, ...], labels: torch.Tensor) -> torch.Tensor:
        inputs = {name: part.contiguous().numpy() for name, part in zip(names, batch, strict=True)}
        return torch.from_numpy(session.run(None, inputs)[0])

    return predict


def has_bf16() -> bool:
    if DEVICE == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    processor = Path("/proc/cpuinfo")
    return processor.exists() and "bf16" in processor.read_text()


def trial(mode: str) -> dict:
    is_compiled = mode == "compiled"
    is_bf16 = mode == "bf16" or (is_compiled and has_bf16())
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = mode == "tf32"
    torch.backends.cudnn.benchmark = True
    inputs, size = WORKLOAD["inputs"], WORKLOAD["batch"]
    model = ImageModel(**inputs["images"]) if "images" in inputs else TextModel(**inputs["texts"])
    method = (
        onnx_runtime(model)
        if mode == "onnx"
        else getattr(Methods(model, is_bf16, is_compiled), WORKLOAD["method"])
    )
    labels, probabilities = torch.tensor(WORKLOAD["labels"], device=DEVICE), []

    def play(first_batch: int, end: int) -> float:
        started = time.perf_counter()
        for first in range(first_batch * size, end * size, size):
            rows = slice(first, first + size)
            probabilities.append(method(model.batch(rows), labels[rows]).cpu())
        return time.perf_counter() - started

    warm_up_seconds = play(0, WORKLOAD["warm_up"])
    seconds = play(WORKLOAD["warm_up"], len(labels) // size)
    status = Path("/proc/self/status")
    peak = int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else None
    # The peak of several modes, or of an export, would say nothing of this one.
    return {
        "mode": f"compiled {'bf16' if is_bf16 else 'float32'}" if is_compiled else mode,
        "seconds": seconds,
        "warm_up_seconds": warm_up_seconds,
        "peak_bytes": peak if len(MODES) == 1 and mode != "onnx" else None,
        "probabilities": probabilities[1].flatten().tolist(),
    }


def main() -> None:
    trials = []
    for mode in MODES:
        try:
            # Emulated bf16 is several times slower than float32.
            if mode != "bf16" or has_bf16():
                trials.append(trial(mode))
        except Exception:
            # These need a compiler or more packages, which many machines lack.
            if mode not in ("compiled", "onnx"):
                raise
            traceback.print_exc()
    print(json.dumps(trials))


main()
