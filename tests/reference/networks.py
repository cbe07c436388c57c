"""The CIFAR ResNet in plain PyTorch, and `transformers`' own DistilBERT under a LoRA adapter."""

import json
from pathlib import Path
from typing import Protocol

import torch
import torch.nn.functional as F
import transformers
from safetensors import safe_open
from safetensors.torch import load_file

from .chacha import Draws
from .data import FIXTURES, STARTER, Inputs, shared

LORA_SCALE = 2.0


class Network(Protocol):
    # Under the engine's names, in the engine's order, without BatchNorm's statistics.
    weights: dict[str, torch.Tensor]

    def encode(self, inputs: Inputs, stored_share: float) -> torch.Tensor: ...

    def head(self, features: torch.Tensor) -> torch.Tensor: ...


def _place_in_forward_pass(name: str) -> tuple[int, list[str], int, bool]:
    layers = ["conv1", "bn1", "conv2", "bn2", "downsample.0", "downsample.1", "linear", "fc"]
    layer = next(place for place, layer in enumerate(layers) if f"{layer}." in name)
    block = name.split(".")[:2] if name.startswith("layer") else []
    return layer // 6, block, layer, name.endswith("bias")


class ResNet:
    def __init__(self, path: Path, mean: list[float], deviation: list[float]) -> None:
        self.tensors = load_file(path)
        self.mean, self.deviation = torch.tensor(mean)[:, None, None], torch.tensor(deviation)[:, None, None]
        self.blocks = sorted({".".join(name.split(".")[:2]) for name in self.tensors if "layer" in name})
        self.last = "fc" if "fc.weight" in self.tensors else "linear"
        order = sorted(self.tensors, key=_place_in_forward_pass)
        self.weights = {name: self.tensors[name] for name in order if name.endswith(("weight", "bias"))}

    def encode(
        self,
        inputs: Inputs,
        stored_share: float,
        momentum: float = 0.0,
        dropout: tuple[float, Draws] | None = None,
    ) -> torch.Tensor:
        def conv_norm(x: torch.Tensor, conv: str, norm: str, stride: int) -> torch.Tensor:
            kernel = self.tensors[f"{conv}.weight"]
            x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
            return self.normalise(x, norm, stored_share, momentum)

        x = conv_norm((inputs - self.mean) / self.deviation, "conv1", "bn1", 1).relu()
        for block, following in zip(self.blocks, [*self.blocks[1:], "end.0"], strict=True):
            stride = 2 if block in ("layer2.0", "layer3.0", "layer4.0") else 1
            y = conv_norm(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
            y = conv_norm(y, f"{block}.conv2", f"{block}.bn2", 1)
            if f"{block}.downsample.0.weight" in self.tensors:
                x = conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            elif stride == 2:
                x = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, y.shape[1] // 4, y.shape[1] // 4))
            x = (x + y).relu()
            if dropout and following.endswith(".0"):
                x = x * torch.tensor(dropout[1].dropout_mask(dropout[0], x.shape))
        return x.mean((2, 3))

    def normalise(self, x: torch.Tensor, norm: str, share: float, momentum: float) -> torch.Tensor:
        parts = ("weight", "bias", "running_mean", "running_var")
        scale, shift, mean, variance = (self.tensors[f"{norm}.{part}"] for part in parts)
        if share == 0:
            running = (mean, variance) if momentum else (None, None)
            return F.batch_norm(x, *running, scale, shift, training=True, momentum=momentum)
        mean = share * mean + (1 - share) * x.mean((0, 2, 3))
        variance = share * variance + (1 - share) * x.var((0, 2, 3), unbiased=False)
        # With a momentum, the blend becomes the running statistics.
        if momentum:
            self.tensors[f"{norm}.running_mean"] = mean.detach()
            self.tensors[f"{norm}.running_var"] = variance.detach()
        x = (x - mean[:, None, None]) / (variance[:, None, None] + 1e-5).sqrt()
        return x * scale[:, None, None] + shift[:, None, None]

    def head(self, features: torch.Tensor) -> torch.Tensor:
        return F.linear(features, self.tensors[f"{self.last}.weight"], self.tensors[f"{self.last}.bias"])


class DistilBert:
    def __init__(self, base: str, adapter_path: Path) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        self.model = transformers.DistilBertForSequenceClassification.from_pretrained(base).eval()
        self.model.requires_grad_(False)
        self.max_tokens = _card(adapter_path)["max_tokens"]
        self.weights = {
            name.removeprefix("distilbert."): value for name, value in self.model.named_parameters()
        }
        for name, value in load_file(adapter_path).items():
            if "lora" in name:
                self.weights[name] = value
            else:
                self.weights[name].copy_(value)
            if name.endswith(".lora_A.weight"):
                self.add_low_rank(name.removesuffix(".lora_A.weight"))

    def add_low_rank(self, layer: str) -> None:
        def hook(_: torch.nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            change = self.weights[f"{layer}.lora_B.weight"] @ self.weights[f"{layer}.lora_A.weight"]
            return output + LORA_SCALE * F.linear(inputs[0], change)

        self.model.distilbert.get_submodule(layer).register_forward_hook(hook)

    def encode(self, inputs: Inputs, stored_share: float) -> torch.Tensor:
        batch = self.tokenizer(
            inputs, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt"
        )
        return self.model.distilbert(batch["input_ids"], batch["attention_mask"]).last_hidden_state[:, 0]

    def head(self, features: torch.Tensor) -> torch.Tensor:
        return self.model.classifier(self.model.pre_classifier(features).relu())


def output_layer(network: Network, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Gives the output layer's input for these features, its matrix and its bias."""
    if isinstance(network, DistilBert):
        model = network.model
        return model.pre_classifier(features).relu(), model.classifier.weight, model.classifier.bias
    assert isinstance(network, ResNet)
    return features, network.tensors[f"{network.last}.weight"], network.tensors[f"{network.last}.bias"]


def load_network(name: str) -> Network:
    if name == "toxicity":
        return DistilBert("distilbert/distilbert-base-uncased", STARTER / "toxicity.safetensors")
    if name == "tiny-distilbert":
        return DistilBert(str(FIXTURES / name), FIXTURES / "tiny-adapter.safetensors")
    published = Path(f"{shared()}/models/{name}/model.safetensors")
    if name == "cifar10-resnet20":
        return ResNet(published, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    if name == "cifar100-resnet56":
        return ResNet(published, [0.5070, 0.4865, 0.4409], [0.2673, 0.2564, 0.2761])
    path = STARTER / "resnet.safetensors" if name == "starter-resnet" else FIXTURES / f"{name}.safetensors"
    return ResNet(path, _card(path)["mean"], _card(path)["deviation"])


def _card(path: Path) -> dict:
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["driftwise"])
