"""Writes the outputs that `tests/rust/parity.rs` compares with. Run it from `tests/`:

python -m reference --out reference/outputs
"""

import argparse
import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from . import data, methods, shifts, tiny
from .networks import load_network

BATCHES = 3


def run_case(case: dict) -> dict[str, torch.Tensor]:
    network = load_network(case["model"])
    size = case["batch"]
    inputs, labels = data.first_samples(case["model"], BATCHES * size)
    with torch.no_grad():
        outputs = {"logits": network.head(network.encode(inputs[:size], 1.0))}
    if case["method"] == "source":
        return outputs

    method = methods.METHODS[case["method"]](network, case["settings"])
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
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.tiny:
        tiny.write_models(data.FIXTURES)
    save_file(shifts.examples(), arguments.out / "shifts.safetensors")
    for case in json.loads((Path(__file__).parent / "cases.json").read_text()):
        if case["model"].startswith("cifar") and data.shared() is None:
            print(f"{case['name']}: skipped, as DRIFTWISE_DATA is not set")
            continue
        outputs = {name: value.contiguous() for name, value in run_case(case).items()}
        save_file(outputs, arguments.out / f"{case['name']}.safetensors")
        print(f"{case['name']}: written")


main()
