"""Writes the outputs that `tests/rust/parity.rs` compares with. Run it from `tests/`:

python -m reference --out reference/outputs
"""

import argparse
import json
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file

from . import active, architectures, corruptions, data, methods, photographs, tiny, unlabelled
from .networks import load_network

BATCHES = 3
METHODS: dict[str, type[methods.Method]] = {
    "tent": methods.Tent,
    "pl": methods.PseudoLabel,
    "uitta": methods.Uitta,
    "oal": methods.Uitta,
    "staf": methods.Staf,
    "eta": unlabelled.Eta,
    "eata": unlabelled.Eata,
    "rdumb": unlabelled.RDumb,
    "sar": unlabelled.Sar,
    "cotta": unlabelled.Cotta,
    "roid": unlabelled.Roid,
    "deyo": unlabelled.Deyo,
    "bitta": active.Bitta,
    "simatta": active.SimAtta,
}


def run_case(case: dict) -> dict[str, torch.Tensor]:
    network = load_network(case["model"])
    size = case["batch"]
    inputs, labels = data.first_samples(case["model"], BATCHES * size)
    with torch.no_grad():
        outputs = {"logits": network.head(network.encode(inputs[:size], 1.0))}
    if case["method"] == "source":
        return outputs

    method = METHODS[case["method"]](network, case["settings"])
    if isinstance(method, unlabelled.Eata):
        method.measure([inputs[at : at + size] for at in range(0, case["settings"]["clean_samples"], size)])
    starts = range(0, len(labels), size)
    steps = [method.step(inputs[at : at + size], labels[at : at + size], at) for at in starts]
    outputs["probabilities"] = torch.cat([probabilities for probabilities, _ in steps])
    outputs["asked"] = torch.cat([asked for _, asked in steps]).float()
    for name, value in method.adapted.items():
        outputs[f"moved.{name}"] = value.detach() - method.source[name]
    return outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tiny", action="store_true", help="first make the tiny models in tests/fixtures")
    parser.add_argument("--full", action="store_true", help="also make each network at its published size")
    parser.add_argument("--only", default="", help="make only the outputs whose names hold this")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.tiny:
        tiny.write_models(data.FIXTURES)
        architectures.write(data.FIXTURES / "networks", full=False)
    if arguments.full:
        architectures.write(arguments.out / "networks", full=True)

    cases = json.loads((Path(__file__).parent / "cases.json").read_text())
    makers = {
        case["name"]: partial(run_case, case)
        for case in cases
        if data.shared() or not case["model"].startswith("cifar")
    }
    makers["corruptions"] = partial(corruptions.examples)
    if shared := data.shared():
        makers["photographs"] = partial(photographs.predictions, shared / "imagenet-nips2017")
    for name in filter(lambda name: arguments.only in name, makers):
        save_file(
            {key: value.contiguous() for key, value in makers[name]().items()},
            arguments.out / f"{name}.safetensors",
        )
        print(f"{name}: written")


main()
