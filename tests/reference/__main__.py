"""Writes the outputs that `tests/rust` compares with. Run it from `tests/`:

python -m reference --out reference/outputs

It needs `requirements-reference.txt`. A method has an entry in `METHODS`, and a case in `cases.json`.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file

from . import (
    active,
    architectures,
    corruptions,
    data,
    language,
    methods,
    photographs,
    rotta,
    thrift,
    tiny,
    tiny_encoders,
    unlabelled,
    weightless,
)
from .encoders import Encoder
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
    "cmf": unlabelled.Cmf,
    "rotta": rotta.Rotta,
    "lame": weightless.Lame,
    "t3a": weightless.T3a,
    "augment": weightless.Augment,
    "memo": weightless.Memo,
    "eatta": active.Eatta,
    "bitta": active.Bitta,
    "simatta": active.SimAtta,
}


def run_case(case: dict) -> dict[str, torch.Tensor]:
    name, size = case["model"], case["batch"]
    network = Encoder.tiny(name) if name in tiny_encoders.MODELS else load_network(name)

    def batch(first: int) -> tuple[data.Inputs, torch.Tensor]:
        if isinstance(network, Encoder):
            return network.with_targets(first, size)
        inputs, labels = data.first_samples(name, first + size)
        return inputs[first:], labels[first:]

    first = network.samples(size) if isinstance(network, Encoder) else batch(0)[0]
    with torch.no_grad():
        outputs = {"logits": network.head(network.encode(first, 1.0))}
    if case["method"] == "source":
        return outputs

    method = METHODS[case["method"]](network, case["settings"])
    if isinstance(method, unlabelled.Eata):
        method.measure([batch(at)[0] for at in range(0, case["settings"]["clean_samples"], size)])
    steps = [method.step(*batch(at), at) for at in range(0, BATCHES * size, size)]
    outputs["probabilities"] = torch.cat([probabilities for probabilities, _ in steps])
    outputs["asked"] = torch.cat([asked for _, asked in steps]).float()
    outputs |= {f"working.{key}": torch.cat(values) for key, values in method.working.items()}
    for key, value in method.adapted.items():
        outputs[f"moved.{key}"] = value.detach() - method.source[key]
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
        tiny_encoders.write(data.FIXTURES)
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
    makers["thrift"] = partial(thrift.probabilities)
    makers["fine-tuned"] = partial(language.fine_tuned)
    as_json: dict[str, Callable[[], dict]] = {
        "encoders": language.tiny_outputs,
        "scorers": language.scorer_cases,
        "round-trips": language.round_trips,
    }
    if shared := data.shared():
        as_json["hub-encoders"] = partial(language.hub_outputs, shared)
        as_json["token-ids"] = partial(language.token_checksums, shared)
        makers["photographs"] = partial(photographs.predictions, shared / "imagenet-nips2017")
    for name in filter(lambda name: arguments.only in name, makers):
        save_file(
            {key: value.contiguous() for key, value in makers[name]().items()},
            arguments.out / f"{name}.safetensors",
        )
        print(f"{name}: written")
    for name in filter(lambda name: arguments.only in name, as_json):
        text = json.dumps(as_json[name](), ensure_ascii=False, separators=(",", ":"))
        (arguments.out / f"{name}.json").write_text(text + "\n")
        print(f"{name}: written")


main()
