"""What PyTorch predicts for the ImageNet photographs, under two models from the hub."""

from pathlib import Path

import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torchvision import transforms

from .architectures import IMAGENET


def predictions(folder: Path) -> dict[str, torch.Tensor]:
    """The label of each photograph, in sorted order, and each model's class."""
    files, ids = sorted(folder.glob("val/*/*.jpg")), (folder / "synsets.txt").read_text().split()
    steps = [
        transforms.Resize(256),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize(*IMAGENET),
    ]
    images = torch.stack([transforms.Compose(steps)(Image.open(file).convert("RGB")) for file in files])
    small = torchvision.models.resnet18().eval()
    small.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    large = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    outputs = {"labels": torch.tensor([ids.index(file.parent.name) for file in files]).float()}
    with torch.no_grad():
        for name, model in {
            "timm/resnet18.a1_in1k": small,
            "microsoft/resnet-50": lambda x: large(x).logits,
        }.items():
            classes = torch.cat([model(batch) for batch in images.split(20)]).argmax(1)
            outputs[name] = classes.float()
            print(f"{name}: {(classes == outputs['labels']).float().mean():.1%} of {len(files)}")
    return outputs
