"""Writes `files/`: the starter's photographs, a ResNet body, and two heads for it.

Usage: python photos/make.py CLOTHING, where CLOTHING is a copy of alexeygrigorev/clothing-dataset-small.
"""

import gzip
import io
import json
import sys
import tarfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import save_file
from torch import Tensor, nn

HERE = Path(__file__).parent
SIDE = 96
SHIPPED_A_CLASS = 120
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# Each class has its folder of photographs and its labels in Fashion-MNIST. Shirts are left out of both, as
# people disagree on which tops they are.
CLASSES = {
    "T-shirt": ("t-shirt", [0]),
    "trousers": ("pants", [1]),
    "long-sleeved top": ("longsleeve", [2]),
    "dress": ("dress", [3]),
    "jacket": ("outwear", [4]),
    "shoes": ("shoes", [7, 9]),
}
# The prior variance of what the features add to a logit.
HEAD_VARIANCE = 10.0

Labelled = list[tuple[Image.Image, int]]


def jpeg(path: Path) -> bytes:
    file = io.BytesIO()
    photo = ImageOps.fit(Image.open(path).convert("RGB"), (SIDE, SIDE), Image.Resampling.LANCZOS)
    photo.save(file, "JPEG", quality=85, optimize=True)
    return file.getvalue()


def write_photos(clothing: Path) -> Labelled:
    """Ships the first of each class, with no choice of ours, and returns all the others."""
    others: Labelled = []
    with (
        gzip.GzipFile(HERE / "files/photos.tar.gz", "wb", mtime=0) as file,
        tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for label, (name, (folder, _)) in enumerate(CLASSES.items()):
            splits = [
                sorted((clothing / split / folder).glob("*.jpg")) for split in ("train", "validation", "test")
            ]
            photos = [jpeg(path) for split in splits for path in split]
            for number, photo in enumerate(photos[:SHIPPED_A_CLASS]):
                entry = tarfile.TarInfo(f"{name}/{number:03}.jpg")
                entry.size = len(photo)
                archive.addfile(entry, io.BytesIO(photo))
            others += [(Image.open(io.BytesIO(photo)), label) for photo in photos[SHIPPED_A_CLASS:]]
    return others


def catalogue() -> Labelled:
    starter = HERE.parent / "native/starter"
    images = gzip.decompress((starter / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((starter / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    ours = {theirs: label for label, (_, known) in enumerate(CLASSES.values()) for theirs in known}
    pairs = zip(np.frombuffer(images, np.uint8).reshape(-1, 28, 28), labels, strict=True)
    size, smooth = (SIDE, SIDE), Image.Resampling.BILINEAR
    return [
        (Image.fromarray(image).resize(size, smooth), ours[label]) for image, label in pairs if label in ours
    ]


def write_body() -> nn.Module:
    """The fourth stage holds three quarters of the weights, and tells these clothes apart no better."""
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    network.layer4, network.fc = nn.Identity(), nn.Identity()
    stored = {}
    for name, values in network.state_dict().items():
        if values.dim() == 4:
            scales = values.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-30) / 127
            stored[name], stored[f"{name}.row_scale"] = (
                (values / scales).round().to(torch.int8),
                scales.flatten(),
            )
            # The heads are fitted to the body as it is shipped.
            values.copy_(stored[name] * scales)
        elif values.dim() == 1:
            stored[name] = values
    save_file(stored, HERE / "files/body.safetensors")
    return network


def retake_statistics(body: nn.Module, inputs: Tensor) -> dict[str, Tensor]:
    """Gives BatchNorm the statistics of these inputs, as training the whole network on them would."""
    order = torch.randperm(len(inputs), generator=torch.Generator().manual_seed(0))
    torch.optim.swa_utils.update_bn(inputs[order].split(128), body)
    return {name: values for name, values in body.state_dict().items() if "running_" in name}


def write_head(name: str, body: nn.Module, samples: Labelled, *, has_own_statistics: bool) -> None:
    """Fits a logistic regression in which every class counts the same."""
    pixels = torch.from_numpy(np.stack([np.asarray(image.convert("RGB")) for image, _ in samples]))
    inputs = ((pixels / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)).permute(0, 3, 1, 2)
    statistics = retake_statistics(body, inputs) if has_own_statistics else {}
    with torch.no_grad():
        features = torch.cat([body(batch) for batch in inputs.split(64)])
    labels, centre = torch.tensor([label for _, label in samples]), features.mean(0)
    spread = (features - centre).square().sum(1).mean().sqrt()
    balance = len(labels) / len(CLASSES) / labels.bincount()
    weight = torch.zeros(len(CLASSES), len(centre), requires_grad=True)
    bias = torch.zeros(len(CLASSES), requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=200, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        logits = (features - centre) / spread @ weight.T + bias
        loss = nn.functional.cross_entropy(logits, labels, balance, reduction="sum")
        loss = loss + weight.square().sum() / (2 * HEAD_VARIANCE)
        loss.backward()
        return loss

    optimiser.step(objective)
    rows = weight.detach() / spread
    card = {"format": 1, "classes": list(CLASSES), "side": SIDE, "mean": MEAN, "deviation": DEVIATION}
    head = {"fc.weight": rows, "fc.bias": bias.detach() - rows @ centre}
    save_file(head | statistics, HERE / f"files/{name}-head.safetensors", {"driftwise": json.dumps(card)})
    print(f"{name}: fitted to {len(labels)} images")


if __name__ == "__main__":
    resnet = write_body()
    write_head("catalogue", resnet, catalogue(), has_own_statistics=False)
    write_head("photo", resnet, write_photos(Path(sys.argv[1])), has_own_statistics=True)
