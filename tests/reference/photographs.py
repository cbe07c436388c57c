"""What PyTorch predicts for the ImageNet photographs, under two models from the hub."""

from pathlib import Path

import timm
import torch
import transformers

from .saved import probabilities

SMALL, LARGE = "timm/resnet18.a1_in1k", "microsoft/resnet-50"


def predictions(folder: Path) -> dict[str, torch.Tensor]:
    """The label of each photograph, in sorted order, and each model's class under its own preprocessing."""
    files, ids = sorted(folder.glob("val/*/*.jpg")), (folder / "synsets.txt").read_text().split()
    outputs = {"labels": torch.tensor([ids.index(file.parent.name) for file in files]).float()}
    for name, model in {
        SMALL: timm.create_model(f"hf_hub:{SMALL}", pretrained=True),
        LARGE: transformers.ResNetForImageClassification.from_pretrained(LARGE),
    }.items():
        batches = ([str(file) for file in files[start : start + 20]] for start in range(0, len(files), 20))
        classes = torch.tensor(
            [row for batch in batches for row in probabilities(model, name, batch)]
        ).argmax(1)
        outputs[name] = classes.float()
        print(f"{name}: {(classes == outputs['labels']).float().mean():.1%} of {len(files)}")
    return outputs
