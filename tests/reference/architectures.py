"""Every image architecture with random weights, saved as its publisher saves it, beside its logits.

The narrow ones are kept in `tests/fixtures`. `./dev test --full` also makes them at their published sizes.
"""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision
import transformers
from safetensors.torch import save_file
from torch import nn

IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def _conv(inputs: int, outputs: int, side: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)


def _named(**parts: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(parts))


def _pool() -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _stages(
    block: Callable[[int, int, int], nn.Module], widths: list[int], depth: int
) -> list[nn.Sequential]:
    return [
        nn.Sequential(
            block(inputs, width, min(stage + 1, 2)), *[block(width, width, 1) for _ in range(depth - 1)]
        )
        for stage, (inputs, width) in enumerate(zip(widths, widths[1:], strict=False))
    ]


class WideBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), _conv(inputs, width, 3, stride)
        self.bn2, self.conv2 = nn.BatchNorm2d(width), _conv(width, width, 3)
        self.convShortcut = _conv(inputs, width, 1, stride) if inputs != width else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        active = self.bn1(x).relu()
        shortcut = self.convShortcut(active) if self.convShortcut else x
        return self.conv2(self.bn2(self.conv1(active)).relu()) + shortcut


class NextBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        inner = width // 2
        self.conv_reduce, self.bn_reduce = _conv(inputs, inner, 1), nn.BatchNorm2d(inner)
        self.conv_conv, self.bn = _conv(inner, inner, 3, stride, groups=4), nn.BatchNorm2d(inner)
        self.conv_expand, self.bn_expand = _conv(inner, width, 1), nn.BatchNorm2d(width)
        projection = [_conv(inputs, width, 1, stride), nn.BatchNorm2d(width)]
        self.downsample = nn.Sequential(*projection if inputs != width else [])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn(self.conv_conv(self.bn_reduce(self.conv_reduce(x)).relu())).relu()
        return (self.bn_expand(self.conv_expand(y)) + self.downsample(x)).relu()


class PlainBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _conv(width, width, 3), nn.BatchNorm2d(width)
        self.stride, self.padding = stride, (width - inputs) // 2

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shortcut = F.pad(x[:, :, :: self.stride, :: self.stride], (0, 0, 0, 0, self.padding, self.padding))
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + shortcut).relu()


def wide(widths: list[int], depth: int) -> nn.Module:
    blocks = {
        f"block{place}": _named(layer=stage)
        for place, stage in enumerate(_stages(WideBlock, widths, depth), 1)
    }
    ending = {
        "bn1": nn.BatchNorm2d(widths[-1]),
        "relu": nn.ReLU(),
        "pool": _pool(),
        "fc": nn.Linear(widths[-1], 10),
    }
    return _named(conv1=_conv(3, widths[0], 3), **blocks, **ending)


def resnext(widths: list[int], depth: int) -> nn.Module:
    stages = {f"stage_{place}": stage for place, stage in enumerate(_stages(NextBlock, widths, depth), 1)}
    stem = {"conv_1_3x3": _conv(3, widths[0], 3), "bn_1": nn.BatchNorm2d(widths[0]), "relu": nn.ReLU()}
    model = _named(**stem, **stages, pool=_pool(), classifier=nn.Linear(widths[-1], 100))
    model.register_buffer("mu", torch.full((1, 3, 1, 1), 0.5))
    model.register_buffer("sigma", torch.full((1, 3, 1, 1), 0.5))
    return model


def cifar_resnet(depth: int) -> nn.Module:
    stages = {
        f"layer{place}": stage for place, stage in enumerate(_stages(PlainBlock, [16, 16, 32, 64], depth), 1)
    }
    return _named(
        conv1=_conv(3, 16, 3),
        bn1=nn.BatchNorm2d(16),
        relu=nn.ReLU(),
        **stages,
        pool=_pool(),
        linear=nn.Linear(64, 10),
    )


def narrow_torchvision(block: type) -> nn.Module:
    """torchvision's own blocks. Its `ResNet` has fixed widths."""
    stages, inputs = {}, 4
    for stage, inner in enumerate([4, 6, 8, 8]):
        width, stride = inner * block.expansion, min(stage + 1, 2)  # type: ignore[attr-defined]
        projection = nn.Sequential(_conv(inputs, width, 1, stride), nn.BatchNorm2d(width))
        first = block(inputs, inner, stride, projection if (stride, inputs) != (1, width) else None)
        stages[f"layer{stage + 1}"], inputs = (
            nn.Sequential(first, *[block(width, inner)] * (stage == 1)),
            width,
        )
    stem = {
        "conv1": _conv(3, 4, 7, 2),
        "bn1": nn.BatchNorm2d(4),
        "relu": nn.ReLU(),
        "maxpool": nn.MaxPool2d(3, 2, 1),
    }
    return _named(**stem, **stages, pool=_pool(), fc=nn.Linear(inputs, 12))


