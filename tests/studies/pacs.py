"""Photographs to sketches: the rows of the suite `natural`, on a ResNet-18 with a head trained on PACS.

It needs `natural/pacs/photo` and `natural/pacs/sketch` under $DRIFTWISE_DATA, each with a folder for a class.
"""

import os
import subprocess
from pathlib import Path

import timm
import torch
from torchvision.datasets import ImageFolder

from .runs import runner_from_arguments

SIDE = 96
SUITE = Path(__file__).parents[2] / "native/suites/natural.toml"


def train_head(photographs: Path, out: Path) -> None:
    """Fits a logistic regression to the frozen features, with a standard normal prior on its weights."""
    torch.manual_seed(0)
    overlay = {"input_size": (3, SIDE, SIDE), "crop_pct": 1.0}
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", True, pretrained_cfg_overlay=overlay).eval()
    data = ImageFolder(photographs, timm.data.create_transform(**timm.data.resolve_data_config(model=model)))
    model.reset_classifier(len(data.classes))
    with torch.no_grad():
        batches = (model.forward_features(images) for images, _ in torch.utils.data.DataLoader(data, 100))
        features = torch.cat([model.forward_head(batch, pre_logits=True) for batch in batches])
    head, labels = model.get_classifier(), torch.tensor(data.targets)
    optimizer = torch.optim.LBFGS(head.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        fit = torch.nn.functional.cross_entropy(head(features), labels, reduction="sum")
        value = fit + head.weight.square().sum() / 2
        value.backward()
        return value

    optimizer.step(loss)
    timm.models.save_for_hf(model, out, {"label_names": data.classes}, safe_serialization=True)


def main() -> None:
    runner = runner_from_arguments(__doc__)
    pacs, model = Path(os.environ["DRIFTWISE_DATA"]).resolve() / "natural/pacs", runner.folder / "photo"
    if not model.exists():
        train_head(pacs / "photo", model)
    stream = f"seeds = 3\n[[stream]]\nname = 'Sketches'\ndata = '{pacs / 'sketch'}'\nmodel = 'photo'\n"
    suite = runner.folder / "pacs.toml"
    suite.write_text(stream + "".join(SUITE.read_text().partition("[[row]]")[1:]))
    subprocess.run([runner.binary, "bench", suite, "--device", "cpu", "--out", runner.folder], check=True)


main()