def waves(side: int) -> torch.Tensor:
    """The image that `tests/rust/networks.rs` also makes."""
    place = torch.arange(side * side * 3)
    return ((place * place // 7 + place * 13) % 256).view(1, side, side, 3).permute(0, 3, 1, 2) / 255


def _logits(model: nn.Module, side: int, mean: list[float], deviation: list[float]) -> list[float]:
    """Gives the norm layers random values, and statistics that keep a deep network's numbers in range."""

    def run(images: torch.Tensor) -> torch.Tensor:
        output = model(torchvision.transforms.functional.normalize(images, mean, deviation))
        return getattr(output, "logits", output)

    with torch.no_grad():
        for layer in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
            layer.momentum = None
            layer.weight.uniform_(0.3, 0.9)
            layer.bias.normal_(0.2, 0.2)
        model.train()
        run(torch.cat([waves(side), torch.rand(3, 3, side, side) ** 2]))
        model.eval()
        return run(waves(side))[0].tolist()


def _models(full: bool) -> Iterator[tuple[str, nn.Module, int, tuple[list[float], list[float]]]]:
    yield (
        "wide.pt",
        wide([16, 160, 320, 640], 4) if full else wide([3, 4, 6, 8], 2),
        32,
        ([0.0] * 3, [1.0] * 3),
    )
    yield (
        "resnext.pt",
        resnext([64, 256, 512, 1024], 3) if full else resnext([4, 8, 16, 24], 2),
        32,
        ([0.5] * 3, [0.5] * 3),
    )
    sizes = {"embedding_size": 4, "hidden_sizes": [8, 16, 16, 24], "depths": [1, 2, 1, 1]}
    config = transformers.ResNetConfig(num_labels=12, **{} if full else sizes)
    yield "transformers", transformers.ResNetForImageClassification(config), 224, IMAGENET
    if full:
        for depth in (18, 34, 50, 101, 152):
            yield f"resnet{depth}.pth", torchvision.models.get_model(f"resnet{depth}"), 224, IMAGENET
        for depth in (20, 32, 44, 56, 110):
            yield f"cifar{depth}.th", cifar_resnet((depth - 2) // 6), 32, IMAGENET
    else:
        blocks = torchvision.models.resnet
        yield "timm", narrow_torchvision(blocks.BasicBlock), 96, ([0.4, 0.5, 0.6], [0.3, 0.2, 0.1])
        yield "robustbench.pt", narrow_torchvision(blocks.Bottleneck), 224, ([0.6, 0.5, 0.4], [0.1, 0.2, 0.3])


def _save(
    name: str, model: nn.Module, side: int, scaling: tuple[list[float], list[float]], path: Path
) -> None:
    tensors = model.state_dict()
    if name == "transformers":
        model.save_pretrained(path)
    elif name == "timm":
        path.mkdir(exist_ok=True)
        save_file(tensors, path / "model.safetensors")
        settings = {"input_size": [3, side, side], "mean": scaling[0], "std": scaling[1]}
        (path / "config.json").write_text(
            json.dumps({"architecture": "resnet18", "pretrained_cfg": settings})
        )
    elif name == "robustbench.pt":
        buffers = {
            f"normalize.{key}": torch.tensor(values).view(1, 3, 1, 1)
            for key, values in zip(("mean", "std"), scaling, strict=True)
        }
        torch.save(buffers | {f"model.{key}": value for key, value in tensors.items()}, path)
    elif name.startswith("resnet"):
        torch.save(tensors, path)
    else:
        wrapped = {"epoch": 200, "state_dict": {f"module.{key}": value for key, value in tensors.items()}}
        torch.save(wrapped, path, _use_new_zipfile_serialization=name == "resnext.pt")


def write(folder: Path, full: bool) -> None:
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    expected = {}
    for name, model, side, scaling in _models(full):
        expected[name] = {"side": side, "logits": _logits(model, side, *scaling)}
        _save(name, model, side, scaling, folder / name)
    # A tiny file that claims a vast tensor.
    torch.save({"conv1.weight": torch.zeros(1).expand(50_000, 50_000)}, folder / "expanded.pt")
    (folder / "expected.json").write_text(json.dumps(expected))
